"""Translate between the user's rows and laws of any response, and the engine's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.subjects import by_row, visit_counts
from unmix.engine.candidates import Candidate
from unmix.engine.layout import weights_of
from unmix.engine.presets import LONG_LOOK
from unmix.engine.problem import Problem, whole_sample
from unmix.engine.protocol import Chunk
from unmix.engine.runs import run_race
from unmix.families import moves
from unmix.families.family import Units
from unmix.families.quantities import transformed
from unmix.families.regression import informed_starts
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.general import packing, rows, starts, update
from unmix.families.regression.general.compiled import address_of
from unmix.families.regression.general.coordinates import LawCoordinates
from unmix.families.regression.general.fitted import GeneralLaws
from unmix.families.regression.general.model import Laws
from unmix.families.regression.general.random_effects import effect_terms
from unmix.families.regression.general.reading import linearised, response_columns
from unmix.families.regression.general.remarks import ZEROS_INTERCEPT
from unmix.families.regression.general.response import IDENTITY, Response
from unmix.families.regression.rounding import Coarseness
from unmix.families.regression.units import RegressionUnits
from unmix.mixing import components as protocol
from unmix.mixing.constant import ConstantWeights
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import new_streams
from unmix.numerics.least_squares import weighted_least_squares

_ROWS_SEEN = 2048
_LEAST_SPREAD = 0.01  # on the scale of a curved link, by which counts that hardly vary are split
_GAMMA_SHAPES = 1e-4, 1e12
_PLAIN_LOOK = LONG_LOOK._replace(max_passes=300)


@dataclass(frozen=True)
class GeneralUnits(Units):
    """The predictors are in standard units. The response is only centred, if its link allows."""

    plain: RegressionUnits  # of the response on the link's scale
    lines: RegressionUnits  # the same, but for the unit of that response
    effect_root: Floats  # (q, q): the terms with random effects are this times uncorrelated ones
    visits: float
    has_subjects: bool
    is_exact: bool
    origin: Floats  # as `Laws` has it
    spread: float

    @classmethod
    def of(cls, data: Observations, request: Any) -> Self:
        family, visits = request.family, by_row(data)
        response, linear = family.response, linearised(family.response, visits)
        is_linear, is_discrete = response.link == IDENTITY, response.support.is_discrete
        rounding = Coarseness(0.0, False, 1.0, np.ones(1)) if is_discrete else None
        plain = RegressionUnits.of(linear, request, rounding)
        centre, spread = plain.centre.copy(), plain.spread.copy()
        centre[-1], spread[-1] = centre[-1] * is_linear, 1.0
        lines = replace(plain, centre=centre, spread=spread)

        seen = visits.handful(_ROWS_SEEN + 4 * data.x.shape[1])
        terms = effect_terms(visits.x, family.random) / math.sqrt(len(visits))
        root = np.linalg.qr(terms, mode="r") if family.random else np.empty((0, 0))
        origin, variance = _one_law(response, seen, lines, len(family.random))
        sizes = float(np.average(visit_counts(data), weights=data.weights))
        has_subjects = data.spans is not None
        return cls(
            plain, lines, np.asarray(root), sizes, has_subjects, data.is_exact, origin, variance
        )

    @property
    def _family(self) -> Any:
        return self.lines.request.family

    @property
    def first_value_column(self) -> int:  # type: ignore[override]
        return self.lines.first_value_column

    @property
    def value_scale(self) -> tuple[Floats, Floats]:
        return self.lines.value_scale

    def pack(self, data: Observations, covariates: Floats | None) -> Chunk:
        visits, (centre, spread) = by_row(data), (self.lines.centre, self.lines.spread)
        y, extra = response_columns(self._family.response, visits)
        columns = [
            (visits.x - centre[:-1]) * (1 / spread[:-1]),
            y - centre[-1],
            np.ones(len(y)),
            effect_terms(visits.x, self._family.random) @ np.linalg.inv(self.effect_root),
            np.zeros(len(y)) if visits.offsets is None else visits.offsets,
            extra,
        ]
        if not self.has_subjects:
            return packing.pack_rows(columns, data.frequencies, covariates)
        return packing.pack_subjects(columns, visit_counts(data), data.frequencies, covariates)

    def rows_needed(self, components: Laws) -> int:
        return math.ceil((components.n_predictors + 2) / self.visits)

    def components(self, count: int, variant: str) -> Laws:
        response, like = self._family.response, self.lines.components(count, variant)
        has_own_kernel = response.name == "gaussian" and self.has_subjects and self.is_exact
        is_pooled = [
            shape.is_shared or (shape.is_spread and variant == "shared")
            for shape in response.shapes
        ]
        return Laws(
            n_components=count,
            n_predictors=like.n_predictors,
            n_effects=len(self.effect_root),
            address=0 if has_own_kernel else address_of(response.name),
            cost=0.0 if has_own_kernel else response.cost,
            has_subjects=self.has_subjects,
            visits=self.visits,
            is_linear=response.link == IDENTITY,
            spread_power=response.spread_power,
            limits=self._limits(response),
            is_pooled=np.array(is_pooled, dtype=bool),
            least_count=max(like.least_count / self.visits, 1.5),
            few_rows=like.few_rows / self.visits,
            has_rivals=like.has_rivals,
            moments=like.moments,
            sharing=like.sharing,
            fixed=self._fixed(like.fixed, response),
            origin=self.origin,
            spread=self.spread,
            mostly_zeros=like.mostly_zeros,
        )

    def _limits(self, response: Response) -> Floats:
        """Return the shapes' limits. No law, nor its steepest edge, is finer than rounding."""
        ends = [np.clip(own.limits, own.low, own.high) for own in response.shapes]
        limits = np.reshape(ends, (-1, 2))
        if response.link == IDENTITY:
            limits[0, 0] = self.plain.least_sd
            if response.edge is not None:
                steepest = max(math.sqrt(self.spread) / limits[0, 0], 1.0, limits[response.edge, 0])
                limits[response.edge] = limits[response.edge].clip(-steepest, steepest)
        elif response.spread_power:
            limits[0] = _GAMMA_SHAPES
        return np.ascontiguousarray(limits.T)

    def _fixed(self, plain: Floats, response: Response) -> Floats:
        size = plain.shape[2] - 2
        fixed = np.full((len(plain), 1, len(self.origin)), np.nan)
        fixed[..., :size] = plain[..., :size]
        shapes = slice(size, size + len(response.shapes))
        if response.link == IDENTITY:
            fixed[..., size] = np.sqrt(plain[..., size])
        else:
            fixed[fixed[:, 0, size - 1] == ZEROS_INTERCEPT, 0, shapes] = self.origin[shapes]
        return fixed

    def to_theta(self, components: Laws, fitted: FittedLaws) -> Floats:
        """A start of another family, or with other random effects, gives what it can."""
        size, shapes = components.n_predictors + 1, components.shape_places
        theta = np.tile(self.origin, (fitted.n_components, 1, 1))
        theta[:, 0, :size] = self.lines.to_lines(fitted)
        if components.is_linear and np.isfinite(fitted.sigma).all():
            theta[:, 0, size] = fitted.sigma
        if isinstance(fitted, GeneralLaws) and fitted.family == self._family.response.name:
            theta[:, 0, shapes] = fitted.shapes
            if fitted.random == self._family.random:
                covariance = self.effect_root @ fitted.random_covariance @ self.effect_root.T
                sizes, axes = np.linalg.eigh(covariance)
                theta[:, 0, shapes.stop : -1] = ((axes * np.sqrt(sizes.clip(0))) @ axes.T).ravel()
        weights_of(theta)[:] = 0.0
        return theta

    def to_fitted(self, components: Laws, theta: Floats, mixing: Mixing) -> GeneralLaws:
        intercept, coef = self.lines.from_lines(theta[:, 0])
        root = theta[0, 0, components.shape_places.stop : -1].reshape(self.effect_root.shape)
        root = np.linalg.inv(self.effect_root) @ root
        return GeneralLaws.of(
            self._family.response.name,
            theta[:, 0, components.shape_places].copy(),
            mixing=mixing,
            coef=coef,
            intercept=intercept,
            random=self._family.random,
            random_covariance=root @ root.T,
            leverage=self.lines.leverage,
        )

    def coordinates(self, components: Laws, theta: Floats) -> LawCoordinates:
        labels = ("",) * components.n_predictors

        def reported(theta: Floats) -> Floats:
            laws = self.to_fitted(components, theta, Mixing(weights_of(theta)))
            others = map(transformed, laws.noise_quantities(labels))
            return np.column_stack([laws.intercept, laws.coef, *others])

        return LawCoordinates(components, theta, reported)

    def add_starts(
        self,
        data: Observations,
        problem: Problem,
        candidates: list[Candidate],
        rng: np.random.Generator,
    ) -> None:
        if self._family.response.spread_power and not self.has_subjects:
            self._add_plain_starts(data, candidates, rng)
        if len(self.lines.request.first_counts) > 1:
            informed_starts.keep_best_of_short_search(problem, candidates, rng)

    def _add_plain_starts(
        self, data: Observations, candidates: list[Candidate], rng: np.random.Generator
    ) -> None:
        """Add the Gaussian laws of the response on the link's scale, whose search is sharper."""
        seen = data.handful(_ROWS_SEEN + 20 * data.x.shape[1])
        sample = whole_sample(self.plain.pack(linearised(self._family.response, seen), None))
        several = [each for each in candidates if each.model.n_components > 1]
        for candidate, stream in zip(several, new_streams(rng, len(several)), strict=True):
            model: Any = candidate.model
            plain = ConstantWeights(self.plain.components(model.n_components, candidate.name))
            for top in run_race(sample, plain, [], _PLAIN_LOOK, stream)[:2]:
                shares = weights_of(top.theta)
                laws = self.plain.to_fitted(plain.components, top.theta, Mixing(shares))  # type: ignore[arg-type]
                theta, laws_model = self.to_theta(model.components, laws), model.components
                theta[:, 0, laws_model.n_predictors + 1] = laws.sigma ** (
                    2 / laws_model.spread_power
                )
                weights_of(theta)[:] = 0.95 * shares  # which leaves room for any background
                candidate.starts = [*candidate.starts, model.wrap(theta)]


