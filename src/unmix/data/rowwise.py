"""Apply a result's methods to data that are not in memory, a block of rows at a time."""

import functools
import inspect
from collections.abc import Callable
from numbers import Number
from typing import Any, TypeVar, cast

import numpy as np

from unmix.data.elsewhere import is_dask, is_elsewhere, is_files
from unmix.data.membership import names_columns
from unmix.data.partitions import aligned_partitions, mapped_parts, split
from unmix.errors import InputError
from unmix.progress import reporting

Method = TypeVar("Method", bound=Callable[..., Any])

_ROW_ARGUMENTS = ("x", "X", "y", "gate", "errors", "offset", "trials")


def rowwise(method: Method) -> Method:
    """Return the method for rows anywhere: Dask's give a lazy array, and others a plain one."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def in_blocks(self: Any, *arguments: Any, **keywords: Any) -> Any:
        by_row = (own for name, own in keywords.items() if _has_rows(name, own))
        if not is_elsewhere(*arguments, *by_row):
            return method(self, *arguments, **keywords)
        if getattr(self, "has_subjects", False):
            raise InputError("A subject's rows are judged together, so must be in memory.")
        given = signature.bind_partial(self, *arguments).arguments | keywords
        tables = {name: given[name] for name in _ROW_ARGUMENTS if _has_rows(name, given.get(name))}
        options = {name: given[name] for name in given.keys() - {"self", *tables}}
        apply = functools.partial(_apply, self, method.__name__, tuple(tables), options)
        first, *others = tables.values()
        if any(map(is_files, tables.values())):
            if others or not hasattr(first, "frames_for"):
                raise InputError(
                    "To read files, pass unmix.Files(paths), with every column needed."
                )
            with reporting(None, "Predicting"):
                return np.concatenate([apply([frame]) for frame in first.frames_for(self)])
        if any(map(is_dask, tables.values())):
            return _lazily(apply, tables)
        blocks = (rows for part in mapped_parts(tables) for _, rows in split(part))
        with reporting(None, "Predicting"):
            answers = [
                apply([np.array(own) if is_elsewhere(own) else own for own in rows])
                for rows in blocks
            ]
        return np.concatenate(answers or [apply([np.array(own) for own in tables.values()])])

    return cast(Method, in_blocks)


def _has_rows(name: str, argument: Any) -> bool:
    if name == "errors" and names_columns(argument):  # which would pass for paths
        return False
    return not (argument is None or isinstance(argument, Number))


def _apply(owner: Any, method: str, names: tuple[str, ...], options: Any, rows: Any) -> Any:
    return getattr(owner, method)(**dict(zip(names, rows, strict=True)), **options)


def _lazily(apply: Callable[[Any], Any], tables: dict[str, Any]) -> Any:
    import dask
    import dask.array as da

    parts, lead = aligned_partitions(tables), next(filter(is_dask, tables.values()))
    lengths = lead.chunks[0] if hasattr(lead, "chunks") else [np.nan] * len(parts)
    # One empty row shows the answer's shape and type, and finds a wrong column at once.
    nothing = apply([_one_row(table) for table in tables.values()])[:0]
    task = dask.delayed(functools.partial(_unless_empty, apply, nothing))
    return da.concatenate(
        [
            da.from_delayed(task(rows), (length, *nothing.shape[1:]), meta=nothing)
            for length, rows in zip(lengths, parts, strict=True)
        ]
    )


def _one_row(table: Any) -> Any:
    if hasattr(table, "npartitions") and not hasattr(table, "chunks"):
        return table._meta.reset_index(drop=True).reindex([0])
    return np.full((1, *np.shape(table)[1:]), np.nan)


def _unless_empty(apply: Callable[[Any], Any], nothing: Any, rows: Any) -> Any:
    return apply(rows) if len(rows[0]) else nothing
