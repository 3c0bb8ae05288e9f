"""The most likely covariances of a given structure (Celeux and Govaert, 1995).

A covariance is volume * orientation @ shape @ orientation.T. Where shape and orientation are
constrained alike, their product is constrained as one matrix. Otherwise the covariances are first
turned to their axes, where only volume and shape are left.
"""

import math

from unmix.engine.layout import WEIGHT
from unmix.families.gaussian import covariances
from unmix.families.gaussian.model import (
    EQUAL,
    IDENTITY,
    SPARE_MATRICES,
    UNIT,
    VARYING,
    WITH_MEAN,
    ZERO,
    Gaussians,
    Structure,
)
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

_MAX_ROUNDS = 50
_SETTLED = 1e-9


@inner
def is_curved(structure: Structure) -> bool:
    """Return whether an average of two sets of covariances can leave the structure."""
    volume, shape, orientation = structure
    if volume == WITH_MEAN:
        return True
    return shape != IDENTITY and (volume != shape or IDENTITY != orientation != shape)


@inner
def constrain(
    model: Gaussians, theta: Floats, counts: Floats, previous: Floats, spare: Floats
) -> None:
    """Replace theta's free covariances by the most likely ones of the model's structure.

    A shared orientation has no closed form, so it is improved from that of `previous`.
    """
    volume, shape, orientation = model.structure
    if volume == WITH_MEAN:
        _tie_to_means(theta, counts, model.limits[ZERO, 0])
        return
    turned = IDENTITY != orientation != shape
    needs_units = turned or shape == IDENTITY
    if turned and orientation == EQUAL:
        _find_shared_axes(previous, model.limits[UNIT], spare)
    if needs_units:
        for j in range(len(theta)):
            covariances.change_units(theta[j], model.limits[UNIT], False)
    if turned:
        _turn_to_axes(model.structure, theta, counts, spare)
    _constrain_volume_and_shape(model.structure, theta, counts, previous, spare)
    for j in range(len(theta)):
        if turned:
            d, values = theta.shape[2] - 1, spare[0, 0]
            for a in range(d):
                values[a] = theta[j, a, a]
            axes = spare[SPARE_MATRICES + (j if orientation == VARYING else 0)]
            matrices.compose(axes, values, theta[j], d)
        if needs_units:
            covariances.change_units(theta[j], model.limits[UNIT], True)


@inner
def _constrain_volume_and_shape(
    structure: Structure, theta: Floats, counts: Floats, previous: Floats, spare: Floats
) -> None:
    volume, shape, _ = structure
    k, d = len(theta), theta.shape[2] - 1
    if shape == IDENTITY:
        for j in range(k):
            covariances.set_spherical(theta[j], covariances.mean_variance(theta[j]))
    if volume == EQUAL and shape == VARYING:
        total = weighted = 0.0
        for j in range(k):
            own = math.exp(covariances.factorise(theta[j], spare[0]) / d)
            covariances.scale(theta[j], 1 / own)
            total, weighted = total + counts[j], weighted + counts[j] * own
        for j in range(k):
            covariances.scale(theta[j], weighted / total)
    elif volume == EQUAL:
        covariances.pool(theta, counts, spare[0])
        for j in range(k):
            covariances.blend(theta[j], 0.0, spare[0], 1.0)
    elif shape == EQUAL:
        _make_proportional(theta, counts, previous, spare)


@inner
def _make_proportional(theta: Floats, counts: Floats, previous: Floats, spare: Floats) -> None:
    """Alternate between the shared shape and each component's volume, from the previous ones."""
    k, d = len(theta), theta.shape[2] - 1
    shared, factor, precision = spare[0], spare[1], spare[2]
    volumes = spare[SPARE_MATRICES:, -1, -1]
    for j in range(k):
        volumes[j] = covariances.mean_variance(previous[j])
    for _ in range(_MAX_ROUNDS):
        total = change = 0.0
        for j in range(k):
            covariances.blend(shared, 1.0 if j else 0.0, theta[j], counts[j] / volumes[j])
            total += counts[j]
        covariances.scale(shared, 1 / total)
        if math.isnan(covariances.factorise(shared, factor)):
            break
        covariances.invert(factor, precision)
        for j in range(k):
            own = covariances.trace_of_product(precision, theta[j]) / d
            change = max(change, abs(own / volumes[j] - 1))
            volumes[j] = own
        if change < _SETTLED:
            break
    for j in range(k):
        covariances.blend(theta[j], 0.0, shared, volumes[j])


