"""Lifetimes and strengths: (x / scale) ** shape is exponential. A large shape skews to the left."""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inner
from unmix.numerics.special import where_less

_LOG_VARIANCE = math.pi**2 / 6  # of an exponential value
_LOG_MEAN = 1 - 0.5772156649015329  # of one weighted by itself: 1 less Euler's constant
_MOST_EXPONENT = 300.0  # so that sums over rows stay finite
_LEAST_SHAPE, _NARROW_SHAPE = 0.05, 1e5


def log_kernel(x: Any, scale: float, shape: float) -> Any:
    log_ratio = math.log(x * (1 / scale))
    return (shape - 1) * log_ratio - _exponential(shape * log_ratio)


def log_normaliser(scale: float, shape: float) -> float:
    return math.log(shape / scale)


def statistics(x: Any, scale: float, shape: float) -> tuple[Any, Any]:
    log_ratio = math.log(x * (1 / scale))
    excess = _exponential(shape * log_ratio) - 1
    return excess * (shape / scale), 1 / shape - excess * log_ratio


def information(scale: float, shape: float) -> tuple[float, ...]:
    return (shape / scale) ** 2, -_LOG_MEAN / scale, (_LOG_VARIANCE + _LOG_MEAN**2) / shape**2


def moments(scale: float, shape: float) -> tuple[float, float]:
    mean = scale * math.gamma(1 + 1 / shape)
    return mean, mean * mean * math.expm1(_log_second_moment(shape))


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    wanted = math.log1p(variance / mean**2)
    shape = math.sqrt(_LOG_VARIANCE / wanted)
    for _ in range(12):  # the moment falls as a power of the shape, between 1 and 2
        shape = max(shape * (_log_second_moment(shape) / wanted) ** 0.55, _LEAST_SHAPE)
    return mean / math.gamma(1 + 1 / shape), shape


def scipy(scale: Any, shape: Any) -> Any:
    from scipy import stats

    return stats.weibull_min(shape, scale=scale)


@inner
def _exponential(exponent: Any) -> Any:
    return math.exp(where_less(exponent, _MOST_EXPONENT, exponent, _MOST_EXPONENT))


@inner
def _log_second_moment(shape: float) -> float:
    """Return the logarithm of the mean square over the squared mean."""
    if shape > _NARROW_SHAPE:
        return _LOG_VARIANCE / shape**2
    return math.lgamma(1 + 2 / shape) - 2 * math.lgamma(1 + 1 / shape)


WEIBULL = Distribution(
    name="weibull",
    title="Weibull",
    support=Support(low=0),
    parameters=(
        Parameter("scale", low=0),
        Parameter("shape", low=0, is_spread=True, limits=(_LEAST_SHAPE, math.inf)),
    ),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
)
