"""What is done about a log that cannot be read: a replay stops, and a monitor goes on without."""

import logging
import time as clock
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from streamevals.errors import InputError
from streamevals.logs import Log, LogMovedError
from streamevals.replay.sources import stamp_of
from streamevals.report.table import printable

_RETRY_SECONDS = 30
logger = logging.getLogger("streamevals")


@dataclass(frozen=True)
class Failure:
    error: Exception
    stamp: str
    since: float
    retry: float  # when to try again, even if the file has not changed


class Problems:
    def __init__(self, tolerant: bool) -> None:
        self.tolerant = tolerant
        self.failures: dict[Path, Failure] = {}  # of the files that are left unread for now
        self._standing: set[Path] = set()

    @contextmanager
    def reading(self, log: Log) -> Iterator[bool]:
        """Around work that changes nothing if it fails. Gives whether it is worth trying."""
        failure = self.failures.get(log.path)
        if failure and failure.stamp == stamp_of(log) and clock.time() < failure.retry:
            self._standing.add(log.path)
            yield False
            return
        try:
            yield True
        except Exception as error:
            self.record(log, error)

    def record(self, log: Log, error: Exception) -> None:
        if not self.tolerant:
            raise error
        if isinstance(error, LogMovedError):  # the next look will find where it went
            return
        before, now = self.failures.get(log.path), clock.time()
        if not isinstance(error, InputError):
            error = InputError(f"{log.name} cannot be read: {error!r}")
        if before is None or str(before.error) != str(error):
            self.note(f"{error} It is left unread, and will be tried again.")
        since = before.since if before else now
        self.failures[log.path] = Failure(error, stamp_of(log), since, now + _RETRY_SECONDS)
        self._standing.add(log.path)

    def end_look(self) -> None:
        """Forget the failures that did not come up again."""
        self.failures = {path: self.failures[path] for path in self._standing}
        self._standing = set()

    def tolerate(self, error: InputError, instead: str) -> None:
        if not self.tolerant:
            raise error
        self.note(instead)

    def note(self, message: str) -> None:
        logger.warning("%s", printable(message.replace("\n", " ")))
