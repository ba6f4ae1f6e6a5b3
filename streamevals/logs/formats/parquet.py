"""Parquet, of which only the wanted columns are read."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.block import Block, Job
from streamevals.logs.nested import Steps, descend, first_steps

BATCH_ROWS = 1 << 18


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[Job]:
    with log.open_stored():
        try:
            with pq.ParquetFile(
                pa.OSFile(str(log.path)), pre_buffer=False, buffer_size=1 << 20
            ) as file:
                yield from _batches(file, paths, log.stored)
        except pa.ArrowException as error:
            raise InputError(f"{log.name} cannot be read as Parquet: {error}") from None


def _batches(file: pq.ParquetFile, paths: Sequence[str], stored: int) -> Iterator[Job]:
    names, total = file.schema_arrow.names, file.metadata.num_rows
    steps = first_steps(paths or names, names)
    wanted = list(dict.fromkeys(name for name, _ in steps.values()))
    done = 0
    for batch in file.iter_batches(BATCH_ROWS, columns=wanted, use_threads=False):
        share = stored * (done + len(batch)) // total - stored * done // total
        yield partial(_parse, batch.select(wanted), steps, names, done, share)
        done += len(batch)


def _parse(batch: pa.RecordBatch, steps: Steps, names: list[str], done: int, stored: int) -> Block:
    columns = descend(dict(zip(batch.schema.names, batch.columns, strict=True)), steps)
    return Block(len(batch), columns, lambda row: f"row {done + row + 1}", lambda: names, stored)
