"""A log known by its content: hashes of its start and end, and the length that was counted."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from streamevals.logs import Log, LogSpec

_HEAD, _TAIL = 2**15, 2**12
_MARK_BYTES = 6


@dataclass(frozen=True)
class Source:
    name: str  # for messages, and to notice a rewritten file
    inode: int  # likewise; 0 once the file has gone
    length: int  # of the decompressed content that was counted
    digest: str  # of the start and the end of that content
    # Hashes of its first 1, 2, 3, ... lines, in growing steps. With no file at hand, they show
    # that one log is the earlier part of another.
    marks: tuple[str, ...]
    packed: str = ""  # a compressed file's digest as stored, which spares opening it again

    def overlaps(self, other: "Source") -> bool:
        if self.length == other.length:
            return self.digest == other.digest
        shorter, longer = sorted((self, other), key=lambda source: source.length)
        return shorter.marks == longer.marks[: len(shorter.marks)]


class Content:
    """A log file as it is now. With `whole_lines`, a last line with no line end is left out."""

    def __init__(self, log: Log, spec: LogSpec, whole_lines: bool) -> None:
        self.log, self._whole_lines, self._encoding = log, whole_lines, spec.encoding
        # Equal files in model=a/ and model=b/ hold different rows when sliced by model.
        self._salt = repr([log.partitions[name] for name in spec.by if name in log.partitions])
        self._is_compressed = log.is_compressed()

    @cached_property
    def _format(self) -> str:
        return self.log.format(self._encoding)

    @property
    def has_lines(self) -> bool:
        """Whether it can be read from the middle."""
        one_byte_line_ends = "a\n".encode(self._encoding or "utf-8").endswith(b"a\n")
        return one_byte_line_ends and self._format in ("csv", "json lines")

    @cached_property
    def length(self) -> int:
        if self._is_compressed:
            with self.log.open() as stream:
                return sum(map(len, iter(lambda: stream.read(2**22), b"")))
        return self.log.complete_end() if self._whole_lines and self.has_lines else self.log.stored

    def _read(self, start: int, stop: int) -> bytes:
        with self.log.open(start) as stream:
            return stream.read(stop - start)

    @cached_property
    def _head(self) -> bytes:
        return self._read(0, min(self.length, _HEAD))

    def _hash(self, *parts: bytes) -> str:
        return blake2b(b"".join([self._salt.encode(), *parts]), digest_size=12).hexdigest()

    def _digest(self, length: int) -> str:
        tail = self._read(length - _TAIL, length) if length > _HEAD else b""
        return self._hash(self._head[:length], tail)

    @cached_property
    def packed(self) -> str:
        if not self._is_compressed:
            return ""
        with self.log.open_stored() as file:
            head = file.read(_TAIL)
            file.seek(max(self.log.stored - _TAIL, 0))
            return self._hash(head, file.read(_TAIL), b"%d" % self.log.stored)

    @cached_property
    def source(self) -> Source:
        digest = self._digest(self.length)
        marks = tuple(self._marks()) if self.has_lines else (digest,)
        inode = 0 if self.log.name == "stdin" else self.log.inode
        return Source(Path(self.log.name).name, inode, self.length, digest, marks, self.packed)

    def _marks(self) -> Iterator[str]:
        lines, hashed, count = self._head.splitlines(), 0, 1
        running = blake2b(self._salt.encode(), digest_size=_MARK_BYTES)
        while count <= len(lines):
            running.update(b"\n".join([*lines[hashed:count], b""]))
            yield running.hexdigest()
            hashed, count = count, count + 1 + count // 16 * 4

    @property
    def has_rows(self) -> bool:
        return len(self.source.marks) > (self.has_lines and self._format == "csv") or (
            self.length > _HEAD
        )

    def continues(self, source: Source) -> bool:
        """Whether it starts with all that was counted, and has at most gained lines."""
        if self.length == source.length:
            return self.source.digest == source.digest
        if self.length < source.length or not self.has_lines:
            return False
        joint = self._read(source.length - 1, source.length + 1)
        return (b"\n" in joint or b"\r" in joint) and self._digest(source.length) == source.digest

    def after(self, counted: int) -> Log:
        """The log narrowed to what is not yet counted, and to what `source` describes."""
        return self.log.between(counted, self.length) if self.has_lines else self.log


class Index:
    """Finds the sources that a log may have to do with, however many there are."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources, self._indexed = sources, 0
        self._by_last_mark: dict[str, list[int]] = defaultdict(list)
        self._by_any_mark: dict[str, list[int]] = defaultdict(list)
        self.catch_up()

    def catch_up(self) -> None:
        """Take in the sources appended to the list since."""
        for place, source in enumerate(self._sources[self._indexed :], self._indexed):
            self._by_last_mark[source.marks[-1]].append(place)
            for mark in source.marks:
                self._by_any_mark[mark].append(place)
        self._indexed = len(self._sources)

    def related(self, source: Source) -> Iterator[int]:
        """The places of those that start as it does, for as long as the shorter lasts."""
        yield from self._by_any_mark.get(source.marks[-1], ())
        for mark in reversed(source.marks[:-1]):
            yield from self._by_last_mark.get(mark, ())
