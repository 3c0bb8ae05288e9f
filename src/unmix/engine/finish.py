"""Take the survivors of a race to the very top, on all the data."""

import math
from collections.abc import Iterator, Mapping, Sequence

from unmix.engine.climb import OPTIMISM, Climber, climb
from unmix.engine.pool import Maximum
from unmix.engine.presets import CONVERGED_GAP, FINISHING, NEARLY, POLISHING, RACING
from unmix.engine.problem import Problem, Source
from unmix.engine.protocol import Model
from unmix.engine.rehearsal import is_worth_rehearsing, rehearse
from unmix.engine.runs import converge
from unmix.numerics.arrays import Floats

_CHEAP_PASS, _RIVALS_BUDGET = 3e4, 2e5  # costlier passes finish less finely, and fewer rivals
_LONG_CLIMB = 12  # passes


def finish(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Maximum]:
    """Return the distinct maxima, on all the data, that these lead to. The best comes first."""
    cost = model.pass_cost(problem.sample.weights.size)
    leaders = leaders_of(problem, model, found)[: 1 + int(_RIVALS_BUDGET / cost)]
    goal = FINISHING if cost < _CHEAP_PASS else NEARLY
    tops = converge(problem.sample, model, leaders, goal if problem.sample.unit == 1 else RACING)
    if problem.whole is not None:
        climbers = [_climber(problem, model, top.theta) for top in tops]
        climb_together(problem.whole, dict.fromkeys(climbers, 0.0))
        tops = distinct_maxima(climbers)
    return finish(problem, model, found[1:]) if not tops and len(found) > 1 else tops


def _climber(problem: Problem, model: Model, theta: Floats) -> Climber:
    primed = rehearse(problem.sample, model, theta) if is_worth_rehearsing(problem) else None
    return Climber(model, theta, POLISHING, primed)


def leaders_of(problem: Problem, model: Model, found: Sequence[Maximum]) -> list[Floats]:
    """Return the maxima that are close enough to the best to overtake it, or to be of interest."""
    margin = 25.0 if problem.whole is None else 3 + math.sqrt(model.n_parameters)
    heights = [each.loglik / problem.sample.unit for each in found]
    return [
        each.theta
        for each, height, above in zip(found, heights, [math.inf, *heights], strict=False)
        if heights[0] - margin <= height < above - RACING.tolerance  # not a repeat
    ]


def polish(problem: Problem, model: Model, found: Maximum, bar: float) -> Maximum | None:
    """Return the maximum on all the data near one on the sample, or stop short of the bar."""
    if problem.whole is None:
        return found
    return climb(problem.whole, model, found.theta, POLISHING, bar=bar)


def climb_together(
    source: Source, penalties: Mapping[Climber, float], grace: float = math.inf
) -> None:
    """Advance climbers through shared passes, for as long as each could yet have the lowest BIC.

    After `grace` passes, one that is behind is dropped however fast it is rising.
    """
    passes = 0
    while running := list(_contenders(penalties, OPTIMISM if passes < grace else 0.0)):
        summaries = source.summarise([(own.model, own.trial.copy()) for own in running])
        for climber, summary in zip(running, summaries, strict=True):
            if passes >= _LONG_CLIMB:  # any curvature that it was primed with has misled it
                climber.goal = POLISHING
            climber.advance(summary)
        passes += 1


def distinct_maxima(climbers: Sequence[Climber]) -> list[Maximum]:
    """Return the highest point that one model's climbers reached, then the others' maxima."""
    maxima: list[Maximum] = []
    for climber in sorted(climbers, key=lambda own: -own.loglik):
        if top := climber.maximum():
            is_new = maxima and maxima[-1].loglik - top.loglik > CONVERGED_GAP
            if not maxima or (is_new and top.gap < CONVERGED_GAP):
                maxima.append(top)
    return maxima


def _contenders(penalties: Mapping[Climber, float], optimism: float) -> Iterator[Climber]:
    """Yield those that could yet win. One that was behind goes on if the leader fails."""
    bics = {own: penalty - 2 * own.loglik for own, penalty in penalties.items()}
    lowest = min((bic for own, bic in bics.items() if own.maximum()), default=math.inf)
    for climber, bic in bics.items():
        if climber.is_running and not bic - 2 * optimism * climber.gap > lowest:
            yield climber
