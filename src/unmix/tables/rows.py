"""Signs that a row above the data holds units, spoilt data, or names that are numbers."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from unicodedata import normalize

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.tables.cells import is_number, is_text

Row = Sequence[str]
Rows = Sequence[Row]

_ONE_UNIT = (  # letter case tells mg and Pa from Mg and PA
    r"(?:[fpnµμumcdk]?(?:[mglLsMVW]|mol|Hz|Pa|Da|eV|bp|I?U|cal|bar|pc|Jy)|[µμnmk][AJNB]|[hK]"
    r"|[MGh](?:Hz|Pa|W|eV|B|pc)|[$€£%‰]|°.?|(?i:ml|sec|min|hrs?|days?|weeks?|months?|yrs?|years?"
    r"|rpm|pp[mbt]|psi|mmhg|mag|dex|deg[cf]?|rad|arcsec|a\.u\.|rfu|cps|lbs?|oz|ft|units?|usd|eur))"
    r"(?:\^?-?[1-3]|[²³])?"
)
_UNIT = re.compile(
    rf"-*|[(\[<].*[)\]>]|\S{{1,6}}/\S{{1,6}}|{_ONE_UNIT}(?:[ .*·/]{_ONE_UNIT}){{0,3}}"
    r"|(?i:(?:float|u?int|[fiu])(?:32|64)|float|double|real|int|integer|numeric)"
)
_NO_RESULT = re.compile(
    r"<? ?(?:n[./]?[drm]\.?|b[dq]l|blo?q|l?lo[dq])|neg(?:ative)?|fail(?:ed)?|tntc|pending|unknown"
    r"|undete(?:rmined|cted|ctable)|not? [a-z]+|below [a-z ]+",
    re.IGNORECASE,
)


def are_failed_results(words: set[str], later: set[str]) -> bool:
    """Whether words such as ND or "about 3" stand for numbers. `later` are the cells below."""
    pieces = (piece for word in words for piece in normalize("NFKC", word).split())
    if any(is_number(piece.strip("=~*")) for piece in pieces):
        return True
    return all(word in later or _NO_RESULT.fullmatch(word) for word in words)


def are_numbered_alike(label: str, other: str) -> bool:
    """Whether two labels differ only in their digits, as S1 and S2 do."""
    stem, count = re.subn("[0-9]+", "0", label)
    return count > 0 and stem == re.sub("[0-9]+", "0", other)


def is_units(cells: Row) -> bool:
    """Whether most cells name a unit, such as mg/L, or a type, such as <dbl>."""
    filled = [cell for cell in cells if cell]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in filled)
    return 2 * units > len(filled) and not any(map(is_number, filled))


def has_numbers_for_names(index: int, row: Row, measured: Row, others: Rows) -> bool:
    """Return whether numbers are names, as pandas' 0, 1, 2 are. Ask about years and the like."""
    has_corner = bool(measured) and (not measured[0] or is_text(measured[0]))  # as in "id,2019"
    numbers, others = measured[has_corner:], [cells[has_corner:] for cells in others]
    are_distinct = len(set(numbers)) == len(numbers)
    if not (others and numbers and are_distinct and all(map(is_number, numbers))):
        return False

    def stands_out(test: Callable[[str], bool]) -> bool:
        cells = [cell for own in others for cell in own]
        return all(map(test, numbers)) and 10 * sum(map(test, cells)) < len(cells)

    are_whole = stands_out(str.isdecimal)
    counts_up = list(numbers) == [str(number) for number in range(len(numbers))]
    if counts_up and (are_whole or has_corner or not row[0]):
        return True
    is_series = (
        len(row) > 1 and _is_series(numbers) and 30 * sum(map(_is_series, others)) < len(others)
    )
    if is_series and has_corner and measured[0]:
        return True
    if is_series or (are_whole and len(numbers) > 1) or stands_out(lambda cell: cell.endswith("%")):
        raise InputError(
            f"Row {index + 1} ({', '.join(row[:4])}) may be names or data. Pass "
            f"{spell_reading(header_row=index + 1)} if it holds names, or "
            f"{spell_reading(header_row=0)} if it is data."
        )
    return False


def _is_series(cells: Row) -> bool:
    """Whether the cells are years, count from 0 or 1, or are three or more at even steps."""
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    if all(cell.isdecimal() and 1900 <= int(cell) <= 2100 for cell in cells):
        return all(step > 0 for step in steps) or all(step < 0 for step in steps)
    return len(steps) == 1 and (len(values) > 2 or (steps == {1} and values[0] in (0, 1)))
