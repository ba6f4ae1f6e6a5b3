"""A log file, and reading its bytes."""

import io
import os
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol

from streamevals.errors import InputError
from streamevals.logs.objects import ObjectReader, StoredObject

if TYPE_CHECKING:
    from streamevals.logs.formats.block import ParseJob

FileFormat = Literal["csv", "parquet", "json lines", "json"]
# pzstd starts with a frame that other readers skip.
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}
# What Kubernetes, or `kubectl logs --timestamps`, puts before each line that a container prints.
CONTAINER_PREFIX = (
    r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+][\d:]+) ((?P<stream>std(out|err)) (?P<tag>[FP]) )?"
)
_STEP = 1 << 16
_REQUESTS_AT_ONCE = 16
_HOLE = bytes(4)  # more NULs than any encoding starts with


class LogMovedError(InputError):
    """The file was renamed, replaced or deleted after it was found. Find the logs again."""


class Reader(Protocol):
    def __call__(self, paths: Sequence[str], encoding: str | None) -> Iterator["ParseJob"]:
        """What a format's `jobs` gives."""


@dataclass(frozen=True)
class Log:
    """A log file, or the lines in bytes `start` to `stop` of its decompressed content."""

    path: Path
    name: str  # as the user knows it
    inode: int
    stored: int  # the file's size when it was found
    written: int = 0  # and its modification time, in nanoseconds
    partitions: dict[str, str | None] = field(default_factory=dict, compare=False)
    start: int = 0
    stop: int | None = None
    header: str = field(default="", compare=False)  # for CSV that lost its own to a truncation
    content: bytes | None = field(default=None, compare=False, repr=False)  # see `preloaded`
    # Where the bytes are, if not in a local file. `path` then only tells logs and folders apart.
    remote: StoredObject | None = field(default=None, compare=False, repr=False)
    # Of rows that are no file's bytes: a table's, a query's or a topic's. `stored` is an estimate.
    reader: Reader | None = field(default=None, compare=False, repr=False)

    @property
    def stamp(self) -> tuple[int, int, int]:
        """What changes when a file is written to, and not when it is renamed."""
        return self.inode, self.stored, self.written

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop is None

    def between(self, start: int, stop: int | None = None) -> "Log":
        """Only the lines in this range of `open()`'s stream, which must not split a line.

        For CSV and JSON Lines, compressed or not. The header still comes from the top.
        """
        return replace(self, start=start, stop=stop)

    def preloaded(self) -> "Log":
        """A small file with its bytes at hand, since opening it costs more than parsing it."""
        if self.stored > _STEP or self.content is not None:
            return self
        with self.open_stored() as file:
            return replace(self, content=file.read())

    def is_compressed(self) -> bool:
        with self.open_stored() as file:
            return _codec(file) is not None

    def complete_end(self) -> int:
        """The offset just after the last line end of an appendable log, as it is now."""
        with self.open_stored() as file:
            for stop in range(file.seek(0, os.SEEK_END), 0, -_STEP):
                start = file.seek(max(stop - _STEP, 0))
                if end := last_line_end(file.read(stop - start)):
                    return start + end
        return 0

    def format(self, encoding: str | None = None) -> FileFormat:
        """What the content is; the file's name plays no part."""
        with self.open() as stream:
            head = stream.read(_STEP)
        if head.startswith(b"PAR1\x15") or head == b"PAR1":
            return "parquet"
        text = head.decode(encoding or "utf-8", "replace").lstrip("\ufeff \t\r\n")
        if re.match(r'\[\s*(\{|\]\s*$)|\{\s*\n|\{[^\n]*[,\[{]\s*\n\s+["{]', text):
            return "json"
        if re.match(rf"{CONTAINER_PREFIX}(?(tag)|\{{)", text):
            return "json lines"
        # A rotated log may begin with the end of a line, or with a banner.
        return "json lines" if re.match(r'\{\s*["}]|(.*\n){1,5}\{\s*".*\}\r?\n', text) else "csv"

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[IO[bytes]]:
        """The decompressed content from `offset` on, whatever `start` and `stop` are."""
        with self.open_stored() as file:
            yield decompressed(file, offset)

    @contextmanager
    def open_stored(self) -> Iterator[IO[bytes]]:
        """The file as it is stored. A failure to read it becomes an error that names it."""
        with self._naming_faults():
            if self.content is not None:
                yield io.BytesIO(self.content)
            elif self.remote:
                yield io.BufferedReader(ObjectReader(self.remote))
            else:
                with io.BufferedReader(io.FileIO(self.path)) as file:
                    if os.fstat(file.fileno()).st_ino != self.inode:
                        raise FileNotFoundError
                    has_hole = file.peek(4).startswith(_HOLE)
                    yield io.BufferedReader(_AfterHole(file)) if has_hole else file

    @contextmanager
    def open_in_arrow(self) -> Iterator[Any]:
        """Likewise, as a file that Arrow reads with no help from Python."""
        import pyarrow as pa

        with replace(self, content=None).open_stored():
            if not self.remote:
                opened = pa.OSFile(str(self.path))
            elif len(head := self.remote.head()) == self.stored:
                opened = pa.BufferReader(head)
            else:
                opened = self.remote.open()
            with opened as file:
                yield file

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise LogMovedError(f"{self.name} was moved while it was read. Run again.") from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror or error}.") from None


def fetched_ahead(logs: Iterable[Log]) -> Iterator[Log]:
    """The logs, while the starts of the next few objects are fetched, to wait for all at once."""
    pool, pending = ThreadPoolExecutor(_REQUESTS_AT_ONCE), deque[tuple[Log, Any]]()

    def next_log() -> Log:
        log, fetch = pending.popleft()
        if fetch:
            fetch.exception()  # a failure is left for the reader to meet
        return log

    try:
        for log in logs:
            pending.append((log, log.remote and pool.submit(log.remote.head)))
            if len(pending) > _REQUESTS_AT_ONCE:
                yield next_log()
        while pending:
            yield next_log()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _AfterHole(io.RawIOBase):
    """A file less the NULs that it starts with when it is truncated under `app > log`."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        def is_text(offset: int) -> bool:
            file.seek(offset)
            return file.read(1) != b"\0"

        self._file = file
        self._hole = bisect_left(range(file.seek(0, os.SEEK_END)), True, key=is_text)
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_SET:
            offset += self._hole
        return self._file.seek(offset, whence) - self._hole

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


def decompressed(file: IO[bytes], offset: int) -> IO[bytes]:
    codec = _codec(file)
    if codec is None:
        file.seek(offset)
        return file
    import pyarrow as pa

    stream = io.BufferedReader(pa.CompressedInputStream(file, codec), _STEP)
    if stream.peek().startswith(_HOLE):
        while nuls := len(head := stream.peek()) - len(head.lstrip(b"\0")):
            stream.read(nuls)
    while offset and (skipped := len(stream.read(min(offset, 1 << 22)))):
        offset -= skipped
    return stream


def _codec(file: IO[bytes]) -> str | None:
    head = file.read(4)
    file.seek(0)
    return next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
