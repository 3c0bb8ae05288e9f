"""Planted Gaussian mixtures, for the benchmarks of large fits."""

import numpy as np

import unmix

# Rows, columns and components.
SHAPES = [(1_000_000, 1, 3), (500_000, 2, 5), (300_000, 8, 8), (50_000, 32, 10)]


def planted(d: int, k: int, rng: np.random.Generator, apart: float = 1.0) -> unmix.Mixture:
    """Unequal weights and random covariances, with neighbouring groups that overlap a little."""
    roots = rng.normal(size=(k, d, d + 2)) / np.sqrt(d + 2)
    covariances = roots @ roots.mT + 0.3 * np.eye(d)
    means = rng.normal(size=(k, d)) * max(1.0, 4 / np.sqrt(d)) * apart
    return unmix.Mixture(rng.dirichlet(np.full(k, 5.0)), means, covariances)


def draw(n: int, d: int, k: int, seed: int, apart: float = 1.0) -> tuple[unmix.Mixture, np.ndarray]:
    rng = np.random.default_rng(seed)
    truth = planted(d, k, rng, apart)
    return truth, truth.sample(n, rng).reshape(n, d)


def describe(n: int, d: int, k: int) -> str:
    return f"{n:,} x {d}, {k}"
