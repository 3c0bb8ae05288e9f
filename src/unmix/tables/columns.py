"""Which columns hold measurements, when the user has not said."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.table import Table, quoted

_IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|barcode)|index|idx|row|row_?names?|no\.|nr\.?|#|unnamed: 0)"
    r"|.*[a-z](ID|Id)"
)
_MOST_CODES = 6  # whole numbers with this few values label groups; they do not measure
_ROWS_PER_CODE = 5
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
        return columns, []
    reasons = {name: why_unsuited(table, name) for name in table.columns if name not in taken}
    columns = [name for name, reason in reasons.items() if reason is None]
    columns = columns or [name for name, reason in reasons.items() if reason == "codes"]
    left_out = "; ".join(
        f"{quoted(names)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
        if (names := [name for name in reasons if reasons[name] == reason and name not in columns])
    )
    if not columns:
        raise InputError(
            f"{table.name} has no column of measurements: {left_out or 'none is left'}. "
            "Name one with -c to use it anyway."
        )
    note = f"Using {quoted(columns)}."
    return columns, [f"{note} Left out: {left_out}. Choose columns with -c." if left_out else note]


def why_unsuited(table: Table, column: str) -> str | None:
    """Say in a word or two why a column is not one of measurements, or return None."""
    if not table.is_numeric(column):
        return "empty" if table.frame[column].isna().all() else "text"
    if _IDENTIFIER.fullmatch(column):
        return "identifiers"
    values = table.numbers(column, finite=False)
    first = values[:_FIRST_VALUES]
    if (np.floor(first) < first).any():
        return None
    values = values[np.isfinite(values)]
    if len(values) < _ROWS_PER_CODE or (values != np.rint(values)).any():
        return None
    is_unnamed_first = table.has_header and column == "column1" and len(table.columns) > 1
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
