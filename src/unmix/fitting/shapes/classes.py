"""Whether two latent classes differ in their categories or counts, which no shape explains."""

import math
from collections.abc import Callable

import numpy as np

from unmix.data.observations import Observations
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.independent.schema import columns_of
from unmix.fitting.shapes.contest import SURCHARGE
from unmix.numerics.arrays import Floats, Ints

_ROWS_SEEN = 20_000
_CUTS = (0.25, 0.5, 0.75)  # the quantiles at which a column of numbers is cut into levels


def difference_test(rows: Observations, model: FittedIndependent) -> Callable[[list[int]], bool]:
    """Return the test of whether a pair of classes differ in the items, or in the singles.

    A column counts by how far its levels go with the class that the other columns point to: its own
    part in the memberships would be circular. Together they must gain what BIC charges for them.
    """
    from scipy.special import expit

    seen, schema = rows.evenly_taken(_ROWS_SEEN), model.schema
    shares, price = np.nan_to_num(model.memberships(seen)), math.log(seen.total_weight)

    def differ(pair: list[int]) -> bool:
        both, weights = model.take(np.array(pair)), shares[:, pair].sum(axis=1) * seen.frequencies
        log_odds, evidence = np.diff(np.log(shares[:, pair] + 1e-300)), 0.0
        for a in schema.items + schema.singles:
            is_known = ~np.isnan(seen.values[:, a])
            own = columns_of(seen, [a]).take(is_known)
            by_others = log_odds[is_known] - np.diff(both.of_columns([a]).log_densities(own))
            levels = _levels(own.y, a in schema.items)
            statistic, freedom = _association(levels, expit(by_others[:, 0]), weights[is_known])
            evidence += statistic - price * freedom
        return evidence > SURCHARGE

    return differ


def _levels(values: Floats, is_item: bool) -> Ints:
    if is_item or not len(values):
        return values.astype(np.int64)
    return np.quantile(values, _CUTS).searchsorted(values)


def _association(levels: Ints, values: Floats, weights: Floats) -> tuple[float, int]:
    """Return chi-squared for the values' means differing by level, and its degrees of freedom."""
    totals = np.bincount(levels, weights)
    if (is_seen := totals > 0).sum() < 2:
        return 0.0, 0
    centred = values - np.average(values, weights=weights)
    between = (np.bincount(levels, weights * centred)[is_seen] ** 2 / totals[is_seen]).sum()
    return between / (np.average(centred**2, weights=weights) + 1e-24), int(is_seen.sum()) - 1
