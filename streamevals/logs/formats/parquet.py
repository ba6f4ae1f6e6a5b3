"""Parquet, of which only the wanted columns are read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.arrow import BATCH_BYTES, BATCH_ROWS, ColumnSelection
from streamevals.logs.formats.block import ParseJob
from streamevals.tables.spelling import first_step

FEW_ROWS = 1000


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
    with _opened(log) as (source, file):
        selection = ColumnSelection(log.name, file.schema_arrow.names, paths)
        rows, found = _batches(log, source, file, selection.wanted)
        total = file.metadata.num_rows
        yield from selection.jobs(found, rows, lambda row: log.stored * row // total)


def batches(log: Log, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Of those of the columns that it has."""
    with _opened(log) as (source, file):
        wanted = [name for name in names if name in file.schema_arrow.names]
        yield from _batches(log, source, file, wanted)[1]


def may_hold(log: Log, path: str, encoding: str | None) -> bool:
    with _opened(log) as (_, file):
        return first_step(path, list(dict.fromkeys(file.schema_arrow.names))) is not None


@contextmanager
def _opened(log: Log) -> Iterator[tuple[pa.NativeFile, pq.ParquetFile]]:
    with log.open_in_arrow() as source:
        try:
            yield source, _file(log, source)
        except pa.ArrowException as error:
            raise InputError(f"{log.name} cannot be read as Parquet: {error}") from None


def _file(log: Log, source: pa.NativeFile, **options: object) -> pq.ParquetFile:
    size = 8 << 20 if log.remote else 1 << 20  # of each read of a column
    return pq.ParquetFile(
        source, pre_buffer=False, buffer_size=size, coerce_int96_timestamp_unit="us", **options
    )


def _batches(
    log: Log, source: pa.NativeFile, file: pq.ParquetFile, wanted: list[str]
) -> tuple[int, Iterator[pa.RecordBatch]]:
    """The rows that a batch should have, and the batches. Coded text ends one at each row group."""
    if any(field.name in wanted and _is_of_pandas(field) for field in file.schema_arrow):
        _load_pandas_types(log)
        file = _file(log, source)
    instants = {
        leaf.path.partition(".")[0] for leaf in file.schema if leaf.physical_type == "INT96"
    }
    rows = min(BATCH_ROWS, FEW_ROWS)
    if file.metadata.num_rows > FEW_ROWS:
        rows, repetitive = _plan(file.metadata.row_group(0), wanted)
        file = _file(log, source, metadata=file.metadata, read_dictionary=repetitive)
    found = file.iter_batches(rows, columns=wanted, use_threads=bool(log.remote))
    return rows, map(partial(_with_instants, instants), found) if instants else found


def _with_instants(names: set[str], batch: pa.RecordBatch) -> pa.RecordBatch:
    for index, name in enumerate(batch.schema.names):
        if name in names:
            batch = batch.set_column(index, name, batch[index].cast(_in_utc(batch[index].type)))
    return batch


def _is_of_pandas(field: pa.Field) -> bool:
    """Whether it holds periods or intervals, which are bare numbers until pandas is loaded."""
    return bool((field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."))


def _load_pandas_types(log: Log) -> None:
    try:
        import_module("pandas.core.arrays.arrow.extension_types")
    except ImportError:
        raise InputError(f"{log.name} holds periods or intervals of pandas. Install it.") from None


def _in_utc(kind: pa.DataType) -> pa.DataType:
    """Spark and Hive write instants as INT96, which Arrow takes for times with no zone."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_utc(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_in_utc(kind.value_type))
    return pa.timestamp(kind.unit, "UTC") if pa.types.is_timestamp(kind) else kind


def _plan(group: pq.RowGroupMetaData, wanted: list[str]) -> tuple[int, list[str]]:
    """The rows in a batch, fewer where they are wide; and the text columns to leave coded."""
    size, repetitive = 1, []
    for chunk in map(group.column, range(group.num_columns)):
        name, stored = chunk.path_in_schema, chunk.total_uncompressed_size
        if name in wanted or name.partition(".")[0] in wanted:
            size += max(stored, 8 * chunk.num_values)
        if name in wanted and chunk.physical_type == "BYTE_ARRAY" and stored < 4 * group.num_rows:
            repetitive.append(name)
    return min(BATCH_ROWS, max(BATCH_BYTES * group.num_rows // size, FEW_ROWS)), repetitive
