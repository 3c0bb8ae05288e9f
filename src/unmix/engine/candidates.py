"""The models in a selection, the rules that rank them, and the starts that they lend each other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unmix.engine import criteria
from unmix.engine.layout import weights_of
from unmix.engine.pool import Maximum
from unmix.engine.presets import CONVERGED_GAP
from unmix.engine.protocol import Model
from unmix.engine.search import Outcome
from unmix.numerics.arrays import Floats

CONVERGED, NOT_CONVERGED, BOUNDARY = "converged", "not converged", "boundary"
SCREENED, INADMISSIBLE = "screened", "no admissible fit"

TIE_DIGITS = 4  # BICs that agree to so many decimals are equal
PATIENCE = 2  # an open choice tries at least so many numbers of components past its best


@dataclass(eq=False)
class Candidate:
    """A model in a selection, with the best that has been found for it."""

    name: str
    model: Model
    starts: Sequence[Floats] = ()
    found: list[Maximum] = field(default_factory=list)  # on the sample, best first
    maxima: list[Maximum] = field(default_factory=list)  # on all the data, best first
    had_second_look: bool = False
    has_challenged: bool = False
    finished: bool = False  # it has had a full search, or the first leg of one
    resume: Callable[[], Outcome] | None = None  # the rest of that search
    is_informed: bool = False  # its best came from the family's own kind of start
    penalty: float = math.nan  # BIC's, and the caution
    caution: float = 0.0  # counts in the choice, but is no part of the BIC that is reported
    pays_for_ambiguity: bool = False  # as under ICL

    @property
    def bic(self) -> float:
        """What the choice goes by: BIC, unless the user named another criterion."""
        if not self.maxima:
            return math.inf
        top = self.maxima[0]
        return self.penalty - 2 * (top.loglik - self.pays_for_ambiguity * top.ambiguity)

    @property
    def is_only_screened(self) -> bool:
        return not (self.had_second_look or self.finished)

    def charge(self, bic_penalty: float, criterion: str | None, n_samples: float) -> None:
        """Set what the model pays in the choice."""
        sizes = self.model.n_components, self.model.n_parameters
        self.caution = criteria.beyond_bic(criterion, *sizes, n_samples)
        self.penalty, self.pays_for_ambiguity = (
            bic_penalty + self.caution,
            criterion == criteria.ICL,
        )

    @property
    def status(self) -> str:
        if not self.maxima:
            return INADMISSIBLE
        if self.resume or not (self.finished or self.model.bounded):
            return SCREENED
        return status_of(self.maxima[0].gap, self.model.bounded)

    def is_blurred(self, n_samples: float) -> bool:
        return bool(self.maxima) and criteria.is_blurred(self.maxima[0].ambiguity, n_samples)

    def bar(self, bic: float) -> float:
        """Return the log-likelihood that would match a BIC."""
        return (self.penalty - bic) / 2


def status_of(gap: float, bounded: bool) -> str:
    """Return the status of a search that has ended, with this estimated gap to the maximum."""
    if bounded:
        return BOUNDARY
    return CONVERGED if gap < CONVERGED_GAP else NOT_CONVERGED


def has_room(model: Model, total_weight: Any) -> Any:
    """Return whether so many rows could make every component admissible, for each total given."""
    return model.n_components * max(model.components.least_count, 2.0) <= total_weight


def is_worth_trying(count: int, best_count: Any) -> Any:
    """Return whether an open choice goes on to this number of components, given its best so far."""
    return count <= best_count + PATIENCE


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate with the lowest BIC. Ties go to the earlier."""
    return min(candidates, key=lambda each: round(each.bic, TIE_DIGITS))


def warm_starts(candidate: Candidate, candidates: Sequence[Candidate]) -> list[Floats]:
    """Return the candidate's own starts and maxima, and starts made from its neighbours'."""
    k = candidate.model.n_components
    peers = [
        each
        for each in candidates
        if each is not candidate and each.maxima and k - 1 <= each.model.n_components <= k
    ]
    borrowed = [each.maxima[0] for each in sorted(peers, key=lambda each: each.bic)[:3]]
    own = [*candidate.maxima[:1], *candidate.found[:2]]
    thetas = [each.theta for each in own + borrowed]
    for larger in candidates:
        if larger.finished and larger.maxima and is_one_fewer(candidate, larger):
            thetas += without_one(larger.maxima[0].theta)
    return [*candidate.starts, *map(candidate.model.adopt, thetas)]


def is_one_fewer(candidate: Candidate, other: Candidate) -> bool:
    sizes = candidate.model.n_components, other.model.n_components
    return candidate.name == other.name and sizes[0] + 1 == sizes[1]


def without_one(theta: Floats) -> list[Floats]:
    """Return theta less each of its lightest components in turn."""
    return [np.delete(theta, j, axis=0) for j in np.argsort(weights_of(theta))[:10]]
