"""The files that names, globs and folders stand for, less those that are not live data."""

import atexit
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import blake2b
from pathlib import Path
from posixpath import basename, join
from typing import IO, Any, cast
from urllib.parse import unquote

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.objects import StoredObject
from streamevals.stores import AnyPath, StorePath, store_path

_SECONDS_OF_DOUBT = 3
WILDCARD, _STEP = re.compile(r"[*?[]"), re.compile(r"[^/]*/+|[^/]+")
_HIDDEN, _SCRATCH = re.compile(r"\..*"), re.compile(r"\..*|_[^=]*|[^=]*\.tmp")
_NOT_A_LOG = re.compile(
    r"\..*|_[^=]*|README.*|(metadata|manifest|schema)\.json"
    r"|.*(\.(crc|tmp|lock|state|html|md|_COPYING_)|_\$folder\$)"
)


def find_logs(arguments: Iterable[str | Path], missing_ok: bool = False) -> list[Log]:
    """The files that names, globs, folders, URLs and `-` (stdin) stand for, each once.

    An argument that gives no file is an error, unless `missing_ok`.
    """
    logs: dict[tuple[int, int | Path], Log] = {}
    folders: dict[AnyPath | str, _Folder] = {}
    for argument in dict.fromkeys(map(str, arguments)):
        try:
            found = list(_logs_at(argument, folders))
        except OSError as error:
            name = error.filename or argument
            raise InputError(f"{name} cannot be read: {error.strerror}.") from None
        if not (found or missing_ok):
            raise InputError(f"There is no log at {argument}.")
        for device, log in found:
            logs.setdefault((device, log.inode or log.path.resolve()), log)
    return list(logs.values())


def names_matching(argument: str) -> Iterator[str]:
    """All that a name or a glob leads to, but for hidden names. Folders end in a slash."""
    return _search(_tree_of(argument), argument, _HIDDEN)


@dataclass(frozen=True)
class _Folder:
    path: AnyPath
    partitions: dict[str, str | None]
    committed: frozenset[str] | None  # in the output of a Spark stream, the names that count


class _Disk:
    """Paths stay text, since there may be very many. Those of folders end in a slash."""

    def path_of(self, name: str) -> Path:
        return Path(name).absolute()

    def look_up(self, name: str) -> str | None:
        return join(name, "") if Path(name).is_dir() else name if Path(name).exists() else None

    def children(self, folder: str) -> Iterator[str]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder or ".") as found:
            for child in found:
                if not child.is_symlink():
                    yield child.name + "/" * child.is_dir()
                elif not Path(child).is_dir():
                    yield child.name
                elif not Path(folder).resolve().is_relative_to(Path(child).resolve()):  # a loop
                    yield f"{child.name}/"

    def logs(self, name: str, folder: _Folder) -> Iterator[tuple[int, Log]]:
        with suppress(FileNotFoundError, NotADirectoryError):  # rotated away since it was listed
            status = os.stat(name)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode):
                path = cast(Path, folder.path) / basename(name)
                seen = status.st_ino, status.st_size, status.st_mtime_ns
                yield status.st_dev, Log(path, name, *seen, folder.partitions)


class _Bucket:
    """Likewise for URLs. The first folder that is opened is listed to the bottom, at one go."""

    def __init__(self, root: StorePath) -> None:
        self._root, self._began = root, time.time()
        self._children: dict[str, set[str]] = defaultdict(set)
        self._infos: dict[str, Any] = {}
        self._listed: tuple[str, ...] = ()

    def path_of(self, name: str) -> StorePath:
        return self._root / name[len(str(self._root)) :]

    def look_up(self, name: str) -> str | None:
        path, folder = self.path_of(name), join(name, "")
        if name.startswith(self._listed) or not path.key:
            return folder if self._children.get(folder) or not path.key else None
        info = self._infos[name] = path.info()
        if info.is_file and name != folder and (info.size or not path.has_objects_below()):
            return name
        return None if info.type.name == "NotFound" else folder

    def children(self, folder: str) -> set[str]:
        if not folder.startswith(self._listed):
            self._listed += (folder,)
            for path, info in (top := self.path_of(folder)).listing(recursive=True).items():
                inner = path.key.removeprefix(f"{top.key}/")
                self._infos[name := folder + inner + "/" * (not info.is_file)] = info
                for step in _STEP.finditer(name, len(folder)):
                    self._children[name[: step.start()]].add(step[0])
        return self._children[folder]

    def logs(self, name: str, folder: _Folder) -> Iterator[tuple[int, Log]]:
        info = self._infos[name]
        if info.size or not self._children.get(f"{name}/"):  # or it only marks that folder
            yield -1, object_log(self.path_of(name), info, folder.partitions, self._began)


