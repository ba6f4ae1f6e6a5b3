"""What a state keeps beside its metrics and cursors, so that a restart goes on as before."""

import math
import time as clock
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.formatting import timestamp
from streamevals.inputs.times import FURTHEST_AHEAD, as_datetime
from streamevals.logs import Rows
from streamevals.state.records import from_tree


@dataclass
class LogClock:
    """The time by a log's own clock, so that an old log's rows wait as long as a new one's."""

    newest: float | None = None  # the latest time of any row
    lag: float | None = None  # the least that a row was behind the wall clock when it was read
    labels_were_unusable: bool = False  # all of the last that came, so no row's wait ends

    def __post_init__(self) -> None:
        as_datetime(self.newest or 0)  # so that a saved time that is none fails here
        as_datetime(self.now())

    def observe(self, rows: Rows) -> None:
        newest = now = float(clock.time())
        if rows.time is not None:
            # One mistyped year must not end the wait of all the other rows.
            seconds = rows.time.view(np.int64) / 1e6
            newest = float(seconds.max(where=seconds < now + FURTHEST_AHEAD, initial=-math.inf))
            if newest == -math.inf:
                return
        lag = max(now - newest, 0.0)
        self.lag = lag if self.lag is None else min(lag, self.lag)
        self.newest = newest if self.newest is None else max(newest, self.newest)

    def now(self) -> float:
        """The newest row's time, and as much again as has passed since it was read."""
        return clock.time() - (self.lag or 0)


class Event(TypedDict):
    """An alert that fired or resolved, as it is posted to the webhook."""

    id: str  # the same whenever this event is posted
    incident: str  # the same for its firing and its resolving
    status: str
    alert: str
    slice: dict[str, str | None]
    message: str
    time: str
    since: str


@dataclass
class Incident:
    """An alert from its start to its end. Times are in seconds: of the rows, where it has any."""

    id: str
    alert: str
    slice: dict[str, str | None]
    message: str
    since: float
    seen_until: float  # the end of the newest window that showed it
    until: float | None = None
    metric: str | None = None
    worst: float | None = None
    told: str | None = None  # the status that was last announced

    @property
    def status(self) -> str:
        return "firing" if self.until is None else "resolved"

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "alert": self.alert,
            "slice": self.slice,
            "status": self.status,
            "message": self.message,
            "since": timestamp(as_datetime(self.since)),
            "until": None if self.until is None else timestamp(as_datetime(self.until)),
            "metric": self.metric,
            "worst": self.worst,
        }


@dataclass
class Growth:
    count: int
    time: float  # when the count last grew


@dataclass
class FaultCount:
    """Of rows that could each have gone wrong in one way."""

    rows: int = 0
    bad: int = 0


@dataclass
class Streak:
    """Windows in a row that fell short, by an amount whose chance is unknown."""

    windows: int = 0
    last_pane: int | None = None


@dataclass(frozen=True)
class JudgedPane:
    """What a pane held when it was judged, so that it is judged again if that changes."""

    rows: int
    has_total: bool  # whether it was judged as a whole, and not only in some slices


@dataclass
class MonitorNotes:
    incidents: list[Incident] = field(default_factory=list)
    outbox: list[Event] = field(default_factory=list)  # not yet taken by the webhook
    failed_posts: int = 0
    # By kind of check, by pane.
    judged: dict[str, dict[int, JudgedPane]] = field(default_factory=dict)
    judged_through: int | None = None  # the last pane judged by a release that kept no `judged`
    streaks: dict[str, Streak] = field(default_factory=dict)  # by alert and slice
    grown: dict[str, Growth] = field(default_factory=dict)  # by what is counted
    usual: dict[str, FaultCount] = field(default_factory=dict)  # by what is counted, in calm times
    logs_seen: list[str] = field(default_factory=list)  # of those that were named
    rows_in_other_slices: int = 0
    rows_dated_ahead: int = 0

    @staticmethod
    def from_state(tree: dict[str, Any]) -> "MonitorNotes":
        """An earlier release kept the events that were last posted, and one tested pane."""
        tree = dict(tree)
        tree.pop("slices", None)
        if "windows" in tree:
            tree["judged_through"] = tree.pop("windows").get("tested")
        events = [*tree.pop("resolved", ()), *tree.pop("firing", ())]
        notes = from_tree(MonitorNotes, tree)
        for number, event in enumerate(events):
            time = datetime.fromisoformat(event["time"]).timestamp()
            known = {name: event[name] for name in ("alert", "slice", "message")}
            known |= {"id": f"{time:.0f}-{number}", "since": time, "seen_until": 0}
            known |= {"until": time if event["status"] == "resolved" else None}
            notes.incidents.append(from_tree(Incident, known | {"told": event["status"]}))
        return notes

    def check(self, accumulator: Accumulator[Any]) -> None:
        """Raises unless these notes, out of a saved state, could be about this accumulator."""
        for incident in self.incidents:
            incident.to_dict(), as_datetime(incident.seen_until)
            if incident.slice and tuple(incident.slice) != tuple(accumulator.by):
                raise ValueError("an alert is about no slice of this state")
        for growth in self.grown.values():
            as_datetime(growth.time)
        if not all(0 <= streak.windows < 2**63 for streak in self.streaks.values()):
            raise ValueError("a count of windows is impossible")
        if not all(0 <= tally.bad <= tally.rows < 2**63 for tally in self.usual.values()):
            raise ValueError("a count of rows is impossible")
