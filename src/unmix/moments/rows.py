"""Weighted rows: their spread, and a fair draw of them."""

import numpy as np

from unmix.numerics.arrays import Floats


def mean_and_covariance(points: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the rows' mean (d,) and their covariance (d, d), which divides by the total weight."""
    shares = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    mean = shares @ points
    offsets = (points - mean) * np.sqrt(shares)[:, None]
    return mean, offsets.T @ offsets


def drawn_rows(
    points: Floats, weights: Floats | None, size: int, rng: np.random.Generator
) -> Floats:
    """Return at most ``size`` equally weighted rows that stand for them all."""
    if weights is None:
        if len(points) <= size:
            return points
        return points[np.sort(rng.choice(len(points), size, replace=False, shuffle=False))]
    totals = np.cumsum(weights)
    size = min(size, round(totals[-1]))
    return points[np.searchsorted(totals, (np.arange(size) + rng.random(size)) / size * totals[-1])]
