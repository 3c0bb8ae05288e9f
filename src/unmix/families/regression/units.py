"""Translate between the user's rows and laws, and the engine's standard units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced, measure_columns
from unmix.engine.candidates import Candidate
from unmix.engine.problem import Problem
from unmix.engine.protocol import Chunk
from unmix.families import moves
from unmix.families.admissibility import CLEAR
from unmix.families.family import Request, Units, pack_columns, pack_weights
from unmix.families.regression import admissibility, informed_starts, rows, starts, update
from unmix.families.regression.coordinates import RegressionCoordinates
from unmix.families.regression.fitted import MOST_SKETCHED, FittedLaws, Leverage
from unmix.families.regression.model import VARIANCE, Regressions
from unmix.families.regression.rounding import Coarseness, rounding_step
from unmix.families.regression.sharing import sharing_of
from unmix.mixing import components as protocol
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats

_LEAST_SD = 1e-10  # in standard units; below it, a law counts as exact
_ZEROS_WORTH_SKIPPING = 8  # predictors, for each term that a row adds to the sums
_NO_RESIDUAL = 0.01  # squared, in half steps


@dataclass(frozen=True)
class RegressionUnits(Units):
    """`centre` and `spread` run over the predictors, and then the response."""

    request: Any  # of the regression family
    centre: Floats
    spread: Floats
    moments: Floats  # the mean products of (predictors, 1)
    rounding: Coarseness
    total_weight: float
    mostly_zeros: bool

    @classmethod
    def of(cls, data: Observations, request: Any, rounding: Coarseness | None = None) -> Self:
        p, family = data.x.shape[1], request.family
        centre, spread = np.hstack([measure_columns(data.x), measure_columns(data.values)])
        is_fixed = bool(request.fixed) and not np.isnan(request.fixed["intercept"]).all()
        if is_fixed or not family.intercept:  # moving the origin would tie it to the slopes
            centre, spread = np.zeros(p + 1), np.hypot(spread, centre)
        seen = data.take(evenly_spaced(len(data), 2048 + 4 * p))
        nonzeros = (seen.x != 0).mean(axis=0)
        mostly_zeros = bool(_ZEROS_WORTH_SKIPPING * (nonzeros.sum() + 2) < p)
        if mostly_zeros:  # they must stay zeros in standard units
            centre[:p][nonzeros < 0.5] = 0.0
        design = np.column_stack([(seen.x - centre[:p]) / spread[:p], np.ones(len(seen))])
        moments = (design.T * seen.frequencies) @ design / seen.total_weight
        if len(seen) < len(data):  # a column that varies only in the others still tells laws apart
            moments += np.eye(p + 1) / len(data)
        rounding = rounding or Coarseness.of(data)
        if family.least_step is not None:
            rounding = replace(rounding, step=family.least_step)
        return cls(request, centre, spread, moments, rounding, data.total_weight, mostly_zeros)

    @property
    def first_value_column(self) -> int:  # type: ignore[override]
        return len(self.centre) - 1

    @property
    def value_scale(self) -> tuple[Floats, Floats]:
        return self.centre[-1:], self.spread[-1:]

    @property
    def least_sd(self) -> float:
        """That a law may have, in the user's units."""
        of_arithmetic = max(1e-14 * abs(self.centre[-1]), _LEAST_SD * self.spread[-1])
        return float(max(self.rounding.step / 2, of_arithmetic))

    def value_steps(self, data: Observations) -> Floats:
        return np.array([rounding_step(data.y)])

    def pack(self, data: Observations, covariates: Floats | None) -> Chunk:
        x = pack_columns([data.x, data.values], self.centre, self.spread, covariates)
        return Chunk(rows.Responses(x), pack_weights(data))

    def rows_needed(self, components: Regressions) -> int:
        return components.n_predictors + 2

    def components(self, count: int, variant: str) -> Regressions:
        request, p, unit = self.request, len(self.centre) - 1, self.spread[-1]
        fixed = np.full((count, 1, p + 3), np.nan)
        lines = fixed[:, 0]
        if request.fixed:
            lines[:, :p] = request.fixed["coef"] * (self.spread[:p] / unit)
            lines[:, p] = request.fixed["intercept"] / unit
            lines[:, VARIANCE] = (request.fixed["sigma"] / unit) ** 2
        unused = list(request.family.unused)
        lines[:, unused] = np.nan_to_num(lines[:, unused])
        if not request.family.intercept:
            lines[:, p] = 0.0
        sharing = sharing_of(p, request.family.shared)
        size = int(np.isnan(lines[:, sharing.order[: sharing.n_own]]).sum(axis=1).min())
        return Regressions(
            n_components=count,
            n_predictors=p,
            least_count=size + 1.5,
            few_rows=self.rounding.few_rows(size),
            floor=float(self.least_sd / unit) ** 2,
            has_ties=self.rounding.has_ties,
            has_shared_noise=variant == "shared",
            moments=self.moments,
            fixed=fixed,
            degrees=request.degrees,
            has_rivals=request.family.has_rivals or len(request.first_counts) > 1,
            sharing=sharing,
            mostly_zeros=self.mostly_zeros,
        )

    def to_lines(self, fitted: FittedLaws) -> Floats:
        """Return each law's slopes and intercept in standard units."""
        levels = fitted.intercept + fitted.coef @ self.centre[:-1] - self.centre[-1]
        return np.column_stack([fitted.coef * self.spread[:-1], levels]) / self.spread[-1]

    def from_lines(self, lines: Floats) -> tuple[Floats, Floats]:
        """Return the intercepts and the slopes in the user's units."""
        p, unit = len(self.centre) - 1, self.spread[-1]
        coef = lines[:, :p] * (unit / self.spread[:p])
        return self.centre[p] + unit * lines[:, p] - coef @ self.centre[:p], coef

    def to_theta(self, components: Regressions, fitted: FittedLaws) -> Floats:
        theta = np.zeros((fitted.n_components, 1, components.n_predictors + 3))
        theta[:, 0, :VARIANCE] = self.to_lines(fitted)
        theta[:, 0, VARIANCE] = (fitted.sigma / self.spread[-1]) ** 2
        return theta

    def to_fitted(self, components: Regressions, theta: Floats, mixing: Mixing) -> FittedLaws:
        intercept, coef, sigma = self._laws(theta)
        return FittedLaws(
            mixing=mixing,
            degrees_of_freedom=components.degrees,
            coef=coef,
            intercept=intercept,
            sigma=sigma,
            leverage=self.leverage,
        )

    def _laws(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the intercepts, slopes and sigmas in the user's units."""
        return *self.from_lines(theta[:, 0]), self.spread[-1] * np.sqrt(theta[:, 0, VARIANCE])

    @cached_property
    def leverage(self) -> Leverage:
        p = len(self.centre) - 1
        used = np.delete(np.arange(p), self.request.family.unused)
        terms = np.append(used, p)
        moments = self.moments[terms][:, terms] + 1e-12 * np.eye(len(terms))
        units = np.append(self.spread[used], 1.0) * math.sqrt(self.total_weight)
        if len(used) > MOST_SKETCHED:
            return Leverage(used, self.centre[used], moments.diagonal() ** -0.5 / units)
        sizes, axes = np.linalg.eigh(moments)
        return Leverage(used, self.centre[used], (axes / np.sqrt(sizes.clip(1e-12))).T / units)

    def coordinates(self, components: Regressions, theta: Floats) -> RegressionCoordinates:
        return RegressionCoordinates(components, theta, self.spread, self._laws)

    def are_exact(self, components: Regressions, theta: Floats) -> Bools:
        is_free = np.isnan(components.fixed[:, 0, VARIANCE])
        return is_free & (theta[:, 0, VARIANCE] <= CLEAR * components.floor)

    def add_starts(
        self,
        data: Observations,
        problem: Problem,
        candidates: list[Candidate],
        rng: np.random.Generator,
    ) -> None:
        informed_starts.add_to(candidates, data, self, rng)
        if len(self.request.first_counts) > 1:
            informed_starts.keep_best_of_short_search(problem, candidates, rng)

    def revised_request(
        self, data: Observations, problem: Problem, best: Candidate, fitted: Any
    ) -> Request | None:
        """Rounding would leave residuals. Without any, the step is only the design's spacing."""
        model: Any = best.model
        on_floor = self.are_exact(model.components, model.unwrap(best.maxima[0].theta)).all()
        if not (self.rounding.step and on_floor) or model.bounded:
            return None
        if fitted.nearest(data).max() >= _NO_RESIDUAL:
            return None
        return replace(self.request, family=replace(self.request.family, least_step=0.0))


protocol.score_block.register(rows.Responses, rows.score_block)
protocol.add_block_sums.register(rows.Responses, rows.add_block_sums)
protocol.prepare.register(Regressions, update.prepare)
protocol.update.register(Regressions, update.update)
protocol.gradient.register(Regressions, update.gradient)
protocol.is_admissible.register(Regressions, admissibility.is_admissible)
protocol.separation.register(Regressions, admissibility.separation)
protocol.propose.register(Regressions, starts.propose)
moves.width.register(Regressions, starts.width)
moves.absorb.register(Regressions, starts.absorb)
