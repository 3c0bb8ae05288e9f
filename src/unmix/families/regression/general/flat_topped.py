"""Noise that is all but uniform: the density of z falls as exp(-|z| ** power).

The power is at least 8. With less, it would pass for two parallel Gaussian laws that are close.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Parameter, Support
from unmix.families.regression.general.response import IDENTITY, Response
from unmix.numerics.kernel import inline
from unmix.numerics.packs import if_less
from unmix.numerics.special import digamma_error

_LEAST_POWER, _MOST_POWER = 8.0, 500.0
_STEEPEST = 200.0  # the logarithm of a fall in log-density, past which it would overflow


@inline
def _fall(y: Any, eta: Any, scale: float, power: float) -> tuple[Any, Any, Any]:
    """Return the residual, the logarithm of |z|, and |z| ** power."""
    residual = (y - eta) + 1e-100 * scale
    log_size = math.log(math.fabs(residual) * (1 / scale))
    exponent = power * log_size
    return residual, log_size, math.exp(if_less(exponent, _STEEPEST, exponent, _STEEPEST))


def _log_density(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    return -(math.log(2 * scale) + math.lgamma(1 + 1 / power)) - _fall(y, eta, scale, power)[2]


def _slopes(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    residual, log_size, fall = _fall(y, eta, scale, power)
    digamma = math.log(1 + 1 / power) - digamma_error(1 + 1 / power)
    return power * fall / residual, (power * fall - 1) / scale, digamma / power**2 - fall * log_size


def _curvatures(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    residual, log_size, fall = _fall(y, eta, scale, power)
    bend = power * power * fall
    return bend / residual**2, (bend + 1) / scale**2, fall * log_size**2 + power**-3


def _scipy(location: Any, trials: Any, scale: Any, power: Any) -> Any:
    from scipy import stats

    return stats.gennorm(power, location, scale)


FLAT_TOPPED = Response(
    name="flat-topped",
    title="flat-topped",
    link=IDENTITY,
    support=Support(),
    shapes=(
        Parameter("scale", low=0, is_spread=True),
        Parameter("power", low=0, is_shared=True, limits=(_LEAST_POWER, _MOST_POWER)),
    ),
    log_density=_log_density,
    slopes=_slopes,
    curvatures=_curvatures,
    spread_power=2,
    edge=1,
    first_shapes=lambda mean, variance, skew: (math.sqrt(3 * variance), _LEAST_POWER),
    scipy=_scipy,
)
