"""Whether Gaussian components leave anything for another shape to explain."""

from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from unmix.numerics.arrays import Floats

CHANCE = 0.02  # a misfit that chance gives more often is no reason to try other families
_FARTHEST, _RIDGE, _LEAST_SHARE = 40.0, 1e-9, 1e-12


def chance_of_misfit(z: Floats, counts: Floats, weights: Floats, n_parameters: Any) -> Floats:
    """Return the p-value of Rao's score test for each component's spread, skew and tails.

    `z` are the cells' edges in each component's sds, (..., m + 1, k), and `counts` are (..., m).
    """
    from scipy.special import chdtrc, ndtr

    z = z.clip(-_FARTHEST, _FARTHEST)
    # The distribution function and its first four derivatives, whose signs do not matter here.
    terms = np.concatenate(
        [ndtr(z)[..., None], np.exp(-z * z / 2)[..., None] * hermevander(z, 3)], -1
    )
    changes = np.diff(terms, axis=-3) * weights[..., None, :, None]
    shares = changes[..., 0].sum(axis=-1) + _LEAST_SHARE
    expected = shares * (counts.sum(axis=-1) / shares.sum(axis=-1))[..., None] + _LEAST_SHARE
    directions = changes.reshape(*shares.shape, -1) / np.sqrt(shares)[..., None]
    directions /= np.linalg.norm(directions, axis=-2, keepdims=True) + 1e-300
    scores = directions.mT @ ((counts - expected) / np.sqrt(expected))[..., None]
    information = directions.mT @ directions + _RIDGE * np.eye(directions.shape[-1])
    statistic = (scores * np.linalg.solve(information, scores)).sum(axis=(-2, -1))
    n_cells = np.count_nonzero(shares > 2 * _LEAST_SHARE, axis=-1)
    degrees = np.minimum(5 * np.count_nonzero(weights, axis=-1), n_cells) - 1 - n_parameters
    return np.where(degrees > 0, chdtrc(np.maximum(degrees, 1), statistic), 1.0)


def chance_of_long_tails(distances: Floats, shares: Floats, dimensions: Floats) -> float:
    """Return the p-value of the score test for t tails, from squared distances (n, k).

    `shares` are the rows' weights in each component, and `dimensions` their known values, (n, 1).
    """
    from scipy.special import ndtr

    d = dimensions
    score = (shares * (distances**2 - 2 * (d + 2) * distances + d * (d + 2))).sum()
    return float(2 * ndtr(-score / np.sqrt(8 * (shares * d * (d + 2)).sum())))
