"""The columns that a formula reads, as a data frame under the formula's own spellings."""

import re
from collections.abc import Collection, Iterable
from typing import Any
from unicodedata import normalize

import pandas as pd

from unmix.advice import quoted
from unmix.data.formulas.names import Use, uses_of_columns
from unmix.errors import InputError
from unmix.tables.cells import is_number
from unmix.tables.columns import refuse_summaries_beside, unit_notes, why_unsuited
from unmix.tables.table import Table, spelling

_EVERY_OTHER_COLUMN = re.compile(r"(?<![\w)\]])\.(?!\w)")
_SLIPS = 2  # a spelling in more rows than this is taken to be meant
_LONGEST_CODE = 2  # letter case matters in codes, such as the genotypes Aa and AA


def frame_for_formulas(
    table: Table, formulas: str, taken: Collection[str | None] = (), censored: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return what the formulas need of a table, and notes on how it was read.

    This is where a column is found to hold labels, which it then does for good: in every block
    of a stream, and in the rows that the fit is later given. In the `censored` column, a cell such
    as <16 gives its limit.
    """
    uses = uses_of_columns(formulas, table.match)
    named = {word: table.find(word) for word in uses}
    rest = [name for name in table.columns if name not in {*named.values(), *taken}]
    notes = []
    if _EVERY_OTHER_COLUMN.search(re.sub("`[^`]*`", "x", formulas)):
        refuse_summaries_beside(table, rest, "Name the predictors in the formula")
        if left_out := [name for name in rest if _is_no_predictor(table, name)]:
            notes.append(f"The dot leaves out {quoted(left_out)}, as empty or as naming the rows.")
        added = [name for name in rest if name not in left_out]
        named |= {name: name for name in added}
        uses, rest = uses | {name: {Use.TERM} for name in added}, []

    labels = {word: None for word in named if _holds_labels(table, named[word], uses[word])}
    frame = _frame(table, named, labels, uses, censored)
    refuse_misspelt_categories(table, frame, formulas)
    for word in labels:
        levels = frame[word].cat.categories
        if uses[word] == {Use.TERM} and len(levels) and all(map(is_number, levels)):
            notes.append(
                f"Column {named[word]!r} is read as labels, such as {levels[0]!r}. "
                "For numbers, write I(...) around it."
            )
    notes += unit_notes(table, [named[word] for word in named if word not in labels])
    # The rest stay, unchecked, so that a misspelt name can be met with the nearest one.
    return frame.join(table.frame[[name for name in rest if name not in frame]]), notes


def frame_for_variables(
    table: Table,
    names: Iterable[str],
    formulas: str,
    labels: Collection[str],
    censored: str | None = None,
) -> pd.DataFrame:
    """Return the named columns, of which an earlier table has shown which are `labels`."""
    named = {name: table.find(name) for name in names}
    uses = uses_of_columns(formulas, named.__contains__)
    # A fit keeps no record of the columns that only its code reads.
    in_code = [
        word
        for word, own in uses.items()
        if own & {Use.COMPUTED, Use.COMPARED_WITH_TEXT} and _holds_labels(table, named[word], own)
    ]
    return _frame(table, named, {*labels, *in_code}, uses, censored)


def outcome_columns(table: Table, names: Iterable[str]) -> dict[str, pd.Series]:
    """Return columns as numbers or as categories, by name. C(name) makes numbers categories."""
    columns = {}
    for name in table.split_names(names):
        marked = None if table.match(name) else re.fullmatch(r"C\((.+)\)", name)
        column = table.find(marked[1] if marked else name)
        is_labels = marked or _holds_labels(table, column, {Use.TERM})
        columns[column] = _frame(table, {column: column}, [column] if is_labels else [], {})[column]
    return columns


def refuse_misspelt_categories(table: Table, frame: pd.DataFrame, formulas: str) -> None:
    """Refuse one "after" among many "After", unless C() asks for it as a category."""
    uses = uses_of_columns(formulas, frame.columns.__contains__)
    for word in frame.select_dtypes("category"):
        if Use.CATEGORY not in uses.get(word, ()):
            remedy = "write C(...) around the column's name in the formula"
            refuse_misspelt_category(table, table.find(word), frame[word], remedy)


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """Sort labels, by their values if all are numbers, so that 2 comes before 10."""
    labels = sorted(labels)
    values = pd.to_numeric([label.replace(",", ".") for label in labels], errors="coerce")
    return labels if pd.isna(values).any() else [labels[j] for j in values.argsort(kind="stable")]


def _holds_labels(table: Table, column: str, uses: set[Use]) -> bool:
    cells, is_marked = table.frame[column], column in table.label_columns
    if Use.COMPARED_WITH_TEXT in uses:
        return True
    if Use.COMPUTED in uses:
        is_logical = pd.api.types.infer_dtype(cells) == "boolean"
        return cells.dtype.kind == "O" and not (is_logical or table.is_numeric(column))
    if uses == {Use.CATEGORY}:
        return is_marked or table.is_text or cells.dtype.kind in "OM"
    if cells.dtype.kind == "b":
        return table.is_text
    return is_marked or (cells.dtype.kind == "O" and not table.is_numeric(column))


def _frame(
    table: Table,
    named: dict[str, str],
    labels: Collection[str],
    uses: dict[str, set[Use]],
    censored: str | None = None,
) -> pd.DataFrame:
    table = table.ready_for_text(column for word, column in named.items() if word in labels)

    def values(word: str, column: str) -> Any:
        if word in labels:
            return _categories(table, column)
        if column == censored:
            return table.measurements(column).values
        if table.frame[column].dtype.kind in "iubmM":
            return table.frame[column]
        try:
            return table.numbers(column)
        except InputError as error:
            if uses.get(word) != {Use.TERM} or table.frame[column].dtype.kind != "O":
                raise
            raise InputError(f"{error} If it holds categories, write C(...) around it.") from None

    columns = {word: values(word, column) for word, column in named.items()}
    return pd.DataFrame(columns, index=table.frame.index)


def _categories(table: Table, column: str) -> pd.Series:
    """The labels as typed. They are `ordered` if the file itself gives their order."""
    labels = table.labels(column)
    found = labels.cat.categories
    stored = None if table.is_text else table.as_typed([column])[column].dtype
    if not isinstance(stored, pd.CategoricalDtype):
        return labels.cat.reorder_categories(in_natural_order(found))
    stated = [normalize("NFC", spelling(level).strip()) for level in stored.categories]
    levels = [level for level in dict.fromkeys([*stated, *found]) if level]
    return labels.cat.set_categories(levels, ordered=True)


def refuse_misspelt_category(table: Table, column: str, labels: pd.Series, remedy: str) -> None:
    """Name a rare label that differs from a common one only in its case, width or full stop."""
    usual: dict[str, str] = {}
    for label, count in labels.value_counts().items():  # commonest first
        other = usual.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label and 0 < count <= _SLIPS and len(label) > _LONGEST_CODE:
            raise InputError(
                f"{table.place(int((labels == label).argmax()), column)}: {label!r} is spelt "
                f"{other!r} elsewhere. Correct it, or {remedy} to keep both."
            )


def _is_no_predictor(table: Table, column: str) -> bool:
    reason = why_unsuited(table, column)
    if reason in ("text", "labels"):
        return 2 * table.frame[column].nunique() > len(table.frame)
    return reason not in (None, "codes")
