"""Which Gaussian components count, and how to hold them on that side of the rule."""

import math

from unmix.engine.layout import COUNT
from unmix.families.admissibility import (
    CLEAR,
    FEW_ROWS_PER_COEFFICIENT,
    HELD_FLOOR,
    LEAST_VARIANCE_RATIO,
    are_populated_and_distinct,
    bin_floor,
)
from unmix.families.gaussian import covariances
from unmix.families.gaussian.model import FLOOR, IDENTITY, UNIT, Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner


@inner
def is_admissible(model: Gaussians, theta: Floats, summary: Floats, work: Workspace) -> bool:
    if not are_populated_and_distinct(model, theta, summary):
        return False
    return are_wide_enough(model, theta, summary, work)


@inner
def are_wide_enough(model: Gaussians, theta: Floats, summary: Floats, work: Workspace) -> bool:
    floor = work.matrices[2]
    for j in range(len(theta)):
        if has_fixed_covariance(model, j):
            continue
        _write_floor(model, theta[j], floor)
        if not (model.holds_floor or covariances.covers(theta[j], floor, CLEAR, work.matrices)):
            return False
    return not _leaves_slivers(model, theta, summary, False, work)


@inner
def hold_wide_enough(model: Gaussians, theta: Floats, summary: Floats, work: Workspace) -> None:
    floor = work.matrices[2]
    for j in range(len(theta)):
        _write_floor(model, theta[j], floor)
        covariances.raise_to(theta[j], floor, 1.0, work.matrices)
    _leaves_slivers(model, theta, summary, True, work)


@inner
def hold_floor(model: Gaussians, theta: Floats, work: Workspace) -> None:
    """Widen any component that is narrower than its floor, if the model holds it."""
    for j in range(len(theta) if model.holds_floor else 0):
        if not has_fixed_covariance(model, j):
            _write_floor(model, theta[j], work.matrices[2])
            covariances.raise_to(theta[j], work.matrices[2], 1.0, work.matrices)


@inner
def has_fixed_covariance(model: Gaussians, j: int) -> bool:
    return len(model.fixed) > 0 and not math.isnan(model.fixed[j, 0, 0])


@inner
def least_variance(model: Gaussians, component: Floats, a: int) -> float:
    """Return the square of half the rounding step, or of half the bin at the component's mean."""
    if len(model.edges) < 2:
        return model.limits[FLOOR, a]
    return bin_floor(model.edges, component[-1, 0]) * (HELD_FLOOR if model.holds_floor else 1.0)


@inner
def separation(model: Gaussians, one: Floats, other: Floats) -> float:
    """Return about the squared distance between nearby components, in one row's information."""
    total = 0.0
    for a in range(one.shape[1] - 1):
        row = covariances.row_of(one, a)
        variance = 0.5 * (one[row, a] + other[row, a])
        total += (one[-1, a] - other[-1, a]) ** 2 / variance
        total += 0.5 * ((one[row, a] - other[row, a]) / variance) ** 2
        for b in range(row):
            total += 2 * (one[a, b] - other[a, b]) ** 2 / (variance * (one[b, b] + other[b, b]))
    return total


@inner
def _write_floor(model: Gaussians, component: Floats, floor: Floats) -> None:
    d, units = component.shape[1] - 1, model.limits[UNIT]
    widest = 0.0
    covariances.drop_correlations(floor)
    for a in range(d):
        floor[covariances.row_of(floor, a), a] = least_variance(model, component, a)
        widest = max(widest, covariances.variance(floor, a) * units[a] ** 2)
    if model.structure.shape == IDENTITY:
        covariances.set_spherical(floor, widest)
        covariances.change_units(floor, units, True)


@inner
def _leaves_slivers(
    model: Gaussians, theta: Floats, summary: Floats, widens: bool, work: Workspace
) -> bool:
    """Return whether a component of few rows is left far narrower than one that it lies within.

    If it `widens`, each such one is widened in place, so that none is left.
    """
    d, precision = theta.shape[2] - 1, work.matrices[2]
    for host in range(len(theta)):
        has_precision = False
        for j in range(len(theta)):
            has_few = summary[j][COUNT] < FEW_ROWS_PER_COEFFICIENT * (d + 1)
            if j == host or not has_few or has_fixed_covariance(model, j):
                continue
            if not has_precision:
                covariances.factorise(theta[host], work.matrices[0])
                covariances.invert(work.matrices[0], precision)
                has_precision = True
            if not _lies_within(theta[j], theta[host], precision, work.matrices):
                continue
            if widens:
                covariances.raise_to(theta[j], theta[host], LEAST_VARIANCE_RATIO, work.matrices)
            elif not covariances.covers(
                theta[j], theta[host], LEAST_VARIANCE_RATIO * CLEAR, work.matrices
            ):
                return True
    return False


@inner
def _lies_within(component: Floats, host: Floats, precision: Floats, spare: Floats) -> bool:
    """Return whether a component's mean is within about 3.5 sds of the host's."""
    d = host.shape[1] - 1
    gap, scaled = spare[0, -1, :d], spare[1, -1, :d]
    for a in range(d):
        gap[a] = component[-1, a] - host[-1, a]
    covariances.multiply(precision, gap, scaled)
    return matrices.dot(gap, scaled) < d + 4 * math.sqrt(2 * d) + 5.6
