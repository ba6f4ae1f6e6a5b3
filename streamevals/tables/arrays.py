"""Between Arrow and NumPy. Arrow's own conversions import pandas, which takes 0.3 s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamevals.columns import Array
from streamevals.errors import InputError

Column = Any  # a pyarrow.Array
# Where they differ. Asking Arrow would make some of its versions load pandas.
_NUMPY_NAMES = {"halffloat": "float16", "float": "float32"}


def to_numpy(column: Column) -> Array:
    """A view of numbers or booleans. What stands in place of a null is arbitrary."""
    if pa.types.is_boolean(column.type):
        bits = np.frombuffer(column.buffers()[1] or b"", np.uint8)
        flags = np.unpackbits(bits, count=column.offset + len(column), bitorder="little")
        return flags[column.offset :].view(bool)
    dtype = np.dtype(_NUMPY_NAMES.get(str(column.type), str(column.type)))
    data = column.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(column), column.offset * dtype.itemsize)


def from_numpy(values: Array, valid: Array | None = None) -> Column:
    values = np.ascontiguousarray(values)
    data = _bitmap(values) if values.dtype == bool else pa.py_buffer(values.view(np.uint8))
    buffers = [None if valid is None else _bitmap(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str | None]) -> Column:
    parts = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, parts)])
    valid = np.array([text is not None for text in texts], bool)
    return cut_text(b"".join(parts), offsets, valid)


def cut_text(data: bytes, offsets: Array, valid: Array | None = None) -> Column:
    buffers = [pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    validity = None if valid is None else _bitmap(valid)
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [validity, *buffers])


def nulls(column: Column) -> Array:
    return to_numpy(column.is_null()) if column.null_count else np.zeros(len(column), bool)


def holds(condition: Column) -> Array:
    """Where a boolean column is true, and not null."""
    return to_numpy(condition) & ~nulls(condition)


def take(column: Column, rows: Array, valid: Array | None = None) -> Column:
    return column.take(from_numpy(rows, valid))


def only(column: Column, valid: Array) -> Column:
    """The column with nulls where it is not `valid`."""
    return column if valid.all() else take(column, np.arange(len(column)), valid)


def cast_all(column: Column, kind: pa.DataType) -> Column | None:
    """The column in another type, or None if any value does not fit it."""
    try:
        column[:64].cast(kind)  # failing on every row is slow, so fail early
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def whole(column: Column) -> Column:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def unwrapped(column: Column) -> Column:
    """One array, in the simplest of the types that Arrow has for the same values."""
    column = whole(column)
    if isinstance(column, pa.ExtensionArray) and not pandas_type(column):
        return unwrapped(column.storage)
    if pa.types.is_dictionary(column.type):
        return unwrapped(column.dictionary_decode())
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column


def without_views(column: Column) -> Column:
    """Arrow cannot filter text that is held as views, at any depth."""

    def simple(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(simple(field.type)) for field in kind])
        if pa.types.is_map(kind):
            return pa.map_(simple(kind.key_type), simple(kind.item_type))
        if pa.types.is_list(kind) or pa.types.is_large_list(kind):
            return pa.list_(simple(kind.value_type))
        return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)

    return column.cast(simple(column.type)) if "_view" in str(column.type) else column


def pandas_type(column: Column) -> str | None:
    """The name of a type of pandas, period or interval, whose storage means nothing by itself."""
    library, _, name = getattr(column.type, "extension_name", "").partition(".")
    return name if library == "pandas" else None


def one_of(copies: Sequence[Column], name: object) -> Column:
    """The column that a table has under one name, perhaps several times, as after an SQL join."""
    first = copies[0]
    for copy in copies[1:]:
        # NaN never equals NaN, but their texts do.
        if copy != first and list(map(str, copy.to_pylist())) != list(map(str, first.to_pylist())):
            raise InputError(
                f"More than one column is named {name!r}, and they differ. Rename one."
            )
    return first


def _bitmap(flags: Array) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
