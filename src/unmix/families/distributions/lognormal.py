"""Positive values whose logarithms are normal, with mean log(median) and sd log_sd."""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.special import LOG_ROOT_TWO_PI

_LEAST_LOG_SD, _MOST_LOG_SD = 1e-14, 12.0  # past the latter, a variance could overflow


def log_kernel(x: Any, median: float, log_sd: float) -> Any:
    deviation = math.log(x * (1 / median))
    return deviation * (deviation * (-0.5 / log_sd**2) - 1)


def log_normaliser(median: float, log_sd: float) -> float:
    return -math.log(median * log_sd) - LOG_ROOT_TWO_PI


def statistics(x: Any, median: float, log_sd: float) -> tuple[Any, Any]:
    deviation = math.log(x * (1 / median))
    return deviation, deviation * deviation


def update(averages: Any, median: float, log_sd: float) -> tuple[float, float]:
    """Return the best median, and the best sd about the old median, which is as good at the top."""
    return median * math.exp(averages[0]), max(math.sqrt(averages[1]), _LEAST_LOG_SD)


def score(averages: Any, median: float, log_sd: float) -> tuple[float, float]:
    return averages[0] / (median * log_sd**2), (averages[1] / log_sd**2 - 1) / log_sd


def moments(median: float, log_sd: float) -> tuple[float, float]:
    square = min(log_sd, _MOST_LOG_SD) ** 2
    mean = median * math.exp(square / 2)
    return mean, mean * mean * math.expm1(square)


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    square = math.log1p(variance / mean**2)
    return mean * math.exp(-square / 2), math.sqrt(square)


def scipy(median: Any, log_sd: Any) -> Any:
    from scipy import stats

    return stats.lognorm(log_sd, scale=median)


LOGNORMAL = Distribution(
    name="lognormal",
    support=Support(low=0),
    parameters=(Parameter("median", low=0), Parameter("log_sd", low=0, is_spread=True)),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    update=update,
    score=score,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
)
