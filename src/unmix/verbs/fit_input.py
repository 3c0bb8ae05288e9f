"""Check the data of a Gaussian fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.arguments import check_positive, check_range
from unmix.data.bins import Bins
from unmix.data.columns import usable_columns
from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.points import Points, as_points, check_finite
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError
from unmix.fitting.gaussian.screening import find_pile_ups
from unmix.limits import MAX_COLUMNS
from unmix.numerics.arrays import Ints
from unmix.results.columns import Columns
from unmix.verbs.account import Account


@dataclass(frozen=True)
class Input(Account):
    """The observations still in play."""

    data: Observations
    columns: Columns
    pile_ups: tuple[float, ...] = ()

    source = "component"

    @property
    def n_rows(self) -> int:
        return len(self.data.points)

    def _dropping(self, rows: Ints) -> Self:
        return replace(self, data=self.data.without(rows))

    def without_pile_ups(self) -> Self:
        rows, notes = find_pile_ups(self.data)
        if not notes:
            return self
        values = tuple(np.unique(self.data.points[rows, 0]).tolist())
        return replace(self.without(rows).noting(*notes), pile_ups=values)


def check_recording(resolution: Any, censored: Any, truncated: Any) -> Recording:
    step = 0.0 if resolution is None else check_positive("resolution", resolution)
    return Recording(step, check_range("censored", censored), check_range("truncated", truncated))


def check_input(data: Any, sample_weight: Any, recording: Recording) -> Input:
    if isinstance(data, Bins):
        return _check_bins(data, sample_weight, recording)
    points = as_points(data)
    n, d = points.values.shape
    if d > MAX_COLUMNS:
        raise InputError(f"data has {d:,} columns, above the limit of {MAX_COLUMNS:,}.")
    weights, notes = check_sample_weight(sample_weight, n)
    given = Input(Observations(points.values, weights, recording), Columns(d, points.names, ()))
    has_gaps = check_finite(points, ends=given.data.extremes)
    if weights is not None:
        given = given.without(np.flatnonzero(weights == 0), listed=False)

    used, column_notes = usable_columns(Points(given.data.points, points.names))
    if len(used) < d:
        given = replace(given, data=replace(given.data, points=given.data.points[:, used]))
    given = replace(given, columns=Columns(d, points.names, tuple(used)))
    given = given.noting(*notes, *column_notes)
    if has_gaps:
        given = _without_empty_rows(given)
    if not recording.is_exact:
        check_recorded(given)
    return given


def _without_empty_rows(given: Input) -> Input:
    missing = np.isnan(given.data.points)
    is_empty = missing.all(axis=1)
    given = given.setting_aside(np.flatnonzero(is_empty), "for having no values")
    if partial := int((missing.any(axis=1) & ~is_empty).sum()):
        return given.noting(f"Rows with some values missing, fitted on the rest: {partial:,}.")
    return given


def check_recorded(given: Input) -> None:
    points, (low, high) = given.data.points, given.data.recording.truncated
    if points.shape[1] > 1:
        raise InputError(
            f"resolution=, censored= and truncated= are for one column, not {points.shape[1]}."
        )
    if (outside := np.flatnonzero((points < low) | (points > high))).size:
        raise InputError(
            f"Row {given.numbered(outside)[0]} is {points[outside[0], 0]:g}, outside "
            f"truncated=({low:g}, {high:g}), where nothing can have been recorded."
        )
    lower, upper = given.data.recording.censored
    if not ((points > lower) & (points < upper)).any():
        raise InputError(f"Every value lies at or past the limits censored=({lower:g}, {upper:g}).")


def _check_bins(bins: Bins, sample_weight: Any, recording: Recording) -> Input:
    if sample_weight is not None or recording.resolution or recording.censored != OPEN:
        raise InputError(
            "Bins carry their counts and ends, so take no sample_weight, resolution or censored."
        )
    if len(bins.edges) < 2:
        raise InputError("At least one bin must have two finite ends.")
    data = Observations.of_bins(bins, recording)
    if (outside := np.equal(*data.ends().T)).any():
        place = data.points[outside.argmax(), 0]
        raise InputError(f"The bin around {place:g} has counts, but lies outside truncated=.")
    return Input(data, Columns(1, None, (0,)))
