"""The choices that every family's starts make: which components to move, and to which rows."""

import math
from typing import Any

from unmix.engine.layout import WEIGHT
from unmix.mixing.components import separation
from unmix.numerics import draws
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import dispatched, inner
from unmix.numerics.packs import LANES


@dispatched
def width(model: Any, component: Floats) -> float:
    """Return a variance by which the components of one model can be compared."""
    raise NotImplementedError


@dispatched
def absorb(model: Any, keeper: Floats, leaver: Floats, work: Any) -> None:
    """Make one component stand for both, with the weight of both."""
    raise NotImplementedError


@inner
def average(model: Any, keeper: Floats, leaver: Floats, work: Any) -> None:
    """As `absorb`, for components of one line: each parameter becomes their weighted average."""
    total = keeper[WEIGHT] + leaver[WEIGHT]
    share = leaver[WEIGHT] / total
    for place in range(keeper.shape[1] - 1):
        keeper[0, place] += share * (leaver[0, place] - keeper[0, place])
    keeper[WEIGHT] = total


@inner
def vacate(
    model: Any, theta: Floats, choosiness: float, merge_chance: float, stream: Stream, work: Any
) -> None:
    """Empty one place, by merging a component into its neighbour or else by dropping it."""
    leaver, keeper = _pick_to_merge(model, theta, choosiness, stream)
    if merge_chance == 1 or draws.uniform(stream) < merge_chance:
        absorb(model, theta[keeper], theta[leaver], work)
    theta[leaver][WEIGHT] = 0.0


@inner
def _pick_to_merge(model: Any, theta: Floats, choosiness: float, stream: Stream) -> tuple[int, int]:
    """Return a component, the choosier the likelier a light and redundant one; and its nearest."""
    leaver, keeper, best = 0, 0, -math.inf
    for j in range(len(theta)):
        neighbour, nearest = j, math.inf
        for other in range(len(theta)):
            apart = separation(model, theta[j], theta[other]) if other != j else math.inf
            if apart < nearest:
                neighbour, nearest = other, apart
        score = draws.gumbel(stream) - choosiness * math.log(theta[j][WEIGHT] * nearest + 1e-300)
        if score > best:
            leaver, keeper, best = j, neighbour, score
    return leaver, keeper


@inner
def pick_to_split(model: Any, theta: Floats, choosiness: float, stream: Stream) -> int:
    """Return a component, the choosier the likelier a heavy and wide one."""
    chosen, best = 0, -math.inf
    for j in range(len(theta)):
        if theta[j][WEIGHT] > 0:
            size = theta[j][WEIGHT] * width(model, theta[j])
            score = draws.gumbel(stream) + choosiness * math.log(size)
            if score > best:
                chosen, best = j, score
    return chosen


@inner
def pick_any_row(weights: Floats, stream: Stream) -> tuple[int, int]:
    """Return the pack and the lane of a random row that is no padding."""
    row = draws.below(stream, weights.size)
    while weights[row // LANES, row % LANES] == 0:
        row = draws.below(stream, weights.size)
    return row // LANES, row % LANES
