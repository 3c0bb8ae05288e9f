"""Gaussian mixtures as probability distributions, with no data in sight."""
