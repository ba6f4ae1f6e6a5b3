"""States in object stores. pyarrow.fs has no lock and no conditional write, so a save checks."""

import os
from contextlib import suppress

from streamevals.errors import StateError
from streamevals.state.envelope import check_size
from streamevals.stores import StorePath

_Version = tuple[int, bytes]  # a state's size, and the checksum that it ends with
_NONE: _Version = 0, b""
# What this process last read or wrote there; and what it tried to write since, which may have
# arrived with no answer.
_known: dict[StorePath, set[_Version]] = {}


def read_object(path: StorePath) -> bytes:
    _known[path] = {_NONE}
    with path.open() as file:
        check_size(file.size())
        data = bytes(file.read())
    _known[path] = {_version(data)}
    return data


def refuse_if_changed(path: StorePath) -> None:
    if path not in _known:
        return
    with suppress(FileNotFoundError), path.open() as file:
        size = file.size()
        if size and (size, file.read_at(4, max(size - 4, 0))) not in _known[path]:
            raise StateError(
                f"{path} was written by another process since it was read, and is left as it is. "
                "Start again from it, or save under another name"
            )


def write_object(path: StorePath, data: bytes) -> None:
    """By way of a copy, since Arrow commits whatever an interrupted stream was given."""
    scratch = path.parent / f".{path.name}.{os.urandom(4).hex()}.tmp"
    with path.asking() as store:
        try:
            with store.open_output_stream(scratch.inner, compression=None) as stream:
                stream.write(data)
            refuse_if_changed(path)
            _known.get(path, set()).add(_version(data))
            store.copy_file(scratch.inner, path.inner)
            _known[path] = {_version(data)}
        finally:
            with suppress(OSError):
                store.delete_file(scratch.inner)


def _version(data: bytes) -> _Version:
    return len(data), data[-4:]
