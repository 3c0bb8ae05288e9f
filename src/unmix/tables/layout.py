"""Where the table lies in a file and how it is punctuated, decided from the first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode
from unicodedata import normalize

from unmix.errors import InputError
from unmix.limits import MAX_TABLE_COLUMNS
from unmix.tables.cells import decimal_mark, is_number, is_text, reads_both_ways
from unmix.tables.options import ReadOptions

Rows = Sequence[Sequence[str]]

FIRST_ROWS = 120
_SEPARATORS = "\t;|, "  # in order of preference, where two read the file equally well
_UNIT = re.compile(
    r"|[(\[].*[)\]]|\S{1,6}/\S{1,6}|[%°].?|[kcmµμun]?(m|g|l|s|v|hz|pa|mol)|min|sec|h|units?|-",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """How to read a table. Rows count from 0."""

    separator: str
    decimal: str | None  # None if the first lines read the same with either mark
    names: tuple[str, ...]  # one for each column; empty where the file gives none
    header: int | None
    first_row: int
    padded: bool  # blanks follow the separators


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Work out the separator, the header and the decimal mark from a file's first lines."""
    marks = options.separator or _SEPARATORS.strip(" ")  # blanks come in runs, so tell nothing
    check_width(1 + max((line.count(mark) for line in lines[-1:] for mark in marks), default=0))
    separator = options.separator or _find_separator(lines, options)
    rows = _split(lines, separator)
    if not any(map(any, rows)):
        raise InputError("The file is empty.")
    if options.header_row is None:
        header, first_row = _find_header(rows)
    elif options.header_row > len(rows):
        raise InputError(f"--header-row is {options.header_row}, past the end of the file.")
    else:
        header = options.header_row - 1 if options.header_row else None
        first_row = options.header_row
    body = [row for row in rows[first_row:] if any(row)]
    names = [] if header is None else list(rows[header])
    if _lacks_name_for_row_labels(names, body):
        names.insert(0, "")
    elif len(names) == 1 and options.header_row is None and body and all(any(r[1:]) for r in body):
        header, names = None, []  # a title, above columns that have no names
    if header is not None:
        _check_widths(rows, first_row, len(names))
    width = max(map(len, [names, *body]))
    decimal = options.decimal or _find_decimal([cell for row in body for cell in row], separator)
    names += [""] * (width - len(names))
    padded = any(line.startswith(" ") or f"{separator} " in line for line in lines)
    return Layout(separator, decimal, tuple(names), header, first_row, padded)


def check_width(n_columns: int) -> None:
    """Refuse a table with too many columns."""
    if n_columns > MAX_TABLE_COLUMNS:
        raise InputError(f"There are {n_columns:,} columns; the limit is {MAX_TABLE_COLUMNS:,}.")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"The first lines are not those of a table: {error}.") from error


