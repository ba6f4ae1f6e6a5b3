"""Finding log files, and reading their bytes."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal
from urllib.parse import unquote

from streamevals.errors import InputError

Format = Literal["csv", "parquet", "json lines", "json"]
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_A_LOG = re.compile(r"\..*|_[^=]*|.*(\.(crc|tmp|lock|state|html|md)|_\$folder\$)|README.*")
_STEP = 1 << 16


class LogMovedError(InputError):
    """The file was renamed, replaced or deleted after it was found. Find the logs again."""


@dataclass(frozen=True)
class Log:
    """A log file, or the lines in bytes `start` to `stop` of its decompressed content."""

    path: Path
    name: str  # as the user knows it
    inode: int
    stored: int  # the file's size when it was found
    partitions: dict[str, str | None] = field(default_factory=dict, compare=False)
    start: int = 0
    stop: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop is None

    def between(self, start: int, stop: int | None = None) -> "Log":
        """Only the lines in this range of `open()`'s stream, which must not split a line.

        For CSV and JSON Lines, compressed or not. The header still comes from the top.
        """
        return replace(self, start=start, stop=stop)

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

    def format(self, encoding: str | None = None) -> Format:
        """What the content is; the file's name plays no part."""
        with self.open() as stream:
            head = stream.read(_STEP)
        if head.startswith(b"PAR1\x15") or head == b"PAR1":
            return "parquet"
        text = head.decode(encoding or "utf-8", "replace").lstrip("\ufeff \t\r\n")
        if re.match(r'\[\s*(\{|\]\s*$)|\{\s*\n|\{[^\n]*[,\[{]\s*\n\s+["{]', text):
            return "json"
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
        try:
            with self.path.open("rb") as file:
                if os.fstat(file.fileno()).st_ino != self.inode:
                    raise FileNotFoundError
                yield file
        except FileNotFoundError:
            raise LogMovedError(f"{self.name} was moved while it was read. Run again.") from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror or error}.") from None


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


def decompressed(file: IO[bytes], offset: int) -> IO[bytes]:
    codec = _codec(file)
    if codec is None:
        file.seek(offset)
        return file
    import pyarrow as pa

    stream: IO[bytes] = pa.CompressedInputStream(file, codec)
    while offset and (skipped := len(stream.read(min(offset, 1 << 22)))):
        offset -= skipped
    return stream


def _codec(file: IO[bytes]) -> str | None:
    head = file.read(4)
    file.seek(0)
    return next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)


def find_logs(arguments: Iterable[str | Path], missing_ok: bool = False) -> list[Log]:
    """The files that names, globs, folders and `-` (stdin) stand for, each once.

    An argument that gives no file is an error, unless `missing_ok`.
    """
    logs: dict[tuple[int, int | Path], Log] = {}
    for argument in dict.fromkeys(map(str, arguments)):
        found = False
        try:
            for path, name in _files(argument):
                try:
                    status = path.stat()
                except FileNotFoundError:  # rotated away since it was listed
                    continue
                log = Log(path.absolute(), name, status.st_ino, status.st_size, _partitions(path))
                logs.setdefault((status.st_dev, status.st_ino or path.resolve()), log)
                found = True
        except OSError as error:
            place = error.filename or argument
            raise InputError(f"{place} cannot be read: {error.strerror}.") from None
        if not (found or missing_ok):
            remote = " Copy remote files here, or pipe them to -." * ("://" in argument)
            raise InputError(f"There is no log at {argument}.{remote}")
    return list(logs.values())


def _files(argument: str) -> Iterator[tuple[Path, str]]:
    path = Path(argument)
    if argument == "-":
        yield _spool(sys.stdin.buffer), "stdin"
    elif path.is_file():
        yield path, argument
    elif path.exists() and not path.is_dir():  # a pipe
        with path.open("rb") as pipe:
            yield _spool(pipe), argument
    else:
        names = [argument] if path.is_dir() else glob.glob(argument, recursive=True)  # noqa: PTH207
        matches = [Path(name) for name in sorted(names)]
        for folder in {parent for match in matches for parent in match.absolute().parents}:
            _refuse_delta(folder)
        for match in matches:
            if match == path or not _NOT_A_LOG.fullmatch(match.name):
                yield from ((file, str(file)) for file in _walk(match))


def _walk(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        _refuse_delta(path)
        for child in sorted(path.iterdir()):
            is_loop = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not (is_loop or _NOT_A_LOG.fullmatch(child.name)):
                yield from _walk(child)


def _refuse_delta(folder: Path) -> None:
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta table, whose files still hold deleted rows. Export it to Parquet "
            "first, or pass its data frame to streamevals.evaluate."
        )


def _partitions(path: Path) -> dict[str, str | None]:
    pairs = (unquote(part).partition("=") for part in path.absolute().parts[:-1] if "=" in part)
    return {key: None if v == "__HIVE_DEFAULT_PARTITION__" else v for key, _, v in pairs}


def _spool(stream: IO[bytes]) -> Path:
    with tempfile.NamedTemporaryFile(prefix="streamevals-", delete=False) as copy:
        path = Path(copy.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return path
