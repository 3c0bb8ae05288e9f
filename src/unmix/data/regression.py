"""Check the data of a regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.account import Account
from unmix.data.columns import Columns, dependent_columns
from unmix.data.design import Design
from unmix.data.formulas.formula import Side, read_formula
from unmix.data.formulas.recipe import Recipe, as_frame, check_terms, complete_rows
from unmix.data.observations import Observations
from unmix.data.points import Points, as_points, check_finite, describe_column
from unmix.data.scale import varying_columns
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError, naming_rows
from unmix.numerics.arrays import Floats, Ints

_NAMED_IN_NOTES = 8


class _Part(NamedTuple):
    values: Floats  # NaN marks a gap
    reader: Columns | Recipe
    has_intercept: bool = True


def read_regression(
    X: Any, y: Any, gate: Any, sample_weight: Any, context: Mapping[str, Any]
) -> tuple[Account, Design, bool]:
    """Return the complete rows, how they were read, and whether a formula leaves an intercept.

    X and y are arrays, or a formula and its data frame. `context` is for a formula's code.
    """
    formula = X if isinstance(X, str) else None
    sources = {"X": X, "y": y} | ({} if gate is None else {"gate": gate})
    parts = {
        name: _array_part(name, source)
        for name, source in sources.items()
        if (not isinstance(source, str) if name == "gate" else formula is None)
    }
    frame = as_frame(y if formula is not None else X) if len(parts) < len(sources) else None
    n = len(parts["X"].values if frame is None else frame)
    _check_rows_match(parts, n, [y if formula is None else None, X if formula is None else y, gate])
    if isinstance(sample_weight, str) and frame is not None and sample_weight in frame:
        sample_weight = frame[sample_weight]
    weights, notes = check_sample_weight(sample_weight, n)
    numbers = np.arange(n) if weights is None else np.flatnonzero(weights)
    if frame is not None:
        parts |= _formula_parts(formula_sides(formula, gate, frame, context), frame, numbers)

    if parts["y"].values.shape[1] != 1:
        raise InputError(
            f"The response must be one column of numbers, not {parts['y'].values.shape[1]}."
        )
    has_gaps = [
        check_finite(Points(part.values, part.reader.names), name)
        for name, part in parts.items()
        if part.values.size
    ]
    covariates = parts["gate"].values if "gate" in parts else None
    rows = Observations(parts["y"].values, weights, parts["X"].values, covariates)
    readers = [parts[name].reader for name in sources]
    notes += [_unportable_note(each) for each in readers if getattr(each, "code", None)]
    design = replace(Design(*readers), formula=formula)  # type: ignore[arg-type]
    account = Account(rows if len(numbers) == n else rows.numbered().take(numbers), tuple(notes))
    account = without_gaps(account, design) if any(has_gaps) else account
    return account, design, parts["X"].has_intercept


def read_gate(gate: Any, frame: Any, context: Mapping[str, Any]) -> tuple[Floats, Columns | Recipe]:
    """Return a gate's covariates and their reader, from an array or from a formula on a frame."""
    if isinstance(gate, str):
        sides = formula_sides(None, gate, frame, context)
        part = _formula_parts(sides, frame, np.arange(len(frame)))["gate"]
    else:
        part = _array_part("gate", gate)
    if part.values.size:
        check_finite(Points(part.values, part.reader.names), "gate")
    return part.values, part.reader


def unusable_covariates(
    covariates: Floats, names: tuple[str, ...] | None
) -> tuple[tuple[int, ...], list[str]]:
    """Return the covariates that a gate leaves out, and notes that name them."""
    unused, notes = unusable_columns(covariates, names, intercept=True)
    return unused, [note.replace("Left out", "Left out of the gate") for note in notes]


