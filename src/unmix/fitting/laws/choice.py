"""The solver of `unmix.regress`: a search, and the decisions that it leaves to the data."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.specification import renumbered
from unmix.engine.criteria import CLEAR_LEAD
from unmix.families.family import Request
from unmix.fitting import outliers
from unmix.fitting.laws.levels import fit_whole_laws, sharing_notes
from unmix.fitting.laws.rivals import Contest, Rival
from unmix.fitting.laws.zeros import may_have_excess_zeros, with_excess_zeros
from unmix.fitting.solution import EXACT, Solution
from unmix.fitting.sparse import by_sampling
from unmix.progress import Progress


class _Decision(NamedTuple):
    solution: Solution
    notes: tuple[str, ...] = ()  # on any rival
    is_lowered: bool = False  # a rival has taken the place of some laws

    @property
    def model(self) -> Any:
        return self.solution.model


@dataclass(frozen=True)
class LawSolver:
    """A `Solver` for regressions."""

    terms: tuple[Term, ...]
    categories: tuple[Term, ...]  # across whose levels each law is kept whole
    may_share: bool  # the laws may share those, though the user did not say so
    weighs_rivals: bool

    def __call__(
        self,
        data: Observations,
        request: Request,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> Solution:
        solution, notes, _ = self._decide(data, request, rng, progress)
        shared = sharing_notes(solution, request, self.categories)
        return replace(solution, notes=(*solution.notes, *shared, *notes))

    def settle(
        self, sample: Observations, request: Request, seed: int
    ) -> tuple[Request, list[str]]:
        """Return the request with the decisions that a fair sample of a stream shows, and notes."""
        is_open = self.weighs_rivals and len(request.first_counts) > 1
        if not (is_open or self.categories or may_have_excess_zeros(sample, request)):
            return request, []
        sample = replace(sample, weights=sample.frequencies / np.median(sample.frequencies))

        def decide(rows: Observations) -> _Decision:
            return self._decide(rows, request, np.random.default_rng(seed), None)

        if outliers.are_set_aside(sample, request):
            solution, on_rivals, is_lowered = outliers.solve_without_outliers(sample, decide)[0]
        else:
            solution, on_rivals, is_lowered = decide(sample)
        notes = [*sharing_notes(solution, request, self.categories), *on_rivals]
        if is_lowered or (solution.request.fixed and not request.fixed):  # or it has excess zeros
            return solution.request, notes
        return replace(request, family=solution.request.family), notes

    def _decide(
        self,
        data: Observations,
        request: Request,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> _Decision:
        best = self._fit(data, request, rng, progress)
        if not self.weighs_rivals or len(request.first_counts) == 1 or best.status == EXACT:
            return _Decision(best)
        k = best.model.n_components
        own = next(score for score in best.scores if score.n_components == k)
        own = replace(own, bic=best.bic - best.support_penalty)
        rival = self._contest(best, data, int(rng.integers(2**63))).winner(best.scores, own)
        if rival is None:
            return _Decision(best)
        count, lead = rival.score.n_components, own.bic - rival.score.bic
        if count == k and lead < CLEAR_LEAD:
            return _Decision(best)
        chosen = best if count == k else self._fit(data, _with_count(request, count), rng, None)
        score = replace(rival.score, model="changed as the note says", fitted=None, request=None)
        chosen = replace(chosen, scores=(*best.scores, score))
        return _Decision(chosen, (_note(rival, k, lead),), count < k)

    def _fit(
        self,
        data: Observations,
        request: Request,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> Solution:
        if request.family.is_sparse:  # type: ignore[attr-defined]
            return by_sampling(data, request, rng, progress)
        best = fit_whole_laws(data, request, self.categories, self.may_share, rng, progress)
        return with_excess_zeros(best, data, request, rng)

    def _contest(self, best: Solution, data: Observations, seed: int) -> Contest:
        """Return the contest on the predictors that the laws may use: if sparse, that they do."""
        family: Any = best.request.family
        if not family.is_sparse:
            return Contest(data, best.request, self.terms, seed)
        used = np.flatnonzero(best.model.coef.any(axis=0))  # type: ignore[attr-defined]
        terms = [own._replace(columns=renumbered(own.columns, used)) for own in self.terms]
        request = replace(best.request, family=replace(family.on_predictors(used), is_sparse=False))
        rows = replace(data, predictors=data.x[:, used])
        return Contest(rows, request, [own for own in terms if own.columns], seed)


def _with_count(request: Request, count: int) -> Request:
    starts = tuple(start for start in request.starts if start.n_components == count)
    return replace(request, counts=(count,), starts=starts)


def _note(rival: Rival, k: int, lead: float) -> str:
    words = rival.words
    count, (*earlier, last) = rival.score.n_components, words
    changes = f"{'; '.join(earlier)}; and {last}" if len(earlier) > 1 else " and ".join(words)
    if count == k:
        return f"The fit would be better, by {lead:,.1f} in BIC, with {changes}."
    laws = "One law fits" if count == 1 else f"{count} laws fit"
    return (
        f"{laws} better than {k}, by {lead:,.1f} in BIC, if given {changes}. So the result has "
        f"{count}, for the model as you stated it. {spell(n_components=k)} fits {k}."
    )
