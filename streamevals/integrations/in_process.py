"""Frames in this process: pandas, polars, Arrow, DuckDB, ADBC, and iterables of those."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from streamevals.accumulators.accumulator import Accumulator
from streamevals.errors import InputError
from streamevals.integrations.fold import Fold

_ROWS_A_BATCH = 1 << 18


def evaluate(frame: Any, fold: Fold) -> Accumulator[Any]:
    tables = _tables(frame, fold)
    is_many = isinstance(frame, Iterable) and not isinstance(frame, str | Mapping)
    if tables is None and not is_many:
        raise _unreadable(frame)
    return fold.filled(_of_parts(frame, fold) if tables is None else tables)


def _of_parts(parts: Iterable[Any], fold: Fold) -> Iterator[Any]:
    for part in parts:
        if (tables := _tables(part, fold)) is None:
            raise _unreadable(parts)
        yield from tables


def _unreadable(frame: Any) -> InputError:
    return InputError(
        f"evaluate cannot read a {type(frame).__name__}. Pass a pandas, polars or Arrow table, a "
        "Dask or Spark DataFrame, a Ray Dataset, a DuckDB relation, an ADBC cursor, or an iterable "
        "of Arrow batches or frames. For arrays, call the accumulator's update."
    )


def _tables(frame: Any, fold: Fold) -> Iterable[Any] | None:
    """None if it is no frame."""
    kind = type(frame)  # a pandas frame has an attribute for each of its columns
    libraries = {base.__module__.partition(".")[0].lstrip("_") for base in kind.__mro__}
    if "pandas" in libraries and hasattr(kind, "columns"):
        fold.check(frame.columns)
        return [frame]
    if "polars" in libraries and hasattr(kind, "lazy"):
        return _polars_tables(frame, fold)
    if "pyarrow" in libraries and hasattr(kind, "schema"):
        return _arrow_tables(frame, fold)
    if "duckdb" in libraries and hasattr(kind, "project"):
        fold.check(frame.columns)
        quoted = ('"' + name.replace('"', '""') + '"' for name in fold.columns)
        return _arrow_tables(frame.project(", ".join(quoted)).to_arrow_reader(_ROWS_A_BATCH), fold)
    if hasattr(kind, "fetch_record_batch"):  # a cursor
        return _arrow_tables(frame.fetch_record_batch(), fold)
    if hasattr(kind, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # of a single column
            return _arrow_tables(pa.RecordBatchReader.from_stream(frame), fold)
    elif hasattr(kind, "__arrow_c_array__"):
        with suppress(pa.ArrowInvalid):
            return _arrow_tables(pa.record_batch(frame), fold)
    return None


def _polars_tables(frame: Any, fold: Fold) -> Iterable[Any]:
    if not hasattr(frame, "collect_schema"):
        raise InputError('evaluate needs polars 1.0 or later: pip install ".[polars]"')
    fold.check(frame.collect_schema().names())
    needed = frame.select(fold.columns)
    if hasattr(needed, "collect_batches"):  # a lazy frame, from polars 1.34
        return (part.to_arrow() for part in needed.collect_batches())
    return [needed.lazy().collect().to_arrow()]


def _arrow_tables(frame: Any, fold: Fold) -> Iterable[Any]:
    """Of a dataset, a stream of batches, or a table or batch in memory."""
    fold.check(frame.schema.names)
    if hasattr(frame, "scanner"):
        frame = frame.scanner(columns=fold.columns).to_reader()
    return frame if hasattr(frame, "read_next_batch") else [frame]
