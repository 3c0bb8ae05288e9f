"""Short searches, which show the candidates that deserve a full one."""

import functools
import math

import numpy as np

from unmix.engine.candidates import (
    Candidate,
    best_of,
    is_one_fewer,
    without_one,
)
from unmix.engine.climb import climb
from unmix.engine.finish import polish
from unmix.engine.pool import Maximum
from unmix.engine.presets import CHECKING, FIRST_LOOK, POLISHING
from unmix.engine.problem import Problem
from unmix.engine.protocol import Model
from unmix.engine.runs import converge, run_race
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads
from unmix.progress import Progress

MOST_SPARE = 3  # components that are dropped in turn
_COSTLY_PASS = 5e5  # in the units of `Model.pass_cost`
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
        for candidate in sorted(fresh, key=lambda each: sample_bic(problem, each)):
            score(problem, candidate, best_of(candidates).bic)


def _is_hopeless(problem: Problem, candidate: Candidate, known: list[Candidate]) -> bool:
    """Return whether a costly structure loses ground, and trails by the leader's whole penalty."""
    smaller = next((each for each in known if is_one_fewer(each, candidate)), None)
    if not (smaller and is_costly(problem, candidate)):
        return False
    bic = functools.partial(sample_bic, problem)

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
    scored = [(sample_bic(problem, each), each) for each in known if each.found]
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
    if starts and is_costly(problem, candidate):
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
    if not (smaller and is_costly(problem, larger)):
        return
    informed, stream = problem.informed_start(larger.model, rng), new_streams(rng, 1)[0]
    is_better = informed and try_starts(problem, larger, [informed.theta], candidates, stream)
    while is_better and smaller and is_one_fewer(smaller[-1], larger):
        larger.is_informed = True
        starts, larger = without_one(larger.found[0].theta)[:MOST_SPARE], smaller.pop()
        is_better = try_starts(problem, larger, starts, candidates, stream)


def try_starts(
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
    bar = candidate.bar(sample_bic(problem, best)) * problem.sample.unit
    effort = FIRST_LOOK._replace(max_attempts=0, bar=bar)
    starts = [candidate.model.adopt(theta) for theta in thetas]
    found = run_race(problem.sample, candidate.model, starts, effort, stream)
    return keep_if_better(problem, candidate, found, best.bic)


def keep_if_better(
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


def is_costly(problem: Problem, candidate: Candidate) -> bool:
    """Return whether a few more starts would cost more than the family's informed one."""
    cost = candidate.model.pass_cost(problem.sample.weights.size)
    return problem.start_finder is not None and cost > _COSTLY_PASS


def sample_bic(problem: Problem, candidate: Candidate) -> float:
    """Return BIC by the sample's own evidence, which does not favour the larger models."""
    if not candidate.found:
        return math.inf
    return candidate.penalty - 2 * candidate.found[0].loglik / problem.sample.unit
