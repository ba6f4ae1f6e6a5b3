"""Scalars, lists, NumPy, pandas, polars, Arrow and torch as columns, with none of them imported."""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.errors import InputError

Column = Array | Coded

_PANDAS_TEXT = ("str", "large_string", "category")
_POLARS_TEXT = ("String", "Categorical", "Enum")
_ARROW_TEXT = ("string", "large_string", "dictionary")


class Columns(NamedTuple):
    """The arguments of `update`, of one length and not yet checked."""

    labels: Column
    predictions: Column
    weight: Column | None

    @staticmethod
    def of(
        y_true: Any, y_pred: Any, weight: Any, classes: Sequence[Any] | None = None
    ) -> "Columns":
        labels = as_array(y_true, "y_true")
        predictions = as_predictions(y_pred, is_scalar(labels), classes)
        labels = flat(labels, "y_true")
        rows = len(labels)
        if len(predictions) != rows:
            raise InputError(
                f"y_true has {rows:,} rows and y_pred has {len(predictions):,}. "
                "Pass one prediction for each label."
            )
        weights = None if weight is None else as_column(weight, "weight", rows)
        return Columns(labels, predictions, weights)

    def part(self, rows: slice) -> "Columns":
        weight = None if self.weight is None else self.weight[rows]
        return Columns(self.labels[rows], self.predictions[rows], weight)


def is_scalar(column: Column) -> bool:
    return not isinstance(column, Coded) and column.ndim == 0


def flat(column: Column, argument: str) -> Column:
    if isinstance(column, Coded) or column.ndim == 1:
        return column
    if column.ndim > 1 and column.size != len(column):
        raise InputError(f"{argument} has shape {column.shape}. Pass one value a row.")
    return column.reshape(-1)


def as_column(data: Any, argument: str, rows: int) -> Column:
    """A value for each row; a single value stands for all of them."""
    column = as_array(data, argument)
    if is_scalar(column):
        return np.broadcast_to(np.asarray(column), rows)
    column = flat(column, argument)
    if len(column) != rows:
        raise InputError(
            f"{argument} has {len(column):,} values for {rows:,} rows. Pass one for each row."
        )
    return column


def as_predictions(data: Any, one_row: bool, classes: Sequence[Any] | None) -> Column:
    """A column, or a matrix with a column for each class. A frame may name `classes` itself."""
    column = as_array(data, "y_pred")
    if isinstance(column, Coded):
        return column
    if column.ndim > 2:
        raise InputError(f"y_pred has shape {column.shape}. Pass a value or a vector for each row.")
    if classes and column.ndim == 2 and column is not data:
        names = list(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))
        # A pandas frame made from a bare matrix is numbered 0 to k-1, which names nothing.
        if sorted(names) == sorted(map(str, classes)) and names != [*map(str, range(len(names)))]:
            column = column[:, [names.index(str(label)) for label in classes]]
    if one_row and column.ndim == 1 and len(column) > 1:
        return column[None]
    return column if column.ndim == 2 and column.shape[1] != 1 else column.reshape(-1)


def as_array(data: Any, argument: str) -> Column:
    """Shares memory with `data` where it can. Text in a library's column comes coded."""
    if isinstance(data, Coded) or (type(data) is np.ndarray and data.dtype.kind != "O"):
        return data
    try:
        column = _converted(data)
        if isinstance(column, Coded) or column.dtype.kind != "O" or column.ndim != 1:
            return column
        is_nested = len(column) and isinstance(column[0], list | tuple | np.ndarray)
        return np.array(column.tolist()) if is_nested else column
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{argument} cannot be read as a column ({error}). Pass a value, a list or an array."
        ) from error


def _converted(data: Any) -> Column:
    if isinstance(data, list | tuple):
        return from_list(data)
    if isinstance(data, Mapping):
        holder = np.empty((), object)
        holder[()] = data
        return holder
    if hasattr(type(data), "detach"):
        tensor = data.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
        return np.asarray((tensor.float() if narrow else tensor).numpy())
    library = type(data).__module__.partition(".")[0]
    if library == "pandas" and hasattr(type(data), "factorize"):
        return _from_pandas(data)
    if library == "polars" and str(getattr(data, "dtype", "")).startswith(_POLARS_TEXT):
        return _from_arrow(data.to_arrow())
    if library == "pyarrow":
        return _from_arrow(data)
    if hasattr(type(data), "filled"):  # a masked array, whose masked values are missing
        return np.where(data.mask, np.array(None), data.data) if data.mask.any() else data.data
    return np.asarray(data)


def from_list(values: list[Any] | tuple[Any, ...]) -> Array:
    first = values[0] if values else 0.0
    if type(first) not in (float, int) and isinstance(first, str | Mapping):
        return np.fromiter(values, object, len(values))
    # Far faster than NumPy, which has to find the type first. Any stranger raises.
    with suppress(TypeError, ValueError, OverflowError, struct.error):
        if isinstance(first, float):
            return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
        if isinstance(first, int):
            return np.frombuffer(bytearray(values), np.uint8)
    column = np.asarray(values)
    return np.array(values, object) if column.dtype.kind in "US" else column  # 1 is not "1"


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(getattr(series, "values", series))
    if getattr(dtype, "tz", None):
        return np.asarray(getattr(series, "array", series).tz_convert(None))
    if dtype.name.startswith(_PANDAS_TEXT):
        codes, values = series.factorize()
        return Coded([None, *values.tolist()], codes + 1)
    # As floats, large whole numbers beside a missing one would round.
    return np.asarray(series.to_numpy(object, na_value=None) if series.isna().any() else series)


def _from_arrow(column: Any) -> Column:
    if hasattr(column, "as_py"):
        return _converted(column.as_py())
    if not str(getattr(column, "type", "")).startswith(_ARROW_TEXT):
        return np.asarray(column)
    coded = column.dictionary_encode()
    if hasattr(coded, "combine_chunks"):
        coded = coded.combine_chunks()
    values, codes = coded.dictionary.to_pylist(), coded.indices
    if codes.null_count:
        codes = codes.cast("int64").fill_null(len(values))
        values.append(None)
    return Coded(values, np.from_dlpack(codes))
