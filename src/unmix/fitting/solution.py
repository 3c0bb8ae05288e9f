"""What any way of fitting returns: a model in the user's units, and how it was arrived at."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.candidates import BOUNDARY, NOT_CONVERGED, Candidate
from unmix.engine.criteria import bic_penalty
from unmix.errors import FitWarning
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting.scores import Score
from unmix.fitting.search import Search
from unmix.moments.methods import Method
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.matching import adjusted_rand_index
from unmix.storage.plain import unsaved

EXACT, NOT_IDENTIFIED = "exact fit", "not identified"
WARNINGS = {
    BOUNDARY: (
        "No admissible maximum was found with this many components: one would hold too few rows, "
        "duplicate another or be narrower than the data's rounding. This is the best fit on that "
        "boundary; fewer components may describe the data."
    ),
    NOT_CONVERGED: (
        "The likelihood was still rising when the search stopped. It is nearly flat here, so the "
        "data may not determine this many components."
    ),
    NOT_IDENTIFIED: (
        "These items cannot identify so many classes: other weights and probabilities fit every "
        "possible table exactly as well, so the estimates are arbitrary. Fit fewer classes, or add "
        "items."
    ),
    EXACT: (
        "A law fits its rows exactly, or to within the rounding of the response. Its sigma is "
        "held at a floor, so the log-likelihood and BIC mean nothing beside another fit's."
    ),
}

_ROWS_COMPARED = 2048  # to say how differently a rival groups the data
_UNDECIDED_ROWS = 0.01  # a gate that leaves fewer has run off towards a hard rule


class Deferred:
    """Let a dataclass field take a function in place of a value, and call it on first reading."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            raise AttributeError(self.name)  # which tells dataclasses that there is no default
        held = vars(instance)
        if callable(value := held[self.name]):
            value = held[self.name] = value()
        return value

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = value


@dataclass(frozen=True, eq=False)
class Alternative:
    """Another maximum of the same model, with the same attributes for its parameters.

    `agreement` is the adjusted Rand index between its grouping of the rows and the best's.
    """

    model: FittedModel = unsaved()
    loglik: float = Deferred()  # type: ignore[assignment]
    agreement: float = math.nan

    @property
    def derived(self) -> tuple[str, ...]:
        return self.model.shown

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model":
            raise AttributeError(name)
        return getattr(self.model, name)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Solution:
    """The results' classes document these fields."""

    request: Request = unsaved()  # for this one model, in its order
    model: FittedModel = unsaved()
    loglik: float = Deferred()  # type: ignore[assignment]
    n_samples: float
    n_parameters: int
    status: str
    notes: tuple[str, ...] = ()
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pile_ups: tuple[float, ...] = ()  # values that a fit saved by 0.1.0 had set aside
    scores: tuple[Score, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    method: str = "likelihood"
    estimator: Method | None = None  # of a moment method: runs it again on other data
    trace: tuple[float, ...] = ()
    inclusion: Floats | None = None
    support_penalty: float = 0.0  # what BIC charges for choosing a sparse fit's predictors
    data: Observations | None = unsaved(default=None)  # as modelled
    # How many rows the user gave, and where those modelled are among them, if not in order.
    places: tuple[int, Ints | None] | None = unsaved(default=None)
    data_is_sample: bool = False  # a weighted one, of rows that were never all in memory

    @property
    def bic(self) -> float:
        penalty = bic_penalty(self.n_parameters, self.n_samples) + self.support_penalty
        return penalty - 2 * self.loglik

    def warn_of_status(self, stacklevel: int) -> None:
        """Warn unless it has converged. `stacklevel` is the caller's."""
        if self.status in WARNINGS:
            warnings.warn(WARNINGS[self.status], FitWarning, stacklevel=stacklevel + 1)


def solution_of(found: Search, loglik_shift: float | None = None) -> Solution:
    """Return what a search found, with its components in the documented order."""
    best, data, standard = found.best, found.data, found.standard
    model: Any = best.model
    shift = standard.loglik_shift(data) if loglik_shift is None else loglik_shift
    order, top = found.model.reported_order(), best.maxima[0]
    fitted = found.model.take(order)
    request = found.request.narrowed(model.n_components, best.name)
    are_exact = standard.units.are_exact(model.components, model.unwrap(top.theta))
    status, notes = _judge(_status(found, best), are_exact[order])
    rivals = [(standard.to_fitted(model, own.theta), own.loglik + shift) for own in best.maxima[1:]]
    return Solution(
        request=replace(request, fixed={name: own[order] for name, own in request.fixed.items()}),
        model=fitted,
        loglik=top.loglik + shift,
        n_samples=data.total_weight,
        n_parameters=int(model.n_parameters),
        status=status,
        notes=(*fitted.remarks(data), *_gate_remarks(fitted, data), *notes),
        scores=tuple(
            replace(Score.of(own, found, shift), status=_status(found, own))
            for own in found.candidates
        ),
        alternatives=alternatives_to(fitted, rivals, data),
        trace=tuple(loglik + shift for loglik in found.trace),
        data=data,
    )


def alternatives_to(
    best: FittedModel, rivals: Sequence[tuple[FittedModel, Any]], data: Observations
) -> tuple[Alternative, ...]:
    """Return rival models with their log-likelihoods, each compared with the best."""
    if not rivals:
        return ()
    seen = data.handful(_ROWS_COMPARED)
    labels = best.labels(seen)
    return tuple(
        Alternative(
            rival.take(rival.reported_order()),
            loglik,
            adjusted_rand_index(labels, rival.labels(seen), seen.weights),
        )
        for rival, loglik in rivals
    )


def _status(found: Search, candidate: Candidate) -> str:
    """Return a candidate's status. Covariates or labels may identify what the values do not."""
    units, components = found.standard.units, candidate.model.components
    is_identified = found.data.have_own_weights or units.is_identified(components)
    return candidate.status if is_identified else NOT_IDENTIFIED


def _judge(status: str, are_exact: Bools) -> tuple[str, tuple[str, ...]]:
    """Return the status to report, and the notes that explain it."""
    notes = (WARNINGS[status],) if status in WARNINGS else ()
    if not are_exact.any():
        return status, notes
    named = f"Exact: component {', '.join(map(str, np.flatnonzero(are_exact)))}."
    return status if notes else EXACT, (*notes, f"{named} {WARNINGS[EXACT]}")


def _gate_remarks(model: FittedModel, data: Observations) -> list[str]:
    if model.mixing.gate is None or model.n_components == 1:
        return []
    priors = np.exp(model.mixing.log_weights(data.covariates, len(data)))
    if (data.frequencies @ (priors * (1 - priors))).min() >= _UNDECIDED_ROWS:
        return []
    return [
        "The gate separates a component from the rest without error. Its coefficients show where "
        "the border lies, but their size is arbitrary."
    ]
