"""Class enumeration: each number of components searched in full, and tested against one fewer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.candidates import BOUNDARY
from unmix.fitting.scores import Score
from unmix.fitting.search import search
from unmix.fitting.solution import NOT_IDENTIFIED, Solution, solution_of
from unmix.inference.hypotheses import hypotheses_of
from unmix.inference.likelihood_ratio import default_starts, run_test


class Enumerated(NamedTuple):
    score: Score
    statistic: float  # twice the gain in log-likelihood over one component fewer
    p_value: float


def enumerate_counts(
    fit: Solution, data: Observations, most: int, n_replicates: int, rng: np.random.Generator
) -> Iterator[Enumerated]:
    """Yield a row for each number of components up to `most`, with the fit's kind of model.

    A model that is not identified, or has no admissible maximum, is not tested.
    """
    fit.request.family.check_room(data, replace(fit.request, counts=(most,)), most, most)
    fewer: Solution | None = None
    for count in range(1, most + 1):
        starts = (fit.model,) if count == fit.model.n_components else ()
        found = solution_of(search(data, replace(fit.request, counts=(count,), starts=starts), rng))
        statistic = p_value = math.nan
        if fewer:
            statistic = max(2 * (found.loglik - fewer.loglik), 0.0)
        if fewer and n_replicates and found.status not in (NOT_IDENTIFIED, BOUNDARY):
            p_value = _p_value(fewer, data, n_replicates, rng)
        yield Enumerated(found.scores[0], statistic, p_value)
        fewer = found


def _p_value(null: Solution, data: Observations, count: int, rng: np.random.Generator) -> float:
    hypotheses = hypotheses_of(null.request, null.model, data, null.model.n_components + 1, {})
    test = run_test(hypotheses, count, default_starts(hypotheses.alternative), rng, None)
    return (1 + test.n_as_large) / (1 + count)
