"""What a distribution of one column must say about itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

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


@dataclass(frozen=True)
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
    moments : function of (*parameters)
        The mean and the variance.
    from_moments : function of (mean, variance)
        A tuple of parameters that has them, or nearly.
    scipy : function of (*parameters)
        The frozen SciPy distribution, for arrays of parameters too.
    title : str, optional
        Its name in a sentence, if that differs.
    """

    name: str
    support: Support
    parameters: tuple[Parameter, ...]
    log_kernel: Callable[..., Any]
    log_normaliser: Callable[..., float]
    statistics: Callable[..., tuple[Any, ...]]
    update: Callable[..., tuple[float, ...]]
    score: Callable[..., tuple[float, ...]]
    moments: Callable[..., tuple[float, float]]
    from_moments: Callable[[float, float], tuple[float, ...]]
    scipy: Callable[..., Any]
    title: str = ""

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

    def parameters_of(self, means: Floats, variances: Floats) -> Floats:
        """Return parameters, (..., q), that have these moments or the nearest that are in range."""
        low = max(np.nextafter(self.support.low, np.inf), self.support.low + _LEAST_SD)
        inside = np.clip(means, low, np.nextafter(self.support.high, -np.inf))
        moments = np.column_stack([inside.ravel(), np.maximum(variances, _LEAST_SD**2).ravel()])
        found = [self.from_moments(mean, variance) for mean, variance in moments.tolist()]
        return np.reshape(found, (*means.shape, -1))
