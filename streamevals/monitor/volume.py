"""Predictions that stop or collapse, judged against the same hours of earlier days."""

import math
from collections.abc import Iterator

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.judgement import Verdict
from streamevals.inputs.slices import Slice
from streamevals.inputs.zones import DAY
from streamevals.monitor.alerts import Alerts, in_slice
from streamevals.monitor.degradation import Finding
from streamevals.monitor.grid import Grid
from streamevals.replay.notes import JudgedPane, MonitorNotes

VOLUME = "low_volume"
_COLLAPSE = 0.5  # of the quietest earlier day
_FEWEST_DAYS, _MOST_DAYS = 2, 7
_ENOUGH_ROWS = 40  # that are usual in a window, for their silence to be beyond chance
_NO_PAST = ", and there are too few earlier days to tell whether that is usual"


class Volume:
    """`false_alarms` is the chance of any in a pane."""

    def __init__(self, alerts: Alerts, notes: MonitorNotes, false_alarms: float) -> None:
        self._alerts, self._false_alarms = alerts, false_alarms
        self._judged_panes = notes.judged.setdefault("volume", {})
        self._last: tuple[int, JudgedPane] | None = None  # that this process has judged
        self.doubts: list[str] = []  # about that pane

    def judge(self, grid: Grid, first_open: int, is_explained: bool) -> bool:
        """If the input is broken, that `is_explained` and no alert starts. False with no news."""
        if grid.newest is None or (last := min(first_open - 1, grid.newest)) < grid.panes[0]:
            return False
        day = max(round(DAY / grid.every.seconds), 1)
        # The total's rows may still be on their way, until some have come for a later pane.
        held = JudgedPane(
            int(grid.predictions[grid.in_panes(last, last)].sum()), grid.newest > last
        )
        if self._last == (last, held):
            return False
        first = max(int(grid.panes[0]), min(self._judged_panes, default=last - _MOST_DAYS * day))
        counts = _Counts(grid, min(first, last) - (_MOST_DAYS + 1) * day, last, day)
        for incident in (each for each in self._alerts.incidents if each.alert == VOLUME):
            counts.leave_out(tuple(incident.slice.values()), incident.since, incident.until)
        for pane in range(min(first, last), last + 1):
            self._judge_pane(grid, counts, pane, is_explained)
        self._judged_panes.clear()
        self._judged_panes[last], self._last = held, (last, held)
        return True

    def _judge_pane(self, grid: Grid, counts: "_Counts", pane: int, is_explained: bool) -> None:
        rows, usual, width = counts.windows(pane)
        budget = self._false_alarms / max(int(np.count_nonzero(width)), 1)
        firing = {tuple(i.slice.values()) for i in self._alerts.firing if i.alert == VOLUME}
        is_low = rows < _COLLAPSE * usual
        self.doubts = [
            in_slice(grid.where(values), f"no prediction came {grid.span(first, pane)}{_NO_PAST}")
            for values, first in counts.silences(pane, width == 0)
        ]
        for index, values in enumerate(counts.slices):
            if not (width[index] and (is_low[index] or values in firing)):
                continue
            first = pane + 1 - int(width[index])
            text = f"{rows[index]:,.0f} predictions came {grid.span(first, pane)}"
            text += f", where earlier days lead one to expect {usual[index]:,.0f} or more"
            found = Finding(Verdict.HOLDS, text, "predictions", float(rows[index]), is_floor=True)
            if is_low[index]:
                is_sure = chance_of_collapse(rows[index], usual[index]) <= budget
                is_news = not is_explained and not counts.was_low_last_week(index, pane)
                may_come = not values and pane == grid.newest
                fails = is_sure and not may_come and (is_news or values in firing)
                if is_news and not fails:
                    self.doubts.append(in_slice(grid.where(values), text))
                found = found._replace(verdict=Verdict.FAILS if fails else Verdict.CANNOT_TELL)
            span = grid.seconds(first if is_low[index] else pane, pane)
            self._alerts.record(VOLUME, grid.where(values), found, span)
            if found.verdict is Verdict.FAILS and values not in firing:
                counts.leave_out(values, span[0], None)
            elif found.verdict is Verdict.HOLDS:
                counts.take_in(index, pane)
        for incident in (i for i in self._alerts.firing if i.alert == VOLUME):
            own = counts.index.get(tuple(incident.slice.values()))
            is_old = grid.seconds(pane, pane)[0] - incident.seen_until > _MOST_DAYS * DAY / 2
            if own is not None and is_old and counts.rows_in(own, pane):
                why = "no earlier day is left to compare with, and this is taken as the new level"
                self._alerts.resolve(incident, grid.seconds(pane, pane)[0], why)
                counts.take_in(own, pane)


def chance_of_collapse(rows: float, usual: float, size: float = 1) -> float:
    """Chernoff's bound on so few of both windows' rows falling in one, at just the collapse.

    That one is `size` times as large as the usual one.
    """
    share, both = _COLLAPSE * size / (1 + _COLLAPSE * size), rows + usual
    if rows >= share * both:
        return 1.0
    sides = (rows, share * both), (usual, (1 - share) * both)
    return math.exp(-sum(count * math.log(count / expected) for count, expected in sides if count))


