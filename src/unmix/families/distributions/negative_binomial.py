"""Counts that vary more than Poisson's: the variance is mean + dispersion * mean ** 2.

R's size is 1 / dispersion. At the least dispersion, the counts are Poisson's.
"""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.families.distributions.poisson import LEAST_MEAN
from unmix.numerics.special import digamma_error, log1p, stirling_error

LEAST_DISPERSION, MOST_DISPERSION = 1e-9, 1e4


def log_kernel(x: Any, mean: Any, dispersion: float) -> Any:
    size = 1 / dispersion
    rising = (size + x - 0.5) * log1p(x * dispersion) - x + stirling_error(size + x)
    own = x * math.log(mean) - (size + x) * log1p(mean * dispersion)
    return rising + own - math.lgamma(x + 1)


def log_normaliser(mean: float, dispersion: float) -> float:
    return -stirling_error(1 / dispersion)


def statistics(x: Any, mean: Any, dispersion: float) -> tuple[Any, Any]:
    size = 1 / dispersion
    excess = (x - mean) / (size + mean)
    by_size = log1p(excess) - excess + (digamma_error(size) - digamma_error(size + x))
    return excess * (size / mean), by_size * -(size**2)


def information(mean: float, dispersion: float) -> tuple[float, ...]:
    """Return it with the dispersion's entry as it is for a small dispersion."""
    inflation = 1 + dispersion * mean
    return 1 / (mean * inflation), 0.0, 0.5 * (mean / inflation) ** 2


def moments(mean: float, dispersion: float) -> tuple[float, float]:
    return mean, mean * (1 + dispersion * mean)


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    mean = max(mean, LEAST_MEAN)
    return mean, min(max((variance - mean) / mean**2, LEAST_DISPERSION), MOST_DISPERSION)


def scipy(mean: Any, dispersion: Any) -> Any:
    from scipy import stats

    return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))


NEGATIVE_BINOMIAL = Distribution(
    name="negative-binomial",
    title="negative binomial",
    support=Support(low=0, is_discrete=True),
    parameters=(
        Parameter("mean", low=0, limits=(LEAST_MEAN, math.inf)),
        Parameter("dispersion", low=0, is_spread=True, limits=(LEAST_DISPERSION, MOST_DISPERSION)),
    ),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
    cost=5.0,
)
