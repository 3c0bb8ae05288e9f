"""Which columns hold measurements, when the user has not said."""

import contextlib
import re
from collections.abc import Collection, Sequence

import numpy as np

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.cells import is_number
from unmix.tables.summaries import is_summary_word
from unmix.tables.table import Table, quoted

_IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|barcode)|index|idx|row|row_?names?|no\.|nr\.?|#|unnamed: 0)"
    r"|.*[a-z](ID|Id)"
)
_MOST_CODES = 6  # whole numbers with this few values label groups; they do not measure
_ROWS_PER_CODE = 5
_MOST_SUMMARIES = 20  # cells in a column beside the table
_FIRST_VALUES = 1000  # they settle most columns, without a pass over the rest


def choose_columns(
    table: Table, named: Sequence[str] = (), taken: Collection[str | None] = ()
) -> tuple[list[str], list[str]]:
    """Return the columns to fit, and notes that say what was left out and why.

    Columns in `taken` have another part to play, such as weights.
    """
    if named:
        # a,b stands for two columns, unless one is called that.
        named = [
            one for name in named for one in ([name] if table.match(name) else name.split(","))
        ]
        columns = [table.find(name) for name in named]
        for column in columns:
            if column in taken or columns.count(column) > 1:
                raise InputError(f"Column {column!r} is named twice.")
        return columns, unit_notes(table, columns)
    reasons = {name: why_unsuited(table, name) for name in table.columns if name not in taken}
    columns = [name for name, reason in reasons.items() if reason is None]
    for last_resort in ("codes", "labels"):
        columns = columns or [name for name, reason in reasons.items() if reason == last_resort]
    left_out = "; ".join(
        f"{quoted(names)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
        if (names := [name for name in reasons if reasons[name] == reason and name not in columns])
    )
    if not columns:
        raise InputError(
            f"{table.name} has no column of measurements: {left_out or 'none is left'}. "
            f"Name one with {spell_reading(columns=...)} to use it anyway."
        )
    choosing = f"Choose columns with {spell_reading(columns=...)}"
    refuse_summaries_beside(table, columns, choosing)
    note = f"Using {quoted(columns)}." + f" Left out: {left_out}. {choosing}." * bool(left_out)
    return columns, [note, *unit_notes(table, columns)]


def unit_notes(table: Table, columns: Sequence[str]) -> list[str]:
    """Say how percent signs, currencies and accountants' minus signs were read."""
    notes = []
    for column in columns:
        if table.frame[column].dtype.kind == "O" and table.is_numeric(column):
            with contextlib.suppress(InputError):  # whoever uses the column will hear of it
                if reading := table.measurements(column).reading:
                    notes.append(f"In column {column!r}, {reading}.")
    return notes


def refuse_summaries_beside(table: Table, columns: Sequence[str], remedy: str) -> None:
    """A few cells such as "Mean, 13.1" beside a table would be fitted as one more column."""
    if len(table.columns) < 2 or not table.has_header:
        return
    counts = table.frame.iloc[:_FIRST_VALUES].count()
    few = min(_MOST_SUMMARIES, counts.max() // 3)
    for column in counts.index[(counts > 0) & (counts <= few)].intersection(columns):
        rows = np.flatnonzero(table.frame[column].notna())
        left = table.frame.iloc[rows, max(table.columns.index(column) - 1, 0)]
        is_unnamed = re.fullmatch(r"column\d+", column) or is_number(column)
        is_labelled = is_summary_word(column) or any(map(is_summary_word, left))
        if len(rows) <= few and (is_unnamed or is_labelled):
            raise InputError(
                f"{table.place(rows[0], column)} stands beside the table, and looks like a summary "
                f"and not data. {remedy}."
            )


def why_unsuited(table: Table, column: str) -> str | None:
    """Say in a word or two why a column is not one of measurements, or return None."""
    if table.frame[column].dtype.kind in "mM":
        return "dates"
    if not table.is_numeric(column):
        return "empty" if table.frame[column].isna().all() else "text"
    if _IDENTIFIER.fullmatch(column):
        return "identifiers"
    is_unnamed_first = table.has_header and column == "column1" and len(table.columns) > 1
    if column in table.label_columns:
        return "row numbers" if is_unnamed_first else "labels"
    values = table.measurements(column).values
    first = values[:_FIRST_VALUES]
    if (np.floor(first) < first).any():
        return None
    values = values[np.isfinite(values)]
    if len(values) < _ROWS_PER_CODE or (values != np.rint(values)).any():
        return None
    if is_unnamed_first or _counts_rows(values):
        return "row numbers"
    few = min(_MOST_CODES, len(values) // _ROWS_PER_CODE)
    if len(np.unique(values[:_FIRST_VALUES])) <= few and len(np.unique(values)) <= few:
        return "codes"
    return None


def _counts_rows(values: Floats) -> bool:
    """Whether the values are consecutive whole numbers, in any order."""
    if np.ptp(values) != len(values) - 1:
        return False
    return bool(np.bincount((values - values.min()).astype(np.int64)).all())
