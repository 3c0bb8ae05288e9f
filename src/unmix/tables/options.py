"""What a user can state about a file, in place of having it worked out."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unmix.advice import spell
from unmix.data.arguments import check_count
from unmix.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_LAST_HEADER_ROW = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """Each field answers one question that a file can leave open, or chooses among its rows."""

    separator: str | None = None  # one character; a space stands for any run of blanks
    decimal: str | None = None
    header_row: int | None = None  # counted from 1; 0 if there is no header
    skip_footer: int | None = None  # 0 says that the last row is data, whatever it looks like
    missing: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    quotes: str | None = None  # "enclose" cells, or are "literal" marks
    summaries: str | None = None  # "skip" or "keep" rows such as subtotals
    where: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise self._refusal("separator", "one character, tab or space")
            vars(self).update(separator=mark)
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "a point or a comma")
        if self.quotes not in (None, "enclose", "literal"):
            raise self._refusal("quotes", "enclose or literal")
        if self.summaries not in (None, "skip", "keep"):
            raise self._refusal("summaries", "skip or keep")
        if self.header_row is not None:
            check_count(_named("header_row"), self.header_row, least=0, most=_LAST_HEADER_ROW)
        if self.skip_footer is not None:
            check_count(_named("skip_footer"), self.skip_footer, least=0)
        try:
            "x".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"There is no text encoding {self.encoding!r}.") from error
        vars(self).update(missing=_texts(self.missing), where=_texts(self.where))

    @property
    def quoting(self) -> Literal[0, 3]:
        return csv.QUOTE_NONE if self.quotes == "literal" else csv.QUOTE_MINIMAL

    def _refusal(self, name: str, allowed: str) -> InputError:
        return InputError(f"{_named(name)} takes {allowed}, not {getattr(self, name)!r}.")


def _named(setting: str) -> str:
    return spell(**{setting: ...}).removesuffix("=")


def _texts(given: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(map(str, [given] if isinstance(given, str | int | float) else given or ()))