def without_gaps(account: Account, design: Design) -> Account:
    """Return the account less the rows that lack any value."""
    if account.data.are_missing().all():
        empty = np.flatnonzero(np.isnan(account.data.x).all(axis=0))
        names = design.predictors.names
        cause = f": {describe_column(names, empty[0])} is empty" if empty.size else ""
        raise InputError(f"Every row has a missing value{cause}.")
    return account.without_missing()


def unusable_columns(
    values: Floats, names: tuple[str, ...] | None, intercept: bool, *, dependent: bool = True
) -> tuple[tuple[int, ...], list[str]]:
    """Return the columns that say nothing new, and notes that name them."""
    if not intercept:  # a set of rows and its mirror image leave an intercept nothing to explain
        values = np.vstack([values, -values])
    varies = varying_columns(values)
    used, constant = np.flatnonzero(varies), np.flatnonzero(~varies).tolist()
    redundant = []
    if dependent and len(used) > 1:
        redundant = used[dependent_columns(values if varies.all() else values[:, used])].tolist()
    notes = []
    for columns, cause in (
        (constant, "for having one value"),
        (redundant, "as linearly dependent on those before"),
    ):
        if columns:
            listed = ", ".join(describe_column(names, each) for each in columns[:_NAMED_IN_NOTES])
            rest = len(columns) - _NAMED_IN_NOTES
            notes.append(f"Left out {cause}: {listed}{f' and {rest:,} more' * (rest > 0)}.")
    return tuple(sorted(constant + redundant)), notes


def _array_part(name: str, source: Any) -> _Part:
    values, names = as_points(source, name)
    return _Part(values, Columns(values.shape[1], names, tuple(range(values.shape[1]))))


def _check_rows_match(parts: dict[str, _Part], n: int, sources: list[Any]) -> None:
    for name, part in parts.items():
        if len(part.values) != n:
            raise InputError(
                f"{name} has {len(part.values):,} rows, but the predictors have {n:,}."
            )
    indexes = [each.index for each in sources if hasattr(each, "iloc")]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.isin(indexes[0]).all():
            raise InputError(
                "X and y label the same rows in different orders. Align them, or pass arrays to "
                "match rows by position."
            )


def formula_sides(
    formula: str | None, gate: Any, frame: Any, context: Mapping[str, Any]
) -> dict[str, Side]:
    sides = {}
    if formula is not None:
        left, sides["X"] = read_formula(formula, frame, context)
        if left is None:
            raise InputError(f"The formula {formula!r} names no response. Write it as 'y ~ x'.")
        sides["y"] = left
    if isinstance(gate, str):
        response = list(sides["y"].variables) if sides else []
        if gate.strip("~ ") in response:
            raise InputError(
                "A gate sets the weights before the response is known, so cannot use it."
            )
        left, sides["gate"] = read_formula(gate, frame.drop(columns=response), context)
        if left is not None:
            raise InputError(f"A gate has no response. Write it as '~ age', not {gate!r}.")
    return sides


def _formula_parts(sides: dict[str, Side], frame: Any, counted: Ints) -> dict[str, _Part]:
    """Rows with gaps are left out first, so that they shape no category or transform."""
    variables = tuple({name: None for side in sides.values() for name in side.variables})
    rows = np.intersect1d(counted, complete_rows(frame, variables), assume_unique=True)
    if not rows.size:
        empty = [name for name in variables if frame[name].isna().all()]
        raise InputError(f"Column {empty[0]!r} is empty." if empty else "No row is complete.")
    parts = {}
    for name, side in sides.items():
        built = side.build(frame if len(rows) == len(frame) else frame.iloc[rows])
        with naming_rows(rows.item):
            check_terms(built.values, built.recipe.names)
        values = built.values
        if len(rows) < len(frame):
            values = np.full((len(frame), values.shape[1]), np.nan)
            values[rows] = built.values
        parts[name] = _Part(values, built.recipe, built.has_intercept)
    return parts


def _unportable_note(recipe: Any) -> str:
    return (
        f"The formula applies code to {', '.join(recipe.variables)} that a file cannot hold, so "
        "this model will not predict after saving and loading."
    )
