"""What the user asked to have fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.distributions.parameters import as_floats
from unmix.errors import InputError
from unmix.families.regression.laws import Laws
from unmix.fitting.request import check_held_weights, held_count, held_entries, holds_any, listed
from unmix.numerics.arrays import Floats

NOISES = ("separate", "shared")
_PARTS = ("weights", "coef", "intercept", "sigma")


@dataclass(frozen=True)
class HeldLaws:
    """Parameters that are not estimated. NaN marks the free ones."""

    weights: Floats
    coef: Floats
    intercept: Floats
    sigma: Floats


@dataclass(frozen=True)
class LawRequest:
    counts: tuple[int, ...] | None  # None: up to a default, and further if the last is the best
    noise: str = "separate"
    intercept: bool = True
    held: HeldLaws | None = None
    starts: tuple[Laws, ...] = ()
    outliers: str = "aside"
    unused: tuple[int, ...] = ()  # predictors whose coefficients stay at zero
    unused_in_gate: tuple[int, ...] = ()

    @property
    def pins_intercept(self) -> bool:
        is_held = self.held is not None and not np.isnan(self.held.intercept).all()
        return is_held or not self.intercept


def check_held(fixed: Any, counts: tuple[int, ...] | None, p: int) -> HeldLaws | None:
    """Read ``{"weights": ..., "coef": ..., "intercept": ..., "sigma": ...}``."""
    if not holds_any(fixed, _PARTS):
        return None
    k = held_count(counts)
    held = HeldLaws(*(held_entries(fixed, key, k, (p,) if key == "coef" else ()) for key in _PARTS))
    check_held_weights(held.weights)
    if (held.sigma <= 0).any():
        raise InputError("A fixed sigma must be above zero.")
    return held


def check_starts(init: Any, p: int) -> tuple[Laws, ...]:
    """Accept a regression fit, one of its alternatives, a dict of parameters, or a list."""
    starts = tuple(
        _read_start(start, p) if isinstance(start, Mapping) else getattr(start, "laws", start)
        for start in listed(init)
    )
    for start in starts:
        if not isinstance(start, Laws):
            raise InputError(
                "init must be a regression fit, a dict with 'coef', or a list of them."
            )
        if start.coef.shape[1] != p:
            raise InputError(f"init has {start.coef.shape[1]} predictors, but the fit has {p}.")
    return starts


def _read_start(start: Mapping[str, Any], p: int) -> Laws:
    if not {"coef", "sigma"} <= set(start) <= set(_PARTS):
        raise InputError(
            "A dict for init needs coef and sigma, and may have intercept and weights."
        )
    coef = np.atleast_1d(as_floats("init['coef']", start["coef"]))
    coef = coef[:, None] if coef.ndim == 1 and p == 1 else np.atleast_2d(coef)
    defaults = {"weights": 1.0, "intercept": 0.0, "sigma": 1.0}
    parts = [as_floats(f"init[{key!r}]", start.get(key, own)) for key, own in defaults.items()]
    if coef.ndim > 2 or any(part.shape not in ((), coef.shape[:1]) for part in parts):
        raise InputError(
            "In init, coef has a row for each component, and the rest one number each."
        )
    weights, intercept, sigma = (np.full(len(coef), part) for part in parts)
    is_finite = all(np.isfinite(part).all() for part in (coef, *parts))
    if not (is_finite and len(coef) and (weights > 0).all() and (sigma > 0).all()):
        raise InputError("In init, every number must be finite, and weights and sigma above zero.")
    return Laws.plain(weights / weights.sum(), coef, intercept, sigma)
