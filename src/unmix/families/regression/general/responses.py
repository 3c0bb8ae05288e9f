"""The families of `unmix.regress`, each made from a distribution's own functions."""

import math
from typing import Any

import numpy as np

from unmix.families.distributions import binomial, gamma, negative_binomial, poisson
from unmix.families.distributions.distribution import Distribution, Support
from unmix.families.distributions.skew_normal import SKEW_NORMAL
from unmix.families.distributions.skew_t import SKEW_T
from unmix.families.regression.general.flat_topped import FLAT_TOPPED
from unmix.families.regression.general.noise import GAUSSIAN, STUDENT
from unmix.families.regression.general.response import FARTHEST, IDENTITY, LOG, LOGIT, Response
from unmix.numerics.kernel import inline
from unmix.numerics.packs import if_less
from unmix.numerics.special import trigamma_error

_FARTHEST_LOG, _FARTHEST_ODDS = FARTHEST[LOG], FARTHEST[LOGIT]


def _with_identity_link(own: Distribution) -> Response:
    """Return the response of a distribution whose statistics are its scores, as noise."""
    log_kernel, log_normaliser, statistics = own.log_kernel, own.log_normaliser, own.statistics
    information: Any = own.information

    def curvatures(y: Any, eta: Any, extra: Any, *shapes: float) -> Any:
        triangle = information(0.0, *shapes)
        return triangle[0], triangle[2], triangle[5], triangle[-1]

    def log_density(y: Any, eta: Any, extra: Any, *shapes: float) -> Any:
        return log_kernel(y - eta, 0.0, *shapes) + log_normaliser(0.0, *shapes)

    def first_shapes(mean: float, variance: float, skew: float) -> tuple[float, ...]:
        return tuple(own.parameters_of(np.zeros(1), np.array([variance]), skew)[0, 1:])

    return _response_of(
        own,
        link=IDENTITY,
        log_density=log_density,
        slopes=lambda y, eta, extra, *shapes: statistics(y - eta, 0.0, *shapes),
        curvatures=curvatures,
        helpers=(log_kernel, log_normaliser, statistics, information),
        is_even=True,
        spread_power=2,
        edge=1,
        first_shapes=first_shapes,
        shift=lambda *shapes: own.moments(0.0, *shapes)[0],
    )


def _with_log_link(own: Distribution, shape_slopes: Any, shape_curvatures: Any, **more: Any) -> Any:
    """Return the response of an exponential family, whose first parameter is its mean."""
    log_kernel, log_normaliser, moments = own.log_kernel, own.log_normaliser, own.moments

    def log_density(y: Any, eta: Any, extra: Any, *shapes: float) -> Any:
        mean = _exp(eta, _FARTHEST_LOG)
        return log_kernel(y, mean, *shapes) + log_normaliser(mean, *shapes)

    def slopes(y: Any, eta: Any, extra: Any, *shapes: float) -> Any:
        mean, variance = moments(_exp(eta, _FARTHEST_LOG), *shapes)
        return ((y - mean) * (mean / variance),) + shape_slopes(y, mean, *shapes)  # noqa: RUF005

    def curvatures(y: Any, eta: Any, extra: Any, *shapes: float) -> Any:
        mean, variance = moments(_exp(eta, _FARTHEST_LOG), *shapes)
        return (mean * (mean / variance),) + shape_curvatures(mean, *shapes)  # noqa: RUF005

    helpers = log_kernel, log_normaliser, moments, own.statistics, own.information or own.score
    return _response_of(
        own,
        link=LOG,
        log_density=log_density,
        slopes=slopes,
        curvatures=curvatures,
        helpers=(*helpers, shape_slopes, shape_curvatures),
        first_shapes=lambda mean, variance, skew: own.from_moments(mean, variance)[1:],
        **more,
    )


def _response_of(own: Distribution, **fields: Any) -> Response:
    return Response(
        name=own.name,
        title=own.title or own.name,
        support=own.support,
        shapes=own.parameters[1:],
        cost=own.cost,
        scipy=lambda centre, trials, *shapes: own.scipy(centre, *shapes),
        **fields,
    )


@inline
def _exp(eta: Any, farthest: float) -> Any:
    return math.exp(if_less(eta, -farthest, -farthest, if_less(eta, farthest, eta, farthest)))


@inline
def _probability(eta: Any) -> Any:
    return 1 / (1 + _exp(-eta, _FARTHEST_ODDS))


def _binomial_scipy(probability: Any, trials: Any) -> Any:
    from scipy import stats

    return stats.binom(trials, probability)


BINOMIAL = Response(
    name=binomial.NAME,
    title=binomial.NAME,
    link=LOGIT,
    support=Support(low=0, is_discrete=True),
    shapes=(),
    log_density=lambda y, eta, trials: binomial.log_probability(y, trials, _probability(eta)),
    # The slope must vanish where the likelihood is level, or separated laws would climb for ever.
    slopes=lambda y, eta, trials: (y - trials / (1 + _exp(-eta, _FARTHEST_LOG)),),
    curvatures=lambda y, eta, trials: (trials * _probability(eta) * (1 - _probability(eta)),),
    cost=2.0,
    first_shapes=lambda mean, variance, skew: (),
    scipy=_binomial_scipy,
)
POISSON = _with_log_link(poisson.POISSON, lambda y, mean: (), lambda mean: ())
NEGATIVE_BINOMIAL = _with_log_link(
    negative_binomial.NEGATIVE_BINOMIAL,
    lambda y, mean, dispersion: negative_binomial.statistics(y, mean, dispersion)[1:],
    lambda mean, dispersion: (negative_binomial.information(mean, dispersion)[2],),
)
GAMMA = _with_log_link(
    gamma.GAMMA,
    lambda y, mean, shape: gamma.score(gamma.statistics(y, mean, shape), mean, shape)[1:],
    lambda mean, shape: (0 * mean + trigamma_error(shape),),
    spread_power=-1,
)
RESPONSES = {
    response.name: response
    for response in (
        *(GAUSSIAN, STUDENT, _with_identity_link(SKEW_NORMAL), _with_identity_link(SKEW_T)),
        *(FLAT_TOPPED, POISSON, NEGATIVE_BINOMIAL, GAMMA, BINOMIAL),
    )
}
