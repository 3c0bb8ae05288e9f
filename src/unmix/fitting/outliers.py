"""The one rule for rows that are set aside, which fits, streams and predictions all follow.

A gross outlier is absurdly far from every component of the fit to the other rows, and has too few
neighbours to form a component.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.data.points import extremes
from unmix.data.scale import evenly_spaced, measure_columns
from unmix.families.admissibility import few_rows
from unmix.families.family import Family, Request
from unmix.families.fitted import FittedModel
from unmix.numerics.arrays import Bools, Floats, Ints

OUTLIER_SDS = 20.0  # a row so far from every component may be set aside
MOST_OUTLIERS = 0.02  # of the rows: more than that is structure
SUSPECT_SDS = 8.0  # from a rough refit, whose components the outliers may have merged or widened
TRIMMED_SHARE = 0.03  # of the rows, left out of that refit
EXTREME_SPREADS = 200.0  # from its column's centre: a first fit is better made without such a value

_EXTREME_PREDICTOR_SPREADS = 20.0  # a law would bend to pass through such a row
_SUSPECT_SDS_OF_A_SOUND_FIT = 16.0  # no outlier took a component, so no groups were merged
_SMALL_SHARE = 0.1
_FEW_ROWS, _REFIT_ROWS_PER_COEFFICIENT = 1000, 15
_NEAR_SDS, _NEAR_SHARE = 4.0, 0.05  # neighbours: within 4 sds, or 5% of the way back to the data
_WAYS_BACK, _WIDE_CONTRAST = (0.5, 0.95), 0.85
_LOOKS = 5
_NO_ROWS = np.empty(0, np.int64)


class Solved(Protocol):
    """A fit by any method."""

    @property
    def model(self) -> FittedModel: ...


Fit = TypeVar("Fit", bound=Solved)


def are_set_aside(data: Observations, request: Request) -> bool:
    """Return whether the rule applies to these data."""
    return request.outliers == "aside" and data.bins is None and request.family.has_outliers


def note(family: Family) -> str:
    """Return the note on gross outliers, in which ``{}`` stands for the rows."""
    return (
        f"Set aside as gross outliers, far from every {family.noun}: {{}}. "
        f"{spell(outliers='keep')} fits them."
    )


def would_set_aside(model: FittedModel, rows: Observations, pile_ups: Sequence[float]) -> Bools:
    """Return which new rows are like those that a fit sets aside."""
    return model.are_beyond(rows, OUTLIER_SDS) | np.isin(rows.y, pile_ups) | rows.are_missing()


def solve_without_outliers(
    data: Observations,
    solve: Callable[[Observations], Fit],
    adjust: Callable[[Observations, Fit], FittedModel | None] = lambda *_: None,
) -> tuple[Fit, Ints]:
    """Return the fit, and the gross outliers that it leaves out. Clean data are fitted once.

    While the outliers are being decided, `adjust` may move the first fit to other rows in place of
    a costly search.
    """
    fits: dict[bytes, Fit] = {}
    models: dict[bytes, FittedModel] = {}

    def fit_without(rows: Ints) -> Fit:
        if (key := rows.tobytes()) not in fits:
            fits[key] = solve(data.without(rows))
        return fits[key]

    def model_without(rows: Ints) -> FittedModel:
        if (key := rows.tobytes()) not in models:
            adjusted = adjust(data.without(rows), next(iter(fits.values()))) if fits else None
            models[key] = adjusted or fit_without(rows).model
        return models[key]

    suspects = _less_known_groups(data, extreme_rows(data))
    # The worst outliers can hide the others, so look again without them.
    for look in range(_LOOKS):
        model = model_without(suspects)
        found = _scattered(data, np.union1d(suspects, _find_suspects(data, suspects, model)), model)
        found = _less_known_groups(data, found)
        if look and (found.size <= suspects.size or not _are_few(data, found)):
            break
        suspects = found
        if not suspects.size:
            break
    # Taking a row back can bring a component within reach of the others.
    while suspects.size:
        far = model_without(suspects).are_beyond(data.take(suspects), OUTLIER_SDS)
        if far.all():
            break
        suspects = suspects[far]
    outliers = suspects if _are_few(data, suspects) else _NO_ROWS
    return fit_without(outliers), outliers


def _less_known_groups(data: Observations, rows: Ints) -> Ints:
    """Return the rows but for those that are most of a label's: they are a group, however far."""
    if data.labels is None:
        return rows
    places = data.labels + 1
    totals = np.bincount(places, data.weights)
    is_group = 2 * np.bincount(places[rows], data.frequencies[rows], len(totals)) > totals
    return rows[(places[rows] == 0) | ~is_group[places[rows]]]


