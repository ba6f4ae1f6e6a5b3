"""Keeping a monitor's state bounded, whatever its logs and the clocks say."""

import time as clock
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from streamevals.accumulators.timeline import Timeline
from streamevals.columns import Coded
from streamevals.inputs.clusters import BUCKETS
from streamevals.inputs.slices import MAX_GROUPS, Slice, as_slice_columns, zipped
from streamevals.logs import Rows
from streamevals.monitor.grid import Grid
from streamevals.replay.notes import LogClock, MonitorNotes

MOST_GROUPS = 250_000  # fewer than a state may hold, since each poll goes over them all
OTHER = "(other)"
_SKEW_SECONDS = 300  # by which two sound clocks may differ
_LEAP_SECONDS, _SECONDS_OF_DOUBT = 86_400, 3600


def most_groups(is_clustered: bool) -> int:
    """Of slices and panes. Clusters split each into buckets, and a state must hold those too."""
    return min(MOST_GROUPS, MAX_GROUPS // 2 // BUCKETS) if is_clustered else MOST_GROUPS


class ClockGuard:
    """A clock that leaps ahead would age out the panes and end every wait, so it is doubted."""

    def __init__(self, timeline: Timeline) -> None:
        self._most = max(timeline.keep.seconds / 2 if timeline.keep else 0, _LEAP_SECONDS)
        self._offset = clock.time() - clock.monotonic()
        self._doubted_since: float | None = None

    def fault(self) -> str | None:
        """Until the clock is back, or has stayed ahead for an hour."""
        steady = clock.monotonic()
        leap = clock.time() - steady - self._offset
        if leap > self._most:
            self._doubted_since = self._doubted_since or steady
            if steady - self._doubted_since < _SECONDS_OF_DOUBT:
                return (
                    f"The clock has leapt {leap / 86_400:,.0f} days ahead. Nothing is read until "
                    "it is back, or for an hour; if it is right, a restart ends the wait"
                )
        self._offset, self._doubted_since = self._offset + leap, None
        return None


class RowLimits:
    """Amends rows so that they can be counted, now or when their labels come.

    Slices beyond as many as fit in every pane become one, `OTHER`. A time that is ahead of the
    clock by more than clocks differ becomes the present.
    """

    def __init__(
        self,
        by: tuple[str, ...],
        timeline: Timeline,
        notes: MonitorNotes,
        is_clustered: bool = False,
    ) -> None:
        self._by, self._notes, self._most_groups = by, notes, most_groups(is_clustered)
        self.most_slices = self._most_groups // ((timeline.panes_kept or 0) + 1) - 1
        self._kept_seconds = timeline.keep.seconds if timeline.keep else 0
        self._panes_kept, self._log_clock = timeline.panes_kept or 0, LogClock()
        self._slices: set[Slice] | None = None  # that are counted apart
        self._grid: Callable[[], Grid] | None = None

    def begin_poll(self, grid: Callable[[], Grid], log_clock: LogClock) -> None:
        """`grid` gives the groups so far. It is asked only at the start, and when room runs out."""
        self._grid, self._log_clock = grid, log_clock
        self._admitted: set[Slice] = set()

    def __call__(self, rows: Rows) -> Rows:
        return self._within_slices(self._within_time(rows))

    def _within_time(self, rows: Rows) -> Rows:
        if rows.time is None:
            return rows
        lead = min(_SKEW_SECONDS, self._kept_seconds / 4)
        ahead = rows.time > np.datetime64(int(clock.time() + lead) + 1, "s")
        if not ahead.any():
            return rows
        self._notes.rows_dated_ahead += int(ahead.sum())
        # By the log's own clock, or one such row would age out all the panes of an old log.
        log_clock = copy(self._log_clock)
        log_clock.observe(replace(rows, time=rows.time[~ahead]))
        now = np.datetime64(int(log_clock.now()), "s")
        return replace(rows, time=np.where(ahead, now, rows.time))

    def _kept_slices(self, wanted: set[Slice]) -> set[Slice]:
        """The slices that have one. Those with no row in any pane that is kept give theirs up."""
        if self._grid and (self._slices is None or len(self._slices | wanted) > self.most_slices):
            grid, self._grid = self._grid(), None
            kept: Iterable[int] = range(len(grid.slices))
            if len(grid.slices) < self._most_groups:  # since each leaves a remainder
                kept = np.unique(grid.slice_ids[grid.panes > (grid.newest or 0) - self._panes_kept])
            self._slices = ({grid.slices[index] for index in kept} - {self._other}) | self._admitted
        assert self._slices is not None
        return self._slices

    @property
    def _other(self) -> Slice:
        return (OTHER,) * len(self._by)

    def _within_slices(self, rows: Rows) -> Rows:
        if not self._by:
            return rows
        slices = zipped(as_slice_columns(self._by, rows.by, len(rows)), len(rows))
        kept = self._kept_slices(set(slices.values))
        new = [values for values in dict.fromkeys(slices.values) if values not in kept]
        room = max(self.most_slices - len(kept), 0)
        kept.update(new[:room])
        self._admitted |= kept.intersection(slices.values)
        if len(new) <= room:
            return rows
        fits = [values in kept for values in slices.values]
        self._notes.rows_in_other_slices += len(rows) - int(np.take(fits, slices.codes).sum())
        values = [own if fit else self._other for own, fit in zip(slices.values, fits, strict=True)]
        columns = (Coded(column, slices.codes) for column in zip(*values, strict=True))
        return replace(rows, by=dict(zip(self._by, columns, strict=True)))