def _lower_half(rows: Rows) -> Rows:
    """Rows that can be taken for data before the header is known."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def _find_separator(lines: list[str], options: ReadOptions) -> str:
    """Choose the separator that yields the most numbers, in the fewest cells."""

    def merit(separator: str) -> tuple[int, int]:
        body = _lower_half(_split(lines, separator))
        cells = [cell for row in body for cell in row]
        if separator == " ":  # blanks occur inside cells too, so any other separator comes first
            marked = sum(is_text(cell) and bool(re.search("[,;|]", cell)) for cell in cells)
            if 2 * max(marked, sum("\t" in line.strip() for line in lines) // 2) > len(body):
                return -1, 0
        numbers = sum(map(is_number, cells))
        return numbers, -len(cells) if numbers else len(cells) * (separator != " ")

    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    separator = max(present or "\t", key=merit)
    if separator in ", " and not any(f"{separator} " in line for line in lines[-2:]):
        body = _lower_half(_split(lines, separator))
        joined = [separator.join(row) for row in body if any(map(is_number, row))]
        if joined and all(map(is_number, joined)) and _is_one_column(lines, separator, options):
            return "\t"
    return separator


def _is_one_column(lines: list[str], separator: str, options: ReadOptions) -> bool:
    """Tell a column of numbers such as 3,6 or 1 250 from two columns of whole numbers."""
    rows = _split(lines, separator)
    header, first_row = _find_header(rows)
    body = [row for row in rows[first_row:] if any(map(is_number, row))]
    widths = {len(row) for row in body}
    if max(widths, default=1) == 1 or (header is not None and len(rows[header]) == 1):
        return True
    if separator == " " or (header is not None and len(widths) == 1):
        return len(widths) > 1
    if options.decimal:
        return options.decimal == ","
    tails = [row[1] for row in body if len(row) > 1]
    if header is None and any(re.match("0[0-9]", tail) for tail in tails):
        return True
    if len(set(map(len, tails))) > 1 and any(tail.endswith("0") for tail in tails):
        return False  # decimals are either all of one length, or never end in 0
    example = next(",".join(row) for row in body if len(row) > 1)
    raise InputError(
        f"A line such as {example!r} may be one number or two. Pass --decimal , if the comma is "
        "a decimal mark, or --separator , if it separates columns."
    )


def _find_header(rows: Rows) -> tuple[int | None, int]:
    """Return the row of names, if there is one, and the first row of data."""
    body = _lower_half(rows)
    filled = [index for index, row in enumerate(rows) if any(row)]
    numeric = [
        column
        for column in range(mode(map(len, body)))
        if sum(is_number(cell) - is_text(cell) for row in body for cell in row[column : column + 1])
        > 0
    ]
    if not numeric:
        return filled[0], filled[0] + 1

    def measured(index: int) -> list[str]:
        return [rows[index][column] for column in numeric if column < len(rows[index])]

    def is_data(index: int) -> bool:
        return 2 * sum(map(is_number, measured(index))) > len(numeric)

    start = next(filter(is_data, filled), filled[len(filled) // 2])
    above = [index for index in filled if index < start and any(map(is_text, measured(index)))]
    if not above:
        if _has_numbers_for_names(measured(start), [measured(i) for i in filled if i > start]):
            return start, start + 1
        return None, next(index for index in filled if index == start or any(measured(index)))

    # The fullest row holds the names. Of equals the lower wins, unless it looks like units or data.
    def merit(index: int) -> tuple[int, bool, int]:
        names = set(filter(is_text, measured(index)))
        spoilt_data = index - 1 in above and any(map(_holds_a_number, names))
        return len(names), not (spoilt_data or _is_units(rows[index])), index

    header = max(above, key=merit)
    below = measured(header + 1) if header + 1 < start else []
    has_units = _is_units(below) and (header + 1 in above or sum(map(bool, below)) > 1)
    return header, header + 1 + has_units


def _holds_a_number(cell: str) -> bool:
    return any(is_number(word.strip("<>=~*%$€£")) for word in normalize("NFKC", cell).split())


def _is_units(cells: Sequence[str]) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in cells)


def _has_numbers_for_names(first: Sequence[str], rest: Rows) -> bool:
    """Recognise the 0, 1, 2 that pandas writes, and ask about years or wavelengths."""
    cells = [cell for row in rest for cell in row]
    stands_out = all(map(str.isdecimal, first)) and 10 * sum(map(str.isdecimal, cells)) < len(cells)
    if stands_out and list(first) == [str(number) for number in range(len(first))]:
        return True
    if stands_out and len(set(first)) == len(first) > 1:
        raise InputError(
            f"The first row ({', '.join(first[:4])}) may be names or data. Pass --header-row with "
            "its row number if it holds names, or --header-row 0 if it is data."
        )
    return False


def _lacks_name_for_row_labels(names: Sequence[str], body: Rows) -> bool:
    """R's write.table starts each row with a label, and the header with nothing."""
    if not names or not body or any(len(row) != len(names) + 1 or not row[-1] for row in body):
        return False
    labels = [row[0] for row in body]
    in_order = labels == sorted(labels, key=lambda label: label.zfill(20))
    counted = in_order and all(map(str.isdecimal, labels))
    return len(set(labels)) == len(labels) and (counted or all(map(is_text, labels)))


def _check_widths(rows: Rows, first_row: int, width: int) -> None:
    for number, row in enumerate(rows[first_row:], first_row + 1):
        if any(row[width:]):
            raise too_many_cells(number, len(row), width)


def too_many_cells(row: int, found: int, expected: int) -> InputError:
    """The error for a row whose cells cannot be matched with the columns."""
    return InputError(
        f"Row {row} has {found} cells, but the table has {expected} columns. Put quotes around a "
        "cell that holds the separator, or state the layout with --separator and --header-row."
    )


def _find_decimal(cells: list[str], separator: str) -> str | None:
    decimal = decimal_mark(cells)
    # Semicolons come from places where 1.234 may well be above a thousand.
    if decimal is None and separator == ";" and (doubt := next(filter(reads_both_ways, cells), "")):
        raise InputError(doubtful_number(doubt))
    return decimal


def doubtful_number(cell: str) -> str:
    """Ask which of its two values a cell has."""
    mark, other = (",", ".") if "," in cell else (".", ",")
    return (
        f"{cell!r} may mean {cell.replace(',', '.')} or {cell.replace(mark, '')}. "
        f"Pass --decimal {mark} for the first, or --decimal {other} for the second."
    )
