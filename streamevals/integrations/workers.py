"""A folder where the worker processes of a server save their rows, for any of them to merge.

Each worker writes one file under a random name, and holds a lock on that name while it lives. The
files of workers that have ended are folded into one archive, which lists the names that it took in
last, so a file that a crash leaves behind is not counted again.
"""

import atexit
import hashlib
import json
import logging
import multiprocessing.util
import os
import time as clock
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import RLock, Thread
from typing import Any

from filelock import FileLock

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import restore
from streamevals.accumulators.traffic import Traffic, predictions_of
from streamevals.errors import InputError, MergeError, StateError
from streamevals.joining.joiner import LabelJoiner
from streamevals.joining.outcomes import OutcomeCounts, Outcomes
from streamevals.state.envelope import VERSION, damage_as_state_error, pack, unpack
from streamevals.state.files import FilePath, read_state, remove_scratch_files, write_atomically

Watched = Accumulator[Any] | LabelJoiner

_SECONDS_BETWEEN_SAVES = 1.0
_REST_PER_SECOND_OF_SAVING = 10
_LOCK_TIMEOUT = 10.0
_LOCK_MODE = 0o666  # a server may load the program as one user, and run its workers as another
_ARCHIVE = "archive"

logger = logging.getLogger("streamevals")


@dataclass(frozen=True)
class Totals:
    """The rows and the counts of one worker or of several: what a scrape needs, with no id."""

    accumulator: Accumulator[Any]
    arrived: Accumulator[Any] | None = None  # all the predictions of a joiner
    predictions: OutcomeCounts = OutcomeCounts()  # noqa: RUF009
    labels: OutcomeCounts = OutcomeCounts()  # noqa: RUF009

    @staticmethod
    def of(watched: Watched) -> "Totals":
        """A joiner's rows are copied, and an accumulator is taken as it is."""
        if not isinstance(watched, LabelJoiner):
            return Totals(watched, predictions=OutcomeCounts(matched=watched.n))
        with watched._lock:  # so that the rows and their counts agree
            traffic, outcomes = watched.traffic(), watched.outcomes
        assert traffic.labelled is not None
        return Totals(traffic.labelled, traffic.arrived[0], outcomes.predictions, outcomes.labels)

    def traffic(self) -> Traffic:
        if self.arrived is None or isinstance(self.arrived, Rolling):  # with other rows in each
            return Traffic.of(self.arrived or self.accumulator)
        return Traffic(self.accumulator, [self.arrived])

    def with_rows_of(self, other: "Totals") -> "Totals":
        arrived = self.arrived + other.arrived if self.arrived and other.arrived else None
        return replace(self, accumulator=self.accumulator + other.accumulator, arrived=arrived)

    def with_counts_of(self, other: "Totals") -> "Totals":
        predictions = self.predictions.plus(*other.predictions)
        return replace(self, predictions=predictions, labels=self.labels.plus(*other.labels))

    def ended(self) -> "Totals":
        """The rows that waited in a worker have gone with it."""
        predictions, labels = (
            side._replace(waiting=0, held=0, expired=side.expired + side.waiting + side.held)
            for side in (self.predictions, self.labels)
        )
        return replace(self, predictions=predictions, labels=labels)

    def holding_panes_of(self, others: Sequence["Totals"]) -> "Totals":
        """A copy that folds no pane for which one of these still awaits labels."""
        retentions = (other.accumulator.flushed().retention for other in others)
        held = [one.held for one in retentions if one and one.held is not None]
        rows, arrived = self.accumulator.copy(), self.arrived and self.arrived.copy()
        for groups in (rows, arrived):
            if held and isinstance(groups, Grouped):
                groups.hold(min(held))
        return replace(self, accumulator=rows, arrived=arrived)

    def save(self, path: Path, folded: Sequence[str] = ()) -> None:
        tree = {
            "accumulator": self.accumulator.to_state(),
            "arrived": self.arrived and self.arrived.to_state(),
            "counts": [self.predictions, self.labels],
            "folded": list(folded),
        }
        write_atomically(path, pack(tree))

    @staticmethod
    def load(path: Path) -> tuple["Totals", list[str]]:
        """With the names of the workers that were last folded into it."""
        tree = unpack(read_state(path))
        with damage_as_state_error():
            arrived = tree["arrived"] and restore(tree["arrived"])
            sides = (OutcomeCounts(*map(int, counts)) for counts in tree["counts"])
            return Totals(restore(tree["accumulator"]), arrived, *sides), list(tree["folded"])


class _LifeLock(FileLock):
    def __del__(self, *_: object) -> None:
        """Only the end of the process lets go: a forked child must not do so for its parent."""


