"""Noise that is all but uniform: the density of z falls as exp(-|z| ** power).

The power is at least 8. With less, it would pass for two parallel Gaussian laws that are close.
"""

import math
from typing import Any

from unmix.families.distributions import flat_topped
from unmix.families.distributions.distribution import Parameter, Support
from unmix.families.regression.general.response import IDENTITY, Response

_LEAST_POWER, _MOST_POWER = 8.0, 500.0


def _log_density(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    return flat_topped.log_kernel(y, eta, scale, power) + flat_topped.log_normaliser(
        0.0, scale, power
    )


def _slopes(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    return flat_topped.statistics(y, eta, scale, power)


def _curvatures(y: Any, eta: Any, extra: Any, scale: float, power: float) -> Any:
    residual, log_size, fall = flat_topped.fall_of(y, eta, scale, power)
    bend = power * power * fall
    return bend / residual**2, (bend + 1) / scale**2, fall * log_size**2 + power**-3


def _scipy(location: Any, trials: Any, scale: Any, power: Any) -> Any:
    return flat_topped.scipy(location, scale, power)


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
