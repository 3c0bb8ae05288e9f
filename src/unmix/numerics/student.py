"""Student t densities in terms of squared distances. Infinite degrees of freedom give a normal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.elementary import log
from unmix.numerics.kernel import inner
from unmix.numerics.packs import load, store

LEAST_DEGREES, MOST_DEGREES = 1.0, 200.0  # that are estimated
FIRST_DEGREES = 4.0  # at which models are first searched
_MOST_LOG = 700.0


@inner
def log_normaliser(d: int, degrees: float) -> float:
    """Return the log-density at the centre of a standard distribution in d dimensions."""
    if degrees == math.inf:
        return -0.5 * d * math.log(2 * math.pi)
    gammas = math.lgamma(0.5 * (degrees + d)) - math.lgamma(0.5 * degrees)
    return gammas - 0.5 * d * math.log(degrees * math.pi)


@inner
def apply_tails(scores: Floats, discounts: Floats, n_packs: int, d: int, degrees: float) -> None:
    """Turn squared distances into -2 log-densities less a constant, and write each row's discount.

    The discount is what EM weighs a row by beside its responsibility: far rows count for less.
    """
    if degrees < math.inf:
        for pack in range(n_packs):
            growth = 1.0 + load(scores, pack) * (1 / degrees)
            store(discounts, pack, (1 + d / degrees) / growth)
            store(scores, pack, (degrees + d) * log(growth))


@inner
def with_tails(square: float, degrees: float) -> tuple[float, float]:
    """Return what `apply_tails` writes, for one value of one column."""
    if degrees == math.inf:
        return square, 1.0
    return (degrees + 1) * math.log1p(square / degrees), (degrees + 1) / (degrees + square)


@inner
def apply_discounts(weights: Floats, discounts: Floats, n_packs: int, degrees: float) -> None:
    """Multiply the weights by the discounts that `apply_tails` wrote."""
    if degrees < math.inf:
        for pack in range(n_packs):
            store(weights, pack, load(weights, pack) * load(discounts, pack))


def squared_reach(sds: float, dimensions: int) -> float:
    """Return the squared distance that is as improbable as `sds` is for one normal value."""

    # The chi-squared tail is about x**(d/2 - 1) exp(-x/2) / (2**(d/2 - 1) gamma(d/2)).
    def log_excess(x: float, d: int) -> float:
        return (d / 2 - 1) * math.log(x / 2) - math.lgamma(d / 2) - math.log1p(-max(d - 2, 0) / x)

    reach = sds**2 + dimensions
    for _ in range(8):
        reach = sds**2 + 2 * (log_excess(reach, dimensions) - log_excess(sds**2, 1))
        reach = max(reach, sds**2 + dimensions - 1)
    return reach


@dataclass(frozen=True)
class LocationScale:
    """Shifted and scaled distributions, with the methods of SciPy's, which take long to import."""

    location: Floats
    scale: Floats
    degrees: Any = math.inf

    def logpdf(self, x: Any) -> Floats:
        from scipy.special import gammaln

        squares, degrees = np.square((x - self.location) / self.scale), self.degrees
        if self._is_normal:
            return log_normaliser(1, math.inf) - np.log(self.scale) - squares / 2
        peak = gammaln((degrees + 1) / 2) - gammaln(degrees / 2) - np.log(degrees * math.pi) / 2
        return peak - np.log(self.scale) - (degrees + 1) / 2 * np.log1p(squares / degrees)

    def cdf(self, x: Any) -> Floats:
        return self._below((x - self.location) / self.scale)

    def sf(self, x: Any) -> Floats:
        return self._below((self.location - x) / self.scale)

    def ppf(self, share: Any) -> Floats:
        return self.location + self.scale * self._score(share)

    def isf(self, share: Any) -> Floats:
        return self.location - self.scale * self._score(share)

    @property
    def _is_normal(self) -> bool:
        return bool(np.isinf(self.degrees).all())

    def _below(self, scores: Floats) -> Floats:
        from scipy.special import ndtr, stdtr

        return ndtr(scores) if self._is_normal else stdtr(self.degrees, scores)

    def _score(self, share: Any) -> Floats:
        from scipy.special import ndtri, stdtrit

        if self._is_normal:
            return ndtri(share)
        return np.where(share == 0, -math.inf, stdtrit(self.degrees, share))  # SciPy gives +inf


@dataclass(frozen=True)
class OnLogScale:
    """The distributions of values whose logarithms have the given ones."""

    logs: LocationScale

    def logpdf(self, x: Any) -> Floats:
        logs = _log(x)
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(logs), self.logs.logpdf(logs) - logs, -np.inf)

    def cdf(self, x: Any) -> Floats:
        return self.logs.cdf(_log(x))

    def sf(self, x: Any) -> Floats:
        return self.logs.sf(_log(x))

    def ppf(self, share: Any) -> Floats:
        return np.exp(np.minimum(self.logs.ppf(share), _MOST_LOG))

    def isf(self, share: Any) -> Floats:
        return np.exp(np.minimum(self.logs.isf(share), _MOST_LOG))


def _log(x: Any) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0))
