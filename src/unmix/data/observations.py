"""The one table that every model is fitted to."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.bins import Bins
from unmix.data.points import extremes
from unmix.data.ranked import Ranked
from unmix.data.scale import Scale, evenly_spaced
from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.threads import map_in_threads, spans

OPEN = (-math.inf, math.inf)
_CELLS_PER_TASK = 200_000
_CACHED = ("extremes", "has_gaps", "_plain_scale", "ranked")
_PER_ROW = (
    *("values", "weights", "predictors", "covariates", "bounds", "limits", "numbers"),
    *("errors", "labels"),
    *("offsets", "trials", "subjects", "spans"),
)


@dataclass(frozen=True)
class Recording:
    """How the values of one column were recorded, if not exactly."""

    resolution: float = 0.0
    censored: tuple[float, float] = OPEN
    truncated: tuple[float, float] = OPEN

    @property
    def is_exact(self) -> bool:
        return not self.resolution and self.censored == self.truncated == OPEN


@dataclass(frozen=True)
class Rounding:
    """What repeats show of how the values were recorded."""

    steps: Floats | None = None  # of each column, unless bins or a stated resolution give them
    is_coarse: bool = False  # some group may be as narrow as a step
    piles: tuple[float, ...] = ()  # values of one column that may be groups of zero width
    cells: tuple[float, ...] = ()  # values of one column that alone stand for their steps
    coarse: tuple[int, ...] = ()  # which of several columns are coarse


@dataclass(frozen=True)
class Observations:
    """Rows, with everything that belongs to each. Whatever picks rows picks from every array.

    A histogram's rows are its occupied bins: their midpoints, weighted by their counts.
    """

    values: Floats  # (n, d): what is modelled, such as a response; NaN is missing
    weights: Floats | None = None  # (n,) frequencies
    predictors: Floats | None = None  # (n, p): what the components depend on
    covariates: Floats | None = None  # (n, g): what the mixing weights depend on
    bounds: Floats | None = None  # (n, 2): each bin's ends
    limits: Floats | None = None  # (n, 2): each row's own limits of censoring
    numbers: Ints | None = None  # (n,): where each row is in the user's data, if not in order
    errors: Floats | None = None  # (n, d): each value's stated standard error
    labels: Ints | None = None  # (n,): the number of each row's known group, or -1
    offsets: Floats | None = None  # (n,): added to a law's linear predictor
    trials: Floats | None = None  # (n,): of which a value counts the successes
    subjects: Ints | None = None  # (n,): rows with one number share a component; -1 is missing
    spans: Ints | None = None  # (n, 2): in a table of subjects, where their rows are in `visits`
    visits: "Observations | None" = None  # see `unmix.data.subjects`

    names: tuple[str, ...] | None = None  # of the values' columns
    recording: Recording = Recording()
    rounding: Rounding = Rounding()
    bins: Bins | None = None  # the histogram that the rows came from
    witness: Floats | None = None  # a copy of a few values, if they are still the user's memory

    def __post_init__(self) -> None:
        if len({len(array) for _, array in self._arrays()}) > 1:
            lengths = ", ".join(f"{name} {len(array):,}" for name, array in self._arrays())
            raise ValueError(f"The arrays of one table differ in length: {lengths}.")

    @classmethod
    def of_bins(cls, bins: Bins, recording: Recording = Recording()) -> Self:
        bounds = np.column_stack([bins.lower, bins.upper])
        every = cls(
            bins.midpoints[:, None], bins.counts, bounds=bounds, recording=recording, bins=bins
        )
        return every.take(bins.counts > 0)

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of tables of one kind, one after another."""
        if any(table.limits is not None for table in tables):  # some blocks of a file may have none
            tables = [
                replace(t, limits=np.tile(OPEN, (len(t), 1))) if t.limits is None else t
                for t in tables
            ]
        names = [name for name, _ in tables[0]._arrays()]
        arrays: Any = {name: np.concatenate([getattr(t, name) for t in tables]) for name in names}
        return replace(tables[0], **arrays)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Bools | Ints | slice) -> Self:
        """Return these rows."""
        taken = self._mapped(lambda array: array[rows])
        if vars(self).get("has_gaps") is False:  # which saves the part a pass of its own
            vars(taken)["has_gaps"] = False
        return taken

    def without(self, rows: Ints) -> Self:
        """Return all but these rows."""
        if not rows.size:
            return self
        kept = np.ones(len(self), dtype=bool)
        kept[rows] = False
        return self.take(kept)

    def evenly_taken(self, size: int) -> Self:
        """Return at most so many rows, evenly spread."""
        return self.take(evenly_spaced(len(self), size))

    def handful(self, size: int) -> Self:
        """Return evenly spread rows: complete ones if they are plentiful, as they score faster."""
        if len(self) <= size and not self.has_gaps:
            return self
        seen = self.evenly_taken(size)
        if not self.has_gaps:
            return seen
        complete = np.flatnonzero(~np.isnan(seen.values).any(axis=1))
        return seen.take(complete) if len(complete) > 0.3 * len(seen) else seen

    def rounded(self, rounding: Rounding) -> Self:
        """Return the same rows, now known to be rounded so."""
        marked = replace(self, rounding=rounding)
        known = {name: vars(self)[name] for name in _CACHED if name in vars(self)}
        vars(marked).update(known)
        return marked

    def numbered(self) -> Self:
        """Return the same rows, which now remember their places whichever of them are taken."""
        return self if self.numbers is not None else replace(self, numbers=np.arange(len(self)))

    def copy(self) -> Self:
        """Return rows of its own, which the user cannot change later, and nothing cached."""
        return self._mapped(np.copy)

    def borrow(self) -> Self:
        """As `copy`, for rows so many that copying them would take longer than the fit did."""
        return replace(self, witness=self.values[evenly_spaced(len(self))].copy())

    def check_unchanged(self) -> None:
        seen = self.values[evenly_spaced(len(self))]
        if self.witness is not None and not np.array_equal(seen, self.witness, equal_nan=True):
            raise InputError("The data have been changed since they were fitted. Fit them again.")

    @property
    def x(self) -> Floats:
        """The predictors, of which there may be none."""
        return np.empty((len(self), 0)) if self.predictors is None else self.predictors

    @property
    def y(self) -> Floats:
        """The first column of values: the response, where there are predictors."""
        return self.values[:, 0]

    @property
    def parts(self) -> list[Floats]:
        """The tables of numbers that the user gave: predictors, values and covariates."""
        parts = self.predictors, self.values, self.covariates
        return [part for part in parts if part is not None]

    @property
    def n_columns(self) -> int:
        """How many those tables have in all."""
        return sum(part.shape[1] for part in self.parts)

    @property
    def frequencies(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def is_exact(self) -> bool:
        """Whether every value stands for itself, and any value could have been recorded."""
        has_ends = self.bounds is not None or self.limits is not None or bool(self.rounding.cells)
        return not has_ends and self.recording.is_exact

    @property
    def lattice_step(self) -> float:
        """The step between the values of the first column; zero for bins."""
        if self.bins is not None or self.recording.resolution:
            return self.recording.resolution
        return float((self.scale.step if self.rounding.steps is None else self.rounding.steps)[0])

    @property
    def is_one_column(self) -> bool:
        """Whether a row is one number and no more, so that equal rows can be merged."""
        return self.values.shape[1] == 1 and self.has_only_values

    @property
    def has_only_values(self) -> bool:
        """Whether the rows come without errors, labels, covariates or the like."""
        return {name for name, _ in self._arrays()} <= {"values", "weights", "numbers"}

    @property
    def have_own_weights(self) -> bool:
        """Whether covariates or labels make the mixing weights differ from row to row."""
        return self.covariates is not None or self.labels is not None

    @property
    def censoring(self) -> tuple[Any, Any]:
        """The lower and upper limits: for each row if it has its own, within those of all."""
        low, high = self.recording.censored
        if self.limits is None:
            return low, high
        return np.maximum(self.limits[:, 0], low), np.minimum(self.limits[:, 1], high)

    def intervals(self, window: tuple[float, float] | None = None) -> Floats:
        """Return the interval that each value stands for, (n, 2), within the window of truncation.

        An exact value's is a point.
        """
        window = window or self.recording.truncated
        if self.bounds is not None:
            return np.clip(self.bounds, *window)
        low, high = self.censoring
        values = np.clip(self.y, low, high)
        half: Any = self.recording.resolution / 2
        if self.rounding.cells:
            half = np.isin(values, self.rounding.cells) * self.lattice_step / 2
        lower = np.where(values <= low, -np.inf, values - half)
        upper = np.where(values >= high, np.inf, values + half)
        return np.clip(np.column_stack([lower, upper]), *window)

    def are_missing(self) -> Bools:
        """Return which rows cannot be modelled: they have no value, or lack something else."""
        missing = np.isnan(self.values).all(axis=1)
        for part in (self.predictors, self.covariates):
            if part is not None:
                missing |= np.isnan(part.sum(axis=1))
        for column in (self.offsets, self.trials):
            if column is not None:
                missing |= np.isnan(column)
        return np.asarray(missing)

    def count_distinct(self, enough: int) -> int:
        """Return the number of distinct rows of values, or a lower bound on it that is `enough`."""
        in_first = len(np.unique(self.values[evenly_spaced(len(self)), 0]))
        if in_first >= min(enough, len(self)):
            return in_first
        rows = np.ascontiguousarray(np.nan_to_num(self.values, nan=np.inf) + 0.0)
        return len(np.unique(rows if rows.shape[1] == 1 else rows.view(f"V{rows[0].nbytes}")))

    @cached_property
    def extremes(self) -> Floats:
        """Each column's least and greatest value, of shape (2, d). A gap makes both NaN."""
        size = max(1, _CELLS_PER_TASK // self.values.shape[1])
        ends = map_in_threads(lambda span: extremes(self.values[span]), spans(len(self), size))
        return np.array(ends[0] if len(ends) == 1 else extremes(np.concatenate(ends)))

    @cached_property
    def has_gaps(self) -> bool:
        return math.isnan(self.extremes.min())

    @cached_property
    def scale(self) -> Scale:
        steps = self.rounding.steps
        return self._plain_scale if steps is None else replace(self._plain_scale, step=steps)

    @cached_property
    def _plain_scale(self) -> Scale:
        return Scale.of(self.values if self.bins is None else _cover(self.bins))

    @cached_property
    def ranked(self) -> Ranked:
        """The first column, in order."""
        return Ranked.of(self.y, self.weights)

    @property
    def is_ranked(self) -> bool:
        """Whether `ranked` costs nothing now."""
        return "ranked" in vars(self)

    def _arrays(self) -> Iterator[tuple[str, Any]]:
        fields = vars(self)
        return ((name, fields[name]) for name in _PER_ROW if fields[name] is not None)

    def _mapped(self, function: Callable[[Any], Any]) -> Self:
        return replace(self, **{name: function(array) for name, array in self._arrays()})


def _cover(bins: Bins) -> Floats:
    """Return values that span the occupied bins, even if there is only one."""
    occupied, middles = bins.counts > 0, bins.midpoints
    ends = np.concatenate([bins.lower[occupied], middles[occupied], bins.upper[occupied]])
    return ends[np.isfinite(ends), None]
