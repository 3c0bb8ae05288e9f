"""One model searched on each of many small data sets, with no Python between them."""

import math
from typing import NamedTuple

import numpy as np

from unmix.engine.pool import Pool, new_pool
from unmix.engine.presets import BRISK, CLIMB, CONVERGED_GAP, FINISHING
from unmix.engine.protocol import Model, Rows
from unmix.engine.race import Effort, Run, Sample, new_run, race
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import copy, fill
from unmix.numerics.packs import LANES, aligned_zeros, pack_count
from unmix.numerics.threads import map_in_threads, spans, threads_at_hand

TOLERANCE = CONVERGED_GAP / 100  # a parameter is then within 0.02 standard errors of its best
_FINISH = CLIMB._replace(goal=FINISHING._replace(tolerance=TOLERANCE, patience=2))
_POOL_SIZE = 3
_WITHIN_REACH = 1.0  # a raced maximum this far below the best may still overtake it
_TASK_COST, _MOST_SETS_A_TASK = 3e5, 128  # the cost is of one pass over each set


class Batch(NamedTuple):
    """Data sets in standard units. Shorter ones end in rows of weight zero."""

    rows: Rows  # any one of the sets, as the family's kind of rows
    x: Floats | None  # (sets, packs, columns, LANES); None if the sets differ only in weights
    weights: Floats  # (sets, packs, LANES), or (1, packs, LANES) for all
    limits: Floats | None = None  # each set's own value of the components' `limits`

    def take(self, sets: Bools) -> "Batch":
        parts = (None if each is None else of_sets(each, sets) for each in self[1:])
        return Batch(self.rows, *parts)  # type: ignore[arg-type]


def of_sets(stacked: Floats, sets: Bools) -> Floats:
    """Return the entries of these sets, or the only entry if it serves them all."""
    return stacked[sets] if len(stacked) > 1 else stacked


def stack_packs(values: Floats) -> Floats:
    """Return (sets, n) laid out as a batch's weights, or (sets, n, d) as its x."""
    sets, n, *columns = values.shape
    padded = np.zeros((sets, pack_count(n) * LANES, *columns))
    padded[:, :n] = values
    return np.ascontiguousarray(padded.reshape(sets, -1, LANES, *columns).swapaxes(2, -1))


def search_each(
    batch: Batch,
    model: Model,
    stream: Stream,
    effort: Effort = BRISK,
    starts: Floats | None = None,
    bars: Floats | None = None,
) -> Pool:
    """Return the best admissible maximum of each set, in order; minus infinity if none was found.

    `starts` has shape (sets, count, *theta_shape), or (1, count, *theta_shape) for all. A maximum
    well below its set's log-likelihood in `bars` is not taken to the very top, and the effort's
    own bar counts from there. Every set begins from the same `stream`, so that its result depends
    on neither its place nor its neighbours.
    """
    x = np.empty((0, *batch.rows.x.shape)) if batch.x is None else batch.x
    count, n_packs = max(len(x), len(batch.weights)), batch.weights.shape[1]
    starts = np.empty((1, 0, *model.theta_shape)) if starts is None else starts
    bars = np.full(count, -math.inf) if bars is None else bars
    limits = np.empty((count, 0)) if batch.limits is None else batch.limits
    best = new_pool(model, count)

    def search(span: slice) -> None:
        def own(stacked: Floats) -> Floats:
            return np.require(
                stacked[span] if len(stacked) > 1 else stacked, np.float64, ["C", "W"]
            )

        # The kernel copies each set in turn into these, which belong to this thread.
        rows = batch.rows._replace(x=aligned_zeros(*x.shape[1:])) if len(x) else batch.rows
        own_model, own_limits = model, np.array(limits[0])
        if batch.limits is not None:
            own_model = model._replace(components=model.components._replace(limits=own_limits))
        sets = _Sets(own(x), own(batch.weights), own(limits.reshape(count, -1)), own(starts))
        run = new_run(model, n_packs, _POOL_SIZE, stream.copy())
        found = Pool(*(column[span] for column in best))
        lengths = _used_packs(sets.weights)
        _search(
            sets,
            lengths,
            own(bars),
            rows,
            own_model,
            own_limits.ravel(),
            effort,
            _FINISH,
            run,
            found,
        )

    size = min(_MOST_SETS_A_TASK, math.ceil(_TASK_COST / model.pass_cost(n_packs * LANES)))
    size = min(size, -(-count // 4)) if threads_at_hand() > 1 else count
    map_in_threads(search, spans(count, size or 1))
    return best


class _Sets(NamedTuple):
    """Each has an entry for every set, or one for all."""

    x: Floats
    weights: Floats
    limits: Floats
    starts: Floats


def _used_packs(weights: Floats) -> Ints:
    return weights.shape[1] - np.flip(weights.any(axis=2), 1).argmax(axis=1)


@inner
def _with_bar(effort: Effort, bar: float) -> Effort:
    return Effort(*effort[:-1], bar)


@kernel
def _search(
    sets: _Sets,
    lengths: Ints,
    bars: Floats,
    rows: Rows,
    model: Model,
    limits: Floats,
    effort: Effort,
    finish: Effort,
    run: Run,
    best: Pool,
) -> None:
    pool, seed = run.pool, run.stream[0]
    leaders = np.empty_like(pool.thetas)
    for i in range(len(best.logliks)):
        if len(sets.x):
            copy(sets.x[i % len(sets.x)], rows.x)
        copy(sets.limits[i], limits)
        weights = sets.weights[i % len(lengths)][: lengths[i % len(lengths)]]
        sample, starts = Sample(rows, weights, weights, 1.0), sets.starts[i % len(sets.starts)]
        run.stream[0] = seed
        for stage in (effort, finish):
            fill(pool.logliks, -math.inf)
            race(sample, model, starts, _with_bar(stage, bars[i] + stage.bar), run)
            bar, count = max(bars[i], pool.logliks[0]) - _WITHIN_REACH, 0
            while count < len(leaders) and pool.logliks[count] > bar:
                copy(pool.thetas[count], leaders[count])
                count += 1
            starts = leaders[:count]
            if count == 0 or (count == 1 and pool.gaps[0] < finish.goal.tolerance):
                break
        copy(pool.thetas[0], best.thetas[i])
        best.logliks[i], best.gaps[i] = pool.logliks[0], pool.gaps[0]
        best.ambiguities[i] = pool.ambiguities[0]