def extreme_rows(data: Observations) -> Ints:
    """Return the rows with a value or a predictor that is wild for its column, if they are few."""
    scale = data.scale
    rows = _far_out(data.values, data.extremes, scale.centre, EXTREME_SPREADS * scale.spread)
    if data.x.size:
        (centre, spread), ends = measure_columns(data.x), extremes(data.x)
        rows = np.union1d(rows, _far_out(data.x, ends, centre, _EXTREME_PREDICTOR_SPREADS * spread))
    return rows if rows.size and _are_few(data, rows) and _can_spare(data, rows) else _NO_ROWS


def _far_out(values: Floats, ends: Any, centre: Floats, reach: Floats) -> Ints:
    rows = _NO_ROWS
    for column in np.flatnonzero(~(np.maximum(ends[1] - centre, centre - ends[0]) <= reach)):
        is_wild = np.abs(values[:, column] - centre[column]) > reach[column]
        if is_wild.any() and _all_vary(
            values[~is_wild, column, None]
        ):  # else it marks a rare category
            rows = np.union1d(rows, np.flatnonzero(is_wild))
    return rows


def _are_few(data: Observations, rows: Ints) -> bool:
    weight = len(rows) if data.weights is None else data.weights[rows].sum()
    return bool(weight <= max(MOST_OUTLIERS * data.total_weight, 1.0) + 1e-9)


def _can_spare(data: Observations, rows: Ints) -> bool:
    """Return whether every column of values would still vary without these rows."""
    return _all_vary(data.without(rows).values)


def _all_vary(values: Floats) -> bool:
    return bool(values.size and (np.fmax.reduce(values) > np.fmin.reduce(values)).all())


def _find_suspects(data: Observations, left_out: Ints, model: FittedModel) -> Ints:
    """Return the rows that lie far from a rough refit without the worst-fitting."""
    if len(data) <= _FEW_ROWS and not data.has_gaps:
        # Outliers widen their component, but are too few to bring themselves nearer than this.
        share = max(MOST_OUTLIERS, 1 / data.total_weight) / model.weights.min()
        if model.nearest(data).max() < 0.8 / (share + OUTLIER_SDS**-2):
            return _NO_ROWS
    rough, is_sound = _trimmed_refit(model, data.without(left_out), data.scale.step)
    rows = np.flatnonzero(
        rough.are_beyond(data, _SUSPECT_SDS_OF_A_SOUND_FIT if is_sound else SUSPECT_SDS)
    )
    return rows if rows.size and _can_spare(data, rows) else _NO_ROWS


def _trimmed_refit(
    model: FittedModel, data: Observations, steps: Floats
) -> tuple[FittedModel, bool]:
    """Return one M-step without the worst-fitting rows, and whether every component outlived it."""
    size = _REFIT_ROWS_PER_COEFFICIENT * model.n_components * (model.coefficients_each + 1)
    seen = data.handful(max(_FEW_ROWS, size))
    real = _without_propped(model, seen, data.total_weight)
    order = np.argsort(real.log_density(seen))
    weights = seen.frequencies[order]
    kept = seen.take(order[np.cumsum(weights) - weights >= TRIMMED_SHARE * weights.sum()])
    if not len(kept):
        return model, False
    responsibilities = np.nan_to_num(real.memberships(kept)) * kept.frequencies[:, None]
    counts = responsibilities.sum(axis=0)
    if not counts.any():
        return model, False
    alive = np.flatnonzero(counts >= min(1.5, counts.max()))
    is_sound = (
        len(alive) == model.n_components and (counts >= 0.4 * real.weights * weights.sum()).all()
    )
    return real.take(alive).refitted(kept, responsibilities[:, alive], steps), bool(is_sound)


