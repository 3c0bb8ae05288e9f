"""Scores and sums of one column, whose values are exact or lie in intervals."""

import math
from typing import NamedTuple

from unmix.engine.layout import LOGLIK, WEIGHT
from unmix.families.distributions.compiled import LOG_DENSITIES, STATISTICS, call
from unmix.families.distributions.integrals import integrate
from unmix.families.distributions.model import MASKED, NODES, SUMS, TYPICAL, VALUES, Univariate
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import block_total
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import add_multiple, fill
from unmix.numerics.packs import LANES, if_less, load, store


class Values(NamedTuple):
    x: Floats  # (packs, 1 or 3, LANES): a value in the support; then any ends of its (low, high]
    has_ends: bool  # where both are equal, the value is exact
    window: tuple[float, float]  # values outside (low, high] were never recorded


@inner
def score_block(
    rows: Values,
    start: int,
    stop: int,
    weights: Floats,
    model: Univariate,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    values, n_packs = work.packs[VALUES, 0], stop - start
    for pack in range(n_packs):  # padding need not be in the support
        own, weight = load(rows.x, (start + pack, 0)), load(weights, start + pack)
        store(values, pack, if_less(0.0, weight, own, model.limits[TYPICAL]))
    for j in range(len(theta)):
        scores = work.scores[j]
        call(model.address, LOG_DENSITIES, theta[j, 0], values, values, scores, n_packs)
        if rows.has_ends:
            averages = work.packs[NODES + 1 + j]
            _score_intervals(rows.x[start:stop], model, theta[j, 0], scores, averages, work)
        for pack in range(n_packs):
            store(scores, pack, -2.0 * load(scores, pack))
    return stop, 1.0


@inner
def _score_intervals(
    x: Floats, model: Univariate, component: Floats, logs: Floats, averages: Floats, work: Workspace
) -> None:
    """Write each interval's log-probability, and its mean statistics by (place, pack, lane)."""
    own, known, log_mass = work.matrices[0, 0, : len(component) - 1], (math.nan, math.nan), 0.0
    for pack in range(len(x)):
        for lane in range(LANES):
            low, high = x[pack, 1, lane], x[pack, 2, lane]
            if low < high:
                if low != known[0] or high != known[1]:  # censored rows share their interval
                    known, log_mass = (low, high), integrate(model, component, low, high, own, work)
                logs[pack, lane] = log_mass
                for place in range(len(own)):
                    averages[place, pack, lane] = own[place]


@inner
def add_block_sums(
    rows: Values,
    start: int,
    weights: Floats,
    model: Univariate,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    n_packs, size, x = len(weights), theta.shape[2] - 1, rows.x[start:]
    values, masked, lanes = work.packs[VALUES, 0], work.packs[MASKED, 0], work.packs[SUMS, 0]
    for j in range(len(theta)):
        sums, responsibilities = summary[j, 1], work.scores[j]
        sums[-1] += block_total(responsibilities, n_packs)
        fill(lanes[:size], 0.0)
        if rows.has_ends:
            averages = work.packs[NODES + 1 + j]
            for pack in range(n_packs):
                own = load(responsibilities, pack)
                inexact = if_less(load(x, (pack, 1)), load(x, (pack, 2)), own, 0.0)
                store(masked, pack, own - inexact)
                for place in range(size):
                    term = inexact * load(averages, (place, pack))
                    store(lanes, place, load(lanes, place) + term)
        exact = masked if rows.has_ends else responsibilities
        call(model.address, STATISTICS, theta[j, 0], values, exact, lanes, n_packs)
        for place in range(size):
            sums[place] += block_total(lanes[place:], 1)
    if rows.window[0] > model.ends[0] or rows.window[1] < model.ends[1]:
        _add_unseen(rows.window, block_total(weights, n_packs), model, theta, summary, work)


@inner
def _add_unseen(
    window: tuple[float, float],
    seen: float,
    model: Univariate,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    """Complete the data with the rows expected outside the window (McLachlan and Jones, 1988)."""
    (low, high), averages, inside = window, work.matrices[0, 0, : theta.shape[2] - 1], 0.0
    for j in range(len(theta)):
        log_mass = integrate(model, theta[j, 0], low, high, averages, work)
        inside += theta[j][WEIGHT] * math.exp(log_mass)
    summary[LOGLIK] -= seen * math.log(inside)
    for j in range(len(theta)):
        for first, last in ((-math.inf, low), (high, math.inf)):
            log_mass = integrate(model, theta[j, 0], first, last, averages, work)
            unseen = seen * theta[j][WEIGHT] * math.exp(log_mass) / inside
            add_multiple(summary[j, 1, :-1], unseen, averages)
            summary[j, 1, -1] += unseen
