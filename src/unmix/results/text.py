"""Numbers and tables for a person to read."""

import math
from collections.abc import Sequence


def to_precision(value: float, scale: float) -> str:
    """Show the digits of a value that matter beside a spread of `scale`."""
    magnitude = math.floor(math.log10(scale)) if 0 < scale < math.inf else 0
    if -5 <= magnitude <= 8 and abs(value) < 1e15:
        return f"{value:.{max(0, 3 - magnitude)}f}"
    digits = math.floor(math.log10(max(abs(value), scale))) - magnitude + 3
    return f"{value:.{min(digits, 16)}e}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out a table, with its first column to the left and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def printable(text: str) -> str:
    """A user's text, without the control characters that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text)


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    """A summary's lines, and below them its notes."""
    remarks = [f"Note: {printable(note)}" for note in notes]
    return "\n".join([*lines, "", *remarks] if remarks else lines)
