"""Numbers and tables for a person to read."""

import itertools
import math
from collections.abc import Sequence

_SCREEN_WIDTH = 100
_FIRST_ROWS, _LAST_ROWS, _MOST_NOTES = 22, 5, 10


def to_precision(value: float, scale: float) -> str:
    """Return the digits of a value that matter beside a spread of `scale`."""
    if not math.isfinite(value):  # such as the sd of very heavy tails
        return f"{value:g}"
    magnitude = math.floor(math.log10(scale)) if 0 < scale < math.inf else 0
    if -5 <= magnitude <= 8 and abs(value) < 1e15:
        return f"{value:.{max(0, 3 - magnitude)}f}"
    digits = math.floor(math.log10(max(abs(value), scale))) - magnitude + 3
    return f"{value:.{min(digits, 16)}e}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a table's lines, with its first column to the left and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def on_one_screen(rows: Sequence[Sequence[str]]) -> list[str]:
    """As `aligned`, less the middle of a long table and the end of a wide one."""
    hidden = []
    if (extra := len(rows) - _FIRST_ROWS - _LAST_ROWS) > 1:
        rows = [*rows[:_FIRST_ROWS], ["..."] * len(rows[0]), *rows[-_LAST_ROWS:]]
        hidden.append(f"{extra:,} more rows")
    ends = itertools.accumulate(max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    count = max(sum(end <= _SCREEN_WIDTH for end in ends), 3)
    if (extra := len(rows[0]) - count) > 1:
        rows = [[*row[:count], "..."] for row in rows]
        hidden.append(f"{extra:,} more columns")
    return aligned(rows) + [f"({' and '.join(hidden)} are in `parameters`)"] * bool(hidden)


def printable(text: str) -> str:
    """A user's text, without the control characters that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text)


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    """A summary's lines, and below them its notes."""
    if (extra := len(notes) - _MOST_NOTES) > 1:
        half = _MOST_NOTES // 2
        notes = [*notes[:half], *notes[-half:], f"{extra:,} more are in `notes`."]
    remarks = [f"Note: {printable(note)}" for note in notes]
    return "\n".join([*lines, "", *remarks] if remarks else lines)
