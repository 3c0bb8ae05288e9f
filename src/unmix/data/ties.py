"""What repeated values say about how a column was recorded: its grid, and its pile-ups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unmix.numerics.arrays import Bools, Floats

_COARSE_TIES = 1 / 8  # the chance that two rows tie, among eight even levels
_LEAST_PILES = ((20, 0.02), (5, 0.1))  # rows and share: either pair will do
# A normal with an sd of half a step has 3.7 times more rows at its peak than on both sides, or
# 9 times more at the two values around it.
_PEAK_CONTRAST, _PAIR_CONTRAST = 4.0, 10.0
_NEARBY = 5  # levels on each side. Favourite digits make many small peaks, but no lone one.
_HEAP_CONTRAST, _HEAP_SCORE = 1.25, 3.0  # a heap's ratio to its neighbours, and its z-score
_LEAST_GRID_GAPS, _ON_GRID_SHARE, _GRID_TOLERANCE = 3, 0.8, 0.01
_MANY_LEVELS = 30
_FAR_APART = 10  # units of the last digit
_MOST_DIGITS = 6


@dataclass(frozen=True)
class Levels:
    """A column's distinct values, in rising order, on a lattice of this step."""

    values: Floats
    counts: Floats
    step: float

    @classmethod
    def of(cls, values: Floats, counts: Floats | None, step: float) -> Self:
        """Return the levels of values, of which any within half a step of one another may merge."""
        distinct, which = np.unique(values, return_inverse=True)
        totals = np.bincount(which, counts).astype(float)
        places = np.rint((distinct - distinct[totals.argmax()]) / step)
        starts = np.flatnonzero(np.diff(places, prepend=-np.inf))
        merged = np.add.reduceat(totals, starts)
        if len(starts) < len(distinct):  # each level takes its commonest value
            distinct = distinct[np.lexsort([-totals, places])[starts]]
        return cls(distinct, merged, step)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, levels: Bools) -> "Levels":
        return Levels(self.values[levels], self.counts[levels], self.step)

    def on_grid(self) -> "Levels":
        """Return the levels on the coarsest grid that many of the rows were rounded to."""
        step = self._heap_spacing()
        return Levels.of(self.values, self.counts, step).on_grid() if step else self

    @cached_property
    def are_piled(self) -> Bools:
        """Which levels hold many rows, and far more than those on either side."""
        return self._are_narrow(1, _PEAK_CONTRAST)

    @property
    def is_fine(self) -> bool:
        """Whether the levels are so many that a pile-up stands out among them as something else."""
        return len(self) >= _MANY_LEVELS

    @property
    def is_coarse(self) -> bool:
        """Whether the levels are few, or some group of rows is about as narrow as one step."""
        counts, total = self.counts, self.counts.sum()
        if counts @ (counts - 1) >= _COARSE_TIES * total * (total - 1) > 0:
            return True
        return bool(self.are_piled.any() or self._are_narrow(2, _PAIR_CONTRAST).any())

    def true_step(self, may_be_code: bool) -> float:
        """Return the step, or a finer one if the gaps are between groups and not between levels.

        Two values such as 0 and 1 are the levels of a code, if other columns are to be grouped.
        """
        if np.isclose(np.diff(self.values), self.step, atol=0).sum() >= _LEAST_GRID_GAPS:
            return self.step
        if 0 < (unit := _last_digit(self.values)) < 1.001 * self.step / _FAR_APART:
            return unit
        return self.step if may_be_code or len(self) > 2 else self.step / _FAR_APART

    def pile_width(self) -> float:
        """Return the step at which no pile-up is much denser than the rows nearest to it."""
        others, widths = self.take(~self.are_piled), [self.step]
        for value, count in zip(
            self.values[self.are_piled], self.counts[self.are_piled], strict=True
        ):
            order = np.argsort(np.abs(others.values - value))
            wanted = min(count, others.counts.sum() / 2)
            nearest = order[: np.cumsum(others.counts[order]).searchsorted(wanted) + 1]
            distances, counts = np.abs(others.values[nearest] - value), others.counts[nearest]
            deviations = distances - np.average(distances, weights=counts)
            sd = np.sqrt(np.average(deviations**2, weights=counts))
            as_dense = np.sqrt(12) * sd * min(count / wanted, 2.0)
            # One that stands apart is a group at any width, so need not widen the others.
            widths.append(max(as_dense - 2 * distances[0], sd))
        return float(max(widths))

    def _are_narrow(self, width: int, contrast: float) -> Bools:
        """Return which runs of so many levels hold many rows, and stand out from those nearby."""
        if len(self) < width:
            return np.zeros(0, dtype=bool)
        windows = sliding_window_view(np.pad(self.counts, _NEARBY), 2 * _NEARBY + width)
        before, own, after = np.hsplit(windows, [_NEARBY, -_NEARBY])
        held = own.sum(axis=1)
        is_many = held >= min(max(rows, share * self.counts.sum()) for rows, share in _LEAST_PILES)
        is_tallest = held > _PEAK_CONTRAST * np.maximum(before, after).max(axis=1)
        return np.asarray(is_many & is_tallest & (held > contrast * (before[:, -1] + after[:, 0])))

    def _heap_spacing(self) -> float:
        """Return the spacing of the levels that are far commoner than those a step away, or 0."""
        counts, is_next = self.counts, np.diff(self.values) < 1.5 * self.step
        beside = (np.append(0, counts[:-1] * is_next) + np.append(counts[1:] * is_next, 0)) / 2
        is_heap = counts - beside >= _HEAP_SCORE * np.sqrt(counts + beside / 2)
        is_heap &= counts >= _HEAP_CONTRAST * beside
        if len(gaps := np.sort(np.diff(self.values[is_heap]))) < _LEAST_GRID_GAPS:
            return 0.0
        spacing = float(gaps[(len(gaps) - 1) // 2])
        steps = (self.values[is_heap] - self.values[is_heap][counts[is_heap].argmax()]) / spacing
        is_regular = np.isclose(gaps, spacing, _GRID_TOLERANCE, 0).sum() >= _LEAST_GRID_GAPS
        is_on_grid = np.mean(np.abs(steps - np.rint(steps)) < _GRID_TOLERANCE) >= _ON_GRID_SHARE
        return spacing if is_regular and is_on_grid and spacing > 1.5 * self.step else 0.0


def _last_digit(values: Floats) -> float:
    """Return the unit of the last digit that the values need, or 0 if they need many."""
    first = int(np.floor(np.log10(np.abs(values).max())))
    for unit in 10.0 ** np.arange(first, first - _MOST_DIGITS, -1):
        if np.allclose(values / unit, np.rint(values / unit), rtol=0, atol=1e-6):
            return float(unit)
    return 0.0
