"""The files that names, globs and folders stand for, less those that are not live data."""

import atexit
import glob
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.objects import StoredObject
from streamevals.stores import Place, StorePath, store_path

_SECONDS_OF_DOUBT = 3
_SCRATCH_FOLDER = re.compile(r"\.(?!\.?$).*|_[^=]*|[^=]*\.tmp")
_NOT_A_LOG = re.compile(
    r"\..*|_[^=]*|README.*|(metadata|manifest|schema)\.json"
    r"|.*(\.(crc|tmp|lock|state|html|md|_COPYING_)|_\$folder\$)"
)


def find_logs(arguments: Iterable[str | Path], missing_ok: bool = False) -> list[Log]:
    """The files that names, globs, folders, URLs and `-` (stdin) stand for, each once.

    An argument that gives no file is an error, unless `missing_ok`.
    """
    logs: dict[tuple[int, int | Path], Log] = {}
    finder = _Finder()
    for argument in dict.fromkeys(map(str, arguments)):
        try:
            found = list(finder.find(argument))
        except OSError as error:
            place = error.filename or argument
            raise InputError(f"{place} cannot be read: {error.strerror}.") from None
        if not (found or missing_ok):
            raise InputError(f"There is no log at {argument}.")
        for device, log in found:
            logs.setdefault((device, log.inode or log.path.resolve()), log)
    return list(logs.values())


@dataclass(frozen=True)
class _Folder:
    path: Place
    partitions: dict[str, str | None]
    committed: frozenset[str] | None  # in the output of a Spark stream, the names that count


