"""A set of files that hold one table between them."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from unmix.errors import InputError
from unmix.streaming.pieces import Piece, cut_into_pieces
from unmix.tables.columns import choose_columns
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table
from unmix.tables.variables import frame_for_variables

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True, init=False)
class Files:
    """Files with the same columns, read a block at a time. Iterating gives the blocks as frames.

    Parameters
    ----------
    paths : path, pattern such as "parts/*.parquet", folder, or a list of those
        Parquet, CSV (also gzipped) or .npy. Rows count on through the files: in the order of the
        list, and by name within a pattern or folder.
    columns : list of str, optional
        By default, the columns of the first file that hold measurements.
    **reading
        missing; and for text, separator, decimal, header_row, skip_footer and encoding.
    """

    paths: tuple[Path, ...]
    named: tuple[str, ...]
    options: ReadOptions

    def __init__(self, paths: Paths, columns: Sequence[str] = (), **reading: Any) -> None:
        named = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
        vars(self).update(paths=expand(paths), named=named, options=ReadOptions(**reading))

    @classmethod
    def of(cls, data: "Files | Paths") -> "Files":
        return data if isinstance(data, Files) else cls(data)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for path in self.paths for piece in cut_into_pieces(path, self.options)]

    @cached_property
    def head(self) -> Table:
        """The first block that has rows."""
        return next(self.tables())

    def tables(
        self,
        columns: Sequence[str] | None = None,
        progress: Callable[[float, float], None] | None = None,
    ) -> Iterator[Table]:
        """Every block with rows. Columns that are not asked for may be left unread."""
        is_empty = True
        for done, piece in enumerate(self.pieces):
            if progress:
                progress(done, len(self.pieces))
            for table in piece.tables(columns):
                if len(table.frame):
                    is_empty = False
                    yield table
        if is_empty:
            raise InputError(f"There are no rows of data in {self}.")

    def frames(
        self, variables: Sequence[str] = (), formula: str | None = None
    ) -> Iterator[pd.DataFrame]:
        """Blocks of measurements; or, given a formula, of those of its variables that are there."""
        if formula is not None:
            present = [name for name in variables if self.head.match(name)]
            tables = self.tables(present)
            return (frame_for_variables(own, present, formula, known_levels=True) for own in tables)
        columns, _ = choose_columns(self.head, self.named or variables)
        return (
            pd.DataFrame(table.matrix(table.same_columns(columns)), columns=columns)
            for table in self.tables(columns)
        )

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.frames()

    def __str__(self) -> str:
        others = len(self.paths) - 1
        return f"{self.paths[0]}" + f" and {others:,} more file{'s' * (others > 1)}" * bool(others)


def expand(paths: Paths) -> tuple[Path, ...]:
    """List the files that paths, folders and patterns stand for."""
    found: dict[Path, Path] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        matches = (
            [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))
        )
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            problem = "it holds no files" if path.exists() else "there is no such file"
            raise InputError(f"Cannot read {given}: {problem}.")
        for file in files:
            if found.setdefault(file.resolve(), file) is not file:
                raise InputError(f"{file} is given twice, so its rows would count double.")
    if not found:
        raise InputError("The list of files is empty.")
    return tuple(found.values())


def _files_in(path: Path) -> list[Path]:
    """A folder's files, without the markers such as _SUCCESS that writers leave beside them."""
    if not path.is_dir():
        return [path]
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "_")))
    return [file for entry in entries for file in _files_in(entry)]
