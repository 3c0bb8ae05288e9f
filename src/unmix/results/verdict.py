"""Whether the number of groups is clear. It is called so only with evidence of every kind."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.engine.candidates import CONVERGED, SCREENED
from unmix.errors import InputError
from unmix.fitting.rounding import with_end_cells
from unmix.fitting.scores import Score
from unmix.fitting.search import search
from unmix.fitting.solution import solution_of
from unmix.inference.adequacy import find_misfit
from unmix.moments.estimate import ESTIMATED
from unmix.numerics.blas import one_blas_thread
from unmix.results.readings import APART, describe_reading, rival_reading, runner_up


@dataclass(frozen=True, repr=False)
class Verdict:
    """How far a fit's number of groups can be trusted.

    Attributes
    ----------
    is_clear : bool
    doubts : tuple of str
        Every reason why it is not.
    lead : float
        In BIC, over the best other number of groups. NaN if none was tried.
    misfit : float
        The widest gap between a column's cumulative shares and the model's. NaN without the data.
    """

    doubts: tuple[str, ...]
    lead: float
    misfit: float

    derived = ("is_clear",)

    @property
    def is_clear(self) -> bool:
        return not self.doubts

    def __repr__(self) -> str:
        if self.doubts:
            return " ".join(["The number of groups is not settled.", *self.doubts])
        return (
            f"The choice is clear: the next best number is {self.lead:,.1f} worse in BIC, and the "
            "model follows the data."
        )


def judge(fit: Any) -> Verdict:
    """Return a `Fit`'s verdict."""
    misfit, allowed = (math.nan, 0.0) if fit.data is None else find_misfit(fit.model, fit.data)
    doubts = [*_doubts_of_shape(fit)]
    if misfit > allowed:
        doubts.append(
            "The model does not follow the data closely: the share of values below some point is "
            f"off by {100 * misfit:.1f} percentage points. The groups may have another shape."
        )
    doubts += fit._own_doubts()
    if fit.status not in (CONVERGED, ESTIMATED):
        doubts.append(f"The fit has the status “{fit.status}”: read its notes.")
    scores, k = list(fit.scores), fit.n_components
    if not doubts and not rival_reading(scores, k, fit.bic):  # it could yet be clear
        scores = _with_neighbours_searched(fit)
        if hasty := [own for own in _neighbours(scores, k) if own.status == SCREENED]:
            rival_name = describe_reading(hasty[0])
            doubts.append(f"A rival, {rival_name}, had only a short search.")
        if fit.data is None:
            doubts.append("Without its data, the model cannot be checked against them.")
    if {own.n_components for own in scores} <= {k}:
        doubts.insert(0, "No other number was tried.")
    elif reading := rival_reading(scores, k, fit.bic):
        doubts.insert(0, reading)
    rival = runner_up(scores, k)
    return Verdict(tuple(doubts), rival.bic - fit.bic if rival else math.nan, misfit)


def _doubts_of_shape(fit: Any) -> Iterator[str]:
    k, apart = fit.n_components, fit.separations + np.diag(np.full(fit.n_components, np.inf))
    if apart.min() < APART:
        one, other = np.unravel_index(apart.argmin(), apart.shape)
        yield (
            f"Groups {one} and {other} overlap heavily, so they may be one group of another shape."
        )
    elif fit.n_peaks is not None and fit.n_peaks < k:
        yield "Some group has no peak of its own, so it may be only the tail of another."


def _neighbours(scores: list[Score], k: int) -> list[Score]:
    """Return the best models with one component fewer, and one more."""
    found = (runner_up([own for own in scores if own.n_components == j], k) for j in (k - 1, k + 1))
    return [own for own in found if own]


def _untried_neighbours(fit: Any) -> list[Score]:
    """Return the chosen model with one component fewer and one more, where only others had it."""
    k, family = fit.n_components, fit.request.family
    counts = {own.n_components for own in fit.scores} & {k - 1, k + 1}
    counts -= {own.n_components for own in fit.scores if own.family in ("", family.name)}
    unknown = (0, math.nan, math.inf, math.nan)
    return [Score(j, family.variants[0], *unknown, SCREENED, family.name) for j in sorted(counts)]


@one_blas_thread()
def _with_neighbours_searched(fit: Any) -> list[Score]:
    """Return the selection, after a full search of any neighbour that had only a short one."""
    scores = list(fit.scores)
    if fit.data is None or fit.data_is_sample or fit.inclusion is not None:
        return scores
    scores += _untried_neighbours(fit)
    for own in [*_neighbours(scores, fit.n_components), *scores[len(fit.scores) :]]:
        if own.status == SCREENED:
            try:
                request = fit._request_for(own)
                rows = with_end_cells(fit.data, request.family)
                found = solution_of(search(rows, request, np.random.default_rng(0)))
            except InputError:
                continue
            bic = found.bic + fit._bic_beside if found.status == CONVERGED else math.inf
            scores[scores.index(own)] = replace(own, bic=min(own.bic, bic), status=found.status)
    return scores
