"""Iceberg tables, by pyiceberg, with no catalog."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.logs import Log
from streamevals.logs.formats.arrow import ColumnSelection
from streamevals.logs.formats.block import ParseJob
from streamevals.sources.lakes import Commit, LakeTable
from streamevals.sources.position import Position
from streamevals.sources.stream import ChangedError
from streamevals.stores import AnyPath, store_path

_METADATA = re.compile(r"v?(\d+).*\.metadata\.json")


class IcebergTable(LakeTable):
    """`place` is the table's root, or one of its metadata files."""

    def __init__(self, name: str, place: AnyPath) -> None:
        super().__init__(name)
        with needing("iceberg"):
            from pyiceberg.catalog.noop import NoopCatalog
            from pyiceberg.table import StaticTable

        with self.naming_faults():
            file = place if place.name.endswith(".metadata.json") else self._current(place)
            metadata = _metadata(file)
            self._table = StaticTable((name,), metadata, str(file), _file_io(), NoopCatalog(name))
            self._snapshot = now = self._table.current_snapshot()
            time, mark = (now.timestamp_ms, str(now.snapshot_id)) if now else (-1, "")
            self._at(file.parent.parent, str(metadata.table_uuid), time, mark)

    def _current(self, root: AnyPath) -> AnyPath:
        """Only a catalog knows. But each commit numbers its file, and so does one that fails."""
        folder = root / "metadata"
        if isinstance(folder, Path):
            written = {file.name: file.stat().st_mtime_ns for file in folder.glob("*.json")}
        else:
            written = {file.name: info.mtime_ns for file, info in folder.listing(False).items()}
        numbers = {name: int(found[1]) for name in written if (found := _METADATA.fullmatch(name))}
        highest = max(numbers.values(), default=None)
        newest = [name for name, number in numbers.items() if number == highest]
        latest = max(numbers, key=lambda name: (written[name], numbers[name]), default="")
        # A table that was dropped, and made again in the same place, starts again from 0.
        if len(newest) != 1 or (
            latest != newest[0]
            and _metadata(folder / latest).table_uuid != _metadata(folder / newest[0]).table_uuid
        ):
            raise InputError(
                f"{self.name} does not show which of its metadata files is current. Name the one "
                "that its catalog gives."
            )
        return folder / newest[0]

    def log(self) -> Log:
        with self.naming_faults():
            return self._log_of(list(self._files(self._snapshot).values()))

    def _files(self, snapshot: Any) -> dict[Hashable, Any]:
        tasks = self._table.scan(snapshot_id=snapshot.snapshot_id).plan_files() if snapshot else ()
        return {_key(task): task for task in tasks}

    def _appended(self, snapshot: Any) -> dict[Hashable, Any]:
        from pyiceberg.manifest import ManifestEntryStatus
        from pyiceberg.table import FileScanTask

        tasks = (
            FileScanTask(entry.data_file)
            for manifest in snapshot.manifests(self._table.io)
            if manifest.added_snapshot_id == snapshot.snapshot_id
            for entry in manifest.fetch_manifest_entry(self._table.io)
            if (entry.status, entry.snapshot_id)
            == (ManifestEntryStatus.ADDED, snapshot.snapshot_id)
        )
        return {_key(task): task for task in tasks}

    def _commits_after(self, before: Position) -> Iterator[Commit]:
        lost = ChangedError(self.name, "no longer has every snapshot since the one last counted")
        snapshots, id = [], self._snapshot and self._snapshot.snapshot_id
        while str(id or "") != before.mark:
            if not (snapshot := id and self._table.snapshot_by_id(id)):
                raise lost
            snapshots.append(snapshot)
            id = snapshot.parent_snapshot_id
        if not before.mark:  # it was empty
            yield Commit("", self._files(self._snapshot), set(), True)
            return
        for snapshot in reversed(snapshots):
            name = f"snapshot {snapshot.snapshot_id}"
            operation = snapshot.summary.operation.value if snapshot.summary else None
            if operation == "append":
                yield Commit(name, self._appended(snapshot), set(), True)
                continue
            if not (parent := self._table.snapshot_by_id(snapshot.parent_snapshot_id)):
                raise lost
            old, new = self._files(parent), self._files(snapshot)
            added = {key: task for key, task in new.items() if key not in old}
            yield Commit(name, added, old.keys() - new.keys(), operation != "replace")

    def _log_of(self, files: Sequence[Any]) -> Log:
        def read(paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
            from pyiceberg.expressions import AlwaysTrue
            from pyiceberg.io.pyarrow import ArrowScan

            schema = self._table.schema()
            names = [field.name for field in schema.fields]
            selection = ColumnSelection(self.name, names, paths)
            wanted = schema.select(*selection.wanted or names[:1])
            scan = ArrowScan(self._table.metadata, self._table.io, wanted, AlwaysTrue())
            # A file at a time, since it holds in memory all the files that it is given.
            yield from selection.jobs(b for file in files for b in scan.to_record_batches([file]))

        return self._log(read, sum(task.file.file_size_in_bytes for task in files))


def _metadata(file: AnyPath) -> Any:
    from pyiceberg.serializers import FromInputFile

    return FromInputFile.table_metadata(_file_io().new_input(str(file)))


def _key(task: Any) -> Hashable:
    return task.file.file_path, frozenset(file.file_path for file in task.delete_files)


@cache
def _file_io() -> Any:
    """Through our own clients, with their time limits and the endpoint of the environment."""
    from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

    class FileIO(PyArrowFileIO):  # type: ignore[misc]
        def new_input(self, location: str) -> Any:
            if remote := store_path(location):
                return PyArrowFile(location, remote.inner, remote.filesystem)
            return super().new_input(location)

    return FileIO()
