"""The regression family's options: its response, its terms, fixed values and starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.arguments import as_floats
from unmix.data.observations import Observations
from unmix.data.specification import renumbered
from unmix.data.subjects import visit_counts
from unmix.errors import InputError, RowError
from unmix.families.family import Family, Request, Units
from unmix.families.options import check_start_counts, listed, read_fixed
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.general.fitted import GeneralLaws
from unmix.families.regression.general.reading import are_impossible
from unmix.families.regression.general.response import IDENTITY, LOGIT, Response
from unmix.families.regression.general.responses import RESPONSES
from unmix.families.regression.general.units import GeneralUnits
from unmix.families.regression.units import RegressionUnits
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats, Ints

NOISES = ("separate", "shared")


@dataclass(frozen=True, kw_only=True)
class Regression(Family):
    """Its one variant is the kind of noise."""

    intercept: bool = True
    is_sparse: bool = False
    unused: tuple[int, ...] = ()  # predictors whose coefficients stay at zero
    least_step: float | None = None  # of the response, in place of the one that the data show
    distribution: str = "gaussian"  # of the response
    shared: tuple[int, ...] = ()  # predictors with one coefficient for all laws
    random: tuple[int, ...] = ()  # those with random effects
    has_subjects: bool = False
    has_offsets: bool = False
    is_censored: bool = False
    has_rivals: bool = False  # with other numbers of laws, though only one number is asked for

    name = "regression"
    variant_noun = "noise"
    noun = "law"
    usual_counts = range(1, 6)
    leaner = "sparse", True

    @property
    def response(self) -> Response:
        return RESPONSES[self.distribution]

    @property
    def is_plain(self) -> bool:
        """Whether it is Gaussian laws of single, exact rows, which have a faster pass."""
        has_more = self.has_subjects or self.has_offsets or self.is_censored
        return self.distribution == "gaussian" and not has_more

    def on_predictors(self, columns: Ints) -> Self:
        """Return the family for rows that have only these predictors, all of them used."""
        shared, random = (renumbered(own, columns) for own in (self.shared, self.random))
        return replace(self, unused=(), shared=shared, random=random)

    def are_impossible(self, data: Observations) -> Bools:
        return are_impossible(self.response, data)

    def check_values(self, data: Observations) -> None:
        if self.is_plain or not (impossible := np.flatnonzero(self.are_impossible(data))).size:
            return
        row, allowed = impossible[0], self.response.support.describe()
        if data.trials is not None:
            allowed += f" up to the row's trials, a whole number, which is {data.trials[row]:g}"
        elif self.response.link == LOGIT:
            allowed = f"0 and 1, unless {spell(trials=...)} gives each row's trials"
        raise RowError(
            "In ",
            int(row if data.numbers is None else data.numbers[row]),
            f", the response is {data.y[row]:g}, but {spell(family=self.distribution)} is for "
            f"{allowed}.",
        )

    def check_room(self, data: Observations, request: Request, least: int, enough: int) -> int:
        free = np.ones((1, data.x.shape[1] + 1), dtype=bool)
        if request.fixed:
            free = np.isnan(np.column_stack([request.fixed["coef"], request.fixed["intercept"]]))
        free[:, [*self.unused, *self.shared]] = False
        free[:, -1] &= self.intercept
        size = int(free.sum(axis=1).min())
        sizes = visit_counts(data)
        if self.has_subjects and data.total_weight < 2 * least:
            raise InputError(
                f"Each of k={least} components needs two subjects, and the data have only "
                f"{data.total_weight:g}."
            )
        if min(sizes.sum() + 1, sizes @ data.frequencies) <= least * max(size, 1):
            is_wide = self.is_plain and data.x.shape[1] > 3
            advice = f"Use {spell(sparse=True)} instead" if is_wide else "Add rows"
            fewer = ", or ask for fewer components" if least > 1 else ""
            raise InputError(
                f"There are only n={sizes.sum()} usable rows, too few for k={least} components "
                f"with {size} coefficients each. {advice}{fewer}."
            )
        return int(sizes.sum()) // max(size, 1)

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedLaws:
        if not self.is_plain:
            return GeneralLaws.from_arrays(self.distribution, self.random, mixing, arrays)
        coef, intercept, sigma = (arrays[name] for name in FittedLaws.by_component)
        return FittedLaws(mixing=mixing, coef=coef, intercept=intercept, sigma=sigma)

    def units(self, data: Observations, request: Request) -> Units:
        return (RegressionUnits if self.is_plain else GeneralUnits).of(data, request)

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
        if self.is_plain and any(np.isnan(start.sigma).any() for start in starts):
            raise InputError("init is a fit with another link, so its coefficients do not apply.")
        if arrays:
            if self.response.link != IDENTITY and not np.isnan(arrays["sigma"]).all():
                raise InputError(f"{spell(family=self.distribution)} has no sigma to fix.")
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
