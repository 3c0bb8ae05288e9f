"""Maximum likelihood as an estimator, whatever the family."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.engine.batch import Batch
from unmix.engine.candidates import CONVERGED
from unmix.engine.layout import LOGLIK, weights_of
from unmix.engine.presets import BRISK, RESAMPLING
from unmix.engine.problem import InMemory, Problem
from unmix.engine.protocol import Chunk
from unmix.engine.runs import NO_STREAM, converge, run_race
from unmix.errors import InputError
from unmix.families.admissibility import few_rows
from unmix.families.family import Coordinates, Request
from unmix.families.fitted import FittedModel
from unmix.families.quantities import Quantities, logit
from unmix.fitting.layout import GROUP_ABOVE, lay_out
from unmix.fitting.standard import Standard
from unmix.inference.coordinates import ModelCoordinates
from unmix.inference.estimator import features_of, reweigh
from unmix.inference.information import MOST_PROBES, Curvature, Describe, measure_curvature
from unmix.inference.refit import Refits, block_sizes, refit
from unmix.limits import MAX_INFORMATION_PARAMETERS
from unmix.mixing.constant import ConstantWeights
from unmix.mixing.fitted import MixedModel
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import new_streams
from unmix.numerics.matching import match_rows
from unmix.numerics.student import LEAST_DEGREES, MOST_DEGREES

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_PARAMETER = 10_000, 30  # that stand for larger data

# Costs are rough nanoseconds, as in `Model.pass_cost`. They never come from a clock.
_VISIT_COST = 2e5  # of Python, for each pass
_AFFORDABLE = 1e10  # for the information on all the rows
_PASSES_A_REPLICATE = 300
_REFITS_FOR_A_VARIANCE = 200
_CLOSE_RIVAL = 3.0  # in log-likelihood
_LONGEST_PROFILE = 6.0  # likewise; enough for a level of 0.999
_CHANCE_GAIN = 8.0  # that, plus one a parameter, is more than a needless component gains
_USUAL_GAIN = 1.5  # for each parameter, at the best of its many chance maxima


@dataclass(frozen=True)
class AtMaximum:
    """A maximum of the likelihood, as an `Estimator`."""

    quantities: Quantities
    request: Request  # for its one model
    fitted: FittedModel
    others: Sequence[tuple[float, FittedModel]]  # each rival's shortfall and model
    status: str
    total_weight: float
    data: Observations
    is_stand_in: bool  # the rows were simulated from the fit, or sampled from its data

    @cached_property
    def _standard(self) -> Standard:
        return Standard.of(self.data, self.request)

    @cached_property
    def _model(self) -> MixedModel:
        variant = self.request.family.variants[0]
        return self._standard.model_like(self.fitted, self.fitted.n_components, variant)

    @cached_property
    def _theta(self) -> Floats:
        return self._standard.to_theta(self._model, self.fitted)

    @cached_property
    def _rivals(self) -> list[tuple[float, Floats]]:
        others = () if self.request.fixed else self.others  # their order is not the fixed values'
        return [(gap, self._standard.to_theta(self._model, rival)) for gap, rival in others]

    @cached_property
    def _own(self) -> Coordinates:
        model = self._model
        return self._standard.units.coordinates(model.components, model.unwrap(self._theta))

    @cached_property
    def _problem(self) -> Problem:
        size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_PARAMETER * self._model.n_parameters)
        rng = np.random.default_rng(0)
        return lay_out(self.data, self._standard, size, lambda _: self.fitted, rng)

    @property
    def _sample_source(self) -> InMemory:
        return InMemory([Chunk(self._problem.sample.rows, self._problem.sample.weights)])

    @cached_property
    def _loglik(self) -> float:
        """The fit's, on the sample and in standard units."""
        return float(self._sample_source.summarise([(self._model, self._theta)])[0][LOGLIK])

    @property
    def obstacle(self) -> str:
        if self._model.n_parameters > MAX_INFORMATION_PARAMETERS:
            return f"the model has over {MAX_INFORMATION_PARAMETERS:,} parameters"
        return ""

    @property
    def is_regular(self) -> bool:
        return not self._irregularity

    @property
    def doubt(self) -> str:
        if self._irregularity:
            return self._irregularity
        if self._has_close_rival:
            return "another maximum is nearly as likely"
        return "fewer components fit nearly as well" if self._has_spare_component else ""

    @property
    def _irregularity(self) -> str:
        if self.status != CONVERGED:
            return f"the fit's status is {self.status!r}"
        if self._counts.min() < few_rows(self._model.components.least_count):
            return "a component has few rows"
        if self.fitted.degrees_of_freedom < math.inf and not self._has_free_degrees:
            return "the degrees of freedom are at their limit"
        return ""

    @property
    def _counts(self) -> Floats:
        return self.total_weight * weights_of(self._theta)

    @property
    def _has_free_degrees(self) -> bool:
        return 1.01 * LEAST_DEGREES < self.fitted.degrees_of_freedom < 0.99 * MOST_DEGREES

    @property
    def _has_close_rival(self) -> bool:
        return any(shortfall < _CLOSE_RIVAL for shortfall, _ in self._rivals)

    @property
    def _has_spare_component(self) -> bool:
        """Whether chance could have made one of them, and would put it elsewhere next time."""
        return self._coalesced is not None

    @cached_property
    def _coalesced(self) -> tuple[float, Floats] | None:
        """The fit with one component fewer, if it is nearly as good, as a rival with one repeated.

        Its shortfall is taken net of what a needless component usually gains.
        """
        model, k = self._model, len(self._theta)
        if k == 1 or self._is_named_by_fixed_values:
            return None
        smaller = model.with_components(n_components=k - 1, fixed=model.components.fixed[1:])
        if isinstance(smaller, ConstantWeights):
            smaller = smaller._replace(fixed_weights=smaller.fixed_weights[1:])
        saved = model.n_parameters - smaller.n_parameters
        effort = BRISK._replace(max_attempts=0, bar=float(self._loglik - _CHANCE_GAIN - saved))
        starts = [np.delete(self._theta, j, axis=0) for j in range(k)]
        found = run_race(self._problem.sample, smaller, starts, effort, NO_STREAM)
        if not (found and found[0].loglik > effort.bar):
            return None
        gaps = self._locations(self._theta)[:, None] - self._locations(found[0].theta)
        theta = found[0].theta[np.square(gaps).sum(axis=2).argmin(axis=1)]
        weights_of(theta)[:] = weights_of(self._theta)
        return self._loglik - found[0].loglik - _USUAL_GAIN * saved, theta

    @cached_property
    def _is_named_by_fixed_values(self) -> bool:
        """Whether labels, or fixed values that differ among the components, tell them apart."""
        arrays = [np.nan_to_num(own, nan=np.inf) for own in self.request.fixed.values()]
        return bool(self.request.owners) or any((own != own[:1]).any() for own in arrays)

    @property
    def least_errors(self) -> Floats:
        model, weights = self._model, weights_of(self._theta)
        errors = np.zeros(len(self.quantities.kinds))
        own = self._own.least_errors(model.unwrap(self._theta), self._counts)
        self.quantities.by_component(errors)[:, 1 : 1 + own.shape[1]] = own
        are_free = isinstance(model, ConstantWeights) and np.isnan(model.fixed_weights).all()
        if are_free and len(weights) > 1:
            rows = np.maximum(self._counts * (1 - weights), 1)
            self.quantities.by_component(errors)[:, 0] = rows**-0.5
        return errors

    @property
    def information_cost(self) -> float:
        probes = min(len(self.quantities.kinds), MOST_PROBES)
        passes = 2 * (self._model.n_parameters * (3 if self._has_free_degrees else 1) + probes)
        return passes * (self._model.pass_cost(len(self.data)) + _VISIT_COST)

    @property
    def replicate_cost(self) -> float:
        most = GROUP_ABOVE if self.data.is_one_column else 3 * _SAMPLE_ROWS
        return _PASSES_A_REPLICATE * self._model.pass_cost(min(len(self.data), most))

    def curvature(self) -> Curvature | None:
        return self._curvature(lambda model, theta: self._describe(theta, model.components.degrees))

    def variance_of(
        self, statistic: Callable[[FittedModel], Floats], rng: np.random.Generator
    ) -> Floats:
        """Return the variance that each entry of a function of the model owes to the estimate."""

        def describe(model: MixedModel, theta: Floats) -> Floats:
            return statistic(self._standard.to_fitted(model, theta))

        if not self.obstacle and (curvature := self._curvature(describe)):
            return np.square(curvature.root).sum(axis=1)
        drawn = [
            describe(self._model, self._in_order(theta))
            for _, found in self._refits(_REFITS_FOR_A_VARIANCE, rng)
            for theta in found.thetas[found.logliks > -math.inf]
        ]
        if len(drawn) < _REFITS_FOR_A_VARIANCE / 2:
            raise InputError("The data cannot support this many components. Fit fewer.")
        return np.var(drawn, axis=0, ddof=1)

    def _curvature(self, describe: Describe) -> Curvature | None:
        source = self._problem.whole
        if source is None or self.information_cost > _AFFORDABLE:
            source = self._sample_source
        seen = self.data.take(evenly_spaced(len(self.data)))
        covariates = self._standard.mixing.standardise(seen.covariates)
        coordinates = ModelCoordinates(
            self._model, self._theta, self._own, covariates, self._has_free_degrees
        )
        return measure_curvature(source, coordinates, describe)

    def rivals(self) -> list[tuple[float, Floats]]:
        degrees = self.fitted.degrees_of_freedom
        own = self._describe(self._theta, degrees)
        rivals = [*self._rivals, *([self._coalesced] if self._coalesced else []), *self._profiles()]
        return [(gap, self._matched(theta, degrees) - own) for gap, theta in rivals]

    def _profiles(self) -> Iterator[tuple[float, Floats]]:
        """Yield shortfalls and thetas on the profile likelihood of each parameter at an end.

        The likelihood is no parabola there, and a replicate that starts there never leaves.
        """
        model, own = self._model, self._model.unwrap(self._theta)
        for path in self._standard.units.paths_inwards(model.components, own, self._counts):
            theta = self._theta
            for fixed in path:
                found = converge(self._problem.sample, model.with_components(fixed=fixed), [theta])
                if not found or self._loglik - found[0].loglik > _LONGEST_PROFILE:
                    break
                theta = found[0].theta
                yield self._loglik - found[0].loglik, theta

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[tuple[int, Floats]]:
        centre = self._centre()
        for size, found in self._refits(count, rng):
            fitted = found.logliks > -math.inf
            values = list(map(self._matched, found.thetas[fitted], found.degrees[fitted]))
            yield size, np.reshape(values, (-1, len(centre))) - centre

    def _refits(self, count: int, rng: np.random.Generator) -> Iterator[tuple[int, Refits]]:
        sample = self._problem.sample
        # A maximum that stands clear is followed. So is one on a sample of the rows, where a
        # search would find only the sample's quirks.
        starts, effort = np.array([[self._theta]]), RESAMPLING._replace(max_attempts=0)
        if self._has_close_rival or self._has_spare_component:
            starts = np.array([[self._theta, *(theta for _, theta in self._rivals)]])
            is_thinned = sample.unit != 1 or (
                self.is_stand_in and len(self.data) < self.total_weight
            )
            effort = effort if is_thinned else RESAMPLING
        for size in block_sizes(count, sample.weights.size):
            batch = Batch(sample.rows, None, reweigh(sample.weights, size, rng))
            yield size, refit(batch, self._model, new_streams(rng, 1)[0], effort, starts)

    def _matched(self, theta: Floats, degrees: float) -> Floats:
        """Return `_describe` of theta, with its components matched to the fit's."""
        return self._describe(self._in_order(theta), degrees)

    def _in_order(self, theta: Floats) -> Floats:
        if self._is_named_by_fixed_values:
            return theta
        return theta[match_rows(self._own_features, self._features(theta))]

    def _locations(self, theta: Floats) -> Floats:
        return self._own.signature(self._model.unwrap(theta)).locations

    def _features(self, theta: Floats) -> Floats:
        if self._has_spare_component:  # which has no weight or spread of its own to be known by
            return self._locations(theta)
        return features_of(self._own.signature(self._model.unwrap(theta)), weights_of(theta))

    @cached_property
    def _own_features(self) -> Floats:
        return self._features(self._theta)

    def _centre(self) -> Floats:
        """Return what the resampled rows themselves give. A sample of the data is a little off."""
        theta = self._theta
        if self._problem.whole is not None or self.is_stand_in:
            found = converge(self._problem.sample, self._model, [theta])
            theta = found[0].theta if found else theta
        return self._describe(theta, self.fitted.degrees_of_freedom)

    def _describe(self, theta: Floats, degrees: float) -> Floats:
        """Return theta's quantities, flat and on their transformed scales."""
        model, weights = self._model, weights_of(theta)
        own: list[Any] = [logit(weights / weights.sum()), self._own.reported(model.unwrap(theta))]
        if self.fitted.mixing.gate is not None:
            gate: Any = self._standard.mixing.to_mixing(model, theta).gate
            own.append(np.roll(gate - gate[0], 1, axis=1))  # the intercept comes first
        shared = [logit(1 - weights.sum())] if model.background > -math.inf else []
        shared += [np.log(degrees)] if degrees < math.inf else []
        return np.append(np.column_stack(own), shared)
