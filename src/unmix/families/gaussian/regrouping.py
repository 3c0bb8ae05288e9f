"""Find a good start by fitting twice as many components as are wanted, and merging the spare.

A move of the race mends one misplaced component, and costs a climb. A round of regrouping tries
to split every component and to merge every pair, for the price of two climbs. It also shows
whether the groups are clear: whether any merge left undone would lose far more than any split
was seen to gain.
"""

from typing import Any, NamedTuple

import numpy as np

from unmix.engine.criteria import chance_gain
from unmix.engine.layout import weights_of
from unmix.engine.optimiser import WHEN_SLOW, Goal
from unmix.engine.pool import Maximum
from unmix.engine.presets import CLIMB
from unmix.engine.problem import InformedStart
from unmix.engine.race import Sample
from unmix.engine.runs import run_race, run_streams
from unmix.families.gaussian.merging import Merged, merge_down, split_up
from unmix.families.gaussian.model import Gaussians
from unmix.mixing.constant import ALL_FREE, ConstantWeights
from unmix.mixing.fitted import has_plain_weights
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.matching import match_rows
from unmix.numerics.threads import map_in_threads

_LEAST_ROWS = 1000  # with fewer, rival maxima differ by a few rows, which only the race explores
_WORTH_REGROUPING = 1e4  # the cost of a pass, from which the race cannot try every move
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


def find_start(
    sample: Sample, model: Any, rng: np.random.Generator, pilot: InformedStart | None
) -> InformedStart | None:
    """Return a start by regrouping, where the race could not afford to try every move."""
    n_rows = sample.weights.size
    is_costly = n_rows >= _LEAST_ROWS and model.pass_cost(n_rows) > _WORTH_REGROUPING
    if model.n_components == 1 or not is_costly or not has_plain_weights(model):
        return None
    fixed = model.components.fixed
    found = regroup(sample, model, rng, pilot)
    if found is None or not len(fixed):
        return found
    # Each group takes the place whose fixed values are most like its own.
    return InformedStart(found.theta[match_rows(fixed, found.theta)], is_clear=False)


def regroup(
    sample: Sample,
    model: ConstantWeights,
    rng: np.random.Generator,
    pilot: InformedStart | None = None,
    later_rounds: int = _MOST_ROUNDS,
) -> InformedStart | None:
    """Return the best after rounds that end when the groups are clear, or only chance gains.

    Returns None if the rows are too few for a larger model, or every start collapsed.
    """
    model = model.with_components(fixed=model.components.fixed[:0])
    model, streams = model._replace(fixed_weights=ALL_FREE, bounded=True), run_streams(model, rng)
    if pilot and not pilot.is_clear:  # a first round would only be as unclear again
        best = _settled(sample, model, pilot.theta, streams)
    else:
        best = _opening(sample, model, streams)
    if best is None:
        return None
    for _ in range(0 if best.is_clear else later_rounds):
        if (new := _best_round(sample, model, best.top.theta, streams)) is None:
            break
        gain = (new.top.loglik - best.top.loglik) / sample.unit
        best = new if gain > -1 else best
        if best.is_clear or gain < _chance(model) / 2:
            break
    return InformedStart(model.adopt(best.top.theta), best.is_clear)


def _opening(sample: Sample, model: ConstantWeights, streams: Stream) -> _Round | None:
    """Return the first round. In many columns it has no correlations, unless it is unclear."""
    gaussians, plain = _gaussians(model), _gaussians(model).uncorrelated()
    if gaussians.n_columns < _DIAGONAL_FROM or plain.structure == gaussians.structure:
        return _first_round(sample, model, streams)
    found = _first_round(sample, model._replace(components=plain), streams, may_go_on=False)
    if found is None or found.is_clear:
        return found
    return _settled(sample, model, found.top.theta, streams)


def _settled(
    sample: Sample, model: ConstantWeights, start: Floats, streams: Stream
) -> _Round | None:
    top = _climb(sample, model, start, _SETTLING_PASSES, streams[0])
    return top and _Round(top, False, 0.0)


