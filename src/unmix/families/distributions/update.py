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
from unmix.families.distributions import fisher
from unmix.families.distributions.compiled import SCORE, UPDATE, call
from unmix.families.distributions.model import (
    HIGH,
    IS_SHARED,
    IS_SPREAD,
    LEAST,
    LOW,
    MOST,
    Univariate,
    held_mean,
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
        least, most = model.ranges[LEAST, place], model.ranges[MOST, place]
        for j in range(len(theta)):
            theta[j, 0, place] = value = min(max(theta[j, 0, place], least), most)
            if not model.ranges[LOW, place] < value < model.ranges[HIGH, place]:
                return False
    if not extrapolated:
        _share(model, theta)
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
        target[j][WEIGHT] = summary[j, 1, -1]
    if model.is_scored:
        fisher.step(model, theta, summary, target, work)
    for j in range(0 if model.is_scored else len(theta)):
        for place in range(theta.shape[2] - 1):
            is_shared = model.ranges[IS_SPREAD if warm_up == POOLED else IS_SHARED, place] > 0
            averages[place] = fisher.mean_statistic(summary, j, place, is_shared)
        call(model.address, UPDATE, theta[j, 0], averages, averages, target[j, 0], 0)
    _restore_fixed(model, target)
    for j in range(len(theta)):
        floor = least_variance(model, mean_of(model, target[j, 0]))
        is_wide_enough = model.holds_floor or variance_of(model, target[j, 0]) >= floor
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
        slopes, count = out[j, 0], summary[j, 1, -1]
        for place in range(len(slopes) - 1):
            averages[place] = summary[j, 1, place] / count
        call(model.address, SCORE, theta[j, 0], averages, averages, slopes, 0)
        floor = CLEAR * least_variance(model, mean_of(model, theta[j, 0]))
        is_on_floor = model.holds_floor and variance_of(model, theta[j, 0]) < floor
        for place in range(len(slopes) - 1):
            is_held = fisher.is_held(model, theta, summary, j, place)
            is_held |= is_on_floor and model.ranges[IS_SPREAD, place] > 0
            slopes[place] *= 0.0 if is_held else count
        slopes[-1] = count


@inner
def is_admissible(model: Univariate, theta: Floats, summary: Floats, work: Workspace) -> bool:
    for j in range(0 if model.holds_floor else len(theta)):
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
def _share(model: Univariate, theta: Floats) -> None:
    """Replace each shared parameter by its weighted average, if it has different values."""
    for place in range(theta.shape[2] - 1):
        if model.ranges[IS_SHARED, place]:
            first, excess = theta[0, 0, place], 0.0
            for j in range(len(theta)):
                excess += theta[j][WEIGHT] * (theta[j, 0, place] - first)
            theta[:, 0, place] = first + excess / total_weight(theta)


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
    component = theta[j, 0]
    mean = mean_of(model, component)
    held = held_mean(model, mean)
    if held != mean or variance_of(model, component) < least:
        variance = max(least, least_variance(model, held))
        set_moments(model, component, held, variance, work.matrices[0, 1])
        for place in range(len(component) - 1):
            if model.ranges[IS_SHARED, place]:
                theta[:, 0, place] = component[place]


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