class Folder:
    """The files of one prefix and one set of options."""

    def __init__(self, path: Path, prefix: str, watched: Watched) -> None:
        is_joiner = isinstance(watched, LabelJoiner)
        blank = accumulator_of(watched).blank()
        self._blank = Totals(blank, predictions_of(blank) if is_joiner else None)
        self.path, self._prefix = path, f"streamevals.{prefix}"
        self._stem = f"{self._prefix}.{_fingerprint(blank, is_joiner)}"

    def file(self, name: str, suffix: str = "state") -> Path:
        return self.path / f"{self._stem}.{name}.{suffix}"

    def _names(self, suffix: str) -> list[str]:
        paths = self.path.glob(f"{self._stem}.*.{suffix}")
        return sorted({path.name.split(".")[-2] for path in paths} - {_ARCHIVE})

    def _locked(self) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.file(_ARCHIVE, "lock"), _LOCK_TIMEOUT, _LOCK_MODE)

    def join(self, name: str) -> FileLock:
        """Gives the lock that shows a worker to be alive."""
        with self._locked():
            self._fold_ended()  # or a folder that no one scrapes would grow
            lock = _LifeLock(self.file(name, "lock"), _LOCK_TIMEOUT, _LOCK_MODE, thread_local=False)
            lock.acquire()
            return lock

    def merged(self) -> tuple[Totals, int]:
        """The rows of all workers, past and present, and how many files had to be left out."""
        living, left_out = {}, 0
        with self._locked():
            archive, ended = self._fold_ended()
            for name in sorted(set(self._names("state")) - set(ended)):
                try:
                    living[name] = Totals.load(self.file(name))[0]
                except StateError as error:
                    _warn_once(f"{self.file(name)} is left out until it is saved again. {error}")
                    self.file(name).unlink()  # which its worker will notice
                    left_out += 1
        total = archive.holding_panes_of(list(living.values()))
        for name, totals in living.items():
            total = total.with_counts_of(totals)
            try:
                total = total.with_rows_of(totals)
            except MergeError as error:
                _warn_once(f"The metrics leave out {self.file(name)}. {error}")
                left_out += 1
        return total, left_out + self._count_unusable()

    def _count_unusable(self) -> int:
        states = self.path.glob(f"{self._prefix}.*.state")
        unlike = [path for path in states if not path.name.startswith(f"{self._stem}.")]
        for path in unlike:
            _warn_once(f"{path} has other options and is left out. Delete it, or change prefix.")
        return len(unlike) + self.file(_ARCHIVE, "rejected").exists()

    def _fold_ended(self) -> tuple[Totals, list[str]]:
        """The archive, and the names of the workers that have just joined it. Needs the lock."""
        archive, folded = self._load_ended(_ARCHIVE)
        self._remove(folded)
        ended = [name for name in self._names("lock") if self._has_ended(name)]
        for name in ended:
            totals = self._load_ended(name)[0].ended()
            archive = archive.with_counts_of(totals)
            try:
                archive = archive.with_rows_of(totals)
            except MergeError as error:
                self._reject(name, error)
        if ended:
            try:
                remove_scratch_files(self.file(_ARCHIVE))
                archive.save(self.file(_ARCHIVE), ended)
                self._remove(ended)
            except (OSError, StateError) as error:  # their files stay, for the next time
                _warn_once(f"Cannot archive the workers that have ended: {error}")
        return archive, ended

    def _load_ended(self, name: str) -> tuple[Totals, list[str]]:
        try:
            return Totals.load(self.file(name))
        except FileNotFoundError:
            pass
        except StateError as error:
            self._reject(name, error)
        return self._blank, []

    def _reject(self, name: str, error: Exception) -> None:
        """Only the latest is kept, so that they cannot pile up."""
        aside = self.file(name).replace(self.file(_ARCHIVE, "rejected"))
        logger.warning("The rows of %s are left out, and it is now %s. %s", name, aside, error)

    def _has_ended(self, name: str) -> bool:
        try:
            with FileLock(self.file(name, "lock"), timeout=0):
                return True
        except OSError:  # which a Timeout is
            return False

    def _remove(self, names: Sequence[str]) -> None:
        for name in names:
            remove_scratch_files(self.file(name))
            self.file(name).unlink(missing_ok=True)
            self.file(name, "lock").unlink(missing_ok=True)


