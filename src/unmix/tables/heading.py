"""Which rows of a sheet name the columns, and where its data begin and end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from statistics import mode

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.tables.cells import is_number, is_padded_code, is_text
from unmix.tables.options import ReadOptions
from unmix.tables.rows import (
    Row,
    Rows,
    are_failed_results,
    are_numbered_alike,
    has_numbers_for_names,
    is_units,
)

FIRST_ROWS = 120
_ROWS_OF_A_TABLE = 10  # fewer, above another table, may be an instrument's settings


@dataclass(frozen=True)
class Heading:
    """What the first rows say of a table. Rows and columns count from 0."""

    names: tuple[str, ...]  # one for each column; empty where the file gives none
    header: int | None
    first_row: int
    numeric: tuple[int, ...]
    labels: tuple[int, ...]  # columns of digits that are no numbers, such as 007

    def notes(self) -> list[str]:
        start = f"the data start in row {self.first_row + 1}"
        if self.header is None:
            return [f"No header was found, so {start}."]
        taken = f"The names are taken from row {self.header + 1}, and {start}."
        return [taken] if self.first_row > 1 else []


def find_heading(
    rows: Rows,
    options: ReadOptions,
    *,
    preamble: int = 0,
    comments: Mapping[int, Row] | None = None,
    may_name_rows: bool = False,
) -> tuple[Heading, Rows]:
    """Return the heading, and the rows of data that were seen.

    `preamble` rows show nothing of the columns. `comments` are the cells of rows that `rows` has
    as empty. `may_name_rows` says that R's row names would be no surprise.
    """
    comments, stated = comments or {}, options.header_row
    if not any(map(any, rows)):
        raise InputError("The file is empty.")
    if stated and stated > len(rows):
        raise InputError(f"The header is said to be row {stated}, past the end of the file.")
    rows = _main_table(rows) if stated is None else rows[: next_table(rows, stated)]
    sample = lower_half(rows[max(preamble, stated or 0) :]) or lower_half(rows)
    numeric = _numeric_columns(sample)
    if stated is None:
        commented = _names_in_comments(comments, rows, sample)
        header, first_row = _find_header(rows, numeric, options.missing, commented)
    else:
        header, first_row = stated - 1 if stated else None, stated
    first_row = next((i for i in range(first_row, len(rows)) if any(rows[i])), first_row)

    body = [row for row in rows[first_row:] if any(row)]
    names = [] if header is None else list(comments.get(header, rows[header]))
    has_row_names = _lacks_name_for_row_labels(names, body, may_name_rows)
    if has_row_names:
        names.insert(0, "")
    elif len(names) == 1 and stated is None and body and all(any(row[1:]) for row in body):
        header, names = None, []  # a title, above columns that have no names
    if header is not None:
        check_widths(rows, first_row, len(names))
    names += [""] * (max(map(len, [names, *body])) - len(names))
    labels = {j for row in body for j, cell in enumerate(row) if is_padded_code(cell)}
    labels |= {0} if has_row_names else set()
    return Heading(tuple(names), header, first_row, numeric, tuple(sorted(labels))), body


def lower_half(rows: Rows) -> Rows:
    """Rows that can be taken for data before the header is known."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def next_table(rows: Rows, start: int) -> int | None:
    """Return the empty row that ends a table, if other names and numbers follow it."""
    last: Row = ()
    for index in range(start, len(rows)):
        if any(rows[index]):
            last = rows[index]
        elif any(map(is_number, last)):
            ahead = list(dropwhile(_is_title, filter(any, rows[index : index + 10])))
            if len(ahead) > 1 and _are_names(ahead[0], ahead[1], last):
                # The same names again continue the table.
                return None if ahead[0] in rows[:index] else index
    return None


def second_table_note(end: int, rows: Rows) -> str:
    start = next(index for index in range(end, len(rows)) if any(rows[index]))
    names = next(index for index in range(start, len(rows)) if not _is_title(rows[index]))
    return (
        f"Another table begins in row {start + 1}, and is not read. "
        f"{spell_reading(header_row=names + 1)} reads it instead."
    )


def repeated_names_notes(count: int) -> list[str]:
    note = f"The names recur in {count:,} later row{'s' * (count > 1)}. The parts are read as one."
    return [note] if count else []


def check_widths(rows: Rows, first_row: int, width: int) -> None:
    for number, row in enumerate(rows[first_row:], first_row + 1):
        if any(row[width:]):
            raise too_many_cells(number, len(row), width)


def too_many_cells(row: int, found: int, expected: int) -> InputError:
    """The error for a row whose cells cannot be matched with the columns."""
    return InputError(
        f"Row {row} has {found} cells, but the table has {expected} columns. Put quotes around a "
        "cell that holds the separator, or state the layout with "
        f"{spell_reading(separator=..., header_row=...)}."
    )


