"""A further law must beat fewer, better ones: with a curve, an interaction or other noise.

Changes are added one at a time, on a sample of large data, for as long as each lowers BIC. The last
may be to give the noise any shape that one population can have.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.subjects import by_row, by_subject, for_each_row, visit_counts
from unmix.engine.criteria import AIC, BIC, bic_penalty, caution, penalty
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.regression.general.reading import linearised
from unmix.families.regression.general.response import IDENTITY
from unmix.fitting.laws.changes import Changed
from unmix.fitting.laws.free_noise import free_noise
from unmix.fitting.laws.suggestions import Residuals, suggestions
from unmix.fitting.scores import Score
from unmix.fitting.search import Search, climb_from, search
from unmix.fitting.sparse import merge_copies

_ROWS_SEEN = 5000
_MOST_CHANGES = 6
_SAMPLED_PRICE = 3.0  # of a parameter on a sample, where a small gain stands for a large one
_OPTIMISM = 2.0  # a sample's gain, scaled to all the rows, may fall short by this factor


class Rival(NamedTuple):
    model: Changed
    found: Search
    score: Score  # for the rows as the user gave them
    has_free_noise: bool = False  # in place of that of its family

    @property
    def words(self) -> tuple[str, ...]:
        """One for each change."""
        return (*self.model.words, *["noise of a freer shape"] * self.has_free_noise)

    @property
    def resembles_a_mixture(self) -> bool:
        """Whether further Gaussian laws could come as close to it as they liked."""
        family = self.model.family
        return self.has_free_noise or family.distribution != "gaussian" or bool(family.random)

    @property
    def standing(self) -> float:
        """Its BIC, with the caution that further components need in a small sample."""
        return self.score.bic + caution(self.score.n_components, self.found.data.total_weight)


@dataclass(frozen=True)
class Contest:
    data: Observations
    request: Request
    terms: Sequence[Term]
    seed: int

    def winner(self, scores: Sequence[Score], best: Score) -> Rival | None:
        """Return the changed model with the lowest BIC, if there is one below the best.

        As many laws as the best has are changed only if that could win back a law, or if it is one.
        """
        lowest = best.bic + caution(best.n_components, self.data.total_weight)
        bics = {own.n_components: own.bic for own in scores if own.n_components < best.n_components}
        leader = None
        for count, bic in sorted((bics | {best.n_components: best.bic}).items()):
            if count == best.n_components > 1 and leader is None:
                break
            rival = self._improved(count, bic - lowest, may_free_noise=best.n_components > 1)
            if rival and rival.standing < lowest:
                leader, lowest = rival, rival.standing
            elif leader:
                break
        # Too few laws can hide the need for a change, so the leader's are tried on them too.
        while leader and leader.score.n_components - 1 in bics:
            fewer = self._fit(leader.model, by_row(self.data), leader.score.n_components - 1, None)
            fewer = fewer and self._with_best_noise(fewer)
            if not (fewer and fewer.standing < leader.standing):
                break
            leader = fewer
        return None if leader is None or self._is_won_back(leader, best) else leader

    def _is_won_back(self, rival: Rival, best: Score) -> bool:
        """Return whether the user's laws lose to fewer only for the price of their parameters.

        Both sides may have one noise level, and be parallel too. And where BIC has taken the last
        law, and a rival could not be mistaken for a mixture, the two are compared by AIC.
        """
        k, count, n = best.n_components, rival.score.n_components, self.data.total_weight
        p, rows = self.data.x.shape[1], by_row(self.data)
        criterion = AIC if count == k - 1 and not rival.resembles_a_mixture else BIC

        def value(score: Score) -> float:
            return score.by(criterion, n) + caution(score.n_components, n)

        most_saved = penalty(criterion, (k - 1) * (p + 1), n)
        if count == k or rival.score.by(criterion, n) < best.by(criterion, n) - most_saved:
            return False

        def leanest(model: Changed, count: int) -> float:
            even = replace(model.family, variants=("shared",))
            families = even, replace(even, shared=tuple(range(p)))
            fits = (self._fit(replace(model, family=own), rows, count, None) for own in families)
            return min((value(fit.score) for fit in fits if fit), default=math.inf)

        lowest = min(value(rival.score), leanest(rival.model, count) if count > 1 else math.inf)
        return min(value(best), leanest(Changed(self.request.family), k)) < lowest

    def _improved(self, count: int, deficit: float, may_free_noise: bool) -> Rival | None:
        """Return so many laws with their best changes, unless those cannot make up the deficit."""
        seen = self.data.handful(max(_ROWS_SEEN // int(visit_counts(self.data).mean()), 300))
        ratio, is_whole = self.data.total_weight / seen.total_weight, len(seen) == len(self.data)
        price = math.log(seen.total_weight) if is_whole else _SAMPLED_PRICE
        rows = merge_copies(seen) if self.request.family.is_plain else by_row(seen)  # type: ignore[attr-defined]
        if not (first := self._fit(Changed(self.request.family), rows, count, None)):
            return None
        best: Rival | None = self._with_changes(first, rows, price)
        if best is first and not may_free_noise:
            return None
        if best and not is_whole:
            freed = self._with_free_noise(best) if may_free_noise else ()
            gain = max(own.score.loglik for own in (best, *freed)) - first.score.loglik
            if best is not first and _OPTIMISM * ratio * 2 * gain < deficit:
                return None
            best = self._fit(best.model, by_row(self.data), count, best, may_search=False)
        best = self._with_best_noise(best) if best and may_free_noise else best
        return best if best and best.words else None

    def _with_changes(self, best: Rival, rows: Observations, price: float) -> Rival:
        """Return the rival with each change in turn that gains more than its parameters' price."""

        def bic(rival: Rival) -> float:
            return price * rival.score.n_parameters + rival.model.charge - 2 * rival.score.loglik

        for _ in range(_MOST_CHANGES):
            residuals = _residuals(best, rows, price)
            models = filter(self._is_allowed, suggestions(best.model, residuals, self.terms))
            fitted = [self._fit(model, rows, best.score.n_components, best) for model in models]
            if (leader := min(filter(None, [best, *fitted]), key=bic)) is best:
                break
            best = leader
        return best

    def _with_best_noise(self, rival: Rival) -> Rival:
        """Return the rival, with its noise set free if that lowers its BIC."""
        return min([rival, *self._with_free_noise(rival)], key=lambda own: own.score.bic)

    def _with_free_noise(self, rival: Rival) -> Iterator[Rival]:
        """Yield the rival with noise of any shape, unless its residuals are not that noise."""
        family, data, k = rival.model.family, rival.found.data, rival.score.n_components
        is_hidden = family.response.link != IDENTITY or family.is_censored or family.random
        if is_hidden or self.request.outliers not in ("aside", "keep"):
            return
        is_pooled = family.variants == ("shared",)
        replaced = sum(1 if own.is_shared or is_pooled else k for own in family.response.shapes[1:])
        for gain, n_shapes in free_noise(rival.found.model, data):
            score = _extended(rival.score, data, n_shapes - replaced, gain)
            yield rival._replace(score=score, has_free_noise=True)

    def _is_allowed(self, model: Changed) -> bool:
        """Return whether the change goes with the user's rule for outliers."""
        if self.request.outliers in ("aside", "keep"):
            return True
        is_scaled_background = model.log_scale and self.request.outliers == "background"
        return model.family.distribution == "gaussian" and not is_scaled_background

    def _fit(
        self,
        model: Changed,
        rows: Observations,
        count: int,
        earlier: Rival | None,
        may_search: bool = True,
    ) -> Rival | None:
        """Return the model's admissible fit. A costly family only climbs from the earlier one."""
        fitted_rows, family, shift = model.as_fitted(rows)
        data, width = by_subject(fitted_rows), fitted_rows.x.shape[1]
        has_room = 2 * count * (width + 1) <= len(rows)
        if not has_room or family.are_impossible(fitted_rows).any():
            return None
        family = replace(family, has_rivals=True)
        request = replace(self.request, family=family, counts=(count,), starts=())
        if earlier and earlier.model.family.response.link == family.response.link:
            start = model.start_from(earlier.found.model, earlier.model, width)  # type: ignore[arg-type]
            request = replace(request, starts=(start,))
        if request.starts and not (may_search and count > 1 and family.distribution == "gaussian"):
            found = climb_from(data, request)
        else:
            try:
                found = search(data, request, np.random.default_rng(self.seed))
            except InputError:  # the user did not ask for this model, so it only loses
                return None
        if found is None or found.best.model.bounded:
            return None
        score = Score.of(found.best, found, found.standard.loglik_shift(data) + shift)
        return Rival(model, found, _extended(score, data, model.n_outside, charge=model.charge))


