"""Tables that come typed: Parquet files, DataFrames and arrays."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afaray.data.reading.dialect import Dialect
from afaray.data.reading.limits import check_size
from afaray.data.reading.sheet import Sheet, checked_names, no_rows
from afaray.data.reading.text import as_text
from afaray.errors import InputError

FROM_PYTHON = "the data"


def read_parquet(content: bytes, name: str, dialect: Dialect) -> Sheet:
    try:
        # Nanoseconds end in the year 2262, and later dates would wrap round.
        unit = "ns" if dialect.is_first_edition else "us"
        file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit=unit)
        check_size(name, n_rows=file.metadata.num_rows, n_columns=file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
    unnamed_index = [column for column in table.column_names if column.startswith("__index_level_")]
    return arrow_sheet(table.drop_columns(unnamed_index), name)


def read_arrow(content: bytes, name: str) -> Sheet:
    try:
        return arrow_sheet(pa.ipc.open_file(content).read_all(), name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read as an Arrow file: {error}") from None


def arrow_sheet(table: pa.Table, name: str = FROM_PYTHON) -> Sheet:
    """Every row counts, even one of empty cells: typed data has no titles, blank lines or totals."""
    check_size(name, n_rows=len(table), n_columns=table.num_columns)
    names = checked_names(name, table.column_names)
    if not len(table):
        raise no_rows(name)
    columns = {column: _usual(cells) for column, cells in zip(names, table.columns, strict=True) if column}
    return Sheet(name, columns, np.arange(len(table)), lambda row: f"row {row} (counted from 0)", header_place=name)


def to_arrow(data: Any) -> pa.Table:
    """From a DataFrame, a mapping of columns, or a matrix, whose columns are then named x0, x1 and so on."""
    if isinstance(data, pa.Table):
        return data
    if not isinstance(data, pd.DataFrame) and (other := _other_frame(data)) is not None:
        return other.to_arrow()
    frame = _as_frame(data)
    check_size(FROM_PYTHON, n_rows=len(frame), n_columns=frame.shape[1])
    return pa.table([as_array(cells) for _, cells in frame.items()], [str(name) for name in frame.columns])


def has_names(data: Any) -> bool:
    # Asking a lazy frame itself for its columns would compute them.
    is_frame = hasattr(type(data), "columns") or isinstance(data, Mapping)
    return is_frame or bool(getattr(getattr(data, "dtype", 0), "names", 0))


def aligned(frame: Any, labels: Any) -> Any:
    """`labels` in the order of the `frame`'s rows, where both are pandas' and carry the same ids in another order."""
    if not isinstance(frame, pd.DataFrame) or not isinstance(labels, pd.Series | pd.DataFrame):
        return labels
    ours, theirs = frame.index, labels.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return labels
    if ours.is_unique and theirs.is_unique and ours.nlevels == theirs.nlevels and ours.isin(theirs).all():
        advice = "To match them by position, give labels.to_numpy()."
        warnings.warn(f"the labels' index is in another order, so they are matched by index. {advice}", stacklevel=3)
        return labels.reindex(ours)
    advice = "Check that they are in the order of the rows, and give labels.to_numpy()."
    warnings.warn(f"the labels have another index, so they are matched by position. {advice}", stacklevel=3)
    return labels


def with_labels(table: pa.Table, labels: Any) -> tuple[pa.Table, str]:
    """The table with a column of `labels` added, and that column's name."""
    if np.ndim(labels) == 2 and np.shape(labels)[1] == 1:
        labels = np.asarray(labels)[:, 0]
    if np.ndim(labels) != 1 or len(labels) != len(table):
        raise InputError(f"the labels have the shape {np.shape(labels)}. Give one for each of the {len(table)} rows.")
    name = labels.name if isinstance(getattr(labels, "name", None), str) else "target"
    cells = as_array(pd.Series(labels))
    if name in table.column_names and table[name].equals(pa.chunked_array([cells])):
        return table, name
    while name in table.column_names:
        name += " (label)"
    return table.append_column(name, cells), name


def _other_frame(data: Any) -> "nw.DataFrame[Any] | None":
    """A frame of polars or of any other library that narwhals knows."""
    frame = nw.from_native(data, pass_through=True)
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame if isinstance(frame, nw.DataFrame) else None


def _usual(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In one of the types for which Arrow has all its functions."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return pa.chunked_array([[None if cell is None else as_text(cell) for cell in cells.to_pylist()]], pa.string())
    if pa.types.is_run_end_encoded(kind):
        return _usual(pc.run_end_decode(cells))
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return cells.cast(pa.large_string() if pa.types.is_string_view(kind) else pa.large_binary())
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return cells


def _as_frame(data: Any) -> pd.DataFrame:
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        check_size(FROM_PYTHON, n_rows=data.shape[0], n_columns=data.shape[1])
        data = data.toarray()
    try:
        if isinstance(data, pd.DataFrame):
            # A named index, such as a patient's id, is a column like the others.
            levels = [name for name in data.index.names if name is not None and name not in data.columns]
            return data.reset_index(levels) if levels else data
        if has_names(data):
            return pd.DataFrame(data)
        if np.ndim(data) != 2:
            raise ValueError(f"its shape is {np.shape(data)}")
        matrix = data if isinstance(data, list | np.ndarray) else np.asarray(data)
        return pd.DataFrame(matrix).add_prefix("x")
    except (ValueError, TypeError) as error:
        raise InputError(f"{FROM_PYTHON} is not a table: {error}. Give a DataFrame, or rows by columns.") from None


def as_array(cells: pd.Series) -> pa.Array:
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        array = None
    if array is None or isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
        return pa.array([as_text(cell) for cell in cells.astype(object).where(cells.notna(), None)], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
