"""One side of a join, on disk in partitions by id, so that a partition at a time fits in memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.arrays import as_array
from streamevals.logs.rows import Rows
from streamevals.logs.threads import ahead
from streamevals.statistics.sorting import order_of_codes
from streamevals.tables.arrays import Column, cast_all, holds, is_text, nulls, only, take, to_numpy
from streamevals.tables.database import compute

MAX_DISTINCT = 1_000_000
RUN_BYTES = 8 << 20
_SLICE = "by "


class HashPartitions:
    """Rows as ids and fixed-width records. A partition keeps its rows in the order they came."""

    def __init__(self, path: Path, count: int, batches: Iterable[Rows]) -> None:
        self._path, self._count = path, count
        self._codes: dict[str, dict[Any, int]] = {}
        self._dtype = np.dtype([])
        self._runs: list[tuple[pa.Schema, Array]] = []  # with the offset of each of its partitions
        runs = ahead(partial(self._split, run) for run in self._in_runs(batches))
        with closing(runs), path.open("wb") as file:
            for schema, partitions in runs:
                self._runs.append((schema, np.cumsum([file.tell(), *map(file.write, partitions)])))
        self._values = {name: list(codes) for name, codes in self._codes.items()}

    def read(self, partition: int) -> tuple[list[Column], Array]:
        """The ids, in parts for `concat_ids`, and the records."""
        parts = []
        with pa.OSFile(str(self._path)) as file:
            for schema, starts in self._runs:
                start, stop = starts[partition : partition + 2].tolist()
                file.seek(start)
                parts.append(pa.ipc.read_record_batch(file.read_buffer(stop - start), schema))
        if not any(map(len, parts)):
            return [], np.empty(0, self._dtype)
        records = pa.concat_arrays([part["record"] for part in parts])
        return [part["id"] for part in parts], np.frombuffer(
            records.buffers()[1], self._dtype, len(records)
        )

    def unpack(self, records: Array) -> dict[str, Any]:
        """The records' columns, as attributes of `Rows`."""
        columns: dict[str, Any] = {}
        for name in records.dtype.names or ():
            column: Any = np.ascontiguousarray(records[name])
            column = (
                Coded(self._values[name], column, spelled=True) if name in self._values else column
            )
            if name.startswith(_SLICE):
                columns.setdefault("by", {})[name.removeprefix(_SLICE)] = column
            else:
                columns[name] = column
        return columns

    def _in_runs(self, batches: Iterable[Rows]) -> Iterator[list[tuple[Column, Array]]]:
        run, size = [], 0
        for rows in batches:
            run.append((rows.id, self._pack(rows)))
            size += run[-1][1].nbytes + rows.id.nbytes
            if size >= RUN_BYTES:
                yield run
                run, size = [], 0
        if run:
            yield run

    def _pack(self, rows: Rows) -> Array:
        columns = {k: v for k, v in vars(rows).items() if isinstance(v, np.ndarray | Coded)}
        columns |= {_SLICE + name: column for name, column in (rows.by or {}).items()}
        # Lists become a matrix. They come apart where a row of another length was skipped.
        columns = {name: as_array(column, name) for name, column in columns.items()}
        arrays = {k: self._recode(k, v) if isinstance(v, Coded) else v for k, v in columns.items()}
        self._dtype = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in arrays.items()])
        records = np.empty(len(rows), self._dtype)
        for name, array in arrays.items():
            records[name] = array
        return records

    def _recode(self, name: str, column: Coded) -> Array:
        codes = self._codes.setdefault(name, {})
        known = [codes.setdefault(value, len(codes)) for value in column.values]
        if len(codes) > MAX_DISTINCT:
            raise InputError(f"--{name} has over {MAX_DISTINCT:,} different values. Is it an id?")
        return np.array(known, np.int32)[column.codes]

    def _split(self, run: list[tuple[Column, Array]]) -> tuple[pa.Schema, list[pa.Buffer]]:
        ids = concat_ids([as_integers_if_exact(ids) for ids, _ in run])
        order, ends = order_of_codes(_hashed(ids) % self._count, self._count)
        records = pa.concat_arrays([_as_bytes(records) for _, records in run])
        table = pa.record_batch({"id": take(ids, order), "record": take(records, order)})
        parts = (table[start:stop] for start, stop in pairwise(ends.tolist()))
        return table.schema, [part.serialize() for part in parts]


def concat_ids(parts: list[Column]) -> Column:
    """Integers, which are twice as quick to match, unless some part is text."""
    kind = pa.string() if any(map(is_text, parts)) else pa.int64()
    return pa.concat_arrays([pa.nulls(0, kind), *(part.cast(kind) for part in parts)])


def as_integers_if_exact(ids: Column) -> Column:
    integers = cast_all(ids, pa.int64()) if is_text(ids) else None
    return integers if integers is not None and integers.cast(pa.string()) == ids else ids


def _hashed(ids: Column) -> Array:
    """The same for an integer as for its digits."""
    if is_text(ids):
        hashes = to_numpy(compute("(hash(x) >> 2)::BIGINT", ids))
        digits = holds(pc.ascii_is_decimal(pc.ascii_ltrim(ids, "-")))
        if digits.any():  # a cast that fails is slow
            numbers = compute("try_cast(x AS BIGINT)", only(ids, digits))
            hashes = np.where(nulls(numbers), hashes, to_numpy(numbers))
    else:
        hashes = to_numpy(ids)
    return (hashes.view(np.uint64) % 1_000_003).astype(np.uint32)


def _as_bytes(records: Array) -> Column:
    buffers = [None, pa.py_buffer(records.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
