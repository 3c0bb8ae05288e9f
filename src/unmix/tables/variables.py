"""The columns that a formula reads, as a data frame under the formula's own spellings."""

import re
from collections.abc import Collection, Iterable
from unicodedata import normalize

import pandas as pd

from unmix.errors import InputError
from unmix.tables.columns import why_unsuited
from unmix.tables.table import Table, quoted

_NAME = re.compile(
    r"""`([^`]+)`|Q\(["'](.+?)["']\)|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*[(=][^=])"""
)
_CODED = re.compile(r"\bC\(\s*`?([^`,)]+)")
_EVERY_OTHER_COLUMN = re.compile(r"(?<![\w)\]])\.(?!\w)")
_SLIPS = 2  # a spelling in more rows than this is taken to be meant
_LONGEST_CODE = 2  # letter case matters in codes, such as the genotypes Aa and AA


def frame_for_formulas(
    table: Table, formulas: str, taken: Collection[str | None] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """Return what the formulas need of a table, and notes on what a dot does not stand for."""
    words = dict.fromkeys("".join(groups) for groups in _NAME.findall(formulas))
    named = {word: column for word in words if (column := table.match(word))}
    rest = [name for name in table.columns if name not in {*named.values(), *taken}]
    if not _EVERY_OTHER_COLUMN.search(re.sub("`[^`]*`", "x", formulas)):
        # The rest stay, unchecked, so that a misspelt name can be met with the nearest one.
        return _typed(table, named, formulas).join(table.frame[rest]), []
    left_out = [name for name in rest if _is_no_predictor(table, name)]
    named |= {name: name for name in rest if name not in left_out}
    notes = [f"The dot leaves out {quoted(left_out)}, as empty or as naming the rows."]
    return _typed(table, named, formulas), notes if left_out else []


def frame_for_variables(
    table: Table, names: Iterable[str], formulas: str, *, known_levels: bool = False
) -> pd.DataFrame:
    """Return the named columns. A fit that knows its levels finds the misspelt ones itself."""
    return _typed(table, {name: table.find(name) for name in names}, formulas, known_levels)


def _typed(
    table: Table, named: dict[str, str], formulas: str, known_levels: bool = False
) -> pd.DataFrame:
    coded = _CODED.findall(formulas)

    def values(word: str, column: str) -> object:
        kind = table.frame[column].dtype.kind
        if kind in "iub":
            return table.frame[column]
        if kind == "f" or (word not in coded and table.is_numeric(column)):
            return table.numbers(column)
        labels = table.text(column)
        if not (word in coded or known_levels):
            _refuse_misspelt_category(table, column, labels)
        return labels

    columns = {word: values(word, column) for word, column in named.items()}
    return pd.DataFrame(columns, index=table.frame.index)


def _refuse_misspelt_category(table: Table, column: str, labels: pd.Series) -> None:
    """One "after" among many "After" would become a category of its own."""
    usual: dict[str, str] = {}
    for label, count in labels.value_counts().items():  # commonest first
        other = usual.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label and count <= _SLIPS and len(label) > _LONGEST_CODE:
            raise InputError(
                f"{table.place(int((labels == label).argmax()), column)}: {label!r} is spelt "
                f"{other!r} elsewhere. Correct it, or write C(...) around the column's name in the "
                "formula to keep both."
            )


def _is_no_predictor(table: Table, column: str) -> bool:
    reason = why_unsuited(table, column)
    if reason == "text":
        return 2 * table.frame[column].nunique() > len(table.frame)
    return reason not in (None, "codes")
