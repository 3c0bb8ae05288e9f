"""Fit the rows that belong: gross outliers are set aside first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unmix.data.cases import Cases
from unmix.data.points import extremes
from unmix.data.scale import glimpse
from unmix.families.regression.laws import Laws
from unmix.families.rule import FEW_ROWS_PER_COEFFICIENT, MOST_STRAYS, STRAY_SDS
from unmix.fitting import strays
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.regression.solve import Solution
from unmix.fitting.regression.standard import Standard, measure_columns
from unmix.fitting.regression.starts import least_squares
from unmix.numerics.arrays import Bools, Floats, Ints

_OBVIOUS_SPREADS = 20.0
_ROUGH_ROWS_PER_COEFFICIENT = 30
_SMALL_SHARE = 0.1
_IN_LINE_SDS = 4.0
_PREDICTOR_SDS = 50.0  # what a predictor's spread counts for, so that only a tight blob is a group


def solve_without_strays(
    cases: Cases, request: LawRequest, solve: Callable[[Cases], Solution]
) -> tuple[Solution, Ints]:
    judged, rows = strays.fit_without_strays(
        lambda rows: _Judged(cases, solve(cases.without(rows))),
        wild_rows(cases),
        cases.weights,
        len(cases.y),
        least_count=cases.x.shape[1] + request.intercept + 1.5,
    )
    return judged.solution, rows


def are_far(laws: Laws, standard: Standard, total_weight: float, cases: Cases) -> Bools:
    """Far out among the predictors, a law is itself uncertain, and that is allowed for."""
    far = laws.nearest(cases) > STRAY_SDS**2
    cases, moments = cases.take(far), standard.moments
    design = standard.design(cases.x)
    spanned = np.linalg.solve(moments + 1e-12 * np.eye(len(moments)), design.T)
    widening = 1 + np.einsum("na,an->n", design, spanned)[:, None] / (laws.weights * total_weight)
    far[far] = (laws.distances(cases) / widening).min(axis=1) > STRAY_SDS**2
    return far


def wild_rows(cases: Cases) -> Ints:
    """Rows with a wild response, or a wild predictor: a law would bend to pass through them."""
    is_wild = np.zeros(len(cases.y), dtype=bool)
    for values in (cases.y[:, None], cases.x) if cases.x.size else (cases.y[:, None],):
        (centre, spread), (least, greatest) = measure_columns(values), extremes(values)
        reach = _OBVIOUS_SPREADS * spread
        for column in np.flatnonzero(np.maximum(greatest - centre, centre - least) > reach):
            wild = np.abs(values[:, column] - centre[column]) > reach[column]
            if np.ptp(values[~wild, column]):  # else the column marks a rare category
                is_wild |= wild
    return np.flatnonzero(is_wild)


@dataclass(frozen=True)
class _Judged:
    """A solution for some of the rows, as `strays.Fitted`."""

    cases: Cases
    solution: Solution

    def suspects(self) -> Ints:
        nearest = self._rough_refit().nearest(self.cases)
        return np.flatnonzero(nearest > strays.SUSPECT_SDS**2)

    def are_far(self, rows: Ints) -> Bools:
        own = self.solution
        return are_far(own.laws, own.standard, own.problem.total_weight, self.cases.take(rows))

    def positions(self, rows: Ints) -> Floats:
        """Predictors and residual. Rows that follow a law of their own share one position."""
        laws, own = self.solution.laws, self.cases.take(rows)
        main = laws.weights.argmax()
        residuals = (own.y - laws.means(own.x)[:, main]) / laws.sigma[main]
        design, kept = self.solution.standard.design(own.x), np.arange(len(rows))
        for share in (0.9, 0.75, 0.6, 0.6):
            errors = np.abs(residuals - design @ np.linalg.lstsq(design[kept], residuals[kept])[0])
            kept = np.flatnonzero(errors <= np.quantile(errors, share))
        positions = np.column_stack([_PREDICTOR_SDS * design[:, :-1], residuals])
        in_line = errors < _IN_LINE_SDS
        if in_line.sum() >= max(design.shape[1] + 2, 0.6 * len(rows)):
            positions[in_line] = positions[in_line.argmax()]
        return positions

    def values(self, rows: Ints) -> Floats:
        standard, own = self.solution.standard, self.cases.take(rows)
        width = standard.n_predictors + 1
        return (np.column_stack([own.x, own.y]) - standard.centre[:width]) / standard.spread[:width]

    def _rough_refit(self) -> Laws:
        """One M-step without the worst-fitting rows, or any small law that strays may hold up."""
        laws, fitted = self._without_props(), self.solution.cases
        (k, p), standard = laws.coef.shape, self.solution.standard
        size = max(1000, _ROUGH_ROWS_PER_COEFFICIENT * k * (p + 2))
        seen = fitted.take(glimpse(len(fitted.y), size))
        if len(kept := strays.best_fitting(laws.log_density(seen), seen.frequencies)):
            seen = seen.take(kept)
        design = self.solution.standard.design(seen.x)
        residuals = seen.y[:, None] - laws.means(seen.x)
        pulls = laws.memberships(seen) * seen.frequencies[:, None]
        coef, intercept, sigma = laws.coef.copy(), laws.intercept.copy(), laws.sigma.copy()
        least_sd = np.sqrt(standard.floor) * standard.spread[p]
        for j in np.flatnonzero(pulls.sum(axis=0) > 2 * (p + 1)):
            step = least_squares(design, residuals[:, j], pulls[:, j])
            squares = pulls[:, j] @ (residuals[:, j] - design @ step) ** 2
            sigma[j] = max(np.sqrt(squares / (pulls[:, j].sum() - p - 1)), least_sd)
            coef[j] += step[:p] / standard.spread[:p]
            intercept[j] += step[p] - step[:p] / standard.spread[:p] @ standard.centre[:p]
        return replace(laws, coef=coef, intercept=intercept, sigma=sigma)

    def _without_props(self) -> Laws:
        """Drop each small law that is far wider than the rest, or that few rows really need."""
        laws, cases = self.solution.laws, self.solution.cases
        size = laws.coef.shape[1] + 1
        few = FEW_ROWS_PER_COEFFICIENT * (size + 1) / cases.total_weight
        is_small = laws.weights < min(max(few, 2 * MOST_STRAYS), _SMALL_SHARE)
        if not is_small.any() or is_small.all():
            return laws
        distances = laws.distances(cases)
        is_lone = distances[:, ~is_small].min(axis=1) > strays.SUSPECT_SDS**2
        needed = cases.frequencies[is_lone] @ (distances[is_lone] < _IN_LINE_SDS**2)
        is_wide = laws.sigma > _IN_LINE_SDS * laws.sigma[~is_small].max()
        return laws.take(np.flatnonzero(~is_small | ((needed >= size + 1.5) & ~is_wide)))
