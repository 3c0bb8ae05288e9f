"""What a Gaussian fit is fitted to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unmix.data.bins import Bins
from unmix.data.points import extremes
from unmix.data.ranked import Ranked
from unmix.data.scale import Scale, glimpse
from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.threads import map_in_threads, spans

OPEN = (-math.inf, math.inf)
_CELLS_PER_TASK = 200_000


@dataclass(frozen=True)
class Recording:
    """How the values of one column were recorded, if not exactly."""

    resolution: float = 0.0
    censored: tuple[float, float] = OPEN
    truncated: tuple[float, float] = OPEN

    @property
    def is_exact(self) -> bool:
        return not self.resolution and self.censored == self.truncated == OPEN

    def ends(self, values: Floats) -> Floats:
        """The interval that each value stands for, of shape (n, 2)."""
        (low, high), half = self.censored, self.resolution / 2
        values = np.clip(values, low, high)
        lower = np.where(values <= low, -np.inf, values - half)
        upper = np.where(values >= high, np.inf, values + half)
        return np.clip(np.column_stack([lower, upper]), *self.truncated)


@dataclass(frozen=True)
class Observations:
    """Rows with their weights. A histogram's rows are its midpoints, weighted by its counts."""

    points: Floats  # (n, d), with NaN for a missing value
    weights: Floats | None = None
    recording: Recording = Recording()
    bins: Bins | None = None
    witness: Floats | None = None  # a glimpse of points that are still the user's own memory

    @classmethod
    def of_bins(cls, bins: Bins, recording: Recording = Recording()) -> "Observations":
        occupied = bins.counts > 0
        return cls(bins.midpoints[occupied, None], bins.counts[occupied], recording, bins)

    @property
    def total_weight(self) -> float:
        return float(len(self.points) if self.weights is None else self.weights.sum())

    @cached_property
    def extremes(self) -> Floats:
        """Each column's least and greatest value, of shape (2, d). A gap makes both NaN."""
        size = max(1, _CELLS_PER_TASK // self.points.shape[1])
        ends = map_in_threads(
            lambda span: extremes(self.points[span]), spans(len(self.points), size)
        )
        return np.array(ends[0] if len(ends) == 1 else extremes(np.concatenate(ends)))

    @cached_property
    def has_gaps(self) -> bool:
        return math.isnan(self.extremes.min())

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.points)

    @cached_property
    def ranked(self) -> Ranked:
        """The first column, in order."""
        return Ranked.of(self.points[:, 0], self.weights)

    def take(self, rows: Bools | Ints | slice) -> "Observations":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, points=self.points[rows], weights=weights)

    def handful(self, size: int) -> "Observations":
        """Evenly spread rows. Complete ones are far quicker to score, so are taken if plentiful."""
        seen = self.take(glimpse(len(self.points), size))
        if not self.has_gaps:
            return seen
        complete = np.flatnonzero(~np.isnan(seen.points).any(axis=1))
        return seen.take(complete) if len(complete) > 0.3 * len(seen.points) else seen

    def copy(self) -> "Observations":
        """Rows of its own, which the user cannot change later, and nothing cached."""
        weights = None if self.weights is None else self.weights.copy()
        return replace(self, points=self.points.copy(), weights=weights)

    def borrow(self) -> "Observations":
        """As `copy`, for rows so many that copying them would take longer than the fit did."""
        return replace(self, witness=self.points[glimpse(len(self.points))].copy())

    def check_unchanged(self) -> None:
        seen = self.points[glimpse(len(self.points))]
        if self.witness is not None and not np.array_equal(seen, self.witness, equal_nan=True):
            raise InputError("The data have been changed since they were fitted. Fit them again.")

    def without(self, rows: Ints) -> "Observations":
        if not rows.size:
            return self
        kept = np.ones(len(self.points), dtype=bool)
        kept[rows] = False
        return self.take(kept)

    def ends(self) -> Floats:
        """The interval that each row stands for, of shape (n, 2)."""
        if self.bins is None:
            return self.recording.ends(self.points[:, 0])
        ends = np.column_stack([self.bins.lower, self.bins.upper])[self.bins.counts > 0]
        return np.clip(ends, *self.recording.truncated)
