"""Open the data of a regression as a stream."""

import functools
import operator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.data.account import Account
from unmix.data.columns import Columns
from unmix.data.elsewhere import is_dask, is_files
from unmix.data.observations import Observations
from unmix.data.points import column_names
from unmix.data.regression import Layout, layout_of, read_regression
from unmix.data.specification import Specification
from unmix.errors import InputError, naming_rows
from unmix.numerics.arrays import Floats
from unmix.streaming.numbers import Read, Stream, open_arrays
from unmix.streaming.passes import Block

if TYPE_CHECKING:
    from unmix.streaming.formulas import Frames


def open_regression(
    X: Any, y: Any, spec: Specification, sample_weight: Any, seed: int
) -> tuple[Stream, Layout]:
    """Return the rows, and how they are read."""
    if spec.formula is None:
        stream, layout = _open_arrays(X, y, spec, sample_weight)
    else:
        frames = _open_frames(y, spec, sample_weight)
        rows, numbers = frames.represent(seed + 3)
        with naming_rows(numbers.item):
            account, layout = read_regression(X, rows, spec, None)
        stream = replace(frames.through(layout.design), notes=(*frames.notes, *account.notes))
    if (trials := spec.common_trials) is not None:
        stream = replace(stream, read=functools.partial(_with_trials, stream.read, trials))
    return stream, layout


def gather_regression(
    X: Any, y: Any, spec: Specification, sample_weight: Any
) -> tuple[Account, Layout]:
    """Return all the rows in memory, as subjects need: theirs may lie in any part of the data."""
    if spec.formula is None:
        _refuse_names(X, y, spec, sample_weight)
        loaded = {name: _loaded(own) for name, own in spec.beside.items()}
        spec = replace(spec, subjects=_loaded(spec.subjects), **loaded)
        return read_regression(_loaded(X), _loaded(y), spec, _loaded(sample_weight))
    frames = _open_frames(y, spec, sample_weight)
    rows, weights = frames.gather()
    account, layout = read_regression(X, rows, spec, weights)
    return replace(account, notes=(*frames.notes, *account.notes)), layout


def without_responses(stream: Stream, values: Floats) -> tuple[Stream, Floats]:
    """Return the stream less the rows that have one of these responses, and each one's weight."""
    count = functools.partial(_weigh_responses, stream.read, values)
    totals: Any = stream.dataset.reduce(count, operator.add)
    return replace(stream, read=functools.partial(_without, stream.read, values)), totals


def _open_arrays(X: Any, y: Any, spec: Specification, sample_weight: Any) -> tuple[Stream, Layout]:
    _refuse_names(X, y, spec, sample_weight)
    given = {"X": X, "y": y} | spec.beside
    widths = [int(np.prod(np.shape(own)[1:])) for own in given.values()]
    if widths[1] != 1:
        raise InputError(f"The response must be one column of numbers, not {widths[1]}.")
    names = [None if hasattr(own, "chunks") else column_names(own) for own in given.values()]
    parts = map(Columns, widths, names, map(tuple, map(range, widths)))
    return open_arrays(given, sample_weight), layout_of(dict(zip(given, parts, strict=True)), spec)


def _refuse_names(X: Any, y: Any, spec: Specification, sample_weight: Any) -> None:
    beside = [*spec.beside.values(), spec.subjects]
    if any(isinstance(own, str) for own in beside) or any(map(is_files, (X, y, sample_weight))):
        raise InputError(
            "To name columns of files or of Dask's frames, give a formula first: "
            "regress('y ~ x', data, gate='~ z', sample_weight='w')."
        )


def _open_frames(data: Any, spec: Specification, sample_weight: Any) -> "Frames":
    from unmix.streaming.formulas import open_frames  # only formulas need pandas

    for name, own in (spec.beside | {"subjects": spec.subjects}).items():
        if not isinstance(own, str | None):
            raise InputError(f"With a formula on streamed data, the {name} must be a formula too.")

    def variables_in(frame: Any) -> list[str]:
        names = [name for side in spec.sides(frame).values() for name in side.variables]
        return list(dict.fromkeys([*names, *filter(None, [spec.subject_column])]))

    return open_frames(data, spec.text, sample_weight, variables_in)


def _loaded(values: Any) -> Any:
    return values.compute() if is_dask(values) else values


def _with_trials(read: Read, trials: int, raw: Any) -> Observations:
    rows = read(raw)
    return replace(rows, trials=np.full(len(rows), float(trials)))


def _weigh_responses(read: Read, values: Floats, block: Block) -> Floats:
    rows = read(block.raw)
    return (rows.frequencies * ~rows.are_missing()) @ (rows.values == values)


def _without(read: Read, values: Floats, raw: Any) -> Observations:
    rows = read(raw)
    is_dropped = np.isin(rows.y, values) & ~rows.are_missing()
    return replace(rows, weights=rows.frequencies * ~is_dropped)
