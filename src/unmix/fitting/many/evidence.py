"""A series' evidence for a second group: the lowest BIC of one component, less that of several."""

import math
from contextlib import suppress

import numpy as np

from unmix.engine.criteria import caution
from unmix.errors import InputError
from unmix.fitting.search import search
from unmix.fitting.solution import Solution, solution_of
from unmix.numerics.arrays import Floats


def evidence_of(solution: Solution) -> float:
    """Return a single fit's, from its selection. One component is fitted if it was not among it."""
    one, several = (
        [own.bic for own in solution.scores if (own.n_components > 1) == is_several]
        for is_several in (False, True)
    )
    if not one and solution.data is not None:
        request = solution.request.narrowed(1, solution.request.family.variants[0])
        with suppress(InputError):
            one = [solution_of(search(solution.data, request, np.random.default_rng(0))).bic]
    lead = float(np.fmin.reduce([math.nan, *one]) - np.fmin.reduce([math.nan, *several]))
    # Components that only mend one group's shape are no evidence of another.
    return min(lead, 0.0) if solution.model.n_components == 1 else lead


def evidence_among(bics: dict[int, Floats], totals: Floats) -> Floats:
    """Return that of many series, from each count's BICs, which include the caution."""
    plain = {
        k: np.where(np.isinf(own), np.nan, own - caution(k, totals)) for k, own in bics.items()
    }
    several = [np.full(len(totals), np.nan), *(own for k, own in plain.items() if k > 1)]
    return plain[1] - np.fmin.reduce(several)