def _tree_of(argument: str) -> _Disk | _Bucket:
    return _Bucket(replace(remote, key="")) if (remote := store_path(argument)) else _Disk()


def _search(tree: _Disk | _Bucket, argument: str, left_out: re.Pattern[str]) -> Iterator[str]:
    """The files and folders at or below a name, or a glob's matches; some more than once."""

    def below(folder: str, steps: Sequence[str]) -> Iterator[str]:
        step, *rest = steps or ["**"]
        wanted, children = step.rstrip("/"), []
        if rest and not WILDCARD.search(step):
            yield from below(folder + step, rest)
            return
        if wanted == "**":
            yield from below(folder, rest) if rest else [folder]
        # A glob passes over a closed folder on disk, as in a shell.
        with suppress(PermissionError) if steps and isinstance(tree, _Disk) else nullcontext():
            children = list(tree.children(folder))
        matches = {step, f"{wanted}/"}.intersection(children)  # a name that exists is no glob
        for child in children if wanted == "**" or not matches else ():
            is_left_out = left_out.fullmatch(name := child.rstrip("/")) and step[0] != "."
            if fnmatchcase(name, wanted) and not is_left_out:
                matches.add(child)
        for child in matches:
            if child.endswith("/"):
                yield from below(folder + child, steps if wanted == "**" else rest)
            elif step == wanted or (wanted == "**" and not rest):
                yield folder + child

    if found := tree.look_up(argument):
        yield from below(found, []) if found.endswith("/") else [found]
    elif WILDCARD.search(argument):
        yield from below("", _STEP.findall(argument.replace(os.sep, "/")))


def _logs_at(argument: str, folders: dict[AnyPath | str, _Folder]) -> Iterator[tuple[int, Log]]:
    """With their devices. `folders` keeps what has been learned of each."""
    path, tree = Path(argument), _tree_of(argument)
    if argument == "-":
        yield _spooled(sys.stdin.buffer, "stdin")
        return
    if isinstance(tree, _Disk) and path.exists() and not (path.is_dir() or path.is_file()):
        with path.open("rb") as pipe:
            yield _spooled(pipe, argument)
        return

    def is_dir(folder: AnyPath) -> bool:
        with suppress(OSError):  # the keys may be good for one prefix only
            return (tree.look_up(str(folder)) or "").endswith("/")
        return False

    for name in sorted(_search(tree, argument, _SCRATCH), key=lambda name: name.split("/")):
        parent, base = os.path.split(name)
        if parent not in folders:
            folders[parent] = _folder(tree.path_of(parent), is_dir, folders)
        folder = folders[parent]
        is_live = folder.committed is None or base in folder.committed
        if base and is_live and (name == argument or not _NOT_A_LOG.fullmatch(base)):
            yield from tree.logs(name, folder)


def _folder(path: AnyPath, is_dir: Callable[[Any], bool], known: dict[Any, _Folder]) -> _Folder:
    if path not in known:
        is_root = path == path.parent
        above = _Folder(path, {}, None) if is_root else _folder(path.parent, is_dir, known)
        _refuse_table(path, is_dir)
        key, is_partition, value = unquote(path.name).partition("=")
        partitions = dict(above.partitions)
        if is_partition:
            partitions[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
        sink = path / "_spark_metadata"
        committed = _committed(sink) if is_dir(sink) else above.committed
        known[path] = _Folder(path, partitions, committed)
    return known[path]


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


def table_kind(folder: AnyPath, is_dir: Callable[[Any], bool]) -> str | None:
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


def _refuse_table(folder: AnyPath, is_dir: Callable[[Any], bool]) -> None:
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


def _committed(sink: AnyPath) -> frozenset[str]:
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
