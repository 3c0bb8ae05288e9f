"""Short series side by side, so that one array operation serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import Scale
from unmix.engine.batch import Batch, stack_packs
from unmix.families.gaussian.model import Gaussians
from unmix.families.gaussian.points import Exact
from unmix.fitting.gaussian.standard import Standard, column_limits
from unmix.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Stack:
    """A row of weight zero, whose values are NaN, is padding."""

    values: Floats  # (series, columns, rows)
    weights: Floats  # (series, rows)

    @classmethod
    def of(cls, series: Sequence[Floats], weights: Sequence[Floats | None] = ()) -> "Stack":
        lengths = np.array([*map(len, series)])
        is_row = np.arange(lengths.max()) < lengths[:, None]
        values = np.full((len(series), series[0].shape[1], is_row.shape[1]), np.nan)
        for column, known in enumerate(np.concatenate(series).T):
            values[:, column][is_row] = known
        frequencies = is_row.astype(np.float64)
        for place, own in zip(frequencies, weights, strict=False):
            if own is not None:
                place[: len(own)] = own
        return cls(values, frequencies)

    def take(self, series: Bools | Ints) -> "Stack":
        return Stack(self.values[series], self.weights[series])

    def without(self, rows: Bools) -> "Stack":
        return Stack(np.where(rows[:, None], np.nan, self.values), self.weights * ~rows)

    @cached_property
    def totals(self) -> Floats:
        return self.weights.sum(axis=1)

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

    def standardise(self, values: Floats) -> Floats:
        """Values like the stack's own in standard units, with zeros for NaN."""
        standard = (values - self.scale.centre[..., None]) / self.scale.spread[..., None]
        standard[np.isnan(standard)] = 0.0
        return standard

    @cached_property
    def standard(self) -> Floats:
        return self.standardise(self.values)

    def model(self, k: int, code: str) -> Gaussians:
        """The first series' model. A batch carries what differs for the others."""
        first = Scale(*(each[0] for each in vars(self.scale).values()))
        return Standard(Observations(self.values[0].T), first).model(k, code)

    def batch(self, series: Ints) -> Batch:
        x, weights, limits = (each[series] for each in self._packed)
        return Batch(Exact(x[0]), x, weights, ("columns", limits))

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats]:
        return stack_packs(self.standard.mT), stack_packs(self.weights), column_limits(self.scale)
