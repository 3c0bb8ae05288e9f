"""Recognise data that are not in memory."""

import mmap
import os
from typing import Any

import numpy as np

from unmix.errors import InputError


def is_dask(data: Any) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "__dask_graph__")


def mapping_of(data: Any) -> mmap.mmap | None:
    """The mapped file behind an array, if there is one."""
    while isinstance(data, np.ndarray):
        data = data.base
    return data if isinstance(data, mmap.mmap) else None


def is_files(data: Any) -> bool:
    """Whether it is `unmix.Files`, a path, or a list of paths and not of numbers typed as text."""
    if isinstance(data, list | tuple):
        return bool(data) and all(map(_is_path, data)) and any(map(_names_files, data[:10]))
    return _is_path(data) or hasattr(type(data), "pieces")


def is_elsewhere(*data: Any) -> bool:
    return any(is_dask(own) or is_files(own) or mapping_of(own) is not None for own in data)


def is_streamed(*data: Any, is_supported: bool) -> bool:
    """Return whether to stream. If that is not supported, refuse files and Dask's collections."""
    if not is_supported and any(is_dask(own) or is_files(own) for own in data):
        raise InputError(
            "Only the default, dense fit by likelihood streams files and Dask's collections. "
            "For these options, load the data or a sample of them first."
        )
    return is_supported and is_elsewhere(*data)


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _names_files(path: Any) -> bool:
    suffix = os.path.splitext(path)[1]
    return not isinstance(path, str) or os.path.exists(path) or suffix[1:2].isalpha()
