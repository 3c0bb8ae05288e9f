"""The parts of the admissibility rule that every family shares.

A mixture's likelihood is unbounded: a component can shrink onto a few rows. A maximum counts only
if each component has enough rows, duplicates no other, is no narrower than the data's rounding
and, where it has few rows, is not a sliver inside another component.
"""

import math

from unmix.families.layout import BACKGROUND_COUNT, TOTAL_WEIGHT
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

FEW_ROWS_PER_COEFFICIENT = 5  # a component with under 5 (d + 1) rows has few
LEAST_VARIANCE_RATIO = 1e-3  # of such a component to one that it overlaps
LEAST_SEPARATION = 1e-3  # closer components are duplicates
STRAY_SDS = 20.0  # a row so far from every component may be set aside
MOST_STRAYS = 0.02  # of the rows: more than that is structure
CLEAR = 1 + 1e-6  # a component held on the boundary must not pass by rounding
# A climb is given up once a component is this far past the boundary: it would not come back.
HOPELESS_SHARE = 0.4
FIRST_BACKGROUND = 0.05  # the share of the rows that a uniform component starts with
_LEAST_BACKGROUND = 1e-12  # of the rows: it is what the weights leave, so must not round to zero


@inner
def set_weights(
    theta: Floats, counts: Floats, summary: Floats, fixed: Floats, least_count: float
) -> None:
    """The most likely weights, keeping those that are fixed, and none below `least_count` rows."""
    k = len(theta)
    least = min(least_count / summary[TOTAL_WEIGHT], 1 / k)
    per_row, background = 1.0, summary[BACKGROUND_COUNT]
    if background > 0:
        background = max(background, _LEAST_BACKGROUND * summary[TOTAL_WEIGHT])
    # Raising one weight to the least lowers the others, which may then need raising too.
    for _ in range(k + 1):
        room, free_count = 1.0, background
        for j in range(k):
            if len(fixed) and fixed[j, -1, -1] >= 0:
                room -= fixed[j, -1, -1]
            elif counts[j] * per_row < least:
                room -= least
            else:
                free_count += counts[j]
        per_row, before = (room / free_count if free_count > 0 else 0.0), per_row
        if per_row == before:
            break
    for j in range(k):
        is_fixed = len(fixed) > 0 and fixed[j, -1, -1] >= 0
        theta[j, -1, -1] = fixed[j, -1, -1] if is_fixed else max(counts[j] * per_row, least)


@inner
def set_first_weights(theta: Floats, background: float) -> None:
    """Scale a start's weights to sum to 1, less the share of any background."""
    total = 0.0
    for j in range(len(theta)):
        total += theta[j, -1, -1]
    for j in range(len(theta)):
        theta[j, -1, -1] *= (1 - FIRST_BACKGROUND * (background > -math.inf)) / total
