"""Maximum likelihood on one set of rows: search each model that was asked for, and choose one."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.engine.candidates import Candidate, has_room
from unmix.engine.climb import climb
from unmix.engine.finish import finish, polish
from unmix.engine.layout import weights_of
from unmix.engine.optimiser import Goal
from unmix.engine.presets import FINISHING, PROFILING, SCREENING, TEXTBOOK
from unmix.engine.problem import InMemory, Problem
from unmix.engine.protocol import Chunk
from unmix.engine.runs import converge
from unmix.engine.selection import screen_only, search_every_count, select
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting.labels import add_label_starts
from unmix.fitting.layout import search_problem, whole_problem
from unmix.fitting.standard import Standard
from unmix.limits import MAX_COMPONENTS, MAX_PARAMETERS
from unmix.mixing.constant import set_first_weights
from unmix.numerics.student import FIRST_DEGREES, LEAST_DEGREES, MOST_DEGREES
from unmix.progress import Progress

_LIKE_FIRST = 3.0, 5.0  # degrees of freedom
_ROUGH_DEGREES, _FINE_DEGREES = 0.1, 1e-3  # in their logarithm
_AMPLE = 100  # components, past which the room for them needs no exact count


class Depth(Enum):
    """How far a search goes before it returns."""

    SHORT = auto()  # it only screens the models, and may find no maximum at all
    DRAFT = auto()  # it may pause where the rest would take long
    FULL = auto()


@dataclass(frozen=True)
class Search:
    """Where a search ended, in standard units."""

    data: Observations
    request: Request
    standard: Standard
    candidates: list[Candidate]
    best: Candidate
    trace: tuple[float, ...] = ()  # of textbook EM: the log-likelihood at each step
    resume: Callable[[], "Search"] | None = None  # of a draft that paused

    @cached_property
    def model(self) -> FittedModel:
        """The winner in the user's units, with its components in the engine's order."""
        return self.standard.to_fitted(self.best.model, self.best.maxima[0].theta)  # type: ignore[arg-type]


def search(
    data: Observations,
    request: Request,
    rng: np.random.Generator,
    progress: Progress | None = None,
    surcharge: float = 0.0,
    *,
    depth: Depth = Depth.FULL,
) -> Search:
    """Return the best admissible maximum of the model with the lowest BIC."""
    family, counts = request.family, request.first_counts
    most = family.check_room(data, request, counts[0], counts[-1] if request.counts else _AMPLE)
    _check_gate(data, min(counts[-1], most))
    standard, variants = Standard.of(data, request), family.usable_variants(data)

    def feasible(counts: Iterable[int], variants: Sequence[str]) -> list[Candidate]:
        built = _candidates(standard, request, [k for k in counts if k <= most], variants)
        return [each for each in built if has_room(each.model, data.total_weight)]

    offered = set(itertools.product(counts, variants))

    def more(wanted: range, names: list[str] | None) -> list[Candidate]:
        pairs = itertools.product(wanted, names or variants)
        new = [pair for pair in pairs if pair not in offered and 0 < pair[0] <= MAX_COMPONENTS]
        offered.update(new)
        if added := [each for k, name in new for each in feasible([k], [name])]:
            standard.units.add_starts(data, problem, added, rng)
        return added

    candidates = feasible(counts, variants) or _candidates(standard, request, counts[:1], variants)
    richest = standard.model(candidates[-1].model.n_components, family.richest_variant(data))
    problem = search_problem(data, standard, richest, rng)
    problem = replace(problem, surcharge=surcharge, criterion=request.criterion)
    problem = replace(problem, seeks_groups=seeks_groups(data, request))
    standard.units.add_starts(data, problem, candidates, rng)
    add_label_starts(data, standard, problem, candidates, rng)

    if depth is Depth.SHORT:
        if (best := screen_only(problem, candidates, rng)).maxima and request.degrees < math.inf:
            estimate_degrees(problem, best, is_rough=True)
        return Search(data, request, standard, candidates, best)

    def advance(depth: Depth, may_pause: bool) -> tuple[Search, bool]:
        extend = None if request.counts else more
        best = select(problem, candidates, rng, extend, progress, may_pause=may_pause)
        if request.counts and family.searches_every_count and not best.model.bounded:
            best = search_every_count(problem, candidates, rng)
        is_paused = may_pause and (not best.finished or any(each.resume for each in candidates))
        found = _refined(Search(data, request, standard, candidates, best), problem, is_paused)
        if revised := _revised(found, problem):
            return search(data, revised, rng, progress, surcharge, depth=depth), False
        return found, is_paused

    def rest() -> Search:  # apart from `advance`, which would hold the data if it named itself
        return advance(Depth.FULL, may_pause=False)[0]

    found, is_paused = advance(depth, may_pause=True)
    if not is_paused:
        return found
    return replace(found, resume=rest) if depth is Depth.DRAFT else rest()


def seeks_groups(data: Observations, request: Request) -> bool:
    """Return whether the count will be that of the groups that stand apart in several columns."""
    is_open = request.has_open_family and not request.criterion and len(request.first_counts) > 1
    are_measured = request.family.rounded_columns(data.n_columns)
    return is_open and data.n_columns > 1 and bool(are_measured.all())


def _refined(found: Search, problem: Problem, is_rough: bool) -> Search:
    """Return the search with what its family can add to the winner, which is a copy."""
    best = replace(found.best)
    if not is_rough:
        found.standard.units.improve(problem, best)
    if found.request.degrees < math.inf:
        estimate_degrees(problem, best, is_rough)
    candidates = [best if each is found.best else each for each in found.candidates]
    return replace(found, candidates=candidates, best=best)


def _revised(found: Search, problem: Problem) -> Request | None:
    """Return the request to search instead, if the winner shows that this one misled the choice."""
    request, degrees = found.request, found.best.model.components.degrees
    has_other_tails = (
        request.degrees == FIRST_DEGREES and not _LIKE_FIRST[0] < degrees < _LIKE_FIRST[1]
    )
    if has_other_tails and len(found.candidates) > 1:
        # Under the wrong tails, a further component gains by mending them.
        return replace(request, first_degrees=degrees, starts=(*request.starts, found.model))
    return found.standard.units.revised_request(found.data, problem, found.best, found.model)


def climb_from(
    data: Observations, request: Request, extra_penalty: float = 0.0, goal: Goal = FINISHING
) -> Search | None:
    """Return the maximum that a request's one start leads to, on the boundary if need be."""
    standard, count = Standard.of(data, request), request.first_counts[0]
    (candidate,) = _candidates(standard, request, [count], request.family.variants)
    problem = whole_problem(data, standard)
    candidate.finished, candidate.penalty = True, problem.penalty(candidate.model) + extra_penalty
    if request.criterion:
        candidate.charge(candidate.penalty, request.criterion, problem.total_weight)
    for model in (candidate.model, candidate.model._replace(bounded=True)):
        if maxima := converge(problem.sample, model, candidate.starts, goal):
            candidate.model, candidate.maxima = model, maxima
            if request.degrees < math.inf:
                estimate_degrees(problem, candidate)
            return Search(data, request, standard, [candidate], candidate)
    return None


