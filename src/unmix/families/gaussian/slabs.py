"""Arithmetic on the covariance in a slab, whether it is stored in full or as a diagonal.

The `spare` arguments are stacks of scratch slabs.
"""

import math

from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inline, inner


@inline
def row_of(slab: Floats, a: int) -> int:
    """The row that holds column a's variance."""
    return min(a, len(slab) - 2)


@inline
def variance(slab: Floats, a: int) -> float:
    return slab[row_of(slab, a), a]


@inner
def mean_variance(slab: Floats) -> float:
    d = slab.shape[1] - 1
    total = 0.0
    for a in range(d):
        total += variance(slab, a)
    return total / d


@inner
def blend(target: Floats, keep: float, source: Floats, take: float) -> None:
    """target = keep * target + take * source."""
    for a in range(len(target) - 1):
        for b in range(target.shape[1] - 1):
            target[a, b] = (keep * target[a, b] if keep else 0.0) + take * source[a, b]


@inner
def scale(slab: Floats, factor: float) -> None:
    blend(slab, 0.0, slab, factor)


@inner
def pool(theta: Floats, counts: Floats, out: Floats) -> None:
    """The average of the components' covariances."""
    total = 0.0
    for j in range(len(theta)):
        total += counts[j]
    for j in range(len(theta)):
        blend(out, min(j, 1.0), theta[j], counts[j] / total)


@inner
def add_outer(slab: Floats, factor: float, vector: Floats) -> None:
    """Add factor * vector @ vector.T."""
    for a in range(slab.shape[1] - 1):
        row = row_of(slab, a)
        for b in range(a - row, a + 1):
            slab[row, b] += factor * vector[a] * vector[b]


@inner
def absorb(slab: Floats, other: Floats, gap: Floats) -> None:
    """Give a component the weight, mean and covariance of itself and another together."""
    d = slab.shape[1] - 1
    share = other[-1, d] / (other[-1, d] + slab[-1, d])
    for a in range(d):
        gap[a] = other[-1, a] - slab[-1, a]
        slab[-1, a] += share * gap[a]
    blend(slab, 1 - share, other, share)
    add_outer(slab, share * (1 - share), gap)
    slab[-1, d] += other[-1, d]


@inner
def multiply(slab: Floats, vector: Floats, out: Floats) -> None:
    """out = covariance @ vector."""
    for a in range(slab.shape[1] - 1):
        row = row_of(slab, a)
        out[a] = slab[row, a] * vector[a]
        for b in range(row):
            out[a] += slab[a, b] * vector[b]
            out[b] += slab[a, b] * vector[a]


@inner
def drop_correlations(slab: Floats) -> None:
    for a in range(len(slab) - 1):
        for b in range(a):
            slab[a, b] = 0.0


@inner
def set_spherical(slab: Floats, value: float) -> None:
    drop_correlations(slab)
    for a in range(slab.shape[1] - 1):
        slab[row_of(slab, a), a] = value


@inner
def change_units(slab: Floats, units: Floats, inverse: bool) -> None:
    for a in range(slab.shape[1] - 1):
        row = row_of(slab, a)
        for b in range(a - row, a + 1):
            slab[row, b] *= 1 / (units[a] * units[b]) if inverse else units[a] * units[b]


@inner
def factorise(slab: Floats, factor: Floats) -> float:
    """Write the covariance's whitener. Return its log-determinant, or NaN if it is singular."""
    d = slab.shape[1] - 1
    if len(slab) > 2:
        return matrices.whitener(slab, factor, d)
    log_determinant = 0.0
    for a in range(d):
        if not slab[0, a] > 0:
            return math.nan
        log_determinant += math.log(slab[0, a])
        factor[0, a] = 1 / math.sqrt(slab[0, a])
    return log_determinant


@inner
def invert(factor: Floats, precision: Floats) -> None:
    """From a whitener to the inverse covariance, in both triangles."""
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
def covers(slab: Floats, floor: Floats, share: float, spare: Floats) -> bool:
    """Whether the covariance exceeds share * floor in every direction."""
    blend(spare[0], 0.0, slab, 1.0)
    blend(spare[0], 1.0, floor, -share)
    return not math.isnan(factorise(spare[0], spare[1]))


@inner
def raise_to(slab: Floats, floor: Floats, share: float, spare: Floats) -> None:
    """Widen the covariance in each direction where it falls short of share * floor."""
    d = slab.shape[1] - 1
    if len(slab) == 2:
        for a in range(d):
            slab[0, a] = max(slab[0, a], share * floor[0, a])
    elif not covers(slab, floor, share, spare):
        outer, axes, values = spare[0], spare[1], spare[1, d]
        matrices.whitener(floor, outer, d)
        matrices.sandwich(outer, slab, axes, d)
        matrices.set_identity(axes, d)
        matrices.diagonalise(slab, axes, d)
        for a in range(d):
            values[a] = max(slab[a, a], share)
        matrices.compose(axes, values, slab, d)
        matrices.cholesky(floor, outer, d)
        matrices.sandwich(outer, slab, axes, d)
