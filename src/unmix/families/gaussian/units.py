"""Translate between the user's rows and Gaussians, and the engine's standard units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import Scale
from unmix.engine.candidates import Candidate
from unmix.engine.problem import InformedStart, Problem
from unmix.engine.protocol import Chunk
from unmix.engine.race import Sample
from unmix.families import moves
from unmix.families.admissibility import HELD_FLOOR
from unmix.families.family import Request, Units, pack_columns, pack_weights
from unmix.families.gaussian import (
    admissibility,
    annealing,
    corrections,
    incomplete,
    intervals,
    points,
    regrouping,
    starts,
    update,
)
from unmix.families.gaussian.coordinates import GaussianCoordinates
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.model import (
    BLUR,
    FLOOR,
    VARYING,
    Gaussians,
    Structure,
    code_of,
    column_limits,
    split,
)
from unmix.mixing import components as protocol
from unmix.mixing.fitted import MixedModel, Mixing, has_plain_weights
from unmix.mixtures.density import group_by_pattern
from unmix.numerics.arrays import Floats
from unmix.numerics.packs import LANES, pack_count, to_packs

_ROUNDING = 8 * np.finfo(np.float64).eps
_BLURRED_FLOOR = 1e-3  # of the usual one: a blur bounds the likelihood by itself
_NOTHING_FIXED = np.empty((0, 0, 0))


@dataclass(frozen=True)
class GaussianUnits(Units):
    request: Request
    scale: Scale
    resolution: float  # of the values that stand for their steps, or zero
    edges: Floats  # of any bins, in standard units
    is_coarse: bool
    has_gaps: bool  # every chunk is then packed alike, so that one kernel serves them all

    start_finder = staticmethod(regrouping.find_start)
    late_starts = staticmethod(annealing.find_starts)

    @classmethod
    def of(cls, data: Observations, request: Request) -> Self:
        edges = np.empty(0) if data.bins is None else data.scale.standardise(data.bins.edges)
        return cls(
            request,
            data.scale,
            data.recording.resolution or (data.lattice_step if data.rounding.cells else 0.0),
            edges,
            data.rounding.is_coarse,
            data.has_gaps,
        )

    @property
    def value_scale(self) -> tuple[Floats, Floats]:
        return self.scale.centre, self.scale.spread

    def pack(self, rows: Observations, covariates: Floats | None) -> Chunk:
        if self.has_gaps or rows.has_gaps:
            return self._pack_incomplete(rows, covariates)
        if rows.is_exact:
            x = pack_columns([rows.values], *self.value_scale, covariates)
            return Chunk(points.Exact(x), pack_weights(rows))
        x = pack_columns([rows.values, rows.intervals()], *self.value_scale, covariates)
        low, high = self.scale.standardise(np.array(rows.recording.truncated)).tolist()
        return Chunk(intervals.Coarsened(x, (low, high)), pack_weights(rows))

    def _pack_incomplete(self, rows: Observations, covariates: Floats | None) -> Chunk:
        n, d = rows.values.shape
        groups = group_by_pattern(rows.values)
        groups.append((np.ones(d, dtype=bool), np.flatnonzero(~np.isnan(rows.values.sum(axis=1)))))
        sizes = [pack_count(len(members)) * LANES for _, members in groups]
        places, gaps = np.empty(n, np.int64), np.zeros((len(groups), d + 1), np.int64)
        for (seen, members), start, own in zip(groups, np.cumsum([0, *sizes]), gaps, strict=False):
            places[members] = start + np.arange(len(members))
            own[:d], own[d] = np.argsort(seen, kind="stable"), d - seen.sum()
        width = d + 1 + (0 if covariates is None else covariates.shape[1])
        x, weights = np.zeros((sum(sizes), width)), np.zeros(sum(sizes))
        standard = self.scale.standardise(rows.values)
        x[places, :d] = np.where(np.isnan(standard), 0.0, standard)
        x[:, d] = np.repeat(np.arange(len(groups)), sizes)
        if covariates is not None:
            x[places, d + 1 :] = covariates
        weights[places] = rows.frequencies
        return Chunk(incomplete.Incomplete(to_packs(x), gaps), to_packs(weights))

    def components(self, count: int, variant: str) -> Gaussians:
        d, fixed = len(self.scale.centre), self.request.fixed
        structure = Structure.from_code(code_of(variant, d))
        limits = structure.least_count(d), self._limits, self.edges
        free = Gaussians(
            count, structure, *limits, _NOTHING_FIXED, self.request.degrees, self._holds_floor
        )
        if not fixed:
            return free
        return free._replace(
            fixed=self._join(free, fixed["weights"], fixed["means"], fixed["covariances"])
        )

    @cached_property
    def _limits(self) -> Floats:
        limits = column_limits(self.scale, self.resolution)
        if self._holds_floor:
            limits[FLOOR] *= HELD_FLOOR
        elif self.is_coarse:
            limits[BLUR] = limits[FLOOR] / 3  # the variance of a uniform step
            limits[FLOOR] *= _BLURRED_FLOOR
        return limits

    @property
    def _holds_floor(self) -> bool:
        return self.is_coarse and bool(self.resolution or len(self.edges))

    def to_theta(self, components: Gaussians, fitted: FittedGaussians) -> Floats:
        return self._join(components, 0.0, fitted.means, fitted.covariances)

    def _join(
        self, components: Gaussians, weights: Any, means: Floats, covariances: Floats
    ) -> Floats:
        covariances = covariances / np.outer(self.scale.spread, self.scale.spread)
        return components.join(weights, self.scale.standardise(means), covariances)

    def to_fitted(self, components: Gaussians, theta: Floats, mixing: Mixing) -> FittedGaussians:
        (_, means, covariances), spread = split(theta), self.scale.spread
        covariances *= np.outer(spread, spread)
        if theta.shape[1] > 2:  # one that is only just positive definite must stay so in any units
            np.einsum("jaa->ja", covariances)[:] *= 1 + _ROUNDING * len(spread)
        return FittedGaussians(
            mixing=mixing,
            means=means * spread + self.scale.centre,
            covariances=covariances,
            degrees_of_freedom=components.degrees,
        )

    def coordinates(self, components: Gaussians, theta: Floats) -> GaussianCoordinates:
        return GaussianCoordinates(components, theta, self.scale.spread)

    def pilot(
        self, sample: Sample, model: MixedModel, rng: np.random.Generator
    ) -> InformedStart | None:
        if not has_plain_weights(model):
            return super().pilot(sample, model, rng)
        return regrouping.regroup(sample, model, rng, later_rounds=0)

    def random_start(
        self, data: Observations, components: Gaussians, rng: np.random.Generator
    ) -> Floats:
        k, d = components.n_components, components.n_columns
        rows = np.unique(np.nan_to_num(self.scale.standardise(data.values)), axis=0)
        return components.join(
            0.0, rng.choice(rows, k, replace=False), np.tile(np.eye(d), (k, 1, 1))
        )

    def add_starts(
        self,
        data: Observations,
        problem: Problem,
        candidates: list[Candidate],
        rng: np.random.Generator,
    ) -> None:
        """Give each pile-up a component of its own, beside one for all the rows."""
        if not (piles := data.rounding.piles) or data.covariates is not None:
            return
        for candidate in candidates:
            gaussians, model = candidate.model.components, candidate.model
            means = np.append(0.0, self.scale.standardise(np.array(piles)))[: model.n_components]
            variances = np.full(len(means), max(self._limits[[FLOOR, BLUR], 0]))
            variances[0] = 1.0
            if gaussians.structure.volume == VARYING:
                start = gaussians.join(0.9 / len(means), means[:, None], variances[:, None, None])
                candidate.starts = [*candidate.starts, model.adopt(start)]

    def improve(self, problem: Problem, best: Candidate) -> None:
        if has_plain_weights(best.model):
            corrections.release_foreign_rows(problem, best)

    def revised_request(
        self, data: Observations, problem: Problem, best: Candidate, fitted: Any
    ) -> Request | None:
        if self.request.counts or self.is_coarse or not data.has_only_values:
            return None
        if (ladder := corrections.find_ladder(self.components(1, "tied"), problem, best)) is None:
            return None
        start = self.to_fitted(self.components(1, "tied"), ladder, Mixing(split(ladder)[0]))
        counts = tuple(range(1, len(ladder) + 4))
        return replace(self.request, counts=counts, starts=(*self.request.starts, start))


protocol.score_block.register(points.Exact, points.score_block)
protocol.add_block_sums.register(points.Exact, points.add_block_sums)
protocol.score_block.register(intervals.Coarsened, intervals.score_block)
protocol.add_block_sums.register(intervals.Coarsened, intervals.add_block_sums)
protocol.score_block.register(incomplete.Incomplete, incomplete.score_block)
protocol.add_block_sums.register(incomplete.Incomplete, incomplete.add_block_sums)
protocol.prepare.register(Gaussians, update.prepare)
protocol.update.register(Gaussians, update.update)
protocol.gradient.register(Gaussians, update.gradient)
protocol.is_admissible.register(Gaussians, admissibility.is_admissible)
protocol.separation.register(Gaussians, admissibility.separation)
protocol.propose.register(Gaussians, starts.propose)
moves.width.register(Gaussians, starts.width)
moves.absorb.register(Gaussians, starts.absorb)
