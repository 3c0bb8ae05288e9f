"""A mixture of regressions as a subject of inference.

Only the predictors that some law uses take part. A sparse fit is taken as one whose other
coefficients are fixed at zero.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from unmix.data.cases import Cases
from unmix.data.scale import glimpse
from unmix.engine.problem import Problem
from unmix.families.regression.laws import Laws
from unmix.families.regression.model import VARIANCE, WEIGHT, Regressions
from unmix.fitting.problems import build_problem
from unmix.fitting.regression.request import HeldLaws, LawRequest
from unmix.fitting.regression.standard import Standard
from unmix.inference.labels import Marks
from unmix.inference.maximum import (
    SAMPLE_ROWS,
    SAMPLE_ROWS_PER_PARAMETER,
    AtMaximum,
    shared_quantities,
)
from unmix.inference.quantities import (
    KNOWN_SPREAD,
    LOCATION,
    ODDS,
    SHARE,
    SPREAD,
    Quantities,
    Quantity,
)
from unmix.inference.regression.chart import RegressionChart
from unmix.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from unmix.results.regression import RegressionFit

# Laws are reported by falling weight, so that tells apart those that their lines barely do.
_WHOLE_WEIGHT = 5.0  # counts as so many sds between lines


def used_predictors(fit: "RegressionFit") -> Ints:
    if fit.inclusion is not None:
        return np.flatnonzero(fit.coef.any(axis=0))
    return np.delete(np.arange(fit.coef.shape[1]), fit.request.unused)


def used_laws(fit: "RegressionFit", laws: Laws) -> Laws:
    return replace(laws, coef=laws.coef[:, used_predictors(fit)])


def used_cases(fit: "RegressionFit") -> Cases:
    assert fit.data is not None
    used = used_predictors(fit)
    return fit.data if len(used) == fit.coef.shape[1] else replace(fit.data, x=fit.data.x[:, used])


def used_request(fit: "RegressionFit", held: HeldLaws | None) -> LawRequest:
    if fit.inclusion is not None:
        free = np.full(fit.n_components, np.nan)
        held = HeldLaws(free, np.where(fit.coef, np.nan, 0.0), free, free)
    if held is not None:
        held = replace(held, coef=held.coef[:, used_predictors(fit)])
    return replace(fit.request, held=held, unused=())


def model_of(fit: "RegressionFit", standard: Standard, k: int, request: LawRequest) -> Regressions:
    """A model with the fit's tails and background, in these standard units."""
    background = fit.laws.background_log_density + math.log(standard.spread[standard.n_predictors])
    return standard.model(k, request)._replace(tail=float(fit.laws.tail), background=background)


def theta_of(laws: Laws, standard: Standard, model: Regressions) -> Floats:
    theta = standard.to_theta(model, laws)
    if model.background > -math.inf:
        theta[:, 0, WEIGHT] = laws.weights * (1 - max(laws.background_weight, 1e-12))
    return theta


def regression_subject(fit: "RegressionFit", cases: Cases) -> AtMaximum:
    """`cases` have the used predictors alone. They are the fit's own, or stand in for them."""
    request, laws = used_request(fit, fit.request.held), used_laws(fit, fit.laws)
    standard = Standard.of(cases, request)
    model, p = model_of(fit, standard, fit.n_components, request), standard.n_predictors
    z = (cases.z[glimpse(len(cases.y))] - standard.centre[p + 1 :]) / standard.spread[p + 1 :]
    typical = float(fit.weights @ fit.sigma / standard.spread[p])
    others = [
        (fit.loglik - rival.loglik, theta_of(used_laws(fit, rival.laws), standard, model))
        for rival in (fit.alternatives if request.held is None else ())
    ]

    pack = partial(standard.pack_some, cases)

    def lay_out() -> Problem:
        size = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * model.n_parameters)
        shape, rng = (len(cases.y), len(standard.centre)), np.random.default_rng(0)
        return build_problem(
            pack, lambda _: laws.log_density(cases), cases.weights, shape, size, rng
        )

    return AtMaximum(
        regression_quantities(fit),
        model,
        theta_of(laws, standard, model),
        others,
        fit.status,
        len(cases.y),
        min(len(cases.y), 3 * SAMPLE_ROWS),
        fit.n_samples,
        fit.data is None or fit.data_is_sample,
        _Reader(model, standard, np.column_stack([z, np.ones(len(z))]), typical),
        lay_out,
    )


@dataclass(frozen=True)
class _Reader:
    model: Regressions
    standard: Standard
    covariates: Floats
    typical: float  # noise, in standard units

    def chart(self, theta: Floats) -> RegressionChart:
        return RegressionChart(self.model, theta, self.covariates)

    def marks(self, theta: Floats) -> Marks:
        lines = theta[:, 0]
        laws = lines[:, : self.model.n_predictors + 1] / self.typical
        locations = np.column_stack([laws, _WHOLE_WEIGHT * lines[:, WEIGHT]])
        return Marks(lines[:, WEIGHT], locations, np.log(lines[:, VARIANCE]) / 2)

    def transform(self, theta: Floats) -> Floats:
        laws = self.standard.to_laws(self.model, theta)
        gate = np.column_stack([laws.gate_intercept, laws.gate_coef])
        odds = [gate - gate[0]] if self.model.n_gates else []
        return np.column_stack([laws.intercept, laws.coef, np.log(laws.sigma), *odds])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        p = self.model.n_predictors
        spread = self.standard.spread
        free = np.isnan(self.model.fixed[:, 0])
        errors, roots = np.zeros_like(self.transform(theta)), np.sqrt(np.maximum(counts, 1))
        of_level = spread[p] * np.sqrt(theta[:, 0, VARIANCE]) / roots
        errors[:, 0] = free[:, p] * of_level
        # Halved, since a law's own rows may be spread more widely than all the rows are.
        errors[:, 1 : p + 1] = free[:, :p] * of_level[:, None] / (2 * spread[:p])
        errors[:, p + 1] = free[:, VARIANCE] / np.sqrt(
            2 * (counts.sum() if self.model.shared else roots**2)
        )
        return errors


def regression_quantities(fit: "RegressionFit") -> Quantities:
    laws, request, used, k = fit.laws, fit.request, used_predictors(fit), fit.n_components
    names, is_used = fit.feature_names, (laws.coef != 0) | (fit.inclusion is None)
    own = [
        Quantity("weight", SHARE, laws.weights),
        Quantity("intercept", LOCATION, laws.intercept, request.intercept),
        *(Quantity(f"coef[{names[a]}]", LOCATION, laws.coef[:, a], is_used[:, a]) for a in used),
        Quantity("sigma", SPREAD, laws.sigma),
    ]
    if fit.gate_names:
        later = np.arange(k) > 0
        own.append(Quantity("gate_intercept", ODDS, laws.gate_intercept, later))
        own += [
            Quantity(
                f"gate_coef[{name}]",
                ODDS,
                laws.gate_coef[:, a],
                later & (a not in request.unused_in_gate),
            )
            for a, name in enumerate(fit.gate_names)
        ]
    has_background = laws.background_log_density > -math.inf
    shared = shared_quantities(laws.background_weight if has_background else None, laws.tail)
    counts = fit.n_samples * laws.weights * (1 - laws.background_weight)
    spent = is_used[:, used].sum(axis=1) + float(request.intercept)
    if request.noise == "shared":
        counts, spent = np.full(k, counts.sum()), np.full(k, spent.sum())
    if request.held is not None:
        counts = np.where(np.isnan(request.held.sigma), counts, KNOWN_SPREAD)
    return Quantities.of(own, shared, counts, spent)
