"""The M-step, what the optimiser needs beside it, and which components count."""

import math

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT, total_weight
from unmix.families.admissibility import (
    CLEAR,
    FEW_ROWS_PER_COEFFICIENT,
    LEAST_VARIANCE_RATIO,
    OVERLAP,
    are_populated_and_distinct,
    has_emptied,
)
from unmix.families.distributions.compiled import SCORE, UPDATE, call
from unmix.families.distributions.model import (
    HIGH,
    IS_SPREAD,
    LOW,
    Univariate,
    least_variance,
    mean_of,
    set_moments,
    variance_of,
)
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

POOLED = 1  # a warm-up: one spread for all


@inner
def prepare(model: Univariate, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Bring theta to the model's constraints. Return whether every parameter is in its range."""
    for place in range(theta.shape[2] - 1):
        pooled = 0.0
        for j in range(len(theta)):
            if not model.ranges[LOW, place] < theta[j, 0, place] < model.ranges[HIGH, place]:
                return False
            pooled += theta[j][WEIGHT] * theta[j, 0, place]
        if model.is_tied and model.ranges[IS_SPREAD, place] and not extrapolated:
            theta[:, 0, place] = pooled / total_weight(theta)
    for j in range(len(theta)):
        _widen(model, theta, j, least_variance(model, mean_of(model, theta[j, 0])), work)
    _restore_fixed(model, theta)
    return True


@inner
def update(
    model: Univariate,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: Workspace,
) -> bool:
    """Write EM's next parameters to `target`. Return False if a component has collapsed."""
    is_lenient, averages = bounded or warm_up != NO_WARM_UP, work.matrices[0, 0]
    for j in range(len(theta)):
        if has_emptied(model, summary[j][COUNT], is_lenient):
            return False
        _average(model, summary, j, model.is_tied or warm_up == POOLED, averages)
        call(model.address, UPDATE, theta[j, 0], averages, averages, target[j, 0], 0)
        target[j][WEIGHT] = summary[j, 1, -1]
    _restore_fixed(model, target)
    for j in range(len(theta)):
        floor = least_variance(model, mean_of(model, target[j, 0]))
        is_wide_enough = variance_of(model, target[j, 0]) >= floor
        if not (is_wide_enough or is_lenient or _has_fixed_spread(model, j)):
            return False
        least = _least_variance_among(model, target, summary, j) if bounded else floor
        _widen(model, target, j, least, work)
    _restore_fixed(model, target)
    return True


@inner
def gradient(
    model: Univariate, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    averages = work.matrices[0, 0]
    for j in range(len(theta)):
        line, count = out[j, 0], summary[j, 1, -1]
        _average(model, summary, j, False, averages)
        call(model.address, SCORE, theta[j, 0], averages, averages, line, 0)
        for place in range(len(line) - 1):
            line[place] *= count
        line[-1] = count


@inner
def is_admissible(model: Univariate, theta: Floats, summary: Floats, work: Workspace) -> bool:
    for j in range(len(theta)):
        least = CLEAR * _least_variance_among(model, theta, summary, j)
        if not (_has_fixed_spread(model, j) or variance_of(model, theta[j, 0]) > least):
            return False
    return are_populated_and_distinct(model, theta, summary)


@inner
def separation(model: Univariate, one: Floats, other: Floats) -> float:
    """Return about the squared distance between nearby components, as if they were normal."""
    variances = variance_of(model, one[0]), variance_of(model, other[0])
    variance = 0.5 * (variances[0] + variances[1])
    unequal = (variances[0] - variances[1]) / variance if model.has_spread else 0.0
    return (mean_of(model, one[0]) - mean_of(model, other[0])) ** 2 / variance + 0.5 * unequal**2


@inner
def _average(model: Univariate, summary: Floats, j: int, is_pooled: bool, out: Floats) -> None:
    """Write the averages of a component's statistics; if pooled, a spread's over all components."""
    for place in range(summary.shape[2] - 1):
        is_shared = is_pooled and model.ranges[IS_SPREAD, place] > 0
        total = count = 0.0
        for other in range(0 if is_shared else j, len(summary) - 1 if is_shared else j + 1):
            total, count = total + summary[other, 1, place], count + summary[other, 1, -1]
        out[place] = total / count


@inner
def _least_variance_among(model: Univariate, theta: Floats, summary: Floats, j: int) -> float:
    """Return a component's floor or, if it has few rows and overlaps others, a share of theirs."""
    mean = mean_of(model, theta[j, 0])
    least = least_variance(model, mean)
    if least and not model.is_tied and summary[j][COUNT] < 2 * FEW_ROWS_PER_COEFFICIENT:
        for other in range(len(theta)):
            variance = variance_of(model, theta[other, 0])
            if (mean - mean_of(model, theta[other, 0])) ** 2 < OVERLAP * variance:
                least = max(least, LEAST_VARIANCE_RATIO * variance)
    return least


@inner
def _widen(model: Univariate, theta: Floats, j: int, least: float, work: Workspace) -> None:
    """Raise a component's variance to the least, and with it any that share its spread."""
    line = theta[j, 0]
    if variance_of(model, line) < least:
        set_moments(model, line, mean_of(model, line), least, work.matrices[0, 1])
        for place in range(len(line) - 1):
            if model.is_tied and model.ranges[IS_SPREAD, place]:
                theta[:, 0, place] = line[place]


@inner
def _restore_fixed(model: Univariate, theta: Floats) -> None:
    for j in range(len(model.fixed)):
        for place in range(theta.shape[2] - 1):
            if not math.isnan(model.fixed[j, 0, place]):
                theta[j, 0, place] = model.fixed[j, 0, place]


@inner
def _has_fixed_spread(model: Univariate, j: int) -> bool:
    for place in range(model.ranges.shape[1] if len(model.fixed) else 0):
        if model.ranges[IS_SPREAD, place] and not math.isnan(model.fixed[j, 0, place]):
            return True
    return False
