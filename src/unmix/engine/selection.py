"""Choose among models by BIC, spending the search on those that could win."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unmix.engine.candidates import Candidate, best_of, is_one_fewer, is_worth_trying, warm_starts
from unmix.engine.finish import finish
from unmix.engine.problem import Problem
from unmix.engine.search import find_maxima
from unmix.engine.shortlist import CLOSE, look_again, score, screen, screen_one, start_neighbours
from unmix.errors import InputError
from unmix.numerics.draws import new_streams
from unmix.progress import Progress


def select(
    problem: Problem,
    candidates: list[Candidate],
    rng: np.random.Generator,
    more: Callable[[int], list[Candidate]] | None = None,
    progress: Progress | None = None,
    boundary_margin: float | None = None,
) -> Candidate:
    """Search the candidates, in place, and return the one with the lowest BIC.

    While the best is among the largest tried, those from ``more(n_components)`` are added.
    A candidate with no admissible maximum competes with its fit on the rule's boundary only if a
    `boundary_margin` is given, and must then win by that much.
    """
    report = progress or (lambda *_: None)

    def beyond(best: Candidate) -> list[Candidate]:
        most = max(each.model.n_components for each in candidates)
        if not (more and best.maxima and is_worth_trying(most + 1, best.model.n_components)):
            return []
        added = more(most + 1)
        candidates.extend(added)
        return added

    fresh = list(candidates)
    while fresh:
        while fresh:
            for candidate in fresh:
                candidate.penalty = problem.penalty(candidate.model)
            if len(candidates) > 1:
                screen(problem, fresh, candidates, rng, report)
            fresh = beyond(best_of(candidates))
        if len(candidates) > 1:
            look_again(problem, candidates, rng)
        best = _search_leaders(problem, candidates, rng)
        fresh = beyond(best)
    if not best.maxima or boundary_margin is not None:
        best = _try_boundaries(problem, candidates, best, boundary_margin or CLOSE, rng)
    report(len(candidates), len(candidates))
    return best


def _search_leaders(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator
) -> Candidate:
    """Search in full until the lowest BIC belongs to a candidate that has been."""
    while True:
        best = best_of(candidates)
        wanted = [best]
        if not best.maxima:
            wanted = [
                each for each in candidates if each.model.n_components == best.model.n_components
            ]
        elif problem.wider:  # on a sample, a spare component can stand in for a misplaced one
            wanted += [each for each in candidates if is_one_fewer(each, best)]
        if not (waiting := [each for each in wanted if not each.finished]):
            return best
        _search_in_full(problem, waiting[0], candidates, rng)
        start_neighbours(problem, waiting[0], candidates, rng)


def _search_in_full(
    problem: Problem, candidate: Candidate, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    starts = warm_starts(candidate, candidates)
    candidate.found, candidate.maxima = find_maxima(problem, candidate.model, starts, rng)
    candidate.finished = True


def _try_boundaries(
    problem: Problem,
    candidates: list[Candidate],
    best: Candidate,
    margin: float,
    rng: np.random.Generator,
) -> Candidate:
    """Hold the candidates that had no admissible fit on the boundary, fewest components first."""
    held: list[Candidate] = []
    for candidate in (each for each in candidates if not each.maxima):
        model = candidate.model._replace(bounded=True)
        twin = Candidate(candidate.name, model, candidate.starts, penalty=candidate.penalty)
        if len(candidates) > 1:
            screen_one(problem, twin, held, new_streams(rng, 1)[0])
            score(problem, twin, best.bic)
        held.append(twin)
        # Rounding can only favour a model with more components, or one newly on the boundary.
        is_favoured = model.n_components >= best.model.n_components + best.model.bounded
        if twin.bic + (margin if is_favoured else 0.0) < best.bic or not best.maxima:
            _search_in_full(problem, twin, [], rng)
            if twin.maxima and not best.maxima:  # it may still lead to an admissible maximum
                candidate.starts = [twin.maxima[0].theta]
                _search_in_full(problem, candidate, [], rng)
            if candidate.maxima:
                best = candidate
            elif twin.maxima:
                best = candidates[candidates.index(candidate)] = twin
    if not best.maxima:
        raise InputError(
            "No start led to a finite likelihood. The values may span too many orders of "
            "magnitude, or be too few for this many components."
        )
    return best


def boundary_rival(
    problem: Problem, best: Candidate, margin: float, rng: np.random.Generator
) -> Candidate | None:
    """Return the same model on the rule's boundary, if that lowers BIC by more than the margin."""
    model = best.model._replace(bounded=True)
    informed = problem.informed_start(model, rng)
    starts = [informed.theta] if informed else []
    twin = Candidate(best.name, model, starts, penalty=best.penalty)
    screen_one(problem, twin, [], new_streams(rng, 1)[0])
    score(problem, twin, best.bic - margin)
    if twin.bic + margin >= best.bic:
        return None
    _search_in_full(problem, twin, [], rng)
    # The search may only have missed an admissible maximum.
    free = replace(best, maxima=finish(problem, best.model, twin.maxima[:1]) if twin.maxima else [])
    if free.bic < twin.bic + margin:
        return free
    return twin if twin.maxima else None
