"""Logs that are read from the top, as they are at one moment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs import Account, Log, LogSpec, Watcher
from streamevals.logs.fields import Side
from streamevals.logs.files import fetched_ahead
from streamevals.logs.reading import read_rows
from streamevals.sources.local.cursor import FileCursor
from streamevals.sources.local.fingerprint import Fingerprint, LogFile
from streamevals.sources.sketch import SAVED_HASHES, RowSketch, with_hashes


class WholeFiles:
    """Read `logs`, with `sketch` as the watcher's `on_hashes`; `cursor` then covers them."""

    def __init__(self, logs: Sequence[Log], spec: LogSpec) -> None:
        self.logs: list[Log] = []
        self._counted: dict[Path, Fingerprint] = {}
        for log in fetched_ahead(logs):
            if log.reader:
                self.logs.append(log)
                continue
            file = LogFile(log, spec)
            self.logs.append(file.between(0, file.length))
            if file.has_rows:
                self._counted[log.path] = file.counted()
        self._sketches: dict[Path, RowSketch] = {}

    def sketch(self, log: Log, hashes: Array) -> None:
        so_far = self._sketches.get(log.path, RowSketch())
        self._sketches[log.path] = with_hashes(so_far, hashes, SAVED_HASHES)

    def cursor(self) -> FileCursor:
        logs = (replace(log, rows=self._sketches.get(path)) for path, log in self._counted.items())
        return FileCursor(tuple(logs)).thinned()


def sketch_of(
    log: Log, spec: LogSpec, side: Side = "rows", watcher: Watcher | None = None
) -> RowSketch:
    """By reading it once more. Rows that cannot be read match nothing."""
    rows, spec = RowSketch(), replace(spec, skip_invalid=True)

    def observe(_: Log, hashes: Array) -> None:
        nonlocal rows
        rows = with_hashes(rows, hashes, SAVED_HASHES)

    watcher = Watcher(watcher.on_progress if watcher else None, on_hashes=observe)
    with suppress(InputError):
        for _ in read_rows([log], spec, Account(), side=side, watcher=watcher):
            pass
    return rows
