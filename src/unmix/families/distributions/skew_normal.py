"""Azzalini's (1985) skewed normal: the density of z = (x - location) / scale is 2 φ(z) Φ(shape z).

A shape of 0 is the normal. At the limits of the shape it is all but a half-normal.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inline, inner
from unmix.numerics.special import LOG_ROOT_TWO_PI, log_normal_cdf

PARAMETERS = (
    Parameter("location"),
    Parameter("scale", low=0, is_spread=True),
    Parameter("shape", is_spread=True, limits=(-100.0, 100.0), starts=(-4.0, 4.0)),
)
_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)
_NODES, _SPACING = 10, 0.6  # on each side, and in sds of the integrand
_RIDGE = 1e-4  # at a shape of 0, it and the location have the same score


def log_kernel(x: Any, location: float, scale: float, shape: float) -> Any:
    z = (x - location) * (1 / scale)
    return log_normal_cdf(shape * z) - 0.5 * z * z


def log_normaliser(location: float, scale: float, shape: float) -> float:
    return math.log(2 / scale) - LOG_ROOT_TWO_PI


def statistics(x: Any, location: float, scale: float, shape: float) -> tuple[Any, Any, Any]:
    z = (x - location) * (1 / scale)
    hazard = _reversed_hazard(shape * z)
    fall = z - shape * hazard
    return fall * (1 / scale), (fall * z - 1) * (1 / scale), hazard * z


@inner
def information(location: float, scale: float, shape: float) -> tuple[float, ...]:
    # Azzalini's a0, a1 and a2: the means of 1, z and z² times the squared hazard.
    spacing, a0, a1, a2 = _SPACING / math.sqrt(1 + 0.8 * shape**2), 0.0, 0.0, 0.0
    for node in range(-_NODES, _NODES + 1):
        z = node * spacing
        skewing = math.exp(-0.5 * (1 + shape**2) * z * z) * _reversed_hazard(shape * z)
        term = skewing * spacing / math.pi
        a0, a1, a2 = a0 + term, a1 + term * z, a2 + term * z * z
    damping = (1 + shape**2) ** -1.5
    tilt = _HALF_NORMAL_MEAN * shape * (1 + 2 * shape**2) * damping
    return (
        (1 + shape**2 * a0) / scale**2,
        (tilt + shape**2 * a1) / scale**2,
        (2 + shape**2 * a2) / scale**2,
        (_HALF_NORMAL_MEAN * damping - shape * a1) / scale,
        -shape * a2 / scale,
        a2 + _RIDGE * damping,
    )


def moments(location: float, scale: float, shape: float) -> tuple[float, float]:
    shift = standard_mean(shape)
    return location + scale * shift, scale**2 * (1 - shift**2)


def from_moments(mean: float, variance: float, shape: float) -> tuple[float, float, float]:
    shift = standard_mean(shape)
    scale = math.sqrt(variance / (1 - shift**2))
    return mean - scale * shift, scale, shape


def scipy(location: Any, scale: Any, shape: Any) -> Any:
    from unmix.families.distributions.skewed import skew_normal

    return skew_normal(shape, location, scale)


@inner
def standard_mean(shape: float) -> float:
    """Return the mean of z."""
    return _HALF_NORMAL_MEAN * shape / math.sqrt(1 + shape**2)


@inline
def _reversed_hazard(z: Any) -> Any:
    """Return φ(z) / Φ(z)."""
    return math.exp(-0.5 * z * z - LOG_ROOT_TWO_PI - log_normal_cdf(z))


SKEW_NORMAL = Distribution(
    name="skew-normal",
    support=Support(),
    parameters=PARAMETERS,
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
    cost=3.0,
)
