"""A log known by its bytes and by its rows."""

import json
import math
import os
import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from streamevals.logs import Log, LogSpec
from streamevals.logs.objects import HEAD_BYTES
from streamevals.sources.sketch import RowSketch
from streamevals.tables.spelling import first_step

_HEAD, _TAIL, _CHUNK = 2**15, 2**12, 2**20
_MOST_BYTES_CHECKED_AGAIN = 2**25
_MARK_LENGTH, _LINES_MARKED = 12, 1024
_BITS_THAT_TELL, _DIGITS_THAT_TELL = 64, 10


@dataclass(frozen=True)
class Sighting:
    """A file as it was last seen."""

    name: str = ""
    inode: int = 0
    size: int = 0
    written: int = 0  # in nanoseconds
    path_hash: str = ""
    folder_hash: str = ""
    link_target: str = ""  # its real path, if it was behind a symbolic link
    url: str = ""  # of an object

    @staticmethod
    def of(log: Log) -> "Sighting":
        real = os.path.realpath(log.path)
        path, folder = (_hashed(os.fsencode(each), 8) for each in (real, Path(real).parent))
        target = "" if real == os.path.normpath(log.path) else real
        url = log.name if log.remote else ""
        return Sighting(Path(log.name).name, *log.stamp, path, folder, target, url)

    @property
    def stamp(self) -> tuple[int, int, int]:
        return self.inode, self.size, self.written


@dataclass(frozen=True)
class Fingerprint:
    """What was counted of a log. Format 1 had no `checksum`, and neither it nor a join `rows`."""

    length: int  # of the decompressed content
    ends: str  # a hash of its first 32 KB and its last 4 KB
    checksum: int | None
    # Hashes of its first 1, 2, 3, ... lines, in growing steps, one after another. With no file at
    # hand, they show that one log is the earlier part of another.
    marks: str
    is_telling: bool  # whether it is too varied for another log to start the same by chance
    may_grow: bool = False
    file: Sighting = Sighting()
    header: str = ""  # as in `Log`
    gone: float = 0  # when the file was first missed
    tag: str = ""  # the store's, in place of a `checksum` that would fetch every column
    rows: RowSketch | None = None  # each counted row is in one log's: the last that held it

    def is_start_of(self, other: "Fingerprint") -> bool:
        """Or all of it; as far as that can be told with no file at hand."""
        if self.length == other.length:
            checksums = {self.checksum, other.checksum} - {None}
            return self.ends == other.ends and len(checksums) < 2
        is_marked = bool(self.marks) and other.marks.startswith(self.marks)
        return is_marked and self.length < other.length

    def starts_like(self, other: "Fingerprint") -> bool:
        """Whether its first few lines, beyond a header, are the other's."""
        start = other.marks[: 4 * _MARK_LENGTH]
        return len(start) > _MARK_LENGTH and self.marks.startswith(start)


class MarkIndex:
    """Finds the fingerprints that a log may have to do with, however many there are."""

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._fingerprints = fingerprints
        self._by_marks: dict[str, list[int]] = defaultdict(list)
        for index, fingerprint in enumerate(fingerprints):
            self._by_marks[fingerprint.marks].append(index)
        self._sorted = sorted(self._by_marks)

    def related(self, marks: str) -> list[int]:
        """Those that start alike for as long as the shorter lasts, the longest first."""
        shorter = [marks[:end] for end in range(0, len(marks), _MARK_LENGTH)]
        start, stop = (bisect_left(self._sorted, bound) for bound in (marks, f"{marks}~"))
        alike = shorter + self._sorted[start:stop]
        found = [index for each in alike for index in self._by_marks.get(each, ())]
        return sorted(found, key=lambda index: -self._fingerprints[index].length)


