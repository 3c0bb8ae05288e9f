"""The terms of a regression, and the options that pick some of them."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from unmix.advice import spell
from unmix.errors import InputError

_PIECES = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[()\[\]{}|]""")
_MIXED_MODEL = re.compile(r"(?<![\w)\]])\(\s*[01]\b[^()|]*\|[^()]*\)")


class Term(NamedTuple):
    label: str
    factors: frozenset[str]
    columns: tuple[int, ...]  # among the predictors
    is_category: bool = False  # all its factors are


def split_subjects(formula: str) -> tuple[str, str | None]:
    """Return a formula less the ``| id`` at its end, and the name of that column."""
    if found := _MIXED_MODEL.search(formula):
        raise InputError(
            f"In place of {found[0]}, end the formula with the subjects' column, as in "
            f"'y ~ x | id', and give the terms that vary by subject as {spell(random='~ x')}."
        )
    depth = 0
    for piece in _PIECES.finditer(formula):
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if piece[0] == "|" and not depth:
            return formula[: piece.start()].rstrip(), formula[piece.end() :].strip().strip("`")
    return formula, None


def right_side(name: str, text: Any) -> str:
    """Return the terms of an option such as ``shared="~ z"``."""
    left, _, right = str(text).rpartition("~")
    if not isinstance(text, str) or left.strip() or not right.strip():
        raise InputError(f"{name} takes terms and no response, such as '~ x', not {text!r}.")
    return right.strip()


def columns_of_option(name: str, given: Any, labels: Sequence[str]) -> tuple[tuple[int, ...], bool]:
    """Return the columns of an array that an option names or numbers, and if it keeps the 1."""
    if isinstance(given, str):
        words: list[Any] = [own.strip().strip("`") for own in right_side(name, given).split("+")]
    else:
        words = list(given) if hasattr(given, "__iter__") else [given]
    columns = []
    for word in words:
        is_number = isinstance(word, Integral) and not isinstance(word, bool)
        if word in labels or (is_number and 0 <= word < len(labels)):
            columns.append(int(word) if is_number else labels.index(word))
        elif word not in ("0", "1"):
            raise InputError(f"{name} has {word!r}, which is no name or number of a column of X.")
    return tuple(sorted(set(columns))), "0" not in words
