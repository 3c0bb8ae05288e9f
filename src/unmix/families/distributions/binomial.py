"""Successes in a known number of trials, each with the component's own probability."""

import functools
import math
from typing import Any

from unmix.families.distributions.distribution import Distribution, Parameter, Support
from unmix.numerics.kernel import inline

NAME = "binomial"
LEAST_PROBABILITY = 1e-12  # a group that always fails has no maximum above zero


@inline
def log_probability(successes: Any, trials: Any, probability: Any) -> Any:
    failures = trials - successes
    ways = math.lgamma(trials + 1) - math.lgamma(successes + 1) - math.lgamma(failures + 1)
    return ways + successes * math.log(probability) + failures * math.log(1 - probability)


@inline
def _inside(probability: float) -> float:
    return min(max(probability, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)


@functools.cache
def binomial(trials: int) -> Distribution:
    """Return the distribution of the successes in so many trials."""

    def update(averages: Any, probability: float) -> tuple[float]:
        return (_inside(probability + averages[0] / trials),)

    def score(averages: Any, probability: float) -> tuple[float]:
        move = _inside(probability + averages[0] / trials) - probability  # none at either end
        return (trials * move / (probability * (1 - probability)),)

    def moments(probability: float) -> tuple[float, float]:
        return trials * probability, trials * probability * (1 - probability)

    def scipy(probability: Any) -> Any:
        from scipy import stats

        return stats.binom(trials, probability)

    return Distribution(
        name=NAME,
        support=Support(low=0, high=trials, is_discrete=True),
        parameters=(Parameter("probability", low=0, high=1),),
        log_kernel=lambda x, probability: log_probability(x, trials, probability),
        log_normaliser=lambda probability: 0.0,
        statistics=lambda x, probability: (x - trials * probability,),
        update=update,
        score=score,
        moments=moments,
        from_moments=lambda mean, variance: (_inside(mean / trials),),
        scipy=scipy,
        cost=2.0,
        made_by=(binomial, (trials,)),
    )
