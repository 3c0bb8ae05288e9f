"""Learn a likelihood's curvature on a sample, so that a climb on all the rows needs few passes."""

import numpy as np

from unmix.engine import optimiser
from unmix.engine.climb import climb
from unmix.engine.optimiser import State
from unmix.engine.presets import PRIMED
from unmix.engine.problem import InMemory, Problem
from unmix.engine.protocol import Chunk, Model
from unmix.engine.race import Sample
from unmix.numerics.arrays import Floats

_MEMORY, _REHEARSALS, _PASSES_EACH = 60, 4, 15
_JITTER = 0.3  # of a row's weight
_LEAST_RATIO = 10  # of all the rows to a sample's, for its passes to be cheap


def is_worth_rehearsing(problem: Problem) -> bool:
    sample = problem.sample
    return sample.unit != 1 and problem.n_rows >= _LEAST_RATIO * sample.weights.size


def rehearse(sample: Sample, model: Model, theta: Floats) -> State:
    """Return the curvature met on climbs like the one to come: to the top of reweighted rows."""
    state, rng = optimiser.new_state(model, _MEMORY), np.random.default_rng(0)
    goal = PRIMED._replace(tolerance=1e-6 * sample.unit, max_passes=_PASSES_EACH)
    is_usual = sample.weights >= 0.99 * sample.unit  # light rows are rare, and stay as they are
    for _ in range(_REHEARSALS):
        changes = is_usual * rng.choice([-_JITTER, _JITTER], is_usual.shape)
        rows = InMemory([Chunk(sample.rows, sample.weights * (1 + changes))])
        climb(rows, model, theta, goal, primed=state)
    return state
