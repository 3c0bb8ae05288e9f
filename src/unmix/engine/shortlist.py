"""Short searches, which show the candidates that deserve a full one."""

import functools
import math

import numpy as np

from unmix.engine.candidates import (
    PATIENCE,
    Candidate,
    best_of,
    is_one_fewer,
    warm_starts,
    without_one,
)
from unmix.engine.climb import climb
from unmix.engine.criteria import chance_gain
from unmix.engine.finish import polish
from unmix.engine.pool import Maximum
from unmix.engine.presets import CHALLENGE, CHECKING, FIRST_LOOK, POLISHING, SECOND_LOOK
from unmix.engine.problem import Problem
from unmix.engine.protocol import Model
from unmix.engine.runs import converge, run_race
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads
from unmix.progress import Progress

_CONTENDERS, _MOST_SPARE = 4, 3
_COSTLY_PASS = 5e5  # in the units of `Model.pass_cost`
_LOOK_BUDGET = 4e7  # likewise, for a second look
_CHALLENGE_BUDGET, _FEWEST_PASSES = 4e6, 60  # likewise, for each challenger; fewer find nothing
_CHALLENGERS, _REACH = 6, 4.0  # the second in chance gains: how far behind in BIC one may be
CLOSE = 10.0  # in BIC


def screen(
    problem: Problem,
    fresh: list[Candidate],
    candidates: list[Candidate],
    rng: np.random.Generator,
    report: Progress,
) -> None:
    """Give each candidate a few starts, warmed by those with the same or one fewer component.

    Those of a hopeless structure are removed from the list, untried.
    """
    names = list(dict.fromkeys(candidate.name for candidate in fresh))
    streams = dict(zip(fresh, new_streams(rng, len(fresh)), strict=True))
    earlier = [candidate for candidate in candidates if candidate not in streams]
    done: list[Candidate] = []
    skipped: set[Candidate] = set()
    abandoned: set[str] = set()

    def run(own_names: list[str]) -> None:
        known = list(earlier)  # never another thread's work, which would depend on timing
        for candidate in (each for each in fresh if each.name in own_names):
            if candidate.name in abandoned:
                skipped.add(candidate)
                continue
            screen_one(problem, candidate, known, streams[candidate])
            known.append(candidate)
            if _is_hopeless(problem, candidate, known):
                abandoned.add(candidate.name)
            done.append(candidate)
            report(len(earlier) + len(done), len(candidates) + 1)

    map_in_threads(run, [names[::2], names[1::2]] if len(names) > 1 else [names])
    candidates[:] = [each for each in candidates if each not in skipped]
    if problem.whole is not None:
        # The likeliest winner goes first, so that the others can be dropped after a few passes.
        for candidate in sorted(fresh, key=lambda each: _sample_bic(problem, each)):
            score(problem, candidate, best_of(candidates).bic)


def _is_hopeless(problem: Problem, candidate: Candidate, known: list[Candidate]) -> bool:
    """Return whether a costly structure loses ground, and trails by the leader's whole penalty."""
    smaller = next((each for each in known if is_one_fewer(each, candidate)), None)
    if not (smaller and _is_costly(problem, candidate)):
        return False
    bic = functools.partial(_sample_bic, problem)

    def lag(own: Candidate) -> float:
        count = own.model.n_components
        return bic(own) - min(bic(each) for each in known if each.model.n_components == count)

    leader = min(known, key=bic)
    latest = bic(candidate if candidate.found else smaller)
    loses_ground = latest >= bic(smaller) or lag(candidate) > lag(smaller) > 0
    return loses_ground and latest > bic(leader) + leader.penalty


def screen_one(
    problem: Problem, candidate: Candidate, known: list[Candidate], stream: Stream
) -> None:
    model, k = candidate.model, candidate.model.n_components
    scored = [(_sample_bic(problem, each), each) for each in known if each.found]
    starts = list(candidate.starts)
    for size in (k, k - 1):
        if peers := [entry for entry in scored if entry[1].model.n_components == size]:
            starts.append(model.adopt(min(peers, key=lambda entry: entry[0])[1].found[0].theta))
    # Its own structure's fit with one fewer keeps its likelihood from falling as it grows.
    smaller = next((each for _, each in scored if is_one_fewer(each, candidate)), None)
    if smaller and not np.array_equal(own := model.adopt(smaller.found[0].theta), starts[-1]):
        starts.append(own)
    lowest = min((bic for bic, _ in scored), default=math.inf)
    effort = FIRST_LOOK._replace(bar=candidate.bar(lowest + CLOSE) * problem.sample.unit)
    if starts and _is_costly(problem, candidate):
        effort = effort._replace(max_attempts=0)
    elif not starts or k <= 3:
        effort = effort._replace(patience=3, max_attempts=3 if k > 1 else 1)
    candidate.found = run_race(problem.sample, model, starts, effort, stream)
    if problem.whole is None:
        candidate.maxima = candidate.found[:1]


def descend(problem: Problem, candidates: list[Candidate], rng: np.random.Generator) -> None:
    """Screen the leading structure again, from an informed start with the most components down.

    Among many columns, groups may show only when each has a component, and not one at a time.
    """
    name = best_of(candidates).name
    *smaller, larger = [each for each in candidates if each.name == name]
    if not (smaller and _is_costly(problem, larger)):
        return
    informed, stream = problem.informed_start(larger.model, rng), new_streams(rng, 1)[0]
    is_better = informed and _try_starts(problem, larger, [informed.theta], candidates, stream)
    while is_better and smaller and is_one_fewer(smaller[-1], larger):
        larger.is_informed = True
        starts, larger = without_one(larger.found[0].theta)[:_MOST_SPARE], smaller.pop()
        is_better = _try_starts(problem, larger, starts, candidates, stream)


