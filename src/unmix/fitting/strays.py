"""Find gross outliers: rows absurdly far from the fit to the rest, and from each other."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from unmix.data.scale import glimpse
from unmix.families.rule import MOST_STRAYS
from unmix.numerics.arrays import Bools, Floats, Ints

SUSPECT_SDS = 8.0  # from a rough fit, whose components the strays may have merged or widened
TRIMMED_SHARE = 0.03  # of the rows, left out of that rough fit

_NEAR_SDS, _NEAR_SHARE = 4.0, 0.05  # neighbours: within 4 sds, or 5% of the way back to the data
_LOOKS = 5
_NO_ROWS = np.empty(0, np.int64)


class Fitted(Protocol):
    """A fit to some of the rows, which can judge all of them."""

    def suspects(self) -> Ints:
        """The rows beyond SUSPECT_SDS of a rough refit that leaves out the worst-fitting."""

    def are_far(self, rows: Ints) -> Bools:
        """Whether each is beyond STRAY_SDS of every component."""

    def positions(self, rows: Ints) -> Floats:
        """Where they lie, of shape (rows, dimensions), in sds from the middle of the data."""

    def values(self, rows: Ints) -> Floats:
        """What they hold, of shape (rows, columns), in standard units."""


Fit = TypeVar("Fit", bound=Fitted)


def fit_without_strays(
    fit_without: Callable[[Ints], Fit],
    obvious: Ints,
    weights: Floats | None,
    n_rows: int,
    least_count: float,
) -> tuple[Fit, Ints]:
    """Return the fit, and the strays that it leaves out. Clean data are fitted only once.

    `obvious` are rows so extreme that a first fit is better made without them.
    """
    fits: dict[bytes, Fit] = {}

    def fit(rows: Ints) -> Fit:
        if (key := rows.tobytes()) not in fits:
            fits[key] = fit_without(rows)
        return fits[key]

    def weigh(rows: Ints) -> Floats:
        return np.ones(len(rows)) if weights is None else weights[rows]

    def are_few(rows: Ints) -> bool:
        total = n_rows if weights is None else weights.sum()
        return bool(weigh(rows).sum() <= max(MOST_STRAYS * total, 1.0) + 1e-9)

    obvious = obvious if are_few(obvious) else _NO_ROWS
    suspects = obvious
    # The worst strays can hide the others, so look again without them.
    for look in range(_LOOKS):
        last = fit(suspects)
        found = np.union1d(suspects, last.suspects())
        if found.size:
            groups = _find_groups(last.positions(found), weigh(found), least_count)
            is_loose = groups < 0
            is_loose_or_code = is_loose | _are_codes(groups, last.values(found))
            found = found[is_loose_or_code if are_few(found[is_loose_or_code]) else is_loose]
        if look and (found.size <= suspects.size or not are_few(found)):
            break
        suspects = found
        if not suspects.size:
            break
    # Taking a row back can bring a component within reach of the others.
    while suspects.size and not (far := fit(suspects).are_far(suspects)).all():
        suspects = suspects[far]
    strays = suspects if are_few(suspects) else _NO_ROWS
    return fit(strays), strays


def best_fitting(log_densities: Floats, weights: Floats) -> Ints:
    """The rows that a rough refit keeps."""
    order = np.argsort(log_densities)
    before = np.cumsum(weights[order]) - weights[order]
    return order[before >= TRIMMED_SHARE * weights.sum()]


def squared_reach(sds: float, dimensions: int) -> float:
    """The squared distance that is as improbable as `sds` is in one dimension."""

    # The chi-squared tail is about x**(d/2 - 1) exp(-x/2) / (2**(d/2 - 1) gamma(d/2)).
    def log_excess(x: float, d: int) -> float:
        return (d / 2 - 1) * math.log(x / 2) - math.lgamma(d / 2) - math.log1p(-max(d - 2, 0) / x)

    reach = sds**2 + dimensions
    for _ in range(8):
        reach = sds**2 + 2 * (log_excess(reach, dimensions) - log_excess(sds**2, 1))
        reach = max(reach, sds**2 + dimensions - 1)
    return reach


def _find_groups(positions: Floats, weights: Floats, least_count: float) -> Ints:
    """Number the clumps that could be components, and are no accident of a scatter. Others: -1."""
    from scipy.spatial.distance import cdist

    n, d = positions.shape
    seen = np.arange(n)[glimpse(n, 1000)]
    anchors, shares = positions[seen], weights[seen] * (weights.sum() / weights[seen].sum())
    radii = np.maximum(_NEAR_SDS * math.sqrt(d), _NEAR_SHARE * np.linalg.norm(anchors, axis=1))
    apart = cdist(anchors, anchors) / radii[:, None]
    near, around = (apart <= 1) @ shares, (apart <= 5) @ shares
    is_large = near >= min(0.25 * weights.sum(), 4 * least_count)
    cores = (near >= least_count) & (near >= 0.5 * around) & is_large
    groups = np.full(n, -1)
    for core in np.flatnonzero(cores):
        loose = np.flatnonzero(groups < 0)
        distances = np.linalg.norm(positions[loose] - anchors[core], axis=1)
        # A core that is in a clump already extends that clump.
        own = groups[seen[core]]
        groups[loose[distances <= 1.5 * radii[core]]] = core if own < 0 else own
    return groups


def _are_codes(groups: Ints, values: Floats) -> Bools:
    """Which rows are in a clump that owes its distance to one repeated value, such as -999."""
    is_code = np.zeros(len(groups), dtype=bool)
    for group in np.unique(groups[groups >= 0]):
        own = values[groups == group]
        is_code[groups == group] = not np.ptp(own[:, np.abs(own).mean(axis=0).argmax()])
    return is_code
