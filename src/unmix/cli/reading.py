"""The files that a command reads: one table in memory, or files that are streamed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unmix.cli.options import option
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.streaming.files import Files
    from unmix.tables.table import Table

LARGE_FILE = 128 * 2**20

_FORMATS = "CSV or other text, gzip, Excel, Parquet, .npy, Stata, SPSS, SAS; - for standard input."

File = Annotated[Path, typer.Argument(metavar="FILE", help=_FORMATS)]
Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help=f"{_FORMATS} Several files, a folder or a large file are streamed.",
    ),
]


def are_several(paths: Sequence[Path]) -> bool:
    """Whether the paths are more than one, or one folder or pattern."""
    first = paths[0]
    is_pattern = not first.exists() and any(mark in str(first) for mark in "*?[")
    return len(paths) > 1 or first.is_dir() or is_pattern


@dataclass(frozen=True)
class Reading:
    """The fields of `ReadOptions`, as options."""

    where: Annotated[
        list[str] | None, option("--where", "CONDITION", 'Rows to use: "site == A and age > 30".')
    ] = None
    sheet: Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")] = None
    separator: Annotated[
        str | None, option("--separator", "CHAR", "Between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[str | None, option("--decimal", "CHAR", "The decimal mark: . or ,")] = None
    header_row: Annotated[
        int | None, option("--header-row", "N", "The row of names, from 1; 0 if none.")
    ] = None
    skip_footer: Annotated[
        int | None, option("--skip-footer", "N", "Leave out this many last rows.")
    ] = None
    missing: Annotated[
        list[str] | None, option("--missing", "TEXT", "Another spelling of a missing value.")
    ] = None
    encoding: Annotated[
        str | None, option("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252.")
    ] = None

    quotes: Annotated[
        str | None, option("--quotes", "ROLE", "They enclose cells, or are literal marks.")
    ] = None
    summaries: Annotated[
        str | None, option("--summaries", "RULE", "skip or keep rows such as subtotals.")
    ] = None

    def table(self, path: Path) -> "Table":
        from unmix.tables.options import ReadOptions
        from unmix.tables.read import read_table

        return read_table(path, ReadOptions(**vars(self)))

    def files(self, paths: Sequence[Path], columns: Sequence[str] = ()) -> "Files":
        from unmix.streaming.files import Files

        return Files(paths, columns, **vars(self))

    def tables(self, paths: Sequence[Path]) -> list["Table"]:
        """Every row of the files, in memory."""
        return list(self.files(paths).tables()) if are_several(paths) else [self.table(paths[0])]

    def open(
        self,
        paths: Sequence[Path],
        columns: Sequence[str] = (),
        *,
        on_cluster: bool = False,
        whole_for: Sequence[str] = (),
    ) -> "Table | Files":
        """Stream what is large, unless there are options, `whole_for`, that need every row."""
        if are_several(paths) or on_cluster:
            if whole_for:
                raise InputError(f"{whole_for[0]} takes one file, and no --scheduler.")
            return self.files(paths, columns)
        is_large = paths[0].is_file() and paths[0].stat().st_size > LARGE_FILE
        return self.files(paths, columns) if is_large and not whole_for else self.table(paths[0])
