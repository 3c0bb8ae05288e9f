"""Search and select, for one set of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unmix.data.cases import Cases
from unmix.engine.lanes import THOROUGH, run_lane
from unmix.engine.optimiser import WHEN_SLOW, Goal
from unmix.engine.problem import Problem
from unmix.engine.race import Sample
from unmix.errors import InputError
from unmix.families.regression.laws import Laws
from unmix.families.regression.model import VARIANCE, Regressions
from unmix.families.rule import CLEAR
from unmix.fitting.candidates import Candidate
from unmix.fitting.problems import build_problem, sample_size
from unmix.fitting.progress import Progress
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.regression.standard import Standard
from unmix.fitting.regression.starts import informed_starts
from unmix.fitting.selection import select
from unmix.fitting.tails import fit_tail
from unmix.limits import MAX_COMPONENTS, MAX_PARAMETERS
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.threads import map_in_threads

DEFAULT_MOST = 5
_EXTENSION = 2
_NO_RESIDUAL = 0.01  # squared, in half steps
PILOT = THOROUGH._replace(
    patience=2,
    per_rival=0.0,
    max_attempts=2,
    max_passes=60,
    goal=Goal(tolerance=1.0, patience=1, max_passes=25, acceleration=WHEN_SLOW),
)
_WARMING = THOROUGH._replace(
    patience=8, per_rival=3.0, max_attempts=60, max_passes=1000, goal=Goal(0.02, 2, 100, WHEN_SLOW)
)
_WARMING_BUDGET = 1e7  # in the units of `Model.pass_cost`


@dataclass(frozen=True)
class Solution:
    cases: Cases
    standard: Standard
    problem: Problem
    candidates: list[Candidate]
    best: Candidate

    @property
    def model(self) -> Regressions:
        assert isinstance(self.best.model, Regressions)
        return self.best.model

    @cached_property
    def laws(self) -> Laws:
        return self.standard.to_laws(self.model, self.best.maxima[0].theta)

    @property
    def exact(self) -> Bools:
        """Which laws have no more noise than the rounding of the response."""
        is_free = np.isnan(self.model.fixed[:, 0, VARIANCE])
        return is_free & (self.best.maxima[0].theta[:, 0, VARIANCE] <= CLEAR * self.model.floor)


def solve(
    cases: Cases,
    request: LawRequest,
    rng: np.random.Generator,
    progress: Progress | None = None,
    flattery: float = 0.0,
) -> Solution:
    standard = Standard.of(cases, request)
    solution = _select(cases, standard, request, rng, progress, flattery)
    on_floor = standard.grain.step and solution.exact.all() and not solution.model.bounded
    if on_floor and solution.laws.nearest(cases).max() < _NO_RESIDUAL:
        # Rounding would leave residuals. Without any, the step is only the spacing of the design.
        unrounded = replace(standard, grain=replace(standard.grain, step=0.0))
        return _select(cases, unrounded, request, rng, progress, flattery)
    return solution


def _select(
    cases: Cases,
    standard: Standard,
    request: LawRequest,
    rng: np.random.Generator,
    progress: Progress | None,
    flattery: float,
) -> Solution:
    counts = request.counts or tuple(range(1, DEFAULT_MOST + 1))
    is_choice = len(counts) > 1
    least_count = _check_room(cases, standard.model(counts[0], request))
    room = min(cases.total_weight / least_count, len(cases.y) / max(least_count - 1.5, 1))

    def candidates_for(counts: Sequence[int]) -> list[Candidate]:
        models = [standard.model(k, request)._replace(wary=is_choice) for k in counts]
        informed = informed_starts(cases, standard, models, rng) if models else []
        built = [
            Candidate(request.noise, model, [*_users_starts(standard, request, model), *starts])
            for model, starts in zip(models, informed, strict=True)
        ]
        if is_choice:
            _warm_up(problem, built, rng)
        return built

    def more(first: int) -> list[Candidate]:
        return candidates_for(range(first, min(first + _EXTENSION, int(room) + 1, MAX_COMPONENTS)))

    sizes = [k for k in counts if k <= max(room, counts[0])]
    richest = standard.model(sizes[-1], request)
    _check_size(richest)
    problem = regression_problem(cases, standard, richest, rng)
    candidates = candidates_for(sizes)
    problem = replace(problem, flattery=flattery)
    best = select(problem, candidates, rng, None if request.counts else more, progress)
    if request.outliers == "heavy":
        fit_tail(problem, best)
    return Solution(cases, standard, problem, candidates, best)


def regression_problem(
    cases: Cases, standard: Standard, richest: Regressions, rng: np.random.Generator
) -> Problem:
    """Prepare to fit models with up to as many components as the richest."""

    pack = partial(standard.pack_some, cases)

    def pilot(sample: Sample) -> Floats | None:
        model = richest._replace(bounded=True)
        found = run_lane(sample, model, [], PILOT, new_streams(rng, 1)[0]).pool.maxima()
        return standard.to_laws(model, found[0].theta).log_density(cases) if found else None

    width = len(standard.centre)
    size = sample_size(richest.n_components, width)
    return build_problem(pack, pilot, cases.weights, (len(cases.y), width), size, rng)


def _warm_up(problem: Problem, candidates: list[Candidate], rng: np.random.Generator) -> None:
    """Replace each candidate's starts with the best of a short search.

    A selection's own screening is too brief for laws: a missed one looks like noise, so nothing
    would mark the candidate as worth a second look.
    """

    def run(job: tuple[Candidate, Stream]) -> None:
        candidate, stream = job
        passes = _WARMING_BUDGET / candidate.model.pass_cost(problem.sample.weights.size)
        effort = _WARMING._replace(max_passes=int(min(passes, _WARMING.max_passes)))
        lane = run_lane(problem.sample, candidate.model, candidate.starts, effort, stream)
        candidate.starts = [each.theta for each in lane.pool.maxima()[:1]]

    several = [each for each in candidates if each.model.n_components > 1]
    map_in_threads(run, zip(several, new_streams(rng, len(several)), strict=True))


def _users_starts(standard: Standard, request: LawRequest, model: Regressions) -> list[Floats]:
    own = [each for each in request.starts if len(each.weights) == model.n_components]
    return [standard.to_theta(model, each) for each in own]


def _check_room(cases: Cases, model: Regressions) -> float:
    """Refuse too few rows to pin every law down. Return the least count of one law."""
    k, n, size = model.n_components, len(cases.y), round(model.least_count - 1.5)
    if min(n + 1, cases.total_weight) <= k * max(size, 1):
        advice = "Use sparse=True" if model.n_predictors > 3 else "Add rows"
        raise InputError(
            f"There are only n={n} usable rows, too few for k={k} components with {size} "
            f"coefficients each. {advice}{', or ask for fewer components' * (k > 1)}."
        )
    return model.least_count


def _check_size(model: Regressions) -> None:
    if math.prod(model.summary_shape) > MAX_PARAMETERS:
        raise InputError(
            f"{model.n_components} components with {model.n_predictors:,} predictors each are "
            f"above the limit of {MAX_PARAMETERS:,} stored sums. Use sparse=True."
        )
