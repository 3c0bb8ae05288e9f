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
_ANY_GAIN, _SAME, _CLEAR_GAIN = 0.05, 0.5, 3.0  # in log-likelihood
_LEAST_PASSES = 5  # before a climb is judged
_FIRM_PATIENCE, _PER_DISSENT = 4, 4  # attempts
_HALF_FIRM, _PER_AMBIGUITY = 2.5, 3.0  # in rows of the smallest component
_TALLY = np.dtype(
    [
        ("attempts", int),  # with the given starts
        ("passes", int),
        ("passes_at_gain", int),  # when the best last rose clearly
        ("failures", int),  # attempts since it last rose at all
        ("dissents", int),  # attempts that ended away from the best
        ("rivals", float),  # those of them that were not far below it
        ("is_paused", bool),
    ],
    align=True,
)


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
    chance_gain: float = math.inf  # of a spare component; if infinite, no best is taken as firm
    pause: float = math.inf  # passes in all, after which the race stops until it is called again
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
    tally: Any


def new_run(model: Model, n_packs: int, pool_size: int, stream: Stream) -> Run:
    return Run(
        pools.new_pool(model, pool_size),
        optimiser.new_state(model),
        np.zeros(model.summary_shape),
        model.workspace(),
        np.empty((n_packs, LANES)),
        stream,
        np.zeros(1, _TALLY),
    )


@kernel
def race(sample: Sample, model: Model, starts: Floats, effort: Effort, run: Run) -> None:
    """Fill the run's pool, from the given starts and then proposed ones. A paused run goes on."""
    pool, trial, tally = run.pool, run.state.thetas[TRIAL], run.tally[0]
    if not tally.is_paused:
        tally.attempts = tally.passes = tally.passes_at_gain = tally.failures = tally.dissents = 0
        tally.rivals = 0.0
    tally.is_paused = False
    while tally.attempts < len(starts) + effort.max_attempts:
        attempt, best = tally.attempts - len(starts), pool.logliks[0]
        if attempt >= 0 and _is_over(sample.unit, effort, run):
            return
        if tally.passes >= effort.pause and best > -math.inf:
            tally.is_paused = True
            return
        if attempt < 0:
            copy(starts[tally.attempts], trial)
        elif best == -math.inf and tally.attempts % 4:
            _salvage(run.state.thetas[POINT], trial)
        else:
            _choose_parent(pool, attempt < effort.fresh_starts, trial, run.stream)
        is_fresh = trial[0][WEIGHT] == 0
        if attempt >= 0 or trial[-1][WEIGHT] == 0:
            tally.passes += _make_start(sample, model, attempt, run)
        status = _climb(sample, model, effort, run)
        if status != COLLAPSED and status != KNOWN:
            _keep_if_admissible(sample, model, run)
        _count(sample.unit, best, status, is_fresh, run)
        if attempt < 0:  # a given start would use up the patience before any attempt was made
            tally.failures = 0


@inner
def _is_over(unit: float, effort: Effort, run: Run) -> bool:
    """Return whether the run is out of patience, or of passes."""
    tally, has_best = run.tally[0], run.pool.logliks[0] > -math.inf
    doubt = _doubt(unit, effort.chance_gain, run) if has_best else 1.0
    needed = _FIRM_PATIENCE + doubt * effort.patience + _PER_DISSENT * tally.dissents
    patience = min(needed, effort.patience)
    if tally.failures >= min(patience + effort.per_rival * tally.rivals, effort.max_patience):
        return True
    return tally.passes - tally.passes_at_gain > effort.max_passes * (1 if has_best else 4)


@inner
def _doubt(unit: float, chance_gain: float, run: Run) -> float:
    """Return the share of the patience that the best needs, so long as every attempt agrees.

    A better maximum must do without one of its components. If each is large and stands apart, only
    a large gain could pay for that, and large gains are the easy ones to find.
    """
    theta, least = run.pool.thetas[0], 1.0
    for j in range(len(theta)):
        least = min(least, theta[j][WEIGHT])
    enough = _HALF_FIRM * (_PER_AMBIGUITY * run.pool.ambiguities[0] + chance_gain * unit)
    return 1 / (1 + (least * run.summary[TOTAL_WEIGHT] / enough) ** 4.0)


@inner
def _count(unit: float, best: float, status: int, is_fresh: bool, run: Run) -> None:
    """Add the climb that has just ended to the tally, given the best log-likelihood before it."""
    tally, now, top = run.tally[0], run.state.progress[0], run.pool.logliks[0]
    lead = (now.loglik - best) / unit
    if top > best + _SAME * unit:
        tally.dissents = tally.attempts  # every earlier attempt missed this one
    elif not abs(lead) <= _SAME:  # or the lead is NaN, as when nothing has been found
        tally.dissents += 1
    if top == -math.inf:
        tally.rivals += 0.5
    elif best > -math.inf and status != COLLAPSED and abs(lead) > _SAME:
        tally.rivals += _rivalry(lead, is_fresh, run.summary[TOTAL_WEIGHT] / unit)
    tally.attempts += 1
    tally.passes += now.passes
    tally.failures = 0 if top > best + _ANY_GAIN * unit else tally.failures + 1
    if top > best + _CLEAR_GAIN * unit:
        tally.passes_at_gain = tally.passes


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