def textbook_em(data: Observations, request: Request, rng: np.random.Generator) -> Search:
    """Return where EM ends from one start: the same optimiser, with acceleration off."""
    if len(request.first_counts) > 1 or len(request.starts) > 1:
        raise InputError(
            f"{spell(method='em')} runs from one start, so needs one number of components."
        )
    count, family = request.first_counts[0], request.family
    family.check_room(data, request, count, count)
    standard = Standard.of(data, request)
    (candidate,) = _candidates(standard, request, [count], family.variants[-1:])
    model: Any = candidate.model
    problem = whole_problem(data, standard)
    if candidate.starts:
        start = candidate.starts[0]
    else:
        start = standard.units.random_start(data, model.components, rng)
        weights_of(start)[:] = 1 / (count + math.isfinite(model.background))
    source = InMemory([Chunk(problem.sample.rows, problem.sample.weights)])
    for tried in (model, model._replace(bounded=True)):
        trace: list[float] = []
        if top := climb(source, tried, start, TEXTBOOK, on_pass=trace.append):
            penalty = problem.penalty(model)
            candidate = replace(
                candidate, model=tried, maxima=[top], finished=True, penalty=penalty
            )
            return Search(data, request, standard, [candidate], candidate, tuple(trace))
    raise InputError("From this start, EM emptied a component. Try another rng or init.")


def estimate_degrees(problem: Problem, candidate: Candidate, is_rough: bool = False) -> None:
    """Move a searched candidate, in place, to its most likely degrees of freedom."""
    from scipy.optimize import minimize_scalar

    model: Any = candidate.model
    start = candidate.maxima[0]
    goal, tolerance = (SCREENING, _ROUGH_DEGREES) if is_rough else (PROFILING, _FINE_DEGREES)
    highest = start._replace(loglik=-math.inf)  # on the sample

    def loss(log_degrees: float) -> float:
        nonlocal highest
        tried = model.with_components(degrees=math.exp(log_degrees))
        if not (found := converge(problem.sample, tried, [highest.theta], goal)):
            return 1e30
        highest = max(highest, found[0], key=lambda each: each.loglik)
        return -found[0].loglik

    bounds = math.log(LEAST_DEGREES), math.log(MOST_DEGREES)
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": tolerance})
    tuned = model.with_components(degrees=math.exp(best.x))
    if is_rough:
        maxima = [top] if (top := polish(problem, tuned, highest, start.loglik)) else []
    else:
        rivals = candidate.maxima[1:]  # it is ranked among them by its likelihood on all the rows
        maxima = finish(problem, tuned, [highest._replace(loglik=start.loglik), *rivals])
    if maxima and maxima[0].loglik > start.loglik:
        candidate.model, candidate.maxima = tuned, maxima


def _check_gate(data: Observations, count: int) -> None:
    width = 0 if data.covariates is None else data.covariates.shape[1]
    if count * width**2 > MAX_PARAMETERS:
        raise InputError(
            f"{count} components with a gate of {width:,} covariates are above the limit of "
            f"{MAX_PARAMETERS:,} stored parameters. Ask for fewer of either."
        )


def _candidates(
    standard: Standard, request: Request, counts: Sequence[int], variants: Sequence[str]
) -> list[Candidate]:
    """Return a candidate for each count and variant, with the user's starts that suit it."""
    candidates = []
    for count in counts:
        for variant in variants:
            model, family = standard.model(count, variant), request.family
            if (
                max(math.prod(model.theta_shape), math.prod(model.summary_shape[1:]) * count)
                > MAX_PARAMETERS
            ):
                leaner = family.leaner and f"Use {spell(**dict([family.leaner]))} instead."
                leaner = None if variant in (family.leaner or ()) else leaner
                raise InputError(
                    f"{count} components with {spell(**{family.variant_noun: variant})} are above "
                    f"the limit of {MAX_PARAMETERS:,} stored parameters, with so many columns. "
                    f"{leaner or 'Ask for fewer.'}"
                )
            starts = [
                standard.to_theta(model, s) for s in request.starts if s.n_components == count
            ]
            for start in starts:
                weights_of(start)[:] = np.maximum(weights_of(start), 1e-6)
                set_first_weights(start, model.background)
            candidates.append(Candidate(variant, model, starts))
    return candidates
