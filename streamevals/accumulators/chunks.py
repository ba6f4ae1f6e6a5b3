"""Callers' columns as checked batches: in chunks that fit the cache, and on all cores."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from streamevals.accumulators.config import MetricConfig
from streamevals.errors import InputError, MergeError
from streamevals.groups.block import Block
from streamevals.inputs.arrays import Columns
from streamevals.inputs.bad_row import BadRow
from streamevals.parallel import parallel_map
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import Task

Made = TypeVar("Made")
_FEW_ROWS, _FEW_NUMBERS = 4096, 2**18
_SAMPLED = 1024  # one part in so many of the first chunk is read beforehand
_FEWEST_CHUNKS_AT_ONCE, _MOST_CHUNKS_AT_ONCE = 8, 64


def read_all(config: MetricConfig, columns: Columns) -> tuple[MetricConfig, list[Batch]]:
    """The batches, and the config that knows their classes."""
    try:
        rows = len(columns.labels)
        if 0 < rows <= _FEW_ROWS and getattr(columns.predictions, "size", rows) <= _FEW_NUMBERS:
            task, batch = config.read(columns)
            return config.with_task(task), [batch]
        return _read(config, columns, 0, lambda _, batch: batch)
    except BadRow as bad:
        raise columns.located(bad) from None


def read_in_order(
    config: MetricConfig, columns: Columns, first_row: int = 0
) -> Iterator[tuple[MetricConfig, Batch]]:
    """A batch at a time, each with the config that knows the classes so far."""
    chunks = _chunks(config.task, columns)
    for rows in chunks:
        try:
            task, batch = config.read(columns.part(rows) if len(chunks) > 1 else columns)
        except BadRow as bad:
            raise BadRow(bad.argument, first_row + rows.start + bad.row, bad.problem) from None
        config = config.with_task(task)
        yield config, batch


def summarize_all(
    config: MetricConfig, columns: Columns
) -> Iterator[tuple[MetricConfig, list[Block]]]:
    """Each chunk as one group, summarized while it is in the cache; some chunks at a time."""
    chunks = _chunks(config.task, columns)
    # Fewer where there are many classes, which make large blocks.
    at_once = max(_MOST_CHUNKS_AT_ONCE // _width(config.task, columns), _FEWEST_CHUNKS_AT_ONCE)
    for first in range(0, len(chunks), at_once):
        start, stop = chunks[first].start, chunks[first : first + at_once][-1].stop
        part = columns.part(slice(start, stop))
        try:
            config, blocks = _read(config, part, start, MetricConfig.summarize)
        except BadRow as bad:
            raise columns.located(bad) from None
        yield config, blocks


def _width(task: Task, columns: Columns) -> int:
    shape: tuple[int, ...] = getattr(columns.predictions, "shape", ())
    return max(shape[1], 1) if len(shape) == 2 else task.width


def _chunks(task: Task, columns: Columns) -> list[slice]:
    size = task.chunk_rows(_width(task, columns))
    return [slice(start, start + size) for start in range(0, len(columns.labels), size)]


def _taught(config: MetricConfig, first: Columns) -> MetricConfig:
    """A few rows usually show all the classes, which each chunk then need not look for."""
    task, batch = config.task.read(first)
    return config.with_task(task) if len(batch.drop_zero_weights()) else config


@np.errstate(all="ignore")
def _read(
    config: MetricConfig,
    columns: Columns,
    first_row: int,
    use: Callable[[MetricConfig, Batch], Made],
) -> tuple[MetricConfig, list[Made]]:
    def read(taught: MetricConfig, rows: slice) -> tuple[Task, Made]:
        task, batch = taught.read(columns.part(rows))
        return task, use(taught.with_task(task), batch)

    if len(chunks := _chunks(config.task, columns)) > 1:
        # After an error, only reading in order tells which row is the first to blame.
        with suppress(InputError, MergeError):
            taught = _taught(config, columns.part(slice(0, chunks[0].stop // _SAMPLED + 1)))
            tasks, made = zip(*parallel_map(partial(read, taught), chunks), strict=True)
            return taught.with_task(reduce(lambda a, b: a.merge(b), tasks)), list(made)
    newest, in_order = config, []
    for newest, batch in read_in_order(config, columns, first_row):
        in_order.append(use(newest, batch))
    return newest, in_order
