"""Sparse laws: a sampler picks each law's predictors, and the engine fits the laws on those."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.engine.candidates import is_worth_trying
from unmix.engine.criteria import BIC
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.regression.family import on_supports
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.rounding import Coarseness
from unmix.fitting.outliers import extreme_rows
from unmix.fitting.scores import Score
from unmix.fitting.search import Search, climb_from
from unmix.fitting.solution import Solution, solution_of
from unmix.limits import MAX_SPARSE_COMPONENTS
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Ints
from unmix.progress import Progress
from unmix.sparse.regression import SampledLaws, sample_regression

_LEAST_ROWS = 4  # for each component
_FEW_LEVELS = 5


class _Refit(NamedTuple):
    sampled: SampledLaws
    used: Ints  # the predictors that any law has
    found: Search  # on those alone

    @property
    def rank(self) -> tuple[bool, float]:
        found = self.found
        criterion = found.request.criterion or BIC
        return found.best.model.bounded, self.score.by(criterion, found.data.total_weight)

    @property
    def score(self) -> Score:
        found = self.found
        score = Score.of(found.best, found, found.standard.loglik_shift(found.data))
        return replace(score, fitted=None, request=None)  # its model has only the chosen predictors


def by_sampling(
    data: Observations, request: Request, rng: np.random.Generator, progress: Progress | None
) -> Solution:
    """Return the sparse laws with the lowest extended BIC."""
    distinct, seed = merge_copies(data), int(rng.integers(2**63))
    counts = _feasible_counts(request, distinct, len(data))
    family: Any = replace(request.family, least_step=_real_step(distinct))  # type: ignore[call-arg]
    trusted = distinct.frequencies.copy()
    if request.outliers == "aside":  # even on its law, a wild predictor would sway the sampler
        trusted[extreme_rows(distinct)] = 0.0

    refits: list[_Refit] = []
    for count in counts:
        best_count = min(refits, key=lambda each: each.rank).score.n_components if refits else 0
        if not (request.counts or is_worth_trying(count, best_count)):
            break
        sampled = sample_regression(
            *(distinct.x, distinct.y, trusted, count),
            intercept=family.intercept,
            shared_noise=family.variants == ("shared",),
            least_sigma=family.least_step / 2,
            rng=np.random.default_rng([seed, count]),
        )
        if refit := _refit(distinct, replace(request, family=family), sampled):
            refits.append(refit)
        if progress:
            progress(counts.index(count) + 1, len(counts) if request.counts else None)
    if not refits:
        raise InputError("No sparse laws have a finite likelihood. Ask for fewer components.")

    sampled, used, found = min(refits, key=lambda each: each.rank)
    solution: Any = solution_of(found)
    return replace(
        solution,
        request=request.narrowed(len(sampled.weights), family.variants[0]),
        model=solution.model.among_predictors(used, data.x.shape[1]),
        scores=tuple(each.score for each in refits),
        alternatives=(),
        inclusion=sampled.inclusion[found.model.order()],
        support_penalty=sampled.support_penalty,
        data=data,
    )


def _feasible_counts(request: Request, distinct: Observations, n_rows: int) -> list[int]:
    counts = request.counts or tuple(range(1, MAX_SPARSE_COMPONENTS + 1))
    if counts[-1] > MAX_SPARSE_COMPONENTS:
        raise InputError(
            f"With {spell(sparse=True)} the limit is {MAX_SPARSE_COMPONENTS} components."
        )
    if len(distinct) < _LEAST_ROWS * counts[0]:
        rows = "usable rows" if len(distinct) == n_rows else "distinct rows"
        raise InputError(
            f"There are only n={len(distinct)} {rows}, too few for k={counts[0]} components."
        )
    return [count for count in counts if _LEAST_ROWS * count <= len(distinct)]


def _refit(data: Observations, request: Request, sampled: SampledLaws) -> _Refit | None:
    """Return the maximum near the sampled laws, with their zeros held."""
    used = np.flatnonzero(sampled.coef.any(axis=0))
    start = FittedLaws(
        mixing=Mixing(sampled.weights / sampled.weights.sum()),
        coef=sampled.coef[:, used],
        intercept=sampled.intercept,
        sigma=sampled.sigma,
    )
    request = replace(on_supports(request, start), counts=(start.n_components,), starts=(start,))
    found = climb_from(replace(data, predictors=data.x[:, used]), request, sampled.support_penalty)
    if found is None:
        return None
    # The engine's rule knows only the smallest support, and each law needs rows for its own.
    sizes = np.count_nonzero(start.coef, axis=1) + request.family.intercept  # type: ignore[attr-defined]
    if (found.model.mixing.shares * data.total_weight < sizes + 1.5).any():
        found.best.model = found.best.model._replace(bounded=True)
    return _Refit(sampled, used, found)


def _real_step(data: Observations) -> float:
    """Return the step of a rounded response, on which rows lie on exact laws by accident; or 0."""
    rounding = Coarseness.of(data)
    return rounding.step if rounding.has_ties and len(np.unique(data.y)) > _FEW_LEVELS else 0.0


def merge_copies(data: Observations) -> Observations:
    """Return the rows with copies turned into weights, lest they pass for evidence.

    Where responses tie and most predictors recur with other responses, rows are equal by chance.
    """
    if len(np.unique(data.y)) == len(data):
        return data
    known = np.hstack([part for part in data.parts if part is not data.values])
    _, designs = np.unique(known, axis=0, return_inverse=True)
    _, firsts, same = np.unique(
        np.column_stack([designs, data.y]), axis=0, return_index=True, return_inverse=True
    )
    if len(firsts) >= 2 * (designs.max() + 1) and Coarseness.of(data).has_ties:
        return data
    kept, places = np.unique(firsts[same.ravel()], return_inverse=True)
    return replace(
        data.take(kept), weights=np.bincount(places, data.frequencies).astype(np.float64)
    )
