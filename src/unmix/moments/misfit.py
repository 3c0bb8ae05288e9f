"""Notice when an estimate plainly does not describe the data it came from."""

import numpy as np

from unmix.data.observations import Observations
from unmix.mixtures.mixture import Mixture
from unmix.moments.estimate import POOR_FIT, Estimate
from unmix.moments.rows import drawn_rows
from unmix.numerics.arrays import Floats

_ROWS = 40_000  # enough to see a misfit of one or two percentage points
_CHANCE = 2.4  # Kolmogorov's distance times the root of n passes this twice in 100,000
_LEAST_VISIBLE = 0.015
_CHECKPOINTS = 256


def check_fit(estimate: Estimate, data: Observations, rng: np.random.Generator) -> Estimate:
    """Compare the distribution functions of the estimate and the data, column by column."""
    mixture, count = estimate.mixture, data.total_weight
    if data.bins is not None:
        shares = np.cumsum(data.bins.counts) / count
        gaps = [np.abs(mixture.cdf(data.bins.upper) - shares)[:-1].max(initial=0.0)]
    else:
        rows, count = drawn_rows(data.values, data.weights, _ROWS, rng), min(count, _ROWS)
        gaps = [_distance(mixture.marginal(j), column) for j, column in enumerate(rows.T)]
    if max(gaps) < max(_CHANCE / np.sqrt(count), _LEAST_VISIBLE):
        return estimate
    return estimate.doubting(
        POOR_FIT,
        f"The estimate's distribution function is {100 * max(gaps):.1f} percentage points from the "
        "data's, more than chance allows. Outliers, heavy tails or another number of components "
        "do that; compare it with the default method.",
    )


def _distance(mixture: Mixture, values: Floats) -> float:
    """Return Kolmogorov's distance, taken midway between values so that rounding does not count."""
    ordered = np.sort(values)
    lasts = np.unique(ordered[:: max(len(ordered) // _CHECKPOINTS, 1)])
    below = np.searchsorted(ordered, lasts, side="right")
    lasts, below = lasts[below < len(ordered)], below[below < len(ordered)]
    edges = (lasts + ordered[below]) / 2
    return float(np.abs(mixture.cdf(edges) - below / len(ordered)).max(initial=0.0))