class _Finder:
    """Gives logs with their devices. Paths stay text, since there may be very many."""

    def __init__(self) -> None:
        self._folders: dict[Place | str, _Folder] = {}

    def find(self, argument: str) -> Iterator[tuple[int, Log]]:
        path = Path(argument)
        if remote := store_path(argument):
            yield from self._objects(remote)
        elif argument == "-":
            yield _spooled(sys.stdin.buffer, "stdin")
        elif path.is_dir():
            yield from self._walk(path)
        elif path.is_file():
            yield from self._entry(argument, is_named=True)
        elif path.exists():  # a pipe
            with path.open("rb") as pipe:
                yield _spooled(pipe, argument)
        else:
            spelled_out = set(path.parts)
            for match in sorted(glob.glob(argument, recursive=True)):  # noqa: PTH207
                *folders, _ = match.replace(os.sep, "/").split("/")
                if not any(_SCRATCH_FOLDER.fullmatch(f) for f in folders if f not in spelled_out):
                    yield from self._entry(match)

    def _walk(self, folder: Path) -> Iterator[tuple[int, Log]]:
        self._folder(folder.absolute())
        for child in sorted(folder.iterdir(), key=str):
            yield from self._entry(str(child))

    def _entry(self, name: str, is_named: bool = False) -> Iterator[tuple[int, Log]]:
        parent, base = os.path.split(name)
        if _SCRATCH_FOLDER.fullmatch(base) and not is_named:
            return
        try:
            status = os.stat(name)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):  # rotated away since it was listed
            return
        if stat.S_ISDIR(status.st_mode):
            path = Path(name)
            is_loop = path.is_symlink() and Path(parent).resolve().is_relative_to(path.resolve())
            if not is_loop:
                yield from self._walk(path)
        elif stat.S_ISREG(status.st_mode):
            if parent not in self._folders:
                self._folders[parent] = self._folder(Path(parent).absolute())
            folder = self._folders[parent]
            is_live = folder.committed is None or base in folder.committed
            if is_live and (is_named or not _NOT_A_LOG.fullmatch(base)):
                seen = status.st_ino, status.st_size, status.st_mtime_ns
                yield (
                    status.st_dev,
                    Log(cast(Path, folder.path) / base, name, *seen, folder.partitions),
                )

    def _objects(self, pattern: StorePath) -> Iterator[tuple[int, Log]]:
        began, (top, found) = time.time(), list_objects(pattern)
        is_listed = {folder for path in found for folder in _above(path)}

        def is_dir(folder: Any) -> bool:
            if pattern not in found and top in _above(folder):
                return folder in is_listed
            with suppress(OSError):  # the keys may be good for one prefix only
                return bool(folder.is_dir())
            return False

        spelled_out, steps = pattern.key.split("/"), _steps(pattern, top)
        for path, info in found.items():
            *folders, base = below = _steps(path, top)
            if path != pattern and (
                not _matches(below, steps)
                or _NOT_A_LOG.fullmatch(base)
                or any(_SCRATCH_FOLDER.fullmatch(f) for f in folders if f not in spelled_out)
            ):
                continue
            folder = self._folder(path.parent, is_dir)
            if folder.committed is None or base in folder.committed:
                yield -1, object_log(path, info, folder.partitions, began)

    def _folder(self, path: Place, is_dir: Callable[[Any], bool] = Path.is_dir) -> _Folder:
        if path not in self._folders:
            is_root = path == path.parent
            above = _Folder(path, {}, None) if is_root else self._folder(path.parent, is_dir)
            _refuse_table(path, is_dir)
            key, is_partition, value = unquote(path.name).partition("=")
            partitions = dict(above.partitions)
            if is_partition:
                partitions[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            sink = path / "_spark_metadata"
            committed = _committed(sink) if is_dir(sink) else above.committed
            self._folders[path] = _Folder(path, partitions, committed)
        return self._folders[path]


def list_objects(pattern: StorePath) -> tuple[StorePath, dict[StorePath, Any]]:
    """The folder that an object, a prefix or a glob is in, and all that it may stand for."""
    info = pattern.info()
    # Some tools mark a folder with an empty object of its name.
    if info.is_file and (info.size or not _has_objects_below(pattern)):
        return pattern.parent, {pattern: info}
    top = pattern
    while info.type.name == "NotFound" and re.search(r"[*?[]", top.key):
        top = top.parent
    found = sorted(top.listing(recursive=True).items(), key=lambda item: item[0].key)
    return top, {path: info for path, info in found if info.is_file}


def _has_objects_below(path: StorePath) -> bool:
    with suppress(OSError):  # as where a store has real folders
        return bool(path.listing(recursive=False))
    return False


def objects_matching(pattern: StorePath) -> list[StorePath]:
    top, found = list_objects(pattern)
    steps = _steps(pattern, top)
    return [
        path
        for path in found
        if path == pattern
        or (steps and _matches(_steps(path, top), steps) and not path.name.startswith("."))
    ]


def object_log(
    path: StorePath, info: Any, partitions: dict[str, str | None], listed_at: float
) -> Log:
    # A store tells time in seconds, so a young object may yet be replaced with no sign of it.
    # It gets a stamp that it will not keep, and is then opened once more.
    is_young = info.mtime_ns > (listed_at - _SECONDS_OF_DOUBT) * 1e9
    written = info.mtime_ns + 1 if is_young else info.mtime_ns
    inode = int.from_bytes(blake2b(str(path).encode(), digest_size=7).digest())
    remote = StoredObject(path, info.size)
    return Log(Path(f"/{path}"), str(path), inode, info.size, written, partitions, remote=remote)


def _above(path: StorePath) -> Iterator[StorePath]:
    while path.key:
        yield (path := path.parent)


def _steps(path: StorePath, top: StorePath) -> list[str]:
    return [step for step in path.key.removeprefix(top.key).split("/") if step]


def _matches(names: Sequence[str], steps: Sequence[str]) -> bool:
    """Whether a glob's steps lead to this file, or to a folder above it."""
    if not steps:
        return True
    if steps[0] == "**":
        return any(_matches(names[skip:], steps[1:]) for skip in range(len(names)))
    return bool(names) and fnmatchcase(names[0], steps[0]) and _matches(names[1:], steps[1:])


def table_kind(folder: Place, is_dir: Callable[[Any], bool]) -> str | None:
    """Which kind of lake table this is the root of."""
    if is_dir(folder / "_delta_log"):
        return "Delta"
    if is_dir(folder / ".hoodie"):
        return "Hudi"
    if is_dir(metadata := folder / "metadata"):
        with suppress(PermissionError):
            if any(".metadata.json" in file.name for file in metadata.iterdir()):
                return "Iceberg"
    return None


def _refuse_table(folder: Place, is_dir: Callable[[Any], bool]) -> None:
    kind = table_kind(folder, is_dir)
    if kind in (None, "Iceberg"):  # whose own files are all in these two folders
        is_part = folder.name in ("data", "metadata")
        folder = folder.parent
        kind = table_kind(folder, is_dir) if is_part else None
    if kind == "Hudi":
        raise InputError(
            f"{folder} is a Hudi table, whose files still hold deleted rows. Export it to Parquet "
            "first, or pass its data frame to streamevals.evaluate."
        )
    if kind:
        raise InputError(
            f"{folder} is a{'n' * (kind == 'Iceberg')} {kind} table, whose files still hold "
            "deleted rows. Name the table's own folder, as an argument by itself."
        )


def _committed(sink: Place) -> frozenset[str]:
    """Spark lists each batch's files under its number; `N.compact` lists all up to batch N."""
    names = set()
    batches = [path for path in sink.iterdir() if Path(path.name).stem.isdecimal()]
    for batch in sorted(batches, key=lambda path: -int(Path(path.name).stem)):
        try:
            for entry in map(json.loads, batch.read_bytes().splitlines()[1:]):
                names.add(unquote(entry["path"].rpartition("/")[2]))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{batch} does not say which files Spark committed. Export the folder with Spark."
            ) from None
        if batch.name.endswith(".compact"):
            break
    return frozenset(names)


def _spooled(stream: IO[bytes], name: str) -> tuple[int, Log]:
    with tempfile.NamedTemporaryFile(prefix="streamevals-", delete=False) as copy:
        path = Path(copy.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    status = path.stat()
    return status.st_dev, Log(path, name, status.st_ino, status.st_size, status.st_mtime_ns)
