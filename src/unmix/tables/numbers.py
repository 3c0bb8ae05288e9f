"""The slow path for a column in which the fast reader met something besides plain numbers."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from unmix.advice import spell_reading
from unmix.data.formulas.levels import LOGICAL
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.cells import (
    GROUPERS,
    MINUS,
    MISSING_NUMBER,
    NUMBER,
    Marked,
    decimal_mark,
    reads_both_ways,
    split_marks,
)

# Above this ratio, 917 is nearer to 1722 than to 1.722.
_NEARER_AS_THOUSANDS = 1000**0.5


class Numbers(NamedTuple):
    values: Floats  # NaN where one is missing; the limit, for a cell such as <0.5
    sides: Ints | None = None  # -1 or 1 where the value lies below or above; None if none does
    reading: str = ""  # how any marks were read, for a note


class BadCellError(Exception):
    """A cell, by its position from 0, and what is wrong with it. No problem means it is text."""

    def __init__(self, position: int, cell: str, problem: str | None = None) -> None:
        super().__init__(position, cell, problem)
        self.position, self.cell, self.problem = position, cell, problem


def parse_numbers(cells: pd.Series, decimal: str | None, missing: Sequence[str] = ()) -> Numbers:
    """Read each distinct cell once. A cell that is a number already is not read again."""
    codes, distinct = cells.astype(object).factorize()
    absent = MISSING_NUMBER | {word.lower() for word in missing}
    # The last place is for the code -1, of an empty cell.
    values, sides = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, np.int64)
    texts = {}
    for code, cell in enumerate(distinct):
        if isinstance(cell, Real | np.bool):
            values[code] = cell
        elif (text := str(cell).strip()).lower() not in absent:
            texts[code] = text

    def refuse(code: int, problem: str | None = None) -> BadCellError:
        return BadCellError(int((codes == code).argmax()), texts[code], problem)

    if all(text.lower() in LOGICAL for text in texts.values()) and not (values > 1).any():
        values[list(texts)] = [LOGICAL[text.lower()] for text in texts.values()]
        return Numbers(values[codes])
    marked: dict[int, Marked] = {}
    for code, text in texts.items():
        if (parts := split_marks(text)) is None:
            raise refuse(code)
        marked[code] = parts
    decimal = decimal or decimal_mark(parts.digits for parts in marked.values())
    if decimal is None and (doubt := _doubtful(marked)) is not None:
        raise refuse(doubt, doubtful_number(marked[doubt].digits))
    decimal = decimal or "."
    unit = _usual_unit(marked)
    plain = str.maketrans(decimal + MINUS, ".-", GROUPERS[decimal])
    for code, parts in marked.items():
        if not NUMBER[decimal].fullmatch(parts.digits):
            problem = (
                f"{texts[code]!r} differs from the other cells in its decimal mark. Correct it"
            )
            raise refuse(code, f"{problem}, or see {spell_reading(decimal=...)}.")
        values[code], sides[code] = float(parts.digits.translate(plain)), parts.side
        # Accounts may show the currency in the first row alone, but 0.2 may mean 20%.
        if parts.unit != unit and (parts.unit or (unit == "%" and values[code])):
            raise refuse(
                code, f"{texts[code]!r} differs from the other cells in its unit. Correct it."
            )
    debit = next((code for code, parts in marked.items() if parts.is_debit), None)
    if debit is not None and any(values[code] < 0 and not marked[code].is_debit for code in marked):
        raise refuse(debit)  # where minus signs are in use, brackets mean something else
    example = debit if debit is not None else next((c for c in marked if marked[c].unit), None)
    reading = "" if example is None else f"{texts[example]!r} is read as {values[example]:.15g}"
    return Numbers(values[codes], sides[codes] if sides.any() else None, reading)


def may_hold_thousands(values: Floats) -> bool:
    """Whether the numbers are what 917 and 1.722 become, if the point there marks thousands."""
    sizes = np.abs(values)
    if not np.fmax.reduce(sizes, initial=0) < 1000:
        return False
    is_whole, has_point = sizes == np.floor(sizes), sizes > np.floor(sizes)
    least = sizes.min(where=has_point, initial=np.inf)
    return bool(least > 1 and sizes.max(where=is_whole, initial=0) > _NEARER_AS_THOUSANDS * least)


def doubtful_number(cell: str) -> str:
    """Return a message that asks which of its two values a cell has."""
    mark, other = (",", ".") if "," in cell else (".", ",")
    return (
        f"{cell!r} may mean {cell.replace(',', '.')} or {cell.replace(mark, '')}. Pass "
        f"{spell_reading(decimal=mark)} for the first, or {spell_reading(decimal=other)} for the "
        "second."
    )


def _doubtful(marked: dict[int, Marked]) -> int | None:
    """A cell that may be above a thousand: any with a comma, or 1.722 among numbers like 917."""
    doubts = {code: parts for code, parts in marked.items() if reads_both_ways(parts.digits)}
    if not doubts:
        return None
    for code, parts in doubts.items():
        if "," in parts.digits or parts.unit not in ("", "%", "$", "£"):
            return code

    def size(parts: Marked) -> float:
        return float(parts.digits.lstrip("-+" + MINUS))

    whole = [size(parts) for parts in marked.values() if parts.digits.isdecimal()]
    least = min(map(size, doubts.values()))
    return next(iter(doubts)) if max(whole, default=0) > _NEARER_AS_THOUSANDS * least else None


def _usual_unit(marked: dict[int, Marked]) -> str:
    units = Counter(parts.unit for parts in marked.values())
    if units["%"] <= units[""]:
        del units["%"]
    del units[""]
    return units.most_common(1)[0][0] if units else ""