def _one_law(
    response: Response, rows: Observations, lines: RegressionUnits, n_effects: int
) -> tuple[Floats, float]:
    """Return a line by least squares on the link's scale, and the variance of the rows about it."""
    linear, weights = linearised(response, rows), rows.frequencies
    design = np.column_stack([(rows.x - lines.centre[:-1]) / lines.spread[:-1], np.ones(len(rows))])
    design[:, -1] = lines.request.family.intercept
    coef = weighted_least_squares(design, linear.y - lines.centre[-1], weights)
    residuals = linear.y - lines.centre[-1] - design @ coef
    variance = float(np.average(residuals**2, weights=weights)) or 1.0
    if response.link == IDENTITY:
        skew = np.average((residuals / math.sqrt(variance)) ** 3, weights=weights)
        own = variance / 2 if n_effects else variance
        shapes = response.first_shapes(0.0, own, skew)
        coef[-1] -= response.shift(*shapes)
    else:
        variance, mean = max(variance, _LEAST_SPREAD), np.average(rows.y, weights=weights) + 1e-300
        excess = mean * response.support.is_discrete
        shapes = response.first_shapes(mean, excess + 0.5 * variance * mean**2, 0.0)
    root = np.eye(n_effects) * math.sqrt(variance / (2 * n_effects or 1))
    return np.concatenate([coef, shapes, root.ravel(), [1.0]]), variance


protocol.score_block.register(packing.Visits, rows.score_block)
protocol.add_block_sums.register(packing.Visits, rows.add_block_sums)
protocol.prepare.register(Laws, update.prepare)
protocol.update.register(Laws, update.update)
protocol.gradient.register(Laws, update.gradient)
protocol.is_admissible.register(Laws, update.is_admissible)
protocol.separation.register(Laws, update.separation)
protocol.propose.register(Laws, starts.propose)
moves.width.register(Laws, starts.width)
moves.absorb.register(Laws, moves.average)
