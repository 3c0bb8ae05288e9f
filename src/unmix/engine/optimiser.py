"""The one optimiser: EM, accelerated by a limited-memory quasi-Newton method.

EM's move is the gradient scaled by the inverse of the complete-data information, which makes it
a good first guess at the inverse Hessian (Jamshidian and Jennrich, 1997). The last few steps
correct that guess, as in L-BFGS. A leap that lowers the likelihood is taken back, so the
likelihood at the accepted point never falls. A step sees summaries only, never data.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine import protocol
from unmix.engine.layout import AMBIGUITY, LOGLIK, NO_WARM_UP
from unmix.engine.protocol import Model
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import add_multiple, copy, dot

RUNNING, CONVERGED, COLLAPSED, EXHAUSTED, OUTRUN, KNOWN = range(6)

# When to accelerate.
NEVER, WHEN_SLOW, ALWAYS = range(3)

# Rows of `State.vectors`. The history follows: a step, and the fall in gradient and in EM's move.
TRIAL, POINT, _MOVE, _GRADIENT, _DIRECTION, _HISTORY = range(6)

_ROUNDING = 1e-14  # of a log-likelihood
_PLUNGE = 0.03  # the ratio of one gap to the last
_OVERSHOOT, _SHORTENING, _MOST_SHORTENINGS = 1e-12, 0.3, 6
_PROGRESS = np.dtype(
    [
        ("loglik", float),  # at the accepted point
        ("ambiguity", float),
        ("gain", float),  # of the last accepted step
        ("gap", float),  # estimated, to the maximum
        ("slope", float),  # along the direction
        ("leap", float),  # the trial's multiple of the direction; zero for a plain EM step
        ("stretch", float),  # grows while the surface curves upwards
        ("passes", int),
        ("calm", int),  # accepted steps in a row that were within tolerance
        ("remembered", int),
        ("shortened", int),  # times that the plain step in hand has been
        ("retreated", bool),
        ("accelerating", bool),
        ("has_gradient", bool),
    ],
    align=True,
)


class Goal(NamedTuple):
    """When a climb ends."""

    tolerance: float  # on the gap to the maximum, in total log-likelihood
    patience: int  # accepted steps in a row that must be within it
    max_passes: int
    acceleration: int


class State(NamedTuple):
    """The next pass is wanted at ``thetas[TRIAL]``; the best so far is ``thetas[POINT]``."""

    thetas: Floats
    vectors: Floats  # the same memory, with each theta flat
    curvatures: Floats  # (2, memory): of each remembered step, and a spare row
    progress: Any


def new_state(model: Model, memory: int = 10) -> State:
    size = math.prod(model.theta_shape)
    memory = max(1, min(memory, 10_000_000 // size))
    vectors = np.zeros((_HISTORY + 3 * (memory + 1), size))
    thetas = vectors.reshape(-1, *model.theta_shape)
    return State(thetas, vectors, np.zeros((2, memory + 1)), np.zeros(1, _PROGRESS))


@inner
def begin(model: Model, state: State, remember: bool, work: Any) -> bool:
    """Start from ``thetas[TRIAL]``, and return whether it is a mixture at all.

    The curvature learned so far may be remembered, if the rows were a sample of those to come.
    """
    now = state.progress[0]
    now.loglik, now.gain, now.gap = -math.inf, math.inf, math.inf
    now.leap, now.stretch = 0.0, 1.0
    now.passes = now.calm = now.shortened = 0
    now.remembered *= remember
    now.retreated = now.accelerating = now.has_gradient = False
    return protocol.prepare(model, state.thetas[TRIAL], False, work)


@inner
def step(model: Model, state: State, summary: Floats, goal: Goal, work: Any) -> int:
    """Take the summary at the trial, and either end the climb or prepare the next trial."""
    now = state.progress[0]
    now.passes += 1
    loglik = summary[LOGLIK]
    if now.leap > 0 and not loglik >= now.loglik - _ROUNDING * abs(now.loglik):
        _retreat(now, loglik)
        return _place_trial(model, state, work)
    if _has_overshot(model, now, loglik):
        return _shorten(model, state, work)
    if not math.isfinite(loglik):
        return COLLAPSED

    # The first step is not a gain: a start need not obey the model's constraints.
    gain = abs(loglik - now.loglik) if now.passes > 2 or now.leap > 0 else math.inf
    gain = 0.0 if gain < _ROUNDING * abs(loglik) else gain  # or the last digit could cycle for ever
    rate = gain / now.gain if 0 < gain < math.inf else 0.0
    now.loglik, now.gain, now.retreated, now.shortened = loglik, gain, False, 0
    now.ambiguity = summary[AMBIGUITY]
    if goal.acceleration == ALWAYS or (goal.acceleration == WHEN_SLOW and rate > 0.35):
        now.accelerating = True
    if not _accept(model, state, summary, work):
        return COLLAPSED
    last_gap = now.gap
    if now.accelerating:
        _aim(state)
        now.gap, now.leap = 0.5 * now.slope * now.stretch, now.stretch
    else:
        now.gap = gain / (1 - rate) if rate < 1 else math.inf  # Aitken's estimate

    is_plunging = now.gap < _PLUNGE * last_gap < math.inf  # so the gap needs no second witness
    now.calm = now.calm + 1 + is_plunging if now.gap < goal.tolerance else 0
    if now.calm >= goal.patience:
        return CONVERGED
    return EXHAUSTED if now.passes >= goal.max_passes else _place_trial(model, state, work)


@inner
def _retreat(now: Any, loglik: float) -> None:
    """Shorten the leap to the top of a parabola; after that, fall back on EM."""
    now.stretch = 1.0
    if now.retreated:
        now.leap, now.remembered = 0.0, 0
    else:
        promised = now.slope * now.leap
        share = 0.5 * promised / (promised + now.loglik - loglik)
        now.leap *= share if share > 0.1 else 0.1
        now.retreated = True


@inner
def _has_overshot(model: Model, now: Any, loglik: float) -> bool:
    """Return whether a plain step has descended, as a scoring step can and an M-step cannot.

    Holding a model on its boundary may cost likelihood, and so may the step from a start.
    """
    may_descend = model.bounded or now.passes <= 2 or now.shortened >= _MOST_SHORTENINGS
    return not (may_descend or loglik >= now.loglik - _OVERSHOOT * abs(now.loglik))


@inner
def _shorten(model: Model, state: State, work: Any) -> int:
    """Bring the trial most of the way back to the point."""
    trial, point = state.vectors[TRIAL], state.vectors[POINT]
    for place in range(len(trial)):
        trial[place] = point[place] + _SHORTENING * (trial[place] - point[place])
    state.progress[0].shortened += 1
    return RUNNING if protocol.prepare(model, state.thetas[TRIAL], True, work) else COLLAPSED


@inner
def _accept(model: Model, state: State, summary: Floats, work: Any) -> bool:
    """Make the trial the point, find EM's move and the gradient there, and remember the step."""
    now, vectors, thetas = state.progress[0], state.vectors, state.thetas
    slot = now.remembered % state.curvatures.shape[1]
    taken = vectors[_HISTORY + 3 * slot]
    gradient_fall, move_fall = vectors[_HISTORY + 3 * slot + 1], vectors[_HISTORY + 3 * slot + 2]
    if now.has_gradient:
        copy(vectors[TRIAL], taken)
        add_multiple(taken, -1.0, vectors[POINT])
        copy(vectors[_GRADIENT], gradient_fall)
        copy(vectors[_MOVE], move_fall)

    copy(vectors[TRIAL], vectors[POINT])
    if not protocol.update(model, thetas[POINT], summary, NO_WARM_UP, thetas[TRIAL], work):
        return False
    if not now.accelerating:
        return True
    copy(vectors[TRIAL], vectors[_MOVE])
    add_multiple(vectors[_MOVE], -1.0, vectors[POINT])
    protocol.gradient(model, thetas[POINT], summary, thetas[_MOVE], thetas[_GRADIENT], work)

    if now.has_gradient:
        add_multiple(gradient_fall, -1.0, vectors[_GRADIENT])
        add_multiple(move_fall, -1.0, vectors[_MOVE])
        state.curvatures[0, slot] = dot(taken, gradient_fall)
        if state.curvatures[0, slot] > 0:
            now.remembered, now.stretch = now.remembered + 1, 1.0
        else:
            now.stretch = min(3 * now.stretch, 1e6)
    now.has_gradient = True
    return True


