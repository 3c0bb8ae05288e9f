"""Scores and sums of rows with missing values, which are integrated out.

With each gap filled by its conditional mean, a row is as far from a component as its observed
part is from that component's marginal. So the kernels for complete rows do the heavy work.
"""

import math
from typing import NamedTuple

from unmix.families.gaussian import covariances
from unmix.families.gaussian.model import SPARE_MATRICES, Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.blocks import add_scatter, block_total, squared_distances
from unmix.numerics.kernel import inner
from unmix.numerics.packs import broadcast, load, store
from unmix.numerics.student import apply_discounts, apply_tails, log_normaliser


class Incomplete(NamedTuple):
    """Rows grouped by which columns they lack, so that a pack has one pattern."""

    x: Floats  # (packs, d + 1, LANES): the values with zero in the gaps, then the pattern's number
    gaps: Ints  # (patterns, d + 1): the missing columns; the last entry is how many


@inner
def score_block(
    rows: Incomplete,
    start: int,
    stop: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    k, d = len(theta), theta.shape[2] - 1
    pattern, end = int(rows.x[start, d, 0]), start + 1
    while end < stop and rows.x[end, d, 0] == pattern:
        end += 1
    gaps, n_packs = rows.gaps[pattern, : rows.gaps[pattern, -1]], end - start
    known = d - len(gaps)
    change = log_normaliser(known, model.degrees) - log_normaliser(d, model.degrees)
    for j in range(k):
        filled = work.packs[2 + j, :n_packs]
        precision = work.matrices[SPARE_MATRICES + j]
        unknown = work.matrices[SPARE_MATRICES + k + j]
        if start == 0:
            covariances.invert(work.factors[j], precision)
        log_determinant = _condition(precision, gaps, unknown, work.matrices[0])
        work.offsets[1, j] += change - 0.5 * log_determinant
        mean = theta[j, -1, :d]
        _fill_gaps(rows.x[start:end], gaps, mean, precision, unknown, filled, work.packs[0, 0])
        squared_distances(filled, work.factors[j], work.scores[j])
        apply_tails(work.scores[j], work.scores[k + 1 + j], n_packs, known, model.degrees)
    return end, known / d


@inner
def add_block_sums(
    rows: Incomplete,
    start: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    k, n_packs, pattern = len(theta), len(weights), int(rows.x[start, theta.shape[2] - 1, 0])
    gaps = rows.gaps[pattern, : rows.gaps[pattern, -1]]
    for j in range(k):
        sums, unknown = summary[j], work.matrices[SPARE_MATRICES + k + j]
        count = block_total(work.scores[j], n_packs)
        apply_discounts(work.scores[j], work.scores[k + 1 + j], n_packs, model.degrees)
        add_scatter(work.packs[2 + j, :n_packs], work.scores[j], theta[j, -1], work.packs, sums)
        for u in range(len(gaps)):
            row = covariances.row_of(unknown, u)
            for v in range(u - row, u + 1):
                sums[covariances.row_of(sums, gaps[u]), gaps[v]] += count * unknown[row, v]


@inner
def _condition(precision: Floats, gaps: Ints, unknown: Floats, spare: Floats) -> float:
    """Write the gaps' covariance given the rest. Return the log-determinant of its inverse."""
    if len(precision) == 2:
        log_determinant = 0.0
        for u in range(len(gaps)):
            unknown[0, u] = 1 / precision[0, gaps[u]]
            log_determinant += math.log(precision[0, gaps[u]])
        return log_determinant
    for u in range(len(gaps)):
        for v in range(u + 1):
            spare[u, v] = precision[gaps[u], gaps[v]]
    log_determinant = matrices.whitener(spare, spare, len(gaps))
    matrices.inverse_from_whitener(spare, unknown, len(gaps))
    return log_determinant


@inner
def _fill_gaps(
    x: Floats,
    gaps: Ints,
    mean: Floats,
    precision: Floats,
    unknown: Floats,
    filled: Floats,
    slopes: Floats,
) -> None:
    """Copy the rows to `filled`, with each gap at its mean given the rest of the row."""
    n_packs, d = len(x), len(mean)
    for p in range(n_packs):
        for a in range(d):
            store(filled, (p, a), load(x, (p, a)))
        for a in gaps:
            store(filled, (p, a), broadcast(mean[a]))
        if len(precision) > 2:
            for u in range(len(gaps)):
                slope = broadcast(0.0)
                for a in range(d):
                    slope += precision[gaps[u], a] * (load(filled, (p, a)) - mean[a])
                store(slopes, u, slope)
            for u in range(len(gaps)):
                value = broadcast(mean[gaps[u]])
                for v in range(len(gaps)):
                    value -= unknown[u, v] * load(slopes, v)
                store(filled, (p, gaps[u]), value)
