"""The likelihood-ratio test for the number of components, by parametric bootstrap.

The statistic has no chi-squared distribution, since the null lies on the alternative's boundary.
So data are simulated from the null's fit, and searched as the real data are (McLachlan, 1987). A
longer search finds more chance maxima, so the p-value is right only if the two searches are equal.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.batch import Batch
from unmix.engine.presets import BRISK
from unmix.engine.race import Effort
from unmix.engine.search import thorough
from unmix.inference.hypotheses import Hypotheses
from unmix.inference.refit import Refits, block_sizes, refit
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads
from unmix.progress import Progress

_LEAST_STARTS, _MOST_STARTS = 5, 40
_CLIMB = BRISK._replace(max_attempts=0)
_HALVINGS = 8
_TIE = 1e-3  # statistics are known no more closely than this


class RatioTest(NamedTuple):
    statistic: float  # twice the gain in log-likelihood, by a thorough search
    compared: float  # the same, by the search that each replicate gets
    n_as_large: int


def default_starts(alternative: Any) -> int:
    """Return how many starts each replicate gets: more parameters mean more maxima."""
    return min(max(_LEAST_STARTS, int(alternative.n_parameters)), _MOST_STARTS)


def run_test(
    hypotheses: Hypotheses,
    n_replicates: int,
    n_starts: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> RatioTest:
    effort = BRISK._replace(
        patience=n_starts,
        per_rival=0.0,
        max_patience=n_starts,
        max_attempts=n_starts,
        max_passes=n_starts * BRISK.goal.max_passes,
        optimism=30.0,
        goal=BRISK.goal._replace(tolerance=0.02),
    )
    # One stream gives every set the same kinds of start, whether it is real or simulated.
    stream = new_streams(rng, 1)[0]

    def count(statistic: float, batch: Batch) -> int:
        return _count_as_large(hypotheses, batch, stream, effort, statistic - _TIE)

    statistic = _observe(hypotheses, stream, effort)
    compared = _highest_reached(statistic, lambda value: count(value, hypotheses.observed) > 0)
    done = n_as_large = 0
    for size in block_sizes(n_replicates, hypotheses.cells):
        counts = map_in_threads(partial(count, compared), hypotheses.simulate(size, rng))
        n_as_large, done = n_as_large + sum(counts), done + size
        if progress:
            progress(done, n_replicates)
    return RatioTest(statistic, compared, n_as_large)


def _observe(hypotheses: Hypotheses, stream: Stream, effort: Effort) -> float:
    """Return the data's statistic, by the replicates' search and then by a thorough one."""
    batch, larger = hypotheses.observed, hypotheses.alternative
    fewer = refit(batch, hypotheses.null, stream, _CLIMB, hypotheses.theta[None, None])
    starts, n_rows = _with_room(fewer, larger), batch.weights.size
    for own in (effort, thorough(larger, n_rows, n_rows)):
        more = refit(batch, larger, stream, own, starts, bars=fewer.logliks)
        starts = more.thetas[None] if more.logliks[0] > -math.inf else starts
    return float(_statistics(fewer.logliks, more.logliks)[0])


def _highest_reached(statistic: float, is_reached: Callable[[float], bool]) -> float:
    """Return what the data reach in the replicates' trial, which may be short of their best."""
    if is_reached(statistic):
        return statistic
    low, high = 0.0, statistic
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_reached(middle) else (low, middle)
    return low


def _count_as_large(
    hypotheses: Hypotheses, batch: Batch, stream: Stream, effort: Effort, statistic: float
) -> int:
    """Return how many sets reach the statistic, without finding how far the others fall short."""
    null, larger = hypotheses.null, hypotheses.alternative
    fewer = refit(batch, null, stream, _CLIMB, hypotheses.theta[None, None])
    # A climb is dropped once it cannot decide the matter, unless refitting the tails could lift it.
    racing = effort._replace(bar=0.0) if null.components.degrees == math.inf else effort
    bars = fewer.logliks + statistic / 2
    more = refit(batch, larger, stream, racing, _with_room(fewer, larger), bars=bars)
    reached = _statistics(fewer.logliks, more.logliks) >= statistic
    if null.n_components == 1 or statistic <= 0 or not reached.any():
        return int(reached.sum())
    # A better null can only lower a statistic, so only these need a search for one.
    starts, bars = fewer.thetas[reached, None], more.logliks[reached] - statistic / 2
    searched = refit(batch.take(reached), null, stream, racing, starts, bars=bars)
    return int((searched.logliks <= bars).sum())


def _with_room(fewer: Refits, larger: Any) -> Floats:
    """Return a start for each set: its null, with empty places that the search fills."""
    starts = np.zeros((len(fewer.logliks), 1, *larger.theta_shape))
    starts[:, 0, : fewer.thetas.shape[1]] = fewer.thetas
    return starts


def _statistics(fewer: Floats, more: Floats) -> Floats:
    """Return twice the gains. The alternative holds the null, so is never worse."""
    with np.errstate(invalid="ignore"):
        return np.fmax(2 * (more - fewer), 0.0)