def _first_round(
    sample: Sample, model: ConstantWeights, streams: Stream, may_go_on: bool = True
) -> _Round | None:
    """Return a round on a few of the rows, if it shows clear groups that the rest fit as well.

    Otherwise it goes on to a round on all of them, unless the caller has a better one to make.
    """
    thin = sample  # one column is in order, so stays whole
    if _gaussians(model).n_columns > 1:
        thin = _thinned(sample, max(_LEAST_FIRST_ROWS, _FIRST_ROWS_EACH * model.n_components))
    if (found := _best_round(thin, model, None, streams)) is None or thin is sample:
        return found
    is_sure = (
        found.is_clear and weights_of(found.top.theta).min() * thin.weights.size >= _LEAST_SEEN
    )
    if is_sure and (whole := _climb(sample, model, found.top.theta, 1, streams[0])):
        # No group that only the other rows hold could gain more than they fall short by.
        shortfall = found.top.loglik - model.n_parameters * thin.unit - whole.loglik
        if shortfall < found.next_loss / 2:
            return found
    if not (may_go_on or found.is_clear):
        return found
    return _best_round(sample, model, found.top.theta, streams)


def _gaussians(model: ConstantWeights) -> Gaussians:
    assert isinstance(model.components, Gaussians)
    return model.components


def _chance(model: ConstantWeights) -> float:
    return chance_gain(model.n_parameters, model.n_components)


def _thinned(sample: Sample, n_rows: int) -> Sample:
    """Return every so many packs, weighted to stand for all."""
    if (stride := sample.weights.size // n_rows) < 2:
        return sample
    x, weights, evidence = (
        np.ascontiguousarray(by_pack[::stride])
        for by_pack in (sample.rows.x, sample.weights, sample.evidence)
    )
    scale = float(sample.weights.sum() / weights.sum())
    return Sample(sample.rows._replace(x=x), weights * scale, evidence, sample.unit * scale)


def _best_round(
    sample: Sample, model: ConstantWeights, start: Floats | None, streams: Stream
) -> _Round | None:
    """Return the better run's round. A split can fail, so it is clear only if its equals are."""
    rounds = map_in_threads(lambda stream: _round(sample, model, start, stream), streams)
    if not (found := [each for each in rounds if each]):
        return None
    best = max(found, key=lambda each: each.top.loglik)
    bar = best.top.loglik - _chance(model) * sample.unit
    return best._replace(is_clear=all(each.is_clear for each in found if each.top.loglik > bar))


def _round(
    sample: Sample, model: ConstantWeights, start: Floats | None, stream: Stream
) -> _Round | None:
    """Return the top after splitting the start, or scattering twice as many, and merging."""
    k, n_rows = model.n_components, sample.evidence.sum()
    least = _ROWS_PER_LEAST_COUNT * max(model.components.least_count, 2.5)
    if start is None:
        size = min(2 * k + 2, int(n_rows / least))
    else:
        start = split_up(
            _gaussians(model), start, np.flatnonzero(weights_of(start) * n_rows > 2 * least), stream
        )
        size = len(start) + k // _INSERTED_EVERY
    larger = model.with_components(n_components=size)
    if size <= k or not (split := _climb(sample, larger, start, _SPLITTING_PASSES, stream)):
        return None
    weights = sample.weights / sample.unit
    merged = merge_down(_gaussians(larger), split.theta, sample.rows.x, weights, k)
    if not (top := _climb(sample, model, merged.theta, _SETTLING_PASSES, stream)):
        return None
    return _Round(top, _is_clear(model, merged), merged.next_loss * sample.unit)


def _is_clear(model: ConstantWeights, merged: Merged) -> bool:
    # A loss well above the noise means more groups than components, which can combine in many ways.
    ratio = min(_LEAST_RATIO + merged.largest_loss / _chance(model), _AMPLE_RATIO)
    return merged.next_loss > ratio * merged.largest_loss + _chance(model)


def _climb(
    sample: Sample, model: ConstantWeights, start: Floats | None, passes: int, stream: Stream
) -> Maximum | None:
    """Return the end of a few steps from the start, or from one that the family proposes."""
    effort = CLIMB._replace(goal=Goal(0.5, 1, passes, WHEN_SLOW))
    if start is None:
        effort = effort._replace(patience=1, max_patience=1, max_attempts=1, fresh_starts=1)
    starts = [] if start is None else [model.adopt(start)]
    found = run_race(sample, model, starts, effort, stream)
    return found[0] if found else None
