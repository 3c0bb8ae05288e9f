"""Run the compiled race from Python, in one lane or in two side by side."""

import math
from collections.abc import Sequence

import numpy as np

from unmix.engine.optimiser import ALWAYS, WHEN_SLOW, Goal
from unmix.engine.pool import Maximum
from unmix.engine.race import Effort, Lane, Sample, new_lane, race
from unmix.families.protocol import Model
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads

RACING = Goal(tolerance=1e-3, patience=2, max_passes=300, acceleration=WHEN_SLOW)
FINISHING = Goal(tolerance=1e-9, patience=3, max_passes=5000, acceleration=ALWAYS)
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
_LANES = 2  # independent searches; fixed, so that the result is the same on any number of threads
POOL_SIZE = 6
_NO_STREAM = np.zeros(1, np.uint64)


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
    lane = new_lane(model, len(sample.weights), POOL_SIZE, stream)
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
