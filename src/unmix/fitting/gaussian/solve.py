"""Search and select, for one set of rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import glimpse, in_order
from unmix.engine.problem import Problem
from unmix.errors import InputError
from unmix.families.gaussian.density import Density
from unmix.families.gaussian.model import FLOOR, IDENTITY, Gaussians, Structure, split
from unmix.families.rule import FEW_ROWS_PER_COEFFICIENT, set_first_weights
from unmix.fitting.candidates import Candidate, best_of
from unmix.fitting.gaussian.comb import find_comb
from unmix.fitting.gaussian.problem import gaussian_problem
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.shedding import shed
from unmix.fitting.gaussian.standard import Standard
from unmix.fitting.progress import Progress
from unmix.fitting.selection import boundary_rival, select
from unmix.fitting.tails import fit_tail
from unmix.limits import MAX_COMPONENTS, MAX_PARAMETERS

DEFAULT_MOST = 9
_EXTENSION = 3
_COARSE_STEP, _VERY_COARSE_STEP = 0.005, 0.03  # of a column's spread
_LATTICE_GAIN = 0.0144  # a normal with an sd of half a step sums to 1.0144 over the steps
_ON_BOUNDARY = 1.01  # times a least count or variance
_AMPLE = 100  # distinct rows, past which they need no exact count


@dataclass(frozen=True)
class Solution:
    standard: Standard
    problem: Problem
    candidates: list[Candidate]
    best: Candidate

    @property
    def model(self) -> Gaussians:
        assert isinstance(self.best.model, Gaussians)
        return self.best.model

    @cached_property
    def density(self) -> Density:
        return self.standard.to_density(self.model, self.best.maxima[0].theta)


def solve(
    data: Observations,
    request: Request,
    rng: np.random.Generator,
    progress: Progress | None = None,
    flattery: float = 0.0,
) -> Solution:
    counts = request.counts or tuple(range(1, DEFAULT_MOST + 1))
    distinct = check_distinct(data, counts[0], counts[-1] if request.counts else _AMPLE)
    standard = Standard.of(data)
    structures = _feasible_structures(data, request)

    def candidates_for(counts: range | tuple[int, ...]) -> list[Candidate]:
        built = [
            build_candidate(standard, request, k, name, code)
            for k in counts
            if k <= distinct
            for name, code in structures
        ]
        return [each for each in built if _has_room(each, data.total_weight)]

    def more(first: int) -> list[Candidate]:
        return candidates_for(range(first, min(first + _EXTENSION, MAX_COMPONENTS + 1)))

    candidates = candidates_for(counts) or [
        build_candidate(standard, request, counts[0], name, code) for name, code in structures
    ]
    richest = "VVI" if all(code[-1] == "I" or code == "CV" for _, code in structures) else "VVV"
    problem = gaussian_problem(standard, candidates[-1].model.n_components, richest, rng)
    problem = replace(problem, flattery=flattery)
    extend, margin = None if request.counts else more, _boundary_margin(standard)
    best = select(problem, candidates, rng, extend, progress, margin)
    best = _pass_over_collapsed(best, candidates, data.total_weight)
    # Rounded values are a comb too, but not of groups.
    if not (request.counts or margin) and (comb := find_comb(standard, problem, best)):
        sizes = tuple(range(1, comb.n_components + 4))
        wider = replace(request, counts=sizes, starts=(*request.starts, comb))
        return solve(data, wider, rng, progress, flattery)
    shed(problem, best)
    if margin and (rival := _narrow_rival(standard, problem, best, margin, rng)):
        candidates[candidates.index(best)] = rival
        best = rival
    if request.outliers == "heavy":
        fit_tail(problem, best)
    return Solution(standard, problem, candidates, best)


def build_candidate(
    standard: Standard, request: Request, k: int, name: str, code: str
) -> Candidate:
    model = standard.model(k, code, request.held, request.outliers)
    if math.prod(model.theta_shape) > MAX_PARAMETERS:
        raise InputError(
            f"{k} components with covariance={name!r} in {model.n_columns} columns are above the "
            f"limit of {MAX_PARAMETERS:,} stored parameters. Use covariance='diag'."
        )
    starts = [standard.to_theta(model, each) for each in request.starts if each.n_components == k]
    for start in starts:
        start[:, -1, -1] = np.maximum(start[:, -1, -1], 1e-6)
        set_first_weights(start, model.background)
    return Candidate(name, model, starts)


def _boundary_margin(standard: Standard) -> float | None:
    """In coarsely rounded data, a real group can be narrower than the rule allows.

    Its fit on the boundary must beat the others by more than rounding alone could bring.
    """
    data, scale = standard.observations, standard.scale
    is_coarse = scale.step > _COARSE_STEP * scale.spread
    # Few values are far apart even if exact; rounded ones also repeat.
    if data.weights is None and is_coarse.any():
        is_coarse &= (np.diff(in_order(data.points[glimpse(len(data.points))])) == 0).any(axis=1)
    if not (coarse := int(is_coarse.sum())):
        return None
    return 2 * _LATTICE_GAIN * coarse * data.total_weight + 10 * (len(scale.step) + 1)


def _narrow_rival(
    standard: Standard, problem: Problem, best: Candidate, margin: float, rng: np.random.Generator
) -> Candidate | None:
    """Where a real group is too narrow to count, what does count may be a far worse grouping."""
    is_very_coarse = (standard.scale.step > _VERY_COARSE_STEP * standard.scale.spread).any()
    if not is_very_coarse or best.model.bounded or best.model.n_components == 1:
        return None
    rival = boundary_rival(problem, best, margin, rng)
    if rival and rival.bic < best.bic and not _has_collapsed(rival, problem.total_weight):
        return rival
    return None


def _pass_over_collapsed(
    best: Candidate, candidates: list[Candidate], total_weight: float
) -> Candidate:
    """Rounding excuses a narrow group only if it has many rows. On a few, any gain is possible."""
    if not best.model.bounded or all(each.model.bounded or not each.maxima for each in candidates):
        return best
    for each in candidates:
        if each.model.bounded and each.maxima and _has_collapsed(each, total_weight):
            each.maxima = []
    return best if best.maxima else best_of(candidates)


def _has_collapsed(candidate: Candidate, total_weight: float) -> bool:
    """Whether the boundary is all that holds up some component with few rows."""
    model = candidate.model
    assert isinstance(model, Gaussians)
    weights, _, covariances = split(candidate.maxima[0].theta)
    counts, least_sds = weights * total_weight, np.sqrt(model.columns[FLOOR])
    is_few = counts < FEW_ROWS_PER_COEFFICIENT * (model.n_columns + 1)
    narrowest = np.linalg.eigvalsh(covariances[is_few] / np.outer(least_sds, least_sds))[:, 0]
    return bool(
        (counts < _ON_BOUNDARY * model.least_count).any() or (narrowest < _ON_BOUNDARY).any()
    )


def _has_room(candidate: Candidate, total_weight: float) -> bool:
    model = candidate.model
    assert isinstance(model, Gaussians)
    return model.n_components * max(model.least_count, 2.0) <= total_weight


def _feasible_structures(data: Observations, request: Request) -> list[tuple[str, str]]:
    """Correlations cannot be estimated from no more rows than columns."""
    n, d = data.points.shape
    if any(code == "CV" for _, code in request.structures) and data.points.min() <= 0:
        raise InputError(f"covariance='CV' needs values above zero, not {data.points.min():g}.")
    structures = [
        (name, code)
        for name, code in request.structures
        if n > d or Structure.from_code(code).orientation == IDENTITY
    ]
    if not structures:
        raise InputError(
            f"covariance={request.structures[0][0]!r} needs more rows than columns, but there are "
            f"{n} rows and {d} columns. Use 'diag' or 'spherical', or leave covariance out."
        )
    return structures


def check_distinct(data: Observations, k: int, enough: int) -> int:
    """Refuse fewer distinct rows than components. Return as `_count_distinct` does."""
    if (distinct := _count_distinct(data, enough)) < k:
        what = "occupied bins" if data.bins is not None else "distinct points"
        raise InputError(
            f"There are only {distinct} {what} (n={data.total_weight:g}), too few for "
            f"k={k} components. Ask for fewer."
        )
    return distinct


def _count_distinct(data: Observations, enough: int) -> int:
    """The number of distinct rows, or a lower bound on it that is `enough`."""
    points = data.points
    in_first = len(np.unique(points[glimpse(len(points)), 0]))
    if in_first >= min(enough, len(points)):
        return in_first
    rows = np.ascontiguousarray(np.nan_to_num(points, nan=np.inf) + 0.0)
    return len(np.unique(rows if rows.shape[1] == 1 else rows.view(f"V{rows[0].nbytes}")))
