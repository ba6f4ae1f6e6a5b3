"""Keeping a monitor's state bounded, whatever its logs and the clocks say."""

import time as clock
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamevals.accumulators.timeline import Timeline
from streamevals.columns import Coded
from streamevals.inputs.slices import Slice, as_slice_columns, zipped
from streamevals.logs import Rows
from streamevals.monitor.grid import Grid
from streamevals.replay.notes import MonitorNotes

MOST_GROUPS = 250_000  # fewer than a state may hold, since each poll goes over them all
OTHER = "(other)"
_SKEW_SECONDS = 300  # by which two sound clocks may differ


class RowLimits:
    """Amends rows so that they can be counted, now or when their labels come.

    Slices beyond as many as fit in every pane become one, `OTHER`. A time that is ahead of the
    clock by more than clocks differ becomes the clock's.
    """

    def __init__(self, by: tuple[str, ...], timeline: Timeline, notes: MonitorNotes) -> None:
        self._by, self._notes = by, notes
        self.most_slices = MOST_GROUPS // ((timeline.panes_kept or 0) + 1) - 1
        self._kept_seconds = timeline.keep.seconds if timeline.keep else 0
        self._offset = clock.time() - clock.monotonic()
        self._slices: set[Slice] | None = None  # that have a place
        self._grid: Callable[[], Grid] | None = None

    def begin_poll(self, grid: Callable[[], Grid]) -> None:
        """`grid` gives the groups so far. It is asked only at the start, and when room runs out."""
        self._grid = grid
        self._admitted: set[Slice] = set()

    def __call__(self, rows: Rows) -> Rows:
        return self._within_slices(self._within_time(rows))

    def _within_time(self, rows: Rows) -> Rows:
        now = clock.time()
        if rows.time is None:
            # Rows that take the clock's own time must not follow it in a leap past the panes.
            steady = clock.monotonic() + self._offset
            if now - steady <= self._kept_seconds / 2:
                return rows
            self._notes.rows_dated_ahead += len(rows)
            return replace(rows, time=np.full(len(rows), int(steady * 1e6), "M8[us]"))
        lead = min(_SKEW_SECONDS, self._kept_seconds / 4)
        ahead = rows.time > np.datetime64(int(now + lead) + 1, "s")
        if not ahead.any():
            return rows
        self._notes.rows_dated_ahead += int(ahead.sum())
        return replace(rows, time=np.where(ahead, np.datetime64(int(now), "s"), rows.time))

    def _places(self, wanted: set[Slice]) -> set[Slice]:
        """The slices that have one. Those with no row in any pane that is kept give theirs up."""
        if self._grid and (self._slices is None or len(self._slices | wanted) > self.most_slices):
            grid, self._grid = self._grid(), None
            kept = (
                np.unique(grid.slice_ids)
                if len(grid.slices) < MOST_GROUPS
                else range(len(grid.slices))
            )
            self._slices = {grid.slices[index] for index in kept} - {self._other} | self._admitted
        assert self._slices is not None
        return self._slices

    @property
    def _other(self) -> Slice:
        return (OTHER,) * len(self._by)

    def _within_slices(self, rows: Rows) -> Rows:
        if not self._by:
            return rows
        slices = zipped(as_slice_columns(self._by, rows.by, len(rows)), len(rows))
        places = self._places(set(slices.values))
        new = [values for values in dict.fromkeys(slices.values) if values not in places]
        room = max(self.most_slices - len(places), 0)
        places.update(new[:room])
        self._admitted |= places.intersection(slices.values)
        if len(new) <= room:
            return rows
        fits = [values in places for values in slices.values]
        self._notes.rows_in_other_slices += len(rows) - int(np.take(fits, slices.codes).sum())
        values = [own if fit else self._other for own, fit in zip(slices.values, fits, strict=True)]
        columns = (Coded(column, slices.codes) for column in zip(*values, strict=True))
        return replace(rows, by=dict(zip(self._by, columns, strict=True)))
