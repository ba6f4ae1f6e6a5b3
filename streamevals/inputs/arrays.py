"""Scalars, lists, NumPy, pandas, polars, Arrow and torch as columns, with none of them imported."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.class_names import binary_classes, order_by_name
from streamevals.parallel import parallel_map

Column = Array | Coded

_PANDAS_TEXT = ("str", "large_string", "category")
_POLARS_TEXT = ("String", "Categorical", "Enum")
_ARROW_TEXT = ("string", "large_string", "dictionary")
_ROWS_A_THREAD = 2**20


class Origin(NamedTuple):
    """Where rows stood in the caller's labels, if those were not just the rows."""

    shape: tuple[int, ...]  # samples first, such as images or texts
    kept: Array | None = None  # flat indexes; by default all

    @property
    def samples(self) -> Array:
        """The sample of each row."""
        indexes = np.arange(math.prod(self.shape)) if self.kept is None else self.kept
        return indexes // max(math.prod(self.shape[1:]), 1)

    def located(self, bad: BadRow) -> InputError:
        index = bad.row if self.kept is None else int(self.kept[bad.row])
        if len(self.shape) == 1:
            return BadRow(bad.argument, index, bad.problem)
        position = tuple(map(int, np.unravel_index(index, self.shape)))
        return InputError(f"{bad.argument} at {position}: {bad.problem}")


@dataclass(slots=True)
class Columns:
    """The arguments of `update`, of one length and not yet checked."""

    labels: Column
    predictions: Column
    weight: Column | None
    origin: Origin | None = None
    orders: tuple[tuple[str, ...], ...] = ()  # of the columns of frames; see VectorTask

    @staticmethod
    def of(
        y_true: Any,
        y_pred: Any,
        weight: Any,
        classes: Sequence[Any] | None = None,
        unfold: Callable[[Array, Array, Any], "Columns"] | None = None,
    ) -> "Columns":
        """`unfold` takes over where labels or predictions have more axes than rows do."""
        if (  # a short batch would feel all that follows, and even a call
            weight is None
            and type(y_true) is type(y_pred) is np.ndarray
            and y_true.ndim == 1
            and y_true.shape == y_pred.shape
            and not (y_true.dtype.hasobject or y_pred.dtype.hasobject)
        ):
            return Columns(y_true, y_pred, None)
        labels, predictions = as_array(y_true, "y_true"), as_array(y_pred, "y_pred")
        if hasattr(type(y_true), "iloc") or hasattr(type(y_pred), "iloc"):
            check_aligned(y_true, y_pred, weight)
        shapes = shape_of(labels), shape_of(predictions)
        if weight is None and shapes[0] == shapes[1] and len(shapes[0]) == 1:
            return Columns(labels, predictions, None)
        if unfold and (math.prod(shapes[0][1:]) != 1 or len(shapes[1]) > 2):
            pairs = (labels, y_true), (predictions, y_pred)
            labels, predictions = (in_order_of(classes, dense(c), data) for c, data in pairs)
            return unfold(labels, predictions, weight)
        predictions = _as_scores(predictions, y_pred, is_scalar(labels), classes)
        labels = flat(labels, "y_true")
        rows = len(labels)
        if len(predictions) != rows:
            raise InputError(
                f"y_true has {rows:,} rows and y_pred has {len(predictions):,}. "
                "Pass one prediction for each label."
            )
        weights = None if weight is None else as_column(weight, "weight", rows)
        return Columns(labels, predictions, weights)

    @staticmethod
    def unlabelled(
        values: Any, weight: Any, classes: Sequence[Any] | None, is_vector: bool
    ) -> "Columns":
        """With 0 for every label. Where a row `is_vector`, a flat list of numbers is one row."""
        check_aligned(values, weight)
        column = as_array(values, "values")
        is_flat_numbers = not isinstance(column, Coded) and _is_flat(column)
        if is_vector and is_flat_numbers and classes and len(column) == len(classes):
            column = as_predictions(values, True, classes)
        elif not isinstance(column, Coded) and column.ndim != 1:
            column = as_predictions(values, False, classes)
        weights = None if weight is None else as_column(weight, "weight", len(column))
        return Columns(np.zeros(len(column), bool), column, weights)

    def located(self, bad: BadRow) -> InputError:
        """The error, with its position in the caller's own arrays."""
        return self.origin.located(bad) if self.origin else bad

    def part(self, rows: slice) -> "Columns":
        weight = None if self.weight is None else self.weight[rows]
        return Columns(self.labels[rows], self.predictions[rows], weight, None, self.orders)


