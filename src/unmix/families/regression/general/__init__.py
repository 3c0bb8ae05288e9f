"""Laws beyond the plain Gaussian: other responses, offsets, censoring and subjects."""
