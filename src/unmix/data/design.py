"""How the rows that a user passes become a regression's predictors, response and the rest."""

from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from unmix.advice import first_few
from unmix.data.columns import Columns
from unmix.data.formulas.recipe import Recipe, as_frame, has_columns
from unmix.data.observations import Observations
from unmix.data.points import Points, as_points, check_finite
from unmix.data.subjects import number_subjects
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

Part = Columns | Recipe


class Beside(TypedDict, total=False):
    """What rows may have beside their predictors and response, as `unmix.regress` takes it."""

    gate: Any
    offset: Any
    trials: Any
    subjects: Any
    censored: Any


@dataclass(frozen=True)
class Design:
    """Each part is read from an array's columns, or built from a data frame by a formula."""

    predictors: Part
    response: Part
    gate: Part | None = None
    offset: Part | None = None
    trials: Part | int | None = None  # a number holds for every row
    subjects: str | None = None  # their column, or "" if they came as an array
    formula: str | None = None

    @property
    def response_name(self) -> str:
        return (self.response.names or ("y",))[0]

    @property
    def parts(self) -> dict[str, Part]:
        """Those that the fit has, by name."""
        return {name: part for name, part in vars(self).items() if isinstance(part, Part)}

    @property
    def label_columns(self) -> set[str]:
        """The columns that the fit read as the text of categories or of subjects."""
        parts = [part for part in self.parts.values() if isinstance(part, Recipe)]
        columns = {column for part in parts for column in part.label_columns}
        return columns | {self.subjects} if self.subjects else columns

    def x(self, data: Any) -> Floats:
        return _select(self.predictors, data)

    def has_response(self, data: Any) -> bool:
        return _is_in(self.response, data)

    def without_response(self, data: Any, beside: Beside) -> Observations:
        """Return new rows whose response is unknown."""
        if unknown := beside.keys() - Beside.__annotations__.keys():
            raise TypeError(f"Got an unexpected keyword argument {unknown.pop()!r}.")
        x = self.x(data)
        subjects = self.subject_labels(data, beside.get("subjects"))
        return Observations(
            np.full((len(x), 1), np.nan),
            predictors=x,
            covariates=select_covariates(self.gate, data, beside.get("gate"), len(x)),
            offsets=self._column("offset", data, beside.get("offset"), len(x)),
            trials=self._column("trials", data, beside.get("trials"), len(x)),
            subjects=None if subjects is None else number_subjects(subjects, len(x))[0],
        )

    def rows(self, data: Any, y: Any, beside: Beside) -> Observations:
        """Return new rows. Without y, the response is the data's; if they have none, it is NaN."""
        rows = self.without_response(data, beside)
        if y is not None:
            points = as_points(np.atleast_1d(y) if np.isscalar(y) else y, "y")
            check_finite(points, "y")
            response = _same_length("y", points.values, len(rows))
        elif self.has_response(data):
            response = _select(self.response, data)
        else:
            return rows
        if response.shape[1] != 1:
            raise InputError(f"y must be one column, not {response.shape[1]}.")
        return replace(rows, values=response)

    def subject_labels(self, data: Any, given: Any) -> Any:
        """Return each row's subject: as given, or else the data's column; or None."""
        if given is not None and self.subjects is None:
            raise InputError("This fit has no subjects, so takes no subjects=.")
        if given is None and self.subjects and has_columns(data, [self.subjects]):
            return as_frame(data)[self.subjects]
        return given

    def _column(self, name: str, data: Any, given: Any, n_rows: int) -> Floats | None:
        """Return the offsets or the trials: those given, or else as the fit read them."""
        if (part := getattr(self, name)) is None:
            if given is not None:
                raise InputError(f"This fit has no {name}, so takes no {name}=.")
            return None
        if given is not None or isinstance(part, int):
            return one_for_each_row(name, part if given is None else given, n_rows)[:, 0]
        if not _is_in(part, data):
            source = f", or the column {variables(part)[0]!r}" if variables(part) else ""
            raise InputError(f"This fit needs each row's {name}. Pass {name}={source}.")
        return _select(part, data)[:, 0]


def select_covariates(reader: Part | None, data: Any, gate: Any, n_rows: int) -> Floats | None:
    """Return the covariates that a gate reads from `gate`, or else from the data."""
    if reader is None:
        if gate is not None:
            raise InputError("This fit has no gate, so takes no gate=.")
        return None
    if gate is None and not _is_in(reader, data):
        needed = first_few(labels(reader, "z"), 12)
        raise InputError(f"This fit's weights depend on {needed}. Pass them as gate=.")
    if isinstance(reader, Recipe) and hasattr(gate, "to_frame"):
        gate = gate.to_frame()
    return _same_length("gate", _select(reader, data if gate is None else gate), n_rows)


def labels(part: Part | None, letter: str) -> tuple[str, ...]:
    """Return its columns' names, or else x0, x1 and so on."""
    if part is None:
        return ()
    if isinstance(part, Recipe) or part.names:
        return part.names or ()
    return tuple(f"{letter}{column}" for column in range(part.count))


def variables(part: Part) -> tuple[str, ...]:
    """Return the columns of a data frame that a part reads."""
    return part.variables if isinstance(part, Recipe) else part.names or ()


def one_for_each_row(name: str, given: Any, n_rows: int) -> Floats:
    """Return a column, (n, 1), from one number or from one for each row."""
    points = as_points(np.full(n_rows, given) if np.isscalar(given) else given, name)
    check_finite(points, name)
    if points.values.shape[1] != 1:
        raise InputError(f"{name} must be one column, not {points.values.shape[1]}.")
    return _same_length(name, points.values, n_rows)


def _is_in(part: Part, data: Any) -> bool:
    if isinstance(part, Recipe):
        return part.is_in(data)
    return part.names is not None and set(part.names) <= set(getattr(data, "columns", ()))


def _select(part: Part, data: Any) -> Floats:
    if isinstance(part, Recipe):
        values = part.select(data)
        if values.size:
            check_finite(Points(values, part.names), "the formula")
        return values
    # By name first, so that the other columns may hold anything.
    has_others = _is_in(part, data) and len(data.columns) > len(part.labels)
    return part.select(data[list(part.labels)] if has_others else data)


def _same_length(name: str, values: Floats, n_rows: int) -> Floats:
    if len(values) != n_rows:
        raise InputError(f"{name} has {len(values):,} rows, but X has {n_rows:,}.")
    return values
