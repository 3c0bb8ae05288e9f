"""Notice a column of many evenly spaced groups, such as a ladder of counts or masses.

They look like a few wide groups until nearly each has a component, so BIC rises before it falls,
and a choice that adds one component at a time stops short.
"""

import numpy as np

from unmix.distributions.mixture import Mixture
from unmix.engine.finish import polish
from unmix.engine.lanes import converge
from unmix.engine.optimiser import NEVER, Goal
from unmix.engine.problem import Problem
from unmix.fitting.candidates import Candidate
from unmix.fitting.gaussian.standard import Standard

_LEAST_COMPONENTS = 4  # that a comb is taken for
_SIZES = (24, 36, 54, 80)
_ROWS_EACH = 10
_BRIEFLY = Goal(tolerance=0.5, patience=1, max_passes=6, acceleration=NEVER)


def find_comb(standard: Standard, problem: Problem, best: Candidate) -> Mixture | None:
    """A mixture of many narrow components with a lower BIC than the best, if there is one."""
    data, k = standard.observations, best.model.n_components
    if data.points.shape[1] > 1 or k < _LEAST_COMPONENTS:
        return None
    order = np.argsort(values := problem.sample.rows.x.ravel())
    shares = np.cumsum(problem.sample.weights.ravel()[order]) / problem.sample.weights.sum()
    comb, lowest_bic = None, best.bic
    for size in (size for size in _SIZES if k < size <= problem.total_weight / _ROWS_EACH):
        model = standard.model(size, "EII")._replace(bounded=True)
        means = values[order[shares.searchsorted((np.arange(size) + 0.5) / size)]]
        variances = np.full((size, 1, 1), (np.ptp(means) / (4 * size)) ** 2)
        start = model.join(np.full(size, 1 / size), means[:, None], variances)
        bar = (problem.penalty(model) - lowest_bic) / 2
        found = converge(problem.sample, model, [start], _BRIEFLY).pool.maxima()
        # A sample in groups flatters narrow components, so all the rows must agree.
        top = polish(problem, model, found[0], bar) if found and found[0].loglik > bar else None
        if top and top.loglik > bar:
            density = standard.to_density(model, top.theta)
            comb = Mixture(density.weights, density.means, density.covariances)
            lowest_bic = problem.penalty(model) - 2 * top.loglik
    return comb