def _is_flat(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind != "O"


def check_aligned(*arguments: Any) -> None:
    """Refuse pandas columns that hold the same rows in two orders. A dict is its values."""
    columns = [c for each in arguments for c in (each.values() if type(each) is dict else [each])]
    indexes = [column.index for column in columns if hasattr(type(column), "iloc")]
    for first, other in combinations(indexes, 2):
        if len(first) == len(other) and not first.equals(other) and first.isin(other).all():
            raise InputError(
                "Two of the columns have one index in two orders, so their rows would be paired "
                "wrongly. Pair them by index with .reindex(), or by position with .to_numpy()."
            )


def shape_of(column: Column) -> tuple[int, ...]:
    return (len(column),) if isinstance(column, Coded) else column.shape


def dense(column: Column) -> Array:
    return np.fromiter(column.values, object)[column.codes] if isinstance(column, Coded) else column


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
    """A column, or a matrix with a column for each class. A frame may name `classes` itself.

    A binary task knows only one of its classes, the positive one.
    """
    return _as_scores(as_array(data, "y_pred"), data, one_row, classes)


def _as_scores(column: Column, data: Any, one_row: bool, classes: Sequence[Any] | None) -> Column:
    if isinstance(column, Coded):
        return column
    if column.ndim > 2:
        raise InputError(f"y_pred has shape {column.shape}. Pass a value or a vector for each row.")
    if one_row and column.ndim == 1 and len(column) > 1:
        column = column[None]
    if column.ndim < 2 or column.shape[1] == 1:
        return column.reshape(-1)
    if classes and len(classes) == 1 and (pair := binary_classes(names_of(data), classes[0])):
        return np.fromiter((dict(zip(pair, row, strict=True)) for row in column.tolist()), object)
    return in_order_of(classes, column, data)


def in_order_of(classes: Sequence[Any] | None, values: Array, data: Any) -> Array:
    """The values of `data`, in the order of `classes` if it is a frame that names them."""
    names = names_of(data) if values.ndim == 2 and values is not data else []
    order = order_by_name(names, classes) if names else None
    return values[:, order] if order else values


def names_of(scores: Any) -> list[Any]:
    """Those of a frame's columns, or of a pandas row's values."""
    for attribute in ("column_names", "columns", "index"):
        names = getattr(scores, attribute, None)
        if names is not None and not callable(names):
            return list(names)
    return []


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
    if hasattr(type(data), "detach"):
        tensor = data.detach().cpu()
        narrow = tensor.element_size() < 4 and tensor.is_floating_point()  # NumPy has no bfloat16
        return np.asarray((tensor.float() if narrow else tensor).numpy())
    if isinstance(data, Iterator | Set | ValuesView):
        raise TypeError(f"it is a {type(data).__name__}")
    if isinstance(data, Mapping | str):  # NumPy would mangle a member of a (str, Enum)
        holder = np.empty((), object)
        holder[()] = data
        return holder
    library = type(data).__module__.partition(".")[0]
    if library == "pandas" and hasattr(type(data), "factorize"):
        return _from_pandas(data)
    if library == "polars" and hasattr(type(data), "dtype"):
        kind = str(data.dtype)
        if kind.startswith(("Struct", "Int128", "UInt128")):
            return np.fromiter(data.to_list(), object)
        if kind.startswith(_POLARS_TEXT) or (data.dtype.is_integer() and data.null_count()):
            return _from_arrow(data.to_arrow())
    if library == "pyarrow":
        return _from_arrow(data)
    if hasattr(type(data), "filled"):  # a masked array, whose masked values are missing
        return np.where(data.mask, np.array(None), data.data) if data.mask.any() else data.data
    return np.asarray(data)


def from_list(values: list[Any] | tuple[Any, ...]) -> Array:
    first = values[0] if values else 0.0
    try:  # far faster than NumPy, which has to find the type first
        if isinstance(first, float):
            return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
        if isinstance(first, int):
            small = np.frombuffer(bytearray(values), np.uint8)
            return small.view(bool) if type(first) is bool and small.max() <= 1 else small
    except (TypeError, ValueError, OverflowError, struct.error):
        pass  # some value is of another kind
    # NumPy would drop the mask of a masked array, and cannot read every tensor.
    if any(hasattr(kind, "filled") or hasattr(kind, "detach") for kind in set(map(type, values))):
        return np.array([np.asarray(_converted(value))[()] for value in values])
    if isinstance(first, str | Mapping):
        return np.fromiter(values, object, len(values))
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
    return np.asarray(series.to_numpy(object, na_value=None) if series.isna().any() else series)


def _dictionary_encoded(column: Any) -> Any:
    if len(column) <= _ROWS_A_THREAD:
        return column.dictionary_encode()
    import pyarrow  # the column is one of its own

    parts = [
        column[start : start + _ROWS_A_THREAD] for start in range(0, len(column), _ROWS_A_THREAD)
    ]
    coded = parallel_map(lambda part: part.dictionary_encode(), parts)
    return pyarrow.chunked_array([c for part in coded for c in getattr(part, "chunks", [part])])


def _from_arrow(column: Any) -> Column:
    if hasattr(column, "as_py"):
        return _converted(column.as_py())
    kind = str(getattr(column, "type", ""))
    # As floats, large whole numbers beside a missing one would round.
    if not (
        kind.startswith(_ARROW_TEXT) or (kind.startswith(("int", "uint")) and column.null_count)
    ):
        return np.asarray(column)
    coded = _dictionary_encoded(column)
    if hasattr(coded, "combine_chunks"):
        coded = coded.combine_chunks()
    values, codes = coded.dictionary.to_pylist(), coded.indices
    if codes.null_count:
        codes = codes.cast("int64").fill_null(len(values))
        values.append(None)
    return Coded(values, np.from_dlpack(codes))
