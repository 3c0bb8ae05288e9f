"""How a text file is punctuated, decided from its first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.tables.cells import decimal_mark, is_number, is_text, reads_both_ways
from unmix.tables.heading import FIRST_ROWS, Heading, find_heading, lower_half
from unmix.tables.lines import COMMENT, FIRST_COMMENT, RULE
from unmix.tables.numbers import doubtful_number
from unmix.tables.options import ReadOptions
from unmix.tables.rows import Rows
from unmix.tables.table import check_width

_SEPARATORS = "\t;|, "  # in order of preference, where two read the file equally well
_LINES_COMPARED = 10
_MARKUP = re.compile(r'\s*(?:\[\s*[\[{]|\{\s*"|<(?:\?xml|!doctype|html|table))', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How to read a table in text."""

    separator: str
    decimal: str | None  # None if the first lines read the same with either mark
    heading: Heading
    padded: bool  # blanks follow the separators
    header_line: str  # as typed, or empty
    has_rules: bool  # lines of dashes
    allows_comments: bool  # False if rows of data begin as comments do

    def from_row(self, first_row: int) -> "Layout":
        return replace(self, heading=replace(self.heading, first_row=first_row))


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Work out the separator, the heading and the decimal mark from a file's first lines."""
    if _MARKUP.match("".join(lines[:2])):
        raise InputError("This is JSON, XML or HTML, and not a table. Export it as CSV.")
    marks = options.separator or _SEPARATORS.strip(" ")  # blanks come in runs, so tell nothing
    check_width(1 + max((line.count(mark) for line in lines[-1:] for mark in marks), default=0))
    top = next((i for i, line in enumerate(lines) if not FIRST_COMMENT.match(line)), 0)
    preamble = options.header_row or _preamble(lines, top)
    comments, lines = lines[:top], ["\n"] * top + lines[top : preamble + FIRST_ROWS]
    allows_comments = 3 * sum(bool(COMMENT.match(line)) for line in lines) <= len(lines) - top
    has_rules = any(map(RULE.match, lines))
    lines = [
        "\n" if RULE.match(line) or (allows_comments and COMMENT.match(line)) else line
        for line in lines
    ]

    separator = options.separator or _find_separator(lines, preamble, comments, options)
    rows = split_lines(lines, separator, options)
    is_quoted = all(line.startswith('"') for line in lines[-2:] if line.strip())
    heading, body = find_heading(
        rows,
        options,
        preamble=preamble,
        comments=_cells_of_comments(comments, separator, options),
        may_name_rows=is_quoted
        or (separator != "," and any(row[1:] for row in rows[top : top + 1])),
    )
    decimal = options.decimal or _find_decimal(rows, body, separator)
    padded = any(line.startswith(" ") or f"{separator} " in line for line in lines)
    header_line = "" if heading.header is None else lines[heading.header].rstrip("\n")
    return Layout(separator, decimal, heading, padded, header_line, has_rules, allows_comments)


def split_lines(lines: Sequence[str], separator: str, options: ReadOptions) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    try:
        reader = csv.reader(
            lines, delimiter=separator, skipinitialspace=True, quoting=options.quoting
        )
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"The lines are not those of a table: {error}.") from error


def _preamble(lines: list[str], top: int) -> int:
    """How many lines come before the first that are about as full of digits as the last."""

    def share_of_digits(start: int) -> float:
        text = "".join(line[:200] for line in lines[start : start + _LINES_COMPARED])
        return sum(map(text.count, "0123456789")) / max(len(text), 1)

    enough = 0.6 * share_of_digits(max(top, len(lines) - _LINES_COMPARED))
    starts = range(top, len(lines), _LINES_COMPARED // 2)
    return next((start for start in starts if share_of_digits(start) >= enough), top)


def _cells_of_comments(
    lines: list[str], separator: str, options: ReadOptions
) -> dict[int, list[str]]:
    """The cells of the opening comments that may hold the names, by row."""
    texts = {row: line.strip().lstrip("#%/!").lstrip(" ") for row, line in enumerate(lines)}
    rows = [row for row, text in texts.items() if text and not RULE.match(text)][-2:]
    if options.header_row and options.header_row <= len(lines):
        rows.append(options.header_row - 1)
    return {row: split_lines([texts[row]], separator, options)[0] for row in rows}


def _find_separator(
    lines: list[str], preamble: int, comments: list[str], options: ReadOptions
) -> str:
    """Choose the separator that yields the most numbers, in the fewest cells."""
    shown = lines[preamble:] if "".join(lines[preamble:]).strip() else lines

    def merit(separator: str) -> tuple[int, int]:
        body = lower_half(split_lines(shown, separator, options))
        cells = [cell for row in body for cell in row]
        if separator == " ":  # blanks occur inside cells too, so any other separator comes first
            marked = sum(is_text(cell) and bool(re.search("[,;|]", cell)) for cell in cells)
            if 2 * max(marked, sum("\t" in line.strip() for line in shown) // 2) > len(body):
                return -1, 0
        numbers = sum(map(is_number, cells))
        return numbers, -len(cells) if numbers else len(cells) * (separator != " ")

    present = [mark for mark in _SEPARATORS if any(mark in line for line in shown)]
    separator = max(present, key=merit) if present[1:] else "".join(present) or "\t"
    if separator in ", " and not any(", " in line or "  " in line for line in shown[-2:]):
        body = lower_half(split_lines(shown, separator, options))
        joined = [separator.join(row) for row in body if any(map(is_number, row))]
        named = [line.lstrip("# ") for line in comments[-1:]] + lines
        if joined and all(map(is_number, joined)) and _is_one_column(named, separator, options):
            return "\t"
    return separator


def _is_one_column(lines: list[str], separator: str, options: ReadOptions) -> bool:
    """Return whether lines such as 3,6 or 1 250 are one number, and not two whole ones."""
    rows = [row for row in split_lines(lines, separator, options) if any(row)]
    body = [row for row in lower_half(rows) if any(map(is_number, row))]
    start = next(index for index, row in enumerate(rows) if all(map(is_number, row)) or row in body)
    header = next((row for row in reversed(rows[:start]) if any(map(is_text, row))), None)
    body = [row for row in rows[start:] if any(map(is_number, row))]
    widths = {len(row) for row in body}
    if max(widths) == 1 or (header and len(header) == 1):
        return True
    if separator == " " or (header and len(widths) == 1):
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
        f"A line such as {example!r} may be one number or two. Pass {spell_reading(decimal=',')} "
        f"if the comma is a decimal mark, or {spell_reading(separator=',')} if it is not."
    )


def _find_decimal(rows: Rows, body: Rows, separator: str) -> str | None:
    decimal = decimal_mark(cell for row in body for cell in row)
    # Semicolons come from places where 1.234 may well be above a thousand.
    if decimal is None and separator == ";":
        for row in body:
            if doubt := next(filter(reads_both_ways, row), None):
                place = f"row {rows.index(row) + 1}, column {row.index(doubt) + 1}"
                raise InputError(f"In {place}, {doubtful_number(doubt)}")
    return decimal
