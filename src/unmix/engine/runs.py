"""Drive the compiled race from Python, in one run or in two side by side."""

import math
from collections.abc import Sequence

import numpy as np

from unmix.engine.optimiser import Goal
from unmix.engine.pool import Maximum
from unmix.engine.presets import CLIMB, FINISHING
from unmix.engine.protocol import Model
from unmix.engine.race import Effort, Run, Sample, new_run, race
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads

_RUNS = 2  # fixed, so that the result is the same on any number of threads
POOL_SIZE = 6
NO_STREAM = np.zeros(1, np.uint64)  # for a race that proposes no starts


def run_streams(model: Model, rng: np.random.Generator) -> Stream:
    """Return a stream of random numbers for each independent run."""
    return new_streams(rng, _RUNS if model.n_components > 1 else 1)


class Race:
    """Independent runs of one search. It may be paused, and then taken up where it stopped."""

    def __init__(
        self,
        sample: Sample,
        model: Model,
        starts: Sequence[Floats],
        effort: Effort,
        streams: Sequence[Stream] | Stream,
        share_starts: bool = False,
    ) -> None:
        goal = effort.goal._replace(tolerance=effort.goal.tolerance * sample.unit)
        self._sample, self._model, self._effort = sample, model, effort._replace(goal=goal)
        stacked = np.array(starts).reshape(-1, *model.theta_shape)
        self._runs = [new_run(model, len(sample.weights), POOL_SIZE, own) for own in streams]
        self._unfinished = [
            (run, stacked[place :: len(streams)].copy() if share_starts else stacked)
            for place, run in enumerate(self._runs)
        ]

    @property
    def is_over(self) -> bool:
        return not self._unfinished

    def run(self, pause: float = math.inf) -> list[Maximum]:
        """Return the maxima so far, best first and with repeats.

        A run pauses between two attempts, once it has made `pause` passes since it began.
        """
        effort = self._effort._replace(pause=min(pause, self._effort.pause))

        def advance(job: tuple[Run, Floats]) -> None:
            race(self._sample, self._model, job[1], effort, job[0])

        map_in_threads(advance, self._unfinished)
        self._unfinished = [job for job in self._unfinished if job[0].tally["is_paused"][0]]
        found = [each for run in self._runs for each in run.pool.maxima()]
        return sorted(found, key=lambda each: -each.loglik)


def run_race(
    sample: Sample, model: Model, starts: Sequence[Floats], effort: Effort, stream: Stream
) -> list[Maximum]:
    """Return the distinct, admissible maxima that one run meets, best first."""
    return Race(sample, model, starts, effort, [stream]).run()


def converge(
    sample: Sample, model: Model, starts: Sequence[Floats], goal: Goal = FINISHING
) -> list[Maximum]:
    """Return the distinct, admissible maxima that these starts lead to, best first."""
    return run_race(sample, model, starts, CLIMB._replace(goal=goal), NO_STREAM)
