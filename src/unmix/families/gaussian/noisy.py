"""Scores and sums of values with stated errors: extreme deconvolution (Bovy et al., 2011).

A component's covariance in theta is that of values with the least error in the data, and a row
holds only its excess over that. EM then keeps its pace even as a group's own spread goes to zero.
With T the covariance plus a row's excess, and u the inverse of T times its residual, the row's
expected sums are C u and C + C (u u' - inverse(T)) C, where C is the covariance.
"""

from typing import NamedTuple

from unmix.families.gaussian import covariances
from unmix.families.gaussian.model import Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import block_total
from unmix.numerics.elementary import log
from unmix.numerics.kernel import inner
from unmix.numerics.packs import Pack, add_lanes, broadcast, load, store


class Noisy(NamedTuple):
    x: Floats  # (packs, 2 d + 1, LANES): values, excess variances, and a constant for the score


@inner
def score_block(
    rows: Noisy,
    start: int,
    stop: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    d, swept, solved = theta.shape[2] - 1, work.packs[0], work.packs[1, 0]
    for j in range(len(theta)):
        # The offset has the covariance's own determinant, where each row needs that of its T.
        work.offsets[1, j] += 0.5 * covariances.factorise(theta[j], work.matrices[0])
        for p in range(start, stop):
            score = _sweep(rows.x[p], theta[j], swept, solved)
            store(work.scores, (j, p - start), score + load(rows.x, (p, 2 * d)))
    return stop, 1.0


@inner
def add_block_sums(
    rows: Noisy,
    start: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    d, swept, solved, slopes = theta.shape[2] - 1, work.packs[0], work.packs[1, 0], work.matrices[0]
    for j in range(len(theta)):
        matrices.fill(slopes, 0.0)
        for p in range(len(weights)):
            _sweep(rows.x[start + p], theta[j], swept, solved)
            share = load(work.scores, (j, p))
            for a in range(d):
                row, weighted = covariances.row_of(slopes, a), share * load(solved, a)
                slopes[-1, a] += add_lanes(weighted)
                for b in range(a - row, a + 1):
                    entry = weighted * load(solved, b) + share * load(swept, (row, b))
                    slopes[row, b] += add_lanes(entry)
        count = block_total(work.scores[j], len(weights))
        _add_expected(theta[j], slopes, count, summary[j], work.matrices[1:])


@inner
def _add_expected(
    component: Floats, slopes: Floats, count: float, sums: Floats, spare: Floats
) -> None:
    """Add the expected sums, given the totals of u and of u u' - inverse(T) in `slopes`."""
    d, shift = component.shape[1] - 1, spare[1, -1]
    covariances.multiply(component, slopes[-1], shift)
    for a in range(d):
        sums[-1, a] += shift[a]
    sums[-1, d] += count
    if len(component) > 2:
        matrices.copy(component, spare[0])
        matrices.mirror(spare[0], d)
        matrices.sandwich(spare[0], slopes, spare[1], d)
    else:
        for a in range(d):
            slopes[0, a] *= component[0, a] ** 2
    covariances.blend(slopes, 1.0, component, count)
    covariances.blend(sums, 1.0, slopes, 1.0)


@inner
def _sweep(x: Floats, component: Floats, swept: Floats, solved: Floats) -> Pack:
    """Return a pack's squared distances plus log det T. Write -inverse(T) to `swept`, and u."""
    d = component.shape[1] - 1
    for a in range(d):
        row = covariances.row_of(component, a)
        for b in range(a - row, a):
            store(swept, (row, b), broadcast(component[row, b]))
        store(swept, (row, a), component[row, a] + load(x, d + a))
        store(solved, a, load(x, a) - component[-1, a])
    score = broadcast(0.0)
    for c in range(d):
        row = covariances.row_of(component, c)
        pivot, residual = load(swept, (row, c)), load(solved, c)
        inverse = 1.0 / pivot
        score += residual * residual * inverse + log(pivot)
        if len(component) > 2:
            _eliminate(swept, solved, c, d, inverse)
        store(solved, c, residual * inverse)
        store(swept, (row, c), 0.0 - inverse)
    return score


@inner
def _eliminate(swept: Floats, solved: Floats, c: int, d: int, inverse: Pack) -> None:
    """Take column c out of the others, in a lower triangle: a step of the sweep operator."""
    for a in range(d - 1, -1, -1):  # upwards, since a row needs column c of those above it unscaled
        if a != c:
            slope = load(swept, (max(a, c), min(a, c))) * inverse
            store(solved, a, load(solved, a) - slope * load(solved, c))
            for b in range(a + 1):
                if b != c:
                    shared = slope * load(swept, (max(b, c), min(b, c)))
                    store(swept, (a, b), load(swept, (a, b)) - shared)
            store(swept, (max(a, c), min(a, c)), slope)
