"""A message about some of the rows counts among those. Have it name the user's row."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unmix.errors import InputError

# A cell of a file, as in "row 5, column 'x'", has its true number already.
_ROW = re.compile(
    r"""(?:(?<=[Ii]n )|(?<=at )|(?<=, ))row (\d+)\b(?!, column ['"])( \(counting from 0\))?"""
)


def renumbered(message: str, name_row: Callable[[int], int | str]) -> str:
    """`name_row` gives another number that counts from 0, or else a description."""

    def rename(row: re.Match[str]) -> str:
        name = name_row(int(row[1]))
        return f"row {name}" if isinstance(name, str) else f"row {name}{row[2] or ''}"

    return _ROW.sub(rename, message, count=1)


@contextmanager
def renumbering(name_row: Callable[[int], int | str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(renumbered(str(error), name_row)) from None
