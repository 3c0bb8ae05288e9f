"""Drive the optimiser from Python, for data that come in chunks."""

import math
from collections.abc import Callable
from typing import Any

from unmix.engine import optimiser, protocol
from unmix.engine.optimiser import COLLAPSED, POINT, RUNNING, TRIAL, Goal, State
from unmix.engine.pool import Maximum
from unmix.engine.problem import Source
from unmix.engine.protocol import Model
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import kernel

OPTIMISM = 10.0  # a climb goes on while this many times its estimated gap would be enough


def climb(
    source: Source,
    model: Model,
    theta: Floats,
    goal: Goal,
    *,
    bar: float = -math.inf,
    primed: State | None = None,
    on_pass: Callable[[float], None] | None = None,
) -> Maximum | None:
    """Climb from theta. Return None if the climb collapses or ends somewhere inadmissible.

    It stops short once it plainly cannot reach `bar`. A state `primed` on a sample of the data
    brings its curvature with it. `on_pass` is told the log-likelihood after each pass.
    """
    climber = Climber(model, theta, goal, primed)
    while climber.is_running:
        climber.advance(source.summarise([(model, climber.trial)])[0])
        if on_pass:
            on_pass(climber.loglik)
        if climber.loglik + OPTIMISM * climber.gap < bar:
            break
    return climber.maximum()


class Climber:
    """A climb that is given one summary at a time, so that several can share a pass."""

    def __init__(self, model: Model, theta: Floats, goal: Goal, primed: State | None = None):
        self.model, self.goal, self._work = model, goal, model.workspace()
        self._state = primed or optimiser.new_state(model)
        self._state.thetas[TRIAL] = theta
        self._now, self._admissible = self._state.progress[0], False
        is_mixture = _begin(model, self._state, primed is not None, self._work)
        self._status = RUNNING if is_mixture else COLLAPSED

    is_running = property(lambda self: self._status == RUNNING)
    trial = property(lambda self: self._state.thetas[TRIAL])  # where the next summary is wanted
    loglik = property(lambda self: float(self._now["loglik"]))
    gap = property(lambda self: float(self._now["gap"]))

    def advance(self, summary: Floats) -> None:
        self._status, self._admissible = _step(
            self.model, self._state, summary, self.goal, self._work
        )

    def maximum(self) -> Maximum | None:
        """Return the best point so far, or None if it is inadmissible or the climb collapsed."""
        if self._status == COLLAPSED or not (self._admissible or self.model.bounded):
            return None
        theta = self._state.thetas[POINT].copy()
        return Maximum(theta, self.loglik, self.gap, float(self._now["ambiguity"]))


@kernel
def _begin(model: Model, state: State, remember: bool, work: Any) -> bool:
    return optimiser.begin(model, state, remember, work)


@kernel
def _step(model: Model, state: State, summary: Floats, goal: Goal, work: Any) -> tuple[int, bool]:
    status = optimiser.step(model, state, summary, goal, work)
    return status, protocol.is_admissible(model, state.thetas[POINT], summary, work)
