"""The solutions of many series as stacked arrays, and how parts of them are made and joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmix.data.columns import Columns
from unmix.engine.candidates import CONVERGED, status_of
from unmix.engine.criteria import bic_penalty
from unmix.engine.layout import weights_of
from unmix.families.measured import reported_order
from unmix.fitting.many.choice import Choice
from unmix.fitting.many.evidence import evidence_of
from unmix.fitting.many.stack import Stack
from unmix.fitting.solution import WARNINGS, Solution
from unmix.numerics.arrays import Floats, Ints

FAILED = "failed"

_MOMENTS = ("weights", "means", "covariances")
_BY_SERIES = (
    *("n_components", "family", "options", "covariance"),
    *("loglik", "n_samples", "n_parameters", "status", "evidence"),
)


@dataclass(frozen=True)
class Remarks:
    """What was decided for one series, as a single fit reports it."""

    notes: tuple[str, ...] = ()
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pile_ups: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solutions:
    """`unmix.ManyFits` documents these fields."""

    weights: Floats
    means: Floats
    covariances: Floats
    parameters: dict[str, Floats]
    n_components: Ints
    family: NDArray[Any]
    options: NDArray[Any]  # of each family but its covariance, as a dict; or None
    covariance: NDArray[Any]
    loglik: Floats
    n_samples: Floats
    n_parameters: Ints
    status: NDArray[Any]
    evidence: Floats
    remarks: dict[int, Remarks]

    @property
    def bic(self) -> Floats:
        return bic_penalty(self.n_parameters, self.n_samples) - 2 * self.loglik

    def by_component(self) -> dict[str, Floats]:
        """Return every array that has an entry for each component of each series, by name."""
        return {name: getattr(self, name) for name in _MOMENTS} | self.parameters

    def __len__(self) -> int:
        return len(self.status)

    @classmethod
    def blank(cls, count: int, k: int, d: int, like: Mapping[str, Floats] | None = None) -> Self:
        """Return failures, to be filled in, with room for parameters like these."""
        return cls(
            weights=np.full((count, k), np.nan),
            means=np.full((count, k, d), np.nan),
            covariances=np.full((count, k, d, d), np.nan),
            parameters={
                name: np.full((count, k, *(d,) * (own.ndim - 2)), np.nan)
                for name, own in (like or {}).items()
            },
            n_components=np.zeros(count, np.int64),
            family=np.full(count, "", dtype=object),
            options=np.full(count, None),
            covariance=np.full(count, "", dtype=object),
            loglik=np.full(count, np.nan),
            n_samples=np.full(count, np.nan),
            n_parameters=np.zeros(count, np.int64),
            status=np.full(count, FAILED, dtype=object),
            evidence=np.full(count, np.nan),
            remarks={},
        )

    @classmethod
    def of_failure(cls, reason: str, d: int) -> Self:
        return replace(cls.blank(1, 1, d), remarks={0: Remarks((reason,))})

    @classmethod
    def of_one(cls, solution: Solution, columns: Columns) -> Self:
        model: Any = solution.model
        k, used = model.n_components, np.array(columns.used)
        parameters = {name: own for name, own in model.arrays().items() if name not in _MOMENTS}
        if model.degrees_of_freedom < np.inf:
            parameters["degrees_of_freedom"] = np.full(k, model.degrees_of_freedom)
        one = cls.blank(1, k, columns.count, {name: own[None] for name, own in parameters.items()})
        arrays = {name: getattr(model, name) for name in _MOMENTS} | parameters
        for name, array in one.by_component().items():
            array[0][of_columns(array[0], used)] = arrays[name]
        family = solution.request.family
        one.n_components[0], one.covariance[0] = k, family.variants[0]
        one.family[0], one.options[0] = family.name, _other_options(family)
        for name in ("loglik", "n_samples", "n_parameters", "status"):
            getattr(one, name)[0] = getattr(solution, name)
        one.evidence[0] = evidence_of(solution)
        if solution.notes:
            one.remarks[0] = Remarks(solution.notes, solution.set_aside)
        return one

    @classmethod
    def of_choice(
        cls, stack: Stack, choice: Choice, evidence: Floats, remarks: dict[int, Remarks]
    ) -> Self:
        """Return a stack's choices in the user's units, with components in the documented order."""
        weights = weights_of(choice.thetas).copy()
        arrays = {"weights": weights} | stack.units.parameters(choice.thetas)
        is_unused = weights == 0
        for array in arrays.values():
            array[is_unused] = np.nan
        ordered = (
            np.arange(len(weights))[:, None],
            reported_order(arrays["means"], arrays["covariances"]),
        )
        status = np.array(
            [status_of(gap, bounded=False) for gap in choice.gap.tolist()], dtype=object
        )
        for place in np.flatnonzero(status != CONVERGED).tolist():
            own = remarks.get(place, Remarks())
            remarks = remarks | {place: replace(own, notes=(*own.notes, WARNINGS[status[place]]))}
        return cls(
            **{name: arrays.pop(name)[ordered] for name in _MOMENTS},  # type: ignore[arg-type]
            parameters={name: array[ordered] for name, array in arrays.items()},
            n_components=choice.n_components,
            family=np.full(len(weights), stack.family.name, dtype=object),
            options=np.full(len(weights), _other_options(stack.family)),
            covariance=np.array(stack.family.variants, dtype=object)[choice.variant],
            loglik=choice.loglik - stack.totals * stack.units.log_volumes,
            n_samples=stack.totals,
            n_parameters=choice.n_parameters,
            status=status,
            evidence=evidence,
            remarks=remarks,
        )


def of_columns(array: Floats, used: Ints) -> tuple[Any, ...]:
    """Return the index of these columns, in one series' array with an entry for each component."""
    return (slice(None), *np.ix_(*[used] * (array.ndim - 1)))


def _other_options(family: Any) -> dict[str, Any] | None:
    return {key: own for key, own in family.options.items() if key != "covariance"} or None


Part = tuple[Ints, Solutions]  # the places of some series, and their solutions


def join(parts: Sequence[Part], count: int, least_width: int) -> Solutions:
    """Return the parts as one. A later part replaces an earlier one's solution of a series."""
    k = max(least_width, *(own.weights.shape[1] for _, own in parts))
    parameters = {name: array for _, own in parts for name, array in own.parameters.items()}
    whole = Solutions.blank(count, k, parts[0][1].means.shape[2], parameters)
    remarks: list[Any] = [None] * count
    for places, own in parts:
        arrays = own.by_component()
        for name, array in whole.by_component().items():
            array[places] = np.nan
            if name in arrays:
                array[places, : own.weights.shape[1]] = arrays[name]
        for name in _BY_SERIES:
            getattr(whole, name)[places] = getattr(own, name)
        for index, place in enumerate(places.tolist()):
            remarks[place] = own.remarks.get(index)
    k = max(least_width, whole.n_components.max())
    trimmed: Any = {
        name: np.ascontiguousarray(own[:, :k]) for name, own in whole.by_component().items()
    }
    moments = {name: trimmed.pop(name) for name in _MOMENTS}
    noted = {place: own for place, own in enumerate(remarks) if own}
    return replace(whole, **moments, parameters=trimmed, remarks=noted)
