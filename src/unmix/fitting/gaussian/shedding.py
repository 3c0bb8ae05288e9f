"""Free a small component of the foreign rows that it has bent to keep.

With few rows for its columns, a covariance can stretch to any one of them, which then seems to
belong. That is a maximum too, and no move between components leads out of it.
"""

import numpy as np

from unmix.engine.finish import CONVERGED_GAP, finish, polish
from unmix.engine.problem import Problem
from unmix.families.gaussian.model import VARYING, Gaussians
from unmix.families.rule import FEW_ROWS_PER_COEFFICIENT
from unmix.fitting.candidates import Candidate

_CORE_VARIANCE = 0.4  # of the whole component's


def shed(problem: Problem, best: Candidate) -> None:
    """Climb again with the small components narrow and uncorrelated. Keep a gain, in place."""
    model, top = best.model, best.maxima[0]
    assert isinstance(model, Gaussians)
    counts = top.theta[:, -1, -1] * problem.total_weight
    is_few = counts < 2 * FEW_ROWS_PER_COEFFICIENT * (model.n_columns + 1)  # foreign rows included
    if model.structure.orientation != VARYING or model.bounded or is_few.all() or not is_few.any():
        return
    cores = model.adopt(model.uncorrelated().adopt(top.theta))
    cores[:, :-1] *= _CORE_VARIANCE
    start = top._replace(theta=np.where(is_few[:, None, None], cores, top.theta))
    # Not by way of a sample, where one foreign row can outweigh the whole component.
    if problem.whole:
        again = polish(problem, model, start, top.loglik)
    else:
        again = next(iter(finish(problem, model, [start])), None)
    if again and again.loglik > top.loglik + CONVERGED_GAP:
        best.maxima = [again, *best.maxima]
