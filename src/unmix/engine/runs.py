"""Drive the compiled race from Python, in one run or in two side by side."""

from collections.abc import Sequence

import numpy as np

from unmix.engine.optimiser import Goal
from unmix.engine.pool import Maximum
from unmix.engine.presets import CLIMB, FINISHING
from unmix.engine.protocol import Model
from unmix.engine.race import Effort, Sample, new_run, race
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads

_RUNS = 2  # fixed, so that the result is the same on any number of threads
POOL_SIZE = 6
NO_STREAM = np.zeros(1, np.uint64)  # for a race that proposes no starts


def run_streams(model: Model, rng: np.random.Generator) -> Stream:
    """Return a stream of random numbers for each independent run."""
    return new_streams(rng, _RUNS if model.n_components > 1 else 1)


def race_in_parallel(
    sample: Sample,
    model: Model,
    starts: Sequence[Floats],
    effort: Effort,
    rng: np.random.Generator,
    share_starts: bool = False,
) -> list[Maximum]:
    """Return the maxima of independent runs, best first, with repeats."""
    streams = run_streams(model, rng)

    def run(index: int) -> list[Maximum]:
        own = starts[index :: len(streams)] if share_starts else starts
        return run_race(sample, model, own, effort, streams[index])

    runs = map_in_threads(run, range(len(streams)))
    return sorted((found for own in runs for found in own), key=lambda found: -found.loglik)


def run_race(
    sample: Sample, model: Model, starts: Sequence[Floats], effort: Effort, stream: Stream
) -> list[Maximum]:
    """Return the distinct, admissible maxima that one run meets, best first."""
    run = new_run(model, len(sample.weights), POOL_SIZE, stream)
    goal = effort.goal._replace(tolerance=effort.goal.tolerance * sample.unit)
    race(
        sample, model, np.reshape(starts, (-1, *model.theta_shape)), effort._replace(goal=goal), run
    )
    return run.pool.maxima()


def converge(
    sample: Sample, model: Model, starts: Sequence[Floats], goal: Goal = FINISHING
) -> list[Maximum]:
    """Return the distinct, admissible maxima that these starts lead to, best first."""
    return run_race(sample, model, starts, CLIMB._replace(goal=goal), NO_STREAM)
