"""What a query may be, as the user states it."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.data.arguments import as_finite, check_choice, check_count
from unmix.errors import InputError
from unmix.limits import MAX_ALLOWED_ENTRIES, MAX_SETTINGS
from unmix.numerics.arrays import Floats

_FINEST_STEP = 1e-12  # of a range
_FINEST = 100  # the least number of steps in a range that has no levels


class Dials(NamedTuple):
    """The settings of p features: from ``low`` to ``high`` by ``step``, or those ``listed``."""

    low: Floats
    high: Floats
    step: Floats
    listed: Floats | None

    @property
    def rest(self) -> Floats:
        """The setting of a feature that is not active: the nearest to zero."""
        return self.nearest(np.clip(0.0, self.low, self.high))

    def nearest(self, values: Floats) -> Floats:
        """Return the settings that are nearest to some values, of shape (..., p)."""
        if self.listed is not None:
            return self.listed[np.searchsorted((self.listed[1:] + self.listed[:-1]) / 2, values)]
        exact = self.low + np.rint((values - self.low) / self.step) * self.step
        # Twelve digits drop the binary residue of 0.1 + 0.2, which a sheet would show.
        factor = 10.0 ** (12 - np.ceil(np.log10(np.maximum(-self.low, self.high))))
        return np.clip(np.rint(exact * factor) / factor, self.low, self.high) + 0.0


@dataclass(frozen=True)
class QueryLimits:
    """The queries that a bench can run.

    Parameters
    ----------
    low, high : float, or one for each feature
        The range of each feature, in its own units.
    levels : int or list of float, optional
        The number of evenly spaced settings from ``low`` to ``high``, or the settings themselves.
        By default a range is cut into 100 to 1,000 round steps.
    max_active : int, optional
        The most features in one query that are not at rest. A feature rests at zero, or at its
        setting nearest to zero.
    total : float, optional
        What the entries of every query add up to.
    step : float, or one for each feature, optional
        In place of ``levels``: the distance between settings, counted from ``low``.
    """

    low: Any
    high: Any
    levels: Any = None
    max_active: int | None = None
    total: float | None = None
    step: Any = None

    def __post_init__(self) -> None:
        plain = {"low": _numbers("low", self.low), "high": _numbers("high", self.high)}
        if np.ndim(self.levels):
            check_count("The number of levels", np.size(self.levels), least=0, most=MAX_SETTINGS)
            plain["levels"] = _numbers("levels", np.unique(as_finite("levels", self.levels)))
        elif self.levels is not None:
            plain["levels"] = check_count("levels", self.levels, least=2, most=MAX_SETTINGS)
        if self.step is not None:
            plain["step"] = _numbers("step", self.step)
            if self.levels is not None:
                raise InputError("Give either levels or step, not both.")
        if self.max_active is not None:
            plain["max_active"] = check_count("max_active", self.max_active)
        if self.total is not None:
            plain["total"] = _numbers("total", self.total)
            if not isinstance(plain["total"], float):
                raise InputError(f"total must be one number, not {self.total!r}.")
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def dials(self, n_features: int) -> Dials:
        """Return each feature's settings, or refuse limits that leave no queries to choose from."""
        low, high = _each("low", self.low, n_features), _each("high", self.high, n_features)
        if (empty := low >= high).any():
            at = int(empty.argmax())
            raise InputError(f"Feature {at} has low={low[at]:g}, not below high={high[at]:g}.")
        if isinstance(self.levels, tuple):
            dials = _listed_dials(np.array(self.levels), low, high)
        elif self.step is not None:
            dials = _stepped_dials(low, high, _each("step", self.step, n_features))
        elif self.levels:
            dials = Dials(low, high, (high - low) / (self.levels - 1), None)
        else:
            step = _round_step(high - low)
            dials = Dials(low, high, step, None)
        return dials if self.total is None else self._sharing(dials, self.total)

    def _sharing(self, dials: Dials, total: float) -> Dials:
        """Return dials with one step, in which the total can be dealt out."""
        low, high, step, listed = dials
        spare = total - low.sum()
        largest = np.sort(high - low)[::-1][: self.max_active]
        if self.max_active and low.min() < 0:
            raise InputError("With both total and max_active, low cannot be negative.")
        if not 0 < spare <= largest.sum() * (1 + 1e-12) or spare >= (high - low).sum():
            raise InputError(
                f"total is {total:g}, but these limits leave a choice of queries only for totals "
                f"between {low.sum():g} and {low.sum() + largest.sum():g}."
            )
        if self.levels is None and self.step is None:
            finest = min(step.min(), _round_step(spare))
            step = np.full(len(low), spare / np.rint(spare / finest))
        n_steps = spare / step[0]
        if listed is not None or np.ptp(step) > 1e-9 * step[0] or not _is_whole(n_steps):
            raise InputError(
                "With a total, the levels of every feature must be one step apart, and the total "
                "must be a sum of levels."
            )
        return Dials(low, np.minimum(high, low + spare), step, None)