def _is_title(row: Row) -> bool:
    return sum(map(bool, row)) <= 1 and not any(map(is_number, row))


def _are_names(row: Row, below: Row, last_row_above: Row) -> bool:
    over_numbers = {a for a, b in zip(row, below, strict=False) if is_text(a) and is_number(b)}
    is_wider = any(row[len(last_row_above) :])
    return len(over_numbers) >= 2 - is_wider and not any(map(is_number, row))


def _main_table(rows: Rows) -> Rows:
    """The first table of some size, or else the longest. The rows above it are emptied."""
    ends = [0]
    while (end := next_table(rows, ends[-1])) is not None:
        ends.append(end)
    spans = list(pairwise([*ends, len(rows)]))

    def merit(span: tuple[int, int]) -> tuple[bool, int]:
        counts = [sum(map(is_number, row)) for row in rows[slice(*span)]]
        is_sizeable = sum(count > 1 for count in counts) >= _ROWS_OF_A_TABLE
        return is_sizeable, -span[0] if is_sizeable else sum(map(bool, counts))

    start, end = max(spans, key=merit) if spans[1:] else spans[0]
    return [*[()] * start, *rows[start:end]]


def _numeric_columns(sample: Rows) -> tuple[int, ...]:
    def balance(column: int) -> int:
        cells = [row[column] for row in sample if column < len(row)]
        return sum(1 if is_number(cell) else -is_text(cell) for cell in cells)

    return tuple(column for column in range(mode(map(len, sample))) if balance(column) > 0)


def _names_in_comments(comments: Mapping[int, Row], rows: Rows, sample: Rows) -> int | None:
    """The last comment above the data that has a word for each column, as `savetxt` writes."""
    top = next(index for index, row in enumerate(rows) if any(row))
    width = mode(map(len, sample))
    above = [index for index in comments if index < top and any(comments[index])]
    fitting = [
        index
        for index in above
        if len(comments[index]) == width and not any(map(is_number, comments[index]))
    ]
    if len(fitting) > 1 and is_units(comments[fitting[-1]]):
        return fitting[-2]
    return fitting[-1] if fitting else None


def _find_header(
    rows: Rows, numeric: Sequence[int], missing: Sequence[str], commented: int | None
) -> tuple[int | None, int]:
    """Return the row of names, if there is one, and the row after it and any units."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not numeric:  # in a table of words, only its few cells mark a title
        sizes = {index: sum(map(bool, rows[index])) for index in filled}
        first = next(index for index in filled if 2 * sizes[index] >= max(sizes.values()))
        return first, first + 1

    def measured(index: int) -> list[str]:
        return [rows[index][column] for column in numeric if column < len(rows[index])]

    def words(index: int) -> set[str]:
        return {cell for cell in measured(index) if is_text(cell) and cell not in missing}

    def is_data(index: int) -> bool:
        return 2 * sum(map(is_number, measured(index))) > len(numeric)

    start = next(filter(is_data, filled), filled[len(filled) // 2])
    above = [index for index in filled if index < start and words(index)]
    later = [index for index in filled if index > start]

    def follows_the_names(index: int) -> bool:
        if index - 1 not in above:
            return False
        if is_units(measured(index)):
            return True
        if 0 not in numeric and are_numbered_alike(rows[index][0], rows[start][0]):
            return True
        return are_failed_results(words(index), {cell for each in later for cell in measured(each)})

    # The fullest row holds the names. Of equals the lower wins, unless it looks like units or data.
    def merit(index: int) -> tuple[int, bool, int]:
        return len(words(index)), not follows_the_names(index), index

    header = max(above, key=merit) if above else commented
    is_named = any(sum(map(bool, rows[index])) >= len(numeric) for index in above)
    if not is_named and commented is None:
        others = [measured(index) for index in later]
        if has_numbers_for_names(start, rows[start], measured(start), others):
            return start, start + 1
    if header is None or header == commented:
        return header, next(index for index in filled if index == start or any(measured(index)))
    for index in filled[filled.index(header) + 1 : filled.index(start)]:
        cells = measured(index)
        if not (is_units(cells) and (words(index) or sum(map(bool, cells)) > 1)):
            return header, index
    return header, max(start, header + 1)


def _lacks_name_for_row_labels(names: Row, body: Rows, is_likely: bool) -> bool:
    """Return whether rows start with a label that the header omits, as from R's write.table."""
    if not names or not body or any(len(row) != len(names) + 1 or not row[-1] for row in body):
        return False
    labels = [row[0] for row in body]
    in_order = labels == sorted(labels, key=lambda label: label.zfill(20))
    counted = in_order and all(map(str.isdecimal, labels))
    return len(set(labels)) == len(labels) and (is_likely or counted or all(map(is_text, labels)))
