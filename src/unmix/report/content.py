"""The parts of a report, as plain text that the template escapes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

_LEAST_P_SHOWN = 1e-4


@dataclass(frozen=True)
class Grid:
    """A table with a caption."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    folded: bool = False  # until the reader opens it


@dataclass(frozen=True)
class Picture:
    """A caption, and a function that draws on the axes given as `ax`."""

    caption: str
    draw: Callable[..., Any]


@dataclass(frozen=True)
class Content:
    title: str
    finding: Sequence[str]
    estimates: Sequence[Grid]
    pictures: Sequence[Picture]
    diagnostics: Sequence[Grid]
    notes: Sequence[str]


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= _LEAST_P_SHOWN else f"p < {_LEAST_P_SHOWN:g}"


def number(value: float, precision: float = math.nan) -> str:
    """Return a value to four digits, or to the second digit of its standard error."""
    if math.isnan(value):
        return "\N{EM DASH}"
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    size = math.floor(math.log10(abs(value)))
    last = math.floor(math.log10(precision)) - 1 if 0 < precision < math.inf else size - 3
    last = max(last, size - 14)
    if -5 <= size < 12 and last > -12:
        return f"{value:,.{max(-last, 0)}f}"
    return f"{value:.{max(size - last, 1)}e}"
