"""Which columns a fit uses: none that is empty, constant, or determined by the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.data.cells import as_cells, columns_in
from unmix.data.formulas.recipe import as_frame
from unmix.data.levels import Level, encode
from unmix.data.points import (
    Points,
    as_points,
    check_finite,
    column_names,
    describe_column,
    keep_named,
    parse_cells,
    pick_columns,
)
from unmix.data.relations import Relation, penalties
from unmix.data.scale import Scale, evenly_spaced, in_order
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread

_DEPENDENT, _MOSTLY_EXPLAINED = 1e-6, 0.03
_FIRST_SEEN = 200  # rows, which settle most columns
_HANDFUL = 5  # distinct values


@dataclass(frozen=True)
class Columns:
    """The columns that a fit was given, and those that it used."""

    count: int
    names: tuple[str, ...] | None
    used: tuple[int, ...]
    relations: tuple[Relation, ...] = ()  # that the others kept
    error_names: tuple[str, ...] | None = None  # of those that held stated errors
    levels: tuple[tuple[Level, ...], ...] = ()  # for each column, if any is categorical

    @property
    def used_levels(self) -> list[tuple[Level, ...]]:
        return [self.levels[column] if self.levels else () for column in self.used]

    @property
    def labels(self) -> tuple[str, ...]:
        """The used columns' names, or else their numbers."""
        return tuple(self.names[column] if self.names else str(column) for column in self.used)

    def select(self, x: Any) -> Floats:
        """Return the used columns of new rows, which may come with the unused ones or without."""
        if self.levels:
            return self.as_numbers(self._used_cells(x), "x")
        x = keep_named(x, self.labels) if self.names else x
        points = as_points(x, "x")
        check_finite(points, "x")
        is_flat = np.ndim(x) == 1 and points.names is None
        if is_flat and len(self.used) > 1 and len(points.values) in (self.count, len(self.used)):
            points = points._replace(values=points.values.T)
        by_name = self.names and points.names and self.count > 1
        if by_name or points.values.shape[1] == len(self.used):
            return pick_columns(points, self.labels if by_name else None, len(self.used))
        return pick_columns(points, None, self.count)[:, self.used]

    def as_numbers(self, cells: Sequence[Any], argument: str) -> Floats:
        """Return the used columns side by side, with each category as the place of its level."""
        if not len(cells[0]):
            raise InputError(f"{argument} has no rows.")
        values = np.empty((len(cells[0]), len(cells)), order="F")
        for place, (column, levels) in enumerate(zip(self.used, self.used_levels, strict=True)):
            own, name = cells[place], describe_column(self.names, column)
            if levels:
                values[:, place] = encode(f"In {argument}, {name}", own, levels)
            else:
                numbers = parse_cells(np.asarray(own)[:, None], self.labels[place:], argument)
                values[:, place] = numbers[:, 0]
        check_finite(Points(values, self.labels), argument)
        return values

    def _used_cells(self, x: Any) -> list[Any]:
        x = as_frame(x) if isinstance(x, Mapping) else x
        names, given = column_names(x), columns_in(x)
        if self.names and names and self.count > 1:
            if absent := [name for name in self.labels if name not in names]:
                raise InputError(f"x has no column {absent[0]!r}, which the fit needs.")
            return [as_cells(given[names.index(name)]) for name in self.labels]
        if np.ndim(x) == 1 and len(self.used) > 1:  # one row
            given = list(np.array(x, dtype=object)[:, None])
        if len(given) not in (len(self.used), self.count):
            raise InputError(f"x has {len(given)} columns, but the fit had {self.count}.")
        places = range(len(given)) if len(given) == len(self.used) else self.used
        return [as_cells(given[place]) for place in places]

    def penalties(self, x: Any) -> Floats | float:
        """Return what new rows lose in log-density, for contradicting a left-out column."""
        if not self.relations:
            return 0.0
        given = column_names(x)
        if not (self.names and given):
            values = as_points(x, "x").values
            values = values.T if np.ndim(x) == 1 and len(self.used) > 1 else values
            return penalties(self.relations, values) if values.shape[1] == self.count else 0.0
        values, names = as_points(keep_named(x, [own for own in self.names if own in given]), "x")
        rows = np.full((len(values), self.count), np.nan)
        for place, name in enumerate(names or ()):
            if name in self.names:
                rows[:, self.names.index(name)] = values[:, place]
        return penalties(self.relations, rows)


