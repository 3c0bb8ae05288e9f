"""The E-step for rows with missing values, which are integrated out.

With each gap filled by its conditional mean, a row is as far from a component as its observed
part is from that component's marginal. So the kernels for complete rows do the heavy work.
"""

import math
from typing import NamedTuple

from unmix.families.gaussian import slabs
from unmix.families.gaussian.model import SPARE_MATRICES, Gaussians
from unmix.families.gaussian.points import squared_distances
from unmix.families.layout import BLOCK, COUNT, Workspace
from unmix.families.scatter import add_scatter
from unmix.families.shares import log_normaliser, share_block
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import inner
from unmix.numerics.packs import load, spread, store


class Incomplete(NamedTuple):
    """Rows grouped by which columns they lack, so that a pack has one pattern."""

    x: Floats  # (packs, d, LANES), with zero in the gaps
    patterns: Ints  # (packs,): each pack's row of `gaps`
    gaps: Ints  # (patterns, d + 1): the missing columns; the last entry is how many


@inner
def summarise(
    rows: Incomplete,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    for j in range(len(theta)):
        slabs.invert(work.factors[j], work.matrices[SPARE_MATRICES + j])
    start = 0
    while start < len(weights):
        pattern, stop = rows.patterns[start], start + 1
        while stop < min(start + BLOCK, len(weights)) and rows.patterns[stop] == pattern:
            stop += 1
        gaps = rows.gaps[pattern, : rows.gaps[pattern, -1]]
        _summarise_block(rows.x[start:stop], gaps, weights[start:stop], model, theta, summary, work)
        start = stop


@inner
def _summarise_block(
    x: Floats,
    gaps: Ints,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    k, (n_packs, d) = len(theta), x.shape[:2]
    observed, offsets = d - len(gaps), work.offsets[1]
    change = log_normaliser(observed, model.tail) - log_normaliser(d, model.tail)
    offsets[k] = work.offsets[0, k]
    if model.background > -math.inf:
        offsets[k] -= model.background * len(gaps) / d
    for j in range(k):
        filled = work.packs[2 + j, :n_packs]
        precision = work.matrices[SPARE_MATRICES + j]
        unknown = work.matrices[SPARE_MATRICES + k + j]
        log_determinant = _condition(precision, gaps, unknown, work.matrices[0])
        offsets[j] = work.offsets[0, j] + change - 0.5 * log_determinant
        _fill_gaps(x, gaps, theta[j, -1], precision, unknown, filled, work.packs[0, 0])
        squared_distances(filled, work.factors[j], work.shares[j])
        unknown[-1, -1] = summary[j][COUNT]
    share_block(work.shares, weights, offsets, observed, model.tail, summary)
    for j in range(k):
        sums, unknown = summary[j], work.matrices[SPARE_MATRICES + k + j]
        add_scatter(work.packs[2 + j, :n_packs], work.shares[j], theta[j, -1], work.packs, sums)
        count = sums[COUNT] - unknown[-1, -1]
        for u in range(len(gaps)):
            row = slabs.row_of(unknown, u)
            for v in range(u - row, u + 1):
                sums[slabs.row_of(sums, gaps[u]), gaps[v]] += count * unknown[row, v]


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
    pulls: Floats,
) -> None:
    n_packs, d = x.shape[:2]
    for p in range(n_packs):
        for a in range(d):
            store(filled, (p, a), load(x, (p, a)))
        for a in gaps:
            store(filled, (p, a), spread(mean[a]))
        if len(precision) > 2:
            for u in range(len(gaps)):
                pull = spread(0.0)
                for a in range(d):
                    pull += precision[gaps[u], a] * (load(filled, (p, a)) - mean[a])
                store(pulls, u, pull)
            for u in range(len(gaps)):
                value = spread(mean[gaps[u]])
                for v in range(len(gaps)):
                    value -= unknown[u, v] * load(pulls, v)
                store(filled, (p, gaps[u]), value)
