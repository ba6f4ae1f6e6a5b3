"""How time is cut into panes, and how many of them are kept."""

import time as clock
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from streamevals.accumulators.config import unlike
from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.errors import InputError, MergeError
from streamevals.formatting import timestamp
from streamevals.groups.keys import Retention
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import (
    EARLIEST,
    FURTHEST_AHEAD,
    LATEST,
    as_datetime,
    as_seconds,
    fast_seconds,
)
from streamevals.inputs.zones import zone_name

_NO_PANES = "needs time panes. Accumulate with every= (--time and --every)."


@dataclass(frozen=True)
class Timeline:
    every: Duration | None = None
    keep: Duration | None = None
    timezone: str | None = None  # of times that have none, and of days, weeks and months

    @staticmethod
    def of(every: Any, keep: Any, timezone: Any = None) -> "Timeline":
        if every is None and keep is not None:
            raise InputError(f"keep {_NO_PANES}")
        zone = zone_name(timezone, "timezone")
        if every is None and zone is not None:
            raise InputError(f"timezone {_NO_PANES}")
        return Timeline(
            None if every is None else Duration.parse(every, "every").in_zone(zone),
            None if keep is None else Duration.parse(keep, "keep"),
            zone,
        )

    @cached_property
    def panes_kept(self) -> int | None:
        return self.every.panes_to_cover(self.keep) if self.every and self.keep else None

    def read(self, time: Any, rows: int) -> Array:
        """Each row's time in seconds; the clock's when none is given."""
        now = clock.time()
        seconds = as_seconds(now if time is None else time, rows, self.timezone)
        if self.keep and rows and seconds.max() > now + FURTHEST_AHEAD:
            row = int(seconds.argmax())
            problem = (
                f"{timestamp(as_datetime(seconds[row]))} is more than a day ahead of the clock, "
                "and would age out every pane. Correct it, or leave out keep."
            )
            raise BadRow("time", row, problem)
        return seconds

    def read_fast(self, time: Any) -> float | None:
        """One row's time, or None unless `read` would plainly take it."""
        if time is None:
            return clock.time()
        seconds = fast_seconds(time, self.timezone)
        return (
            None if self.keep and seconds and seconds > clock.time() + FURTHEST_AHEAD else seconds
        )

    def wider(self, every: Any) -> Duration:
        wider = Duration.parse(every, "every").in_zone(self.timezone)
        if self.every is None:
            raise InputError(f"Rolling up by time {_NO_PANES}")
        if not self.every.nests_in(wider):
            raise InputError(f"Panes of {wider} would split those of {self.every}. Use a multiple.")
        return wider

    def widened(self, panes: Array, wider: Duration) -> Array:
        """The number of the wider pane that holds each. Local midnight may fall within one."""
        assert self.every is not None
        holders = wider.panes(self.every.starts(panes))
        if wider.zone != self.every.zone:
            last_seconds = self.every.starts(panes + 1) - 1
            if (wider.panes(last_seconds) != holders).any():
                raise InputError(
                    f"Midnight in {wider.zone} would split panes of {self.every}, which are "
                    "aligned to UTC. Accumulate in panes of 15m or of 1d."
                )
        return holders

    def panes_in(self, last: Any) -> int:
        length = Duration.parse(last, "last")
        if self.every is None:
            raise InputError(f"last {_NO_PANES}")
        if not self.every.divides(length):
            raise InputError(
                f"The last {length} could split a pane. Use a multiple of {self.every}."
            )
        panes = self.every.panes_to_cover(length)
        if self.panes_kept and panes > self.panes_kept:
            raise InputError(
                f"The last {length} reaches beyond what is kept (keep is {self.keep})."
            )
        return panes

    def kept_from(self, newest: int | None, retention: Retention | None) -> datetime | None:
        """The start of the oldest pane that is not folded, given the newest."""
        if not (self.every and retention) or newest is None:
            return None
        return self.every.start(retention.oldest(newest))

    def check_alike(self, other: "Timeline") -> None:
        if str(self.every) != str(other.every):
            raise unlike("every", self.to_state()["every"], other.to_state()["every"])
        if self.every != other.every:
            zones = self.timezone or "UTC", other.timezone or "UTC"
            old = " A state from 0.1.0 has UTC days: replay its logs again." * ("UTC" in zones)
            raise MergeError(f"{unlike('timezone', *zones)}{old}")
        if self.panes_kept != other.panes_kept:
            raise unlike("keep", self.to_state()["keep"], other.to_state()["keep"])

    def check_saved(self, panes: Array) -> None:
        every = self.every
        if len(panes) and not (
            every and every.pane(EARLIEST) <= panes.min() <= panes.max() <= every.pane(LATEST)
        ):
            raise ValueError("a pane is impossible")

    def to_state(self) -> dict[str, str | None]:
        names = "every", "keep", "timezone"
        return {name: str(v) if (v := getattr(self, name)) else None for name in names}
