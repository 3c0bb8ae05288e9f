"""How sure a fit is: intervals, cut-offs and tests, from a request, a model and its rows."""
