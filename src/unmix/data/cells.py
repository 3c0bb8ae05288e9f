"""A table's columns one by one, whether they hold numbers or anything else."""

from typing import Any

import numpy as np

from unmix.data.formulas.recipe import pandas_values
from unmix.data.points import Points
from unmix.errors import InputError

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


def columns_in(data: Any) -> list[Any]:
    """Return the columns of a frame or an array, as they are held. One dimension is one column."""
    if isinstance(data, Points):
        data = data.values
    if hasattr(data, "iloc"):
        return [data] if data.ndim == 1 else [own for _, own in data.items()]
    if hasattr(data, "columns"):
        return [pandas_values(data[name]) for name in data.columns]
    if np.ma.isMaskedArray(data):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows of the data differ in length.") from None
    if array.dtype.kind in "US":  # among text, a list's numbers would become text too
        array = np.array(data, dtype=object)
    return [array] if array.ndim == 1 else list(array.T) if array.ndim == 2 else []


def as_cells(column: Any) -> Any:
    """Return a column as floats if it holds numbers, or else as a pandas series."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return np.asarray(column, dtype=np.float64)
    import pandas as pd

    column = pd.Series(column)
    is_numeric = column.dtype.kind in "fiu" or (
        column.dtype == object and pd.api.types.infer_dtype(column) in _NUMBERS
    )
    return column.to_numpy(np.float64, na_value=np.nan) if is_numeric else column
