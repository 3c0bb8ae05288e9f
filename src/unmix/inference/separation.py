"""How far groups stand apart, for any family.

The measure is the distance, in sds, between two equal Gaussians that would overlap as much. Their
weights play no part in it, and in one column neither does a change of scale, such as to logarithms.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.families.fitted import FittedModel
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.measured import MeasuredModel
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats

FARTHEST_SEEN = 6.0  # past it, the rows of two groups never meet

_HALVINGS, _ROWS = 40, 4000
_LEAST_TAIL = 1e-300


def separations(model: FittedModel, data: Observations | None) -> Floats:
    """Return each two components' separation, (k, k). Laws need data, and are else NaN."""
    k = model.n_components
    apart, (first, second) = np.zeros((k, k)), np.triu_indices(k, 1)
    if k == 1:
        return apart
    if isinstance(model, FittedGaussians) and model.degrees_of_freedom == math.inf:
        pairs = [[i, j] for i, j in zip(first, second, strict=True)]
        found: Any = [of_gaussians(model.means[own], model.covariances[own]) for own in pairs]
    elif isinstance(model, MeasuredModel) and model.is_one_column:
        one, other = (replace(model, mixing=Mixing(model.weights)).take(j) for j in (first, second))
        found = of_distributions(one.in_column(), other.in_column(), model.is_discrete)
    elif isinstance(model, MeasuredModel):
        balanced = replace(model, mixing=Mixing(np.full(k, 1 / k)))
        rows = Observations(balanced.simulate(_ROWS, None, np.random.default_rng(0)))
        found = _of_rows(balanced, rows)[first, second]
    else:
        found = np.nan if data is None else _of_rows(model, data.handful(_ROWS))[first, second]
    apart[first, second] = apart[second, first] = found
    return apart


def of_gaussians(means: Floats, covariances: Floats) -> Floats:
    """Return the separation along Fisher's direction, of pairs (..., 2, d) and (..., 2, d, d)."""
    total, gap = covariances.sum(axis=-3), means[..., 1, :] - means[..., 0, :]
    unit = np.sqrt(total.diagonal(axis1=-2, axis2=-1))
    correlations = total / unit[..., None] / unit[..., None, :]
    direction = np.linalg.solve(correlations, (gap / unit)[..., None])[..., 0] / unit
    variances = np.einsum("...a,...jab,...b->...j", direction, covariances, direction)
    widths = np.sqrt(np.maximum(variances, _LEAST_TAIL)).sum(axis=-1)
    return 2 * (direction * gap).sum(axis=-1) / widths


def of_distributions(one: Any, other: Any, is_discrete: bool) -> Floats:
    """Return frozen distributions' separation, from the cut that misplaces as much of each."""
    from scipy.special import ndtri

    def tails(x: Floats) -> tuple[Floats, Floats]:
        beyond = np.where(rises, one.sf(x), other.sf(x))
        return beyond, np.where(rises, other.cdf(x), one.cdf(x))

    medians = one.ppf(0.5), other.ppf(0.5)
    rises = sum(one.cdf(median) - other.cdf(median) for median in medians) >= 0
    low, high = np.minimum(*medians) - is_discrete, np.maximum(*medians)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_past = np.less_equal(*tails(middle))
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    # The two tails cross between the ends, which for whole numbers are a step apart.
    (beyond_low, short_low), (beyond_high, short_high) = tails(low), tails(high)
    before, after = beyond_low - short_low, short_high - beyond_high
    way = np.clip(before / np.maximum(before + after, _LEAST_TAIL), 0, 1)
    misplaced = beyond_low + way * (beyond_high - beyond_low)
    return np.abs(2 * ndtri(np.clip(misplaced, _LEAST_TAIL, 0.5)))


def _of_rows(model: FittedModel, rows: Observations) -> Floats:
    """Return the separations that the overlaps of the densities show, at a mixture's own rows."""
    from scipy.special import ndtri

    ratios = np.nan_to_num(np.exp(model.log_densities(rows) - model.log_density(rows)[:, None]))
    shares = rows.frequencies / rows.total_weight
    overlaps = np.array([shares @ np.minimum(own[:, None], ratios) for own in ratios.T])
    misplaced = np.minimum(overlaps / 2, 0.5)
    return np.minimum(np.abs(2 * ndtri(misplaced)), FARTHEST_SEEN)