class LogFile:
    """A log file as it is now. With `whole_lines`, a last line that may be cut is left out."""

    def __init__(self, log: Log, spec: LogSpec, whole_lines: bool = False) -> None:
        self.log, self._spec, self._whole_lines = log, spec, whole_lines
        # Equal files in model=a/ and model=b/ hold different rows when sliced by model.
        named = [*spec.by, spec.time, spec.label, spec.pred, spec.cluster]
        named += spec.paths_in_expressions()
        read = filter(None, named if log.partitions else ())
        keys = filter(None, (first_step(name, list(log.partitions)) for name in read))
        self._salt = repr([log.partitions[key] for key, _ in keys]).encode()
        self._checksums = {0: 0}  # by length

    @cached_property
    def sighting(self) -> Sighting:
        return Sighting.of(self.log)

    @cached_property
    def format(self) -> str:
        return self.log.format(self._spec.encoding)

    @cached_property
    def has_lines(self) -> bool:
        """Whether it can be read from the middle."""
        one_byte_line_ends = "a\n".encode(self._spec.encoding or "utf-8").endswith(b"a\n")
        return one_byte_line_ends and self.format in ("csv", "json lines")

    @cached_property
    def _is_compressed(self) -> bool:
        return self.log.is_compressed()

    @cached_property
    def size(self) -> int:
        with self.log.open() as stream:
            if self._is_compressed:
                return sum(map(len, iter(lambda: stream.read(_CHUNK), b"")))
            return stream.seek(0, os.SEEK_END)

    @cached_property
    def length(self) -> int:
        """How much of it can be counted."""
        size = self.size
        if not (self._whole_lines and self.has_lines) or self._is_compressed or self.log.remote:
            return size
        end = self.log.complete_end()
        if end < size and self.format == "json lines" and _are_records(self._read(end, size)):
            return size
        return end

    def _read(self, start: int, stop: int) -> bytes:
        with self.log.open(start) as stream:
            return stream.read(stop - start)

    def _ends(self, length: int) -> str:
        tail = self._read(length - _TAIL, length) if length > _HEAD else b""
        return _hashed(self._salt + self._read(0, min(length, _HEAD)) + tail, 12)

    def _checksum(self, length: int) -> int:
        """A CRC-32, which can go on from an earlier one. Of Parquet, most is never needed."""
        start = max(known for known in self._checksums if known <= length)
        checksum = self._checksums[start]
        if not self.has_lines:
            start = max(start, length - _MOST_BYTES_CHECKED_AGAIN)
        if start < length:
            with self.log.open(start) as stream:
                for offset in range(start, length, _CHUNK):
                    checksum = zlib.crc32(stream.read(min(_CHUNK, length - offset)), checksum)
        self._checksums[length] = checksum
        return checksum

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """With no `rows`, and no `checksum` yet; see `counted`."""
        ends = self._ends(self.length)
        if not self.has_lines:
            return Fingerprint(self.length, ends, None, ends, True, False, self.sighting)
        lines = self._first_lines()
        records = lines[1:] if self.format == "csv" else lines
        digits = sum(map(b"".join(list(dict.fromkeys(records))[:32]).count, b"0123456789"))
        is_telling = digits >= _DIGITS_THAT_TELL or self.length > _CHUNK or is_varied(records)
        is_piped = self.log.path.name != self.sighting.name
        marks, may_grow = (
            self._marks(lines),
            not (self._is_compressed or is_piped or self.log.remote),
        )
        return Fingerprint(self.length, ends, None, marks, is_telling, may_grow, self.sighting)

    def counted(self, rows: RowSketch | None = None) -> Fingerprint:
        remote = self.log.remote
        if remote and self.format == "parquet" and remote.size > HEAD_BYTES and remote.tag:
            return replace(self.fingerprint, tag=remote.tag, rows=rows)
        checksum = self._checksum(self.length)
        return replace(self.fingerprint, checksum=checksum, header=self.log.header, rows=rows)

    def _first_lines(self) -> list[bytes]:
        lines = self._read(0, min(self.length, _CHUNK)).splitlines()
        if self.length > _CHUNK:
            lines.pop()  # which is cut
        return lines[:_LINES_MARKED]

    def _marks(self, lines: list[bytes]) -> str:
        marks, hashed, count = [], 0, 1
        running = blake2b(self._salt, digest_size=_MARK_LENGTH // 2)
        while count <= len(lines):
            running.update(b"\n".join([*lines[hashed:count], b""]))
            marks.append(running.hexdigest())
            hashed, count = count, count + 1 + count // 16 * 4
        return "".join(marks)

    @property
    def has_rows(self) -> bool:
        has_header = self.has_lines and self.format == "csv" and not self.log.header
        return len(self.fingerprint.marks) > has_header * _MARK_LENGTH or self.length > _CHUNK

    def continues(self, earlier: Fingerprint) -> bool:
        """Whether it starts with all of `earlier`, and has at most gained lines."""
        has_grown = self.size > earlier.length
        if self.size < earlier.length or (has_grown and not self.has_lines):
            return False
        if self._ends(earlier.length) != earlier.ends:
            return False
        if earlier.tag:  # with another tag, only its rows can tell
            return self.log.remote is not None and self.log.remote.tag == earlier.tag
        if earlier.checksum is None:
            return True
        is_same_file = self.sighting.path_hash == earlier.file.path_hash
        is_same_file &= self.log.inode == earlier.file.inode and not self.log.remote
        if is_same_file and has_grown and earlier.length > _MOST_BYTES_CHECKED_AGAIN:
            self._checksums[earlier.length] = earlier.checksum  # too dear for every poll
        return self._checksum(earlier.length) == earlier.checksum

    def is_intact(self) -> bool:
        """Whether the file still holds what was seen of it."""
        if self.log.remote:  # or reading it would have failed
            return True
        with self.log.open_stored():
            status = self.log.path.stat()
        if (status.st_ino, status.st_size, status.st_mtime_ns) == self.log.stamp:
            return True
        return LogFile(self.log, self._spec).continues(self.fingerprint)

    def next_record(self, counted: int) -> int:
        """Where to go on: after the rest of the line, if it was counted before it was whole."""
        joint = self._read(counted - 1, counted + 1) if 0 < counted < self.length else b"\n"
        if b"\n" in joint or b"\r" in joint or joint in (b"}{", b"} "):
            return counted
        line, *_ = self._read(counted, min(counted + _CHUNK, self.length)).splitlines(True) or [b""]
        return counted + len(line)

    def between(self, start: int, stop: int) -> Log:
        return self.log.between(start, stop) if self.has_lines else self.log


def is_varied(lines: Sequence[bytes]) -> bool:
    """Whether these lines would hardly come in this order again by chance."""
    bits = sum(count * math.log2(len(lines) / count) for count in Counter(lines).values())
    return bits >= _BITS_THAT_TELL


def _are_records(line: bytes) -> bool:
    """Whether it is one or more whole JSON objects."""
    text, decoder, end = (
        line.decode(errors="replace").lstrip("\ufeff").strip(),
        json.JSONDecoder(),
        0,
    )
    try:
        while (end := text.find("{", end)) >= 0:
            _, end = decoder.raw_decode(text, end)
    except (ValueError, RecursionError):
        return False
    return text.startswith("{") and text.endswith("}")


def _hashed(data: bytes, size: int) -> str:
    return blake2b(data, digest_size=size).hexdigest()
