"""What the search of Gaussians can miss, and how each is found after a selection.

`benchmarks/ablation.py` measures what each is worth.
"""

from typing import NamedTuple

import numpy as np

from unmix.engine.candidates import Candidate
from unmix.engine.finish import finish, polish
from unmix.engine.layout import weights_of
from unmix.engine.optimiser import NEVER, Goal
from unmix.engine.presets import CONVERGED_GAP
from unmix.engine.problem import Problem
from unmix.engine.runs import converge
from unmix.families.admissibility import FEW_ROWS_PER_COEFFICIENT
from unmix.families.gaussian.model import VARYING, Gaussians, split
from unmix.mixing.constant import ConstantWeights
from unmix.numerics.arrays import Floats

_CORE_VARIANCE = 0.4  # of the whole component's
_LEAST_RUNGS, _LADDER_SIZES, _ROWS_A_RUNG = 4, (24, 36, 54, 80), 10
_LEAST_ALONG = 0.9  # of the variance between components, for them to lie in a line
_BRIEFLY = Goal(tolerance=0.5, patience=1, max_passes=6, acceleration=NEVER)


class _Line(NamedTuple):
    """The line through components' means, in units of their pooled sd along it."""

    centre: Floats
    step: Floats  # one unit along it
    reading: Floats  # whose product with a row gives its place
    pooled: Floats  # the components' average covariance


def release_foreign_rows(problem: Problem, best: Candidate) -> None:
    """Climb again with the small components narrow and uncorrelated. Keep a gain, in place.

    With few rows for its columns, a covariance can stretch to any row, which then seems to belong.
    That is a maximum too, and no move between components leads out of it.
    """
    model, gaussians, top = best.model, best.model.components, best.maxima[0]
    counts = weights_of(top.theta) * problem.total_weight
    is_few = counts < 2 * FEW_ROWS_PER_COEFFICIENT * (gaussians.n_columns + 1)  # with foreign rows
    has_own_axes = gaussians.structure.orientation == VARYING
    if not has_own_axes or model.bounded or is_few.all() or not is_few.any():
        return
    cores = gaussians.convert(gaussians.uncorrelated().convert(top.theta))
    cores[:, :-1] *= _CORE_VARIANCE
    start = top._replace(theta=np.where(is_few[:, None, None], cores, top.theta))
    # Not by way of a sample, where one foreign row can outweigh the whole component.
    if problem.whole:
        again = polish(problem, model, start, top.loglik)
    else:
        again = next(iter(finish(problem, model, [start])), None)
    if again and again.loglik > top.loglik + CONVERGED_GAP:
        best.maxima = [again, *best.maxima]


def find_ladder(tied: Gaussians, problem: Problem, best: Candidate) -> Floats | None:
    """Return the theta of many narrow components along one line, if it beats the best in BIC.

    Many evenly spaced groups look like a few wide ones until nearly each has a component, so BIC
    rises before it falls, and a choice that adds one component at a time stops short.
    """
    if best.model.n_components < _LEAST_RUNGS or not (line := _line_of(best.maxima[0].theta)):
        return None
    x, weights = problem.sample.rows.x[:, : tied.n_columns], problem.sample.weights.ravel()
    values = (line.reading @ x).ravel() - line.reading @ line.centre
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    ladder, lowest_bic = None, best.bic
    for size in _LADDER_SIZES:
        if not best.model.n_components < size <= problem.total_weight / _ROWS_A_RUNG:
            continue
        model = ConstantWeights(tied._replace(n_components=size), bounded=True)
        rungs = values[order[shares.searchsorted((np.arange(size) + 0.5) / size)]]
        narrowing = 1 - (np.ptp(rungs) / (4 * size)) ** 2
        covariances = np.tile(
            line.pooled - narrowing * np.outer(line.step, line.step), (size, 1, 1)
        )
        start = tied.join(1 / size, line.centre + np.outer(rungs, line.step), covariances)
        bar = (problem.penalty(model) - lowest_bic) / 2
        found = converge(problem.sample, model, [start], _BRIEFLY)
        # A sample in fine groups favours narrow components, so all the rows must agree.
        top = polish(problem, model, found[0], bar) if found and found[0].loglik > bar else None
        if top and top.loglik > bar:
            ladder, lowest_bic = top.theta, problem.penalty(model) - 2 * top.loglik
    return ladder


def _line_of(theta: Floats) -> _Line | None:
    """Return Fisher's first discriminant, if the means hardly differ in any other direction."""
    weights, means, covariances = split(theta)
    centre, pooled = (np.average(own, axis=0, weights=weights) for own in (means, covariances))
    variances, directions = np.linalg.eigh(pooled)
    root = directions * np.sqrt(np.maximum(variances, 1e-15 * variances[-1]))
    whitened = np.linalg.solve(root, (means - centre).T) * np.sqrt(weights)
    axes, lengths, _ = np.linalg.svd(whitened, full_matrices=False)
    if lengths[0] ** 2 <= _LEAST_ALONG * (lengths @ lengths):
        return None
    return _Line(centre, root @ axes[:, 0], np.linalg.solve(root.T, axes[:, 0]), pooled)
