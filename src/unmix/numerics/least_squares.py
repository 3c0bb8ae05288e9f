"""Least squares from sums of products of (predictors, residual, 1)."""

import math

import numpy as np

from unmix.numerics import matrices
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.kernel import inline, inner

# It damps the step and not the coefficients, so it moves no maximum. A coefficient that the rows
# leave open (a category that a component lacks) stays where it is.
DAMPING = 1e-12


@inline
def residual_product(sums: Floats, p: int, a: int) -> float:
    """Return the sum of the residual times predictor a, where predictor p is the constant."""
    return sums[p, a] if a < p else sums[p + 1, p]


@inner
def solve_step(sums: Floats, p: int, fixed: Floats, root: Floats, step: Floats) -> float:
    """Write the best change to p slopes and an intercept. Return the fall in squared residuals.

    A coefficient moves only if its place in `fixed` is NaN.
    """
    for a in range(p + 1):
        row, is_free = (a if a < p else p + 1), math.isnan(fixed[a])
        for b in range(a):
            root[a, b] = sums[row, b] if is_free and math.isnan(fixed[b]) else 0.0
        root[a, a] = sums[row, row] + DAMPING * (sums[row, row] + 1e-6 * sums[p + 1, p + 1])
        step[a] = residual_product(sums, p, a) if is_free else 0.0
    if math.isnan(matrices.cholesky(root, root, p + 1)):
        return math.nan
    fall = 0.0
    for a in range(p + 1):
        step[a] = (step[a] - matrices.dot(root[a, :a], step)) / root[a, a]
        fall += step[a] * step[a]
    for a in range(p, -1, -1):
        step[a] /= root[a, a]
        matrices.add_multiple(step[:a], -step[a], root[a])
    return fall


def regression_cost(n_rows: int, size: int) -> float:
    """Return roughly the nanoseconds to sum and solve one regression with `size` coefficients."""
    return n_rows * (0.7 + 0.1 * size + 0.02 * size**2) + 150 + size**2 * (3 + 0.05 * size)


def residual_products(sums: Floats, p: int) -> Floats:
    """Return every `residual_product` of a stack of sums, of shape (k, p + 1)."""
    return np.column_stack([sums[:, p, :p], sums[:, p + 1, p]])


def whitened_directions(moments: Floats, is_free: Bools) -> Floats:
    """Return, as columns, moves of the free coefficients that change predictions independently.

    Along them, nearly dependent predictors cost no digits.
    """
    own = moments[is_free][:, is_free]
    whitener = np.linalg.inv(np.linalg.cholesky(own + DAMPING * np.eye(len(own))))
    return np.eye(len(moments))[:, is_free] @ whitener.T


def weighted_least_squares(design: Floats, y: Floats, weights: Floats) -> Floats:
    """Return weighted least-squares coefficients, quickly, whatever the design's rank."""
    weighted = design.T * weights
    gram = weighted @ design
    return np.linalg.solve(gram + 1e-10 * weights.sum() * np.eye(len(gram)), weighted @ y)
