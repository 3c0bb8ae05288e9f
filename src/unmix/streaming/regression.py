"""Open the data of a regression as a stream."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.columns import Columns
from unmix.data.design import Design
from unmix.data.elsewhere import is_files
from unmix.data.points import column_names
from unmix.data.regression import formula_sides, read_regression
from unmix.errors import InputError, naming_rows
from unmix.streaming.numbers import Stream, open_arrays


def open_regression(
    X: Any, y: Any, gate: Any, sample_weight: Any, context: Mapping[str, Any], seed: int
) -> tuple[Stream, Design, bool]:
    """Return the rows, how they are read, and whether a formula leaves an intercept."""
    if isinstance(X, str):
        return _open_formula(X, y, gate, sample_weight, context, seed)
    if isinstance(gate, str) or any(map(is_files, (X, y, gate, sample_weight))):
        raise InputError(
            "To name columns of files or of Dask's frames, give a formula first: "
            "regress('y ~ x', data, gate='~ z', sample_weight='w')."
        )
    given = {"X": X, "y": y} | ({} if gate is None else {"gate": gate})
    widths = [int(np.prod(np.shape(own)[1:])) for own in given.values()]
    if widths[1] != 1:
        raise InputError(f"The response must be one column of numbers, not {widths[1]}.")
    names = [None if hasattr(own, "chunks") else column_names(own) for own in given.values()]
    parts: list[Any] = [*map(Columns, widths, names, map(tuple, map(range, widths)))]
    return open_arrays(given, sample_weight), Design(*parts), True


def _open_formula(
    formula: str, data: Any, gate: Any, sample_weight: Any, context: Mapping[str, Any], seed: int
) -> tuple[Stream, Design, bool]:
    from unmix.streaming.formulas import open_frames  # only formulas need pandas

    if not isinstance(gate, str | None):
        raise InputError("With a formula on streamed data, the gate must be a formula too.")

    def variables_in(frame: Any) -> list[str]:
        sides = formula_sides(formula, gate, frame, context).values()
        return list(dict.fromkeys(name for side in sides for name in side.variables))

    frames = open_frames(data, f"{formula} {gate or ''}", sample_weight, variables_in)
    rows, numbers = frames.represent(seed + 3)
    with naming_rows(numbers.item):
        account, design, has_intercept = read_regression(formula, rows, gate, None, context)
    stream = replace(frames.through(design), notes=(*frames.notes, *account.notes))
    return stream, design, has_intercept
