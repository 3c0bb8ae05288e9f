"""One column in rising order, to be merged into fine groups or searched by range."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unmix.numerics.arrays import Floats

_EVEN_GROUPS, _REFINEMENTS, _SPLITS = 512, 8, 64
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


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
