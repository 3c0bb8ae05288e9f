"""Short series side by side, so that one array operation serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unmix.data.scale import Scale
from unmix.families.measured import MeasuredFamily, StackedUnits
from unmix.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Stack:
    """A row of weight zero, whose values are NaN, is padding."""

    family: MeasuredFamily
    values: Floats  # (series, columns, rows)
    weights: Floats  # (series, rows)

    @classmethod
    def of(
        cls, family: MeasuredFamily, series: Sequence[Floats], weights: Sequence[Floats | None] = ()
    ) -> Self:
        lengths = np.array([*map(len, series)])
        is_row = np.arange(lengths.max()) < lengths[:, None]
        values = np.full((len(series), series[0].shape[1], is_row.shape[1]), np.nan)
        for column, known in enumerate(np.concatenate(series).T):
            values[:, column][is_row] = known
        frequencies = is_row.astype(np.float64)
        for place, own in zip(frequencies, weights, strict=False):
            if own is not None:
                place[: len(own)] = own
        return cls(family, values, frequencies)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, series: Bools | Ints) -> "Stack":
        return Stack(self.family, self.values[series], self.weights[series])

    def without(self, rows: Bools) -> "Stack":
        return Stack(
            self.family, np.where(rows[:, None], np.nan, self.values), self.weights * ~rows
        )

    @cached_property
    def totals(self) -> Floats:
        return self.weights.sum(axis=1)

    @cached_property
    def lengths(self) -> Ints:
        return np.count_nonzero(self.weights, axis=1)

    @cached_property
    def ordered(self) -> Floats:
        """Each column in rising order, with NaN last."""
        return np.sort(self.values)

    @cached_property
    def distinct(self) -> Ints:
        """The number of distinct values, of shape (series, columns)."""
        return 1 + np.count_nonzero(self.ordered[..., 1:] > self.ordered[..., :-1], axis=2)

    @cached_property
    def scale(self) -> Scale:
        """With arrays of shape (series, columns)."""
        flat = Scale.of(self.values.reshape(-1, self.values.shape[2]).T)
        return Scale(*(each.reshape(self.values.shape[:2]) for each in vars(flat).values()))

    @cached_property
    def units(self) -> StackedUnits:
        return self.family.stacked(self.values, self.weights, self.scale)
