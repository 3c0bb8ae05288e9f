"""The compiled search: start after start races the best so far, and losers are dropped early."""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine import optimiser, protocol
from unmix.engine import pool as pools
from unmix.engine.layout import NO_WARM_UP, TOTAL_WEIGHT, WEIGHT
from unmix.engine.optimiser import COLLAPSED, KNOWN, OUTRUN, POINT, RUNNING, TRIAL, Goal, State
from unmix.engine.pool import Pool
from unmix.engine.protocol import Model, Rows
from unmix.numerics import draws
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import copy, fill
from unmix.numerics.packs import LANES

_WARM_UP_PASSES = 3
_CLEAR_GAIN = 3.0
_LEAST_PASSES = 5  # before a climb is judged


class Effort(NamedTuple):
    """How hard to search. The number of attempts grows with the number of rival maxima met."""

    patience: int  # attempts without a new best, if all of them agree
    per_rival: float  # more for each that ends elsewhere, not far below
    max_patience: int
    max_attempts: int
    max_passes: int  # without a clear gain
    fresh_starts: int  # before moves from known maxima join in
    optimism: float  # a climb goes on while this many of its latest gains would reach the best
    goal: Goal
    bar: float = -math.inf  # a log-likelihood that is not worth falling short of


class Sample(NamedTuple):
    """The rows that a search sees."""

    rows: Rows
    weights: Floats
    evidence: Floats  # each row's weight in the admissibility rule: 1 if it stands for others
    unit: float  # the weight of a typical row, which scales the noise in a log-likelihood


class Run(NamedTuple):
    """Everything that one independent run of a search writes to."""

    pool: Pool
    state: State
    summary: Floats
    work: Any
    thinned: Floats  # like the sample's weights
    stream: Stream


def new_run(model: Model, n_packs: int, pool_size: int, stream: Stream) -> Run:
    return Run(
        pools.new_pool(model, pool_size),
        optimiser.new_state(model),
        np.zeros(model.summary_shape),
        model.workspace(),
        np.empty((n_packs, LANES)),
        stream,
    )


@kernel
def race(sample: Sample, model: Model, starts: Floats, effort: Effort, run: Run) -> int:
    """Fill the run's pool, from the given starts and then proposed ones. Return the passes."""
    pool, trial, now = run.pool, run.state.thetas[TRIAL], run.state.progress[0]
    passes, passes_at_gain, failures, rivals = 0, 0, 0, 0.0
    for attempt in range(len(starts) + effort.max_attempts):
        given, best = attempt < len(starts), pool.logliks[0]
        patience = min(effort.patience + effort.per_rival * rivals, effort.max_patience)
        allowance = effort.max_passes * (1 if best > -math.inf else 4)
        if given:
            copy(starts[attempt], trial)
        elif failures >= patience or passes - passes_at_gain > allowance:
            break
        elif best == -math.inf and attempt % 4:
            _salvage(run.state.thetas[POINT], trial)
        else:
            _choose_parent(pool, attempt - len(starts) < effort.fresh_starts, trial, run.stream)
        is_fresh = trial[0][WEIGHT] == 0
        if not given or trial[-1][WEIGHT] == 0:
            passes += _make_start(sample, model, attempt - len(starts), run)

        status = _climb(sample, model, effort, run)
        passes += now.passes
        lead = (now.loglik - best) / sample.unit
        if status != COLLAPSED and status != KNOWN:
            _keep_if_admissible(sample, model, run)
        # A given start is no attempt: it would use up the patience before any had been made.
        failures = 0 if given or pool.logliks[0] > best + 0.05 * sample.unit else failures + 1
        if pool.logliks[0] > best + _CLEAR_GAIN * sample.unit:
            passes_at_gain = passes
        if pool.logliks[0] == -math.inf:
            rivals += 0.5
        elif best > -math.inf and status != COLLAPSED and abs(lead) > 0.5:
            rivals += _rivalry(lead, is_fresh, run.summary[TOTAL_WEIGHT] / sample.unit)
    return passes


@inner
def _rivalry(lead: float, is_fresh: bool, n_rows: float) -> float:
    """Return how much an attempt that ended away from the best says that maxima are many."""
    if lead > 0:
        return 1.0
    return math.exp(lead / (3 + (1.2 if is_fresh else 0.25) * math.sqrt(n_rows)))


