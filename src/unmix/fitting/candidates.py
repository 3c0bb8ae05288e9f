"""The models in a selection, and the starts that they lend each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from unmix.engine.finish import CONVERGED_GAP
from unmix.engine.pool import Maximum
from unmix.families.protocol import Model
from unmix.numerics.arrays import Floats

CONVERGED, NOT_CONVERGED, BOUNDARY = "converged", "not converged", "boundary"
SCREENED, INADMISSIBLE = "screened", "no admissible fit"


@dataclass(eq=False)
class Candidate:
    """A model in a selection, with the best that has been found for it."""

    name: str
    model: Model
    starts: Sequence[Floats] = ()
    found: list[Maximum] = field(default_factory=list)  # on the sample, best first
    maxima: list[Maximum] = field(default_factory=list)  # on all the data, best first
    finished: bool = False
    penalty: float = math.nan  # BIC's

    @property
    def bic(self) -> float:
        return self.penalty - 2 * self.maxima[0].loglik if self.maxima else math.inf

    @property
    def status(self) -> str:
        if not self.maxima:
            return INADMISSIBLE
        if self.model.bounded:
            return BOUNDARY
        if not self.finished:
            return SCREENED
        return CONVERGED if self.maxima[0].gap < CONVERGED_GAP else NOT_CONVERGED

    def bar(self, bic: float) -> float:
        """The log-likelihood that would match a BIC."""
        return (self.penalty - bic) / 2


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """The lowest BIC. Ties go to the earlier."""
    return min(candidates, key=lambda each: round(each.bic, 4))


def warm_starts(candidate: Candidate, candidates: Sequence[Candidate]) -> list[Floats]:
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
    """Theta less each of its lightest components in turn."""
    return [np.delete(theta, j, axis=0) for j in np.argsort(theta[:, -1, -1])[:10]]
