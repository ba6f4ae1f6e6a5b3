"""Parquet, of which only the wanted columns are read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.block import Block, Job
from streamevals.logs.nested import Steps, descend, first_steps

BATCH_ROWS, BATCH_BYTES = 1 << 18, 16 << 20


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[Job]:
    with log.open_stored():
        try:
            with pq.ParquetFile(
                pa.OSFile(str(log.path)), pre_buffer=False, buffer_size=1 << 20
            ) as file:
                yield from _batches(log, file, paths)
        except pa.ArrowException as error:
            raise InputError(f"{log.name} cannot be read as Parquet: {error}") from None


def _batches(log: Log, file: pq.ParquetFile, paths: Sequence[str]) -> Iterator[Job]:
    names, total = file.schema_arrow.names, file.metadata.num_rows
    steps = first_steps(paths or names, names)
    wanted = list(dict.fromkeys(name for name, _ in steps.values()))
    done = 0
    for batch in file.iter_batches(_batch_rows(file, wanted), columns=wanted, use_threads=False):
        share = log.stored * (done + len(batch)) // total - log.stored * done // total
        yield partial(_parse, batch.select(wanted), steps, names, partial(_place, log, done), share)
        done += len(batch)


def _batch_rows(file: pq.ParquetFile, wanted: list[str]) -> int:
    """Fewer where rows are wide, as with a thousand probabilities in each."""
    if file.metadata.num_rows < 1000:
        return min(BATCH_ROWS, 1000)
    group = file.metadata.row_group(0)
    size = sum(
        max(chunk.total_uncompressed_size, 8 * chunk.num_values)
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in wanted or chunk.path_in_schema.partition(".")[0] in wanted
    )
    return int(min(BATCH_ROWS, max(BATCH_BYTES * group.num_rows // (size + 1), 1000)))


def _parse(
    batch: pa.RecordBatch, steps: Steps, names: list[str], place: Callable[[int], str], stored: int
) -> Block:
    columns = descend(dict(zip(batch.schema.names, batch.columns, strict=True)), steps)
    return Block(len(batch), columns, place, lambda: names, stored)


def _place(log: Log, before: int, row: int) -> str:
    return f"{log.name}, row {before + row + 1}"
