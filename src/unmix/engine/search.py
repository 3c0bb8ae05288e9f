"""Find a model's best maxima: decide how long to race, and on how large a sample."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unmix.engine.climb import climb
from unmix.engine.criteria import chance_gain
from unmix.engine.finish import finish, leaders_of, polish
from unmix.engine.pool import Maximum
from unmix.engine.presets import POLISHING, THOROUGH
from unmix.engine.problem import Problem
from unmix.engine.protocol import Model
from unmix.engine.race import Effort
from unmix.engine.rehearsal import is_worth_rehearsing
from unmix.engine.runs import POOL_SIZE, Race, run_streams
from unmix.numerics.arrays import Floats

# What a run may spend without a clear gain, in the units of `Model.pass_cost`. A sample gets
# less, since its noise hides the small gains that a long search brings.
_BUDGET, _SAMPLE_BUDGET = 1e8, 4e7
_BUDGET_IN_PASSES = 4  # over all the data, if that is more
_FIRST_LEG = 1.5e7  # after which a race pauses, in case its result is never wanted

_SPARE_BUDGET = 2e5  # for attempts that take less time than the call's own overhead
_CLEAR_BUDGET = 3e5  # in all, from a start that is clearly the best
_PASSES_PER_ATTEMPT, _LEAST_ATTEMPTS = 12, 3
WIDENING = 8  # from one sample to the next
_LEAST_PASSES = 25
_WIDEST, _COSTLIEST_WIDER_PASS = 100_000, 2e6  # past either, polishing the rivals is cheaper
_WIDER_PASSES_PER_COMPONENT = 25


class Outcome(NamedTuple):
    """What the search of one model has found."""

    found: list[Maximum]  # on the sample, best first
    maxima: list[Maximum]  # that those lead to, on all the data
    resume: Callable[[], "Outcome"] | None = None  # if the search has only paused


def thorough(model: Model, n_rows: int, n_sampled: int) -> Effort:
    """Return the default effort. More parameters mean more maxima, and so more patience."""
    size = model.n_parameters
    budget = _BUDGET if n_rows <= n_sampled else _SAMPLE_BUDGET * max(1, model.n_components / 8)
    budget = max(budget, _BUDGET_IN_PASSES * model.pass_cost(n_rows))
    spare = int(_SPARE_BUDGET / (_PASSES_PER_ATTEMPT * model.pass_cost(n_sampled)))
    return THOROUGH._replace(
        patience=min(6 + size // 3, 25) + min(spare, 30) * (model.n_components > 1),
        max_patience=min(max(5 * model.n_components * size, 60), 1000),
        max_passes=max(_LEAST_PASSES, int(budget / model.pass_cost(n_sampled))),
        chance_gain=chance_gain(model.n_parameters, model.n_components),
    )


def find_maxima(
    problem: Problem, model: Model, starts: Sequence[Floats], rng: np.random.Generator
) -> Outcome:
    """Return the outcome of a full search or, if that proves long, of its first leg."""
    sample, pass_cost = problem.sample, model.pass_cost(problem.sample.weights.size)
    effort = thorough(model, problem.n_rows, sample.weights.size)
    if informed := problem.informed_start(model, rng):
        budget = _CLEAR_BUDGET if informed.is_clear else _BUDGET
        attempts = int(budget / (_PASSES_PER_ATTEMPT * pass_cost))
        is_sample_cheap = informed.is_clear and is_worth_rehearsing(problem)
        if problem.whole and attempts < _LEAST_ATTEMPTS and not (starts or is_sample_cheap):
            if top := climb(problem.whole, model, informed.theta, POLISHING):
                return Outcome([top], [top])
        elif informed.is_clear:
            brief = effort._replace(max_attempts=attempts, fresh_starts=0)
            own, streams = [informed.theta, *starts], run_streams(model, rng)
            found = Race(sample, model, own, brief, streams, share_starts=attempts < 1).run()
            if maxima := finish(problem, model, found):
                return Outcome(found, maxima)
        starts, effort = [informed.theta, *starts], effort._replace(fresh_starts=1)
    race = Race(sample, model, starts, effort, run_streams(model, rng))
    # A sample's maxima cost more to finish on all the rows than a pause could save.
    found = race.run(math.inf if problem.wider else _FIRST_LEG / pass_cost)
    if race.is_over:
        return Outcome(found, _settle(problem, model, found, rng))
    resume = functools.partial(_second_leg, problem, model, race, effort, found, rng)
    top = polish(problem, model, found[0], -math.inf)
    return Outcome(found, [top], resume) if top else resume()


def _second_leg(
    problem: Problem,
    model: Model,
    race: Race,
    effort: Effort,
    found: list[Maximum],
    rng: np.random.Generator,
) -> Outcome:
    """Return the outcome of a paused race. A family's late starts take half of its budget."""
    if problem.late_starts and (starts := problem.late_starts(problem.sample, model, rng)):
        starts += leaders_of(problem, model, found)
        effort = effort._replace(max_passes=effort.max_passes // 2, fresh_starts=0)
        race = Race(problem.sample, model, starts, effort, run_streams(model, rng))
    found = race.run()
    return Outcome(found, finish(problem, model, found))


def _settle(
    problem: Problem, model: Model, found: list[Maximum], rng: np.random.Generator
) -> list[Maximum]:
    """Return the finished maxima. While a sample cannot tell rivals apart, search a larger one."""
    while problem.wider and _is_undecided(problem, model, found):
        n_rows = min(WIDENING * problem.sample.weights.size, problem.n_rows)
        if n_rows > _WIDEST or (cost := model.pass_cost(n_rows)) > _COSTLIEST_WIDER_PASS:
            break
        wider, leaders = problem.wider(), leaders_of(problem, model, found)[:POOL_SIZE]
        passes = min(_WIDER_PASSES_PER_COMPONENT * model.n_components, int(_BUDGET / cost))
        effort = THOROUGH._replace(patience=4, max_passes=passes, fresh_starts=0)
        race = Race(wider.sample, model, leaders, effort, run_streams(model, rng), True)
        if not (better := race.run()):
            break
        problem, found = wider, better
    return finish(problem, model, found)


def _is_undecided(problem: Problem, model: Model, found: Sequence[Maximum]) -> bool:
    """Return whether a rival is behind by no more than a spare component gains by chance."""
    leads = ((found[0].loglik - each.loglik) / problem.sample.unit for each in found)
    return any(0.05 < lead < chance_gain(model.n_parameters, model.n_components) for lead in leads)
