"""Files as a data set whose blocks are tables, and the numbers in those."""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unmix.data.censoring import limits_of
from unmix.data.observations import Observations
from unmix.data.points import Points, check_finite
from unmix.errors import InputError
from unmix.streaming.files import Files
from unmix.streaming.numbers import Stream
from unmix.streaming.passes import Dataset
from unmix.streaming.pieces import Piece
from unmix.tables.censoring import read_censored
from unmix.tables.histogram import Histogram
from unmix.tables.table import Table


def refuse_histogram(files: Files) -> None:
    if histogram := Histogram.find(files.head, files.named, None):
        raise InputError(
            f"{files.head.name} holds a histogram, with counts in {histogram.count!r}. Give "
            "`unmix fit` that one file, or `unmix.fit` its Bins; or name columns of measurements."
        )


def open_files(
    files: Files, weights: str | None, columns: list[str], notes: Sequence[str]
) -> Stream:
    """Return the rows of these columns of measurements."""
    if read_censored(files.head, columns)[1] is not None:
        notes = [*notes, f"In column {columns[0]!r}, cells with < or > are read as censored."]
    read = functools.partial(_read_numbers, columns, weights)
    return Stream(open_tables(files, columns, weights), read, (*files.head.notes, *notes))


def open_tables(files: Files, columns: Sequence[str], weights: str | None) -> Dataset:
    """Return the files as tables with at least these columns, on any open Dask `Client`."""
    split = functools.partial(_split, [*columns, weights] if weights else columns)
    return Dataset(files.pieces, split, on_dask=_has_client())


def weight_column(files: Files, sample_weight: Any) -> str | None:
    if not isinstance(sample_weight, str | None):
        raise InputError("With files, sample_weight must be the name of one of their columns.")
    return files.head.find_optional(sample_weight)


def _split(columns: Sequence[str], piece: Piece) -> Iterator[tuple[int, Table]]:
    for table in piece.tables(columns):
        table.same_columns(columns)  # or a line of anything would pass for an empty table
        yield len(table.frame), table


def _read_numbers(columns: list[str], weights: str | None, table: Table) -> Observations:
    values, sides = read_censored(table, table.same_columns(columns))
    try:
        check_finite(Points(values, None))
    except InputError:
        row, column = np.argwhere(np.abs(values) >= np.nanmax(np.abs(values)))[0]
        raise InputError(
            f"{table.place(row, columns[column])}: the value is {values[row, column]:g}, too large "
            "to fit. Correct it, or empty the cell to leave it out."
        ) from None
    return Observations(
        values,
        table.frequencies(weights) if weights else None,
        limits=None if sides is None else limits_of(values[:, 0], sides),
        names=tuple(columns),
    )


def _has_client() -> bool:
    """Return whether a Dask client is open. If so, its package is imported already."""
    if (distributed := sys.modules.get("distributed")) is None:
        return False
    try:
        return bool(distributed.Client.current().status == "running")
    except ValueError:
        return False
