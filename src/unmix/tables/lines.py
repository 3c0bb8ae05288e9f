"""Passes over a text file's bytes, which cost little beside parsing them."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from unmix.errors import InputError
from unmix.numerics.arrays import Ints

Source = Path | bytes  # UTF-8, in a file or in memory

BLOCK = 1 << 18  # bytes: a scan in such pieces stays in the processor's cache
COMMENT = re.compile(r"#+(?:[ \t][^\n]*)?\r?$", re.MULTILINE)
RULE = re.compile(r"(?:(?=[^\n]*?(?:---|===|___))[-=_+|:;, \t]+|```[a-z]*)\r?$", re.MULTILINE)
# Above the table a comment needs no blank, so long as it is not #N/A or #12. Empty lines count.
FIRST_COMMENT = re.compile(r"\s*(?:$|#(?![0-9]|[A-Z/0]+[!?]|N/A)|(?:%|//|!)\s)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


@dataclass(frozen=True)
class Scan:
    """What one pass over a source found."""

    source: Source
    is_plain: bool  # text with line feeds, which pandas can be given as it is, if it is UTF-8
    has_hash: bool
    offsets: list[int]  # of each block of whole lines, and of the end
    lines_before: list[int]  # likewise

    @classmethod
    def of(cls, source: Source) -> "Scan":
        is_plain, has_hash, offsets, lines_before = True, False, [0], [0]
        for block in _blocks(source):
            is_plain = is_plain and b"\n" in block and b"\0" not in block
            if not is_plain and isinstance(source, Path):
                break
            has_hash = has_hash or b"#" in block
            ends = int(np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n")))
            offsets.append(offsets[-1] + len(block))
            lines_before.append(lines_before[-1] + ends + 1)
        return cls(source, is_plain, has_hash, offsets, lines_before)

    @property
    def n_lines(self) -> int:
        return self.lines_before[-1]

    def lines_at(self, numbers: Ints) -> Iterator[tuple[int, bytes]]:
        """The lines with these rising numbers, counted from 1."""
        blocks = np.searchsorted(self.lines_before, numbers) - 1
        with open_source(self.source) as file:
            for block in np.unique(blocks).tolist():
                file.seek(self.offsets[block])
                text = file.read(self.offsets[block + 1] - self.offsets[block])
                ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
                starts = np.r_[0, ends + 1, len(text)]
                for number in numbers[blocks == block].tolist():
                    line = number - self.lines_before[block]
                    yield number, text[starts[line - 1] : starts[line]]


def open_source(source: Source) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def content_of(source: Source) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def first_lines(source: Source, count: int) -> list[str]:
    """Return the opening comments, however many, and at least so many lines after them."""
    with io.TextIOWrapper(open_source(source), "utf-8-sig") as text:
        lines = [text.readline()]
        while lines[-1] and FIRST_COMMENT.match(lines[-1]):
            lines.append(text.readline())
        lines += [text.readline() for _ in range(count)]
        return [*filter(None, lines), *text.readlines(BLOCK // 4)]


def last_lines(source: Source) -> str:
    with open_source(source) as file:
        file.seek(max(0, file.seek(0, io.SEEK_END) - 2048))
        return file.read().decode(errors="replace")


def emptying(source: Source, remark: str, skipped: int) -> tuple[Source, int]:
    """Empty the lines that match `remark`, and count them. Other rows keep their numbers.

    The first `skipped` lines are left alone, unless a quote in one could run on into the data.
    """
    pattern = re.compile(rf"\n(?:{remark})".encode(), re.MULTILINE)
    with open_source(source) as file:
        opening = b"".join(file.readline() for _ in range(skipped))
        rest, count = pattern.subn(b"\n", b"\n" + file.read())
    opening, quoted = re.subn(rb'(?m)^(?:\xef\xbb\xbf)?#.*".*', b"", opening)
    return (opening + rest[1:] if count or quoted else source), count


def without_last_rows(source: Source, count: int) -> bytes:
    """Drop rows from the end before parsing, since a footer need not suit the columns."""
    content = content_of(source)
    end = len(content)
    while count and end:
        start = content.rfind(b"\n", 0, end - 1) + 1
        if content.count(b'"', start, end) % 2 and content.count(b'"', 0, start) % 2:
            # The line closes a cell that holds line breaks.
            start = content.rfind(b"\n", 0, content.rfind(b'"', 0, start)) + 1
        row, end = content[start:end].decode(errors="replace"), start
        count -= bool(row.strip(' \t\r\n",;|')) and not (COMMENT.match(row) or RULE.match(row))
    return content[:end]


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return text as pandas needs it: in UTF-8, with line feeds and without NULs."""
    if not encoding and b"\n" in content and b"\0" not in content and _is_utf8(content):
        return content
    from bs4.dammit import UnicodeDammit

    if encoding:
        try:
            text = content.decode(encoding)
        except UnicodeError as error:
            raise InputError(f"The text is not in the encoding {encoding!r}: {error}.") from error
    else:
        likely = ["utf-8", "cp1252", "latin-1"]
        text = UnicodeDammit(content, user_encodings=likely).unicode_markup or ""
    start = text[:20_000]
    if len(_CONTROL.findall(start)) > 20 + len(start) // 50:
        raise InputError(
            "This is not text, a workbook, Parquet, Arrow, .npy, or a Stata, SPSS or "
            "SAS file. Export it as CSV."
        )
    text = text.replace("\0", "\ufffd")  # pandas would end the cell there, without a word
    return (text if "\n" in text else text.replace("\r", "\n")).encode()


def _blocks(source: Source) -> Iterator[bytes]:
    with open_source(source) as file:
        while block := file.read(BLOCK) + file.readline():
            yield block


def _is_utf8(block: bytes) -> bool:
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False
