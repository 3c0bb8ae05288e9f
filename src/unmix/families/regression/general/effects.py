"""Scores and sums of 16 subjects at a time, under Gaussian laws with any random effects.

A subject's rows have the covariance V = Z L L' Z' + sigma² I, where Z holds the terms that vary.
With R R' = I + L' Z' Z L / sigma², each column u of the rows is reduced to q numbers,
w(u) = R⁻¹ L' Z' u / sigma², and then u' V⁻¹ v = u' v / sigma² - w(u)' w(v). So the work on a
subject grows only in proportion to its rows.
"""

import math

from unmix.families.regression.general.model import (
    CROSSED,
    EFFECT_SLOPES,
    ROOT,
    SHAPE_CURVATURES,
    SHAPE_SLOPES,
    WHITENED,
    Laws,
    first_effect,
)
from unmix.families.regression.general.packing import EFFECTS, PRESENT
from unmix.families.regression.general.products import RESIDUALS, WEIGHTS, add_products
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK, linear
from unmix.numerics.elementary import log
from unmix.numerics.kernel import inline, inner
from unmix.numerics.packs import Pack, add_lanes, broadcast, load, square_root, store


@inner
def score_subjects(x: Floats, place: int, model: Laws, theta: Floats, work: Workspace) -> None:
    """Write the scores of the subjects whose visits these are, at their place in the block."""
    p, n_rows = model.n_predictors, _count_rows(x, model.n_predictors)
    _cross(x, model, p + 1, work)
    for j in range(len(theta)):
        line, squares = theta[j, 0], broadcast(0.0)
        for visit in range(len(x)):
            squares += _residual(x, visit, model, line) ** 2
        variance = line[p + 1] ** 2
        score = squares * (1 / variance) + n_rows * math.log(2 * math.pi * variance)
        if model.n_effects:
            _whiten(x, model, line, p, work)
            determinant = broadcast(1.0)
            for a in range(model.n_effects):
                determinant *= load(work.packs, (ROOT, a, a))
            score += 2.0 * log(determinant) - _explained(model, work, p, p)
        store(work.scores, (j, place), score)


@inner
def add_subject_sums(
    x: Floats, place: int, model: Laws, theta: Floats, summary: Floats, work: Workspace
) -> None:
    """Add those subjects to every law's sums, given their responsibilities."""
    p, block = model.n_predictors, work.scores[len(theta) + 1 :]
    n_rows = _count_rows(x, p)
    _cross(x, model, 0, work)
    for j in range(len(theta)):
        line, sums, share = theta[j, 0], summary[j], load(work.scores, (j, place))
        sigma, squares_before = line[p + 1], sums[p, p]
        weight = share * sigma**-2
        for start in range(0, len(x), BLOCK):
            own = x[start : start + BLOCK]
            for visit in range(len(own)):
                store(block, (RESIDUALS, visit), _residual(own, visit, model, line))
                store(block, (WEIGHTS, visit), weight * load(own, (visit, p + PRESENT)))
            add_products(own, model, summary, j, work)
        by_effects = 0.0
        if model.n_effects:
            _whiten(x, model, line, 0, work)
            by_effects = _add_effects(model, line, work.scores[j, place:], sums, work)
        # Scaling sigma and L together has the slope r' V⁻¹ r - n, and L's part of that is known.
        count = add_lanes(share * n_rows)
        slope = sums[p, p] - squares_before - count - by_effects
        sums[p + SHAPE_SLOPES, 0] += slope / sigma
        sums[p + SHAPE_CURVATURES, 0] += (2 * count + 0.5 * slope) / sigma**2


