"""One scoring step, and what the optimiser needs beside it. None of it sees data."""

import math

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT
from unmix.families.admissibility import (
    CLEAR,
    LEAST_VARIANCE_RATIO,
    are_populated_and_distinct,
    has_emptied,
)
from unmix.families.regression.admissibility import NARROW, mean_square_gap
from unmix.families.regression.general.model import (
    EFFECT_SLOPES,
    SHAPE_CURVATURES,
    SHAPE_SLOPES,
    Laws,
    first_effect,
    noise_variance,
    total_variance,
)
from unmix.families.regression.sharing import pool, solve_steps, squared_change
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.least_squares import residual_product, solve_step

POOLED = 1  # the warm-up, in which the laws share every shape

_LONGEST_STEP = 1.5  # of a linear predictor under a curved link, as a root mean square
_LEAST_SHARE_KEPT = 0.3  # of a spread, in one step


@inner
def prepare(model: Laws, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Bring theta to the model's constraints. Return whether every spread is above zero."""
    p = model.n_predictors
    for place in model.sharing.order[model.sharing.n_own :]:
        pool(theta, model.fixed, place)
    for place in range(p + 1, theta.shape[2] - 1):
        if place >= first_effect(model) or model.is_pooled[place - p - 1]:
            pool(theta, model.fixed, place)
    for j in range(len(theta)):
        line, fixed = theta[j, 0], model.fixed[j, 0]
        if model.spread_power and not line[p + 1] > 0:
            return False
        for shape in range(len(model.is_pooled)):
            line[p + 1 + shape] = _within_limits(model, shape, line[p + 1 + shape])
        for a in range(len(line) - 1):
            line[a] = line[a] if math.isnan(fixed[a]) else fixed[a]
    return True


@inner
def update(
    model: Laws,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: Workspace,
) -> bool:
    """Write the next parameters to `target`. Return False if a law has collapsed."""
    for j in range(len(theta)):
        if has_emptied(model, summary[j][COUNT], bounded or warm_up != NO_WARM_UP):
            return False
    if not _step_lines(model, theta, summary, target, work):
        return False
    for shape in range(len(model.is_pooled)):
        _step_shape(model, theta, summary, shape, warm_up == POOLED, target)
    if model.n_effects:
        _step_effects(model, theta, summary, target, work)
    for j in range(len(theta)):
        target[j][WEIGHT] = summary[j][COUNT]
    return True


@inner
def _step_lines(
    model: Laws, theta: Floats, summary: Floats, target: Floats, work: Workspace
) -> bool:
    k, p = len(theta), model.n_predictors
    if model.sharing.n_own <= p:
        scales = work.offsets[1]  # which only a pass uses
        matrices.fill(scales, 1.0)
        if not solve_steps(summary, model.fixed, model.sharing, scales, work.matrices, target):
            return False
    else:
        for j in range(k):
            root = work.matrices[0]
            if math.isnan(solve_step(summary[j], p, model.fixed[j, 0], root, target[j, 0])):
                return False
    longest = _LONGEST_STEP**2
    for j in range(0 if model.is_linear else k):
        change = squared_change(summary[j], p, target[j, 0]) / summary[j, p + 1, p + 1]
        longest = max(longest, change)
    share = _LONGEST_STEP / math.sqrt(longest)
    for j in range(k):
        for a in range(p + 1):
            target[j, 0, a] = theta[j, 0, a] + share * target[j, 0, a]
    return True


@inner
def _step_shape(
    model: Laws, theta: Floats, summary: Floats, shape: int, is_pooled: bool, target: Floats
) -> None:
    """Move one shape of every law, by no more than one row's information could."""
    k, p = len(theta), model.n_predictors
    place, is_pooled = p + 1 + shape, is_pooled or model.is_pooled[shape]
    for j in range(k):
        value, slope, curvature, count = theta[j, 0, place], 0.0, 1e-300, 0.0
        for other in range(k):
            if (is_pooled or other == j) and math.isnan(model.fixed[other, 0, place]):
                slope += summary[other, p + SHAPE_SLOPES, shape]
                curvature += summary[other, p + SHAPE_CURVATURES, shape]
                count += summary[other][COUNT] * model.visits
        reach = math.sqrt(count / curvature)
        moved = value + min(max(slope / curvature, -reach), reach)
        if model.spread_power and not shape:
            moved = min(max(moved, _LEAST_SHARE_KEPT * value), value / _LEAST_SHARE_KEPT)
        is_free = math.isnan(model.fixed[j, 0, place])
        target[j, 0, place] = _within_limits(model, shape, moved) if is_free else value


@inner
def _step_effects(
    model: Laws, theta: Floats, summary: Floats, target: Floats, work: Workspace
) -> None:
    """Move the root L of the random effects' covariance, by the sum of two EM steps.

    With G for twice the mean slope in L L', the usual step is L L' G L / 2, and is slow where the
    effects are small. That of Meng and van Dyk (1998) is G L times the noise in a subject's mean,
    and is slow where they are large.
    """
    q, first, slopes = model.n_effects, first_effect(model), work.factors[1]
    root, count, precision = theta[0, 0, first:], 0.0, 0.0
    matrices.fill(slopes, 0.0)
    for j in range(len(theta)):
        count += summary[j][COUNT]
        precision += summary[j][COUNT] * model.visits / noise_variance(model, theta[j, 0])
        for a in range(q):
            row = summary[j, model.n_predictors + EFFECT_SLOPES + a]
            matrices.add_multiple(slopes[a, :q], 1.0, row)
    growth, size = work.factors[2], 0.0
    matrices.fill(growth, 0.0)
    for a in range(q):
        for b in range(q):
            scale = 0.5 * matrices.dot(root[a * q : (a + 1) * q], root[b * q :])
            scale += count / precision if a == b else 0.0
            matrices.add_multiple(growth[a, :q], scale / count, slopes[b])
    for a in range(q):
        for b in range(q):
            size += growth[a, b] * growth[b, a]
    share = 1 / math.sqrt(max(size, 1.0))
    for j in range(len(theta)):
        for a in range(q):
            row = target[j, 0, first + a * q : first + (a + 1) * q]
            matrices.copy(root[a * q :], row)
            for b in range(q):
                matrices.add_multiple(row, share * growth[a, b], root[b * q :])


@inner
def _within_limits(model: Laws, shape: int, value: float) -> float:
    return min(max(value, model.limits[0, shape]), model.limits[1, shape])


@inner
def gradient(
    model: Laws, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    """Write the gradient. That of a shape vanishes where it is held."""
    p = model.n_predictors
    write_slopes(model, theta, summary, out)
    for j in range(len(theta)):
        for place in range(p + 1, first_effect(model)):
            out[j, 0, place] *= move[j, 0, place] != 0


@inner
def write_slopes(model: Laws, theta: Floats, summary: Floats, out: Floats) -> None:
    """Write the slope in each law's own copy of every parameter, and then its count."""
    p, q, first = model.n_predictors, model.n_effects, first_effect(model)
    matrices.fill(out, 0.0)
    for j in range(len(theta)):
        slopes, sums = out[j, 0], summary[j]
        for a in range(p + 1):
            slopes[a] = residual_product(sums, p, a)
        matrices.copy(sums[p + SHAPE_SLOPES], slopes[p + 1 : first])
        for a in range(q):
            for b in range(q):
                row, factor = slopes[first + a * q :], sums[p + EFFECT_SLOPES + a, b]
                matrices.add_multiple(row[:q], factor, theta[j, 0, first + b * q :])
        slopes[-1] = sums[COUNT]


@inner
def is_admissible(model: Laws, theta: Floats, summary: Floats, work: Workspace) -> bool:
    """A response with a spread can shrink onto a few rows, as `families.admissibility` tells."""
    if not are_populated_and_distinct(model, theta, summary):
        return False
    place, widest = model.n_predictors + 1, 0.0
    for j in range(len(theta)):
        widest = max(widest, noise_variance(model, theta[j, 0]))
    for j in range(len(theta) if model.spread_power else 0):
        least = model.limits[0 if model.spread_power > 0 else 1, 0] ** model.spread_power
        if summary[j][COUNT] < model.few_rows:
            least = max(least, widest * (NARROW if model.has_rivals else LEAST_VARIANCE_RATIO))
        is_free = math.isnan(model.fixed[j, 0, place])
        if is_free and noise_variance(model, theta[j, 0]) <= CLEAR * least:
            return False
    return True


@inner
def separation(model: Laws, one: Floats, other: Floats) -> float:
    """Return about the squared distance between nearby laws, in one subject's information."""
    variance = 0.5 * (total_variance(model, one[0]) + total_variance(model, other[0]))
    distance = mean_square_gap(model.moments, one[0], other[0]) / variance
    for place in range(model.n_predictors + 1, first_effect(model)):
        size = abs(one[0, place]) + abs(other[0, place])
        is_spread = model.spread_power and place == model.n_predictors + 1
        distance += 8 * ((one[0, place] - other[0, place]) / (size if is_spread else size + 1)) ** 2
    return model.visits * distance