def _extended(
    score: Score, data: Observations, n_more: int, gain: float = 0.0, charge: float = 0.0
) -> Score:
    """Return the score with more parameters, a gain in log-likelihood and a charge in BIC."""
    extra = bic_penalty(n_more, data.total_weight) + charge - 2 * gain
    return replace(
        score,
        n_parameters=score.n_parameters + n_more,
        loglik=score.loglik + gain,
        bic=score.bic + extra,
        icl=score.icl + extra,
    )


def _residuals(rival: Rival, rows: Observations, price: float) -> Residuals:
    laws: Any = rival.found.model
    data, response = rival.found.data, rival.model.family.response
    fitted_rows = by_row(data)
    weights = for_each_row(data, laws.memberships(data)) * rows.frequencies[:, None]
    if response.link == IDENTITY:
        residuals = linearised(response, fitted_rows).values - laws.predictions(fitted_rows.x)
        if getattr(laws, "random", ()):
            residuals = fitted_rows.values - laws.means(fitted_rows)
    else:
        forecast = laws.forecast(fitted_rows)
        residuals = (fitted_rows.values - forecast.mean()) / (forecast.std() + 1e-300)
    counts = weights.sum(axis=0) + 1e-300
    residuals = residuals - (weights * residuals).sum(axis=0) / counts
    residuals /= np.sqrt((weights * residuals**2).sum(axis=0) / counts) + 1e-300
    slopes = (laws.weights @ laws.coef)[: rows.x.shape[1]]
    return Residuals(rows, residuals.clip(-1e6, 1e6), weights, slopes, price)