@inner
def _add_effects(model: Laws, line: Floats, shares: Floats, sums: Floats, work: Workspace) -> float:
    """Correct the products for the random effects, and add their own slopes.

    Returns the slope of the log-likelihood in the logarithm of L's scale.
    """
    p, q, share = model.n_predictors, model.n_effects, load(shares, 0)
    for u in range(p + 2):
        for v in range(u + 1):
            sums[u, v] -= add_lanes(share * _explained(model, work, u, v))
    precision, root, by_scale = line[p + 1] ** -2, line[first_effect(model) :], 0.0
    for a in range(q):
        score = _product(model, work, precision, a, p)
        for b in range(q):
            square = score * _product(model, work, precision, b, p)
            slope = add_lanes(
                share * (square - _product(model, work, precision, a, p + EFFECTS + b))
            )
            sums[p + EFFECT_SLOPES + a, b] += slope
            by_scale += slope * matrices.dot(root[a * q : (a + 1) * q], root[b * q :])
    return by_scale


@inline
def _count_rows(x: Floats, p: int) -> Pack:
    count = broadcast(0.0)
    for visit in range(len(x)):
        count += load(x, (visit, p + PRESENT))
    return count


@inline
def _residual(x: Floats, visit: int, model: Laws, line: Floats) -> Pack:
    p = model.n_predictors
    eta = linear(x, visit, 0, p, line) + load(x, (visit, p + EFFECTS + model.n_effects))
    return (load(x, (visit, p)) - eta) * load(x, (visit, p + PRESENT))


@inline
def _explained(model: Laws, work: Workspace, u: int, v: int) -> Pack:
    """Return w(u)' w(v), where the response's column stands for the residual."""
    total = broadcast(0.0)
    for a in range(model.n_effects):
        total += load(work.packs, (WHITENED, a, u)) * load(work.packs, (WHITENED, a, v))
    return total


@inline
def _product(model: Laws, work: Workspace, precision: float, a: int, u: int) -> Pack:
    """Return z' V⁻¹ u, for the term z of random effect a."""
    explained = _explained(model, work, model.n_predictors + EFFECTS + a, u)
    return precision * load(work.packs, (CROSSED, a, u)) - explained


@inner
def _cross(x: Floats, model: Laws, first: int, work: Workspace) -> None:
    """Write Z' u for the columns from `first` to the last of Z."""
    effects = model.n_predictors + EFFECTS
    for a in range(model.n_effects):
        for u in range(first, effects + model.n_effects):
            total = broadcast(0.0)
            for visit in range(len(x)):
                total += load(x, (visit, effects + a)) * load(x, (visit, u))
            store(work.packs, (CROSSED, a, u), total)


@inner
def _whiten(x: Floats, model: Laws, line: Floats, first: int, work: Workspace) -> None:
    """Write Z' r and R for one law, and w(u) for the columns from `first` on."""
    p, q, factor = model.n_predictors, model.n_effects, line[first_effect(model) :]
    crossed, whitened, root = work.packs[CROSSED], work.packs[WHITENED], work.packs[ROOT]
    effects, precision = p + EFFECTS, line[p + 1] ** -2
    for a in range(q):
        store(crossed, (a, p), broadcast(0.0))
    for visit in range(len(x)):
        residual = _residual(x, visit, model, line)
        for a in range(q):
            store(crossed, (a, p), load(crossed, (a, p)) + residual * load(x, (visit, effects + a)))
    for a in range(q):
        for u in range(first, effects + q):
            total = broadcast(0.0)
            for b in range(q):
                total += factor[b * q + a] * load(crossed, (b, u))
            store(whitened, (a, u), precision * total)
        for b in range(a + 1):  # this row of R, by Cholesky's method
            entry = broadcast(1.0 if a == b else 0.0)
            for c in range(q):
                entry += load(whitened, (a, effects + c)) * factor[c * q + b]
            for c in range(b):
                entry -= load(root, (a, c)) * load(root, (b, c))
            store(root, (a, b), square_root(entry) if a == b else entry / load(root, (b, b)))
        reciprocal = 1.0 / load(root, (a, a))
        for u in range(first, effects + q):
            total = load(whitened, (a, u))
            for b in range(a):
                total -= load(root, (a, b)) * load(whitened, (b, u))
            store(whitened, (a, u), total * reciprocal)
