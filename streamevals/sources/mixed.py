"""Files, objects, tables and topics together, as one `Source`."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Self

from streamevals.errors import InputError
from streamevals.logs import Account, Log
from streamevals.logs.finding import WILDCARD
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.reading import preview
from streamevals.sources.lakes import LakeTable
from streamevals.sources.local.cursor import FileCursor
from streamevals.sources.local.files import LocalFiles
from streamevals.sources.local.staging import BYTES_IN_MEMORY, Staging
from streamevals.sources.opening import Found, distinct, find_sources
from streamevals.sources.position import Position
from streamevals.sources.problems import Problems, named
from streamevals.sources.source import Request, Tables
from streamevals.sources.stream import Access, ChangedError, Stream, hashed
from streamevals.sources.urls import scheme_of
from streamevals.state.files import FilePath
from streamevals.stores import store_path


class Sources:
    """The files and streams that a command's arguments name, as they are at one poll."""

    def __init__(self, problems: Problems, allow_repeats: bool = False) -> None:
        self._problems, self._allow_repeats = problems, allow_repeats
        self._local: list[str] = []
        self._streams: list[Stream] = []
        self._unlisted: tuple[str, ...] = ()  # the starts of URLs whose store is down
        self.files: list[Log] = []
        self.empty: list[str] = []  # the arguments that gave nothing

    def add(
        self, arguments: Sequence[str], access: Access, state: FilePath, missing_ok: bool
    ) -> Self:
        local = [name for name in arguments if not scheme_of(name)]
        # A URL is known to be empty only by asking for it alone.
        groups = [[name] for name in arguments if scheme_of(name)]
        for names in filter(None, [local, *groups]):
            self.add_found(names, partial(find_sources, names, access, state, missing_ok))
        return self

    def add_found(self, names: Sequence[str], find: Callable[[], Found]) -> None:
        """What `find` gives for one URL, or for local names."""
        self._local += [name for name in names if not scheme_of(name)]
        try:
            found = find()
        except InputError:
            if remote := store_path(names[0]):
                self._unlisted += (WILDCARD.split(str(remote))[0],)
            raise
        self._streams = distinct(self._streams + found.streams)
        if self.files and found.files:
            known = {log.path.resolve() for log in self.files}
            self.files += [log for log in found.files if log.path.resolve() not in known]
        else:
            self.files += found.files
        if not (found.files or found.streams):
            self.empty += names

    @property
    def _files(self) -> LocalFiles:
        return LocalFiles(
            self._local, self.files, self._problems, self._allow_repeats, self._unlisted
        )

    def absent(self) -> list[str]:
        return [*self._files.absent(), *filter(scheme_of, self.empty)]

    def unwritten(self) -> list[str]:
        return self._files.unwritten()

    def preview(
        self, paths: Sequence[str], encoding: str | None
    ) -> Generator[tuple[Log, RawBlock], None, None]:
        return preview([*self.files, *(each.log() for each in self._streams)], paths, encoding)

    def read(self, cursor: FileCursor, request: Request) -> tuple[Tables, FileCursor]:
        of_files = Tables(iter(()), Account())
        listed = {stream.position.identity for stream in self._streams}
        tables = [one for one in cursor.streams if "" in one.stop and one.identity not in listed]
        unlisted = {place for url in self._unlisted for place in _places_above(url)}
        tables = [table for table in tables if table.place not in unlisted]
        if self._allow_repeats and any(table.place for table in tables):  # they are left for good
            kept = (replace(one, place="") if one in tables else one for one in cursor.streams)
            cursor, tables = replace(cursor, streams=tuple(kept)), []
        if not self._may_be_of([t for t in tables if t.place], cursor):
            of_files, cursor = self._files.read(cursor, request)
        if not self._streams:
            return of_files, cursor
        request = replace(request, so_far=Account().merge(request.so_far).merge(of_files.account))
        positions = list(cursor.streams)
        gone = [log.file.name for log in cursor.logs if log.gone]
        with ExitStack() as unless_read:
            spool = unless_read.enter_context(SpooledTemporaryFile(BYTES_IN_MEMORY))
            staging = Staging(spool, request, self._problems)
            for stream in self._streams:
                try:
                    self._stage(stream, positions, staging, gone)
                except Exception as error:
                    self._problems.record_at(stream.name, error)
            new = staging.tables()
            unless_read.pop_all()
        account, faults = of_files.account.merge(new.account), [*of_files.faults, *new.faults]
        if tuple(positions) != cursor.streams:
            cursor = replace(cursor, streams=tuple(positions))
        return Tables(chain(of_files.rows, new.rows), account, faults), cursor

    def _may_be_of(self, gone: Sequence[Position], cursor: FileCursor) -> bool:
        """Whether the files lie where one of these tables was, or come in its stead."""
        if not (gone and self.files):
            return False
        paths = (log.remote.path if log.remote else log.path.resolve() for log in self.files)
        folders = {str(path).rpartition("/")[0] for path in paths}
        for table in gone:
            if not cursor.logs or any(table.place in _places_above(one) for one in folders):
                fault = "was counted, and these files may hold its rows"
                self._problems.record_at(table.name, ChangedError(table.name, fault, "the files"))
                return True
        return False

    def _stage(
        self, stream: Stream, positions: list[Position], staging: Staging, gone: list[str]
    ) -> None:
        """Its position moves only once all its new rows have been read."""
        now = stream.position
        own = [each for each in positions if each.identity == now.identity]
        replaced = [each for each in positions if each.place == now.place]
        log: Log | None
        if own:  # a merge may have left several
            before = max(own, key=lambda each: sum(each.stop.values()))
            with stream.naming_faults():
                log, now = stream.after(before, self._allow_repeats)
        elif replaced and not self._allow_repeats:
            raise ChangedError(stream.name, "was made anew after its rows were counted")
        elif gone and isinstance(stream, LakeTable) and not self._allow_repeats:
            fault = f"may have been made of the counted files that are gone: {named(gone)}"
            raise ChangedError(stream.name, fault)
        else:
            log = stream.log()
        if log:
            staging.accept_stream(log, stream.has_header)
        if own:
            positions[positions.index(before)] = now
        else:
            positions.append(now)


def _places_above(folder: str) -> set[str]:
    parts = folder.split("/")
    return {hashed("/".join(parts[:end])) for end in range(1, len(parts) + 1)}
