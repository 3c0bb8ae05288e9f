"""Positive values with a long upper tail. The scale is mean / shape, and sd / mean is shape**-0.5.

Everything is written in the ratio of a value to the mean, so that no term grows with the shape
only to cancel against another.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inner

_ASYMPTOTIC = 10.0  # the shape from which Stirling's series are exact to about 1e-13
_LEAST_DEVIANCE = 1e-15  # below it, rounding errors are all that is left
_NEWTON_STEPS = 4


def log_kernel(x: Any, mean: float, shape: float) -> Any:
    ratio = x * (1 / mean)
    log_ratio = math.log(ratio)
    return shape * (log_ratio - (ratio - 1)) - log_ratio


def log_normaliser(mean: float, shape: float) -> float:
    if shape < _ASYMPTOTIC:
        return shape * math.log(shape) - shape - math.lgamma(shape) - math.log(mean)
    square = 1 / shape**2
    series = 1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    return 0.5 * math.log(shape / (2 * math.pi)) - series / shape - math.log(mean)


def statistics(x: Any, mean: float, shape: float) -> tuple[Any, Any]:
    """Return the ratio to the mean, and half the deviance."""
    ratio = x * (1 / mean)
    return ratio, (ratio - 1) - math.log(ratio)


def update(averages: Any, mean: float, shape: float) -> tuple[float, float]:
    """Return the best mean, and the best shape about the old mean, which is as good at the top."""
    return mean * averages[0], _shape_with_deviance(max(averages[1], _LEAST_DEVIANCE))


def score(averages: Any, mean: float, shape: float) -> tuple[float, float]:
    return shape * (averages[0] - 1) / mean, _expected_deviance(shape) - averages[1]


def moments(mean: float, shape: float) -> tuple[float, float]:
    return mean, mean**2 / shape


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    return mean, mean**2 / variance


def scipy(mean: Any, shape: Any) -> Any:
    from scipy import stats

    return stats.gamma(shape, scale=mean / shape)


@inner
def _expected_deviance(shape: float) -> float:
    """Return log(shape) - digamma(shape), the mean of half the deviance."""
    raised, steps = shape, 0.0
    while raised < _ASYMPTOTIC:
        raised, steps = raised + 1, steps + 1 / raised
    square = 1 / raised**2
    series = 1 / 12 - square * (1 / 120 - square * (1 / 252 - square * (1 / 240 - square / 132)))
    return steps + math.log(shape / raised) + 0.5 / raised + square * series


@inner
def _shape_with_deviance(deviance: float) -> float:
    """Return the inverse of `_expected_deviance`, which is nearly linear in 1 / shape."""
    shape = (3 + math.sqrt(9 + 12 * deviance)) / (12 * deviance)
    for _ in range(_NEWTON_STEPS):
        expected = _expected_deviance(shape)
        slope = (_expected_deviance(shape / (1 + 1e-6)) - expected) / 1e-6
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
