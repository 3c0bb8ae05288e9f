"""The M-step, and what the optimiser needs beside it. None of it sees data."""

import math

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT
from unmix.families.admissibility import HOPELESS_SHARE, has_emptied
from unmix.families.gaussian import covariances
from unmix.families.gaussian.admissibility import (
    has_fixed_covariance,
    hold_floor,
    hold_wide_enough,
    least_variance,
)
from unmix.families.gaussian.model import BLUR, Gaussians
from unmix.families.gaussian.structures import constrain, is_curved
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.student import log_normaliser

# Warm-ups: covariances left free, drawn towards their average, equal to it, uncorrelated, or as
# in k-means.
FREE, SHRUNK, POOLED, UNCORRELATED, K_MEANS = range(1, 6)


@inner
def prepare(model: Gaussians, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Factorise the covariances for a pass. Return whether theta is a mixture at all."""
    d = theta.shape[2] - 1
    if extrapolated and is_curved(model.structure):
        constrain(model, theta, theta[:, -1, -1], theta, work.matrices)
    if extrapolated:
        hold_floor(model, theta, work)
    log_determinant = 0.0
    for j in range(len(theta)):
        factor = work.factors[j]
        if _repeats_covariance(theta, j):
            matrices.copy(work.factors[j - 1], factor)
        else:
            log_determinant = covariances.factorise(theta[j], factor)
        if not math.isfinite(log_determinant):
            return False
        work.offsets[0, j] += log_normaliser(d, model.degrees) - 0.5 * log_determinant
        for a in range(d):
            row, shift = covariances.row_of(factor, a), 0.0
            for b in range(a - row, a + 1):
                shift -= factor[row, b] * theta[j, -1, b]
                work.offsets[0, j] -= 0.5 * factor[row, b] ** 2 * model.limits[BLUR, b]
            factor[-1, a] = shift
    return True


@inner
def update(
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: Workspace,
) -> bool:
    """Write EM's next parameters to `target`. Return False if a component has collapsed."""
    k = len(theta)
    counts = summary[:-1, _count_row(model), -1]
    for j in range(k):
        if has_emptied(model, summary[j][COUNT], bounded or warm_up != NO_WARM_UP):
            return False
        _update_component(model, theta, summary, j, counts[j], target, work.matrices[0, -1])
        target[j][WEIGHT] = counts[j]
    if warm_up != NO_WARM_UP:
        _regularise(target, counts, warm_up, work.matrices[0])
    else:
        if bounded:
            hold_wide_enough(model, target, summary, work)
        constrain(model, target, counts, theta, work.matrices)
    hold_floor(model, target, work)
    if bounded:
        hold_wide_enough(model, target, summary, work)
    has_collapsed = False
    for j in range(k):
        if has_fixed_covariance(model, j):
            covariances.blend(target[j], 0.0, model.fixed[j], 1.0)
        elif warm_up == NO_WARM_UP and (len(model.edges) or not _repeats_covariance(target, j)):
            has_collapsed |= _has_collapsed(model, target[j], work.matrices[0])
    return not has_collapsed


@inner
def gradient(
    model: Gaussians, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    """Write the log-likelihood's gradient, as the complete-data information times EM's move.

    That is exact for free covariances, and stays tangent to any constraint that EM keeps.
    """
    k, d = len(theta), theta.shape[2] - 1
    counts, precision = summary[:-1, _count_row(model), -1], work.matrices[0]
    for j in range(k):
        component, mass = out[j], summary[j, -1, d]
        covariances.invert(work.factors[j], precision)
        covariances.blend(component, 0.0, move[j], counts[j])
        covariances.add_outer(component, mass, move[j, -1])
        if len(component) > 2:
            matrices.sandwich(precision, component, work.matrices[1], d)
        else:
            for a in range(d):
                component[0, a] *= precision[0, a] ** 2
        covariances.multiply(precision, move[j, -1], component[-1])
        for a in range(d):
            component[covariances.row_of(component, a), a] *= (
                0.5  # an entry below the diagonal stands twice
            )
            component[-1, a] *= mass
        component[WEIGHT] = counts[j]


@inner
def _repeats_covariance(theta: Floats, j: int) -> bool:
    """Return whether a component has the covariance of the one before, so can share its work."""
    for row in range(theta.shape[1] - 1 if j else 0):
        for a in range(theta.shape[2] - 1):
            if theta[j, row, a] != theta[j - 1, row, a]:
                return False
    return j > 0


@inner
def _count_row(model: Gaussians) -> int:
    """Return the row of the sums that counts all the data, with those lost to truncation."""
    return -1 if model.degrees == math.inf else COUNT[0]


@inner
def _update_component(
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    j: int,
    count: float,
    target: Floats,
    excess: Floats,
) -> None:
    sums, component = summary[j], target[j]
    mass = sums[-1, -1]
    covariances.blend(component, 0.0, sums, 1 / count)
    covariances.add_outer(component, -1 / (mass * count), sums[-1])
    for a in range(component.shape[1] - 1):
        component[-1, a] = theta[j, -1, a] + sums[-1, a] / mass
        component[covariances.row_of(component, a), a] += model.limits[BLUR, a]
    if len(model.fixed):
        for a in range(component.shape[1] - 1):
            fixed = model.fixed[j, -1, a]
            excess[a] = 0.0 if math.isnan(fixed) else component[-1, a] - fixed
            component[-1, a] = component[-1, a] if math.isnan(fixed) else fixed
        covariances.add_outer(component, mass / count, excess)


@inner
def _regularise(theta: Floats, counts: Floats, warm_up: int, pooled: Floats) -> None:
    if warm_up == FREE:
        return
    k, d = len(theta), theta.shape[2] - 1
    covariances.pool(theta, counts, pooled)
    if warm_up == K_MEANS:
        covariances.set_spherical(pooled, 0.3 * covariances.mean_variance(pooled))
    for j in range(k):
        shrinkage = 1.0 if warm_up in (POOLED, K_MEANS) else (d + 2) / (counts[j] + d + 2)
        covariances.blend(theta[j], 1 - shrinkage, pooled, shrinkage)
        if warm_up == UNCORRELATED:
            covariances.drop_correlations(theta[j])


@inner
def _has_collapsed(model: Gaussians, component: Floats, spare: Floats) -> bool:
    """Return whether some variance, given the columns before it, is far under its floor."""
    d = component.shape[1] - 1
    if len(component) > 2 and math.isnan(matrices.cholesky(component, spare, d)):
        return True
    for a in range(d):
        given_others = spare[a, a] ** 2 if len(component) > 2 else component[0, a]
        if not given_others > HOPELESS_SHARE * least_variance(model, component, a):
            return True
    return False
