"""A result as ordinary lists, dictionaries and numbers, for other programs to read."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def unsaved(**options: Any) -> Any:
    """Return a dataclass field that is left out of dictionaries, and of records by default."""
    return dataclasses.field(metadata={"saved": False}, **options)


def saved_fields(value: Any) -> list[dataclasses.Field[Any]]:
    """Return the fields of a dataclass that may leave the process. Users' rows may not."""
    return [field for field in dataclasses.fields(value) if field.metadata.get("saved", True)]


def to_plain(value: Any) -> Any:
    """Convert to what strict JSON can hold. NaN and infinity become None."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in saved_fields(value)] + list(getattr(value, "derived", ()))
        return {name: to_plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        is_plain = kind in "biu" or (kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_plain else to_plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_plain(item) for item in value]
    if hasattr(value, "columns"):  # a data frame
        return to_plain(value.to_dict("records"))
    return None if isinstance(value, float) and not math.isfinite(value) else value
