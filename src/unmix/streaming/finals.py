"""Take the best fits to a sample to all the rows, together and in few passes."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.engine.candidates import Candidate
from unmix.engine.climb import Climber
from unmix.engine.criteria import bic_penalty
from unmix.engine.finish import climb_together, distinct_maxima
from unmix.engine.layout import weights_of
from unmix.engine.presets import PRIMED
from unmix.engine.problem import Trial, summarise_chunk, whole_sample
from unmix.engine.race import Sample
from unmix.engine.rehearsal import rehearse
from unmix.errors import InputError
from unmix.fitting.search import Search
from unmix.fitting.standard import Standard
from unmix.numerics.arrays import Floats
from unmix.numerics.student import LEAST_DEGREES, MOST_DEGREES
from unmix.streaming.filtering import Filter
from unmix.streaming.numbers import Read, Stream
from unmix.streaming.passes import Block

# In units of the weight of a sampled row. Fitted to a sample, each parameter lowers BIC by about
# one unit more than it would on all the rows; a spurious component's, by a few.
SURCHARGE = 4.0
_OTHER_SURCHARGES = (2.0, 12.0)  # the best at each of these is a finalist too
_WITHIN_NOISE = 4.0
_MOST_MODELS, _MOST_MAXIMA = 4, 3

_DEGREES_STEP = 0.05  # in their logarithm
_GRACE = 8  # a finalist that is behind after this many passes is dropped


@dataclass(frozen=True)
class StreamedSource:
    """The modelled rows of a stream, as the engine's `Source`."""

    stream: Stream
    rule: Filter
    standard: Standard

    def summarise(self, trials: Sequence[Trial]) -> list[Floats]:
        measure = functools.partial(_summarise, self.stream.read, self.rule, self.standard, trials)
        return self.stream.dataset.reduce(measure, _add) or []


@dataclass(frozen=True)
class Finals:
    source: StreamedSource
    found: Search  # on the sample
    unit: float  # the weight that one of its usual rows stands for
    total_weight: float

    def run(self) -> list[Candidate]:
        """Return the finalists with their maxima on all the rows, lowest BIC first."""
        best = self.found.best
        least = best.maxima[0].loglik - _WITHIN_NOISE * self.unit
        starts = {best: [top.theta for top in best.maxima[:_MOST_MAXIMA] if top.loglik > least]}
        starts |= {rival: [rival.maxima[0].theta] for rival in self._rivals()}
        for candidate, thetas in starts.items():
            thetas += self._starts_inside(candidate.model, thetas[0])
        for bounded in (False, True):
            entrants = {self._entrant(own, bounded): thetas for own, thetas in starts.items()}
            if finalists := self._race(entrants):
                self._tune_degrees(finalists[0])
                return finalists
        raise InputError("No start led to a finite likelihood on all the rows.")

    def _tune_degrees(self, best: Candidate) -> None:
        """Move any t tails, in place, from the sample's degrees to the top of their profile."""
        model: Any = best.model
        if not LEAST_DEGREES * 1.01 < (degrees := model.components.degrees) < 0.99 * MOST_DEGREES:
            return
        profile = {math.log(degrees): best}
        for trial in range(3):  # one to each side, and then the top of the parabola
            place = math.log(degrees) + _DEGREES_STEP * (2 * trial - 1)
            if len(profile) == 3:
                bend, slope, _ = np.polyfit([*profile], [own.bic for own in profile.values()], 2)
                place = -slope / (2 * bend) if bend > 0 else place
            tried = min(max(math.exp(place), LEAST_DEGREES), MOST_DEGREES)
            entrant = replace(best, model=model.with_components(degrees=tried))
            for found in self._race({entrant: [best.maxima[0].theta]}):
                profile[place] = found
        top = min(profile.values(), key=lambda own: own.bic)
        best.model, best.maxima = top.model, top.maxima

    def _rivals(self) -> list[Candidate]:
        """Return the models that a sample cannot tell from the best."""
        best, fitted = self.found.best, [each for each in self.found.candidates if each.maxima]

        def bic(candidate: Candidate, surcharge: float) -> float:
            extra = (surcharge - SURCHARGE) * self.unit
            return float(candidate.bic + extra * candidate.model.n_parameters)

        rivals = [min(fitted, key=lambda each: bic(each, own)) for own in _OTHER_SURCHARGES]
        peers = [each for each in fitted if each.model.n_components == best.model.n_components]
        rivals += sorted(peers, key=lambda each: bic(each, 0.0))[:2]
        return [each for each in dict.fromkeys(rivals) if each is not best][:_MOST_MODELS]

    def _starts_inside(self, model: Any, theta: Floats) -> list[Floats]:
        """Return a start further in for each component within the sample's error of an end.

        All the rows may have their maximum inside the range, but no climb leaves an end.
        """
        own, precisions = model.unwrap(theta), np.sqrt(weights_of(theta) * len(self.found.data))
        paths = self.found.standard.units.paths_inwards(model.components, own, precisions)
        return [model.wrap(np.where(np.isnan(path[0]), own, path[0])) for path in paths]

    def _entrant(self, candidate: Candidate, bounded: bool) -> Candidate:
        model = candidate.model._replace(bounded=bounded or candidate.model.bounded)
        entrant, n = Candidate(candidate.name, model), self.total_weight
        entrant.charge(bic_penalty(model.n_parameters, n), self.found.request.criterion, n)
        return entrant

    def _race(self, entrants: dict[Candidate, list[Floats]]) -> list[Candidate]:
        teams = {
            entrant: [
                Climber(entrant.model, theta, PRIMED, rehearse(self._sample, entrant.model, theta))
                for theta in thetas
            ]
            for entrant, thetas in entrants.items()
        }
        penalties = {
            climber: entrant.penalty for entrant, team in teams.items() for climber in team
        }
        climb_together(self.source, penalties, _GRACE)
        for entrant, team in teams.items():
            entrant.maxima = distinct_maxima(team)
            entrant.finished = not max(team, key=lambda own: own.loglik).is_running
        return sorted((entrant for entrant in teams if entrant.maxima), key=lambda own: own.bic)

    @functools.cached_property
    def _sample(self) -> Sample:
        return whole_sample(self.found.standard.pack(self.found.data))._replace(unit=self.unit)


def _summarise(
    read: Read, rule: Filter, standard: Standard, trials: Sequence[Trial], block: Block
) -> list[Floats] | None:
    rows, _ = rule.apply(read(block.raw))
    return summarise_chunk(standard.pack(rows), trials) if len(rows) else None


def _add(first: Any, second: Any) -> list[Floats]:
    return list(map(operator.add, first, second))