class _Counts:
    """Predictions by slice and by pane. The first row is the total's."""

    def __init__(self, grid: Grid, first: int, last: int, day: int) -> None:
        self._first, self._every, self._day = max(first, int(grid.panes[0])), grid.every, day
        own, sliced = grid.in_panes(self._first, last), bool(grid.groups.by)
        used, ids = np.unique(grid.slice_ids[own], return_inverse=True)
        self.slices = [(), *(grid.slices[each] for each in used.tolist() if sliced)]
        self.index = {values: index for index, values in enumerate(self.slices)}
        rows = np.zeros((1 + len(used), last + 1 - self._first))
        rows[1 + ids, grid.panes[own] - self._first] = grid.predictions[own]
        rows[0] = rows.sum(axis=0)
        self._rows = rows = rows[: len(self.slices)]
        self._reached = np.pad(rows.cumsum(axis=1), ((0, 0), (1, 0)))
        # A slice says nothing of what is usual until after its first pane, which may be partial.
        has_past = np.append(grid.has_past.any(), grid.has_past[used])[: len(rows), None]
        self._is_unknown = (self._reached[:, :-1] == 0) & ~has_past
        self._is_uncounted = np.zeros(rows.shape[1], bool)
        self._is_uncounted[grid.panes[own[grid.is_uncounted[own]]] - self._first] = True
        self._is_unknown |= self._is_uncounted
        self._is_incident = np.zeros(rows.shape, bool)
        self._incidents: dict[int, list[tuple[int, float]]] = {}

    def rows_in(self, index: int, pane: int) -> float:
        return float(self._rows[index, pane - self._first])

    def leave_out(self, values: Slice, since: float, until: float | None) -> None:
        """The panes of an incident, so that it does not become what is usual."""
        if (index := self.index.get(values)) is not None:
            first, stop = (
                self._every.pane(since),
                None if until is None else self._every.pane(until),
            )
            columns = (None if p is None else max(p - self._first, 0) for p in (first, stop))
            self._is_incident[index, slice(*columns)] = True
            self._incidents.setdefault(index, []).append(
                (first, -math.inf if stop is None else stop)
            )

    def take_in(self, index: int, pane: int) -> None:
        self._is_incident[index, pane - self._first :] = False

    def was_low_last_week(self, index: int, pane: int) -> bool:
        """Then it is a weekly rhythm, which shows in a week's panes only once it is let in."""
        then = pane - 7 * self._day
        return any(first <= then < stop for first, stop in self._incidents.get(index, ()))

    def silences(self, pane: int, is_asked: Array) -> Iterator[tuple[Slice, int]]:
        """Slices that have stopped for longer than their rate so far explains, and since when."""
        has_rows = self._rows[:, : pane + 1 - self._first] > 0
        for index in np.flatnonzero(is_asked & ~has_rows[:, -1] & has_rows.any(axis=1)).tolist():
            first, last = has_rows[index].nonzero()[0][[0, -1]].tolist()
            rows, panes = self._reached[index, last + 1], has_rows.shape[1] - 1 - last
            missed = min(rows, rows / (last + 1 - first) * panes)
            if missed >= _ENOUGH_ROWS and panes <= _MOST_DAYS * self._day / 2:
                yield self.slices[index], pane + 1 - panes

    def windows(self, pane: int) -> tuple[Array, Array, Array]:
        """For each slice, the shortest window up to this pane that usually has enough rows.

        Gives its rows, the usual rows, and its panes; which are 0 where there is no such window.
        """
        found = np.zeros((3, len(self.slices)))
        stop, is_odd = pane + 1 - self._first, self._is_unknown | self._is_incident
        for width in sorted(
            {min(2**power, self._day) for power in range(self._day.bit_length() + 1)}
        ):
            ends = stop - self._day * np.arange(_MOST_DAYS + 1)
            ends = ends[ends >= width]
            if (
                len(ends) <= _FEWEST_DAYS
                or found[2].all()
                or self._is_uncounted[stop - width : stop].any()
            ):
                break
            sums = self._reached[:, ends] - self._reached[:, ends - width]
            is_usable = np.stack([~is_odd[:, end - width : end].any(axis=1) for end in ends[1:]], 1)
            usual = sums[:, 1:].min(axis=1, where=is_usable, initial=np.inf)
            # Where the other slices have fallen as well, that is the total's alert and not theirs.
            others = sums[0] - sums
            others_usual = others[:, 1:].min(axis=1, where=is_usable, initial=np.inf)
            with np.errstate(all="ignore"):
                scale = np.nan_to_num(others[:, 0] / others_usual, nan=1).clip(max=1)
            if len(self.slices) == 2:  # the only slice is the total over again
                scale[1] = 0
            is_new = (
                (found[2] == 0) & (is_usable.sum(axis=1) >= _FEWEST_DAYS) & (usual >= _ENOUGH_ROWS)
            )
            found[:2, is_new] = sums[is_new, 0], usual[is_new] * scale[is_new]
            found[2, is_new] = width
        found[2, found[1] < 1] = 0
        return found[0], found[1], found[2]