# A name, limits, or the allowed queries themselves.
Limit = str | QueryLimits | tuple[tuple[float, ...], ...]


def check_limit(queries: Any, n_features: int) -> Limit:
    """Return the option ``queries`` as a plain value. A journal holds `QueryLimits` as a dict."""
    if isinstance(queries, str):
        return check_choice("queries", queries, NAMED)
    if isinstance(queries, dict | QueryLimits):
        stated = QueryLimits(**queries) if isinstance(queries, dict) else queries
        stated.dials(n_features)
        return stated
    if isinstance(queries, Sized) and len(queries) * n_features > MAX_ALLOWED_ENTRIES:
        raise InputError(
            f"{len(queries):,} allowed queries of {n_features:,} features are above the limit of "
            f"{MAX_ALLOWED_ENTRIES:,} entries. Give a sample of them, or QueryLimits."
        )
    allowed = as_finite("queries", queries)
    if allowed.ndim != 2 or allowed.shape[1] != n_features or not len(allowed):
        raise InputError(
            f"queries must be a name, QueryLimits, or allowed queries as rows of {n_features:,} "
            f"numbers, not an array of shape {allowed.shape}."
        )
    if (fixed := np.ptp(allowed, axis=0) == 0).any():
        raise InputError(
            f"Feature {fixed.argmax()} is the same in every allowed query, so nothing can be "
            "learnt of it. Leave it out."
        )
    return tuple(map(tuple, allowed.tolist()))


def _round_step(widths: Floats) -> Floats:
    return 10.0 ** np.floor(np.log10(widths / _FINEST) + 1e-9)


def _stepped_dials(low: Floats, high: Floats, step: Floats) -> Dials:
    if (unusable := (step <= 0) | (step > (high - low) * (1 + 1e-9))).any():
        raise InputError(f"The step of feature {unusable.argmax()} must lie within its range.")
    if (too_fine := step < _FINEST_STEP * (high - low)).any():
        raise InputError(
            f"The step of feature {too_fine.argmax()} is under {_FINEST_STEP:g} of its range, "
            "which is finer than a query is written."
        )
    last = low + np.floor((high - low) / step + 1e-9) * step
    return Dials(low, Dials(low, high, step, None).nearest(last), step, None)


def _listed_dials(levels: Floats, low: Floats, high: Floats) -> Dials:
    if len(levels) < 2 or levels[0] < low.max() or levels[-1] > high.min():
        raise InputError("levels must hold two or more settings, all within every feature's range.")
    gaps, ones = np.diff(levels), np.ones(len(low))
    is_even = np.ptp(gaps) <= 1e-9 * gaps[0]
    return Dials(levels[0] * ones, levels[-1] * ones, gaps[0] * ones, None if is_even else levels)


def _numbers(name: str, given: Any) -> Any:
    values = as_finite(name, given)
    if values.ndim > 1:
        raise InputError(f"{name} must be a number or a flat list, not of shape {values.shape}.")
    return tuple(values.tolist()) if np.ndim(given) else values.item()


def _each(name: str, values: Any, n_features: int) -> Floats:
    if isinstance(values, tuple) and len(values) != n_features:
        raise InputError(f"{name} has {len(values):,} values for {n_features:,} features.")
    return np.full(n_features, values, dtype=np.float64)


def _is_whole(number: float) -> bool:
    return abs(number - round(number)) < 1e-6


NAMED = {"norm": None, "box": QueryLimits(-1, 1), "binary": QueryLimits(0, 1, levels=2)}