def usable_columns(
    points: Points, *, for_gaussians: bool = True, correlated: Sequence[int] | None = None
) -> tuple[list[int], list[str]]:
    """Return the columns to fit, and notes that name the others and the doubtful.

    Only the `correlated` columns, by default all, may not determine each other.
    """
    values, names = points
    seen = values[evenly_spaced(len(values), _FIRST_SEEN)]
    distinct = 1 + (np.diff(in_order(seen)) > 0).sum(axis=1)
    used: list[int] = []
    notes = []
    for column, count in enumerate(distinct.tolist()):
        if count <= (_HANDFUL if for_gaussians else 1):
            own = values[:, column]
            count = len(levels := np.unique(own[~np.isnan(own)]))
        label = describe_column(names, column).replace("c", "C", 1)
        if count < 2:
            cause = f"has one distinct value, {levels[0]:g}" if count else "is empty"
            notes.append(f"{label} {cause}, and was left out.")
            if len(notes) == values.shape[1] and not used:
                rest = ", and no other column varies" if column else ""
                raise InputError(f"{label} {cause}{rest}, so there is nothing to fit.")
            continue
        used.append(column)
        if for_gaussians and count <= _HANDFUL and len(values) >= 4 * _HANDFUL:
            notes.append(
                f"{label} has only {count} distinct values, and is unsuited to a Gaussian."
            )
    among = used.copy() if correlated is None else [a for a in correlated if a in used]
    if len(among) > 1:
        varying = values if len(among) == values.shape[1] else values[:, among]
        redundant = dependent_columns(varying, within_rounding=True)
        for column in [among[place] for place in redundant]:
            used.remove(column)
            label = describe_column(names, column).replace("c", "C", 1)
            notes.append(f"{label} is linearly dependent on those before it, and was left out.")
    return used, notes


@one_blas_thread()
def dependent_columns(values: Floats, within_rounding: bool = False) -> list[int]:
    """Return the columns that are linear in those before them and 1. None may be constant."""
    size = _FIRST_SEEN + 2 * values.shape[1]
    rough, seen = Scale.of(values, size), values[evenly_spaced(len(values), size)]
    if not _dependent(seen, rough, _tolerances(seen, rough, within_rounding)):
        return []
    scale = Scale.of(values)
    return _dependent(values, scale, _tolerances(seen, scale, within_rounding))


def _tolerances(values: Floats, scale: Scale, within_rounding: bool) -> Floats:
    """Return how much of each column, by length, the others may leave unexplained."""
    # Groups far apart look dependent too, but they leave far more than lies between neighbours.
    gaps = np.diff(in_order(values)) / scale.spread[:, None]
    usual_gap = np.sort(np.where(gaps > 0, gaps, np.inf))[:, gaps.shape[1] // 4]
    digits = np.clip(usual_gap, 1e-13 * (1 + np.abs(scale.centre) / scale.spread), None)
    # A total or a converted unit that was rounded keeps about a third of its step.
    rounding = np.minimum(0.6 * scale.step / scale.spread, _MOSTLY_EXPLAINED)
    is_tall = len(values) >= 3 * (values.shape[1] + 5)
    return np.maximum(np.minimum(digits, _DEPENDENT), rounding * (within_rounding and is_tall))


def _dependent(values: Floats, scale: Scale, tolerances: Floats) -> list[int]:
    complete = scale.standardise(values[~np.isnan(values).any(axis=1)])
    n, d = complete.shape
    if n <= d + 1:  # with so few rows, every column would be
        return []
    design = np.column_stack([np.ones(n), complete])
    design /= np.maximum(
        np.abs(design).max(axis=1, keepdims=True) / 4, 1
    )  # no outlier may dominate
    lengths = np.linalg.norm(design, axis=0)
    reduced = _triangle(design / np.where(lengths > 0, lengths, 1.0))
    kept, dependent = list(range(d)), []
    while (weak := np.abs(reduced.diagonal()[1:]) < tolerances[kept]).any():
        place = int(weak.argmax())
        dependent.append(kept.pop(place))
        reduced = _triangle(np.delete(reduced, place + 1, axis=1))
    return dependent


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
