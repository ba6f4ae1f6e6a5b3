"""Making sure that a state may be written, before the work is done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamevals.errors import InputError, StateError
from streamevals.replay.run import Run
from streamevals.sources.problems import named
from streamevals.state.envelope import MAGIC
from streamevals.state.files import FilePath, read_state, remove_scratch_files
from streamevals.state.in_stores import refuse_if_changed
from streamevals.stores import StorePath, store_path


@contextmanager
def writing_state(path: FilePath | None, follows: bool = False) -> Iterator[None]:
    """Holds the state's lock. Only a process that `follows` it leaves a lock file behind."""
    if path is None:
        yield
        return
    if remote := store_path(path):  # which has no lock: a save checks that it is unchanged
        _refuse_other_object(remote)
        yield
        return
    _refuse_other_file(Path(path))
    target = Path(os.path.realpath(path))
    lock_path = target.with_name(f".{target.name}.lock")
    if not (follows or lock_path.exists()):
        yield
        return
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(lock_path).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is writing {path}. Wait for it, or save under another name."
        ) from None
    with lock:
        remove_scratch_files(target)  # no one else is writing, so a killed process left them
        yield


def saved_run(path: FilePath) -> Run | None:
    """The state to go on from. An empty file, as mktemp makes, is none."""
    if remote := store_path(path):
        return Run.load(path) if remote.info().size else None
    return Run.load(path) if Path(path).exists() and Path(path).stat().st_size else None


def save_over(path: FilePath, run: Run, overwrite: bool) -> None:
    """Save a run that did not go on from the state there, unless that would lose what it holds."""
    if remote := store_path(path):
        refuse_if_changed(remote)
    try:
        before = None if overwrite else saved_run(path)
    except StateError:
        before = None
    if before is None or not before.is_resumed:
        run.is_resumed = False  # a merge under another name, which can be made again
    elif loss := _loss(before, run):
        raise InputError(
            f"{path} was built up by resuming, and would lose {loss}. Add to it with replay "
            "--resume, save under another name, or pass --overwrite."
        )
    run.save(path)


def _loss(before: Run, after: Run) -> str | None:
    if lost := before.cursor.logs_not_in(after.cursor):
        return f"the rows of {named(name or 'a log' for name in lost)}"
    if (
        after.account.read < before.account.read
        or after.full_account().used < before.full_account().used
    ):
        return "rows"
    if before.account.read and before.flags is not None and after.flags is None:
        return "what it needs to be resumed"
    return None


def _refuse_other_object(path: StorePath) -> None:
    is_state = not path.is_dir()
    with suppress(FileNotFoundError):
        is_state = is_state and read_state(str(path))[: len(MAGIC)] in (MAGIC, b"")
    if not is_state:
        raise InputError(f"{path} exists and is not a state. Save under another name.")


def _refuse_other_file(path: Path) -> None:
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot save to {path}: its folder does not exist.")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(MAGIC)) in (MAGIC, b""):
                return
    if path.exists():
        raise InputError(f"{path} exists and is not a state. Save under another name.")
