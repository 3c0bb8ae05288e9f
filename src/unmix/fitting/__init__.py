"""From checked rows to a solution, for every family: `pipeline.py` has the steps in order."""
