"""The time by a log's own clock, so that an old log's rows wait as long as a new one's."""

import math
import time as clock
from typing import Any

import numpy as np

from streamevals.inputs.times import FURTHEST_AHEAD
from streamevals.logs import Rows


class LogClock:
    """Keeps its readings in a state's `notes`."""

    def __init__(self, notes: dict[str, Any]) -> None:
        self._notes = notes

    def observe(self, rows: Rows) -> None:
        newest = now = float(clock.time())
        if rows.time is not None:
            # One mistyped year must not end the wait of all the other rows.
            seconds = rows.time.view(np.int64) / 1e6
            newest = float(seconds.max(where=seconds < now + FURTHEST_AHEAD, initial=-math.inf))
            if newest == -math.inf:
                return
        lag = max(now - newest, 0.0)
        self._notes["log_lag"] = min(lag, self._notes.get("log_lag", lag))
        self._notes["newest_row"] = max(newest, self._notes.get("newest_row", newest))

    def now(self) -> float:
        """The newest row's time, and as much again as has passed since it was read."""
        return clock.time() - float(self._notes.get("log_lag", 0))

    @property
    def newest(self) -> float | None:
        return self._notes.get("newest_row")
