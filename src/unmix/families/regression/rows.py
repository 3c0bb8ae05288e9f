"""Scores and sums of a response, given its predictors."""

from typing import NamedTuple

from unmix.families.admissibility import OVERLAP
from unmix.families.regression.model import HOSTED, ORIGIN, STAGE, VARIANCE, Regressions
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import add_scatter, copy_columns, linear
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES, add_lanes, broadcast, if_less, load, store
from unmix.numerics.student import apply_discounts, apply_tails


class Responses(NamedTuple):
    x: Floats  # (packs, predictors + 1, LANES)


@inner
def score_block(
    rows: Responses,
    start: int,
    stop: int,
    weights: Floats,
    model: Regressions,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    """It also keeps the residuals, and for each row the widest variance that reaches it."""
    k, p, x = len(theta), model.n_predictors, rows.x[start:stop]
    scores, residuals, hosts = work.scores, work.scores[2 * k + 1 :], work.scores[-1]
    for pack in range(len(x)):
        store(hosts, pack, broadcast(0.0))
    for j in range(k):
        line = theta[j, 0]
        variance, precision = line[VARIANCE], 1 / line[VARIANCE]
        for pack in range(len(x)):
            residual = load(x, (pack, p)) - linear(x, pack, 0, p, line)
            distance = residual * residual * precision
            host, own = load(hosts, pack), if_less(distance, OVERLAP, variance, 0.0)
            store(hosts, pack, if_less(host, own, own, host))
            store(residuals, (j, pack), residual)
            store(scores, (j, pack), distance)
        apply_tails(scores[j], scores[k + 1 + j], len(x), 1, model.degrees)
    return stop, 1.0


@inner
def add_block_sums(
    rows: Responses,
    start: int,
    weights: Floats,
    model: Regressions,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    k, p, n_packs = len(theta), model.n_predictors, len(weights)
    residuals, hosts = work.scores[2 * k + 1 :], work.scores[-1]
    for j in range(k):
        responsibilities, hosted, variance = work.scores[j], broadcast(0.0), theta[j, 0, VARIANCE]
        for pack in range(n_packs):
            hosted += if_less(variance, load(hosts, pack), load(responsibilities, pack), 0.0)
        summary[j][HOSTED] += add_lanes(hosted)
        apply_discounts(responsibilities, work.scores[k + 1 + j], n_packs, model.degrees)
    x = rows.x[start : start + n_packs]
    if model.mostly_zeros:
        add_nonzero_products(x, p, work.scores[:k], residuals, work.matrices[0], summary)
        return
    staged = work.packs[STAGE, :n_packs, : p + 1]
    copy_columns(x, 0, p, staged)
    for j in range(k):
        for pack in range(n_packs):
            store(staged, (pack, p), load(residuals, (j, pack)))
        add_scatter(staged, work.scores[j], work.factors[0, ORIGIN], work.packs, summary[j])


@inner
def add_nonzero_products(
    x: Floats, p: int, responsibilities: Floats, residuals: Floats, room: Floats, summary: Floats
) -> None:
    """Add what `add_scatter` would for every law, a row at a time, from its nonzeros alone."""
    occupied, places, terms = room[0], room[1], room[2]
    for pack in range(len(x)):
        n_occupied = 0
        for a in range(p):
            column = load(x, (pack, a))
            occupied[n_occupied] = a
            n_occupied += add_lanes(column * column) > 0
        for lane in range(LANES):
            size = 0
            for a in occupied[:n_occupied]:
                places[size], terms[size] = a, x[pack, int(a), lane]
                size += terms[size] != 0
            places[size], places[size + 1], terms[size + 1] = p, p + 1, 1.0
            for j in range(len(responsibilities)):
                terms[size] = residuals[j, pack, lane]
                for a in range(size + 2):
                    row, weighted = int(places[a]), responsibilities[j, pack, lane] * terms[a]
                    for b in range(a + 1):
                        summary[j, row, int(places[b])] += weighted * terms[b]
