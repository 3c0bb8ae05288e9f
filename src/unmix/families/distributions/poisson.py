"""Counts of independent events. The variance equals the mean."""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support

LEAST_MEAN = 1e-12  # a group of nothing but zeros has no maximum above zero


def log_kernel(x: Any, mean: float) -> Any:
    return x * math.log(mean) - math.lgamma(x + 1)


def log_normaliser(mean: float) -> float:
    return -mean


def statistics(x: Any, mean: float) -> tuple[Any]:
    return (x - mean,)


def update(averages: Any, mean: float) -> tuple[float]:
    return (max(mean + averages[0], LEAST_MEAN),)


def score(averages: Any, mean: float) -> tuple[float]:
    return (max(averages[0], LEAST_MEAN - mean) / mean,)  # which vanishes at the least mean


def moments(mean: float) -> tuple[float, float]:
    return mean, mean


def from_moments(mean: float, variance: float) -> tuple[float]:
    return (max(mean, LEAST_MEAN),)


def scipy(mean: Any) -> Any:
    from scipy import stats

    return stats.poisson(mean)


POISSON = Distribution(
    name="poisson",
    title="Poisson",
    support=Support(low=0, is_discrete=True),
    parameters=(Parameter("mean", low=0),),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    update=update,
    score=score,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
)
