"""Positive values with a long upper tail. The scale is mean / shape, and sd / mean is shape**-0.5.

Everything is written in the ratio of a value to the mean, so that no term grows with the shape
only to cancel against another.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inner
from unmix.numerics.special import LOG_ROOT_TWO_PI, digamma_error, stirling_error

_LEAST_DEVIANCE = 1e-15  # below it, rounding errors are all that is left
_NEWTON_STEPS = 4


def log_kernel(x: Any, mean: float, shape: float) -> Any:
    ratio = x * (1 / mean)
    log_ratio = math.log(ratio)
    return shape * (log_ratio - (ratio - 1)) - log_ratio


def log_normaliser(mean: float, shape: float) -> float:
    return 0.5 * math.log(shape) - LOG_ROOT_TWO_PI - stirling_error(shape) - math.log(mean)


def statistics(x: Any, mean: float, shape: float) -> tuple[Any, Any]:
    """Return the ratio to the mean, and half the deviance."""
    ratio = x * (1 / mean)
    return ratio, (ratio - 1) - math.log(ratio)


def update(averages: Any, mean: float, shape: float) -> tuple[float, float]:
    """Return the best mean, and the best shape about the old mean, which is as good at the top."""
    return mean * averages[0], _shape_with_deviance(max(averages[1], _LEAST_DEVIANCE))


def score(averages: Any, mean: float, shape: float) -> tuple[float, float]:
    return shape * (averages[0] - 1) / mean, digamma_error(shape) - averages[1]


def moments(mean: float, shape: float) -> tuple[float, float]:
    return mean, mean**2 / shape


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    return mean, mean**2 / variance


def scipy(mean: Any, shape: Any) -> Any:
    from scipy import stats

    return stats.gamma(shape, scale=mean / shape)


@inner
def _shape_with_deviance(deviance: float) -> float:
    """Return the shape with this mean half deviance, which is nearly linear in 1 / shape."""
    shape = (3 + math.sqrt(9 + 12 * deviance)) / (12 * deviance)
    for _ in range(_NEWTON_STEPS):
        expected = digamma_error(shape)
        slope = (digamma_error(shape / (1 + 1e-6)) - expected) / 1e-6
        shape /= 1 + (deviance - expected) / slope
    return shape


GAMMA = Distribution(
    name="gamma",
    support=Support(low=0),
    parameters=(Parameter("mean", low=0), Parameter("shape", low=0, is_spread=True)),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    update=update,
    score=score,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
)
