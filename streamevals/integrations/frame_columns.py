"""Columns of pandas and Arrow tables as arrays, read alike whichever engine made them."""

from typing import Any

import numpy as np
import pyarrow as pa

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column, as_array
from streamevals.inputs.bad_row import BadRow, shown

_ARROW_COLUMNS = (pa.Array, pa.ChunkedArray)
_ARROW_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_NULLABLE_NUMBERS = ("Int", "UInt", "Float", "boolean")


def named(*names: Any) -> str:
    """Columns as an error message names them."""
    return f"Column {names[0]!r}" if len(names) == 1 else f"Columns {shown(list(names))}"


def values(column: Any, name: Any) -> tuple[Column, Array]:
    """The column, and which rows are missing. NaN counts as missing, since it does in pandas."""
    column = _in_arrow_if_faster(column, name)
    if not isinstance(column, _ARROW_COLUMNS):
        return as_array(column, named(name)), column.isna().to_numpy()
    if isinstance(column.type, pa.BaseExtensionType):  # the tensors of Ray and of Arrow
        column = _whole(column).storage
    if isinstance(column.type, _ARROW_LISTS):
        return _matrix(_whole(column), name)
    missing = np.asarray(column.is_null()) if column.null_count else np.zeros(len(column), bool)
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded, so 0.3 could fall below a threshold of 0.3.
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count and _loses_its_type_to_nulls(column):
        column = column.fill_null(pa.scalar(0).cast(column.type))
    found = as_array(column, named(name))
    is_float = not isinstance(found, Coded) and found.dtype.kind == "f"
    return found, np.isnan(np.asarray(found)) if is_float else missing


def slices(column: Any, name: str) -> Column:
    """A column to slice by, in which a missing value is a slice like any other."""
    column = _in_arrow_if_faster(column, name)
    if (
        isinstance(column, _ARROW_COLUMNS)
        and column.null_count
        and _loses_its_type_to_nulls(column)
    ):
        column = column.dictionary_encode()
    return as_array(column, named(name))


def side_by_side(columns: list[Column]) -> Column:
    """Several columns as a matrix; one as it is."""
    if len(columns) == 1:
        return columns[0]
    return np.column_stack(
        [np.array(c.tolist(), object) if isinstance(c, Coded) else c for c in columns]
    )


def _loses_its_type_to_nulls(column: Any) -> bool:
    """NumPy would make rounded floats of these integers, and objects of these booleans."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_boolean(column.type))


def _whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _in_arrow_if_faster(column: Any, name: Any) -> Any:
    """pandas gives its nullable numbers, its Arrow types and its lists to NumPy as objects."""
    if isinstance(column, _ARROW_COLUMNS):
        return column
    dtype = column.dtype
    if not isinstance(dtype, np.dtype):
        is_faster = dtype.name.endswith("[pyarrow]") or dtype.name.startswith(_NULLABLE_NUMBERS)
        return pa.array(column) if is_faster else column
    if dtype.kind != "O":
        return column
    first = column.iloc[column.notna().argmax()]
    try:
        is_nested = isinstance(first, list | tuple | np.ndarray)
        return pa.array(column, from_pandas=True) if is_nested else column
    except pa.ArrowException as error:
        raise InputError(f"{named(name)} must hold a list of numbers a row ({error}).") from error


def _matrix(lists: Any, name: Any) -> tuple[Array, Array]:
    present = np.asarray(lists.is_valid())
    lengths = np.asarray(lists.value_lengths().fill_null(0))
    width = int(lengths[present.argmax()])
    uneven = present & (lengths != width)
    if uneven.any():
        row = int(uneven.argmax())
        problem = f"its list has length {lengths[row]}, not {width}. Pass a score for each class."
        raise BadRow(named(name), row, problem)
    flat, gaps = values(lists.flatten(), name)
    if isinstance(flat, Coded) or flat.ndim > 1:
        raise InputError(f"{named(name)} must hold a list of numbers a row, not {lists.type}.")
    shape = int(present.sum()), width
    matrix, missing = flat.reshape(shape), ~present
    if gaps.any():
        missing[present] = gaps.reshape(shape).any(axis=1)
    if lists.null_count:
        matrix = np.zeros((len(lists), width), flat.dtype)
        matrix[present] = flat.reshape(shape)
    return matrix, missing
