"""Arithmetic on a component's covariance, whether it is stored in full or as a diagonal.

The `spare` arguments are stacks of scratch covariances.
"""

import math

from unmix.engine.layout import WEIGHT
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inline, inner


@inline
def row_of(component: Floats, a: int) -> int:
    """Return the row that holds column a's variance."""
    return min(a, len(component) - 2)


@inline
def variance(component: Floats, a: int) -> float:
    return component[row_of(component, a), a]


@inner
def mean_variance(component: Floats) -> float:
    d = component.shape[1] - 1
    total = 0.0
    for a in range(d):
        total += variance(component, a)
    return total / d


@inner
def blend(target: Floats, keep: float, source: Floats, take: float) -> None:
    """target = keep * target + take * source."""
    for a in range(len(target) - 1):
        for b in range(target.shape[1] - 1):
            target[a, b] = (keep * target[a, b] if keep else 0.0) + take * source[a, b]


@inner
def scale(component: Floats, factor: float) -> None:
    blend(component, 0.0, component, factor)


@inner
def pool(theta: Floats, counts: Floats, out: Floats) -> None:
    """Write the average of the components' covariances."""
    total = 0.0
    for j in range(len(theta)):
        total += counts[j]
    for j in range(len(theta)):
        blend(out, 1.0 if j else 0.0, theta[j], counts[j] / total)


@inner
def add_outer(component: Floats, factor: float, vector: Floats) -> None:
    """Add factor * vector @ vector.T."""
    for a in range(component.shape[1] - 1):
        row = row_of(component, a)
        for b in range(a - row, a + 1):
            component[row, b] += factor * vector[a] * vector[b]


@inner
def absorb(component: Floats, other: Floats, gap: Floats) -> None:
    """Give a component the weight, mean and covariance of itself and another together."""
    d = component.shape[1] - 1
    share = other[WEIGHT] / (other[WEIGHT] + component[WEIGHT])
    for a in range(d):
        gap[a] = other[-1, a] - component[-1, a]
        component[-1, a] += share * gap[a]
    blend(component, 1 - share, other, share)
    add_outer(component, share * (1 - share), gap)
    component[WEIGHT] += other[WEIGHT]


@inner
def multiply(component: Floats, vector: Floats, out: Floats) -> None:
    """out = covariance @ vector."""
    for a in range(component.shape[1] - 1):
        row = row_of(component, a)
        out[a] = component[row, a] * vector[a]
        for b in range(row):
            out[a] += component[a, b] * vector[b]
            out[b] += component[a, b] * vector[a]


@inner
def drop_correlations(component: Floats) -> None:
    for a in range(len(component) - 1):
        for b in range(a):
            component[a, b] = 0.0


@inner
def set_spherical(component: Floats, value: float) -> None:
    drop_correlations(component)
    for a in range(component.shape[1] - 1):
        component[row_of(component, a), a] = value


@inner
def change_units(component: Floats, units: Floats, inverse: bool) -> None:
    for a in range(component.shape[1] - 1):
        row = row_of(component, a)
        for b in range(a - row, a + 1):
            component[row, b] *= 1 / (units[a] * units[b]) if inverse else units[a] * units[b]


@inner
def factorise(component: Floats, factor: Floats) -> float:
    """Write the covariance's whitener. Return its log-determinant, or NaN if it is singular."""
    d = component.shape[1] - 1
    if len(component) > 2:
        return matrices.whitener(component, factor, d)
    log_determinant = 0.0
    for a in range(d):
        if not component[0, a] > 0:
            return math.nan
        log_determinant += math.log(component[0, a])
        factor[0, a] = 1 / math.sqrt(component[0, a])
    return log_determinant


@inner
def invert(factor: Floats, precision: Floats) -> None:
    """Write the inverse covariance, in both triangles, from a whitener."""
    d = factor.shape[1] - 1
    if len(factor) > 2:
        matrices.inverse_from_whitener(factor, precision, d)
    else:
        for a in range(d):
            precision[0, a] = factor[0, a] ** 2


@inner
def trace_of_product(left: Floats, right: Floats) -> float:
    total = 0.0
    for a in range(left.shape[1] - 1):
        row = row_of(left, a)
        total += left[row, a] * right[row, a]
        for b in range(row):
            total += 2 * left[a, b] * right[a, b]
    return total


@inner
def covers(component: Floats, floor: Floats, share: float, spare: Floats) -> bool:
    """Return whether the covariance exceeds share * floor in every direction."""
    blend(spare[0], 0.0, component, 1.0)
    blend(spare[0], 1.0, floor, -share)
    return not math.isnan(factorise(spare[0], spare[1]))


@inner
def raise_to(component: Floats, floor: Floats, share: float, spare: Floats) -> None:
    """Widen the covariance in each direction where it falls short of share * floor."""
    d = component.shape[1] - 1
    if len(component) == 2:
        for a in range(d):
            component[0, a] = max(component[0, a], share * floor[0, a])
    elif not covers(component, floor, share, spare):
        outer, axes, values = spare[0], spare[1], spare[1, d]
        matrices.whitener(floor, outer, d)
        matrices.sandwich(outer, component, axes, d)
        matrices.set_identity(axes, d)
        matrices.diagonalise(component, axes, d)
        for a in range(d):
            values[a] = max(component[a, a], share)
        matrices.compose(axes, values, component, d)
        matrices.cholesky(floor, outer, d)
        matrices.sandwich(outer, component, axes, d)
