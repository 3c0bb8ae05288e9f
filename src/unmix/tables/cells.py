"""What the text of one cell can mean."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from unmix.data.points import SIDES

# Missing in any column. A treatment called "None" or a grade of "-" is a category like any other.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
# Missing where a number was expected, in lower case.
MISSING_NUMBER = frozenset(
    {spelling.lower() for spelling in MISSING}
    | {"none", "missing", "n.a.", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "\\n"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
MINUS = "\N{MINUS SIGN}"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
GROUPERS = {".": "," + _SPACERS, ",": "." + _SPACERS}


def _number_pattern(decimal: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{GROUPERS[decimal]}][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[-+{MINUS}]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))")


NUMBER = {decimal: _number_pattern(decimal) for decimal in ".,"}


_MONEY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|[SND][EOK]K|PLN|kr\.?|zł|Kč"
_MARKED = re.compile(
    rf"(?P<side>[<>]=?|[≤≥])?\s*(?P<debit>\()?(?P<sign>[-+{MINUS}])?(?P<before>{_MONEY})?\s*"
    rf"(?P<digits>[-+{MINUS}]?[0-9.,].{{0,60}}?)\s*(?P<after>%|{_MONEY})?(?(debit)\)|(?P<last>-)?)"
)
_FORTRAN = re.compile(r"[-+]?[0-9]*\.[0-9]+[dD][-+][0-9]+")


class Marked(NamedTuple):
    """A number apart from its marks."""

    digits: str
    unit: str = ""  # a currency, or the percent sign
    side: int = 0  # -1 if the value lies below the number, as in <0.5; 1 if above
    is_debit: bool = False  # negative as accountants write it: (5) or 5-


@functools.lru_cache(4096)  # the first rows are asked about again and again
def split_marks(cell: str) -> Marked | None:
    """Return the parts of a cell such as 3.5, 15%, -$1,200 or <0.5, or None if it is no number."""
    if _is_bare_number(cell):
        return Marked(cell)
    if _FORTRAN.fullmatch(cell):
        return Marked(cell.upper().replace("D", "E"))
    if not (parts := _MARKED.fullmatch(cell)) or (parts["before"] and parts["after"]):
        return None
    unit = parts["before"] or parts["after"] or ""
    is_debit = bool(parts["debit"] or parts["last"])
    digits = "-" * is_debit + (parts["sign"] or "") + parts["digits"]
    side = SIDES[parts["side"][0]] if parts["side"] else 0
    return Marked(digits, unit, side, is_debit) if _is_bare_number(digits) else None


def _is_bare_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark and perhaps a unit or a side."""
    return split_marks(cell) is not None


def is_text(cell: str) -> bool:
    """Whether the cell is neither a number nor a way of saying that one is missing."""
    return cell.lower() not in MISSING_NUMBER and not is_number(cell)


def is_padded_code(cell: str) -> bool:
    """Whether the cell is like 007, which nobody types for a measurement."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdecimal()


def reads_both_ways(cell: str) -> bool:
    """Whether the cell's value depends on the decimal mark, as that of 1,234 does."""
    has_mark = "," in cell or "." in cell
    return has_mark and all(pattern.fullmatch(cell) for pattern in NUMBER.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most cells need in order to be numbers, or None if none needs one."""
    numbers = [marked.digits for marked in map(split_marks, cells) if marked]
    votes = sum(
        bool(NUMBER[","].fullmatch(cell)) - bool(NUMBER["."].fullmatch(cell)) for cell in numbers
    )
    return None if votes == 0 else "," if votes > 0 else "."
