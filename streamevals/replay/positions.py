"""Which parts of which files a state has not counted yet."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from streamevals.errors import InputError
from streamevals.logs import Log, LogSpec
from streamevals.replay.sources import Content, Index, Source

_LINES_THAT_TELL = 4  # so many equal first lines, under one name, are no accident
OnProblem = Callable[[InputError], None]


class Unread(NamedTuple):
    log: Log  # narrowed to its new part
    place: int | None  # among the sources, if it continues one
    source: Source  # once it has been read


def refuse(error: InputError) -> None:
    raise error


class Positions:
    """A state's sources, kept in step with the files that exist now."""

    def __init__(self, sources: list[Source], spec: LogSpec) -> None:
        self._sources, self._spec = sources, spec
        # Each source's file as it was last seen, so that an untouched one is not opened again.
        self._seen: dict[int, tuple[int, ...]] = {}

    def unread(self, logs: Sequence[Log], on_problem: OnProblem = refuse) -> list[Unread]:
        """If `on_problem` returns, a file that starts anew is read as new, and others are left."""
        untouched = {stamp: place for place, stamp in self._seen.items()}
        search, contents = _Search(self._sources), []
        for log in logs:
            place = untouched.get(stamp := _stamp(log))
            if place is not None:
                search.owners[place] = None
                continue
            try:
                content = Content(log, self._spec, whole_lines=True)
                if (place := search.packed.get(content.packed)) is not None:
                    search.owners[place], self._seen[place] = None, stamp
                elif content.source.marks and not search.claim_own(content):
                    contents.append(content)
            except InputError as error:
                on_problem(error)
        # Only now can a file that has moved be told from a copy of one that is still there.
        strangers = [content for content in contents if not search.claim_moved(content)]
        new = [content for content in strangers if search.is_new(content, on_problem)]
        unread = []
        for place, source in enumerate(self._sources):
            if owner := search.owners.get(place):
                unread.append(Unread(owner.after(source.length), place, owner.source))
                if owner.length == source.length:
                    self.mark_read(unread.pop())
            elif place not in search.owners and source.inode:
                self._sources[place] = replace(source, inode=0)
                self._seen.pop(place, None)
        return unread + [Unread(content.after(0), None, content.source) for content in new]

    def mark_read(self, part: Unread) -> None:
        place = len(self._sources) if part.place is None else part.place
        self._sources[place : place + 1] = [part.source]
        # If it has grown since it was found, its size will differ at the next look.
        self._seen[place] = _stamp(part.log)


def _stamp(log: Log) -> tuple[int, ...]:
    with suppress(OSError):
        return log.inode, log.stored, log.path.stat().st_mtime_ns
    return log.inode, -1


class _Search:
    """Gives each source at most one file: the one that it has become."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self.owners: dict[int, Content | None] = {}  # by place; None if it has not changed
        self.packed = {s.packed: place for place, s in enumerate(sources) if s.packed}
        self._by_inode = {s.inode: place for place, s in enumerate(sources) if s.inode}

    @cached_property
    def _index(self) -> Index:
        return Index(self._sources)

    def _claim(self, place: int | None, content: Content) -> bool:
        if place is None or place in self.owners or not content.continues(self._sources[place]):
            return False
        self.owners[place] = content
        return True

    def claim_own(self, content: Content) -> bool:
        return self._claim(self._by_inode.get(content.source.inode), content)

    def claim_moved(self, content: Content) -> bool:
        return any(self._claim(place, content) for place in self._index.related(content.source))

    @cached_property
    def _missing(self) -> dict[str, list[Source]]:
        """By name, the sources that had a file at the last look and have none now."""
        missing: dict[str, list[Source]] = {}
        for place, source in enumerate(self._sources):
            if source.inode and place not in self.owners:
                missing.setdefault(source.name, []).append(source)
        return missing

    def is_new(self, content: Content, on_problem: OnProblem) -> bool:
        now = content.source
        for before in self._missing.get(now.name, ()) if content.has_rows else ():
            telling = before.marks[:_LINES_THAT_TELL]
            was_edited = len(telling) > 1 and now.marks[: len(telling)] == telling
            if was_edited or before.inode == now.inode:
                on_problem(
                    InputError(
                        f"{content.log.name} was rewritten after its rows were counted. Replay "
                        "without --resume to count it afresh. If it holds only new rows, rename "
                        "it, or list its rotated copy too."
                    )
                )
                if was_edited:
                    return False
        return content.has_rows and not any(
            self._is_copy(now, of) for of in self._index.related(now)
        )

    def _is_copy(self, source: Source, place: int) -> bool:
        original = owner.source if (owner := self.owners.get(place)) else self._sources[place]
        return source.length <= original.length and source.overlaps(original)
