"""Find a good start by fitting twice as many components as are wanted, and merging the spare.

A move of the race mends one misplaced component, and costs a climb. A round of regrouping tries
to split every component and to merge every pair, for the price of two climbs. It also shows
whether the groups are clear: whether any merge left undone would lose far more than any split
was seen to gain.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.lanes import THOROUGH, lane_streams, run_lane
from unmix.engine.optimiser import WHEN_SLOW, Goal
from unmix.engine.pool import Maximum
from unmix.engine.problem import Lead
from unmix.engine.race import Sample
from unmix.engine.search import noise
from unmix.families.gaussian.merging import Merged, merge_down, split_up
from unmix.families.gaussian.model import Gaussians
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.threads import map_in_threads

_DIAGONAL_FROM = 16  # columns: a first round is then several times cheaper without correlations
_LEAST_FIRST_ROWS, _FIRST_ROWS_EACH = 1000, 200  # in a first round; the second, for each component
_LEAST_SEEN = 40  # of those rows, in every component
_ROWS_PER_LEAST_COUNT = 2  # that each component of the larger model has, on average
_SPLITTING_PASSES, _SETTLING_PASSES = 7, 4
_INSERTED_EVERY = 3  # components: a group that its neighbours have shared out shows in no split
_MOST_ROUNDS = 7
_LEAST_RATIO, _AMPLE_RATIO = 2.0, 15.0


class _Round(NamedTuple):
    top: Maximum
    is_clear: bool
    next_loss: float  # from merging two of its components, in total log-likelihood


def regroup(
    sample: Sample, model: Gaussians, rng: np.random.Generator, later_rounds: int = _MOST_ROUNDS
) -> Lead | None:
    """Go on until the groups are clear, or a round gains no more than noise would.

    Returns None if the rows are too few for a larger model, or every start collapsed.
    """
    model, streams = model._replace(bounded=True), lane_streams(model, rng)
    first = model.uncorrelated() if model.n_columns >= _DIAGONAL_FROM else model
    if (best := _first_round(sample, first, streams)) is None:
        return None
    if best.is_clear:
        return Lead(model.adopt(best.top.theta), True)
    if first.structure != model.structure:
        if not (top := _climb(sample, model, best.top.theta, _SETTLING_PASSES, streams[0])):
            return None
        best = _Round(top, False, 0.0)
    for _ in range(later_rounds):
        if (new := _best_round(sample, model, best.top.theta, streams)) is None:
            break
        gain = (new.top.loglik - best.top.loglik) / sample.unit
        best = new if gain > -1 else best
        if best.is_clear or gain < noise(model) / 2:
            break
    return Lead(best.top.theta, best.is_clear)


def _first_round(sample: Sample, model: Gaussians, streams: Stream) -> _Round | None:
    """A few of the rows are enough to show clear groups, if the rest fit about as well."""
    thin = _thinned(sample, max(_LEAST_FIRST_ROWS, _FIRST_ROWS_EACH * model.n_components))
    if (found := _best_round(thin, model, None, streams)) is None or thin is sample:
        return found
    is_sure = found.is_clear and found.top.theta[:, -1, -1].min() * thin.weights.size >= _LEAST_SEEN
    if is_sure and (whole := _climb(sample, model, found.top.theta, 1, streams[0])):
        # No group that only the other rows hold could gain more than they fall short by.
        shortfall = found.top.loglik - model.n_parameters * thin.unit - whole.loglik
        if shortfall < found.next_loss / 2:
            return found
    return _best_round(sample, model, found.top.theta, streams)


def _thinned(sample: Sample, n_rows: int) -> Sample:
    """Every so many packs, weighted to stand for all. One column is in order, so stays whole."""
    rows: Any = sample.rows
    if (stride := sample.weights.size // n_rows) < 2 or rows.x.shape[1] == 1:
        return sample

    def thin(by_pack: Floats) -> Floats:
        return np.ascontiguousarray(by_pack[::stride])

    kept = {name: thin(getattr(rows, name)) for name in ("x", "patterns") if name in rows._fields}
    weights, evidence = thin(sample.weights), thin(sample.evidence)
    scale = float(sample.weights.sum() / weights.sum())
    return Sample(rows._replace(**kept), weights * scale, evidence, sample.unit * scale)


def _best_round(
    sample: Sample, model: Gaussians, start: Floats | None, streams: Stream
) -> _Round | None:
    """A split can fail to take, so groups are clear only if each lane that found them agrees."""
    rounds = map_in_threads(lambda stream: _round(sample, model, start, stream), streams)
    if not (found := [each for each in rounds if each]):
        return None
    best = max(found, key=lambda each: each.top.loglik)
    bar = best.top.loglik - noise(model) * sample.unit
    return best._replace(is_clear=all(each.is_clear for each in found if each.top.loglik > bar))


def _round(sample: Sample, model: Gaussians, start: Floats | None, stream: Stream) -> _Round | None:
    """Split the start's components or, without one, scatter twice as many."""
    k, n_rows = model.n_components, sample.evidence.sum()
    least = _ROWS_PER_LEAST_COUNT * max(model.least_count, 2.5)
    if start is None:
        size = min(2 * k + 2, int(n_rows / least))
    else:
        start = split_up(
            model, start, np.flatnonzero(start[:, -1, -1] * n_rows > 2 * least), stream
        )
        size = len(start) + k // _INSERTED_EVERY
    larger = model._replace(n_components=size)
    if size <= k or not (split := _climb(sample, larger, start, _SPLITTING_PASSES, stream)):
        return None
    merged = merge_down(larger, split.theta, sample.rows.x, sample.weights / sample.unit, k)
    if not (top := _climb(sample, model, merged.theta, _SETTLING_PASSES, stream)):
        return None
    return _Round(top, _is_clear(model, merged), merged.next_loss * sample.unit)


def _is_clear(model: Gaussians, merged: Merged) -> bool:
    # A loss well above the noise means more groups than components, which can combine in many ways.
    ratio = min(_LEAST_RATIO + merged.dearest_loss / noise(model), _AMPLE_RATIO)
    return merged.next_loss > ratio * merged.dearest_loss + noise(model)


def _climb(
    sample: Sample, model: Gaussians, start: Floats | None, passes: int, stream: Stream
) -> Maximum | None:
    """Take a few steps from the start, or from one that the family proposes."""
    effort = THOROUGH._replace(
        max_attempts=int(start is None), optimism=math.inf, goal=Goal(0.5, 1, passes, WHEN_SLOW)
    )
    starts = [] if start is None else [model.adopt(start)]
    found = run_lane(sample, model, starts, effort, stream).pool.maxima()
    return found[0] if found else None
