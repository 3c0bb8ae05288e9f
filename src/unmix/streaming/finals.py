"""Take the best fits to a sample to all the rows, together and in few passes."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.engine import optimiser
from unmix.engine.climb import Climber, climb
from unmix.engine.finish import CONVERGED_GAP, POLISHING
from unmix.engine.optimiser import ALWAYS, Goal, State
from unmix.engine.summaries import InMemory, summarise_chunk
from unmix.errors import InputError
from unmix.families.protocol import Model
from unmix.fitting.candidates import Candidate
from unmix.numerics.arrays import Floats
from unmix.streaming.numbers import Stream
from unmix.streaming.passes import Block
from unmix.streaming.sieve import Packer, Sieve

# In units of the weight of a sampled row. Fitted to a sample, each parameter lowers BIC by about
# one unit more than it would on all the rows; a spurious component's, by a few.
FLATTERY = 4.0
_OTHER_VIEWS = (2.0, 12.0)  # the best at each of these prices is a finalist too
_WITHIN_NOISE = 4.0
_MOST_MODELS, _MOST_MAXIMA = 4, 3

_PRIMED = Goal(tolerance=1e-3, patience=1, max_passes=1000, acceleration=ALWAYS)
_MEMORY, _REHEARSALS, _CHUNKS = 60, 4, 2
_LONG_CLIMB = 12  # passes
_OPTIMISM, _GRACE = 10.0, 8  # a finalist that is behind after this many passes is dropped


@dataclass(frozen=True)
class Finals:
    stream: Stream
    sieve: Sieve
    packer: Packer
    values: Floats  # of the sample, as it was fitted
    weights: Any
    unit: float
    total_weight: float

    def run(self, candidates: list[Candidate], best: Candidate) -> list[Candidate]:
        """Return the finalists with their maxima on all the rows, lowest BIC first."""
        starts = [(best, each.theta) for each in self._near(best)]
        starts += [(each, each.maxima[0].theta) for each in self._rivals(candidates, best)]
        for bounded in (False, True):
            entrants = [
                (own.name, own.model._replace(bounded=bounded or own.model.bounded), theta)
                for own, theta in starts
            ]
            if finalists := self._race(entrants):
                return finalists
        raise InputError("No start led to a finite likelihood on all the rows.")

    def _near(self, best: Candidate) -> list[Any]:
        least = best.maxima[0].loglik - _WITHIN_NOISE * self.unit
        return [each for each in best.maxima[:_MOST_MAXIMA] if each.loglik > least]

    def _rivals(self, candidates: list[Candidate], best: Candidate) -> list[Candidate]:
        """The models that a sample cannot tell from the best."""
        fitted = [each for each in candidates if each.maxima]

        def bic(candidate: Candidate, flattery: float) -> float:
            return candidate.bic + (flattery - FLATTERY) * self.unit * candidate.model.n_parameters

        rivals = [min(fitted, key=lambda each: bic(each, view)) for view in _OTHER_VIEWS]
        peers = [each for each in fitted if each.model.n_components == best.model.n_components]
        rivals += sorted(peers, key=lambda each: bic(each, 0.0))[:2]
        return [each for each in dict.fromkeys(rivals) if each is not best][:_MOST_MODELS]

    def _race(self, entrants: list[tuple[str, Model, Floats]]) -> list[Candidate]:
        climbers = [
            Climber(model, theta, _PRIMED, self._rehearse(model, theta))
            for _, model, theta in entrants
        ]
        penalties = {own: own.model.n_parameters * math.log(self.total_weight) for own in climbers}
        for passes in itertools.count():
            if not (running := _still_in(penalties, _OPTIMISM * (passes < _GRACE))):
                break
            for climber, summary in zip(running, self._summarise(running), strict=True):
                if passes >= _LONG_CLIMB:  # the sample's curvature has misled, and so may the gap
                    climber.goal = POLISHING
                climber.advance(summary)

        finalists: dict[tuple[str, int], Candidate] = {}
        for climber in sorted(climbers, key=lambda own: penalties[own] - 2 * own.loglik):
            if top := climber.maximum():
                name, model, _ = entrants[climbers.index(climber)]
                fresh = Candidate(
                    name, model, finished=not climber.is_running, penalty=penalties[climber]
                )
                maxima = finalists.setdefault((name, model.n_components), fresh).maxima
                if not maxima or (top.gap < CONVERGED_GAP < maxima[-1].loglik - top.loglik):
                    maxima.append(top)
        return list(finalists.values())

    def _summarise(self, climbers: list[Climber]) -> list[Floats]:
        trials = [(own.model, own.trial.copy()) for own in climbers]
        measure = functools.partial(_summarise, self.stream.read, self.sieve, self.packer, trials)
        return self.stream.dataset.reduce(measure, _add) or []

    @functools.cached_property
    def _halves(self) -> list[InMemory]:
        """Random halves of the sample. Light rows are rare ones, which no half may lack."""
        rng = np.random.default_rng(0)
        is_usual = self.weights >= 0.99 * self.unit
        halves = []
        for _ in range(_REHEARSALS):
            weights = self.weights * np.where(is_usual, 2 * rng.integers(2, size=len(is_usual)), 1)
            chunks = np.array_split(np.flatnonzero(weights), _CHUNKS)
            halves.append(
                InMemory([self.packer.pack(self.values[own], weights[own]) for own in chunks])
            )
        return halves

    def _rehearse(self, model: Model, theta: Floats) -> State:
        """Learn the curvature from climbs like the one to come: between two samples' tops."""
        state = optimiser.new_state(model, _MEMORY)
        goal = _PRIMED._replace(tolerance=1e-6 * self.unit, max_passes=_MEMORY // 2)
        for half in self._halves:
            climb(half, model, theta, goal, primed=state)
        return state


def _still_in(penalties: dict[Climber, float], optimism: float) -> list[Climber]:
    """Those that could yet have the lowest BIC. One that was behind goes on if the leader fails."""
    bics = {own: penalty - 2 * own.loglik for own, penalty in penalties.items()}
    lowest = min((bic for own, bic in bics.items() if own.maximum()), default=math.inf)
    running = [own for own in bics if own.is_running]
    return [own for own in running if not bics[own] - 2 * optimism * own.gap > lowest]


def _summarise(
    read: Any, sieve: Sieve, packer: Packer, trials: list[tuple[Model, Floats]], block: Block
) -> list[Floats] | None:
    values, weights, _ = sieve.sift(*read(block.raw)[:2])
    if not len(values):
        return None
    chunk = packer.pack(values, weights)
    return [summarise_chunk(chunk, model, theta) for model, theta in trials]


def _add(first: Any, second: Any) -> list[Floats]:
    return [one + other for one, other in zip(first, second, strict=True)]
