"""What is done about a log that cannot be read: a replay stops, and a monitor goes on without."""

import logging
import time as clock
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from streamevals.errors import InputError
from streamevals.formatting import printable
from streamevals.logs import Log, LogMovedError

_RETRY_SECONDS = 30
logger = logging.getLogger("streamevals")


class MissingColumnError(InputError):
    """A table lacks one of the columns named."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


class UnknownColumnError(MissingColumnError):
    """No log so far has had one of the columns named."""


@dataclass(frozen=True)
class Failure:
    name: str  # of the log
    error: Exception
    stamp: tuple[int, int, int]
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
        if failure and failure.stamp == log.stamp and clock.time() < failure.retry:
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
        if isinstance(error, LogMovedError):  # the next poll will find where it went
            return
        before, now = self.failures.get(log.path), clock.time()
        if not isinstance(error, InputError):
            error = InputError(f"{log.name} cannot be read: {error!r}")
        if before is None or str(before.error) != str(error):
            note(f"{error} It is left unread, and will be tried again.")
        # All are tried at the same poll, since the files of a compaction add up only together.
        retry = (now // _RETRY_SECONDS + 1) * _RETRY_SECONDS
        self.failures[log.path] = Failure(
            log.name, error, log.stamp, before.since if before else now, retry
        )
        self._standing.add(log.path)

    def record_at(self, place: str, error: Exception) -> None:
        """A fault that is not one file's."""
        self.record(Log(Path(place), place, 0, 0), error)

    def end_poll(self) -> None:
        """Forget the failures that did not come up again."""
        self.failures = {path: self.failures[path] for path in self._standing}
        self._standing = set()


def note(message: str) -> None:
    logger.warning("%s", printable(message.replace("\n", " ")))


def named(names: Iterable[str]) -> str:
    """
    >>> named("abcde")
    'a, b, c and 2 more'
    """
    distinct = list(dict.fromkeys(names))
    first = ", ".join(distinct[:3])
    return f"{first} and {len(distinct) - 3:,} more" if len(distinct) > 3 else first
