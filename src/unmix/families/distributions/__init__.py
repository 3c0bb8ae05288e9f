"""Distributions of one column, each a file, and the one family that fits any of them."""
