"""Gaussian noise, which may be censored, and Student's t."""

import math
from typing import Any

from unmix.families.distributions.distribution import Parameter, Support
from unmix.families.distributions.skew_t import information_on_degrees, score_of_degrees
from unmix.families.regression.general.response import IDENTITY, Response
from unmix.numerics.kernel import inline
from unmix.numerics.packs import add_lanes, if_less
from unmix.numerics.special import LOG_ROOT_TWO_PI, log1p, log_normal_cdf, log_student_peak
from unmix.numerics.student import FIRST_DEGREES, LEAST_DEGREES, MOST_DEGREES

_SIGMA = Parameter("sigma", low=0, is_spread=True)
_DEGREES = Parameter(
    "degrees_of_freedom", low=0, is_shared=True, limits=(LEAST_DEGREES, MOST_DEGREES)
)


def _gaussian_log_density(y: Any, eta: Any, side: Any, sigma: float) -> Any:
    z = (y - eta) * (1 / sigma)
    exact = -0.5 * z * z - (math.log(sigma) + LOG_ROOT_TWO_PI)
    if not add_lanes(side * side):
        return exact
    return if_less(0.0, side * side, log_normal_cdf(-side * z), exact)


def _gaussian_slopes(y: Any, eta: Any, side: Any, sigma: float) -> Any:
    z = (y - eta) * (1 / sigma)
    mean = _expected_noise(z, side)
    return mean * (1 / sigma), (mean * z - (1 - side * side)) * (1 / sigma)


def _gaussian_curvatures(y: Any, eta: Any, side: Any, sigma: float) -> Any:
    z, is_exact = (y - eta) * (1 / sigma), 1 - side * side
    mean = _expected_noise(z, side)
    known = mean * (mean - z)  # the share of its information that a censored row keeps
    return (is_exact + known) * sigma**-2, (2 * is_exact + known * z * z) * sigma**-2


@inline
def _expected_noise(z: Any, side: Any) -> Any:
    """Return a standard normal's mean beyond z on that side; z itself where the side is 0."""
    if not add_lanes(side * side):
        return z
    hazard = math.exp(-0.5 * z * z - LOG_ROOT_TWO_PI - log_normal_cdf(-side * z))
    return if_less(0.0, side * side, side * hazard, z)


def _student_log_density(y: Any, eta: Any, extra: Any, sigma: float, degrees: float) -> Any:
    tails = log1p((y - eta) ** 2 * (1 / (degrees * sigma**2)))
    return (log_student_peak(degrees) - math.log(sigma)) - 0.5 * (degrees + 1) * tails


def _student_slopes(y: Any, eta: Any, extra: Any, sigma: float, degrees: float) -> Any:
    z = (y - eta) * (1 / sigma)
    discount = (degrees + 1) / (degrees + z * z)
    by_degrees = score_of_degrees(discount, degrees)
    return discount * z * (1 / sigma), (discount * z * z - 1) * (1 / sigma), by_degrees


def _student_curvatures(y: Any, eta: Any, extra: Any, sigma: float, degrees: float) -> Any:
    precision = 1 / (sigma**2 * (degrees + 3))
    return (degrees + 1) * precision, 2 * degrees * precision, information_on_degrees(degrees)


def _scipy(location: Any, trials: Any, sigma: Any, *degrees: Any) -> Any:
    from scipy import stats

    return stats.t(*degrees, location, sigma) if degrees else stats.norm(location, sigma)


GAUSSIAN = Response(
    name="gaussian",
    title="linear",
    link=IDENTITY,
    support=Support(),
    shapes=(_SIGMA,),
    log_density=_gaussian_log_density,
    slopes=_gaussian_slopes,
    curvatures=_gaussian_curvatures,
    spread_power=2,
    cost=0.3,
    first_shapes=lambda mean, variance, skew: (math.sqrt(variance),),
    scipy=_scipy,
)
STUDENT = Response(
    name="t",
    title="Student t",
    link=IDENTITY,
    support=Support(),
    shapes=(_SIGMA, _DEGREES),
    log_density=_student_log_density,
    slopes=_student_slopes,
    curvatures=_student_curvatures,
    is_even=True,
    spread_power=2,
    first_shapes=lambda mean, variance, skew: (math.sqrt(variance / 2), FIRST_DEGREES),
    scipy=_scipy,
)
