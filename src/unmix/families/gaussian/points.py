"""Scores and sums of rows that were observed exactly."""

from typing import NamedTuple

from unmix.families.gaussian.model import Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import add_scatter, close_up, squared_distances
from unmix.numerics.kernel import inner
from unmix.numerics.student import apply_discounts, apply_tails

# In so many columns, most rows belong wholly to one component. Their sums then cost more than
# sorting them out, if they are correlated or the components are many.
_MANY_COLUMNS, _MANY_COMPONENTS = 16, 12


class Exact(NamedTuple):
    x: Floats  # (packs, d, LANES)


@inner
def score_block(
    rows: Exact,
    start: int,
    stop: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    k, d = len(theta), theta.shape[2] - 1
    for j in range(k):
        squared_distances(rows.x[start:stop], work.factors[j], work.scores[j])
        apply_tails(work.scores[j], work.scores[k + 1 + j], stop - start, d, model.degrees)
    return stop, 1.0


@inner
def add_block_sums(
    rows: Exact,
    start: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    k, d, block = len(theta), theta.shape[2] - 1, rows.x[start : start + len(weights)]
    for j in range(k):
        responsibilities, n_packs = work.scores[j], len(block)
        apply_discounts(responsibilities, work.scores[k + 1 + j], n_packs, model.degrees)
        if d >= _MANY_COLUMNS and (theta.shape[1] > 2 or k >= _MANY_COMPONENTS):
            n_packs = close_up(block, d, responsibilities, work.packs[2])
        if n_packs == len(block):
            add_scatter(block, responsibilities, theta[j, -1], work.packs, summary[j])
        elif n_packs:
            closed = work.packs[2, :n_packs]
            add_scatter(closed, responsibilities, theta[j, -1], work.packs, summary[j])
