"""Least squares for several lines at once, some of whose coefficients are common to all.

Each line's own coefficients are eliminated from its sums. What remains of those is pooled to give
the shared ones, and the own follow from them.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.layout import WEIGHT
from unmix.numerics import matrices
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.kernel import inline, inner
from unmix.numerics.least_squares import DAMPING, residual_product, whitened_directions


class Sharing(NamedTuple):
    order: Ints  # of the p slopes and the intercept: each line's own, and then the shared
    n_own: int


def sharing_of(p: int, shared: Collection[int]) -> Sharing:
    own = [a for a in range(p + 1) if a not in shared]
    return Sharing(np.array([*own, *sorted(shared)], dtype=np.int64), len(own))


def count_coefficients(is_free: Bools, sharing: Sharing) -> int:
    """Return how many are estimated, given which are free in each line, (k, p + 1 or more)."""
    own, shared = np.split(sharing.order, [sharing.n_own])
    return int(is_free[:, own].sum() + is_free[:, shared].any(axis=0).sum())


def tied_directions(moments: Floats, is_free: Bools, sharing: Sharing, scales: Floats) -> Any:
    """Return the sparse matrix from free coordinates to the changes in k lines, flat.

    `is_free` has a row for each line, and a step of 1 moves its predictions by about its scale.
    """
    from scipy import sparse

    is_shared = np.isin(np.arange(len(moments)), sharing.order[sharing.n_own :])
    own = [
        whitened_directions(moments, free & ~is_shared) * scale
        for free, scale in zip(is_free, scales, strict=True)
    ]
    common = whitened_directions(moments, is_free.any(axis=0) & is_shared) * scales.min()
    tied = np.tile(common, (len(own), 1)) * is_free.reshape(-1, 1)
    return sparse.hstack([sparse.block_diag(own), sparse.csr_matrix(tied)], format="csr")


@inner
def pool(theta: Floats, fixed: Floats, place: int) -> None:
    """Give each line's parameter at this place, where it is free, their weighted average."""
    total = weight = 0.0
    for j in range(len(theta)):
        if math.isnan(fixed[j, 0, place]):
            total += theta[j][WEIGHT] * theta[j, 0, place]
            weight += theta[j][WEIGHT]
    for j in range(len(theta)):
        if math.isnan(fixed[j, 0, place]):
            theta[j, 0, place] = total / weight


@inner
def solve_steps(
    sums: Floats, fixed: Floats, sharing: Sharing, scales: Floats, roots: Floats, steps: Floats
) -> bool:
    """Write every line's best change, as `solve_step` does for one. Return whether there is one.

    `fixed` and `steps` are like theta, and each line's sums count by its scale. `roots` is room
    for a matrix of (p + 2, p + 2) for each line, and one more.
    """
    k, size, n_own = len(steps), len(sharing.order), sharing.n_own
    pooled = roots[k]
    matrices.fill(pooled, 0.0)
    for j in range(k):
        _arrange(sums[j], fixed[j, 0], sharing.order, roots[j])
        if not _eliminate(roots[j], 0, n_own, size):
            return False
        for a in range(n_own, size + 1):
            matrices.add_multiple(pooled[a, n_own : a + 1], scales[j], roots[j, a, n_own:])
    if not _eliminate(pooled, n_own, size, size):
        return False
    _substitute(pooled, n_own, size, size)
    for j in range(k):
        solution = roots[j, size]
        matrices.copy(pooled[size, n_own:size], solution[n_own:size])
        _substitute(roots[j], 0, n_own, size)
        for a, place in enumerate(sharing.order):
            steps[j, 0, place] = solution[a] if math.isnan(fixed[j, 0, place]) else 0.0
    return True


@inner
def squared_change(sums: Floats, p: int, step: Floats) -> float:
    """Return the weighted sum of the squared changes that a step makes to the predictions."""
    total = 0.0
    for a in range(p + 1):
        row = sums[a if a < p else p + 1]
        total += step[a] * (2 * matrices.dot(row[:a], step) + _product(sums, p, a, a) * step[a])
    return total


@inline
def _product(sums: Floats, p: int, a: int, b: int) -> float:
    """Return the sum of predictor a times predictor b, where predictor p is the constant."""
    return sums[max(a, b) + (max(a, b) == p), min(a, b) + (min(a, b) == p)]


@inner
def _arrange(sums: Floats, fixed: Floats, order: Ints, root: Floats) -> None:
    """Write the normal equations in this order, as a lower triangle with their right side below."""
    p = len(order) - 1
    for a, row in enumerate(order):
        is_free = math.isnan(fixed[row])
        for b in range(a + 1):
            are_free = is_free and math.isnan(fixed[order[b]])
            root[a, b] = _product(sums, p, row, order[b]) if are_free else 0.0
        root[a, a] += DAMPING * (root[a, a] + 1e-6 * sums[p + 1, p + 1])
        root[p + 1, a] = residual_product(sums, p, row) if is_free else 0.0


@inner
def _eliminate(root: Floats, first: int, stop: int, size: int) -> bool:
    """Cholesky's steps for these columns, which leave the Schur complement in those after."""
    for a in range(first, size + 1):
        for b in range(first, min(a + 1, size)):
            entry = root[a, b] - matrices.dot(root[a, first : min(b, stop)], root[b, first:])
            if b == a < stop and not entry > 0:
                return False
            if b < stop:
                entry = math.sqrt(entry) if b == a else entry / root[b, b]
            root[a, b] = entry
    return True


@inner
def _substitute(root: Floats, first: int, stop: int, size: int) -> None:
    """Turn the right side into the solution in these columns, given that in those after."""
    solution = root[size]
    for a in range(size - 1, first - 1, -1):
        if a < stop:
            solution[a] /= root[a, a]
        matrices.add_multiple(solution[first : min(a, stop)], -solution[a], root[a, first:])
