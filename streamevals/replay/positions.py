"""Which parts of which files a state has not counted yet."""

import time as clock
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from streamevals.errors import InputError
from streamevals.logs import Log, LogSpec, find_logs
from streamevals.replay.matching import Matching, Unread
from streamevals.replay.problems import Problems
from streamevals.replay.sources import Source, address_of, stamp_of


class Positions:
    """A state's sources, kept in step with the files that exist now.

    `idle` holds the stamps of files with nothing to count, such as copies, so that they too are
    opened only once. Both lists are changed in place.
    """

    def __init__(
        self, sources: list[Source], idle: list[str], spec: LogSpec, problems: Problems
    ) -> None:
        self._sources, self._idle, self._spec, self._problems = sources, idle, spec, problems
        self._lately_listed: Sequence[Log] = ()
        self.changes = 0  # to the sources

    def unread(self, logs: Sequence[Log]) -> list[Unread]:
        """What is to be read. Give each part to `mark_read` once all its rows are counted."""
        matching = Matching(self._sources, self._spec, self._problems)
        by_stamp = {source.stamp: place for place, source in enumerate(self._sources)}
        changed = self._changed(logs, by_stamp, matching)
        idle = set(self._idle)
        matching.offer(log for log, stamp in changed.items() if stamp not in idle)
        self._lately_listed = logs or self._lately_listed
        if sought := matching.missing():
            unlisted = self._changed(_rotated_beside(self._lately_listed), by_stamp, matching)
            if matching.missing():  # what was only a copy may be all that is left of it
                matching.offer(log for log, stamp in changed.items() if stamp in idle)
            matching.offer_unlisted(unlisted, sought)
        parts = matching.unread()
        idle.update(matching.idle)
        self._idle[:] = [stamp for stamp in changed.values() if stamp in idle]
        for place in matching.missing():
            self._put(place, replace(self._sources[place], gone=clock.time()))
        for place, source in matching.unchanged():
            self._put(place, source)
        return parts

    def _changed(
        self, logs: Iterable[Log], by_stamp: dict[str, int], matching: Matching
    ) -> dict[Log, str]:
        """The stamps of the files that have to be opened. The others keep their sources."""
        changed = {}
        for log in logs:
            place = by_stamp.get(stamp := stamp_of(log))
            if place is None:
                changed[log] = stamp
                continue
            matching.keep(place, log)
            source, name = self._sources[place], log.path.name
            if source.gone or source.name != name:
                self._put(place, replace(source, name=name, address=address_of(log), gone=0))
        return changed

    def mark_read(self, part: Unread) -> None:
        self._put(len(self._sources) if part.place is None else part.place, part.content.source)

    def _put(self, place: int, source: Source) -> None:
        self._sources[place : place + 1] = [source]
        self.changes += 1

    def forget(self, gone_before: float) -> None:
        """Drop the sources of long-deleted files, which would count again if they came back."""
        self._sources[:] = [s for s in self._sources if not 0 < s.gone < gone_before]


def _rotated_beside(logs: Sequence[Log]) -> Iterator[Log]:
    """Unlisted files named like these: app.csv.1 or app-0301.csv.gz, if app.csv was listed."""
    listed, stems = {log.path for log in logs}, dict[Path, set[str]]()
    for log in logs:
        stems.setdefault(log.path.parent, set()).add(log.path.name.partition(".")[0])
    for folder, names in stems.items():
        starts = tuple(f"{name}{mark}" for name in names for mark in ".-_")
        with suppress(OSError, InputError):
            others = (path for path in folder.iterdir() if path not in listed)
            alike = [path for path in others if path.name.startswith(starts) and path.is_file()]
            yield from find_logs(alike, missing_ok=True)
