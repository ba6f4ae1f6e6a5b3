"""One look at the files: which source each has grown from, and which are copies or new."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from streamevals.errors import InputError
from streamevals.logs import Log, LogSpec
from streamevals.replay.problems import Problems
from streamevals.replay.sources import (
    LINES_THAT_TELL,
    Content,
    Index,
    Source,
    address_of,
    stamp_of,
    written_at,
)

_FEW = 8  # up to so many files are compared with every source, which beats making an index


class Unread(NamedTuple):
    content: Content
    start: int
    place: int | None  # among the sources, if it continues one

    @property
    def log(self) -> Log:
        return self.content.after(self.start)


class Matching:
    """Gives each source at most one file: the one that it has become."""

    def __init__(self, sources: list[Source], spec: LogSpec, problems: Problems) -> None:
        self._sources, self._spec, self._problems = sources, spec, problems
        self._kept: dict[int, Log] = {}  # by place: files that are not to be read now
        self._owners: dict[int, Content] = {}  # by place: files that were written to
        self._strangers: list[Content] = []
        self.idle: list[str] = []  # stamps

    def keep(self, place: int, log: Log) -> None:
        self._kept[place] = log

    def _is_taken(self, place: int) -> bool:
        return place in self._kept or place in self._owners

    def missing(self) -> list[int]:
        """The sources that had a file at the last look, and have none so far."""
        return [i for i, s in enumerate(self._sources) if not (s.gone or self._is_taken(i))]

    def offer(self, logs: Iterable[Log]) -> None:
        by_inode = {self._sources[place].inode: place for place in self.missing()}
        others, unreadable = [], set()
        for log in logs:
            place = by_inode.get(log.inode)
            with self._problems.reading(log) as is_due:
                if is_due:
                    content = Content(log, self._spec, whole_lines=True)
                    content.source  # noqa: B018  (a file that cannot be read fails here)
                    if content.has_unfinished_line and not self._problems.tolerant:
                        self._problems.note(f"The last line of {log.name} waits for its line end.")
                    if place is None or not self._claim(place, content):
                        others.append(content)
                    continue
            unreadable.add(log)
        # Only now can a file that has moved be told from a copy of one that is still there.
        others.sort(key=lambda content: -content.length)
        for content in others:
            with self._problems.reading(content.log):
                if not self._claim_moved(content, among=len(others)):
                    self._strangers.append(content)
        by_address = {address_of(log): log for log in unreadable}
        for place in self.missing() if unreadable else ():  # not to be taken for gone
            if same := by_address.get(self._sources[place].address):
                self.keep(place, same)

    def offer_unlisted(self, logs: Iterable[Log], sought: list[int]) -> None:
        """Files that were not asked for: what the `sought` sources became, and their successors."""
        others = []
        for log in sorted(logs, key=lambda log: (len(log.path.name), log.path)):  # .1 before .2.gz
            with suppress(InputError):
                content = Content(log, self._spec, whole_lines=True) if self.missing() else None
                if not (content and any(self._claim(place, content) for place in self.missing())):
                    others.append(log)
        # Rotated twice between two looks, a log was never seen under its listed name.
        last_seen: dict[tuple[Path, str], int] = {}
        for place in filter(self._is_taken, sought):
            series = _series(self._kept.get(place) or self._owners[place].log)
            last_seen[series] = max(
                written_at(self._sources[place].stamp), last_seen.get(series, 0)
            )
        self.offer(
            log
            for log in others
            if written_at(stamp_of(log)) > last_seen.get(_series(log), math.inf)
        )

    def _claim(self, place: int, content: Content) -> bool:
        if self._is_taken(place) or not content.continues(self._sources[place]):
            return False
        self._owners[place] = content
        return True

    def _claim_moved(self, content: Content, among: int) -> bool:
        return any(
            self._claim(place, content)
            for place in self._related(content.source, among)
            if not (source := self._sources[place]).gone
            or source.is_telling
            or source.name == content.log.path.stem
        )

    @cached_property
    def _index(self) -> Index:
        return Index(self._sources)

    def _related(self, source: Source, among: int) -> list[int]:
        """The places of the sources that start as it does, the longest first."""
        if among > _FEW:
            places = list(self._index.related(source))
        else:
            marks = source.marks
            places = [
                place
                for place, other in enumerate(self._sources)
                if marks and other.marks[: len(marks)] == marks[: len(other.marks)]
            ]
        return sorted(places, key=lambda place: -self._sources[place].length)

    def unchanged(self) -> Iterator[tuple[int, Source]]:
        """The sources whose files were touched or replaced, but have no new line."""
        for place, content in self._owners.items():
            if content.length <= (old := self._sources[place]).length:
                now = content.source
                yield place, replace(now, length=old.length, digest=old.digest, marks=old.marks)

    def unread(self) -> list[Unread]:
        parts = [
            Unread(content, self._sources[place].length, place)
            for place, content in sorted(self._owners.items())
            if content.length > self._sources[place].length
        ]
        replaced = {self._sources[place].address: place for place in self.missing()}
        by_path = {content.log.path: content for content in self._strangers}
        for _, content in sorted(by_path.items()):
            log = content.log
            with self._problems.reading(log):
                if content.has_rows and (place := replaced.get(address_of(log))) is not None:
                    self._refuse_rewritten(place, content)
                twin = log.path.suffix and by_path.get(log.path.with_suffix(""))  # as before gzip
                is_idle = not content.has_rows or (twin and twin.continues(content.source))
                start = content.length if is_idle else self._shared(content)
                if start < content.length:
                    parts.append(Unread(content, start, None))
                else:
                    self.idle.append(content.source.stamp)
        return self._without_superseded(parts)

    def _without_superseded(self, parts: list[Unread]) -> list[Unread]:
        """Of several cumulative exports that go on from a counted log, the longest is enough."""
        exports = [part for part in parts if part.place is None and part.start]
        exports.sort(key=lambda part: -part.content.length)
        for rank, part in enumerate(exports):
            if any(longer.content.continues(part.content.source) for longer in exports[:rank]):
                parts.remove(part)
                self.idle.append(part.content.source.stamp)
        return parts

    def _refuse_rewritten(self, place: int, content: Content) -> None:
        before, now = self._sources[place], content.source
        start = before.marks[:LINES_THAT_TELL]
        error = InputError(
            f"{content.log.name} was rewritten after its rows were counted. To count it afresh, "
            "start a new state. If it holds only new rows, give it another name."
        )
        if not content.has_lines or (len(start) > 1 and now.marks[: len(start)] == start):
            self.keep(place, content.log)
            raise error
        if before.inode == now.inode:
            self._problems.tolerate(error, f"{content.log.name} starts anew: read from the top.")

    def _shared(self, content: Content) -> int:
        """How much of a file that no source has become was counted in another all the same."""
        now, shared = content.source, 0
        for place in self._related(now, among=len(self._strangers)):
            owner = self._owners.get(place)
            source = owner.source if owner else self._sources[place]
            if (now.is_telling or source.name == content.log.path.stem) and self._holds(place, now):
                self._problems.note(f"{content.log.name} is a copy of {source.name}: not counted.")
                return content.length
            for earlier in (source, self._sources[place]):
                if earlier.is_telling and earlier.length > shared and content.continues(earlier):
                    shared = earlier.length
        return shared

    def _holds(self, place: int, copy: Source) -> bool:
        """Whether that source starts with all of `copy`; exactly so, if its file is at hand."""
        log = self._owners[place].log if place in self._owners else self._kept.get(place)
        if log is not None:
            return Content(log, self._spec, whole_lines=True).continues(copy)
        return copy.length <= self._sources[place].length and copy.overlaps(self._sources[place])


def _series(log: Log) -> tuple[Path, str]:
    """What app.csv.1 and app.csv.2.gz have in common."""
    return log.path.parent, re.sub(r"\d+|\.(gz|zst)$", "", log.path.name)
