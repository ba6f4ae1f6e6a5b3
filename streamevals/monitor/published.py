"""What the loop hands to the server. Neither changes once it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock

from streamevals.replay.notes import Event
from streamevals.replay.overviews import overview_with
from streamevals.replay.run import Run
from streamevals.results.overview import Overview, RowCounts
from streamevals.results.reports import Reports


class Snapshot:
    """The metrics at the end of a cycle. It shares their arrays, so it is cheap to make."""

    def __init__(self, run: Run) -> None:
        self.run = run.settled()
        self._lock = Lock()
        self._groups: Reports | None = None

    def groups(self) -> Reports:
        with self._lock:
            if self._groups is None:
                self._groups = self.run.traffic().reports()
            return self._groups

    def overview(self) -> Overview:
        return overview_with(self.run, self.groups())


@dataclass(frozen=True)
class Status:
    """Times are in seconds since the epoch, and None until they first happen."""

    rows: RowCounts
    watched: Sequence[str]  # the names of the alerts
    firing: Sequence[Event]
    resolved: Sequence[Event]
    unread: Sequence[str]  # why, for each log that cannot be read
    save_error: str | None
    undelivered: int  # alerts that the webhook did not take
    times: Mapping[str, float | None]  # newest_row, last_row, last_label, last_cycle, ...
