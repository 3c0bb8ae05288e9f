"""Fit one model to each of many replicates."""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.batch import Batch, of_sets, search_each
from unmix.engine.race import Effort
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.student import LEAST_DEGREES, MOST_DEGREES

_BLOCK_CELLS, _MOST_IN_A_BLOCK = 500_000, 1000
_STEP_GROWTH = 1.5


class Refits(NamedTuple):
    """One entry a replicate, with a log-likelihood of minus infinity if it has no fit."""

    thetas: Floats
    logliks: Floats
    degrees: Floats


def block_sizes(count: int, cells: int) -> list[int]:
    """Return how many replicates of so many values to hold at a time."""
    size = int(np.clip(_BLOCK_CELLS // cells, 8, _MOST_IN_A_BLOCK))
    return [min(size, count - done) for done in range(0, count, size)]


def refit(
    batch: Batch,
    model: Any,
    stream: Stream,
    effort: Effort,
    starts: Floats,
    *,
    bars: Floats | None = None,
) -> Refits:
    """Return each set's maximum, as `search_each` does, with any degrees of freedom estimated.

    Without `bars`, a set that has no admissible maximum gets its best fit on the boundary.
    """
    found = search_each(batch, model._replace(bounded=False), stream, effort, starts, bars)
    degrees = np.full(len(found.logliks), model.components.degrees)
    refits = Refits(found.thetas, found.logliks, degrees)
    if bars is None and (failed := refits.logliks == -math.inf).any():
        bounded = model._replace(bounded=True)
        held = search_each(batch.take(failed), bounded, stream, effort, of_sets(starts, failed))
        refits.thetas[failed], refits.logliks[failed] = held.thetas, held.logliks
    if model.components.degrees < math.inf:
        _fit_degrees(batch, model, stream, effort._replace(max_attempts=0, bar=-math.inf), refits)
    return refits


def _fit_degrees(batch: Batch, model: Any, stream: Stream, effort: Effort, refits: Refits) -> None:
    """Walk the degrees of freedom each way, in steps that grow from under a standard error."""
    first = batch.weights[0].sum() ** -0.5
    origin = refits.thetas.copy()
    for limit in (LEAST_DEGREES, MOST_DEGREES):
        span, distance = math.log(limit / model.components.degrees), 0.0
        rising, thetas = refits.logliks > -math.inf, origin.copy()
        while rising.any() and distance < abs(span):
            distance = min(max(first, _STEP_GROWTH * distance), abs(span))
            degrees = model.components.degrees * math.exp(math.copysign(distance, span))
            tuned = model.with_components(degrees=degrees)
            found = search_each(batch.take(rising), tuned, stream, effort, thetas[rising, None])
            better = found.logliks > refits.logliks[rising]
            rising[rising] = better
            thetas[rising] = refits.thetas[rising] = found.thetas[better]
            refits.logliks[rising], refits.degrees[rising] = found.logliks[better], degrees
