"""Turn each block of a data set into numbers, checked as those in memory are."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.elsewhere import is_dask
from unmix.data.observations import Observations
from unmix.data.partitions import aligned_partitions, mapped_parts, split
from unmix.data.points import as_points, check_finite
from unmix.errors import InputError, RowError
from unmix.numerics.arrays import Floats
from unmix.progress import Progress
from unmix.streaming.passes import Dataset

Read = Callable[[Any], Observations]  # of a raw block; it goes to the workers

_ROLES = {"data": "values", "y": "values", "X": "predictors", "gate": "covariates"}
_COLUMN_ROLES = {"offset": "offsets", "trials": "trials"}


@dataclass(frozen=True)
class Stream:
    dataset: Dataset
    read: Read
    notes: tuple[str, ...] = ()

    def reporting(self, progress: Progress | None) -> "Stream":
        return replace(self, dataset=replace(self.dataset, progress=progress))


@dataclass(frozen=True)
class Asked:
    """The arguments of `unmix.fit` that say what the columns are for."""

    family: Any
    gate: Any
    labels: Any
    numbers_are_gaussian: bool
    context: Mapping[str, Any]

    def check(self) -> None:
        names = self.gate if isinstance(self.gate, list | tuple) else [self.gate]
        if not all(isinstance(name, str | None) for name in (*names, self.labels)):
            raise InputError("For streamed data, gate and labels must name columns of the data.")


def open_rows(data: Any, sample_weight: Any) -> Stream:
    """Rows of measurements. Of a frame, `sample_weight` may name a column."""
    if isinstance(sample_weight, str):
        if sample_weight not in getattr(data, "columns", ()):
            raise InputError(f"sample_weight is {sample_weight!r}, but data has no such column.")
        data, sample_weight = data.drop(columns=sample_weight), data[sample_weight]
    return open_arrays({"data": data}, sample_weight)


def open_arrays(given: dict[str, Any], sample_weight: Any) -> Stream:
    """Return the rows of arrays or frames, each under the name of the argument that it was."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    read = functools.partial(_read_arrays, tuple(given), tuple(map(_labels, given.values())))
    return Stream(side_by_side(given | weights), read)


def side_by_side(given: dict[str, Any]) -> Dataset:
    """A block is a tuple with the same rows of each array or frame."""
    on_dask = any(map(is_dask, given.values()))
    return Dataset((aligned_partitions if on_dask else mapped_parts)(given), split, on_dask)


def read_weights(weights: Any) -> Floats:
    table = as_points(weights, "sample_weight").values
    if table.shape[1] > 1:
        raise InputError(f"sample_weight must have one column, not {table.shape[1]}.")
    if (unusable := ~(np.isfinite(table) & (table >= 0))).any():
        row = unusable.argmax()
        cause = "negative" if table[row, 0] < 0 else "not finite"
        raise RowError("In sample_weight, ", int(row), f" is {table[row, 0]:g}, which is {cause}.")
    return table[:, 0]


def _labels(table: Any) -> list[Any] | None:
    return list(table.columns) if hasattr(table, "columns") else None


def _read_arrays(titles: Sequence[str], labels: Sequence[Any], raw: Sequence[Any]) -> Observations:
    tables: dict[str, Any] = {}
    for title, expected, table in zip(titles, labels, raw, strict=False):
        if expected and _labels(table) not in (None, expected):
            if absent := [label for label in expected if label not in table.columns]:
                raise RowError(
                    f"In {title}, the partition at ", 0, f" has no column {absent[0]!r}."
                )
            table = table[expected]
        tables[title] = points = as_points(table, title)
        check_finite(points, title)
    weights = read_weights(raw[-1]) if raw[len(titles) :] else None
    arrays = {_ROLES[title]: own.values for title, own in tables.items() if title in _ROLES}
    arrays |= {_COLUMN_ROLES[t]: own.values[:, 0] for t, own in tables.items() if t not in _ROLES}
    names = tables["data" if "data" in tables else "y"].names
    return Observations(**arrays, weights=weights, names=names)
