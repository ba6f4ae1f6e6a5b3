"""Delta tables, by deltalake."""

import json
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.logs import Log
from streamevals.logs.finding import object_log
from streamevals.logs.formats import parquet
from streamevals.logs.formats.arrow import ColumnSelection
from streamevals.logs.formats.block import ParseJob
from streamevals.sources.lakes import Commit, LakeTable
from streamevals.sources.position import Position
from streamevals.sources.stream import ChangedError, hashed
from streamevals.stores import (
    ATTEMPTS,
    CONNECT_SECONDS,
    AnyPath,
    StorePath,
    s3_endpoint,
    store_path,
)
from streamevals.tables.arrays import from_texts

_PHYSICAL_NAME = "delta.columnMapping.physicalName"


class DeltaTable(LakeTable):
    def __init__(self, name: str, root: AnyPath) -> None:
        super().__init__(name)
        with needing("delta"):
            import deltalake

        self._root = root
        with self.naming_faults():
            self._table = deltalake.DeltaTable(str(root), storage_options=_options(root))
            self._schema = pa.schema(self._table.schema().to_arrow())
            self._version = self._table.version()
            mark = hashed(self._commit(self._version) or b"")
            self._at(root, self._table.metadata().id, self._version, mark)

    def log(self) -> Log:
        def read(paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
            selection = ColumnSelection(self.name, self._schema.names, paths)
            scan = self._table.scan(selection.wanted or self._schema.names[:1])
            with pa.RecordBatchReader.from_stream(scan) as batches:
                yield from selection.jobs(batches)

        with self.naming_faults():
            sizes = pa.table(self._table.get_add_actions())["size_bytes"]
        return self._log(read, sum(sizes.to_pylist()))

    def _commit(self, version: int) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._root / "_delta_log" / f"{version:020}.json").read_bytes()
        return None

    def _commits_after(self, before: Position) -> Iterator[Commit]:
        """deltalake lists changes only for tables that record a change feed, so the log is read."""
        counted = before.stop.get("", 0) - 1
        last = self._commit(counted)
        if counted >= self._version or (last and hashed(last) != before.mark):
            raise ChangedError(self.name, f"does not go on from the version {counted} once counted")
        for version in range(counted + 1, self._version + 1):
            if (text := self._commit(version)) is None:
                raise ChangedError(self.name, f"no longer has the log of version {version}")
            actions = [json.loads(line) for line in text.splitlines() if line.strip()]
            added, removed = (
                [a[kind] for a in actions if a.get(kind)] for kind in ("add", "remove")
            )
            # One commit may both compact some files and append others.
            for changes_rows in (False, True):
                yield Commit(
                    f"version {version}",
                    {_key(file): file for file in added if file["dataChange"] == changes_rows},
                    {_key(file) for file in removed if file["dataChange"] == changes_rows},
                    changes_rows,
                )

    def _log_of(self, files: Sequence[Any]) -> Log:
        if any(file.get("deletionVector") for file in files):
            raise ChangedError(
                self.name, "has new files with deletion vectors, which only a full replay reads"
            )
        logs = [self._file(file["path"]) for file in files]

        def read(paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
            selection = ColumnSelection(self.name, self._schema.names, paths)
            names = self._physical_names(selection.wanted)
            yield from selection.jobs(
                self._completed(batch, names, file["partitionValues"])
                for log, file in zip(logs, files, strict=True)
                for batch in parquet.batches(log, list(names.values()))
            )

        return self._log(read, sum(log.stored for log in logs))

    def _file(self, uri: str) -> Log:
        name = unquote(urlsplit(uri).path if uri.startswith("file:") else uri)
        path = store_path(name) or self._root / name
        if isinstance(path, StorePath) and (info := path.info()).is_file:
            return object_log(path, info, {}, time.time())
        if isinstance(path, Path) and path.exists():
            return Log(path, str(path), path.stat().st_ino, path.stat().st_size)
        raise ChangedError(self.name, "was compacted and vacuumed before its new rows were counted")

    def _physical_names(self, wanted: Sequence[str]) -> dict[str, str]:
        mapping = self._table.metadata().configuration.get("delta.columnMapping.mode", "none")
        names = {}
        for field in json.loads(self._table.schema().to_json())["fields"]:
            if (name := field["name"]) not in wanted:
                continue
            names[name] = name if mapping == "none" else field["metadata"][_PHYSICAL_NAME]
            if mapping != "none" and _PHYSICAL_NAME in json.dumps(field["type"]):
                raise InputError(
                    f'{self.name} cannot be resumed: "{name}" is a struct under column mapping. '
                    "Replay it whole."
                )
        return names

    def _completed(
        self, batch: pa.RecordBatch, names: dict[str, str], partitions: dict[str, str | None]
    ) -> pa.RecordBatch:
        """With the columns that a file lacks: its partitions, and those added after it."""
        columns = {}
        for name, physical in names.items():
            kind = self._schema.field(name).type
            if physical in partitions:
                value = from_texts([partitions[physical] or None])
                if getattr(kind, "tz", None) and not (partitions[physical] or "Z").endswith("Z"):
                    value = value.cast(pa.timestamp(kind.unit))
                columns[name] = pa.repeat(value.cast(kind)[0], len(batch))
            elif physical in batch.schema.names:
                column = batch.column(physical)
                is_widened = pa.types.is_primitive(kind) and column.type != kind
                columns[name] = column.cast(kind, safe=False) if is_widened else column
            else:
                columns[name] = pa.nulls(len(batch), kind)
        return pa.RecordBatch.from_arrays([*columns.values()], [*columns]) if columns else batch


def _key(file: dict[str, Any]) -> Hashable:
    deletes = file.get("deletionVector") or {}
    return unquote(file["path"]), deletes.get("pathOrInlineDv"), deletes.get("offset")


def _options(root: AnyPath) -> dict[str, str] | None:
    """deltalake has a client of its own, which would go on trying for three minutes."""
    if isinstance(root, Path):
        return None
    options = {
        "connect_timeout": f"{CONNECT_SECONDS}s",
        "max_retries": str(ATTEMPTS - 1),
        "retry_timeout": "30s",
    }
    if root.scheme.startswith("s3"):
        options["aws_region"] = root.filesystem.region
        if endpoint := s3_endpoint():
            options["aws_endpoint_url"] = endpoint
            options["aws_allow_http"] = str(endpoint.startswith("http://")).lower()
    return options
