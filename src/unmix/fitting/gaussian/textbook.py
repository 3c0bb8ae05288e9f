"""Textbook EM from one start: the same optimiser, with acceleration off."""

import math

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.climb import climb
from unmix.engine.optimiser import NEVER, Goal
from unmix.engine.problem import Problem
from unmix.engine.summaries import InMemory
from unmix.errors import InputError
from unmix.families.gaussian.model import Gaussians
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.solve import Solution, build_candidate, check_distinct
from unmix.fitting.gaussian.standard import Standard
from unmix.fitting.problems import whole_sample
from unmix.numerics.arrays import Floats

_TEXTBOOK = Goal(tolerance=1e-4, patience=3, max_passes=100_000, acceleration=NEVER)


def solve_by_textbook_em(
    data: Observations, request: Request, rng: np.random.Generator
) -> tuple[Solution, tuple[float, ...]]:
    """Return where EM ends, and the log-likelihood at the start and after each step."""
    if request.counts is None or len(request.counts) > 1 or len(request.starts) > 1:
        raise InputError("method='em' runs from one start, so needs one number of components.")
    k, standard = request.counts[0], Standard.of(data)
    check_distinct(data, k, k)
    candidate = build_candidate(standard, request, k, *request.structures[-1])
    model, chunk = candidate.model, standard.pack(data)
    assert isinstance(model, Gaussians)
    start = candidate.starts[0] if candidate.starts else _random_start(standard, model, rng)
    trace: list[float] = []
    for candidate.model in (model, model._replace(bounded=True)):
        trace.clear()
        if top := climb(InMemory([chunk]), candidate.model, start, _TEXTBOOK, on_pass=trace.append):
            break
    else:
        raise InputError("From this start, EM emptied a component. Try another rng or init.")
    candidate.maxima, candidate.finished = [top], True
    problem = Problem(whole_sample(chunk), None, len(data.points), data.total_weight)
    candidate.penalty = problem.penalty(model)
    solution = Solution(standard, problem, [candidate], candidate)
    return solution, tuple(loglik + standard.loglik_shift for loglik in trace)


def _random_start(standard: Standard, model: Gaussians, rng: np.random.Generator) -> Floats:
    """Equal weights, distinct rows as means, and the data's own spread."""
    k, d = model.n_components, model.n_columns
    rows = np.unique(
        np.nan_to_num(standard.scale.standardise(standard.observations.points)), axis=0
    )
    weights = np.full(k, 1 / (k + math.isfinite(model.background)))
    return model.join(weights, rng.choice(rows, k, replace=False), np.tile(np.eye(d), (k, 1, 1)))
