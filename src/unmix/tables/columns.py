"""Which columns hold measurements, when the user has not said."""

import contextlib
import re
from collections.abc import Collection, Sequence

import numpy as np

from unmix.advice import spell_reading
from unmix.data.kinds import (
    CODES,
    GAUSSIAN,
    LEAST_ITEMS,
    MEASUREMENTS,
    Choice,
    is_identifier,
    kind_of,
)
from unmix.errors import InputError
from unmix.tables.cells import is_number
from unmix.tables.summaries import is_summary_word
from unmix.tables.table import Table

_LEAST_NUMBERED = 5  # rows
_MOST_SUMMARIES = 20  # cells in a column beside the table
_FIRST_VALUES = 1000


def choose_columns(
    table: Table, named: Sequence[str] = (), taken: Collection[str | None] = ()
) -> tuple[list[str], list[str]]:
    """Return the columns of measurements, and notes that say what was left out and why.

    Columns in `taken` have another part to play, such as weights. A few columns of codes label
    groups, but more are the items of a questionnaire, and are kept.
    """
    if columns := named_columns(table, named, taken):
        return columns, unit_notes(table, columns)
    reasons = {name: why_unsuited(table, name) for name in table.columns if name not in taken}
    kept = (None, CODES) if [*reasons.values()].count(CODES) >= LEAST_ITEMS else (None,)
    columns = [name for name, reason in reasons.items() if reason in kept]
    for last_resort in (CODES, "labels"):
        columns = columns or [name for name, reason in reasons.items() if reason == last_resort]
    left_out = {name: why for name, why in reasons.items() if why and name not in columns}
    choice = Choice(dict.fromkeys(columns, GAUSSIAN), left_out)
    choice.check(table.name, naming_remedy())
    refuse_summaries_beside(table, columns, choosing_remedy())
    return columns, [choice.note(choosing_remedy()), *unit_notes(table, columns)]


def named_columns(table: Table, named: Sequence[str], taken: Collection[str | None]) -> list[str]:
    """Return the columns that the user named, none of which may have another part to play."""
    columns = [table.find(name) for name in table.split_names(named)]
    for column in columns:
        if column in taken or columns.count(column) > 1:
            raise InputError(f"Column {column!r} is named twice.")
    return columns


def choosing_remedy() -> str:
    return f"Choose columns with {spell_reading(columns=...)}"


def naming_remedy() -> str:
    return f"Name one with {spell_reading(columns=...)}"


def unit_notes(table: Table, columns: Sequence[str]) -> list[str]:
    """Return notes on how percent signs, currencies and accountants' minus signs were read."""
    notes = []
    for column in columns:
        if table.frame[column].dtype.kind == "O" and table.is_numeric(column):
            with contextlib.suppress(InputError):  # whoever uses the column will hear of it
                if reading := table.measurements(column).reading:
                    notes.append(f"In column {column!r}, {reading}.")
    return notes


def refuse_summaries_beside(table: Table, columns: Sequence[str], remedy: str) -> None:
    """Refuse cells such as "Mean, 13.1" beside a table, which would be fitted as a column."""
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
    if is_identifier(column):
        return "identifiers"
    is_unnamed_first = table.has_header and column == "column1" and len(table.columns) > 1
    if column in table.label_columns:
        return "row numbers" if is_unnamed_first else "labels"
    values = table.measurements(column).values
    kind = kind_of(column, values, len(values))
    if is_unnamed_first and len(values) >= _LEAST_NUMBERED and not np.any(values % 1 > 0):
        return "row numbers"
    return None if kind == MEASUREMENTS else kind
