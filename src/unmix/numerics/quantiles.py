"""Quantiles of mixtures."""

import math
from functools import partial
from typing import Any

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.threads import map_in_threads, spans

_CELLS_PER_TASK = 100_000
_HALVINGS = 36


def mixture_quantiles(
    shares: Floats, weights: Floats, means: Floats, sds: Floats, degrees: float = math.inf
) -> Floats:
    """Return one quantile for each share, of shape (n,), from Gaussians or Student t components.

    `weights` and `means` are of shape (k,), or (n, k) if each share has its own mixture.
    """
    from scipy import special
    from scipy.optimize.elementwise import find_root

    is_normal = degrees == math.inf
    cdf = special.ndtr if is_normal else partial(special.stdtr, degrees)
    weights, means = (np.broadcast_to(own, (len(shares), len(sds))) for own in (weights, means))
    # The nearer tail keeps the digits.
    sides, nearer = np.where(shares > 0.5, -1.0, 1.0), np.minimum(shares, 1 - shares)
    scores = special.ndtri(shares) if is_normal else special.stdtrit(degrees, shares)

    def excess(x: Floats, rows: Floats) -> Floats:
        at = rows.astype(np.int64)
        below = cdf(sides[at, None] * (x[:, None] - means[at]) / sds)
        return np.einsum("nk,nk->n", below, weights[at]) - nearer[at]

    def solve(span: slice) -> None:
        rows = span.start + np.flatnonzero(np.isfinite(scores[span]))  # else 0, 1 or NaN
        own = means[rows] + sds * scores[rows, None]  # the components' bracket the mixture's
        bracket = (own - sds).min(axis=1), (own + sds).max(axis=1)
        found = find_root(excess, bracket, args=(rows,), tolerances={"xatol": 1e-15 * sds.min()})
        quantiles[rows] = found.x

    quantiles = scores.copy()
    map_in_threads(solve, spans(len(shares), max(1000, _CELLS_PER_TASK // len(sds))))
    return quantiles


def quantiles_among(components: Any, weights: Floats, share: float, is_discrete: bool) -> Floats:
    """Return one quantile of each of n mixtures, of SciPy's distributions of shape (n, k)."""
    own = components.ppf(share)  # the components' quantiles bracket the mixture's
    low, high = own.min(axis=1) - is_discrete, own.max(axis=1) + 0 * weights[:, 0]
    for _ in range(_HALVINGS):
        if not (high - low > is_discrete).any():
            break
        middle = np.ceil((low + high) / 2) if is_discrete else (low + high) / 2
        is_enough = (components.cdf(middle[:, None]) * weights).sum(axis=1) >= share
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high + 0.0  # which drops the sign of a zero
