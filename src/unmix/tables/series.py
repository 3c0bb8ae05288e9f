"""What tables give many fits: a series for each group of rows, or for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.columns import choose_columns
from unmix.tables.table import Table


@dataclass(frozen=True)
class NamedSeries:
    values: dict[Any, Floats | InputError]  # a spoilt cell spoils only its own series
    weights: list[Floats] | None
    keys: Sequence[str]  # what the parts of a series' name stand for
    column_names: tuple[str, ...] | None
    notes: Sequence[str]


def series_of_columns(
    tables: Sequence[Table], named: Sequence[str], weights: str | None
) -> NamedSeries:
    weights = tables[0].find_optional(weights)
    columns, notes = choose_columns(tables[0], named, [weights])
    counts = _weights(tables, weights)
    values: dict[Any, Any] = {}
    for column in columns:
        own = [(table, table.same_columns([column])[0]) for table in tables]
        try:
            numbers = np.concatenate([table.numbers(name) for table, name in own])
        except InputError as error:
            values[column] = error
            continue
        # A short column ends in empty cells, which are not missing values.
        length = 1 + np.flatnonzero(~np.isnan(numbers)).max(initial=0)
        values[column] = numbers[:length] if counts is None else numbers
    each = None if counts is None else [counts] * len(columns)
    return NamedSeries(values, each, ["column"], None, notes)


def series_by_group(
    tables: Sequence[Table], named: Sequence[str], weights: str | None, by: Sequence[str]
) -> NamedSeries:
    """Groups come in the order of their first rows."""
    keys = list(dict.fromkeys(tables[0].find(name) for name in by))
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
        np.column_stack(
            [_numbers(table, name, own, faults) for name in table.same_columns(columns)]
        )
        for table, own in zip(tables, np.split(codes, ends[:-1]), strict=True)
    ]
    members = _members(codes)
    firsts = labels.iloc[[rows[0] for rows in members]].itertuples(index=False, name=None)
    points, counts = np.concatenate(blocks), _weights(tables, weights)
    values: dict[Any, Any] = {
        name if keys[1:] else name[0]: faults.get(code, points[rows])
        for code, (name, rows) in enumerate(zip(firsts, members, strict=True))
    }
    each = None if counts is None else [counts[rows] for rows in members]
    return NamedSeries(values, each, keys, tuple(columns), notes)


def _labels(table: Table, keys: Sequence[str]) -> pd.DataFrame:
    """As they were typed: 007 and 7 are two groups, and NA may be a country."""
    names = table.same_columns(keys)
    labels = (table.text(name, keep_missing=True) for name in names)
    return pd.DataFrame(dict(zip(keys, labels, strict=True)))


def _members(codes: Ints) -> list[Ints]:
    """The rows of each group. A negative code is no group."""
    sizes = np.bincount(codes + 1)
    return np.split(codes.argsort(kind="stable"), np.cumsum(sizes)[:-1])[1:]


def _numbers(table: Table, column: str, codes: Ints, faults: dict[int, InputError]) -> Floats:
    try:
        return table.numbers(column)
    except InputError:
        numbers = np.full(len(codes), np.nan)
    for code, rows in enumerate(_members(codes)):
        try:
            if rows.size:
                numbers[rows] = table.keeping(rows).numbers(column)
        except InputError as error:
            faults.setdefault(code, error)
    return numbers


def _weights(tables: Sequence[Table], column: str | None) -> Floats | None:
    return np.concatenate([table.frequencies(column) for table in tables]) if column else None
