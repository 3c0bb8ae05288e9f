"""The rows of a selection: each model that was tried, and how well it did."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.engine import criteria
from unmix.engine.candidates import Candidate
from unmix.engine.layout import weights_of
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting.search import Search
from unmix.storage.plain import unsaved

_ROWS_SEEN = 20_000  # for an entropy
_LEADING_VARIANTS = 3


@dataclass(frozen=True)
class Score:
    """One row of a selection. Lower BIC and ICL are better."""

    n_components: int
    model: str
    n_parameters: int
    loglik: float
    bic: float
    icl: float
    status: str
    family: str = ""
    smallest_weight: float = math.nan
    entropy: float = math.nan  # relative; it is worked out only when it is shown or saved
    request: Request | None = unsaved(default=None, compare=False, repr=False)  # of its search
    fitted: Callable[[], FittedModel] | None = unsaved(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, candidate: Candidate, found: Search, loglik_shift: float) -> Self:
        """Return the score of a candidate like those of this search."""
        model: Any = candidate.model
        k, size, name = model.n_components, int(model.n_parameters), found.request.family.name
        if not candidate.maxima:
            return cls(
                k, candidate.name, size, math.nan, math.nan, math.nan, candidate.status, name
            )
        top = candidate.maxima[0]
        loglik, weights = top.loglik + loglik_shift, weights_of(top.theta).tolist()
        bic = candidate.penalty - candidate.caution - 2 * loglik
        return cls(
            *(k, candidate.name, size, loglik, bic, bic + 2 * top.ambiguity, candidate.status),
            family=name,
            request=found.request,
            smallest_weight=min(weights) / sum(weights),
            fitted=functools.partial(found.standard.to_fitted, model, top.theta),
        )

    def by(self, criterion: str | None, n_samples: float) -> float:
        """Return the value of a criterion, or without one what the default choice goes by."""
        extra = criteria.beyond_bic(criterion, self.n_components, self.n_parameters, n_samples)
        return (self.icl if criterion == criteria.ICL else self.bic) + extra

    def is_blurred(self, n_samples: float) -> bool:
        return criteria.is_blurred((self.icl - self.bic) / 2, n_samples)

    def with_entropy(self, data: Observations | None) -> "Score":
        """Return the score with its entropy on these rows, if they and its model are at hand."""
        if data is None or self.fitted is None:
            return self
        return replace(self, entropy=relative_entropy(self.fitted(), data), fitted=None)


def scores_of(found: Search, loglik_shift: float | None = None) -> tuple[Score, ...]:
    shift = found.standard.loglik_shift(found.data) if loglik_shift is None else loglik_shift
    return tuple(Score.of(candidate, found, shift) for candidate in found.candidates)


def leading_variants(ranked: Iterable[Score]) -> tuple[str, ...]:
    """Return the first few structures among scores that are in order, best first."""
    return tuple(dict.fromkeys(score.model for score in ranked))[:_LEADING_VARIANTS]


def relative_entropy(model: FittedModel, data: Observations) -> float:
    """Return 1 if every row's component is certain, and 0 if all are equally likely for each."""
    if model.n_components == 1:
        return 1.0
    seen = data.evenly_taken(_ROWS_SEEN)
    shares = np.nan_to_num(model.memberships(seen))
    by_row = -(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=1)
    return 1 - float(np.average(by_row, weights=seen.weights)) / math.log(model.n_components)
