"""Free coordinates for independent columns: those of each part, side by side."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from unmix.engine.layout import COUNT, weights_of
from unmix.families.family import Coordinates, Signature
from unmix.families.independent.items import LEAST_ROOT, level_counts
from unmix.families.independent.model import Independent, Items
from unmix.numerics.arrays import Floats

_STRIDE = 0.5  # of a root, which is one row's noise


class ItemCoordinates:
    """Each root moves freely, through zero too, but for the largest of each item."""

    def __init__(self, items: Items, roots: Floats) -> None:
        self.items, self.roots = items, roots
        self.is_free = np.ones(roots.shape, dtype=bool)
        for first, last in pairwise(items.starts):
            self.is_free[np.arange(len(roots)), first + roots[:, first:last].argmax(axis=1)] = False
        self.size = int(self.is_free.sum())

    def place(self, point: Floats) -> Floats:
        return self._place(point)[0]

    def slope(self, point: Floats, summary: Floats) -> Floats:
        (roots, lengths), counts = self._place(point), np.empty(self.roots.shape)
        level_counts(self.items, summary, counts)
        roots = np.copysign(np.maximum(np.abs(roots), LEAST_ROOT), roots)
        slopes = 2 * (counts / roots - self.items.totals(counts) * roots) / lengths
        return _STRIDE * slopes[self.is_free]

    def reported(self, roots: Floats) -> Floats:
        """Return the angles whose sines are the roots. They pass smoothly through 0 and 1."""
        others = np.sqrt(np.maximum(self.items.totals(roots**2) - roots**2, 0.0))
        return np.arctan2(roots, np.copysign(others, self.items.totals(roots) - roots))

    def _place(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the roots, and the lengths that they were divided by."""
        moved = self.roots.copy()
        moved[self.is_free] += _STRIDE * point
        lengths = np.sqrt(self.items.totals(moved**2))
        return moved / lengths, lengths


class IndependentCoordinates:
    """See `unmix.families.family.Coordinates`. `parts` are those of `part_thetas`."""

    def __init__(self, model: Independent, theta: Floats, parts: Sequence[Coordinates]) -> None:
        self.model, self.theta, self.parts = model, theta, parts
        self.items = ItemCoordinates(model.items, model.split(theta)[0])
        self.ends = np.cumsum([0, *(part.size for part in parts)])[1:]
        self.size = self.items.size + sum(part.size for part in parts)

    def place(self, point: Floats) -> Floats:
        *points, last = np.split(point, self.ends)
        placed = [part.place(own) for part, own in zip(self.parts, points, strict=True)]
        _, parameters, block = self.model.split(self.theta)
        if self.model.block:
            block = placed.pop(0)
        parameters = np.hstack([parameters[:, :0], *(own[:, 0, :-1] for own in placed)])
        return self.model.join(self.items.place(last), parameters, block)

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        *points, last = np.split(point, self.ends)
        each = zip(self.parts, points, self._part_summaries(summary), strict=True)
        slopes = [part.slope(own, sums)[0] for part, own, sums in each]
        return np.concatenate([*slopes, self.items.slope(last, summary)]), summary[:-1, *COUNT]

    def signature(self, theta: Floats) -> Signature:
        roots = self.model.split(theta)[0]
        each = [part.signature(own) for part, own in self._with_thetas(theta)]
        return Signature(
            np.hstack([*(own.locations for own in each), roots / _STRIDE]),
            np.column_stack([*(own.log_spreads for own in each), roots[:, :0]]),
        )

    def reported(self, theta: Floats) -> Floats:
        each = [part.reported(own) for part, own in self._with_thetas(theta)]
        return np.hstack([*each, self.items.reported(self.model.split(theta)[0])])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        each = [part.least_errors(own, counts) for part, own in self._with_thetas(theta)]
        angles = _STRIDE / np.sqrt(np.maximum(counts, 1))[:, None]
        return np.hstack([*each, np.broadcast_to(angles, self.items.roots.shape)])

    def _with_thetas(self, theta: Floats) -> list[tuple[Coordinates, Floats]]:
        return list(zip(self.parts, part_thetas(self.model, theta), strict=True))

    def _part_summaries(self, summary: Floats) -> list[Floats]:
        """Return each part's summary, as its own family lays one out."""
        model, summaries = self.model, []
        if model.block:
            size = np.prod(model.block_shape)
            summaries.append(summary[:, 0, :size].reshape(-1, *model.block_shape))
        first = model.items.cell_starts[-1]
        for width in np.diff(model.singles.starts) + 1:
            summaries.append(summary[:, :, first : first + width])
            first += width
        return summaries


def part_thetas(model: Independent, theta: Floats) -> list[Floats]:
    """Return the theta of any Gaussian block and of each single, as their own families have it."""
    starts, weights = model.singles.starts, weights_of(theta)[:, None, None]
    singles = [
        np.concatenate([theta[:, :, first:last], weights], axis=2)
        for first, last in pairwise(starts)
    ]
    return [model.split(theta)[2], *singles] if model.block else singles
