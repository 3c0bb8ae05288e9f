"""The sheet on which an experiment's queries go out and its replies come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from unmix.advice import quoted
from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.tables.features import full_matrix
from unmix.tables.table import Table
from unmix.tables.write import write_table

_ROUNDING = 0.06  # of a feature's unit: a sheet may come back with its queries cut to one decimal
_ANSWERS = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}


def write_queries(
    ids: Ints,
    queries: Floats,
    names: Sequence[str],
    path: Path | None,
    replies: Floats | None = None,
) -> None:
    """Write the columns id and reply, which is empty by default, and one for each feature."""
    frame = pd.DataFrame(queries, columns=list(names))
    is_whole = ((queries == np.rint(queries)) & (np.abs(queries) < 2**53)).all(axis=0)
    frame = frame.astype(dict.fromkeys(frame.columns[is_whole], np.int64))
    first = pd.DataFrame({"id": ids, "reply": np.nan if replies is None else replies})
    write_table(pd.concat([first, frame], axis=1), path)


def read_earlier(
    table: Table, names: Sequence[str], reply_column: str | None
) -> tuple[Floats, Floats]:
    """Return the queries and the replies of the rows that have a reply."""
    answered, replies = _answered(table, table.find(reply_column or "reply"))
    return _all_features(answered, names), replies


@dataclass(frozen=True)
class ReplySheet:
    """The rows of a table that hold a reply."""

    table: Table
    names: Sequence[str]  # of the features
    other_columns: list[str]  # that are neither these, nor the ids or the replies
    ids: Ints
    replies: Floats

    @classmethod
    def of(
        cls,
        table: Table,
        names: Sequence[str],
        id_column: str | None,
        reply_column: str | None,
        n_ids: int,
    ) -> "ReplySheet":
        """Find the replies, and refuse one whose id is not among the first ``n_ids``."""
        features = set(_feature_columns(table, names).values())
        id_column, reply_column = _find_columns(table, features, id_column, reply_column)
        answered, replies = _answered(table, reply_column)
        ids = answered.numbers(id_column)
        if (unknown := ~np.isin(ids, np.arange(n_ids))).any():
            first = int(unknown.argmax())
            problem = "the id is missing" if np.isnan(ids[first]) else None
            raise InputError(
                f"{answered.place(first, id_column)}: "
                f"{problem or f'no query has the id {ids[first]:.15g}'}. Nothing was recorded."
            )
        others = [
            name for name in table.columns if name not in {*features, id_column, reply_column}
        ]
        return cls(answered, names, others, ids.astype(np.int64), replies)

    def missing_features(self) -> list[str]:
        """Return the features that the sheet does not show. Refuse it if they look renamed."""
        shown = _feature_columns(self.table, self.names)
        missing = [name for feature, name in enumerate(self.names) if feature not in shown]
        numeric = [column for column in self.other_columns if self.table.is_numeric(column)]
        if missing and len(numeric) >= len(missing):
            raise InputError(
                f"{self.table.name} lacks the columns {quoted(missing, 3)}, but has "
                f"{quoted(numeric, 3)}. If they were renamed, restore the names. If every query "
                "was run as asked, pass --as-asked. Nothing was recorded."
            )
        return missing

    def queries_as_run(self, asked: Floats, units: Floats, settled: Bools, trusted: bool) -> Floats:
        """Return the queries that the sheet shows, with those ``asked`` where it shows none.

        Rows that are ``settled`` may differ only by rounding. Unless it is ``trusted``, a sheet is
        refused if its changes are too many for a bench to have made: ids alone cannot tell this
        experiment's sheet from another's, or a row from its neighbour.
        """
        columns = _feature_columns(self.table, self.names)
        shown = asked.copy()
        for feature, column in columns.items():
            values = self.table.numbers(column)
            shown[:, feature] = np.where(np.isnan(values), asked[:, feature], values)
        differs = np.abs(shown - asked) > _ROUNDING * units
        shown = np.where((settled & ~differs.any(axis=1))[:, None], asked, shown)
        if trusted or not differs.any():
            return shown
        # Two unrelated queries differ in at least half of the entries that either of them uses.
        in_use = (shown != np.median(asked, axis=0)) | (asked != np.median(asked, axis=0)) | differs
        is_unrelated = differs.sum(axis=1) > 0.5 * in_use.sum(axis=1)
        if len(columns) < len(self.names) or is_unrelated.sum() > max(1, len(asked) / 4):
            row, feature = np.argwhere(differs)[0].tolist()
            raise InputError(
                f"{self.table.place(row, columns[feature])} is {shown[row, feature]:g}, but query "
                f"{self.ids[row]} has {asked[row, feature]:g} there. Is the sheet from another "
                "experiment, or sorted in part? If it shows what was really run, pass --as-run."
            )
        return shown


def _answered(table: Table, column: str) -> tuple[Table, Floats]:
    """Return the rows that have a reply, and the replies. Yes and no count as 1 and 0."""
    words = table.text(column).astype("string").str.lower()
    if words.notna().any() and words.dropna().isin(_ANSWERS).all():
        replies = words.map(_ANSWERS).to_numpy(np.float64, na_value=np.nan)
    else:
        replies = table.numbers(column)
    if not (filled := ~np.isnan(replies)).any():
        raise InputError(f"{table.name} has no replies: the column {column!r} is empty.")
    return table.keeping(filled), replies[filled]


def _feature_columns(table: Table, names: Sequence[str]) -> dict[int, str]:
    """Return the column of each feature that has one. A name may have been kept from a formula."""
    exact = {column.removeprefix("'"): column for column in table.columns}
    spare = len(exact.keys() - set(names)) > 0
    found = {j: exact.get(name) or (spare and table.match(name)) for j, name in enumerate(names)}
    return {feature: column for feature, column in found.items() if column}


def _all_features(table: Table, names: Sequence[str]) -> Floats:
    columns = _feature_columns(table, names)
    if missing := [name for feature, name in enumerate(names) if feature not in columns]:
        raise InputError(
            f"{table.name} needs a column for every feature; it lacks {quoted(missing)}."
        )
    return full_matrix(table, list(columns.values()))


def _find_columns(
    table: Table, features: set[str], id_column: str | None, reply_column: str | None
) -> tuple[str, str]:
    """The columns as named; else id and reply; else, if there are only two, the obvious ones."""
    ids = table.find(id_column) if id_column else table.match("id")
    replies = table.find(reply_column) if reply_column else table.match("reply")
    if len(table.columns) == 2 and (ids or replies or not table.has_header):
        rest = [name for name in table.columns if name not in (ids, replies, *features)]
        ids = ids or (rest.pop(0) if rest else None)
        replies = replies or (rest.pop(0) if rest else None)
    if ids is None or replies is None or ids == replies:
        raise InputError(
            f"{table.name} needs a column of ids and one of replies, but has "
            f"{quoted(table.columns)}. Name them with --id-column and --reply-column."
        )
    return ids, replies