def _without_propped(model: FittedModel, seen: Observations, total_weight: float) -> FittedModel:
    """Return the model less each small component that may consist of outliers.

    That is one which too few rows really need, or one whose rows share a value such as -999.
    """
    least_count = _least_count(model, seen)
    has_few = model.weights < min(few_rows(least_count) / total_weight, _SMALL_SHARE)
    is_small = has_few | (model.weights <= MOST_OUTLIERS)
    if not is_small.any() or is_small.all():
        return model
    responsibilities = np.nan_to_num(model.memberships(seen)) * seen.frequencies[:, None]
    is_propped = np.zeros(model.n_components, dtype=bool)
    if has_few.any():
        is_lone = model.take(np.flatnonzero(~has_few)).are_beyond(seen, SUSPECT_SDS)
        is_propped = has_few & (responsibilities[is_lone].sum(axis=0) < least_count)
    for j in np.flatnonzero(model.weights <= MOST_OUTLIERS):
        own = responsibilities[:, j]
        is_propped[j] |= not _all_vary(seen.values[own > 0.01 * own.max()])
    return model.take(np.flatnonzero(~is_propped))


def _least_count(model: FittedModel, rows: Observations) -> float:
    """Return the fewest rows that could form a component of their own."""
    return max(rows.values.shape[1], model.coefficients_each) + 1.5


def _scattered(data: Observations, rows: Ints, model: FittedModel) -> Ints:
    """Return those of the rows that are in no clump, or in one that is only a repeated code."""
    if not rows.size:
        return rows
    own = data.take(rows)
    clumps = _find_clumps(model.positions(own), own.frequencies, _least_count(model, own))
    is_loose = clumps < 0
    is_loose_or_code = is_loose | _are_codes(clumps, own, data)
    return rows[is_loose_or_code if _are_few(data, rows[is_loose_or_code]) else is_loose]


def _find_clumps(positions: Floats, weights: Floats, least_count: float) -> Ints:
    """Return each row's clump, which could be a component and is no accident; or -1."""
    from scipy.spatial.distance import cdist

    n, d = positions.shape
    seen = np.arange(n)[evenly_spaced(n, 1000)]
    anchors, shares = positions[seen], weights[seen] * (weights.sum() / weights[seen].sum())
    radii = np.maximum(_NEAR_SDS * math.sqrt(d), _NEAR_SHARE * np.linalg.norm(anchors, axis=1))
    apart = cdist(anchors, anchors) / radii[:, None]
    near, around = (apart <= 1) @ shares, (apart <= 5) @ shares
    is_large = near >= min(0.25 * weights.sum(), 4 * least_count)
    cores = (near >= least_count) & (near >= 0.5 * around) & is_large
    # A wide group needs more rows to show: they must thin out on the way back to the data.
    reach = np.linalg.norm(anchors, axis=1)
    halfway, whole_way = (
        (apart * radii[:, None] <= own * reach[:, None]) @ shares for own in _WAYS_BACK
    )
    is_wide = (halfway >= 2 * few_rows(least_count)) & (halfway >= _WIDE_CONTRAST * whole_way)
    cores, radii = (
        cores | is_wide,
        np.where(is_wide, np.maximum(radii, _WAYS_BACK[0] * reach), radii),
    )
    clumps = np.full(n, -1)
    for core in np.flatnonzero(cores):
        loose = np.flatnonzero(clumps < 0)
        distances = np.linalg.norm(positions[loose] - anchors[core], axis=1)
        # A core that is in a clump already extends that clump.
        own = clumps[seen[core]]
        clumps[loose[distances <= 1.5 * radii[core]]] = core if own < 0 else own
    return clumps


def _are_codes(clumps: Ints, rows: Observations, data: Observations) -> Bools:
    """Return which rows are in a clump that owes its distance to one value, such as -999."""
    is_code = np.zeros(len(clumps), dtype=bool)
    if (clumps < 0).all():
        return is_code
    centre, spread = measure_columns(data.x)
    standard = np.hstack(
        [(rows.x - centre) / spread, np.nan_to_num(data.scale.standardise(rows.values))]
    )
    for clump in np.unique(clumps[clumps >= 0]):
        own = standard[clumps == clump]
        is_code[clumps == clump] = not np.ptp(own[:, np.abs(own).mean(axis=0).argmax()])
    return is_code
