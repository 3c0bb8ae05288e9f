"""Subbotin's exponential power: the density of z = (x - mean) / scale falls as exp(-|z| ** power).

A power of 2 is the normal, and at its upper limit the distribution is all but uniform.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inline, inner
from unmix.numerics.special import digamma_error, trigamma_error, where_less

_STEEPEST = 200.0  # the logarithm of a fall in log-density, past which it would overflow


@inline
def fall_of(x: Any, mean: Any, scale: float, power: float) -> tuple[Any, Any, Any]:
    """Return the deviation, the logarithm of |z|, and |z| ** power."""
    deviation = (x - mean) + 1e-100 * scale
    log_size = math.log(math.fabs(deviation) * (1 / scale))
    exponent = power * log_size
    return deviation, log_size, math.exp(where_less(exponent, _STEEPEST, exponent, _STEEPEST))


@inline
def log_kernel(x: Any, mean: Any, scale: float, power: float) -> Any:
    return -fall_of(x, mean, scale, power)[2]


@inline
def log_normaliser(mean: Any, scale: float, power: float) -> float:
    return -math.log(2 * scale) - math.lgamma(1 + 1 / power)


@inline
def statistics(x: Any, mean: Any, scale: float, power: float) -> tuple[Any, Any, Any]:
    deviation, log_size, fall = fall_of(x, mean, scale, power)
    by_power = _digamma(1 + 1 / power) / power**2 - fall * log_size
    return power * fall / deviation, (power * fall - 1) * (1 / scale), by_power


def information(mean: float, scale: float, power: float) -> tuple[float, ...]:
    raised = 1 + 1 / power
    of_mean = power * math.gamma(2 - 1 / power) / (math.gamma(raised) * scale**2)
    coupling = (1 + _digamma(raised)) / power
    of_power = (raised * trigamma_error(raised) / power**2 + coupling**2) / power
    return of_mean, 0.0, power / scale**2, 0.0, -coupling / scale, of_power


def moments(mean: float, scale: float, power: float) -> tuple[float, float]:
    return mean, scale**2 * _standard_variance(power)


def from_moments(mean: float, variance: float, power: float) -> tuple[float, float, float]:
    return mean, math.sqrt(variance / _standard_variance(power)), power


def scipy(mean: Any, scale: Any, power: Any) -> Any:
    from scipy import stats

    return stats.gennorm(power, mean, scale)


@inner
def _digamma(x: float) -> float:
    return math.log(x) - digamma_error(x)


@inner
def _standard_variance(power: float) -> float:
    return math.gamma(3 / power) / math.gamma(1 / power)


FLAT_TOPPED = Distribution(
    name="flat-topped",
    support=Support(),
    parameters=(
        Parameter("mean"),
        Parameter("scale", low=0, is_spread=True),
        Parameter("power", low=0, is_spread=True, limits=(2.0, 100.0), starts=(2.0, 4.0)),
    ),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
    cost=2.0,
)
