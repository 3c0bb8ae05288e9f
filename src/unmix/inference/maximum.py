"""A maximum of the likelihood as a subject of inference, whatever its family."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from unmix.engine.batch import BRISK, Batch
from unmix.engine.lanes import converge, run_lane
from unmix.engine.problem import Problem
from unmix.engine.summaries import InMemory
from unmix.families.layout import LOGLIK
from unmix.families.protocol import Chunk
from unmix.families.rule import FEW_ROWS_PER_COEFFICIENT
from unmix.fitting.tails import LEAST_TAIL, MOST_TAIL
from unmix.inference.charts import Chart, TailChart
from unmix.inference.information import MOST_PROBES, Curvature, measure_curvature
from unmix.inference.labels import Marks, match
from unmix.inference.quantities import SHARE, TAIL, Quantities, Quantity, logit
from unmix.inference.refit import block_sizes, refit
from unmix.inference.simulation import reweigh
from unmix.limits import MAX_INFORMATION_PARAMETERS
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import new_streams

SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER = 10_000, 30  # that stand for larger data

# Costs are rough nanoseconds, as in `Model.pass_cost`. They never come from a clock.
_VISIT_COST = 2e5  # of Python, for each pass
_AFFORDABLE = 1e10  # for the information on all the rows
_PASSES_A_REPLICATE = 300
_CLOSE_RIVAL = 3.0  # in log-likelihood
_CHANCE_GAIN = 8.0  # that, plus one a parameter, is more than a needless component gains
_USUAL_GAIN = 1.5  # for each parameter, at the best of its many chance maxima
_RESAMPLING = BRISK._replace(patience=2, per_rival=1.0, max_attempts=8, fresh_starts=1)


class Reader(Protocol):
    """What a family's theta says."""

    def chart(self, theta: Floats) -> Chart: ...

    def marks(self, theta: Floats) -> Marks: ...

    def transform(self, theta: Floats) -> Floats:
        """Each component's reported parameters after its weight, on their transformed scales."""

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        """Errors that those must have at least, with so many rows. Zero is always safe."""


