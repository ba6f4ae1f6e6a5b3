"""How far files, and the streams beside them, have been counted."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from streamevals.sources.local.fingerprint import Fingerprint, MarkIndex, Sighting
from streamevals.sources.position import Position
from streamevals.sources.sketch import RowSketch
from streamevals.state.records import from_tree, to_tree

_LATEST_LOGS, _HASHES_OF_OLDER = 200, 32
_LONG_GONE_SECONDS, _MOST_LONG_GONE = 7 * 86_400, 20_000


@dataclass(frozen=True)
class FileCursor:
    logs: tuple[Fingerprint, ...] = ()
    idle: tuple[Sighting, ...] = ()  # files with nothing to count, so that they are opened once
    streams: tuple[Position, ...] = ()

    def __add__(self, other: "FileCursor") -> "FileCursor":
        return FileCursor(self.logs + other.logs, streams=self.streams + other.streams).thinned()

    @property
    def names(self) -> list[str]:
        return [log.file.name for log in self.logs] + [stream.name for stream in self.streams]

    def log_in_both(self, other: "FileCursor") -> tuple[str, str] | None:
        """The names of one of each, of which one is the other or its start."""
        index = MarkIndex(self.logs)
        for theirs in other.logs:
            for ours in map(self.logs.__getitem__, index.related(theirs.marks)):
                if ours.is_start_of(theirs) or theirs.is_start_of(ours):
                    return ours.file.name, theirs.file.name
        pairs = product(self.streams, other.streams)
        return next(((one.name, two.name) for one, two in pairs if one.overlaps(two)), None)

    def logs_not_in(self, other: "FileCursor") -> list[str]:
        """The names of those with rows that the other does not cover."""
        index = MarkIndex(other.logs)
        files = [
            ours.file.name
            for ours in self.logs
            if ours.rows is None or ours.rows.count
            if not any(ours.is_start_of(other.logs[i]) for i in index.related(ours.marks))
        ]
        return files + [s.name for s in self.streams if not any(map(s.is_in, other.streams))]

    def anonymous(self) -> "FileCursor":
        """What a merge needs. Replicas may share a tiny log by chance, or by a warm-up request."""
        telling = (log for log in self.logs if log.is_telling)
        return FileCursor(
            tuple(replace(log, file=Sighting(), header="", gone=0, rows=None) for log in telling),
            streams=tuple(replace(stream, name="", place="") for stream in self.streams),
        )

    def thinned(self) -> "FileCursor":
        """With fewer hashes of all but the latest logs. Among so many, fewer tell as much."""
        logs = list(self.logs)
        by_age = sorted(range(len(logs)), key=lambda index: logs[index].file.written)
        for index in by_age[:-_LATEST_LOGS]:
            rows = logs[index].rows
            if rows and len(rows.smallest) > _HASHES_OF_OLDER:
                logs[index] = replace(logs[index], rows=rows.cut(_HASHES_OF_OLDER))
        return replace(self, logs=tuple(logs))

    def bounded(self, now: float) -> "FileCursor":
        """Without the earliest of the logs that are long gone, if those are too many."""
        times = sorted(log.gone for log in self.logs if 0 < log.gone < now - _LONG_GONE_SECONDS)
        if len(times) <= _MOST_LONG_GONE:
            return self
        logs = (log for log in self.logs if not 0 < log.gone < times[-_MOST_LONG_GONE])
        return replace(self, logs=tuple(logs))

    def to_state(self) -> dict[str, Any]:
        """All the sketches share two arrays, which is far quicker to save than two for each."""
        sketches = [log.rows or RowSketch() for log in self.logs] or [RowSketch()]
        logs = [
            vars(log) | {"file": _saved_file(log.file), "rows": log.rows and _saved(log.rows)}
            for log in self.logs
        ]
        for log in logs:  # so that a state of local files opens in the release before
            if not log["tag"]:
                del log["tag"]
        return {
            "kind": "files",
            "logs": logs,
            "idle": list(map(_saved_file, self.idle)),
            "streams": to_tree(self.streams),
            "hashes": np.concatenate([sketch.smallest for sketch in sketches]),
            "repeats": np.concatenate([sketch.repeats for sketch in sketches]),
        }

    @staticmethod
    def from_state(state: dict[str, Any]) -> "FileCursor":
        hashes, repeats = state["hashes"], state["repeats"]
        if state["kind"] != "files" or not hashes.dtype == repeats.dtype == np.int64:
            raise ValueError("a cursor is of no known kind")
        logs, end = [], 0
        for saved in state["logs"]:
            log = from_tree(Fingerprint, saved | {"rows": None})
            if not (0 < log.length < 2**62 and 0 <= (log.checksum or 0) < 2**32):
                raise ValueError("a log's fingerprint is impossible")
            if saved["rows"] is not None:
                rows = from_tree(dict[str, int], saved["rows"])
                start, end = end, end + rows["hashes"]
                sample = hashes[start:end], repeats[start:end]
                log = replace(log, rows=_checked(RowSketch(rows["count"], rows["total"], *sample)))
            logs.append(log)
        streams = from_tree(tuple[Position, ...], state.get("streams", []))
        return FileCursor(tuple(logs), from_tree(tuple[Sighting, ...], state["idle"]), streams)


def _saved_file(file: Sighting) -> dict[str, Any]:
    """A local file has only the keys that earlier releases know."""
    return {name: value for name, value in vars(file).items() if value or name != "url"}


def _saved(rows: RowSketch) -> dict[str, int]:
    return {"count": rows.count, "total": rows.total, "hashes": len(rows.smallest)}


def _checked(rows: RowSketch) -> RowSketch:
    hashes, repeats = rows.smallest.tolist(), rows.repeats.tolist()
    if not (
        len(hashes) == len(repeats)
        and bool(hashes) == bool(rows.count)
        and hashes == sorted(set(hashes))
        and min(repeats, default=1) > 0
        and sum(repeats) <= rows.count < 2**48
        and 0 <= rows.total < 2**64
    ):
        raise ValueError("a sketch of rows is impossible")
    return rows