@inner
def _find_shared_axes(theta: Floats, units: Floats, spare: Floats) -> None:
    """Write the covariances' shared axes, which are their sum's. An uneven sum avoids ties."""
    d, total, axes = theta.shape[2] - 1, spare[0], spare[SPARE_MATRICES]
    for j in range(len(theta)):
        covariances.blend(total, 1.0 if j else 0.0, theta[j], theta[j][WEIGHT] * (1 + 0.1 * j))
    covariances.change_units(total, units, False)
    matrices.set_identity(axes, d)
    matrices.diagonalise(total, axes, d)


@inner
def _turn_to_axes(structure: Structure, theta: Floats, counts: Floats, spare: Floats) -> None:
    """Leave each covariance as its variances along the axes, which go to the last spares."""
    d = theta.shape[2] - 1
    for j in range(len(theta)):
        if structure.orientation == VARYING:
            axes = spare[SPARE_MATRICES + j]
            matrices.set_identity(axes, d)
            matrices.diagonalise(theta[j], axes, d)
            _sort_axes(theta[j], axes, d)
        else:
            matrices.sandwich(spare[SPARE_MATRICES], theta[j], spare[0], d)
            matrices.mirror(theta[j], d)
    if structure.orientation == EQUAL:
        _improve_shared_axes(theta, counts, structure.volume == EQUAL, spare)
    for j in range(len(theta)):
        for a in range(d):
            for b in range(a):
                theta[j, a, b] = theta[j, b, a] = 0.0


@inner
def _sort_axes(matrix: Floats, axes: Floats, d: int) -> None:
    for a in range(d):
        for b in range(a):
            if matrix[a, a] > matrix[b, b]:
                matrix[a, a], matrix[b, b] = matrix[b, b], matrix[a, a]
                matrices.turn_rows(axes, a, b, 0.0, 1.0, d)


@inner
def _improve_shared_axes(theta: Floats, counts: Floats, equal_volume: bool, spare: Floats) -> None:
    """One sweep of the plane rotations of Flury and Gautschi (1986), each at its best angle."""
    k, d = len(theta), theta.shape[2] - 1
    influence = spare[SPARE_MATRICES:, -1, -1]
    for j in range(k):
        log_volume = 0.0
        for a in range(d if equal_volume else 0):
            log_volume += math.log(theta[j, a, a]) / d
        influence[j] = counts[j] * math.exp(log_volume)
    for a in range(d):
        for b in range(a):
            along = across = 0.0
            for j in range(k):
                gap = theta[j, a, a] - theta[j, b, b]
                contrast = influence[j] * gap / (theta[j, a, a] * theta[j, b, b])
                along += 0.5 * contrast * gap
                across += contrast * theta[j, a, b]
            if along > 0:
                tangent = across / (along + math.sqrt(along * along + across * across))
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                matrices.turn_rows(spare[SPARE_MATRICES], a, b, cosine, tangent * cosine, d)
                for j in range(k):
                    matrices.turn_symmetric(theta[j], a, b, cosine, tangent * cosine, d)


@inner
def _tie_to_means(theta: Floats, counts: Floats, zero: float) -> None:
    """Alternate between the shared squared ratio of sd to mean, and the means."""
    ratio = 0.0
    for _ in range(_MAX_ROUNDS):
        total = weighted = 0.0
        for j in range(len(theta)):
            average, spread = theta[j, 1, 0] - zero, theta[j, 0, 0]
            mean = _mean_at_ratio(average, spread, ratio)
            weighted += counts[j] * (spread + (average - mean) ** 2) / mean**2
            total += counts[j]
        ratio, before = weighted / total, ratio
        if abs(ratio - before) < _SETTLED * ratio:
            break
    for j in range(len(theta)):
        mean = _mean_at_ratio(theta[j, 1, 0] - zero, theta[j, 0, 0], ratio)
        theta[j, 1, 0], theta[j, 0, 0] = mean + zero, ratio * mean**2


@inner
def _mean_at_ratio(average: float, spread: float, ratio: float) -> float:
    """Return the positive root of ratio * mean**2 + average * mean = the mean square."""
    mean_square = spread + average**2
    return 2 * mean_square / (average + math.sqrt(average**2 + 4 * ratio * mean_square))
