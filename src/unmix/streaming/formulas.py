"""Blocks as data frames for a formula, and a pass that shows it every category there is."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unmix.data.design import Design
from unmix.data.elsewhere import is_dask, is_files
from unmix.data.formulas.recipe import as_frame, check_terms, complete_rows
from unmix.data.observations import Observations
from unmix.data.regression import table_of
from unmix.errors import InputError, naming_rows
from unmix.limits import MAX_LEVELS
from unmix.numerics.arrays import Floats, Ints
from unmix.streaming.files import Files
from unmix.streaming.numbers import Stream, read_weights, side_by_side
from unmix.streaming.passes import Block, Dataset, part_of, row_numbers
from unmix.streaming.tables import open_tables, weight_column
from unmix.tables.table import Table
from unmix.tables.variables import (
    frame_for_formulas,
    frame_for_variables,
    in_natural_order,
    refuse_misspelt_categories,
)

_SAMPLE_ROWS = 20_000

Read = Callable[[Any], tuple[pd.DataFrame, Floats | None]]  # a raw block's variables and weights


@dataclass(frozen=True)
class Frames:
    dataset: Dataset
    read: Read
    notes: tuple[str, ...] = ()

    def represent(self, seed: int, with_gaps: bool = False) -> tuple[pd.DataFrame, Ints]:
        """Return rows with their numbers: a fair sample, every category and every extreme."""
        shown = self.dataset.reduce(functools.partial(_show, self.read, seed, with_gaps), _merge)
        if shown is None or shown.rows.empty:
            raise InputError("No row is complete." if shown else "The data have no rows.")
        sizes = np.array([shown.sizes[part] for part in range(len(self.dataset.parts))])
        return shown.rows.reset_index(drop=True), row_numbers(shown.rows.index.to_numpy(), sizes)

    def gather(self) -> tuple[pd.DataFrame, Floats | None]:
        """All the rows of the variables, and their weights."""
        blocks = self.dataset.reduce(functools.partial(_as_read, self.read), operator.add)
        if not blocks:
            raise InputError("The data have no rows.")
        frames, weights = zip(*blocks, strict=True)
        return _joined(frames), None if weights[0] is None else np.concatenate(weights)

    def through(self, design: Design) -> Stream:
        return Stream(self.dataset, functools.partial(_build, self.read, design), self.notes)


def open_frames(
    data: Any, formulas: str, sample_weight: Any, variables_in: Callable[[Any], Sequence[str]]
) -> Frames:
    """Return the blocks as frames of the columns that `variables_in` says the formulas read."""
    if is_files(data):
        files = Files.of(data)
        weights = weight_column(files, sample_weight)
        head, notes = frame_for_formulas(files.head, formulas, [weights])
        variables = variables_in(head)
        labels = [name for name in variables if head[name].dtype == "category"]
        dataset = open_tables(files, files.head.same_columns(variables), weights)
        read = functools.partial(_read_table, variables, labels, formulas, weights)
        return Frames(dataset, read, (*files.head.notes, *notes))
    if isinstance(sample_weight, str):
        if sample_weight not in data.columns:
            raise InputError(f"sample_weight is {sample_weight!r}, but there is no such column.")
        sample_weight = data[sample_weight]
    variables = variables_in(as_frame(data._meta if is_dask(data) else data[:1]))
    given = {"data": data} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    return Frames(side_by_side(given), functools.partial(_read_frame, variables))


def _read_table(
    variables: Sequence[str], labels: list[str], formulas: str, weights: str | None, table: Table
) -> tuple[pd.DataFrame, Floats | None]:
    table.same_columns(variables)
    frame = frame_for_variables(table, variables, formulas, labels).reset_index(drop=True)
    refuse_misspelt_categories(table, frame, formulas)
    return frame, table.frequencies(weights) if weights else None


def _read_frame(variables: Sequence[str], raw: Sequence[Any]) -> tuple[pd.DataFrame, Floats | None]:
    frame = as_frame(raw[0])
    if absent := [name for name in variables if name not in frame]:
        raise InputError(f"A partition has no column {absent[0]!r}, which the formula needs.")
    return frame[list(variables)], read_weights(raw[1]) if raw[1:] else None


def _build(read: Read, design: Design, raw: Any) -> Observations:
    frame, weights = read(raw)
    counted = complete_rows(frame, tuple(frame.columns))
    counted = counted if weights is None else counted[weights[counted] > 0]
    recipes: list[Any] = list(design.parts.values())
    names = [name for recipe in recipes for name in recipe.names]
    values = np.full((len(frame), len(names)), np.nan)

    def name_row(row: int) -> int | str:
        return raw.name_row(counted[row]) if isinstance(raw, Table) else counted[row]

    with naming_rows(name_row):
        built = np.hstack([recipe.select(frame.iloc[counted]) for recipe in recipes])
        check_terms(built, names)
    values[counted] = built
    x, y, *others = np.hsplit(values, np.cumsum([len(own.names) for own in recipes[:-1]]))
    beside = dict(zip([*design.parts][2:], others, strict=True))
    return replace(table_of({"X": x, "y": y, **beside}), weights=weights)


def _as_read(read: Read, block: Block) -> list[tuple[pd.DataFrame, Floats | None]]:
    return [read(block.raw)]


class _Shown(NamedTuple):
    rows: pd.DataFrame  # indexed by address
    keys: Floats
    sizes: Counter[int]


def _show(read: Read, seed: int, with_gaps: bool, block: Block) -> _Shown:
    frame, weights = read(block.raw)
    keys = block.keys(seed, len(frame), weights)
    rows = np.arange(len(frame)) if with_gaps else complete_rows(frame, tuple(frame.columns))
    rows = rows[np.isfinite(keys[rows])]
    sizes = Counter({part_of(block.address): len(frame)})
    return _thin(_Shown(frame.iloc[rows].set_axis(block.address + rows), keys[rows], sizes))


def _merge(first: _Shown, second: _Shown) -> _Shown:
    rows = _joined([own.rows for own in (first, second) if len(own.rows)] or [first.rows])
    return _thin(_Shown(rows, np.append(first.keys, second.keys), first.sizes + second.sizes))


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames)
    for name in rows:  # categories that differ between blocks are joined as plain objects
        kinds = [frame[name].dtype for frame in frames]
        if rows[name].dtype != "category" and all(kind == "category" for kind in kinds):
            rows[name] = rows[name].astype(_joined_categories(kinds))
    return rows


def _joined_categories(kinds: list[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    levels = list(dict.fromkeys(level for kind in kinds for level in kind.categories))
    is_ordered = any(kind.ordered for kind in kinds)
    is_text = all(isinstance(level, str) for level in levels)
    sorts = is_text and not is_ordered
    return pd.CategoricalDtype(in_natural_order(levels) if sorts else levels, is_ordered)


def _thin(shown: _Shown) -> _Shown:
    if len(shown.keys) <= _SAMPLE_ROWS:
        return shown
    kept = [shown.keys.argpartition(_SAMPLE_ROWS)[:_SAMPLE_ROWS]]
    for _, column in shown.rows.items():
        if column.dtype.kind in "iuf" and column.notna().any():
            kept.append(np.array([column.argmin(), column.argmax()]))
        # One level past the limit is enough for the formula to refuse the column.
        if column.dtype.kind not in "iuf" or column.iloc[: 4 * MAX_LEVELS].nunique() <= MAX_LEVELS:
            kept.append(np.flatnonzero(~column.duplicated())[: MAX_LEVELS + 1])
    rows = np.unique(np.concatenate(kept))
    return _Shown(shown.rows.iloc[rows], shown.keys[rows], shown.sizes)
