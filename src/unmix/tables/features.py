"""Tables that describe an experiment's features: their ranges, or the queries that are allowed."""

from typing import Any

import numpy as np

from unmix.advice import quoted
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.table import Table


def read_feature_ranges(table: Table) -> tuple[list[str], dict[str, Any]]:
    """Return the features' names, each with its unit, and their low, high and any step."""
    columns = {name: table.match(name) for name in ("name", "unit", "low", "high", "step")}
    found = {name: column for name, column in columns.items() if column}
    if not {"name", "low", "high"} <= set(found) or len(found) < len(table.columns):
        raise InputError(
            f"{table.name} must have the columns name, low and high, and may have unit and step, "
            f"but has {quoted(table.columns)}."
        )
    names = table.text(found.pop("name"), keep_missing=True).fillna("").tolist()
    if unit_column := found.pop("unit", None):
        units = table.text(unit_column, keep_missing=True).fillna("")
        names = [
            f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)
        ]
    values = full_matrix(table, list(found.values()))
    return names, dict(zip(found, values.T, strict=True))


def read_allowed(table: Table) -> tuple[list[str] | None, Floats]:
    """Return the features' names, if the table has a header, and its rows as queries."""
    return table.columns if table.has_header else None, full_matrix(table, table.columns)


def full_matrix(table: Table, columns: list[str]) -> Floats:
    """Return columns of numbers, or name the first cell that is empty."""
    values = table.matrix(columns)
    if len(empty := np.argwhere(np.isnan(values))):
        raise InputError(f"{table.place(int(empty[0, 0]), columns[empty[0, 1]])} is empty.")
    return values
