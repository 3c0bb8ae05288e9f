"""Shares between 0 and 1. The two usual shapes are mean * precision and (1 - mean) * precision."""

import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.special import LOG_ROOT_TWO_PI, digamma_error, stirling_error, trigamma_error

_LEAST_PRECISION = 0.1  # of a start


def log_kernel(x: Any, mean: float, precision: float) -> Any:
    rest = 1 - mean
    share = (mean * precision - 1) * math.log(x * (1 / mean))
    return share + (rest * precision - 1) * math.log((1 - x) * (1 / rest))


def log_normaliser(mean: float, precision: float) -> float:
    rest = 1 - mean
    errors = stirling_error(mean * precision) + stirling_error(rest * precision)
    normal = 0.5 * math.log(precision / (mean * rest)) - LOG_ROOT_TWO_PI
    return normal + stirling_error(precision) - errors


def statistics(x: Any, mean: float, precision: float) -> tuple[Any, Any]:
    rest = 1 - mean
    of_share = math.log(x * (1 / mean)) + digamma_error(mean * precision)
    of_rest = math.log((1 - x) * (1 / rest)) + digamma_error(rest * precision)
    by_precision = mean * of_share + rest * of_rest - digamma_error(precision)
    return precision * (of_share - of_rest), by_precision


def information(mean: float, precision: float) -> tuple[float, ...]:
    rest = 1 - mean
    of_share, of_rest = trigamma_error(mean * precision), trigamma_error(rest * precision)
    return (
        precision / (mean * rest) + precision**2 * (of_share + of_rest),
        precision * (mean * of_share - rest * of_rest),
        mean**2 * of_share + rest**2 * of_rest - trigamma_error(precision),
    )


def moments(mean: float, precision: float) -> tuple[float, float]:
    return mean, mean * (1 - mean) / (1 + precision)


def from_moments(mean: float, variance: float) -> tuple[float, float]:
    return mean, max(mean * (1 - mean) / variance - 1, _LEAST_PRECISION)


def scipy(mean: Any, precision: Any) -> Any:
    from scipy import stats

    return stats.beta(mean * precision, (1 - mean) * precision)


BETA = Distribution(
    name="beta",
    support=Support(low=0, high=1),
    parameters=(Parameter("mean", low=0, high=1), Parameter("precision", low=0, is_spread=True)),
    log_kernel=log_kernel,
    log_normaliser=log_normaliser,
    statistics=statistics,
    information=information,
    moments=moments,
    from_moments=from_moments,
    scipy=scipy,
)
