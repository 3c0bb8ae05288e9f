"""In coarsely rounded data, a real group can be narrower than the admissibility rule allows.

So a fit that is held on the rule's boundary competes too. It must win by more than the rounding
could explain, and its narrow components must have many rows: on a few, any gain is possible.
"""

from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import Scale, evenly_spaced, in_order
from unmix.engine.candidates import Candidate, best_of
from unmix.engine.layout import weights_of
from unmix.engine.problem import Problem
from unmix.engine.selection import boundary_rival
from unmix.families.admissibility import FEW_ROWS_PER_COEFFICIENT
from unmix.fitting.standard import Standard
from unmix.numerics.arrays import Bools

_COARSE_STEP, _VERY_COARSE_STEP = 0.005, 0.03  # of a column's spread
_LATTICE_GAIN = 0.0144  # a normal with an sd of half a step sums to 1.0144 over the steps
_ON_BOUNDARY = 1.01  # times a least count or variance


def are_coarse(scale: Scale) -> Bools:
    """Return which columns have steps so wide that a real group could be narrower than half one."""
    return scale.step > _COARSE_STEP * scale.spread


def lattice_margin(is_coarse: Bools, total_weight: Any) -> Any:
    """Return the most that such columns could lower the BIC of a fit on the boundary."""
    n_coarse, n_columns = np.count_nonzero(is_coarse, axis=-1), is_coarse.shape[-1]
    return 2 * _LATTICE_GAIN * n_coarse * total_weight + 10 * (n_columns + 1)


def boundary_margin(data: Observations) -> float | None:
    """Return the lead in BIC that a fit on the boundary needs, or None if no column is coarse."""
    is_coarse = are_coarse(data.scale)
    # Few values are far apart even if exact; rounded ones also repeat.
    if data.weights is None and is_coarse.any():
        is_coarse &= (np.diff(in_order(data.values[evenly_spaced(len(data))])) == 0).any(axis=1)
    return float(lattice_margin(is_coarse, data.total_weight)) if is_coarse.any() else None


def reconsider(
    data: Observations,
    standard: Standard,
    problem: Problem,
    candidates: list[Candidate],
    best: Candidate,
    margin: float | None,
    rng: np.random.Generator,
) -> Candidate:
    """Return a selection's winner, unless it has collapsed or its model does far better held."""
    best = pass_over_collapsed(data, standard, candidates, best)
    if margin and (rival := narrow_rival(data, standard, problem, best, margin, rng)):
        candidates[candidates.index(best)] = rival
        return rival
    return best


def pass_over_collapsed(
    data: Observations, standard: Standard, candidates: list[Candidate], best: Candidate
) -> Candidate:
    """Return the best of the candidates that more than the boundary holds up, if there are any."""
    if not best.model.bounded or all(each.model.bounded or not each.maxima for each in candidates):
        return best
    for each in candidates:
        if each.model.bounded and each.maxima and _has_collapsed(data, standard, each):
            each.maxima = []
    return best if best.maxima else best_of(candidates)


def narrow_rival(
    data: Observations,
    standard: Standard,
    problem: Problem,
    best: Candidate,
    margin: float,
    rng: np.random.Generator,
) -> Candidate | None:
    """Return the winner's model on the boundary, if what was admissible is a far worse grouping."""
    is_very_coarse = (data.scale.step > _VERY_COARSE_STEP * data.scale.spread).any()
    if not is_very_coarse or best.model.bounded or best.model.n_components == 1:
        return None
    rival = boundary_rival(problem, best, margin, rng)
    is_better = rival and rival.bic < best.bic and not _has_collapsed(data, standard, rival)
    return rival if is_better else None


def _has_collapsed(data: Observations, standard: Standard, candidate: Candidate) -> bool:
    """Return whether the boundary is all that holds up some component with few rows."""
    model: Any = candidate.model
    theta = model.unwrap(candidate.maxima[0].theta)
    counts = weights_of(theta) * data.total_weight
    is_few = counts < FEW_ROWS_PER_COEFFICIENT * (data.values.shape[1] + 1)
    headroom = standard.units.headroom(model.components, theta[is_few])
    is_too_small = counts < _ON_BOUNDARY * model.components.least_count
    return bool(is_too_small.any() or (headroom < _ON_BOUNDARY).any())
