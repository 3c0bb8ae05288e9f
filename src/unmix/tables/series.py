"""What tables give many fits: a series for each group of rows, or for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unmix.data.censoring import censored_argument
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.censoring import read_censored
from unmix.tables.columns import choose_columns
from unmix.tables.table import Table


@dataclass(frozen=True)
class NamedSeries:
    values: dict[Any, Floats | InputError]  # a spoilt cell spoils only its own series
    sides: list[Ints | None]  # of each series' values, if some are only limits
    weights: list[Floats] | None
    keys: Sequence[str]  # what the parts of a series' name stand for
    column_names: tuple[str, ...] | None
    notes: Sequence[str]
    rows: list[Ints] | None = None  # of each group, through all the tables; None for columns

    def censored(self, stated: tuple[float | None, ...] | None) -> Any:
        """Return `censored` for `fit_many`: the stated limits, with those that the cells give."""
        if all(sides is None for sides in self.sides):
            return stated
        limits = [
            None if isinstance(own, InputError) else censored_argument(own.ravel(), sides, stated)
            for own, sides in zip(self.values.values(), self.sides, strict=True)
        ]
        return tuple(map(list, zip(*(own or (None, None) for own in limits), strict=True)))


def series_of_columns(
    tables: Sequence[Table], named: Sequence[str], weights: str | None
) -> NamedSeries:
    weights = tables[0].find_optional(weights)
    columns, notes = choose_columns(tables[0], named, [weights])
    counts = _weights(tables, weights)
    values: dict[Any, Any] = {}
    sides: list[Ints | None] = []
    for column in columns:
        own = [(table, table.same_columns([column])) for table in tables]
        try:
            cells = np.concatenate([_cells(table, names) for table, names in own])
        except InputError as error:
            values[column] = error
            sides.append(None)
            continue
        if counts is None:  # a short column ends in empty cells, which are not missing values
            cells = cells[: 1 + np.flatnonzero(~np.isnan(cells[:, 0])).max(initial=0)]
        values[column] = cells[:, 0]
        sides.append(_sides(cells))
    each = None if counts is None else [counts] * len(columns)
    return NamedSeries(values, sides, each, ["column"], None, [*notes, *_censoring_notes(sides)])


def series_by_group(
    tables: Sequence[Table], named: Sequence[str], weights: str | None, by: Sequence[str]
) -> NamedSeries:
    """Return a series for each group of rows, in the order of their first rows."""
    keys = list(dict.fromkeys(tables[0].find(name) for name in tables[0].split_names(by)))
    weights = tables[0].find_optional(weights)
    columns, notes = choose_columns(tables[0], named, [*keys, weights])
    labels = pd.concat([_labels(table, keys) for table in tables], ignore_index=True)
    groups = labels.groupby(keys, sort=False)
    codes = groups.ngroup().fillna(-1).to_numpy(np.int64)
    if not groups.ngroups:
        raise InputError(f"No row has a value in {' and '.join(map(repr, keys))}.")
    if unnamed := int((codes < 0).sum()):
        notes = [*notes, f"Left out for having no group: {unnamed:,} row{'s' * (unnamed > 1)}."]

    faults: dict[int, InputError] = {}
    ends = np.cumsum([len(table.frame) for table in tables])
    blocks = [
        _cells_by_group(table, table.same_columns(columns), own, faults)
        for table, own in zip(tables, np.split(codes, ends[:-1]), strict=True)
    ]
    members = _members(codes)
    firsts = labels.iloc[[rows[0] for rows in members]].itertuples(index=False, name=None)
    cells, counts = np.concatenate(blocks), _weights(tables, weights)
    values: dict[Any, Any] = {
        name if keys[1:] else name[0]: faults.get(code, cells[rows, :-1])
        for code, (name, rows) in enumerate(zip(firsts, members, strict=True))
    }
    sides = [_sides(cells[rows]) for rows in members]
    each = None if counts is None else [counts[rows] for rows in members]
    notes = [*notes, *_censoring_notes(sides)]
    return NamedSeries(values, sides, each, keys, tuple(columns), notes, members)


def _labels(table: Table, keys: Sequence[str]) -> pd.DataFrame:
    """Return the keys as they were typed: 007 and 7 are two groups, and NA may be a country."""
    names = table.same_columns(keys)
    labels = (table.text(name, keep_missing=True) for name in names)
    return pd.DataFrame(dict(zip(keys, labels, strict=True)))


def _members(codes: Ints) -> list[Ints]:
    """The rows of each group. A negative code is no group."""
    sizes = np.bincount(codes + 1)
    return np.split(codes.argsort(kind="stable"), np.cumsum(sizes)[:-1])[1:]


def _cells(table: Table, columns: Sequence[str]) -> Floats:
    """The columns' values, and last their sides, which are 0 for exact values."""
    values, sides = read_censored(table, columns)
    return np.column_stack([values, np.zeros(len(values)) if sides is None else sides])


def _cells_by_group(
    table: Table, columns: Sequence[str], codes: Ints, faults: dict[int, InputError]
) -> Floats:
    try:
        return _cells(table, columns)
    except InputError:
        cells = np.full((len(codes), len(columns) + 1), np.nan)
    for code, rows in enumerate(_members(codes)):
        try:
            if rows.size:
                cells[rows] = _cells(table.keeping(rows), columns)
        except InputError as error:
            faults.setdefault(code, error)
    return cells


def _sides(cells: Floats) -> Ints | None:
    sides = np.nan_to_num(cells[:, -1]).astype(np.int64)
    return sides if sides.any() else None


def _censoring_notes(sides: Sequence[Ints | None]) -> list[str]:
    count = sum(np.count_nonzero(own) for own in sides if own is not None)
    return [f"Cells with < or >, read as censored: {count:,}."] if count else []


def _weights(tables: Sequence[Table], column: str | None) -> Floats | None:
    return np.concatenate([table.frequencies(column) for table in tables]) if column else None
