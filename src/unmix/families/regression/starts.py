"""Starts for the search: fresh ones, and moves away from a known maximum.

A new law either splits from an old one, or is the most promising of a few exact fits to small
random subsets of the rows.
"""

import math

from unmix.engine.layout import NO_WARM_UP, WEIGHT
from unmix.families.moves import average, pick_any_row, pick_to_split, vacate
from unmix.families.regression.admissibility import mean_square_gap
from unmix.families.regression.model import ORIGIN, SHARE, TRIED, VARIANCE, Regressions
from unmix.families.regression.sharing import Sharing
from unmix.families.regression.update import POOLED, SHRUNK
from unmix.mixing.components import Workspace
from unmix.numerics import draws, matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK, linear
from unmix.numerics.draws import Stream
from unmix.numerics.elementary import exp, log
from unmix.numerics.kernel import inline, inner
from unmix.numerics.least_squares import solve_step
from unmix.numerics.packs import Pack, add_lanes, broadcast, load, store

_MOST_FOR_SUBSETS = 12  # predictors; with more, a random subset hardly ever follows one law


@inner
def propose(
    model: Regressions,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    k, p = len(theta), model.sharing.n_own - 1
    warm_up, share_of_rows = NO_WARM_UP, 1.0
    is_fresh = theta[0][WEIGHT] == 0
    if is_fresh:
        theta[0, 0, VARIANCE] = theta[0][WEIGHT] = 1.0  # the response's own mean and spread
        warm_up = (SHRUNK, POOLED, NO_WARM_UP)[attempt % 3]
    elif theta[-1][WEIGHT] > 0 and draws.uniform(stream) < 0.5 * p / (p + 6):
        # With many predictors each row props up its own law; refitting on a part frees it.
        warm_up, share_of_rows = SHRUNK + draws.below(stream, 2), 0.4 + 0.4 * draws.uniform(stream)
    elif theta[-1][WEIGHT] > 0:
        vacate(model, theta, 2.0 * draws.below(stream, 2), 0.7, stream, work)
    for j in range(k):
        if theta[j][WEIGHT] == 0:
            host = pick_to_split(model, theta, 0.5 + 2.5 * draws.below(stream, 2), stream)
            if p > _MOST_FOR_SUBSETS or draws.uniform(stream) < (p + 2) / (p + 10):
                _split(model, theta[host, 0], theta[j, 0], stream, work)
            else:
                _insert(model, x, weights, theta, host, j, stream, work)
    return warm_up, share_of_rows


@inner
def absorb(model: Regressions, keeper: Floats, leaver: Floats, work: Workspace) -> None:
    """Average two laws, and add the gap between them to the noise."""
    share = leaver[WEIGHT] / (leaver[WEIGHT] + keeper[WEIGHT])
    between = share * (1 - share) * mean_square_gap(model.moments, keeper[0], leaver[0])
    average(model, keeper, leaver, work)
    keeper[0, VARIANCE] += between


@inner
def width(model: Regressions, component: Floats) -> float:
    return component[0, VARIANCE]


@inner
def _split(model: Regressions, old: Floats, new: Floats, stream: Stream, work: Workspace) -> None:
    """Tilt two copies of a law apart, keeping their mean and their total variance."""
    p, tilt = model.n_predictors, work.factors[0, TRIED]
    draw_tilt(model.sharing, stream, tilt)
    explained = 0.2 + 0.6 * draws.uniform(stream)
    size = mean_square_gap(model.moments, tilt, work.factors[0, ORIGIN])
    reach = math.sqrt(explained * old[VARIANCE] / (size + 1e-300))
    old[VARIANCE] *= 1 - explained
    old[SHARE] *= 0.5
    matrices.copy(old, new)
    matrices.add_multiple(new[: p + 1], reach, tilt)
    matrices.add_multiple(old[: p + 1], -reach, tilt)


@inner
def draw_tilt(sharing: Sharing, stream: Stream, tilt: Floats) -> None:
    """Write a random change to a law's own coefficients."""
    for a, place in enumerate(sharing.order):
        tilt[place] = draws.normal(stream) if a < sharing.n_own else 0.0


@inner
def _insert(
    model: Regressions,
    x: Floats,
    weights: Floats,
    theta: Floats,
    host: int,
    place: int,
    stream: Stream,
    work: Workspace,
) -> None:
    """Try laws through random rows, and keep the one that would add most to the likelihood."""
    p, new, tried = model.n_predictors, theta[place, 0], work.factors[0, TRIED]
    stride = -(-len(weights) // BLOCK)
    probed = range(draws.below(stream, stride), len(weights), stride)
    densities = work.scores[0]
    for pack in probed:
        density = broadcast(1e-100)
        for j in range(len(theta)):
            if theta[j][WEIGHT] > 0:
                line = theta[j, 0]
                density += line[SHARE] * _density(x, pack, p, line, line[VARIANCE])
        store(densities, pack // stride, density)

    matrices.copy(theta[host, 0], new)
    eagerness, best = 6 * draws.below(stream, 2) * draws.uniform(stream), -math.inf
    for _ in range(3 ** draws.below(stream, 4)):
        _fit_subset(model, x, weights, theta, place, eagerness, stream, work)
        narrowing = 0.04 ** draws.uniform(stream)
        variance = max(narrowing**2 * theta[host, 0, VARIANCE], model.floor)
        weight = (0.05 + 0.4 * draws.uniform(stream)) * theta[host][WEIGHT]
        gains = broadcast(0.0)
        for pack in probed:
            ratio = _density(x, pack, p, tried, variance) / load(densities, pack // stride)
            gains += load(weights, pack) * log(1.0 - weight + weight * ratio)
        if add_lanes(gains) > best or best == -math.inf:
            best, new[VARIANCE], new[SHARE] = add_lanes(gains), variance, weight
            matrices.copy(tried, new[: p + 1])
    theta[host][WEIGHT] -= new[SHARE]


@inline
def _density(x: Floats, pack: int, p: int, line: Floats, variance: float) -> Pack:
    residual = load(x, (pack, p)) - linear(x, pack, 0, p, line)
    return exp(residual * residual * (-0.5 / variance)) * (1 / math.sqrt(variance))


@inner
def _fit_subset(
    model: Regressions,
    x: Floats,
    weights: Floats,
    theta: Floats,
    place: int,
    eagerness: float,
    stream: Stream,
    work: Workspace,
) -> None:
    """Write the law through as many rows as it has coefficients, in the place for a tried one."""
    p, fixed, new = model.n_predictors, model.fixed[place, 0], theta[place, 0]
    sums, tried = work.matrices[1], work.factors[0, TRIED]
    matrices.fill(sums, 0.0)
    for a in range(p + 1):
        new[a] = new[a] if math.isnan(fixed[a]) else fixed[a]
    for _ in range(model.sharing.n_own):
        pack, lane = _pick_row(x, weights, theta, p, eagerness, stream)
        for a in range(p):
            tried[a] = x[pack, a, lane]
        tried[p], tried[p + 1] = _residual(x, pack, lane, p, new), 1.0
        for a in range(p + 2):
            matrices.add_multiple(sums[a, : a + 1], tried[a], tried)
    for a in range(p):
        sums[a, a] += 1e-4  # what the rows leave open stays as it was
    for a in model.sharing.order[model.sharing.n_own :]:
        sums[a, a] += 1e12  # and so does what all laws share
    solve_step(sums, p, fixed, work.matrices[0], tried)
    matrices.add_multiple(tried[: p + 1], 1.0, new)


@inner
def _pick_row(
    x: Floats, weights: Floats, theta: Floats, p: int, eagerness: float, stream: Stream
) -> tuple[int, int]:
    """Return the pack and lane of a row: the more eagerly, the farther from every law."""
    chosen, best = (0, 0), -math.inf
    for _ in range(1 + int(eagerness * eagerness)):
        pack, lane = pick_any_row(weights, stream)
        least = 1e300
        for j in range(len(theta)):
            if eagerness and theta[j][WEIGHT] > 0:
                least = min(
                    least, _residual(x, pack, lane, p, theta[j, 0]) ** 2 / theta[j, 0, VARIANCE]
                )
        score = least * draws.uniform(stream)
        if score > best:
            chosen, best = (pack, lane), score
    return chosen


@inner
def _residual(x: Floats, pack: int, lane: int, p: int, line: Floats) -> float:
    residual = x[pack, p, lane] - line[p]
    for a in range(p):
        residual -= line[a] * x[pack, a, lane]
    return residual
