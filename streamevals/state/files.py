"""States on disk, or by the URL of an object."""

import errno
import glob
import os
import stat
from pathlib import Path

from streamevals.state.envelope import MAX_BYTES, check_size
from streamevals.state.in_stores import read_object, write_object
from streamevals.stores import store_path

FilePath = str | os.PathLike[str]


def read_state(path: FilePath) -> bytes:
    if remote := store_path(path):
        return read_object(remote)
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        check_size(size)
        return file.read(size or MAX_BYTES + 1)  # a pipe has no size


def write_atomically(path: FilePath, data: bytes) -> None:
    """After a crash or a full disk, `path` holds either its old content or the new, whole."""
    if remote := store_path(path):
        write_object(remote, data)
        return
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        mode = target.stat().st_mode if target.exists() else None
        if mode is not None and not stat.S_ISREG(mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        with scratch.open("xb") as file:
            if mode is not None:
                scratch.chmod(stat.S_IMODE(mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def remove_scratch_files(target: Path) -> None:
    """Those of writes that were cut short. Only for a process that holds the state's lock."""
    for scratch in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        scratch.unlink(missing_ok=True)