def _try_starts(
    problem: Problem,
    candidate: Candidate,
    thetas: list[Floats],
    candidates: list[Candidate],
    stream: Stream,
) -> bool:
    """Climb from these starts, and return whether that improved on what the candidate had."""
    if candidate.finished:
        return False
    best = best_of(candidates)
    bar = candidate.bar(_sample_bic(problem, best)) * problem.sample.unit
    effort = FIRST_LOOK._replace(max_attempts=0, bar=bar)
    starts = [candidate.model.adopt(theta) for theta in thetas]
    found = run_race(problem.sample, candidate.model, starts, effort, stream)
    return _keep_if_better(problem, candidate, found, best.bic)


def _keep_if_better(
    problem: Problem, candidate: Candidate, found: list[Maximum], lowest_bic: float
) -> bool:
    """Return whether these maxima improve on the candidate's, whose place they then take."""
    if not found or (candidate.found and found[0].loglik <= candidate.found[0].loglik):
        return False
    candidate.found = found
    score(problem, candidate, lowest_bic)
    return True


def score(problem: Problem, candidate: Candidate, lowest_bic: float) -> None:
    """Judge a candidate on all the data: a sample favours the larger models."""
    for found in candidate.found:
        if top := _on_all_rows(problem, candidate.model, found, candidate.bar(lowest_bic)):
            candidate.maxima = [max([top, *candidate.maxima], key=lambda each: each.loglik)]
            return


def _on_all_rows(problem: Problem, model: Model, found: Maximum, bar: float) -> Maximum | None:
    """Return the maximum on all the rows. A flat ridge is first followed on any fine groups."""
    sample = problem.sample
    if problem.whole is None or sample.unit != 1 or sample.weights.size >= problem.n_rows:
        return polish(problem, model, found, bar)
    found = (converge(sample, model, [found.theta], POLISHING) or [found])[0]
    return climb(problem.whole, model, found.theta, CHECKING, bar=bar)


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
        bar = candidate.bar(_sample_bic(problem, best) + CLOSE) * problem.sample.unit
        effort = SECOND_LOOK._replace(pause=affordable, bar=bar)
        starts = warm_starts(candidate, candidates)
        # No later step improves on the start of a candidate that is larger than the best.
        needs_more = is_one_fewer(best, candidate) or _is_costly(problem, candidate)
        needs_more &= not candidate.is_informed
        if needs_more and (informed := problem.informed_start(candidate.model, rng)):
            starts = [informed.theta, *starts]
        if _is_costly(problem, candidate):
            starts, effort = starts[:1], FIRST_LOOK._replace(max_attempts=0)
        jobs.append((problem.sample, candidate.model, starts, effort, stream))
    runs = map_in_threads(lambda job: run_race(*job), jobs)
    lowest_bic = best.bic
    for candidate, found in zip(contenders, runs, strict=True):
        candidate.had_second_look = True
        _keep_if_better(problem, candidate, found, lowest_bic)


def _hopefuls(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """Return the leaders, and those whose screening may have met only duplicates or collapses."""
    best = best_of(candidates)
    if not best.maxima:
        return []
    leaders = sorted((each for each in candidates if each.maxima), key=lambda each: each.bic)
    hopefuls = [each for each in leaders[:_CONTENDERS] if not _is_costly(problem, each)]
    hopefuls += [each for each in candidates if is_one_fewer(best, each) and each not in hopefuls]
    unfitted = [
        each
        for each in candidates
        if not (each.maxima or _is_costly(problem, each))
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
            bar = rival.bar(_sample_bic(problem, best) + CLOSE) * sample.unit
            effort = CHALLENGE._replace(max_passes=passes, bar=bar)
            starts, stream = warm_starts(rival, candidates), new_streams(rng, 1)[0]
            jobs[rival] = sample, rival.model, starts, effort, stream
    runs = map_in_threads(lambda job: run_race(*job), list(jobs.values()))
    for rival, found in zip(jobs, runs, strict=True):
        _keep_if_better(problem, rival, found, best.bic)


def start_neighbours(
    problem: Problem, leader: Candidate, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    """Start the leader's neighbours from what its full search found."""
    if not leader.maxima:
        return
    stream = new_streams(rng, 1)[0]
    for peer in candidates:
        is_richer = _is_costly(problem, peer) and peer.penalty > leader.penalty
        is_hopeless = is_richer and peer.bic > leader.bic + leader.penalty
        if peer.model.n_components == leader.model.n_components and not is_hopeless:
            _try_starts(problem, peer, [leader.maxima[0].theta], candidates, stream)
    _mend_larger(problem, leader, candidates, rng)
    # Several components may be spare, so that dropping only one gains nothing yet.
    larger = leader
    for _ in range(_MOST_SPARE):
        smaller = next((each for each in candidates if is_one_fewer(each, larger)), None)
        if smaller is None or not larger.found:
            break
        _try_starts(problem, smaller, without_one(larger.found[0].theta), candidates, stream)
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


def _is_costly(problem: Problem, candidate: Candidate) -> bool:
    """Return whether a few more starts would cost more than the family's informed one."""
    cost = candidate.model.pass_cost(problem.sample.weights.size)
    return problem.start_finder is not None and cost > _COSTLY_PASS


def _sample_bic(problem: Problem, candidate: Candidate) -> float:
    """Return BIC by the sample's own evidence, which does not favour the larger models."""
    if not candidate.found:
        return math.inf
    return candidate.penalty - 2 * candidate.found[0].loglik / problem.sample.unit