@inner
def _choose_parent(pool: Pool, must_be_fresh: bool, trial: Floats, stream: Stream) -> None:
    """Put a known maximum in the trial, mostly the best; or nothing, for a fresh start."""
    place = 0 if draws.uniform(stream) < 0.5 else draws.below(stream, len(pool.logliks))
    while place > 0 and pool.logliks[place] == -math.inf:
        place -= 1
    nothing_to_move = pool.logliks[place] == -math.inf or len(trial) == 1
    if must_be_fresh or nothing_to_move or draws.uniform(stream) < 0.2:
        fill(trial, 0.0)
    else:
        copy(pool.thetas[place], trial)


@inner
def _salvage(failed: Floats, trial: Floats) -> None:
    """Put a failed start in the trial, less its lightest component: of many, some collapse."""
    copy(failed, trial)
    lightest = 0
    for j in range(len(trial)):
        if trial[j][WEIGHT] < trial[lightest][WEIGHT]:
            lightest = j
    copy(trial[-1], trial[lightest])
    trial[-1][WEIGHT] = 0.0


@inner
def _make_start(sample: Sample, model: Model, attempt: int, run: Run) -> int:
    """Have the model propose a start in the trial, and warm it up. Return the passes spent."""
    trial, warmed, work = run.state.thetas[TRIAL], run.state.thetas[POINT], run.work
    warm_up, share_of_rows = protocol.propose(
        model, sample.rows.x, sample.weights, trial, attempt, run.stream, work
    )
    if warm_up == NO_WARM_UP:
        return 0
    weights = sample.weights
    if share_of_rows < 1:
        weights = run.thinned[: len(weights)]
        whole, thinned = sample.weights.flat, weights.flat
        for row in range(weights.size):
            thinned[row] = whole[row] * (draws.uniform(run.stream) < share_of_rows)
    for _ in range(_WARM_UP_PASSES):
        if not protocol.prepare(model, trial, False, work):
            break
        fill(run.summary, 0.0)
        protocol.summarise(model, sample.rows, weights, trial, run.summary, work)
        if not protocol.update(model, trial, run.summary, warm_up, warmed, work):
            break
        copy(warmed, trial)
    return _WARM_UP_PASSES


@inner
def _climb(sample: Sample, model: Model, effort: Effort, run: Run) -> int:
    """Climb from the trial until it converges, collapses, falls behind or nears a known maximum."""
    state, summary, pool = run.state, run.summary, run.pool
    now, bar = state.progress[0], max(effort.bar, pool.logliks[0])
    status = RUNNING if optimiser.begin(model, state, False, run.work) else COLLAPSED
    copy(state.thetas[TRIAL], state.thetas[POINT])
    pace = 0.0
    while status == RUNNING:
        fill(summary, 0.0)
        protocol.summarise(
            model, sample.rows, sample.weights, state.thetas[TRIAL], summary, run.work
        )
        before = now.loglik
        status = optimiser.step(model, state, summary, effort.goal, run.work)
        if status != RUNNING or now.loglik == before or now.passes < _LEAST_PASSES - 1:
            continue
        pace = max(0.5 * pace, now.gain, now.gap if now.accelerating else 0.0)
        if now.passes >= _LEAST_PASSES and now.loglik + effort.optimism * pace < bar:
            return OUTRUN
        if now.gain < sample.unit:
            twin = pools.find(model, pool, state.thetas[POINT], summary[TOTAL_WEIGHT] / sample.unit)
            if twin == 0 and now.loglik < pool.logliks[0]:
                now.loglik = pool.logliks[0]
                return KNOWN
    return status


@inner
def _keep_if_admissible(sample: Sample, model: Model, run: Run) -> None:
    theta, now = run.state.thetas[POINT], run.state.progress[0]
    if now.loglik <= run.pool.logliks[-1]:
        return
    twin = pools.find(model, run.pool, theta, run.summary[TOTAL_WEIGHT] / sample.unit)
    if not model.bounded:
        if sample.unit != 1:
            protocol.prepare(model, theta, False, run.work)
            fill(run.summary, 0.0)
            protocol.summarise(model, sample.rows, sample.evidence, theta, run.summary, run.work)
        if not protocol.is_admissible(model, theta, run.summary, run.work):
            return
    pools.add(run.pool, theta, now, twin)
