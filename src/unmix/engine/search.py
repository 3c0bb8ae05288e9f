"""Find a model's best maxima: race on a sample, then finish the survivors on all the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.climb import climb
from unmix.engine.optimiser import ALWAYS, WHEN_SLOW, Goal
from unmix.engine.pool import Maximum
from unmix.engine.race import Effort, Lane, Sample, new_lane, race
from unmix.engine.summaries import Source
from unmix.families.protocol import Model
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads

CONVERGED_GAP = 0.01  # the promise; the goals aim far below it, since the gap is an estimate
RACING = Goal(tolerance=1e-3, patience=2, max_passes=300, acceleration=WHEN_SLOW)
FINISHING = Goal(tolerance=1e-9, patience=3, max_passes=5000, acceleration=ALWAYS)
_NEARLY = FINISHING._replace(tolerance=1e-6)
POLISHING = Goal(tolerance=2e-5, patience=2, max_passes=1000, acceleration=ALWAYS)

THOROUGH = Effort(
    patience=8,
    per_rival=10.0,
    max_patience=100,
    max_attempts=3000,
    max_passes=20_000,
    fresh_starts=3,
    optimism=20.0,
    bar=-math.inf,
    goal=RACING,
)
# What a lane may spend without a clear gain, in the units of `Model.pass_cost`. A sample gets
# less, since its noise hides the small gains that a long search brings.
_BUDGET, _SAMPLE_BUDGET = 1.5e8, 4e7
_BUDGET_IN_PASSES = 4  # over all the data, if that is more

_CLEAR_BUDGET = 3e5  # in all, from a clear lead
_PASSES_PER_ATTEMPT, _LEAST_ATTEMPTS = 12, 3
WIDENING = 8  # from one sample to the next
_LANES = 2  # independent searches; fixed, so that the result is the same on any number of threads
_POOL_SIZE = 6
_LEAST_PASSES = 25
_CHEAP_PASS, _RIVALS_BUDGET = 3e4, 2e5  # dearer passes finish less finely, and fewer rivals
_WIDEST, _DEAREST_WIDER_PASS = 100_000, 2e6  # past either, polishing the rivals is cheaper
_WIDER_PASSES_PER_COMPONENT = 25
_NO_STREAM = np.zeros(1, np.uint64)


class Lead(NamedTuple):
    """A start that a family found in its own way."""

    theta: Floats
    is_clear: bool  # no rival came close, so the race need only make sure


def no_scout(sample: Sample, model: Any, rng: np.random.Generator) -> Lead | None:
    return None


@dataclass(frozen=True)
class Problem:
    """Data in standard units."""

    sample: Sample
    whole: Source | None  # None if the sample is all there is
    n_rows: int  # that a pass over the whole visits
    total_weight: float
    flattery: float = 0.0  # added to BIC's price of a parameter, if the whole is itself a sample
    scout: Callable[[Sample, Any, np.random.Generator], Lead | None] = no_scout
    wider: Callable[[], "Problem"] | None = None  # the same data, with a larger sample


def thorough(model: Model, n_rows: int, n_sampled: int) -> Effort:
    """The default effort. More parameters mean more maxima, and so more patience."""
    size = model.n_parameters
    budget = _BUDGET if n_rows <= n_sampled else _SAMPLE_BUDGET * max(1, model.n_components / 8)
    budget = max(budget, _BUDGET_IN_PASSES * model.pass_cost(n_rows))
    return THOROUGH._replace(
        patience=min(6 + size // 3, 25),
        max_patience=min(max(5 * model.n_components * size, 60), 1000),
        max_passes=max(_LEAST_PASSES, int(budget / model.pass_cost(n_sampled))),
    )


def find_maxima(
    problem: Problem, model: Model, starts: Sequence[Floats], rng: np.random.Generator
) -> tuple[list[Maximum], list[Maximum]]:
    """Return what the search of the sample found, and the maxima on all the data that it led to."""
    sample = problem.sample
    effort = thorough(model, problem.n_rows, sample.weights.size)
    if lead := problem.scout(sample, model, rng):
        cost = _PASSES_PER_ATTEMPT * model.pass_cost(sample.weights.size)
        attempts = int((_CLEAR_BUDGET if lead.is_clear else _BUDGET) / cost)
        is_race_futile = attempts < _LEAST_ATTEMPTS
        if is_race_futile and problem.whole and not starts:
            if top := climb(problem.whole, model, lead.theta, POLISHING):
                return [top], [top]
        elif lead.is_clear:
            brief = effort._replace(max_attempts=attempts, fresh_starts=0)
            found = in_lanes(sample, model, [lead.theta, *starts], brief, rng, attempts < 1)
            if maxima := finish(problem, model, found):
                return found, maxima
        starts, effort = [lead.theta, *starts], effort._replace(fresh_starts=1)
    found = in_lanes(sample, model, starts, effort, rng)
    return found, _settle(problem, model, found, rng)


def _settle(
    problem: Problem, model: Model, found: list[Maximum], rng: np.random.Generator
) -> list[Maximum]:
    """Finish what was found. While a sample cannot tell rivals apart, search a larger one."""
    while problem.wider and _is_undecided(problem, model, found):
        n_rows = min(WIDENING * problem.sample.weights.size, problem.n_rows)
        if n_rows > _WIDEST or (cost := model.pass_cost(n_rows)) > _DEAREST_WIDER_PASS:
            break
        wider, leaders = problem.wider(), _leaders(problem, model, found)[:_POOL_SIZE]
        passes = min(_WIDER_PASSES_PER_COMPONENT * model.n_components, int(_BUDGET / cost))
        effort = THOROUGH._replace(patience=4, max_passes=passes, fresh_starts=0)
        if not (better := in_lanes(wider.sample, model, leaders, effort, rng, share_starts=True)):
            break
        problem, found = wider, better
    return finish(problem, model, found)


def _is_undecided(problem: Problem, model: Model, found: Sequence[Maximum]) -> bool:
    """Whether a rival is behind by no more than a spare component could gain from noise."""
    leads = ((found[0].loglik - each.loglik) / problem.sample.unit for each in found)
    return any(0.05 < lead < noise(model) for lead in leads)


def noise(model: Model) -> float:
    """About the most log-likelihood that a spare component gains by chance."""
    return 5 + model.n_parameters / model.n_components


def lane_streams(model: Model, rng: np.random.Generator) -> Stream:
    return new_streams(rng, _LANES if model.n_components > 1 else 1)


def in_lanes(
    sample: Sample,
    model: Model,
    starts: Sequence[Floats],
    effort: Effort,
    rng: np.random.Generator,
    share_starts: bool = False,
) -> list[Maximum]:
    """Race in independent lanes. Return their maxima, best first, with repeats."""
    streams = lane_streams(model, rng)

    def run(lane: int) -> list[Maximum]:
        own = starts[lane :: len(streams)] if share_starts else starts
        return run_lane(sample, model, own, effort, streams[lane]).pool.maxima()

    lanes = map_in_threads(run, range(len(streams)))
    return sorted((found for lane in lanes for found in lane), key=lambda found: -found.loglik)


def run_lane(
    sample: Sample, model: Model, starts: Sequence[Floats], effort: Effort, stream: Stream
) -> Lane:
    lane = new_lane(model, len(sample.weights), _POOL_SIZE, stream)
    effort = effort._replace(
        goal=effort.goal._replace(tolerance=effort.goal.tolerance * sample.unit)
    )
    race(sample, model, np.reshape(starts, (-1, *model.theta_shape)), effort, lane)
    return lane


def converge(
    sample: Sample, model: Model, starts: Sequence[Floats], goal: Goal = FINISHING
) -> Lane:
    """Climb from each start to the top. The lane's pool has the distinct, admissible ends."""
    effort = THOROUGH._replace(max_attempts=0, optimism=math.inf, goal=goal)
    return run_lane(sample, model, starts, effort, _NO_STREAM)


