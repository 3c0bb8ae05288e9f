"""Rebuild one side of a formula on new rows, from data alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unmix.data.formulas.expressions import Expression, compute
from unmix.data.formulas.levels import level_numbers
from unmix.data.points import as_points
from unmix.errors import InputError, RowError, naming_rows
from unmix.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Factor:
    """Numbers computed from a row; or a category, whose coding has a row for each level."""

    label: str
    expression: Expression
    levels: tuple[Any, ...] | None = None
    coding: Floats | None = None

    @property
    def column(self) -> str | None:
        """The column that it takes unchanged, if there is one."""
        return self.expression[1] if self.expression[0] == "column" else None

    def columns(self, frame: Any) -> Floats:
        if self.levels is None or self.coding is None:
            values = np.asarray(compute(self.expression, frame))
            return as_points(values, f"the term {self.label}").values
        # Arithmetic is done in floats, which would merge long identifiers.
        labels = compute(self.expression, frame) if self.column is None else frame[self.column]
        return self.coding[level_numbers(f"The term {self.label}", labels, self.levels)]


@dataclass(frozen=True)
class Recipe:
    """Each term is a multiple of every product of its factors' columns."""

    names: tuple[str, ...]  # of the columns that it builds
    variables: tuple[str, ...]  # the columns that it reads
    terms: tuple[tuple[float, tuple[Factor, ...]], ...] | None  # None if it needs the user's code
    code: Callable[[Any], Floats] | None = field(default=None, metadata={"saved": False})

    @property
    def label_columns(self) -> set[str]:
        """The columns whose values are the text of a category's levels."""
        factors = [factor for _, factors in self.terms or () for factor in factors]
        return {
            factor.column
            for factor in getattr(self.code, "categories", factors)
            if factor.column and factor.levels and isinstance(factor.levels[0], str)
        }

    def is_in(self, data: Any) -> bool:
        """Whether the data have every column that is read."""
        return has_columns(data, self.variables)

    def select(self, data: Any) -> Floats:
        """Build the columns. A row with a gap in what they are built from is NaN."""
        frame = as_frame(data)
        if absent := [name for name in self.variables if name not in frame]:
            raise InputError(f"The data have no column {absent[0]!r}, which the formula needs.")
        if self.terms is None and self.code is None:
            raise InputError(
                "This model's formula calls a function of your own, which a saved file cannot "
                "hold. Compute that term as a column of the data, and fit again."
            )
        rows = complete_rows(frame, self.variables)
        matrix = np.full((len(frame), len(self.names)), np.nan)
        if rows.size and self.names:
            try:
                with np.errstate(all="ignore"), naming_rows(rows.item):
                    complete = frame[list(self.variables)].iloc[rows].reset_index(drop=True)
                    matrix[rows] = self._build(complete)
            except InputError:
                raise
            except Exception as error:  # a transform may raise anything at values it dislikes
                raise InputError(f"The formula cannot be applied to these rows: {error}") from error
        return matrix

    def _build(self, frame: Any) -> Floats:
        if self.terms is None:
            assert self.code is not None
            return self.code(frame)
        blocks = []
        for multiple, factors in self.terms:
            block = np.full((len(frame), 1), multiple)
            for factor in factors:  # the first factor's columns vary fastest
                block = (factor.columns(frame)[:, :, None] * block[:, None]).reshape(len(frame), -1)
            blocks.append(block)
        return np.hstack(blocks)


def has_columns(data: Any, names: Sequence[str]) -> bool:
    """Return whether a data frame, or a dict of columns, has all of these."""
    own = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    return set(names) <= set(map(str, own))


def as_frame(data: Any) -> Any:
    """A pandas frame with text for names and rows numbered from 0, from any table."""
    import pandas as pd

    is_records = getattr(getattr(data, "dtype", None), "names", None) is not None
    if not (hasattr(data, "columns") or isinstance(data, Mapping) or is_records):
        raise InputError(
            f"A formula needs a data frame or a dict of columns, not {type(data).__name__}."
        )
    if hasattr(data, "columns") and not isinstance(data, pd.DataFrame):
        data = {name: pandas_values(data[name]) for name in data.columns}
    elif isinstance(data, Mapping) and all(map(np.isscalar, data.values())):
        data = [data]
    try:
        frame = pd.DataFrame(data).rename(columns=str).reset_index(drop=True)
    except ValueError as error:
        raise InputError(f"The data are no table: {error}.") from error
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The data have two columns named {repeated!r}.")
    return frame


def check_terms(values: Floats, names: Sequence[str]) -> None:
    """Refuse a term that is not finite, though what it was built from is."""
    if (undefined := ~np.isfinite(values)).any():
        row, column = np.argwhere(undefined)[0].tolist()
        problem = f"{names[column]} is {values[row, column]}"
        raise RowError("In ", row, f", {problem}. Remove the row, or change the formula.")


def complete_rows(frame: Any, variables: tuple[str, ...]) -> Ints:
    return np.flatnonzero(frame[list(variables)].notna().all(axis=1).to_numpy())


def pandas_values(column: Any) -> Any:
    """The values of a polars column, in the types that a NumPy array would lose."""
    import pandas as pd

    kind = type(getattr(column, "dtype", None)).__name__
    if kind in ("Enum", "Categorical"):
        levels = column.dtype.categories.to_list() if kind == "Enum" else None
        return pd.Categorical(column.to_list(), levels)
    if kind in ("Int64", "UInt64") and column.null_count():
        return pd.array(column.to_list(), kind)
    return np.asarray(column)
