"""Which structures an open choice takes on to more components."""

import math

from unmix.engine.candidates import Candidate, best_of, is_worth_trying
from unmix.engine.problem import Problem

_MOST_STRUCTURES, _STEP = 3, 3  # that go on at a time, and by how many components


def further_counts(problem: Problem, candidates: list[Candidate]) -> dict[str, range]:
    """Return the counts to try next, for the structures that may win with twice the components.

    A rich structure leads while components are too few, since it covers for those that are
    missing. So each is judged as if further ones would gain as much as its later half did.
    """
    leader = best_of(candidates)
    prospects = []
    for name in dict.fromkeys(each.name for each in candidates):
        own = [each for each in candidates if each.name == name]
        best, most = best_of(own), max(each.model.n_components for each in own)
        if not (best.maxima and is_worth_trying(most + 1, best.model.n_components)):
            continue
        if best.is_blurred(problem.total_weight) and (problem.seeks_groups or best is not leader):
            continue
        halved = (each.bic for each in own if 2 * each.model.n_components <= most)
        forecast = best.bic - 2 * (min(halved, default=math.inf) - best.bic)
        if forecast <= leader.bic:
            prospects.append((best is not leader, forecast, name, most))
    chosen = sorted(prospects)[:_MOST_STRUCTURES]
    return {name: range(most + 1, most + 1 + _STEP) for *_, name, most in chosen}
