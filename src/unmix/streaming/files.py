"""A set of files that hold one table between them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from unmix.errors import InputError
from unmix.streaming.folders import Paths, expand, folder_columns
from unmix.streaming.pieces import Piece, cut_into_pieces
from unmix.tables.columns import choose_columns
from unmix.tables.new_rows import columns_beside, frame_for_mixture
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table
from unmix.tables.variables import frame_for_variables


@dataclass(frozen=True, init=False)
class Files:
    """Files with the same columns, read a block at a time. Iterating gives the blocks as frames.

    Parameters
    ----------
    paths : path, pattern such as "parts/*.parquet", folder, or a list of those
        In any format that the command line reads. Rows count on through the files: in the order
        of the list, and by name within a pattern or folder. A folder such as ``site=a`` within
        gives its files a column.
    columns : list of str, optional
        By default, the columns of the first file that hold measurements.
    **reading
        As the command line's options: where, missing, summaries, skip_footer, sheet, header_row,
        separator, decimal, quotes and encoding.
    """

    paths: tuple[Path, ...]
    root: Path  # which holds them all
    named: tuple[str, ...]
    options: ReadOptions

    def __init__(self, paths: Paths, columns: Sequence[str] = (), **reading: Any) -> None:
        named = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
        files, root = expand(paths)
        vars(self).update(paths=files, root=root, named=named, options=ReadOptions(**reading))

    @classmethod
    def of(cls, data: "Files | Paths") -> "Files":
        """The files as they are now, though an earlier fit may have found them otherwise."""
        if not isinstance(data, Files):
            return cls(data)
        fresh = copy.copy(data)
        for known in ("pieces", "head"):
            vars(fresh).pop(known, None)
        return fresh

    @cached_property
    def pieces(self) -> list[Piece]:
        return [
            piece
            for path in self.paths
            for piece in cut_into_pieces(path, self.options, folder_columns(path, self.root))
        ]

    @cached_property
    def head(self) -> Table:
        """The first block that has rows."""
        head = next(self.tables())
        return head.noting(f"Using the rows{self._where}.") if self._where else head

    @property
    def _where(self) -> str:
        return f" where {' and '.join(self.options.where)}" if self.options.where else ""

    def tables(
        self,
        columns: Sequence[str] | None = None,
        progress: Callable[[int, int], None] | None = None,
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
            raise InputError(f"There are no rows of data in {self}{self._where}.")

    def frames_for(self, fit: Any) -> Iterator[pd.DataFrame]:
        """Yield each block as the frame that the methods of a mixture or a regression take."""
        files = Files.of(self)
        if hasattr(fit, "design"):
            variables, formula, labels = fit._variables()
            present = [name for name in variables if files.head.match(name)]
            for table in files.tables(present):
                yield frame_for_variables(table, present, formula, labels)
            return
        named = self.named or (fit.columns.labels if fit.columns.names else ())
        chosen = choose_columns(files.head, named)[0]
        for table in files.tables([*chosen, *columns_beside(fit, files.head)]):
            yield frame_for_mixture(fit, table, chosen)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        files = Files.of(self)
        columns = choose_columns(files.head, self.named)[0]
        for table in files.tables(columns):
            yield pd.DataFrame(table.matrix(table.same_columns(columns)), columns=columns)

    def __str__(self) -> str:
        others = len(self.paths) - 1
        return f"{self.paths[0]}" + f" and {others:,} more file{'s' * (others > 1)}" * bool(others)
