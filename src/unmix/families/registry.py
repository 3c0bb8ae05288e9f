"""The families of `unmix.fit`, by name."""

import functools
from collections.abc import Callable
from typing import Any

from unmix.errors import InputError
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.family import DistributionFamily
from unmix.families.distributions.gamma import GAMMA
from unmix.families.distributions.poisson import POISSON
from unmix.families.gaussian.family import Gaussian
from unmix.families.measured import MeasuredFamily

DISTRIBUTIONS = {distribution.name: distribution for distribution in (GAMMA, POISSON)}

_RESERVED = (Gaussian.name, "regression", *DISTRIBUTIONS)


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


def is_known(name: str) -> bool:
    return name.lower() in (Gaussian.name, *DISTRIBUTIONS)


def family_named(name: Any, covariance: Any, n_columns: int) -> MeasuredFamily:
    """Return the family that ``family=`` and ``covariance=`` ask for, for so many columns."""
    return family_finder(name, covariance)(n_columns)


def family_finder(name: Any, covariance: Any) -> Callable[[int], MeasuredFamily]:
    """Return `family_named` as a function of the columns, which needs no registry on a worker."""
    if name is not None and not (isinstance(name, str) and is_known(name)):
        known = ", ".join(map(repr, [Gaussian.name, *DISTRIBUTIONS]))
        raise InputError(
            f"family must be one of {known}, not {name!r}. "
            "A distribution of your own must be registered first."
        )
    if name is None or name.lower() == Gaussian.name:
        return functools.partial(Gaussian.of, covariance)
    return functools.partial(DistributionFamily.of, DISTRIBUTIONS[name.lower()], covariance)