@inner
def _aim(state: State) -> None:
    """The two-loop recursion. EM's scaling of a sum of gradients is the same sum of moves."""
    now, vectors = state.progress[0], state.vectors
    curvatures, shares = state.curvatures[0], state.curvatures[1]
    direction, residual = vectors[_DIRECTION], vectors[TRIAL]
    oldest = max(0, now.remembered - len(curvatures) + 1)
    copy(vectors[_MOVE], direction)
    copy(vectors[_GRADIENT], residual)
    for age in range(now.remembered - 1, oldest - 1, -1):
        slot = age % len(curvatures)
        shares[slot] = dot(vectors[_HISTORY + 3 * slot], residual) / curvatures[slot]
        add_multiple(residual, -shares[slot], vectors[_HISTORY + 3 * slot + 1])
        add_multiple(direction, -shares[slot], vectors[_HISTORY + 3 * slot + 2])
    for age in range(oldest, now.remembered):
        slot = age % len(curvatures)
        covered = dot(vectors[_HISTORY + 3 * slot + 1], direction) / curvatures[slot]
        add_multiple(direction, shares[slot] - covered, vectors[_HISTORY + 3 * slot])
    now.slope = dot(vectors[_GRADIENT], direction)
    if not now.slope > 0:
        copy(vectors[_MOVE], direction)
        now.slope, now.remembered = abs(dot(vectors[_GRADIENT], direction)), 0


@inner
def _place_trial(model: Model, state: State, work: Any) -> int:
    """Leap as far as is planned and possible. Unaccelerated, EM's target is in place already."""
    now, vectors = state.progress[0], state.vectors
    while True:
        if now.accelerating:
            copy(vectors[POINT], vectors[TRIAL])
            heading = vectors[_DIRECTION if now.leap else _MOVE]
            add_multiple(vectors[TRIAL], now.leap if now.leap else 1.0, heading)
        if protocol.prepare(model, state.thetas[TRIAL], now.leap > 0, work):
            return RUNNING
        if not now.leap:
            return COLLAPSED
        now.leap = 0.4 * now.leap if now.leap > 1e-3 else 0.0
