"""Keep each law whole across the levels of a category.

Where every law has its own effect for each level, two parallel laws can change places within one
level at no cost in likelihood, and the gap between them then passes for that level's effect. So the
laws first share each category, and get their own effects only if the responses show them to differ.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.subjects import totals_by
from unmix.engine.criteria import bic_penalty
from unmix.families.family import Request
from unmix.families.regression.rounding import fingerprints
from unmix.fitting.search import Search, climb_from, search
from unmix.fitting.solution import Solution, solution_of
from unmix.progress import Progress

_FEW_COLUMNS = 20  # of categories; with more, unshared laws are searched only if they show promise
_SCALINGS = 15


def fit_whole_laws(
    data: Observations,
    request: Request,
    categories: Sequence[Term],
    may_share: bool,
    rng: np.random.Generator,
    progress: Progress | None,
) -> Solution:
    """Return the best laws, which share each category unless they plainly differ in it."""
    family: Any = request.family
    categories = [own for own in categories if set(own.columns) - {*family.shared, *family.unused}]
    if not categories or request.first_counts == (1,) or request.fixed:
        return solution_of(search(data, request, rng, progress))

    def bic(found: Search) -> float:
        return found.best.bic - 2 * sum(_gain_from_shares(found, term) for term in categories)

    best = search(data, _sharing(request, categories), rng, progress)
    shared = list(categories)
    if not may_share:
        best, shared = _climbed(best, request) or search(data, request, rng), []
    for term in shared if best.model.n_components > 1 else ():
        others = [own for own in shared if own != term]
        if (released := _climbed(best, _sharing(request, others))) and bic(released) < bic(best):
            best, shared = released, others

    n_columns = sum(len(term.columns) for term in categories)
    if n_columns <= _FEW_COLUMNS or shared != categories:
        free = search(data, request, rng, progress)
        if free.model.n_components == best.model.n_components > 1:
            # Which law is which, at each level, is as good as a further parameter.
            is_better = bic(free) + bic_penalty(n_columns, data.total_weight) < bic(best)
        else:
            is_better = free.best.bic < best.best.bic + 1e-6
        if (free.best.model.bounded, not is_better) < (best.best.model.bounded, True):
            return solution_of(free)
    return solution_of(best)


def sharing_notes(solution: Solution, request: Request, categories: Sequence[Term]) -> list[str]:
    """Return a note on the categories that the laws share, though the request did not say so."""
    chosen = set(solution.request.family.shared) - set(request.family.shared)  # type: ignore[attr-defined]
    labels = [term.label for term in categories if chosen & set(term.columns)]
    if not labels or solution.model.n_components == 1:
        return []
    return [
        f"The laws share their coefficients for {', '.join(labels)}, which the data do not show "
        f"to differ. {spell(shared='~ 0')} gives each law its own."
    ]


def _sharing(request: Request, terms: Sequence[Term]) -> Request:
    family: Any = request.family
    columns = {column for term in terms for column in term.columns}
    return replace(
        request, family=replace(family, shared=tuple(sorted({*family.shared, *columns})))
    )


def _climbed(found: Search, request: Request) -> Search | None:
    """Return the admissible maximum of another request that a search's winner leads to."""
    count = found.model.n_components
    own = climb_from(found.data, replace(request, counts=(count,), starts=(found.model,)))
    if own is None or own.best.model.bounded:
        return None
    candidates = [own.best if each is found.best else each for each in found.candidates]
    return replace(own, candidates=candidates)


def _gain_from_shares(found: Search, term: Term) -> float:
    """Return what the log-likelihood gains if each level has its own weights.

    With that added, a swap gains nothing by making the levels' shares of the laws more alike.
    """
    data, laws = found.data, found.model
    distinct, levels = np.unique(fingerprints(data.x[:, term.columns]), return_inverse=True)
    priors, weights = laws.priors(data), data.frequencies  # type: ignore[attr-defined]
    posteriors = laws.memberships(data)
    posteriors = posteriors + priors * (1 - posteriors.sum(axis=1, keepdims=True)).clip(0)
    factors = np.ones((len(distinct), laws.n_components))

    def counts(shares: Any) -> Any:
        scaled = shares * factors[levels]
        scaled *= (weights / scaled.sum(axis=1))[:, None]
        return totals_by(levels, len(distinct), scaled) + 1e-9

    for _ in range(_SCALINGS):
        factors *= counts(posteriors) / counts(priors)
    ratios = (posteriors * factors[levels]).sum(axis=1) / (priors * factors[levels]).sum(axis=1)
    return float(weights @ np.log(ratios))
