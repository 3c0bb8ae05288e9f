"""Arrays and frames side by side, whether memory-mapped or Dask's, as parts and blocks."""

import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unmix.data.elsewhere import is_dask, mapping_of
from unmix.errors import InputError
from unmix.numerics.threads import spans

BLOCK_CELLS = 1_000_000
PART_CELLS = 2 * BLOCK_CELLS


def mapped_parts(given: dict[str, Any]) -> list[list[Any]]:
    """For each part, the same rows of every array. The keys name the arrays in messages."""
    tables = [table if hasattr(table, "shape") else np.asarray(table) for table in given.values()]
    _check_shapes(dict(zip(given, tables, strict=True)))
    _check_lengths(list(given), [len(table) for table in tables])
    parts = spans(len(tables[0]), _rows_in(PART_CELLS, tables))
    return [[_rows(table, span) for table in tables] for span in parts]


def split(part: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """A part's blocks, each after its length."""
    if len({len(table) for table in part}) > 1:
        raise InputError("The partitions of the arguments differ in length. Partition them alike.")
    for span in spans(len(part[0]), _rows_in(BLOCK_CELLS, part)):
        yield span.stop - span.start, tuple(_rows(table, span) for table in part)
    for table in part:
        _release(table)


def aligned_partitions(given: dict[str, Any]) -> list[Any]:
    """For each partition of the first of Dask's collections, the same rows of all, delayed."""
    tables = list(given.values())
    # Counting a frame's rows costs a pass, so is put off for as long as Dask can line things up.
    if len({_row_layout(table) for table in tables}) > 1:
        lead = next(filter(is_dask, tables))
        sizes = _partition_sizes(lead)
        lengths = [sum(_partition_sizes(own)) if is_dask(own) else len(own) for own in tables]
        _check_lengths(list(given), lengths)
        tables = [own if own is lead else _in_chunks(own, sizes) for own in tables]
    return [list(part) for part in zip(*map(_partitions_of, tables), strict=True)]


def _partitions_of(table: Any) -> list[Any]:
    if hasattr(table, "chunks"):
        return list(table.rechunk(dict.fromkeys(range(1, table.ndim), -1)).to_delayed().flat)
    # Optimising would join small files into fewer partitions, but not alike in every collection.
    return table.simplify().to_delayed(optimize_graph=False)


def _row_layout(table: Any) -> Any:
    """What two collections must share for their partitions to be paired off."""
    if not is_dask(table):
        return None
    if hasattr(table, "chunks"):
        return table.numblocks[0] if np.isnan(table.shape[0]) else table.chunks[0]
    return table.npartitions


def _partition_sizes(table: Any) -> tuple[int, ...]:
    return _as_dask_array(table).chunks[0]


def _as_dask_array(table: Any) -> Any:
    if hasattr(table, "to_dask_array"):
        return table.to_dask_array(lengths=True)
    return table.copy().compute_chunk_sizes() if np.isnan(table.shape[0]) else table


def _in_chunks(table: Any, sizes: tuple[int, ...]) -> Any:
    import dask.array as da

    chunks = (sizes, *[-1] * (np.ndim(table) - 1))
    if is_dask(table):
        return _as_dask_array(table).rechunk(chunks)
    return da.from_array(np.asarray(table), chunks)


def _check_shapes(given: dict[str, Any]) -> None:
    for name, table in given.items():
        if len(table.shape) not in (1, 2):
            raise InputError(f"{name} must have 1 or 2 dimensions, not {len(table.shape)}.")


def _check_lengths(names: list[str], lengths: list[int]) -> None:
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            raise InputError(f"{names[0]} has {lengths[0]:,} rows, but {name} has {length:,}.")


def _rows_in(cells: int, tables: Sequence[Any]) -> int:
    return max(1, cells // max(1, sum(int(np.prod(table.shape[1:])) for table in tables)))


def _rows(table: Any, span: slice) -> Any:
    return getattr(table, "iloc", table)[span]


def _release(table: Any) -> None:
    """Hand a mapped file's pages back, or they would count as this process's memory."""
    is_private_copy = getattr(table, "mode", "c") == "c"  # which would lose its changes
    if (mapping := mapping_of(table)) and not is_private_copy and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)
