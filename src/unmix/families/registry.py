"""The families of `unmix.fit`, by name."""

import functools
from collections.abc import Callable
from typing import Any

from unmix.advice import spell
from unmix.data.arguments import check_count
from unmix.errors import InputError
from unmix.families.distributions import binomial
from unmix.families.distributions.beta import BETA
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.family import DistributionFamily
from unmix.families.distributions.gamma import GAMMA
from unmix.families.distributions.lognormal import LOGNORMAL
from unmix.families.distributions.negative_binomial import NEGATIVE_BINOMIAL
from unmix.families.distributions.poisson import POISSON
from unmix.families.distributions.skew_normal import SKEW_NORMAL
from unmix.families.distributions.skew_t import SKEW_T
from unmix.families.distributions.weibull import WEIBULL
from unmix.families.gaussian import shaped
from unmix.families.gaussian.family import Gaussian
from unmix.families.measured import MeasuredFamily

DISTRIBUTIONS = {
    own.name: own
    for own in (SKEW_NORMAL, SKEW_T, LOGNORMAL, GAMMA, WEIBULL, BETA, POISSON, NEGATIVE_BINOMIAL)
}

_SHAPES = {name: shape for shape, name in shaped.NAMES.items()}
_RESERVED = (*_SHAPES, *DISTRIBUTIONS, binomial.NAME, "regression", "independent", "categorical")


def register_distribution(distribution: Distribution) -> None:
    """Let ``family=`` name a distribution of your own, in this process.

    Parameters
    ----------
    distribution : Distribution
        It replaces any that you registered under the same name. Register it again before loading
        a saved fit of it.

    Raises
    ------
    InputError
        If the name is one of unmix's own.
    """
    if not isinstance(distribution, Distribution):
        raise InputError(f"Expected an unmix.Distribution, not {type(distribution).__name__}.")
    if distribution.name.lower() in _RESERVED:
        raise InputError(f"The name {distribution.name!r} is taken by one of unmix's own families.")
    DISTRIBUTIONS[distribution.name.lower()] = distribution


def known_names() -> list[str]:
    return list(dict.fromkeys([*_SHAPES, *DISTRIBUTIONS, binomial.NAME]))


def is_known(name: str) -> bool:
    return name.lower() in known_names()


def distribution_named(name: Any, trials: Any = None) -> Distribution | None:
    """Return the distribution of one column that has this name, if there is one."""
    if not (isinstance(name, str) and is_known(name)):
        return None
    own = family_named(name, "full", 1, trials=trials if name.lower() == binomial.NAME else None)
    return getattr(own, "distribution", None)


def is_for_one_column(name: Any) -> bool:
    """Return whether a family has no form in which several columns are correlated."""
    return isinstance(name, str) and is_known(name) and name.lower() not in _SHAPES


def family_named(name: Any, covariance: Any, n_columns: int, **options: Any) -> MeasuredFamily:
    """Return the family that ``family=`` and ``covariance=`` ask for, for so many columns."""
    return family_finder(name, covariance, **options)(n_columns)


def family_finder(
    name: Any, covariance: Any, trials: Any = None, logs: Any = None
) -> Callable[[int], MeasuredFamily]:
    """Return `family_named` as a function of the columns, which needs no registry on a worker.

    `logs` are the columns on a log scale, if not all are.
    """
    if name is not None and not (isinstance(name, str) and is_known(name)):
        raise InputError(
            f"family must be one of {', '.join(map(repr, known_names()))}, not {name!r}. "
            "A distribution of your own must be registered first."
        )
    name = (name or (Gaussian.name if trials is None else binomial.NAME)).lower()
    if (name == binomial.NAME) != (trials is not None):
        raise InputError(f"{spell(family=binomial.NAME)} and {spell(trials=...)} go together.")
    if trials is not None:
        distribution: Any = binomial.binomial(check_count("trials", trials, least=1))
        return functools.partial(_family, name, distribution, covariance, logs)
    return functools.partial(_family, name, DISTRIBUTIONS.get(name), covariance, logs)


def _family(
    name: str, distribution: Distribution | None, covariance: Any, logs: Any, n_columns: int
) -> MeasuredFamily:
    if distribution and (n_columns == 1 or name not in _SHAPES):
        return DistributionFamily.of(distribution, covariance, n_columns)
    has_tails, is_logged = _SHAPES[name]
    logs = range(n_columns * is_logged) if logs is None else logs
    return shaped.Shaped.like(Gaussian.of(covariance, n_columns), has_tails, logs)
