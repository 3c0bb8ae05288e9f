"""Longer searches of the candidates that came close, so that none loses for want of a start."""

import numpy as np

from unmix.engine.candidates import (
    PATIENCE,
    Candidate,
    best_of,
    is_one_fewer,
    warm_starts,
    without_one,
)
from unmix.engine.criteria import chance_gain
from unmix.engine.presets import CHALLENGE, FIRST_LOOK, SECOND_LOOK
from unmix.engine.problem import Problem
from unmix.engine.runs import run_race
from unmix.engine.shortlist import (
    CLOSE,
    MOST_SPARE,
    is_costly,
    keep_if_better,
    sample_bic,
    try_starts,
)
from unmix.numerics.draws import new_streams
from unmix.numerics.threads import map_in_threads

_CONTENDERS = 4
_LOOK_BUDGET = 4e7  # for a second look, in the units of `Model.pass_cost`
_CHALLENGE_BUDGET, _FEWEST_PASSES = 4e6, 60  # likewise, for each challenger; fewer find nothing
_CHALLENGERS, _REACH = 6, 4.0  # the second in chance gains: how far behind in BIC one may be


def look_again(problem: Problem, candidates: list[Candidate], rng: np.random.Generator) -> None:
    """Search harder for the leaders, each starting from the others' solutions."""
    while contenders := [each for each in _hopefuls(problem, candidates) if each.is_only_screened]:
        _second_look(problem, contenders, candidates, rng)


def _second_look(
    problem: Problem,
    contenders: list[Candidate],
    candidates: list[Candidate],
    rng: np.random.Generator,
) -> None:
    best, jobs = best_of(candidates), []
    for candidate, stream in zip(contenders, new_streams(rng, len(contenders)), strict=True):
        affordable = _LOOK_BUDGET / candidate.model.pass_cost(problem.sample.weights.size)
        bar = candidate.bar(sample_bic(problem, best) + CLOSE) * problem.sample.unit
        effort = SECOND_LOOK._replace(pause=affordable, bar=bar)
        starts = warm_starts(candidate, candidates)
        # No later step improves on the start of a candidate that is larger than the best.
        needs_more = is_one_fewer(best, candidate) or is_costly(problem, candidate)
        needs_more &= not candidate.is_informed
        if needs_more and (informed := problem.informed_start(candidate.model, rng)):
            starts = [informed.theta, *starts]
        if is_costly(problem, candidate):
            starts, effort = starts[:1], FIRST_LOOK._replace(max_attempts=0)
        jobs.append((problem.sample, candidate.model, starts, effort, stream))
    runs = map_in_threads(lambda job: run_race(*job), jobs)
    lowest_bic = best.bic
    for candidate, found in zip(contenders, runs, strict=True):
        candidate.had_second_look = True
        keep_if_better(problem, candidate, found, lowest_bic)


def _hopefuls(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """Return the leaders, and those whose screening may have met only duplicates or collapses."""
    best = best_of(candidates)
    if not best.maxima:
        return []
    leaders = sorted((each for each in candidates if each.maxima), key=lambda each: each.bic)
    hopefuls = [each for each in leaders[:_CONTENDERS] if not is_costly(problem, each)]
    hopefuls += [each for each in candidates if is_one_fewer(best, each) and each not in hopefuls]
    unfitted = [
        each
        for each in candidates
        if not (each.maxima or is_costly(problem, each))
        and (each.penalty < best.penalty or each.model.n_components == best.model.n_components)
    ]
    return hopefuls + unfitted[:_CONTENDERS]


def challenge(problem: Problem, candidates: list[Candidate], rng: np.random.Generator) -> None:
    """Give the nearest losers as many attempts to beat the winner as a small budget allows.

    A narrow component is found only by a start that lands on it, so a screening may miss it.
    """
    best, sample = best_of(candidates), problem.sample
    reach = _REACH * chance_gain(best.model.n_parameters, best.model.n_components)
    near = [each for each in candidates if not each.finished and each.bic < best.bic + reach]
    jobs = {}
    for rival in sorted(near, key=lambda each: each.bic)[:_CHALLENGERS]:
        passes = int(_CHALLENGE_BUDGET / rival.model.pass_cost(sample.weights.size))
        if passes >= _FEWEST_PASSES and not rival.has_challenged:
            rival.has_challenged = True
            bar = rival.bar(sample_bic(problem, best) + CLOSE) * sample.unit
            effort = CHALLENGE._replace(max_passes=passes, bar=bar)
            starts, stream = warm_starts(rival, candidates), new_streams(rng, 1)[0]
            jobs[rival] = sample, rival.model, starts, effort, stream
    runs = map_in_threads(lambda job: run_race(*job), list(jobs.values()))
    for rival, found in zip(jobs, runs, strict=True):
        keep_if_better(problem, rival, found, best.bic)


def start_neighbours(
    problem: Problem, leader: Candidate, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    """Start the leader's neighbours from what its full search found."""
    if not leader.maxima:
        return
    stream = new_streams(rng, 1)[0]
    for peer in candidates:
        is_richer = is_costly(problem, peer) and peer.penalty > leader.penalty
        is_hopeless = is_richer and peer.bic > leader.bic + leader.penalty
        if peer.model.n_components == leader.model.n_components and not is_hopeless:
            try_starts(problem, peer, [leader.maxima[0].theta], candidates, stream)
    _mend_larger(problem, leader, candidates, rng)
    # Several components may be spare, so that dropping only one gains nothing yet.
    larger = leader
    for _ in range(MOST_SPARE):
        smaller = next((each for each in candidates if is_one_fewer(each, larger)), None)
        if smaller is None or not larger.found:
            break
        try_starts(problem, smaller, without_one(larger.found[0].theta), candidates, stream)
        larger = smaller


def _mend_larger(
    problem: Problem, leader: Candidate, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    """Search again each next larger model that is less likely than the one that it contains."""
    smaller = leader
    for _ in range(PATIENCE):
        larger = next((each for each in candidates if is_one_fewer(smaller, each)), None)
        if larger is None or larger.finished or not larger.maxima:
            break
        if larger.maxima[0].loglik < smaller.maxima[0].loglik:
            _second_look(problem, [larger], candidates, rng)
        smaller = larger
