"""Which file each counted log has become, by its bytes, and which files are copies or new."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from streamevals.errors import InputError
from streamevals.logs import Log, find_logs
from streamevals.logs.fields import paths_of
from streamevals.logs.files import fetched_ahead
from streamevals.logs.formats.header import inherited_header
from streamevals.sources.local.copies import data_among, original_names
from streamevals.sources.local.cursor import FileCursor
from streamevals.sources.local.fingerprint import LogFile, MarkIndex, Sighting
from streamevals.sources.problems import Problems, note
from streamevals.sources.source import Request


@dataclass(frozen=True, eq=False)
class Unread:
    file: LogFile
    start: int
    index: int | None = None  # of the counted log that it goes on from
    extends: int | None = None  # or of one that it starts with, and that has a file of its own

    @cached_property
    def log(self) -> Log:
        return self.file.between(self.start, self.file.length)


class RotationResolver:
    """One poll. It gives each counted log, known by its index, at most one file."""

    def __init__(self, cursor: FileCursor, request: Request, problems: Problems) -> None:
        self._cursor, self._counted = cursor, cursor.logs
        self._request, self._problems = request, problems
        # A log whose rows are not known yet has to be opened.
        self._by_stamp = {log.file.stamp: i for i, log in enumerate(cursor.logs) if log.rows}
        self._was_idle = {file.stamp: file for file in cursor.idle}
        targets = (log.file.link_target for log in cursor.logs if not log.gone)
        self._behind_links = {Path(target).parent for target in targets if target}
        self._strangers: list[LogFile] = []
        self._occupied: set[str] = set()  # the hashes of the paths that hold a changed file
        self.unchanged: dict[int, Log] = {}
        self._unreadable: set[int] = set()
        self.owners: dict[int, LogFile] = {}  # files that were written to, or made anew
        self.idle: dict[Log, Sighting] = {}

    def resolve(
        self, logs: Sequence[Log], folders: Iterable[Path], out_of_sight: set[Sighting]
    ) -> list[Unread]:
        """What is to be read of the listed logs, and of what they were rotated to in `folders`."""
        if out_of_sight:
            self._unreadable = {
                i for i, log in enumerate(self._counted) if log.file in out_of_sight
            }
        self._offer(self._changed(logs))
        still_idle = {file.stamp for file in (*self.idle.values(), *out_of_sight)}
        sought = [self._counted[index].file for index in self.missing()]
        sought += [file for file in self._cursor.idle if file.stamp not in still_idle]
        if sought:
            unlisted = self._changed(_rotated(sought, logs, folders))
            if self.missing():  # what was only a copy may be all that is left of a log
                copies, self.idle = list(self.idle), {}
                self._offer(copies)
            self._offer_unlisted(unlisted, sought)
        grown = [
            Unread(file, self._counted[index].length, index)
            for index, file in sorted(self.owners.items())
            if file.length > self._counted[index].length
        ]
        return list(filter(None, map(self._past_half_line, grown + self._new())))

    def missing(self) -> list[int]:
        """The logs that had a file at the last poll, and have none so far."""
        return [i for i, log in enumerate(self._counted) if not (log.gone or self._has_file(i))]

    def is_absent(self, index: int) -> bool:
        """Whether it is a log from before this poll that has no file now."""
        return index < len(self._counted) and not self._has_file(index)

    def _has_file(self, index: int) -> bool:
        return index in self.unchanged or index in self.owners or index in self._unreadable

    @cached_property
    def index(self) -> MarkIndex:
        return MarkIndex(self._counted)

    def open(self, log: Log) -> LogFile:
        file = LogFile(log, self._request.spec, whole_lines=True)
        # No argument may lead to that folder at the next poll.
        if log.path.parent in self._behind_links and not file.sighting.link_target:
            file.sighting = replace(file.sighting, link_target=str(log.path))
        return file

    def _changed(self, logs: Iterable[Log]) -> list[Log]:
        """Those that have to be opened."""
        changed = []
        for log in logs:
            stamp = log.stamp
            if stamp in self._by_stamp:
                self.unchanged[self._by_stamp[stamp]] = log
            elif stamp in self._was_idle:
                self.idle[log] = self._was_idle[stamp]
            else:
                changed.append(log)
        return changed

    def _offer(self, logs: Sequence[Log]) -> None:
        if not logs:
            return
        by_path = {self._counted[index].file.path_hash: index for index in self.missing()}
        others, unreadable = [], set()
        for log in fetched_ahead(logs):
            file = self.open(log)
            path = file.sighting.path_hash
            self._occupied.add(path)
            with self._problems.reading(log) as is_due:
                if is_due:
                    if file.fingerprint.length < file.size and not self._problems.tolerant:
                        note(f"The last line of {log.name} waits for its line end.")
                    if log.remote:
                        file.counted()  # while its bytes are at hand
                    index = by_path.get(path)
                    is_same = index is not None and self._counted[index].file.inode == log.inode
                    if index is None or not (is_same and self._claim(index, file)):
                        others.append(file)
                    continue
            unreadable.add(path)
        # Only now can a file that has moved be told from a copy of one that is still there.
        for file in sorted(others, key=lambda file: -file.length):
            with self._problems.reading(file.log):
                related = self.index.related(file.fingerprint.marks)
                if not any(self._may_be(i, file) and self._claim(i, file) for i in related):
                    self._strangers.append(file)
        self._unreadable.update(by_path[path] for path in unreadable & by_path.keys())

    def _may_be(self, index: int, file: LogFile) -> bool:
        """A log that another could equal by chance must also have moved as logs do."""
        log, now = self._counted[index], file.sighting
        if log.is_telling or log.file.path_hash == now.path_hash:
            return True
        if log.file.name == now.name:  # a relative path, in a working folder that has moved
            return True
        if log.gone:
            return log.file.name in original_names(now.name)
        is_beside = log.file.folder_hash in (now.folder_hash, "")
        is_renamed = is_beside and now.name.startswith(_starts(log.file.name))
        return is_renamed or log.file.path_hash in self._occupied

    def _claim(self, index: int, file: LogFile) -> bool:
        if self._has_file(index) or not file.continues(self._counted[index]):
            return False
        file.log = replace(file.log, header=self._counted[index].header)
        self.owners[index] = file
        return True

    def _offer_unlisted(self, logs: Sequence[Log], sought: Sequence[Sighting]) -> None:
        """Files that were not asked for: what the sought ones became, and their successors."""
        others, missing = [], self.missing()
        for log in sorted(logs, key=lambda log: (len(log.path.name), log.path)):  # .1 before .2.gz
            with suppress(InputError):
                file = self.open(log)
                if not (missing and file.has_rows and any(self._claim(i, file) for i in missing)):
                    others.append(log)
        # Rotated twice between two polls, or while it was empty, a log was never counted.
        written = self._last_written(sought)
        renamed = {(seen.inode, _unnumbered(_real_name(seen))) for seen in sought}
        self._offer(
            [
                log
                for log in others
                if (log.inode, _unnumbered(log.path.name)) in renamed
                or log.written > written.get(_series(log.path.name), math.inf)
            ]
        )

    def _last_written(self, sought: Sequence[Sighting]) -> dict[str, int]:
        """For each series of names that the sought files go into, the latest that was seen."""
        files = self.unchanged | {index: file.log for index, file in self.owners.items()}
        became = {self._counted[index].file: log.path.name for index, log in files.items()}
        written = {}
        for seen in sorted(sought, key=lambda seen: seen.written):
            name = _real_name(seen)
            for later in (became.get(seen, name), f"{name}.1", f"{name}-1"):
                written[_series(later)] = seen.written
        return written

    def _past_half_line(self, part: Unread) -> Unread | None:
        """None if the file has become unreadable."""
        with self._problems.reading(part.log):
            start = part.file.next_record(part.start)
            if start > part.start:
                note(
                    f"{part.log.name} was counted while its last line was half written. That row "
                    "stays as it was read then, and the rest of its line is left out."
                )
            return replace(part, start=start)
        return None

    def _new(self) -> list[Unread]:
        """The files that no log has become, less what they share with those that were counted."""
        files = sorted(self._strangers, key=lambda file: file.log.path)
        self._hand_down_headers(files)
        with_rows = [file.log for file in files if file.has_rows]
        data = set(data_among(with_rows, self._request.spec, self._request.side))
        parts = []
        for file in files:
            with self._problems.reading(file.log):
                if file.log in data and (part := self._uncounted(file)):
                    parts.append(part)
                else:
                    self.idle[file.log] = file.sighting
        # Of several cumulative exports that go on from a counted log, the longest is enough.
        exports = sorted((part for part in parts if part.start), key=lambda p: -p.file.length)
        for rank, part in enumerate(exports):
            with suppress(InputError):
                if any(longer.file.continues(part.file.counted()) for longer in exports[:rank]):
                    parts.remove(part)
                    self.idle[part.file.log] = part.file.sighting
        return parts

    def _hand_down_headers(self, files: Sequence[LogFile]) -> None:
        """A writer whose CSV log is copied and truncated does not know to repeat its header."""
        if not files:
            return
        spec, rotated = self._request.spec, {}
        at_hand = self.unchanged | {index: file.log for index, file in self.owners.items()}
        for index, log in sorted(at_hand.items()):
            rotated[_live_path(log)] = log, self._counted[index].header
        for file in files:
            with suppress(InputError):
                if _live_path(file.log) in rotated and file.format == "csv":
                    log, header = rotated[_live_path(file.log)]
                    paths = paths_of(spec, self._request.side)
                    header = inherited_header(
                        file.log, replace(log, header=header), paths, spec.encoding
                    )
                    file.log = replace(file.log, header=header)

    def _uncounted(self, file: LogFile) -> Unread | None:
        """None if it is a copy."""
        now, part = file.fingerprint, Unread(file, 0)
        for index in self.index.related(now.marks):
            before, other = self._counted[index], self.owners.get(index)
            if index in self.unchanged:
                other = self.open(self.unchanged[index])
            is_telling = before.is_telling if before.length == now.length else now.is_telling
            name = other.sighting.name if other else before.file.name
            is_no_chance = is_telling or name in original_names(now.file.name)
            if other and is_no_chance and other.continues(file.counted()):
                if file.log.stamp not in self._was_idle:
                    note(f"{file.log.name} is a copy of {name}: not counted.")
                return None
            grown = [self.owners[index].counted()] if index in self.owners else []
            for earlier in (*grown, before):
                if earlier.is_telling and earlier.length > part.start and file.continues(earlier):
                    part = Unread(file, earlier.length, extends=index)
        return part if part.start < file.length else None


def _rotated(
    sought: Sequence[Sighting], listed: Sequence[Log], folders: Iterable[Path]
) -> Iterator[Log]:
    """Unlisted files named like those sought: app.csv.1 or app-0301.csv.gz, for app.csv."""
    starts = {start for seen in sought for start in _starts(_real_name(seen))}
    targets = [Path(seen.link_target) for seen in sought if seen.link_target]
    # A link that now points elsewhere may have pointed to app-0302.csv in between.
    for seen in sought:
        if _real_name(seen) != seen.name and Path(seen.link_target).exists():
            starts.add(re.sub(r"(?<=[-_.])\d.*", "", _real_name(seen)))
    lengths, taken = set(map(len, starts)), {log.inode for log in listed}
    parents = {log.path.parent for log in listed} | {path.parent for path in targets}
    for folder in sorted({*parents, *folders}):
        with suppress(OSError, ValueError):
            alike = [
                path
                for path in folder.iterdir()
                if any(path.name[:length] in starts for length in lengths) and path.is_file()
            ]
            for log in find_logs(alike, missing_ok=True):
                if log.inode not in taken:
                    taken.add(log.inode)
                    yield log


def _real_name(seen: Sighting) -> str:
    return Path(seen.link_target).name or seen.name


def _starts(name: str) -> tuple[str, ...]:
    stem = name.partition(".")[0]
    return f"{stem}.", f"{stem}-", f"{stem}_"


def _live_path(log: Log) -> str:
    """app.csv, for app.csv.2.gz and app.csv-20240301."""
    return re.sub(r"([-.]\d+)*(\.gz|\.zst)?$", "", str(log.path))


def _unnumbered(name: str) -> str:
    return re.sub(r"[-_.]?\d+", "", name)


def _series(name: str) -> str:
    """What app.csv.1 and app.csv.2.gz have in common."""
    return re.sub(r"\d+|\.(gz|zst)$", "", name)
