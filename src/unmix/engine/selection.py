"""Choose among models by BIC, spending the search on those that could win."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unmix.engine.candidates import (
    PATIENCE,
    Candidate,
    best_of,
    is_one_fewer,
    warm_starts,
)
from unmix.engine.contenders import challenge, look_again, start_neighbours
from unmix.engine.criteria import chance_gain
from unmix.engine.extension import further_counts
from unmix.engine.finish import finish
from unmix.engine.problem import Problem
from unmix.engine.search import find_maxima
from unmix.engine.shortlist import descend, screen
from unmix.errors import InputError
from unmix.progress import Progress


def select(
    problem: Problem,
    candidates: list[Candidate],
    rng: np.random.Generator,
    more: Callable[[range, list[str] | None], list[Candidate]] | None = None,
    progress: Progress | None = None,
    *,
    may_pause: bool = False,
) -> Candidate:
    """Search the candidates, in place, and return the one with the lowest BIC.

    ``more(counts, names)`` gives those of some further candidates that it has not yet given. It is
    asked for more components while a structure may win by them, and then for its neighbours.
    If none has an admissible maximum, they compete with their fits on the rule's boundary.
    If it may pause, the winner can have had only part of its search. Another call goes on.
    """
    report = progress or (lambda *_: None)

    def beyond(best: Candidate) -> list[Candidate]:
        if not (more and best.maxima):
            return []
        count, further = best.model.n_components, further_counts(problem, candidates)
        added = [each for name, counts in further.items() for each in more(counts, [name])]
        added = added or more(range(count, count + 1), None)
        most = max(each.model.n_components for each in candidates)
        added = added or more(range(count - 1, min(count + PATIENCE, most) + 1), [best.name])
        candidates.extend(added)
        return added

    fresh = [each for each in candidates if math.isnan(each.penalty)]
    is_first = len(fresh) == len(candidates)
    while True:
        while fresh:
            _charge(problem, fresh)
            if len(candidates) > 1:
                screen(problem, fresh, candidates, rng, report)
            if is_first:
                descend(problem, candidates, rng)
            is_first = False
            fresh = beyond(best_of(candidates))
        best = best_of(candidates)
        if may_pause and problem.seeks_groups and best.is_blurred(problem.total_weight):
            break  # its components are no groups, so it will hardly be wanted
        if len(candidates) > 1:
            look_again(problem, candidates, rng)
        best = _search_leaders(problem, candidates, rng, may_pause)
        if len(candidates) > 1 and best.maxima:
            challenge(problem, candidates, rng)
            best = _search_leaders(problem, candidates, rng, may_pause)
        if not (fresh := beyond(best)):
            break
    if not best.maxima:
        best = _best_on_boundary(problem, candidates, rng)
    report(len(candidates), len(candidates))
    return best


def search_every_count(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator
) -> Candidate:
    """Search the best candidate of each number of components in full. Return the best of all."""
    for count in sorted({each.model.n_components for each in candidates}):
        peers = [each for each in candidates if each.model.n_components == count]
        while not (leader := best_of(peers)).finished or leader.resume:
            _search_in_full(problem, leader, candidates, rng)
    return best_of(candidates)


def screen_only(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator
) -> Candidate:
    """Give each candidate a short search, in place, and return the one with the lowest BIC."""
    _charge(problem, candidates)
    screen(problem, list(candidates), candidates, rng, lambda *_: None)
    return best_of(candidates)


def _charge(problem: Problem, candidates: list[Candidate]) -> None:
    for candidate in candidates:
        candidate.charge(problem.penalty(candidate.model), problem.criterion, problem.total_weight)


def _search_leaders(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator, may_pause: bool = False
) -> Candidate:
    """Search in full until the lowest BIC belongs to a candidate that has been."""
    while True:
        best = best_of(candidates)
        peers = [each for each in candidates if each.model.n_components == best.model.n_components]
        wanted = [best] if best.maxima else list(peers)
        if best.maxima and problem.wider:  # on a sample, a spare can stand in for a misplaced one
            wanted += [each for each in candidates if is_one_fewer(each, best)]
        if len(peers) == len(candidates) == 2:  # a screened BIC is only a bound, and this is cheap
            wanted += peers
        waiting = [each for each in wanted if not each.finished]
        if not may_pause:  # a former leader may have paused only just short of this one
            reach = 2 * chance_gain(best.model.n_parameters, best.model.n_components)
            near = [each for each in candidates if each.bic < best.bic + reach]
            waiting += [each for each in wanted + near if each.resume]
        if not waiting:
            return best
        _search_in_full(problem, waiting[0], candidates, rng)
        start_neighbours(problem, waiting[0], candidates, rng)


def _search_in_full(
    problem: Problem, candidate: Candidate, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    """Give a candidate the next leg of its full search."""
    if candidate.resume:
        outcome = candidate.resume()
    else:
        outcome = find_maxima(problem, candidate.model, warm_starts(candidate, candidates), rng)
    candidate.found, candidate.maxima, candidate.resume = outcome
    candidate.finished = True


def _best_on_boundary(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator
) -> Candidate:
    """Return the best of the fewest components, once they are held on the rule's boundary."""
    fewest = min(each.model.n_components for each in candidates)
    places = [i for i, each in enumerate(candidates) if each.model.n_components == fewest]
    held = [
        replace(own, model=own.model._replace(bounded=True), found=[], finished=False)
        for own in map(candidates.__getitem__, places)
    ]
    if len(held) > 1:
        screen(problem, held, held, rng, lambda *_: None)
    best = _search_leaders(problem, held, rng)
    if not best.maxima:
        raise InputError(
            "No start led to a finite likelihood. The values may span too many orders of "
            "magnitude, or be too few for this many components."
        )
    place = places[held.index(best)]
    free = candidates[place]
    free.maxima = finish(problem, free.model, best.maxima[:1])  # it may lead to an admissible one
    candidates[place] = free if free.maxima else best
    return candidates[place]
