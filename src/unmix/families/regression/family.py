"""The regression family's options: noise, intercept, fixed values and starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.family import Family, Request
from unmix.families.options import check_start_counts, listed, read_fixed
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.units import RegressionUnits
from unmix.mixing.fitted import Mixing
from unmix.mixtures.parameters import as_floats
from unmix.numerics.arrays import Floats

NOISES = ("separate", "shared")


@dataclass(frozen=True, kw_only=True)
class Regression(Family):
    """Its one variant is the kind of noise."""

    intercept: bool = True
    is_sparse: bool = False
    unused: tuple[int, ...] = ()  # predictors whose coefficients stay at zero
    least_step: float | None = None  # of the response, in place of the one that the data show

    name = "regression"
    variant_noun = "noise"
    noun = "law"
    usual_counts = range(1, 6)
    leaner = "sparse", True

    def check_room(self, data: Observations, request: Request, least: int, enough: int) -> int:
        free = np.ones((1, data.x.shape[1] + 1), dtype=bool)
        if request.fixed:
            free = np.isnan(np.column_stack([request.fixed["coef"], request.fixed["intercept"]]))
        free[:, list(self.unused)] = False
        free[:, -1] &= self.intercept
        size = int(free.sum(axis=1).min())
        if min(len(data) + 1, data.total_weight) <= least * max(size, 1):
            advice = f"Use {spell(sparse=True)} instead" if data.x.shape[1] > 3 else "Add rows"
            fewer = ", or ask for fewer components" if least > 1 else ""
            raise InputError(
                f"There are only n={len(data)} usable rows, too few for k={least} components with "
                f"{size} coefficients each. {advice}{fewer}."
            )
        return len(data) // max(size, 1)

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedLaws:
        coef, intercept, sigma = (arrays[name] for name in FittedLaws.by_component)
        return FittedLaws(mixing=mixing, coef=coef, intercept=intercept, sigma=sigma)

    def units(self, data: Observations, request: Request) -> RegressionUnits:
        return RegressionUnits.of(data, request)

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, p: int) -> Request:
        """Return the request for this family, from the user's other options, for p predictors."""
        arrays = read_fixed(fixed, counts, {"coef": (p,), "intercept": (), "sigma": ()})
        starts = tuple(_read_start(start, p) for start in listed(init))
        if self.is_sparse and (arrays or starts):
            raise InputError(
                f"{spell(sparse=True)} chooses its own predictors, so takes no "
                f"{spell(fixed=...)} or {spell(init=...)}."
            )
        check_start_counts(starts, counts)
        if arrays:
            if (arrays["sigma"] <= 0).any():
                raise InputError("A fixed sigma must be above zero.")
            if self.variants == ("shared",) and len(np.unique(arrays["sigma"])) > 1:
                raise InputError(
                    f"With {spell(noise='shared')} fix one sigma for every component, or none."
                )
            if not self.intercept and np.nan_to_num(arrays["intercept"]).any():
                raise InputError("An intercept is fixed, but the model has none.")
        return Request(self, counts, outliers, arrays, starts)


def on_supports(request: Request, laws: FittedLaws) -> Request:
    """Return the request for laws that have only these laws' predictors, and their zeros held."""
    free = np.full(laws.n_components, np.nan)
    fixed = {
        "weights": free,
        "coef": np.where(laws.coef, np.nan, 0.0),
        "intercept": free,
        "sigma": free,
    }
    return replace(request, family=replace(request.family, unused=()), fixed=fixed)  # type: ignore[call-arg]


def _read_start(start: Any, p: int) -> FittedLaws:
    """Return the laws of a regression fit, one of its alternatives, or a dict of parameters."""
    laws = _from_dict(start, p) if isinstance(start, Mapping) else getattr(start, "model", start)
    if not isinstance(laws, FittedLaws):
        raise InputError("init must be a regression fit, a dict with 'coef', or a list of them.")
    if laws.coef.shape[1] != p:
        raise InputError(f"init has {laws.coef.shape[1]} predictors, but the fit has {p}.")
    return laws


def _from_dict(start: Mapping[str, Any], p: int) -> FittedLaws:
    defaults = {"weights": 1.0, "intercept": 0.0, "sigma": 1.0}
    if not {"coef", "sigma"} <= set(start) <= {"coef", *defaults}:
        raise InputError(
            "A dict for init needs coef and sigma, and may have intercept and weights."
        )
    coef = np.atleast_1d(as_floats("init['coef']", start["coef"]))
    coef = coef[:, None] if coef.ndim == 1 and p == 1 else np.atleast_2d(coef)
    parts = [as_floats(f"init[{key!r}]", start.get(key, own)) for key, own in defaults.items()]
    if coef.ndim > 2 or any(part.shape not in ((), coef.shape[:1]) for part in parts):
        raise InputError(
            "In init, coef has a row for each component, and the rest one number each."
        )
    weights, intercept, sigma = (np.full(len(coef), part) for part in parts)
    is_finite = all(np.isfinite(part).all() for part in (coef, *parts))
    if not (is_finite and len(coef) and (weights > 0).all() and (sigma > 0).all()):
        raise InputError("In init, every number must be finite, and weights and sigma above zero.")
    mixing = Mixing(weights / weights.sum())
    return FittedLaws(mixing=mixing, coef=coef, intercept=intercept, sigma=sigma)
