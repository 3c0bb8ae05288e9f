"""The M-step, and what the optimiser needs beside it. None of it sees data."""

import math

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT
from unmix.families.admissibility import has_emptied
from unmix.families.regression.admissibility import could_be_exact, least_variance
from unmix.families.regression.model import SHARE, VARIANCE, Regressions
from unmix.families.regression.sharing import pool, solve_steps, squared_change
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.least_squares import residual_product, solve_step
from unmix.numerics.student import log_normaliser

# Warm-ups: variances drawn towards their average, or equal to it.
SHRUNK, POOLED = 1, 2


@inner
def prepare(model: Regressions, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Bring theta to the model's constraints. Return whether every variance is above zero."""
    if model.has_shared_noise and not extrapolated:
        _pool_variances(theta, math.inf)
    for place in model.sharing.order[model.sharing.n_own :]:
        pool(theta, model.fixed, place)
    for j in range(len(theta)):
        line, fixed = theta[j, 0], model.fixed[j, 0]
        if not line[VARIANCE] > 0:
            return False
        line[VARIANCE] = max(line[VARIANCE], model.floor)
        for a in range(len(line) - 1):
            line[a] = line[a] if math.isnan(fixed[a]) else fixed[a]
        work.offsets[0, j] += log_normaliser(1, model.degrees) - 0.5 * math.log(line[VARIANCE])
    return True


@inner
def update(
    model: Regressions,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: Workspace,
) -> bool:
    """Write EM's next parameters to `target`. Return False if a component has collapsed."""
    k, p = len(theta), model.n_predictors
    is_lenient = bounded or warm_up != NO_WARM_UP
    has_shared_terms = model.sharing.n_own <= p
    if has_shared_terms and not _solve_together(model, theta, summary, target, work):
        return False
    for j in range(k):
        line, count = target[j, 0], summary[j][COUNT]
        if has_emptied(model, count, is_lenient):
            return False
        if has_shared_terms:
            fall = -squared_change(summary[j], p, line)
            for a in range(p + 1):
                fall += 2 * line[a] * residual_product(summary[j], p, a)
        else:
            fall = solve_step(summary[j], p, model.fixed[j, 0], work.matrices[0], line)
        if math.isnan(fall):
            return False
        line[VARIANCE], line[SHARE] = max(summary[j, p, p] - fall, 0.0) / count, count
        matrices.add_multiple(line[:VARIANCE], 1.0, theta[j, 0])
    if model.has_shared_noise or warm_up == POOLED:
        _pool_variances(target, math.inf)
    elif warm_up != NO_WARM_UP:
        _pool_variances(target, p + 2.0)

    for j in range(k):
        variance, fixed = target[j, 0, VARIANCE], model.fixed[j, 0, VARIANCE]
        least = model.floor
        if not (model.has_shared_noise or could_be_exact(model, summary, j)):
            sliver = least_variance(model, theta, summary, j)
            if not is_lenient and math.isnan(fixed) and variance < 1e-3 * sliver:
                return False
            least = sliver if bounded else least
        target[j, 0, VARIANCE] = max(variance, least) if math.isnan(fixed) else fixed
    return True


@inner
def gradient(
    model: Regressions, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    """Write the gradient. A variance's is taken from EM's move, so it vanishes on a boundary."""
    p = model.n_predictors
    for j in range(len(theta)):
        slope, variance, count = out[j, 0], theta[j, 0, VARIANCE], summary[j][COUNT]
        fall = 0.0
        for a in range(p + 1):
            slope[a] = residual_product(summary[j], p, a) / variance
            fall += slope[a] * move[j, 0, a]
        slope[VARIANCE] = 0.5 * (count * move[j, 0, VARIANCE] / variance + fall) / variance
        slope[SHARE] = count


@inner
def _solve_together(
    model: Regressions, theta: Floats, summary: Floats, steps: Floats, work: Workspace
) -> bool:
    precisions = work.offsets[1]  # which only a pass uses
    for j in range(len(theta)):
        precisions[j] = 1 / theta[j, 0, VARIANCE]
    return solve_steps(summary, model.fixed, model.sharing, precisions, work.matrices, steps)


@inner
def _pool_variances(theta: Floats, strength: float) -> None:
    """Draw each variance to the average, as if a further weight of `strength` had shown it."""
    total = pooled = 0.0
    for j in range(len(theta)):
        total += theta[j][WEIGHT]
        pooled += theta[j][WEIGHT] * theta[j, 0, VARIANCE]
    for j in range(len(theta)):
        own = theta[j][WEIGHT] / (theta[j][WEIGHT] + strength)
        theta[j, 0, VARIANCE] = own * theta[j, 0, VARIANCE] + (1 - own) * pooled / total
