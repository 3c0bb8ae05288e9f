"""Scores and sums of any response. A subject's score is the sum of its rows'."""

from unmix.families.regression.general import compiled, effects
from unmix.families.regression.general.compiled import CURVATURES, SLOPES, ask
from unmix.families.regression.general.model import SHAPE_CURVATURES, SHAPE_SLOPES, Laws
from unmix.families.regression.general.packing import EFFECTS, PRESENT, Visits, visits_of
from unmix.families.regression.general.products import RESIDUALS, WEIGHTS, add_products
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK, linear
from unmix.numerics.kernel import inline, inner
from unmix.numerics.matrices import fill
from unmix.numerics.packs import add_lanes, broadcast, if_less, load, store

_LEAST_CURVATURE = 1e-12  # beside the information in a usual row


@inner
def score_block(
    rows: Visits,
    start: int,
    stop: int,
    weights: Floats,
    model: Laws,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    k, p = len(theta), model.n_predictors
    fill(work.scores[:k], 0.0)
    if not model.has_subjects:
        _add_scores(rows.x[start:stop], 0, model, theta, work)
        return stop, 1.0
    for place in range(stop - start):
        first, last = visits_of(rows.x, start + place, p)
        if not model.address:
            effects.score_subjects(rows.x[first:last], place, model, theta, work)
            continue
        for visit in range(first, last, BLOCK):
            _add_scores(rows.x[visit : min(visit + BLOCK, last)], place, model, theta, work)
    return stop, 1.0


@inner
def add_block_sums(
    rows: Visits,
    start: int,
    weights: Floats,
    model: Laws,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    if not model.has_subjects:
        _add_sums(rows.x[start : start + len(weights)], 0, model, theta, summary, work)
        return
    for place in range(len(weights)):
        first, last = visits_of(rows.x, start + place, model.n_predictors)
        if not model.address:
            effects.add_subject_sums(rows.x[first:last], place, model, theta, summary, work)
            continue
        for visit in range(first, last, BLOCK):
            _add_sums(rows.x[visit : min(visit + BLOCK, last)], place, model, theta, summary, work)


@inline
def _owner(model: Laws, place: int, pack: int) -> int:
    """Return the pack of the block's scores that a pack of rows belongs to."""
    return place if model.has_subjects else pack


@inner
def _ask(x: Floats, request: int, model: Laws, line: Floats, block: Floats) -> None:
    p = model.n_predictors
    offset = p + EFFECTS + model.n_effects
    for pack in range(len(x)):
        store(block, (compiled.RESPONSE, pack), load(x, (pack, p)))
        store(block, (compiled.ETA, pack), linear(x, pack, 0, p, line) + load(x, (pack, offset)))
        store(block, (compiled.EXTRA, pack), load(x, (pack, offset + 1)))
    ask(model.address, request, line[p:], block, len(x))


@inner
def _add_scores(x: Floats, place: int, model: Laws, theta: Floats, work: Workspace) -> None:
    p, block = model.n_predictors, work.scores[len(theta) + 1 :]
    for j in range(len(theta)):
        _ask(x, compiled.LOG_DENSITIES, model, theta[j, 0], block)
        for pack in range(len(x)):
            own = if_less(0.0, load(x, (pack, p + PRESENT)), load(block, (SLOPES, pack)), 0.0)
            at = j, _owner(model, place, pack)
            store(work.scores, at, load(work.scores, at) - 2.0 * own)


@inner
def _add_sums(
    x: Floats, place: int, model: Laws, theta: Floats, summary: Floats, work: Workspace
) -> None:
    p, block = model.n_predictors, work.scores[len(theta) + 1 :]
    shares, least = block[compiled.ETA], _LEAST_CURVATURE / model.spread
    for j in range(len(theta)):
        _ask(x, compiled.DERIVATIVES, model, theta[j, 0], block)
        for pack in range(len(x)):  # padding need not be in the support, so may have no numbers
            share = load(work.scores, (j, _owner(model, place, pack)))
            share *= load(x, (pack, p + PRESENT))
            curvature = load(block, (CURVATURES, pack))
            curvature = if_less(least, curvature, curvature, least)
            residual = load(block, (SLOPES, pack)) / curvature
            store(shares, pack, share)
            store(block, (RESIDUALS, pack), if_less(0.0, share, residual, 0.0))
            store(block, (WEIGHTS, pack), if_less(0.0, share, share * curvature, 0.0))
        add_products(x, model, summary, j, work)
        for shape in range(len(model.is_pooled)):
            slopes, curvatures = block[SLOPES + 1 + shape], block[CURVATURES + 1 + shape]
            summary[j, p + SHAPE_SLOPES, shape] += _weighted_total(slopes, shares, len(x))
            summary[j, p + SHAPE_CURVATURES, shape] += _weighted_total(curvatures, shares, len(x))


@inner
def _weighted_total(terms: Floats, shares: Floats, n_packs: int) -> float:
    total = broadcast(0.0)
    for pack in range(n_packs):
        share = load(shares, pack)
        total += if_less(0.0, share, share * load(terms, pack), 0.0)
    return add_lanes(total)
