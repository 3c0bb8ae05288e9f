"""Take the survivors of a race to the very top, on all the data."""

import math
from collections.abc import Sequence

from unmix.engine.climb import climb
from unmix.engine.lanes import FINISHING, RACING, converge
from unmix.engine.optimiser import ALWAYS, Goal
from unmix.engine.pool import Maximum
from unmix.engine.problem import Problem
from unmix.families.protocol import Model
from unmix.numerics.arrays import Floats

CONVERGED_GAP = 0.01  # the promise; the goals aim far below it, since the gap is an estimate
_NEARLY = FINISHING._replace(tolerance=1e-6)
POLISHING = Goal(tolerance=2e-5, patience=2, max_passes=1000, acceleration=ALWAYS)
_CHEAP_PASS, _RIVALS_BUDGET = 3e4, 2e5  # dearer passes finish less finely, and fewer rivals


def finish(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Maximum]:
    """Return the distinct maxima, on all the data, that these lead to. The best comes first."""
    cost = model.pass_cost(problem.sample.weights.size)
    leaders = leaders_of(problem, model, found)[: 1 + int(_RIVALS_BUDGET / cost)]
    goal = RACING if problem.sample.unit != 1 else FINISHING if cost < _CHEAP_PASS else _NEARLY
    rivals = converge(problem.sample, model, leaders, goal).pool.maxima()
    tops = rivals if problem.whole is None else _polish_each(problem, model, rivals)
    return finish(problem, model, found[1:]) if not tops and len(found) > 1 else tops


def _polish_each(problem: Problem, model: Model, rivals: list[Maximum]) -> list[Maximum]:
    finished: list[Maximum] = []
    for rival in rivals:
        bar = max((each.loglik for each in finished), default=-math.inf)
        top = polish(problem, model, rival, bar)
        is_new = top and all(abs(top.loglik - each.loglik) > CONVERGED_GAP for each in finished)
        if top and is_new and (top.gap < POLISHING.tolerance or top.loglik > bar):
            finished.append(top)
    return sorted(finished, key=lambda each: -each.loglik)


def leaders_of(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Floats]:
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
