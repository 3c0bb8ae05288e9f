"""What a user can state about a file, in place of having it worked out."""

from collections.abc import Sequence
from dataclasses import dataclass

from unmix.data.arguments import check_count
from unmix.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_LAST_HEADER_ROW = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """Each field answers one question that a file can leave open."""

    separator: str | None = None  # one character; a space stands for any run of blanks
    decimal: str | None = None
    header_row: int | None = None  # counted from 1; 0 if there is no header
    skip_footer: int | None = None  # 0 says that the last row is data, whatever it looks like
    missing: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise InputError(f"--separator must be one character, tab or space, not {mark!r}.")
            vars(self).update(separator=mark)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be a point or a comma, not {self.decimal!r}.")
        if self.header_row is not None:
            check_count("--header-row", self.header_row, least=0, most=_LAST_HEADER_ROW)
        if self.skip_footer is not None:
            check_count("--skip-footer", self.skip_footer, least=0)
        try:
            "x".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding: there is no text encoding {self.encoding!r}.") from error
        spellings = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        vars(self).update(missing=tuple(map(str, spellings or ())))
