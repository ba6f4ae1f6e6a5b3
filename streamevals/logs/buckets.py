"""One side of a join, on disk in buckets by id, so that a bucket at a time fits in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.logs.arrays import Column, take, to_numpy
from streamevals.logs.database import compute
from streamevals.logs.rows import Rows
from streamevals.logs.threads import ahead

MAX_DISTINCT = 1_000_000
RUN_BYTES = 8 << 20
_SLICE = "by "


class Buckets:
    """Rows as ids and fixed-width records. A bucket keeps its rows in the order they came."""

    def __init__(self, path: Path, count: int, batches: Iterable[Rows]) -> None:
        self._count, self._runs = count, 0
        self._codes: dict[str, dict[Any, int]] = {}
        self._dtype = np.dtype([])
        runs = ahead(partial(self._split, run) for run in self._in_runs(batches))
        with closing(runs), ExitStack() as stack:
            for run in runs:
                if not self._runs:
                    writer = stack.enter_context(pa.ipc.new_file(str(path), run[0].schema))
                self._runs += 1
                for bucket in run:
                    writer.write_batch(bucket)
        self._values = {name: list(codes) for name, codes in self._codes.items()}
        self._path = path

    def read(self, bucket: int) -> tuple[Column, Array]:
        if not self._runs:
            return pa.nulls(0, pa.string()), np.empty(0, self._dtype)
        with pa.OSFile(str(self._path)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            parts = [reader.get_batch(run * self._count + bucket) for run in range(self._runs)]
        ids, records = pa.concat_batches(parts).columns
        return ids, np.frombuffer(records.buffers()[1] or b"", self._dtype, len(records))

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

    def _split(self, run: list[tuple[Column, Array]]) -> list[pa.RecordBatch]:
        ids = pa.concat_arrays([ids.cast(pa.string()) for ids, _ in run])
        hashed = to_numpy(compute(f"(hash(x) % {self._count})::USMALLINT", ids))
        order = np.argsort(hashed, kind="stable")
        records = pa.concat_arrays([_as_bytes(records) for _, records in run])
        table = pa.record_batch({"id": take(ids, order), "record": take(records, order)})
        sizes = np.bincount(hashed, minlength=self._count).tolist()
        return [table.slice(end - n, n) for end, n in zip(np.cumsum(sizes), sizes, strict=True)]


def _as_bytes(records: Array) -> Column:
    buffers = [None, pa.py_buffer(records.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
