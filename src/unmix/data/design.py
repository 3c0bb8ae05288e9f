"""How the rows that a user passes become a regression's predictors, response and gate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.data.columns import Columns
from unmix.data.formulas.recipe import Recipe
from unmix.data.observations import Observations
from unmix.data.points import Points, as_points, check_finite
from unmix.errors import InputError
from unmix.numerics.arrays import Floats


@dataclass(frozen=True)
class Design:
    """Each part is read from an array's columns, or built from a data frame by a formula."""

    predictors: Columns | Recipe
    response: Columns | Recipe
    gate: Columns | Recipe | None = None
    formula: str | None = None

    @property
    def response_name(self) -> str:
        return (self.response.names or ("y",))[0]

    def x(self, data: Any) -> Floats:
        return _select(self.predictors, data)

    def covariates(self, data: Any, gate: Any, n_rows: int) -> Floats | None:
        """Return the gate's covariates: those given, or else the data's columns of their names."""
        return select_covariates(self.gate, data, gate, n_rows)

    @property
    def label_columns(self) -> set[str]:
        """The columns that the fit read as the text of categories."""
        parts = [part for part in (self.predictors, self.gate) if isinstance(part, Recipe)]
        return {column for part in parts for column in part.label_columns}

    def without_response(self, data: Any, gate: Any) -> Observations:
        """Return new rows whose response is unknown."""
        x = self.x(data)
        return Observations(
            np.full((len(x), 1), np.nan), None, x, self.covariates(data, gate, len(x))
        )

    def has_response(self, data: Any) -> bool:
        return _is_in(self.response, data)

    def rows(self, data: Any, y: Any = None, gate: Any = None) -> Observations:
        """Return new rows. Without y, the response is the data's; if they have none, it is NaN."""
        x = self.x(data)
        if y is not None:
            points = as_points(np.atleast_1d(y) if np.isscalar(y) else y, "y")
            check_finite(points, "y")
            response = _same_length("y", points.values, len(x))
        elif self.has_response(data):
            response = _select(self.response, data)
        else:
            response = np.full((len(x), 1), np.nan)
        if response.shape[1] != 1:
            raise InputError(f"y must be one column, not {response.shape[1]}.")
        return Observations(response, None, x, self.covariates(data, gate, len(x)))


def select_covariates(
    reader: Columns | Recipe | None, data: Any, gate: Any, n_rows: int
) -> Floats | None:
    """Return the covariates that a gate reads from `gate`, or else from the data."""
    if reader is None:
        if gate is not None:
            raise InputError("This fit has no gate, so takes no gate=.")
        return None
    if gate is None and not _is_in(reader, data):
        needed = ", ".join(labels(reader, "z"))
        raise InputError(f"This fit's weights depend on {needed}. Pass them as gate=.")
    if isinstance(reader, Recipe) and hasattr(gate, "to_frame"):
        gate = gate.to_frame()
    return _same_length("gate", _select(reader, data if gate is None else gate), n_rows)


def labels(part: Columns | Recipe | None, letter: str) -> tuple[str, ...]:
    """Return its columns' names, or else x0, x1 and so on."""
    if part is None:
        return ()
    if isinstance(part, Recipe) or part.names:
        return part.names or ()
    return tuple(f"{letter}{column}" for column in range(part.count))


def _is_in(part: Columns | Recipe, data: Any) -> bool:
    if isinstance(part, Recipe):
        return part.is_in(data)
    return part.names is not None and set(part.names) <= set(getattr(data, "columns", ()))


def _select(part: Columns | Recipe, data: Any) -> Floats:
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
