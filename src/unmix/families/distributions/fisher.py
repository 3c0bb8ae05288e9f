"""Fisher's scoring step, in place of the M-step, for a distribution that has none in closed form.

Such a distribution's statistics are its scores. The optimiser shortens a step that descends.
"""

import math

from unmix.families.distributions.compiled import UPDATE, call
from unmix.families.distributions.model import (
    HIGH,
    IS_SHARED,
    LEAST,
    LOW,
    MOST,
    Univariate,
    from_line,
    line_slope,
    to_line,
)
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import add_multiple, dot


@inner
def is_held(model: Univariate, theta: Floats, summary: Floats, j: int, place: int) -> bool:
    """Return whether a parameter is fixed, or at a limit that its score points past."""
    if len(model.fixed) and not math.isnan(model.fixed[j, 0, place]):
        return True
    value = theta[j, 0, place]
    score = mean_statistic(summary, j, place, model.ranges[IS_SHARED, place] > 0)
    return value <= model.ranges[LEAST, place] if score < 0 else value >= model.ranges[MOST, place]


@inner
def mean_statistic(summary: Floats, j: int, place: int, is_shared: bool) -> float:
    """Return a statistic's average over a component's rows or, if it is shared, over all."""
    total = count = 0.0
    for other in range(0 if is_shared else j, len(summary) - 1 if is_shared else j + 1):
        total, count = total + summary[other, 1, place], count + summary[other, 1, -1]
    return total / count


@inner
def step(
    model: Univariate, theta: Floats, summary: Floats, target: Floats, work: Workspace
) -> None:
    """Write every component's next parameters.

    Each has its own system of equations. Its own parameters are eliminated first, and what is left
    for the shared ones, which come last, is averaged over the components.
    """
    k, size, systems = len(theta), theta.shape[2] - 1, work.factors
    for j in range(k):
        _set_up(model, theta, summary, j, systems[j], systems[k])
    is_pooled = False
    for pivot in range(size):
        if model.ranges[IS_SHARED, pivot] and not is_pooled:
            _pool(systems[:k], summary, pivot)
            is_pooled = True
        for j in range(k):
            for row in range(pivot + 1, size):
                factor = systems[j, row, pivot] / systems[j, pivot, pivot]
                add_multiple(systems[j, row], -factor, systems[j, pivot])

    greatest = 1.0
    for j in range(k if is_pooled else 0):
        greatest = max(greatest, _solve(model, theta[j, 0], systems[j], target[j, 0]))
    for j in range(k):
        excess = max(greatest, _solve(model, theta[j, 0], systems[j], target[j, 0]))
        for place in range(size):
            move = target[j, 0, place] / excess
            target[j, 0, place] = _moved(model, place, theta[j, 0, place], move)


@inner
def _set_up(
    model: Univariate, theta: Floats, summary: Floats, j: int, system: Floats, spare: Floats
) -> None:
    """Write a component's information, with its average scores as a last column."""
    size, triangle = theta.shape[2] - 1, spare.flat
    call(model.address, UPDATE, theta[j, 0], spare, spare, spare, 0)
    for a in range(size):
        system[a, size] = mean_statistic(summary, j, a, False)
        for b in range(a + 1):
            system[a, b] = system[b, a] = triangle[a * (a + 1) // 2 + b]
    for a in range(size):
        if is_held(model, theta, summary, j, a):
            system[a, :], system[:, a] = 0.0, 0.0
            system[a, a] = 1.0


@inner
def _pool(systems: Floats, summary: Floats, first: int) -> None:
    """Average the equations from the first on over the components, by their counts."""
    size = systems.shape[2] - 1
    for a in range(first, size):
        for b in range(first, size + 1):
            total = count = 0.0
            for j in range(len(systems)):
                total += summary[j, 1, -1] * systems[j, a, b]
                count += summary[j, 1, -1]
            systems[:, a, b] = total / count


@inner
def _solve(model: Univariate, component: Floats, system: Floats, moves: Floats) -> float:
    """Write the moves that solve a triangular system. Return how many times too long they are.

    A move stops at its limit before the earlier ones are solved for. If they made up for more
    than it really moves, the step could descend however much it was shortened.
    """
    size, excess = len(component) - 1, 1.0
    for a in range(size - 1, -1, -1):
        known = dot(system[a, a + 1 : size], moves[a + 1 :])
        least, most = model.ranges[LEAST, a] - component[a], model.ranges[MOST, a] - component[a]
        moves[a] = min(max((system[a, size] - known) / system[a, a], least), most)
        in_noise = abs(system[a, size]) / math.sqrt(system[a, a])  # that of one row
        excess = max(excess, in_noise, abs(moves[a]) / _reach(model, a, component[a]))
    return excess


@inner
def _has_limits(model: Univariate, place: int) -> bool:
    return model.ranges[LEAST, place] > -math.inf


@inner
def _reach(model: Univariate, place: int, value: float) -> float:
    """Return how far a parameter may move before the information at its value says little."""
    if _has_limits(model, place):
        return 0.5 * (1 + abs(value))
    ends = model.ranges[LOW, place], model.ranges[HIGH, place]
    return math.inf if ends[0] == -math.inf else line_slope(ends, value)


@inner
def _moved(model: Univariate, place: int, value: float, move: float) -> float:
    """Return a parameter after a move, which stops at a limit or bends away from an open end."""
    if _has_limits(model, place):
        return min(max(value + move, model.ranges[LEAST, place]), model.ranges[MOST, place])
    ends = model.ranges[LOW, place], model.ranges[HIGH, place]
    return from_line(ends, to_line(ends, value) + move / line_slope(ends, value))
