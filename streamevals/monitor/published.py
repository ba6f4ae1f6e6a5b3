"""What the loop hands to the server. Neither changes once it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from streamevals.accumulators.traffic import Traffic
from streamevals.formatting import timestamp
from streamevals.inputs.times import as_datetime
from streamevals.monitor.judge import State
from streamevals.replay.notes import Incident
from streamevals.replay.overviews import overview_with
from streamevals.replay.run import Run
from streamevals.results.overview import Overview, RowCounts
from streamevals.results.reports import Reports


class Snapshot:
    """The metrics at the end of a cycle. It shares their arrays, so it is cheap to make."""

    def __init__(self, run: Run, reference: Traffic | None) -> None:
        self.run, self._reference = run.snapshot(), reference
        self._lock = Lock()
        self._groups: Reports | None = None

    def groups(self) -> Reports:
        with self._lock:
            if self._groups is None:
                self._groups = self.run.traffic().reports(self._reference)
            return self._groups

    def overview(self) -> Overview:
        return overview_with(self.run, self.groups())


@dataclass(frozen=True)
class Status:
    """Times are in seconds since the epoch, and None until they first happen."""

    state: State
    logs: Sequence[str]
    rows: RowCounts
    is_joined: bool
    rules: Sequence[str]  # the names of the alerts that were asked for
    metrics: Sequence[str]  # that those are about
    built_in: Sequence[str]  # the names of the others
    incidents: Sequence[Incident]  # the oldest first
    unread: Sequence[str]  # why, for each log that cannot be read
    save_error: str | None
    undelivered: int  # alerts that the webhook has not taken yet
    delivery_error: str | None  # of the last try
    failed_posts: int
    times: Mapping[str, float | None]  # newest_row, last_row, last_label, last_cycle, ...

    def as_of(self, now: float, patience: float) -> "Status":
        """What was ok is no longer known to be, once the loop has been held up for so long."""
        last = self.times["last_cycle"]
        if self.state.state != "ok" or last is None or now - last <= patience:
            return self
        reason = f"The logs have not been read to their end since {timestamp(as_datetime(last))}."
        return replace(self, state=State("unknown", reason))

    @property
    def firing(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.until is None]
