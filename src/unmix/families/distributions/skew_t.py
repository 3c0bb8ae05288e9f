"""Azzalini and Capitanio's (2003) skewed t: a skew-normal whose scale varies from row to row.

The components share their degrees of freedom, which stay above 2 so that each has a variance.
"""

import math
from typing import Any

from unmix.families.distributions import skew_normal
from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inline, inner
from unmix.numerics.special import (
    digamma_error,
    log1p,
    log_student_cdf,
    log_student_peak,
    trigamma_error,
)
from unmix.numerics.student import MOST_DEGREES

_LEAST_DEGREES = 2.1
_NUDGE = 1e-4  # of the degrees, in which the distribution function has no simple derivative


def log_kernel(x: Any, location: float, scale: float, shape: float, degrees: float) -> Any:
    z = (x - location) * (1 / scale)
    return _log_skewing(z, shape, degrees) - 0.5 * (degrees + 1) * log1p(z * z * (1 / degrees))


def log_normaliser(location: float, scale: float, shape: float, degrees: float) -> float:
    return math.log(2 / scale) + log_student_peak(degrees)


def statistics(x: Any, location: float, scale: float, shape: float, degrees: float) -> Any:
    z = (x - location) * (1 / scale)
    discount = (degrees + 1) / (degrees + z * z)
    nudge = _NUDGE * degrees
    ahead, behind = _log_skewing(z, shape, degrees + nudge), _log_skewing(z, shape, degrees - nudge)
    log_ratio = log1p(discount * z * z * (shape**2 / (degrees + 1)))
    log_density = log_student_peak(degrees + 1) - 0.5 * (degrees + 2) * log_ratio
    hazard = math.exp(log_density - 0.5 * (ahead + behind)) * math.sqrt(discount)

    fall = discount * (z - hazard * (shape * degrees / (degrees + 1)))
    by_degrees = score_of_degrees(discount, degrees) + (ahead - behind) * (0.5 / nudge)
    return fall * (1 / scale), (fall * z - 1) * (1 / scale), hazard * z, by_degrees


def information(location: float, scale: float, shape: float, degrees: float) -> tuple[float, ...]:
    """Return the skew-normal's, beside a t's for the degrees."""
    of_degrees = information_on_degrees(degrees)
    return skew_normal.information(location, scale, shape) + (0.0, 0.0, 0.0, of_degrees)  # noqa: RUF005


def moments(location: float, scale: float, shape: float, degrees: float) -> tuple[float, float]:
    shift, variance = _standard_moments(shape, degrees)
    return location + scale * shift, scale**2 * variance


def from_moments(mean: float, variance: float, shape: float, degrees: float) -> tuple[float, ...]:
    shift, standard_variance = _standard_moments(shape, degrees)
    scale = math.sqrt(variance / standard_variance)
    return mean - scale * shift, scale, shape, degrees


def scipy(location: Any, scale: Any, shape: Any, degrees: Any) -> Any:
    from unmix.families.distributions.skewed import skew_t

    return skew_t(shape, degrees, location, scale)


@inline
def score_of_degrees(discount: Any, degrees: float) -> Any:
    """Return a t's score in its degrees, given the discount (degrees + 1) / (degrees + z²)."""
    by_peak = digamma_error(0.5 * degrees) - digamma_error(0.5 * (degrees + 1))
    return 0.5 * (by_peak + math.log(discount) + 1 - discount)


@inline
def information_on_degrees(degrees: float) -> float:
    """Return the information that one value of a t has on its degrees."""
    gammas = 0.25 * (trigamma_error(0.5 * degrees) - trigamma_error(0.5 * (degrees + 1)))
    return gammas - 1 / (degrees * (degrees + 1) * (degrees + 3))


@inner
def _log_skewing(z: Any, shape: float, degrees: float) -> Any:
    return log_student_cdf(shape * z * math.sqrt((degrees + 1) / (degrees + z * z)), degrees + 1)


@inner
def _standard_moments(shape: float, degrees: float) -> tuple[float, float]:
    gammas = math.lgamma(0.5 * (degrees - 1)) - math.lgamma(0.5 * degrees)
    mean = skew_normal.standard_mean(shape) * math.sqrt(0.5 * degrees) * math.exp(gammas)
    return mean, degrees / (degrees - 2) - mean**2


SKEW_T = Distribution(
    name="skew-t",
    support=Support(),
    parameters=(
        *skew_normal.PARAMETERS,
        Parameter(
            "degrees_of_freedom",
            low=0,
            is_shared=True,
            limits=(_LEAST_DEGREES, MOST_DEGREES),
            starts=(5.0, 12.0),
        ),
    ),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
    cost=30.0,
)
