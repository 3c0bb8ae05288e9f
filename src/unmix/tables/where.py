"""Choose rows by conditions such as `site == A and age >= 30`. Nothing is evaluated as code."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from unmix.advice import quoted, spell
from unmix.errors import InputError
from unmix.tables.cells import NUMBER
from unmix.tables.table import Table

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_VALUE = rf"""{_QUOTED}|[^\s,<>=&|`"'][^,<>=&|]*?"""
_CONDITION = re.compile(
    rf"""\s*(?P<column>{_QUOTED}|[^<>=!&|]+?)"""
    r"(?:\s*(?P<sign>[<>=!]=|[<>=])|\s+(?P<word>(?:not )?in)\s)"
    rf"""\s*(?P<values>(?:{_VALUE})(?:\s*,\s*(?:{_VALUE}))*?)"""
    r"""(?:\s+(?P<joined>and|or)\s|\s*(?P<mark>[&|])[&|]?|\s*$)"""
)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    values: tuple[str, ...]  # with any quotes, which say that digits are text

    def holds(self, table: Table) -> np.ndarray:
        """Whether each row meets it. A missing value meets only != and `not in`."""
        column = table.find(self.column)
        if self.sign in _ORDERS:
            return self._is_in_order(table, column)
        labels = table.text(column, keep_missing=True)
        distinct = labels.dropna().unique().tolist()
        matches = [each for value in self.values for each in _equal_to(value, distinct, column)]
        return labels.isin(matches).to_numpy() ^ (self.sign in ("!=", "not in"))

    def _is_in_order(self, table: Table, column: str) -> np.ndarray:
        bound, compare = _unquoted(self.values[0]), _ORDERS[self.sign]
        if (number := _number(bound)) is not None:
            return compare(table.numbers(column, finite=False), float(number))
        labels = table.text(column)
        dates = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
        if (unread := (dates.isna() & labels.notna()).to_numpy()).any():
            place = table.place(int(unread.argmax()), column)
            raise InputError(f"{place}: {labels[unread].iloc[0]!r} is not a date like {bound}.")
        return compare(dates, pd.to_datetime(bound, errors="coerce", utc=True)).to_numpy()


def parse_conditions(text: str) -> list[list[Condition]]:
    """Return the alternatives, of which each is some conditions that must all hold."""
    alternatives: list[list[Condition]] = [[]]
    position, joint = 0, "and"
    while joint:
        if not (found := _CONDITION.match(text, position)):
            raise _unreadable(text)
        sign, values = found["sign"] or found["word"], found["values"].strip()
        if found["word"] and values[0] + values[-1] in ("()", "[]"):
            values = values[1:-1]
        listed = [each.strip() for each in re.findall(rf"\s*(?:{_QUOTED}|[^,]+)", values)]
        if not listed or (found["sign"] and len(listed) > 1):
            raise _unreadable(text)
        bound = _unquoted(listed[0])
        if sign in _ORDERS and _number(bound) is None and not _DATE.fullmatch(bound):
            raise InputError(f"{sign} takes a number or a date such as 2024-01-31, not {bound!r}.")
        alternatives[-1].append(Condition(_unquoted(found["column"]), sign, tuple(listed)))
        position, joint = found.end(), found["joined"] or found["mark"]
        if joint in ("or", "|"):
            alternatives.append([])
    return alternatives


def choose_rows(table: Table, where: Sequence[str]) -> Table:
    """Return the rows that meet every one of the conditions."""
    for text in where:
        alternatives = [[each.holds(table) for each in own] for own in parse_conditions(text)]
        table = table.keeping(np.any([np.all(own, axis=0) for own in alternatives], axis=0))
    return table


def _equal_to(value: str, labels: list[str], column: str) -> list[str]:
    """The labels that a value stands for. A number is found however it is spelt, but in one way."""
    if (number := _number(value)) is None:
        return [_unquoted(value)]
    matches = [label for label in labels if _number(label.replace(",", ".")) == number]
    if len(matches) > 1:
        raise InputError(
            f"In column {column!r}, {value} may stand for {quoted(matches)}. Put quotes around the "
            "one that you mean, or list them after `in`, each in quotes."
        )
    return matches


def _number(text: str) -> Decimal | None:
    is_plain = NUMBER["."].fullmatch(text) and re.fullmatch(r"[-+.\w]+", text, re.ASCII)
    return Decimal(text) if is_plain else None


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _unreadable(text: str) -> InputError:
    return InputError(
        f'{spell(where=...)} takes conditions such as "site == A and age >= 30" or '
        f'"site in A, B", not {text!r}. Put quotes around a value that holds a comma or a sign.'
    )
