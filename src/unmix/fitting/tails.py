"""Estimate the degrees of freedom that Student t components share, by profile likelihood."""

import math
from typing import Any

from unmix.engine.finish import finish
from unmix.engine.lanes import converge
from unmix.engine.problem import Problem
from unmix.fitting.candidates import Candidate

LEAST_TAIL, MOST_TAIL = 1.0, 200.0
FIRST_TAIL = 4.0  # degrees of freedom that a search for Student t components runs at


def fit_tail(problem: Problem, candidate: Candidate) -> None:
    """Move a searched candidate, in place, to its most likely degrees of freedom."""
    from scipy.optimize import minimize_scalar

    model: Any = candidate.model
    start = candidate.maxima[0]

    def loss(log_tail: float) -> float:
        lane = converge(problem.sample, model._replace(tail=math.exp(log_tail)), [start.theta])
        return -max(float(lane.pool.logliks[0]), -1e30)

    bounds = math.log(LEAST_TAIL), math.log(MOST_TAIL)
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-3})
    tuned = model._replace(tail=math.exp(best.x))
    maxima = finish(problem, tuned, candidate.maxima)
    if maxima and maxima[0].loglik > start.loglik:
        candidate.model, candidate.maxima = tuned, maxima
