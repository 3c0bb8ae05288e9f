"""The families of `unmix.fit`, by name."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.arguments import check_choice, check_count
from unmix.data.observations import Observations
from unmix.engine.criteria import CRITERIA
from unmix.errors import InputError
from unmix.families.distributions import binomial
from unmix.families.distributions.beta import BETA
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.family import DistributionFamily
from unmix.families.distributions.flat_topped import FLAT_TOPPED
from unmix.families.distributions.gamma import GAMMA
from unmix.families.distributions.lognormal import LOGNORMAL
from unmix.families.distributions.negative_binomial import NEGATIVE_BINOMIAL
from unmix.families.distributions.poisson import POISSON
from unmix.families.distributions.skew_normal import SKEW_NORMAL
from unmix.families.distributions.skew_t import SKEW_T
from unmix.families.distributions.weibull import WEIBULL
from unmix.families.family import Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted_shaped import NAMES
from unmix.families.gaussian.shaped import Shaped
from unmix.families.measured import MeasuredFamily
from unmix.families.options import listed
from unmix.limits import MAX_TRIALS

DISTRIBUTIONS = {
    own.name: own
    for own in (
        *(SKEW_NORMAL, SKEW_T, FLAT_TOPPED),
        *(LOGNORMAL, GAMMA, WEIBULL, BETA, POISSON, NEGATIVE_BINOMIAL),
    )
}

_SHAPES = {name: shape for shape, name in NAMES.items()}
_RESERVED = (
    *(*_SHAPES, *DISTRIBUTIONS, binomial.NAME),
    *("regression", "independent", "log-independent", "categorical"),
)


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
    if np.ndim(trials) or isinstance(trials, str):
        raise InputError(
            f"In a fit, {spell(trials=...)} is one number. Where it differs by row, regress the "
            f"successes on 1, with {spell(family=binomial.NAME)} and {spell(trials=...)}."
        )
    if trials is not None:
        distribution: Any = binomial.binomial(check_count("trials", trials, most=MAX_TRIALS))
        return functools.partial(_family, name, distribution, covariance, logs)
    return functools.partial(_family, name, DISTRIBUTIONS.get(name), covariance, logs)


def check_criterion(name: Any) -> str | None:
    return None if name is None else check_choice("criterion", str(name).lower(), CRITERIA)


@dataclass(frozen=True)
class FamilyOptions:
    """What ``family=`` and its companions ask for, whatever the columns. It may go to a worker."""

    finders: tuple[Callable[[int], MeasuredFamily], ...]
    is_open: bool  # nothing was named, so the family is chosen
    criterion: str | None

    @classmethod
    def of(cls, family: Any, covariance: Any, trials: Any, criterion: Any) -> Self:
        criterion = check_criterion(criterion)
        if not (names := listed(family) if family is not None else [None]):
            raise InputError("family is an empty list. Name a family, or leave it out.")
        counted = [trials if len(names) == 1 or name == binomial.NAME else None for name in names]
        finders = map(family_finder, names, [covariance] * len(names), counted)
        return cls(
            tuple(finders), all(own is None for own in (family, covariance, trials)), criterion
        )

    def request(
        self,
        n_columns: int,
        counts: Any,
        outliers: str,
        data: Observations | None = None,
        fixed: Any = None,
        init: Any = None,
    ) -> Request:
        """Return the request. Of a list of families, it keeps those that could give the data."""
        families = [finder(n_columns) for finder in self.finders]
        if len(families) > 1 and (fixed or init is not None):
            raise InputError(f"{spell(fixed=...)} and {spell(init=...)} need one named family.")
        if len(families) > 1 and data is not None:
            families = [own for own in families if not own.are_impossible(data).any()] or families
        first, *others = sorted(families, key=lambda own: not own.reads_ties)
        is_plain = not fixed and init is None and outliers in ("aside", "keep")
        return replace(
            first.request(counts, outliers, fixed, init, n_columns),
            criterion=self.criterion,
            has_open_family=self.is_open and is_plain,
            other_families=tuple(others),
        )


def _family(
    name: str, distribution: Distribution | None, covariance: Any, logs: Any, n_columns: int
) -> MeasuredFamily:
    if distribution and (n_columns == 1 or name not in _SHAPES):
        return DistributionFamily.of(distribution, covariance, n_columns)
    has_tails, is_logged = _SHAPES[name]
    logs = range(n_columns * is_logged) if logs is None else logs
    return Shaped.like(Gaussian.of(covariance, n_columns), has_tails, logs)