class Worker:
    """Keeps this process's rows of one accumulator or joiner saved in a folder."""

    def __init__(self, watched: Watched, folder: Folder) -> None:
        self.watched, self.folder = watched, folder
        self._begin()

    def _begin(self) -> None:
        self._pid, self._name = os.getpid(), os.urandom(8).hex()  # a pid may come again
        self._life_lock: FileLock | None = None
        self._saved_version: object = None
        self._buffer = accumulator_of(self.watched)._buffer  # which `reset` replaces
        self._rows_saved = self._rows_before_reset = 0

    def restart_in_child(self) -> None:
        """The rows so far are the parent's to report, and none can be subtracted later."""
        self.watched.reset()
        self._begin()

    def merged(self) -> tuple[Totals, int]:
        """Its own rows too are read from the folder, so no later scrape can find fewer."""
        if self._pid != os.getpid():
            raise InputError(
                "This worker was forked without Python's fork hooks, so its rows cannot be told "
                "from its parent's. Load the program in each worker (in uWSGI, --lazy-apps)."
            )
        with _process.lock:
            is_saved = self.try_to_save()
            total, left_out = self.folder.merged()
        return total, left_out + (not is_saved)

    def try_to_save(self) -> bool:
        try:
            if self._pid == os.getpid() and not _process.is_exiting:
                self._save()
        except Exception as error:  # the next time may go better, so the thread must live on
            _warn_once(f"Cannot save this worker's metrics in {self.folder.path}: {error}")
            return False
        return True

    def _save(self) -> None:
        accumulator, path = accumulator_of(self.watched), self.folder.file(self._name)
        outcomes = self.watched.outcomes if isinstance(self.watched, LabelJoiner) else Outcomes()
        buffer, rows = accumulator._buffer, accumulator.rows_taken
        if self._life_lock is None and not rows and outcomes == Outcomes():
            return  # a process with no rows leaves no files
        if self._life_lock is None or not self.folder.file(self._name, "lock").exists():
            self._life_lock = self.folder.join(self._name)
        version = buffer, rows, outcomes
        if version == self._saved_version and path.exists():
            return
        totals = Totals.of(accumulator.copy() if self.watched is accumulator else self.watched)
        if accumulator._buffer is not buffer:  # it was reset meanwhile
            return
        if not isinstance(self.watched, LabelJoiner):  # whose counts outlive a reset
            if buffer is not self._buffer:
                self._buffer, self._rows_before_reset = buffer, self._rows_saved
            self._rows_saved = self._rows_before_reset + totals.accumulator.n
            totals = replace(totals, predictions=OutcomeCounts(matched=self._rows_saved))
        totals.save(path)
        self._saved_version = version


class _Process:
    """Saves all the Workers of this process: from a thread, before a fork, and at exit."""

    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self.lock, self.is_exiting = RLock(), False

    def start(self) -> None:
        atexit.register(self._exit)
        # The children of multiprocessing skip atexit, and drop the finalizers that they inherit.
        self._finalize_on_exit()
        multiprocessing.util.register_after_fork(self, _Process._finalize_on_exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._before_fork,
                after_in_parent=lambda: self.lock.release(),
                after_in_child=self._restart_in_child,
            )
        self._start_thread()

    def _finalize_on_exit(self) -> None:
        multiprocessing.util.Finalize(None, self._exit, exitpriority=0)

    def _start_thread(self) -> None:
        Thread(target=self._keep_saving, name="streamevals-saver", daemon=True).start()

    def _keep_saving(self) -> None:
        seconds_of_saving = 0.0
        while True:
            clock.sleep(max(_SECONDS_BETWEEN_SAVES, _REST_PER_SECOND_OF_SAVING * seconds_of_saving))
            started = clock.thread_time()
            self._save_all()
            seconds_of_saving = clock.thread_time() - started

    def _save_all(self) -> None:
        with self.lock:
            for worker in self.workers:
                worker.try_to_save()

    def _exit(self) -> None:
        with self.lock:
            self._save_all()
            self.is_exiting = True  # once its locks go, a save could follow its own archiving

    def _before_fork(self) -> None:
        self.lock.acquire()  # so that no child inherits a save that is half done
        self._save_all()

    def _restart_in_child(self) -> None:
        self.lock = RLock()
        for worker in self.workers:
            worker.restart_in_child()
        with suppress(RuntimeError):  # no thread can start while Python shuts down
            self._start_thread()


_process = _Process()


def worker_for(watched: Watched, folder: FilePath, prefix: str) -> Worker:
    """The same one each time, since a service may make a new Collector for every scrape."""
    files = Folder(Path(folder).resolve(), prefix, watched)
    with suppress(OSError):
        files.path.mkdir(parents=True, exist_ok=True)
    if not (files.path.is_dir() and os.access(files.path, os.W_OK)):
        raise InputError(
            f"Cannot write in {files.path}. Set PROMETHEUS_MULTIPROC_DIR, or folder, to a folder "
            "that every worker may write in."
        )
    with _process.lock:
        alike = [one for one in _process.workers if one.folder.file("") == files.file("")]
        for worker in alike:
            if worker.watched is watched:
                return worker
        if alike:
            _warn_once(f"Two accumulators have the prefix {prefix!r}, so their rows are added up.")
        if not _process.workers:
            _process.start()
        _process.workers.append(worker := Worker(watched, files))
        return worker


def accumulator_of(watched: Watched) -> Accumulator[Any]:
    return watched.closed if isinstance(watched, LabelJoiner) else watched


def _fingerprint(blank: Accumulator[Any], is_joiner: bool) -> str:
    """Of the options that must agree for a merge. The order within a list is not one of them."""
    options = {
        name: sorted(map(str, value)) if isinstance(value, list) else value
        for name, value in blank.config.options.items()
    }
    kinds = [VERSION, is_joiner, blank.kind, blank.config.kind]
    if blank.is_clustered:
        kinds.append("Clustered")
    text = json.dumps([kinds, options, sorted(blank.by), blank.timeline.to_state()], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
