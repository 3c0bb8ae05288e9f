"""Which maxima count: the parts of the rule that every family shares.

A mixture's likelihood is unbounded: a component can shrink onto a few rows. A maximum counts only
if each component has enough rows, duplicates no other, is no narrower than the data's rounding
and, where it has few rows, is not a sliver inside another component.
"""

from typing import Any

from unmix.engine.layout import COUNT
from unmix.mixing.components import separation
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

FEW_ROWS_PER_COEFFICIENT = 5  # a component with under 5 (d + 1) rows has few
LEAST_VARIANCE_RATIO = 1e-3  # of such a component to one that it overlaps
OVERLAP = 3.5**2  # a component overlaps what lies within so many of its variances
CLEAR = 1 + 1e-6  # a component held on the boundary must not pass by rounding
# A climb is given up once a component is this far past the boundary: it would not come back.
HOPELESS_SHARE = 0.4
HELD_FLOOR = 1 / 9  # of the floor. With an sd of a sixth of a step, one cell holds 99.7%.
_LEAST_SEPARATION = 1e-3  # closer components are duplicates


def few_rows(least_count: float) -> float:
    """Return the count below which a component that needs `least_count` rows has few."""
    return FEW_ROWS_PER_COEFFICIENT * max(least_count - 0.5, 2)


@inner
def are_populated_and_distinct(model: Any, theta: Floats, summary: Floats) -> bool:
    """Return whether every component has enough rows, and duplicates no other."""
    for j in range(len(theta)):
        if summary[j][COUNT] < model.least_count:
            return False
        for other in range(j):
            if separation(model, theta[j], theta[other]) < _LEAST_SEPARATION:
                return False
    return True


@inner
def has_emptied(model: Any, count: float, is_lenient: bool) -> bool:
    """Return whether a component has so few rows left that its climb should be given up."""
    return not count > (1e-9 if is_lenient else HOPELESS_SHARE * model.least_count)


@inner
def bin_floor(edges: Floats, mean: float) -> float:
    """Return the least variance of a component with this mean: that of half the bin there."""
    low, high = 0, len(edges) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] < mean else (low, middle)
    return 0.25 * (edges[high] - edges[low]) ** 2
