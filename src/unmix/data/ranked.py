"""One column in rising order, which shows its ties and its gaps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unmix.numerics.arrays import Floats, Ints

_EVEN_GROUPS, _REFINEMENTS, _SPLITS = 512, 8, 64
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")

_PILE_ROWS, _PILE_SHARE, _PILE_CONTRAST, _PILE_NEIGHBOURS, _PILE_DISTINCT = 20, 0.02, 10, 5, 30


@dataclass(frozen=True)
class Ranked:
    values: Floats
    weights: Floats | None

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Ranked":
        if weights is None:
            return cls(np.sort(values), None)
        order = np.argsort(values)
        return cls(values[order], weights[order])

    def pile_ups(self) -> list[tuple[float, float]]:
        """Return values held far more often than their neighbours, each with its share of all."""
        total = self._weight(0, len(self.values))
        least = max(_PILE_ROWS, _PILE_SHARE * total)
        # So heavy a value must lie at two marks in a row, if the marks are half that far apart.
        marks = self.values[self._marks(least / 2, total)]
        piles = []
        for value in np.unique(marks[1:][marks[1:] == marks[:-1]]).tolist():
            start, stop = self._run(value)
            if (held := self._weight(start, stop)) >= least:
                beside = self._runs_from(start - 1, -1) + self._runs_from(stop, 1)
                if held >= _PILE_CONTRAST * max(beside, default=np.inf):
                    piles.append((value, held / total))
        if piles and len(self._runs_from(0, 1, _PILE_DISTINCT)) < _PILE_DISTINCT:
            return []
        return piles

    def fine_groups(self, apart: Floats) -> tuple[Floats, Floats, bool]:
        """Merge neighbours into about a thousand groups, never across a value in `apart`.

        Returns their means, their weights, and whether each holds one distinct value. Dense
        stretches are cut by count and sparse ones by width, so narrow and rare groups both show.
        """
        values = self.values
        starts = values.searchsorted(values[:: max(1, len(values) // _EVEN_GROUPS)])
        starts = np.concatenate([starts, *(values.searchsorted(apart, side) for side in _SIDES)])
        starts = np.unique(starts[starts < len(values)])
        for refinement in range(_REFINEMENTS + 1):
            stops = np.append(starts[1:], len(values))
            widths = values[stops - 1] - values[starts]
            if refinement == _REFINEMENTS or not widths.any():
                break
            coarse = np.argsort(-widths * (stops - starts) ** 0.25)[:_SPLITS]
            coarse = coarse[widths[coarse] > 0]
            cuts = values.searchsorted(values[starts[coarse]] + widths[coarse] / 2, "right")
            starts = np.union1d(starts, cuts[cuts < len(values)])
        if self.weights is None:
            totals, sums = (stops - starts).astype(float), np.add.reduceat(values, starts)
        else:
            totals = np.add.reduceat(self.weights, starts)
            sums = np.add.reduceat(values * self.weights, starts)
        return np.where(widths > 0, sums / totals, values[starts]), totals, not widths.any()

    def lie_within(self, lows: Floats, highs: Floats) -> bool:
        """Return whether every value is in one of these intervals."""
        order = np.argsort(lows)
        starts = self.values.searchsorted(lows[order])
        stops = np.maximum.accumulate(self.values.searchsorted(highs[order], "right"))
        return bool((np.append(starts, len(self.values)) <= np.append(0, stops)).all())

    def _marks(self, spacing: float, total: float) -> Ints:
        places = np.arange(0, total, np.floor(spacing))
        if self.weights is not None:
            places = np.cumsum(self.weights).searchsorted(places, "right")
        return np.minimum(places.astype(np.int64), len(self.values) - 1)

    def _run(self, value: float) -> tuple[int, int]:
        return int(self.values.searchsorted(value)), int(self.values.searchsorted(value, "right"))

    def _weight(self, start: int, stop: int) -> float:
        return float(stop - start if self.weights is None else self.weights[start:stop].sum())

    def _runs_from(self, row: int, direction: int, most: int = _PILE_NEIGHBOURS) -> list[float]:
        """Return the weights of the next few distinct values."""
        weights: list[float] = []
        while 0 <= row < len(self.values) and len(weights) < most:
            start, stop = self._run(self.values[row])
            weights.append(self._weight(start, stop))
            row = stop if direction > 0 else start - 1
        return weights