def finish(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Maximum]:
    """Return the distinct maxima, on all the data, that these lead to. The best comes first."""
    cost = model.pass_cost(problem.sample.weights.size)
    leaders = _leaders(problem, model, found)[: 1 + int(_RIVALS_BUDGET / cost)]
    goal = RACING if problem.sample.unit != 1 else FINISHING if cost < _CHEAP_PASS else _NEARLY
    rivals = converge(problem.sample, model, leaders, goal).pool.maxima()
    if not rivals and len(found) > 1:
        return finish(problem, model, found[1:])
    if problem.whole is None:
        return rivals
    finished: list[Maximum] = []
    for rival in rivals:
        bar = max((each.loglik for each in finished), default=-math.inf)
        top = polish(problem, model, rival, bar)
        is_new = top and all(abs(top.loglik - each.loglik) > CONVERGED_GAP for each in finished)
        if top and is_new and (top.gap < POLISHING.tolerance or top.loglik > bar):
            finished.append(top)
    if not finished and len(found) > 1:
        return finish(problem, model, found[1:])
    return sorted(finished, key=lambda each: -each.loglik)


def _leaders(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Floats]:
    """The maxima that are close enough to the best to overtake it, or to interest the user."""
    margin = 25.0 if problem.whole is None else 3 + math.sqrt(model.n_parameters)
    heights = [each.loglik / problem.sample.unit for each in found]
    return [
        each.theta
        for each, height, above in zip(found, heights, [math.inf, *heights], strict=False)
        if heights[0] - margin <= height < above - RACING.tolerance  # not a repeat
    ]


def polish(problem: Problem, model: Model, found: Maximum, bar: float) -> Maximum | None:
    """Take a maximum on the sample to all the data, giving up if it cannot reach the bar."""
    if problem.whole is None:
        return found
    return climb(problem.whole, model, found.theta, POLISHING, bar=bar)
