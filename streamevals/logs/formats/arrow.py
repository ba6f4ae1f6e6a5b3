"""Batches of typed columns, as Parquet, lake tables and databases give them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from streamevals.errors import InputError
from streamevals.logs.formats.block import ParseJob, RawBlock
from streamevals.tables.arrays import Column, one_of, without_views
from streamevals.tables.nested import Steps, descend, first_steps

BATCH_ROWS, BATCH_BYTES = 1 << 18, 16 << 20


class ColumnSelection:
    """The columns, `wanted` among a table's `names`, that the paths start with; or else all."""

    def __init__(self, table: str, names: Iterable[str], paths: Sequence[str]) -> None:
        self._table, self._names, self._paths = table, list(dict.fromkeys(names)), paths
        self._steps = first_steps(paths or self._names, self._names)
        self.wanted = list(dict.fromkeys(name for name, _ in self._steps.values()))

    def jobs(
        self,
        batches: Iterable[pa.RecordBatch],
        rows: int = BATCH_ROWS,
        stored_up_to: Callable[[int], int] = lambda row: 0,
    ) -> Iterator[ParseJob]:
        done = 0
        for batch in _of_at_least(rows, iter(batches)):
            stored = stored_up_to(done + len(batch)) - stored_up_to(done)
            columns = {name: self._column(batch, name) for name in self.wanted}
            place = partial(self._place, done)
            yield partial(_parse, columns, len(batch), self._steps, self._names, place, stored)
            done += len(batch)

    def _column(self, batch: pa.RecordBatch, name: str) -> Column:
        copies = list(map(batch.column, batch.schema.get_all_field_indices(name)))
        try:
            return one_of(copies, name) if self._paths else copies[0]
        except InputError as error:
            raise InputError(f"{self._table}: {error}") from None

    def _place(self, before: int, row: int) -> str:
        return f"{self._table}, row {before + row + 1}"


def _of_at_least(rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch has a cost of its own, and its values are spelled anew."""
    parts: list[pa.RecordBatch] = []
    size = weight = 0
    for batch in batches:
        if parts and batch.schema != parts[0].schema:
            yield _joined(parts)
            parts, size, weight = [], 0, 0
        parts.append(batch)
        size, weight = size + len(batch), weight + batch.get_total_buffer_size()
        if size >= rows or weight >= BATCH_BYTES:
            yield _joined(parts)
            parts, size, weight = [], 0, 0
    if parts:
        yield _joined(parts)


def _joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches(parts) if len(parts) > 1 else parts[0]


def _parse(
    columns: dict[str, Column],
    size: int,
    steps: Steps,
    names: list[str],
    place: Callable[[int], str],
    stored: int,
) -> RawBlock:
    columns = {name: without_views(column) for name, column in columns.items()}
    whole = {path: columns[name] for path, (name, rest) in steps.items() if not rest}
    deeper = {path: step for path, step in steps.items() if path not in whole}
    inner = descend({name: columns[name] for name, _ in deeper.values()}, deeper)
    return RawBlock(size, whole | inner, place, lambda: names, stored)