@dataclass(frozen=True)
class AtMaximum:
    """A maximum of the likelihood, in standard units, with its components in the reported order."""

    quantities: Quantities
    model: Any
    theta: Floats
    others: Sequence[tuple[float, Floats]]  # each rival's shortfall and theta
    status: str
    n_rows: int
    n_sampled: int  # at most, of the rows or groups that a replicate visits
    total_weight: float
    is_stand_in: bool  # the rows were simulated from the fit, or sampled from its data
    reader: Reader
    lay_out: Callable[[], Problem]  # put off, since it takes a pass over the data

    @cached_property
    def problem(self) -> Problem:
        return self.lay_out()

    @property
    def obstacle(self) -> str:
        if self.model.n_parameters > MAX_INFORMATION_PARAMETERS:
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
        fewest = self.total_weight * self.theta[:, -1, -1].min()
        if self.status != "converged":
            return f"the fit's status is {self.status!r}"
        if fewest < FEW_ROWS_PER_COEFFICIENT * max(self.model.least_count - 0.5, 2):
            return "a component has few rows"
        if self.model.tail < math.inf and not self._has_free_tail:
            return "the degrees of freedom are at their limit"
        return ""

    @property
    def _has_close_rival(self) -> bool:
        return any(shortfall < _CLOSE_RIVAL for shortfall, _ in self.others)

    @property
    def _has_spare_component(self) -> bool:
        """Whether chance could have made one of them, and would put it elsewhere next time."""
        return self._coalesced is not None

    @cached_property
    def _coalesced(self) -> tuple[float, Floats] | None:
        """The fit with one component fewer, if it is nearly as good, as a rival with one repeated.

        Its shortfall is taken net of what a needless component usually gains.
        """
        k, sample = len(self.theta), self.problem.sample
        if k == 1 or self._is_held:
            return None
        smaller = self.model._replace(n_components=k - 1, fixed=self.model.fixed[1:])
        saved = self.model.n_parameters - smaller.n_parameters
        source = InMemory([Chunk(sample.rows, sample.weights)])
        loglik = float(source.summarise(self.model, self.theta)[LOGLIK])
        effort = BRISK._replace(max_attempts=0, bar=float(loglik - _CHANCE_GAIN - saved))
        starts = [np.delete(self.theta, j, axis=0) for j in range(k)]
        pool = run_lane(sample, smaller, starts, effort, np.zeros(1, np.uint64)).pool
        if not pool.logliks[0] > effort.bar:
            return None
        gaps = self._marks.locations[:, None] - self.reader.marks(pool.thetas[0]).locations
        theta = pool.thetas[0, np.square(gaps).sum(axis=2).argmin(axis=1)]
        theta[:, -1, -1] = self.theta[:, -1, -1]
        return loglik - float(pool.logliks[0]) - _USUAL_GAIN * saved, theta

    @cached_property
    def _is_held(self) -> bool:
        """Whether what is held fixed differs among the components, and so names them."""
        fixed = np.nan_to_num(self.model.fixed, nan=np.inf)
        return bool((fixed != fixed[:1]).any())

    @property
    def least_errors(self) -> Floats:
        weights, errors = self.theta[:, -1, -1], np.zeros(len(self.quantities.kinds))
        own = self.reader.least_errors(self.theta, self.total_weight * weights)
        self.quantities.by_component(errors)[:, 1:] = own
        are_free = np.isnan(self.model.fixed[:, -1:, -1:]).all()
        if len(weights) > 1 and are_free and not getattr(self.model, "n_gates", 0):
            rows = np.maximum(self.total_weight * weights * (1 - weights), 1)
            self.quantities.by_component(errors)[:, 0] = rows**-0.5
        return errors

    @property
    def information_cost(self) -> float:
        probes = min(len(self.quantities.kinds), MOST_PROBES)
        passes = 2 * (self.model.n_parameters * (3 if self._has_free_tail else 1) + probes)
        return passes * (self.model.pass_cost(self.n_rows) + _VISIT_COST)

    @property
    def replicate_cost(self) -> float:
        return _PASSES_A_REPLICATE * self.model.pass_cost(self.n_sampled)

    def curvature(self) -> Curvature | None:
        sample, source = self.problem.sample, self.problem.whole
        if source is None or self.information_cost > _AFFORDABLE:
            source = InMemory([Chunk(sample.rows, sample.weights)])
        chart = self.reader.chart(self.theta)
        chart = TailChart(chart, source) if self._has_free_tail else chart
        return measure_curvature(
            source, chart, lambda model, theta: self._describe(theta, model.tail)
        )

    def rivals(self) -> list[tuple[float, Floats]]:
        own = self._describe(self.theta, self.model.tail)
        rivals = [*self.others, *([self._coalesced] if self._coalesced else [])]
        return [(gap, self._matched(theta, self.model.tail) - own) for gap, theta in rivals]

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[tuple[int, Floats]]:
        sample, centre = self.problem.sample, self._centre()
        # A maximum that stands clear is followed. So is one on a sample of the rows, where a
        # search would find only the sample's quirks.
        starts, effort = np.array([[self.theta]]), _RESAMPLING._replace(max_attempts=0)
        if self._has_close_rival or self._has_spare_component:
            starts = np.array([[self.theta, *(theta for _, theta in self.others)]])
            is_thinned = sample.unit != 1 or (self.is_stand_in and self.n_rows < self.total_weight)
            effort = effort if is_thinned else _RESAMPLING
        for size in block_sizes(count, sample.weights.size):
            batch = Batch(sample.rows, None, reweigh(sample.weights, size, rng))
            found = refit(batch, self.model, new_streams(rng, 1)[0], effort, starts)
            fitted = found.logliks > -math.inf
            values = list(map(self._matched, found.thetas[fitted], found.tails[fitted]))
            yield size, np.reshape(values, (-1, len(centre))) - centre

    def _matched(self, theta: Floats, tail: float) -> Floats:
        if not self._is_held:
            # A chance component has no weight or spread of its own to be known by.
            marks = self.reader.marks(theta)
            theta = theta[match(self._marks, marks, by_location=self._has_spare_component)]
        return self._describe(theta, tail)

    @cached_property
    def _marks(self) -> Marks:
        return self.reader.marks(self.theta)

    def _centre(self) -> Floats:
        """What the resampled rows themselves give. A sample of the data is a little off."""
        own = self._describe(self.theta, self.model.tail)
        if self.problem.whole is None and not self.is_stand_in:
            return own
        found = converge(self.problem.sample, self.model, [self.theta]).pool.maxima()
        return self._describe(found[0].theta, self.model.tail) if found else own

    def _describe(self, theta: Floats, tail: float) -> Floats:
        weights = theta[:, -1, -1]
        own = np.column_stack([logit(weights / weights.sum()), self.reader.transform(theta)])
        background = [logit(1 - weights.sum())] if self.model.background > -math.inf else []
        return np.concatenate(
            [own, background, [math.log(tail)] if self.model.tail < math.inf else []], axis=None
        )

    @property
    def _has_free_tail(self) -> bool:
        return 1.01 * LEAST_TAIL < self.model.tail < 0.99 * MOST_TAIL


def shared_quantities(background_weight: float | None, tail: float) -> list[Quantity]:
    """The parameters of the whole mixture, in the order in which `AtMaximum` describes them."""
    shared = []
    if background_weight is not None:
        shared.append(Quantity("background_weight", SHARE, np.array([background_weight])))
    if tail < math.inf:
        shared.append(Quantity("degrees_of_freedom", TAIL, np.array([tail])))
    return shared
