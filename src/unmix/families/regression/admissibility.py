"""Which laws count.

One case is added to the common rule. A law may hold exactly, or to within the rounding of the
response. Its variance then rests on the floor, and it counts if it has too many rows to be chance.
"""

import math

from unmix.engine.layout import COUNT, TOTAL_WEIGHT
from unmix.families.admissibility import (
    CLEAR,
    FEW_ROWS_PER_COEFFICIENT,
    LEAST_VARIANCE_RATIO,
    OVERLAP,
    are_populated_and_distinct,
)
from unmix.families.regression.model import HOSTED, SHARE, VARIANCE, Regressions
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

_CHANCE = 0.01
NARROW = 0.1  # beside the widest variance
_LEAST_EXACT_SHARE, _AMPLE_SHARE = 0.02, 0.25


@inner
def is_admissible(model: Regressions, theta: Floats, summary: Floats, work: Workspace) -> bool:
    if not are_populated_and_distinct(model, theta, summary):
        return False
    for j in range(len(theta)):
        variance = theta[j, 0, VARIANCE]
        if not math.isnan(model.fixed[j, 0, VARIANCE]):
            continue
        if variance <= CLEAR * model.floor:
            if not _is_exact_law(model, theta, summary, j):
                return False
        elif variance <= CLEAR * least_variance(model, theta, summary, j) or (
            model.has_rivals and _could_be_chance(model, theta, summary, j)
        ):
            return False
    return True


@inner
def least_variance(model: Regressions, theta: Floats, summary: Floats, j: int) -> float:
    """Return a law's least variance: with few rows, it may not be a sliver among the others.

    A line can thread rows from every other law, so it overlaps them all unless none reaches it.
    """
    least = model.floor
    if summary[j][COUNT] < model.few_rows and summary[j][HOSTED] > 0.5:
        for other in range(len(theta)):
            least = max(least, LEAST_VARIANCE_RATIO * theta[other, 0, VARIANCE])
    return least


@inner
def could_be_exact(model: Regressions, summary: Floats, j: int) -> bool:
    """Return whether too many rows lie on the law for chance to have drawn it through them."""
    count, few = summary[j][COUNT], model.few_rows
    share = count / summary[TOTAL_WEIGHT]
    return count >= (0.3 * few if share >= _AMPLE_SHARE else few) and share >= _LEAST_EXACT_SHARE


@inner
def separation(model: Regressions, one: Floats, other: Floats) -> float:
    """Return about the squared distance between nearby laws, in one row's information."""
    variance = 0.5 * (one[0, VARIANCE] + other[0, VARIANCE])
    unequal = (one[0, VARIANCE] - other[0, VARIANCE]) / variance
    return mean_square_gap(model.moments, one[0], other[0]) / variance + 0.5 * unequal**2


@inner
def mean_square_gap(moments: Floats, one: Floats, other: Floats) -> float:
    """Return the mean, over the data, of the squared gap between two laws' predictions."""
    total = 0.0
    for a in range(len(moments)):
        along = 0.0
        for b in range(len(moments)):
            along += moments[a, b] * (one[b] - other[b])
        total += along * (one[a] - other[a])
    return max(total, 0.0)


@inner
def _could_be_chance(model: Regressions, theta: Floats, summary: Floats, j: int) -> bool:
    """Return whether some of a wider law's rows were likely to lie as near a line as these do.

    BIC cannot tell: the d rows that any law passes through raise the likelihood without limit.
    """
    count, widest, largest = summary[j][COUNT], 0.0, 0.0
    for other in range(len(theta)):
        widest = max(widest, theta[other, 0, VARIANCE])
        largest = max(largest, summary[other][COUNT])
    if count >= model.few_rows or len(theta) == 1:
        return False
    if summary[j][HOSTED] < 0.5 * count or theta[j, 0, VARIANCE] > NARROW * widest:
        if largest >= model.few_rows or count >= 0.45 * model.few_rows:
            return False
        widest = 1.0  # scraps may have shared all the rows out: judge by the response's spread
    size = model.least_count - 1.5
    copies = model.few_rows / (FEW_ROWS_PER_COEFFICIENT * (size + 1))
    m, n = count / copies, summary[TOTAL_WEIGHT] / copies
    subsets = math.lgamma(n + 1) - math.lgamma(m + 1) - math.lgamma(max(n - m, 0.0) + 1)
    # The lower tail of the chi-squared distribution, for the residuals of one subset.
    half = 0.5 * max(m - size, 0.0)
    as_close = half * math.log(0.5 * m * theta[j, 0, VARIANCE] / widest) - math.lgamma(half + 1)
    return subsets + as_close > math.log(_CHANCE)


@inner
def _is_exact_law(model: Regressions, theta: Floats, summary: Floats, j: int) -> bool:
    """Return whether a law on the floor is real, and not rows that rounding or a limit lined up."""
    line, p = theta[j, 0], model.n_predictors
    if not could_be_exact(model, summary, j):
        return False
    is_flat = matrices.dot(line[:p], line) < model.floor
    if is_flat and (model.has_ties or line[SHARE] < _AMPLE_SHARE):
        return False
    for other in range(len(theta)):
        variance = theta[other, 0, VARIANCE]
        is_coarse = other != j and LEAST_VARIANCE_RATIO * variance < model.floor
        if is_coarse and mean_square_gap(model.moments, line, theta[other, 0]) < OVERLAP * variance:
            return False
    return True
