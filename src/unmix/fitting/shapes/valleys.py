"""The valleys of a fitted density that the rows themselves bear out."""

from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats, Ints


class Valley(NamedTuple):
    cell: int
    evidence: float  # twice the log-likelihood that would be lost by levelling it


def find_valleys(widths: Floats, masses: Floats, counts: Floats, least: float) -> list[Valley]:
    """Return the valleys that are left once each with less evidence is levelled, weakest first.

    The arrays are by cell, and the masses are the fitted density's.
    """
    heights = masses / widths + 1e-300
    while len(floors := _floors(heights)):
        borders = [0, *floors, len(heights) - 1]
        levelled = [_level(heights, widths, *borders[i : i + 3]) for i in range(len(floors))]
        evidence = [2 * float(counts @ np.log(heights / own)) for own in levelled]
        if min(evidence) >= least:
            return list(map(Valley, floors.tolist(), evidence))
        heights = levelled[int(np.argmin(evidence))]
    return []


def _floors(heights: Floats) -> Ints:
    """Return the cells where a fall, and any level stretch after it, turns into a rise."""
    changes = np.diff(np.log(heights))
    moving = np.flatnonzero(np.abs(changes) > 1e-9)
    is_rise = changes[moving] > 0
    return moving[1:][is_rise[1:] & ~is_rise[:-1]]


def _level(heights: Floats, widths: Floats, first: int, floor: int, last: int) -> Floats:
    """Return the heights with the lower of two peaks poured into the valley between them."""
    left, right = first + heights[first:floor].argmax(), floor + heights[floor : last + 1].argmax()
    valley = slice(left, right + 1)
    peak = slice(first, floor) if heights[left] < heights[right] else slice(floor, last + 1)
    levels = np.unique(np.append(heights[valley], heights[peak]))[:, None]
    needed = np.maximum(levels - heights[valley], 0) @ widths[valley]
    spare = np.maximum(heights[peak] - levels, 0) @ widths[peak]
    level = np.interp(0.0, needed - spare, levels[:, 0])
    levelled = heights.copy()
    levelled[valley] = np.maximum(levelled[valley], level)
    levelled[peak] = np.minimum(levelled[peak], level)
    return levelled
