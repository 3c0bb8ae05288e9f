"""Translate between the user's rows and the engine's, for one data set or many, and for inference.

Nothing is rescaled: the optimiser does not depend on units, and the starts follow the data's.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from unmix.data.observations import OPEN, Observations
from unmix.engine.batch import Batch, stack_packs
from unmix.engine.candidates import Candidate
from unmix.engine.finish import finish
from unmix.engine.problem import Problem
from unmix.engine.protocol import Chunk
from unmix.families import moves
from unmix.families.distributions import rows, starts, update
from unmix.families.distributions.compiled import address_of
from unmix.families.distributions.coordinates import DistributionCoordinates
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.fitted import FittedDistributions
from unmix.families.distributions.model import (
    END_SDS,
    TYPICAL,
    Univariate,
    as_theta,
    line_slope,
    parameters_in,
    ranges_of,
)
from unmix.families.distributions.scoring import (
    deviances,
    half_open_intervals,
    log_densities,
    representative_values,
)
from unmix.families.family import Units, pack_columns, pack_weights
from unmix.families.measured import weighted_moments
from unmix.mixing import components as protocol
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats, Ints

_NO_FIXED = np.empty((0, 0, 0))
_WHOLLY = 0.99
_OTHER_VALUES = 0.5 * 1.2 ** np.arange(70)  # that a component gives, at each step away from an end


@dataclass(frozen=True)
class DistributionUnits(Units):
    """See `unmix.families.family.Units`."""

    distribution: Distribution
    limits: Floats  # as `Univariate.limits`
    edges: Floats  # of any bins
    fixed: Floats = field(default_factory=lambda: _NO_FIXED)  # as `Univariate.fixed`
    holds_floor: bool = False
    end_step: float = 0.0  # as `FittedDistributions.end_step`

    @property
    def value_scale(self) -> tuple[Floats, Floats]:
        return np.zeros(1), np.ones(1)

    @property
    def expects_ties(self) -> bool:  # type: ignore[override]
        return self.distribution.support.is_discrete

    def pack(self, data: Observations, covariates: Floats | None) -> Chunk:
        parts, window = [data.values], OPEN
        if not data.is_exact:
            intervals, window = half_open_intervals(self.distribution, data)
            parts = [representative_values(self.distribution, data)[:, None], intervals]
        x = pack_columns(parts, *self.value_scale, covariates)
        return Chunk(rows.Values(x, not data.is_exact, window), pack_weights(data))

    def components(self, count: int, variant: str) -> Univariate:
        own, is_tied = self.distribution, variant == "tied"
        return Univariate(
            address=address_of(own),
            n_components=count,
            least_count=2.5 if own.has_spread and not is_tied else 0.5,
            is_tied=is_tied,
            has_spread=own.has_spread,
            is_discrete=own.support.is_discrete,
            is_scored=own.update is None,
            holds_floor=self.holds_floor,
            cost=own.cost,
            ends=own.support.outer_ends,
            ranges=ranges_of(own, is_tied),
            limits=self.limits,
            edges=self.edges,
            fixed=self.fixed,
        )

    def to_theta(self, components: Univariate, model: FittedDistributions) -> Floats:
        return as_theta(model.parameters)

    def to_fitted(
        self, components: Univariate, theta: Floats, mixing: Mixing
    ) -> FittedDistributions:
        parameters = parameters_in(theta).copy()
        return FittedDistributions(
            mixing=mixing,
            distribution=self.distribution,
            parameters=parameters,
            end_step=self.end_step,
        )

    def random_start(
        self, data: Observations, components: Univariate, rng: np.random.Generator
    ) -> Floats:
        values = representative_values(self.distribution, data)
        means = rng.choice(np.unique(values), components.n_components, replace=False)
        if self.distribution.support.is_discrete:  # at an end, a component could never move
            means = 0.9 * means + 0.1 * values.mean()
        return as_theta(self.distribution.parameters_of(means, np.full(len(means), values.var())))

    def improve(self, problem: Problem, best: Candidate) -> None:
        """Make a point of any component that is only a pile-up at an end of the support.

        Any density that lies within the end's cell is as likely, however absurd its moments.
        """
        if not self.end_step:
            return
        model: Any = best.model
        theta, (low, high) = best.maxima[0].theta.copy(), self.distribution.support.outer_ends
        own, half = model.unwrap(theta), self.end_step / 2
        frozen = self.distribution.frozen(parameters_in(own))
        at_low, at_high = frozen.cdf(low + half) > _WHOLLY, frozen.sf(high - half) > _WHOLLY
        if not (are_points := at_low | at_high).any() or model.components.is_tied:
            return
        means = np.where(at_low, low + half / 3, high - half / 3)[are_points]
        variances = np.full(len(means), (half / 3 / END_SDS) ** 2)
        parameters_in(own)[are_points] = self.distribution.parameters_of(means, variances)
        best.maxima = finish(problem, model, [best.maxima[0]._replace(theta=theta)]) or best.maxima

    def paths_inwards(self, components: Univariate, theta: Floats, counts: Floats) -> list[Floats]:
        """Return paths for the components that give one whole number, and hardly ever another."""
        support = self.distribution.support
        if not support.is_discrete:
            return []
        means, variances = self.distribution.moments_of(parameters_in(theta))
        fixed = self.fixed if len(self.fixed) else np.full_like(theta, np.nan)
        paths = []
        for j in np.flatnonzero((variances * counts < 1) & components.are_free.all(axis=1)):
            offsets = _OTHER_VALUES / counts[j]
            inwards = 1 if means[j] - support.low < support.high - means[j] else -1
            moved = self.distribution.parameters_of(means[j] + inwards * offsets, offsets)
            paths.append(np.repeat(fixed[None], len(offsets), axis=0))
            parameters_in(paths[-1])[:, j] = moved
        return paths

    def coordinates(self, components: Univariate, theta: Floats) -> DistributionCoordinates:
        return DistributionCoordinates(self.distribution, components, theta)


@dataclass(frozen=True)
class StackedDistributions:
    """See `unmix.families.measured.StackedUnits`."""

    distribution: Distribution
    values: Floats
    weights: Floats
    steps: Floats  # (series,) that each was rounded to

    @cached_property
    def _limits(self) -> Floats:
        return measure_limits(self.distribution, self.values[:, 0], self.steps)

    def standardise(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self._limits[:, TYPICAL, None, None], values)

    @cached_property
    def standard(self) -> Floats:
        return self.standardise(self.values)

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats]:
        return stack_packs(self.standard.mT), stack_packs(self.weights), self._limits

    def batch(self, series: Ints) -> Batch:
        x, weights, limits = (each[series] for each in self._packed)
        return Batch(rows.Values(x[0], False, OPEN), x, weights, limits)

    def components(self, count: int, variant: str) -> Univariate:
        first = DistributionUnits(self.distribution, self._limits[0], edges=np.empty(0))
        return first.components(count, variant)

    @property
    def log_volumes(self) -> Floats:
        return np.zeros(len(self.values))

    def _parameters(self, thetas: Floats) -> Floats:
        """Return the parameters, with any valid ones in an unused place."""
        typical = self._limits[:1, TYPICAL]
        spare = self.distribution.parameters_of(typical, np.square(typical) + 1)
        parameters = parameters_in(thetas)
        return np.where(parameters.any(axis=-1, keepdims=True), parameters, spare)

    def parameters(self, thetas: Floats) -> dict[str, Floats]:
        parameters = self._parameters(thetas)
        means, variances = self.distribution.moments_of(parameters)
        moments = {"means": means[..., None], "covariances": variances[..., None, None]}
        return moments | self.distribution.by_name(parameters)

    def score(self, standard: Floats, thetas: Floats) -> tuple[Floats, Floats]:
        parameters, values = self._parameters(thetas), standard[:, 0]
        logs = log_densities(self.distribution, parameters, values)
        return deviances(self.distribution, parameters, values, logs), logs

    def estimate(self, standard: Floats, responsibilities: Floats) -> Floats:
        means, variances = weighted_moments(standard, responsibilities)
        return as_theta(self.distribution.parameters_of(means[..., 0], variances[..., 0, 0]))

    def variances(self, series: Ints, thetas: Floats) -> Floats:
        return self.distribution.moments_of(self._parameters(thetas))[1]

    def cdf(self, series: Ints, values: Floats, thetas: Floats) -> Floats:
        return self.distribution.frozen(self._parameters(thetas)[:, :, None]).cdf(values[:, None])


def measure_limits(distribution: Distribution, values: Floats, steps: Floats) -> Floats:
    """Return `Univariate.limits` for each series of (series, rows), in which NaN is padding."""
    ordered, counts = np.sort(values), np.count_nonzero(~np.isnan(values), axis=1)
    least, lower, middle, upper, greatest = (
        ordered[np.arange(len(values)), np.rint(share * (counts - 1)).astype(np.int64)]
        for share in (0.0, 0.16, 0.5, 0.84, 1.0)
    )
    spread = np.where(upper > lower, upper - lower, np.maximum(greatest - least, steps)) / 2
    slopes = line_slope(distribution.support.outer_ends, (lower + upper) / 2)
    return np.column_stack([np.square(steps / 2), middle, spread / slopes])


protocol.score_block.register(rows.Values, rows.score_block)
protocol.add_block_sums.register(rows.Values, rows.add_block_sums)
protocol.prepare.register(Univariate, update.prepare)
protocol.update.register(Univariate, update.update)
protocol.gradient.register(Univariate, update.gradient)
protocol.is_admissible.register(Univariate, update.is_admissible)
protocol.separation.register(Univariate, update.separation)
protocol.propose.register(Univariate, starts.propose)
moves.width.register(Univariate, starts.width)
moves.absorb.register(Univariate, starts.absorb)
