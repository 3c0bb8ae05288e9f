"""Files whose columns have types: Parquet, Arrow, NumPy, Stata, SPSS and SAS."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unmix.advice import spell_reading
from unmix.errors import InputError, MissingExtraError, import_extra
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table, column_names, spelling

# How files of each kind begin
PARQUET, ARROW, NPY = b"PAR1", b"ARROW1", b"\x93NUMPY"
_STATISTICAL = {
    "read_dta": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "read_sav": re.compile(rb"\$FL[23]@\(#\)"),
    "read_sas7bdat": re.compile(rb"\0{12}\xc2\xea\x81\x60"),
    "read_xport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}


def is_typed(content: bytes) -> bool:
    return content.startswith((PARQUET, ARROW, NPY)) or _statistical_reader(content) is not None


def read_typed(name: str, content: bytes, options: ReadOptions) -> Table:
    """Read content that `is_typed`."""
    file, value_labels = io.BytesIO(content), {}
    try:
        if content.startswith(PARQUET):
            frame = from_arrow(import_extra("pyarrow.parquet", "parquet").ParquetFile(file).read())
        elif content.startswith(ARROW):
            frame = from_arrow(import_extra("pyarrow.ipc", "parquet").open_file(file).read_all())
        elif content.startswith(NPY):
            frame = from_array(np.load(file, allow_pickle=False))
        else:
            import pyreadstat

            frame, metadata = getattr(pyreadstat, str(_statistical_reader(content)))(file)
            value_labels = metadata.variable_value_labels
    except MissingExtraError:
        raise
    except Exception as error:  # these parsers raise a dozen unrelated types on damaged input
        raise InputError(f"The file does not hold a table that can be read: {error}") from error
    frame = frame.iloc[: max(0, len(frame) - (options.skip_footer or 0))]
    labels = {place: value_labels.get(column) for place, column in enumerate(frame.columns)}
    table = typed_table(name, frame, options)
    return _with_value_labels(table, {table.columns[j]: own for j, own in labels.items() if own})


def typed_table(
    name: str, frame: pd.DataFrame, options: ReadOptions, rows_before: int = 0
) -> Table:
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    frame = frame.set_axis(
        column_names(frame.columns if has_header else [""] * frame.shape[1]), axis=1
    )
    frame.index = pd.RangeIndex(len(frame)) + (rows_before + 1)
    labels = set()
    for column in [column for column, dtype in frame.dtypes.items() if dtype.kind in "OS"]:
        frame[column] = _plain_cells(frame[column])
        if frame[column].dtype.kind == "O":
            labels.add(column)
    return Table(
        name,
        without_codes(frame, options.missing),
        lambda columns: frame[list(columns)],
        decimal=options.decimal,
        has_header=has_header,
        missing=options.missing,
        label_columns=frozenset(labels),
    )


def from_arrow(table: Any) -> pd.DataFrame:
    """Return an Arrow table or batch as a frame, with whole numbers and categories intact."""
    import pyarrow as pa

    stored = (table.schema.pandas_metadata or {}).get("columns", ())
    categorical = {each["name"] for each in stored if each["pandas_type"] == "categorical"}
    table = table.select([j for j, name in enumerate(table.schema.names) if is_stored_column(name)])
    frame = table.to_pandas(
        use_threads=False, split_blocks=True, ignore_metadata=True, date_as_object=False
    )
    for place, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:  # floats would merge long ids
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame.isetitem(place, column.to_pandas(types_mapper={column.type: nullable}.get))
        if table.schema.names[place] in categorical:  # Parquet forgets those of numbers
            frame.isetitem(place, frame.iloc[:, place].astype("category"))
    return frame


def is_stored_column(name: str) -> bool:
    """Whether a Parquet column is data, and not the unnamed index of a pandas frame."""
    return not name.startswith("__index_level_")


def from_array(array: Any) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(array, array.dtype.newbyteorder("=")))


def without_codes(frame: pd.DataFrame, missing: Sequence[str]) -> pd.DataFrame:
    """Blank the cells that hold a code for missing values. As in text, -999 is -999.0 too."""
    if not missing:
        return frame
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    return frame.mask(frame.isin([*missing, *codes]))


def _statistical_reader(content: bytes) -> str | None:
    return next((name for name, start in _STATISTICAL.items() if start.match(content)), None)


def _plain_cells(cells: pd.Series) -> pd.Series:
    """The column as numbers, dates, truth values or text, whatever objects stood for them."""
    match pd.api.types.infer_dtype(cells):
        case "string" | "categorical" | "empty":
            return cells
        case "decimal":
            is_whole = all(cell == int(cell) and abs(cell) < 2**63 for cell in cells.dropna())
            if is_whole:
                whole = [None if cell is None else int(cell) for cell in cells]
                return pd.Series(whole, cells.index, "Int64")
            return cells.astype(np.float64)
        case "boolean":
            return cells.astype("boolean")
        case "date" | "datetime":
            return pd.to_datetime(cells)
        case "bytes":
            return cells.astype(object).str.decode("utf-8", "backslashreplace")
    return cells.map(str, na_action="ignore")


def _with_value_labels(table: Table, labels: Mapping[str, Mapping[Any, str]]) -> Table:
    """A column with a label for every value holds categories. Its codes remain its numbers."""
    categories, notes = {}, []
    for column, by_code in labels.items():
        codes = table.frame[column]
        if codes.dropna().isin(by_code).all():
            levels = list(dict.fromkeys(by_code[code] for code in sorted(by_code, key=_in_order)))
            categories[column] = codes.map(by_code).astype(pd.CategoricalDtype(levels))
        elif found := [code for code in by_code if (codes == code).any()]:
            code = spelling(found[-1])
            notes.append(
                f"In column {column!r}, {code} is labelled {by_code[found[-1]]!r}, and is read as "
                f"a number. Pass {spell_reading(missing=code)} if it is no measurement."
            )

    def source(columns: Sequence[str]) -> pd.DataFrame:
        own = {column: categories[column] for column in columns if column in categories}
        return pd.DataFrame(dict(table.source(columns).items()) | own)

    labelled = table.label_columns | set(categories)
    return replace(table, source=source, label_columns=labelled).noting(*notes)


def _in_order(code: Any) -> tuple[bool, Any]:
    """Return a key that sorts letters, such as Stata's .a and .b, after numbers."""
    return isinstance(code, str), code
