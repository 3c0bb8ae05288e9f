"""What a distribution of one column must say about itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats

_LEAST_SD = 1e-100  # that can be squared and divided by


class Support(NamedTuple):
    """The values between two ends. Whole numbers include the ends, and real ones do not."""

    low: float = -math.inf
    high: float = math.inf
    is_discrete: bool = False

    def contains(self, values: Floats) -> Bools:
        """Return which values are in the support."""
        low, high = self.outer_ends
        is_between = (values > low) & (values < high)
        return is_between & (values == np.rint(values)) if self.is_discrete else is_between

    def describe(self) -> str:
        """Return the values in words, such as "whole numbers from 0"."""
        words = ["whole numbers" if self.is_discrete else "values"]
        if self.low > -math.inf:
            words.append(f"{'from' if self.is_discrete else 'above'} {self.low:g}")
        if self.high < math.inf:
            words.append(f"{'up to' if self.is_discrete else 'below'} {self.high:g}")
        return " ".join(words)

    @property
    def outer_ends(self) -> tuple[float, float]:
        """The ends of the stretch that the values cover, each whole number reaching halfway on."""
        margin = 0.5 if self.is_discrete else 0.0
        return float(self.low - margin), float(self.high + margin)


class Parameter(NamedTuple):
    """One parameter of a component, which lies strictly between two ends."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    is_spread: bool = False  # covariance="tied" gives it one value for all components
    is_shared: bool = False  # it has one value for all, whatever the covariance
    limits: tuple[float, float] = (-math.inf, math.inf)  # at which a scoring step stops
    starts: tuple[float, float] | None = None  # where starts lie, if the moments leave it open


def _averages_themselves(averages: Any, *parameters: float) -> Any:
    return averages


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """A distribution of one column, from which `unmix.fit` can make a mixture.

    Every function takes the parameters last, in their order. All but `scipy` are compiled by numba,
    so use `math`. Where a function takes x it gets 16 values as one: they allow arithmetic, and
    `math.log`, `exp`, `sqrt`, `fabs` and `lgamma`, but no `if`.

    Attributes
    ----------
    name : str
        What ``family=`` calls it.
    support : Support
    parameters : tuple of Parameter
    log_kernel : function of (x, *parameters)
        The terms of the log-density that involve x.
    log_normaliser : function of (*parameters)
        The rest of it.
    statistics : function of (x, *parameters)
        A tuple with one term for each parameter. Their weighted averages over a component's rows
        are all that `update` and `score` see. A spread's is averaged over all rows if it is tied.
    update : function of (averages, *parameters)
        A tuple of new parameters, at which those rows are no less likely: an M-step.
    score : function of (averages, *parameters)
        A tuple: the average derivative of the log-density in each parameter.
    information : function of (*parameters)
        In place of `update` and `score`, where the statistics are the log-density's derivatives:
        about their covariance matrix, as a tuple of its lower triangle, row by row. Spreads and
        shared parameters must then come last.
    moments : function of (*parameters)
        The mean and the variance.
    from_moments : function of (mean, variance, *shapes)
        A tuple of parameters that has them, or nearly. The shapes are the parameters that have
        `starts`, which come last.
    scipy : function of (*parameters)
        The frozen SciPy distribution, for arrays of parameters too.
    title : str, optional
        Its name in a sentence, if that differs.
    cost : float, optional
        About how many times longer a row takes than a gamma's. A costly one is searched less.
    """

    name: str
    support: Support
    parameters: tuple[Parameter, ...]
    log_kernel: Callable[..., Any]
    log_normaliser: Callable[..., float]
    statistics: Callable[..., tuple[Any, ...]]
    update: Callable[..., tuple[float, ...]] | None = None
    score: Callable[..., tuple[float, ...]] = _averages_themselves
    information: Callable[..., tuple[float, ...]] | None = None
    moments: Callable[..., tuple[float, float]]
    from_moments: Callable[..., tuple[float, ...]]
    scipy: Callable[..., Any]
    title: str = ""
    cost: float = 1.0
    made_by: tuple[Callable[..., Any], tuple[Any, ...]] | None = None  # if it is made of closures

    def __post_init__(self) -> None:
        if (self.update is None) == (self.information is None):
            raise InputError(f"The distribution {self.name!r} needs either update or information.")

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Return how a worker gets it. Closures cannot be sent, so they are made again there."""
        return self.made_by or super().__reduce_ex__(protocol)

    @property
    def n_shapes(self) -> int:
        """How many parameters the mean and the variance leave open."""
        return sum(parameter.starts is not None for parameter in self.parameters)

    @property
    def has_spread(self) -> bool:
        """Whether a component's variance is free of its mean."""
        return any(parameter.is_spread for parameter in self.parameters)

    def by_name(self, parameters: Floats) -> dict[str, Floats]:
        """Return parameters of shape (..., q) as an array for each name."""
        return {own.name: parameters[..., place] for place, own in enumerate(self.parameters)}

    def frozen(self, parameters: Floats) -> Any:
        """Return SciPy's distribution for parameters of shape (..., q)."""
        return self.scipy(*np.moveaxis(parameters, -1, 0))

    def moments_of(self, parameters: Floats) -> Floats:
        """Return the means and the variances, (2, ...), of parameters of shape (..., q)."""
        flat = parameters.reshape(-1, len(self.parameters))
        moments = np.reshape([self.moments(*own) for own in flat.tolist()], (-1, 2))
        return moments.T.reshape(2, *parameters.shape[:-1])

    def parameters_of(self, means: Floats, variances: Floats, skews: Any = 1.0) -> Floats:
        """Return parameters, (..., q), that have these moments or the nearest that are in range.

        Any shapes are put to the side of their starts that the sign of the `skews` points to.
        """
        low = max(np.nextafter(self.support.low, np.inf), self.support.low + _LEAST_SD)
        inside = np.clip(means, low, np.nextafter(self.support.high, -np.inf))
        sides = np.broadcast_to(np.where(np.less(skews, 0), 0.25, 0.75), means.shape).ravel()
        shapes = [np.interp(sides, (0, 1), own.starts) for own in self.parameters if own.starts]
        given = [inside.ravel(), np.maximum(variances, _LEAST_SD**2).ravel(), *shapes]
        found = [self.from_moments(*own) for own in np.column_stack(given).tolist()]
        return np.reshape(found, (*means.shape, -1))
