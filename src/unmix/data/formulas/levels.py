"""Match the labels in new rows with the levels of a category."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from unmix.errors import RowError
from unmix.numerics.arrays import Ints

LOGICAL = {"true": True, "false": False}
_WHOLE = re.compile(r"[-+]?[0-9]{1,30}")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


def plain_levels(levels: Iterable[Any]) -> tuple[int | float | str, ...]:
    """Return the levels as Python's numbers, or else as text, with dates as files spell them."""
    values = (each.item() if isinstance(each, np.number | np.bool) else each for each in levels)
    return tuple(
        each if isinstance(each, int | float) else str(each).removesuffix(" 00:00:00")
        for each in values
    )


def level_numbers(subject: str, labels: Any, levels: Sequence[Any]) -> Ints:
    """Return each label's place among the levels, or name the row of one that has none."""
    import pandas as pd

    codes, distinct = pd.Series(labels).factorize()
    known = plain_levels(levels)
    by_value = defaultdict(list)
    for place, level in enumerate(known):
        by_value[_value_of(level)].append(place)
    found = []
    for code, label in enumerate(plain_levels(distinct)):
        matches = by_value[value := _value_of(label)]
        if isinstance(label, str):
            # One table's 3 is another's "03". But "1.1" and "1.10", both text, are two labels.
            exact = [place for place in matches if known[place] == label]
            typed = [place for place in matches if not isinstance(known[place], str)]
            matches = exact or (matches if isinstance(value, bool) else typed)
        if len(matches) != 1:
            rivals = " or ".join(repr(known[place]) for place in matches)
            problem = f"which may be {rivals}. Pass it as text" if rivals else "unknown to the fit"
            row = int((codes == code).argmax())
            raise RowError(f"{subject} has the level {label!r} in ", row, f", {problem}.")
        found.append(matches[0])
    return np.array(found, dtype=np.int64)[codes]


def _value_of(label: Any) -> Any:
    """The number or truth value that a label spells, or else the label."""
    if not isinstance(label, str):
        return label
    if _WHOLE.fullmatch(label):
        return int(label)
    if _DECIMAL.fullmatch(label):
        return float(label.replace(",", "."))
    return LOGICAL.get(label.lower(), label)
