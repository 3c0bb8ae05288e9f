"""The E-step for rows that were observed exactly."""

from typing import NamedTuple

from unmix.families.gaussian.model import Gaussians
from unmix.families.layout import BLOCK, Workspace
from unmix.families.scatter import add_scatter, close_up
from unmix.families.shares import share_block
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.packs import load, spread, store

# With so many correlated columns, most rows belong wholly to one component, and their products
# cost more than sorting them out.
_WORTH_CLOSING_UP = 16


class Exact(NamedTuple):
    x: Floats  # (packs, d, LANES)


@inner
def summarise(
    rows: Exact, weights: Floats, model: Gaussians, theta: Floats, summary: Floats, work: Workspace
) -> None:
    d = rows.x.shape[1]
    for start in range(0, len(weights), BLOCK):
        block_weights = weights[start : start + BLOCK]
        block = rows.x[start : start + len(block_weights)]
        for j in range(len(theta)):
            squared_distances(block, work.factors[j], work.shares[j])
        share_block(work.shares, block_weights, work.offsets[0], d, model.tail, summary)
        for j in range(len(theta)):
            n_packs = len(block)
            if theta.shape[1] > _WORTH_CLOSING_UP:
                n_packs = close_up(block, work.shares[j], work.packs[2])
            if n_packs == len(block):
                add_scatter(block, work.shares[j], theta[j, -1], work.packs, summary[j])
            elif n_packs:
                closed = work.packs[2, :n_packs]
                add_scatter(closed, work.shares[j], theta[j, -1], work.packs, summary[j])


@inner
def squared_distances(x: Floats, factor: Floats, out: Floats) -> None:
    """Mahalanobis distances. `factor` holds a whitener W, then a row of -W @ mean."""
    n_packs, d = x.shape[:2]
    if len(factor) == 2:
        for p in range(n_packs):
            total = spread(0.0)
            for a in range(d):
                z = factor[1, a] + factor[0, a] * load(x, (p, a))
                total += z * z
            store(out, p, total)
        return
    # Four outputs at a time keep the multipliers busy; the first few columns go singly.
    d = len(factor) - 1  # x may be padded
    singles = d % 4
    for p in range(n_packs):
        total = spread(0.0)
        for a in range(singles):
            z = spread(factor[d, a])
            for b in range(a + 1):
                z += factor[a, b] * load(x, (p, b))
            total += z * z
        for a in range(singles, d, 4):
            z0, z1 = spread(factor[d, a]), spread(factor[d, a + 1])
            z2, z3 = spread(factor[d, a + 2]), spread(factor[d, a + 3])
            for b in range(a + 4):
                column = load(x, (p, b))
                z0 += factor[a, b] * column
                z1 += factor[a + 1, b] * column
                z2 += factor[a + 2, b] * column
                z3 += factor[a + 3, b] * column
            total += (z0 * z0 + z1 * z1) + (z2 * z2 + z3 * z3)
        store(out, p, total)
