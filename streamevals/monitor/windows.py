"""Judging each pane when it is ready, and again if it gains rows. docs/alerts.md has the method."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.judgement import Verdict
from streamevals.inputs.slices import Slice
from streamevals.joining.pane_keeping import MANY_WAITING
from streamevals.monitor.alert_rules import Check
from streamevals.monitor.alerts import Alerts, in_slice
from streamevals.monitor.degradation import Finding
from streamevals.monitor.grid import Grid
from streamevals.monitor.pane_windows import PaneWindows
from streamevals.monitor.stale_rows import Window, failing_part
from streamevals.replay.notes import JudgedPane, MonitorNotes, Streak

NEARLY_ALL = 0.95  # of a pane's labels
_SECOND_TIMES = 4  # a pane that is judged again has this part of the first time's budget
_SUSPICIOUS = 25  # a shortfall within this many times the budget is not called fine
_WORST_FIRST = Verdict.FAILS, Verdict.CANNOT_TELL, Verdict.HOLDS


class Ready(NamedTuple):
    """The panes before `open` have ended. Those before `due` wait for no more labels."""

    open: int
    due: int
    is_early: bool = False  # whether a pane may be judged sooner, once nearly all labels are in
    ageing: float = -math.inf  # panes before it will soon be folded, unless many of their rows wait

    def is_ready(self, panes: Array, labelled: Array, expected: Array) -> Array:
        enough = np.where(panes < self.ageing, 1 - MANY_WAITING, NEARLY_ALL)
        is_full = (labelled >= enough * expected) & (labelled > 0) & self.is_early
        is_ready: Array = (panes < self.due) | ((panes < self.open) & is_full)
        return is_ready


class Windows:
    """Of the checks that need labels, or of those that do not.

    A window is a pane; for a slice with too few rows, as many up to that one as give it enough.
    `false_alarms` is the chance of any in a pane, and is shared among its tests.
    """

    def __init__(
        self, checks: Sequence[Check], alerts: Alerts, notes: MonitorNotes, false_alarms: float
    ) -> None:
        self.checks, self._alerts, self._notes = checks, alerts, notes
        self._needs_labels, self._false_alarms = checks[0].needs_labels, false_alarms
        self._judged_panes = notes.judged.setdefault(
            "labels" if self._needs_labels else "predictions", {}
        )
        self.judged: int | None = None  # the newest pane that has been, in all its slices
        self.doubts: list[str] = []  # about that pane

    def judge(self, grid: Grid, ready: Ready) -> bool:
        """Gives whether any pane had rows that were not judged before."""
        is_ready = ready.is_ready(grid.panes, grid.labelled, grid.labels_expected)
        panes_now, newest = self._panes_of(grid, ready, is_ready)
        if (through := self._notes.judged_through) is not None:
            self._judged_panes |= {
                pane: held for pane, held in panes_now.items() if pane <= through
            }
        changed = {pane for pane, held in panes_now.items() if self._judged_panes.get(pane) != held}
        due = set(changed)
        if newest is not None and newest != self.judged:  # as after a start, with other rules
            due.add(newest)
        self.judged = newest
        pooled_until: dict[Slice, int] = {}
        for pane in sorted(due):
            budget = self._false_alarms
            if (
                pane in changed
                and pane in self._judged_panes
                and self._judged_panes[pane].has_total
            ):
                budget /= _SECOND_TIMES
            windows = PaneWindows(grid, pane, is_ready, panes_now[pane].has_total, self.checks)
            is_backlog = newest is not None and pane < newest
            doubts = self._judge_pane(windows, budget, pooled_until if is_backlog else {})
            if pane == newest:
                self.doubts = doubts
        self._judged_panes.clear()
        self._judged_panes |= panes_now
        return bool(changed)

    def _panes_of(
        self, grid: Grid, ready: Ready, is_ready: Array
    ) -> tuple[dict[int, JudgedPane], int | None]:
        """Of each pane with anything to judge; and the newest that can be, in all its slices."""
        panes, own = np.unique(grid.panes, return_inverse=True)

        def by_pane(values: Array) -> Array:
            return np.bincount(own, values, len(panes))

        has_total = ready.is_ready(panes, by_pane(grid.labelled), by_pane(grid.labels_expected))
        is_complete, rows = has_total & (by_pane(~is_ready) == 0), grid.predictions
        if self._needs_labels:
            is_complete, rows = is_complete & (by_pane(grid.labelled) > 0), rows + grid.labelled
        each = zip(panes.tolist(), by_pane(rows * is_ready), has_total.tolist(), strict=True)
        panes_now = {pane: JudgedPane(int(n), total) for pane, n, total in each if n or total}
        return panes_now, int(panes[is_complete][-1]) if is_complete.any() else None

    def _judge_pane(
        self, cut: PaneWindows, budget: float, pooled_until: dict[Slice, int]
    ) -> list[str]:
        """Gives what it leaves in doubt. `pooled_until` spares a backlog overlapping windows."""
        grid, pane, doubts = cut.grid, cut.pane, []
        findings: dict[tuple[str, Slice], list[tuple[Finding, Window]]] = defaultdict(list)
        partly_judged: set[tuple[str, Slice]] = set()
        facts = [check for check in self.checks if check.is_fact]
        tests = [check for check in self.checks if not check.is_fact]
        for values, window in cut.panes(facts):
            for check in (check for check in facts if check.covers_slices or not values):
                findings[check.alert, values].append((check.test(values, window.report), window))
        for values, bases in (cut.windows(pooled_until) if tests else {}).items():
            if short := [check for check in tests if check.metric not in bases]:
                text = f"too few rows to judge {short[0].metric}"
                doubts.append(in_slice(grid.where(values), text))
                partly_judged |= {(check.alert, values) for check in short}
            for check in (check for check in tests if check.metric in bases):
                window, stale, newest = bases[check.metric]
                stale = stale or failing_part(partial(check.test, values), newest)
                findings[check.alert, values].append((check.test(values, window.report), window))
                findings[check.alert, values] += [stale] if stale else []
        budget /= max(sum(map(len, findings.values())), 1)
        for (name, values), own in findings.items():
            weighed = [
                (self._weighed(found, window, pane, (name, values), budget), window)
                for found, window in own
            ]
            found, window = min(
                weighed,
                key=lambda one: (_WORST_FIRST.index(one[0].verdict), not one[0].is_doubtful),
            )
            if found.verdict is Verdict.HOLDS and (name, values) in partly_judged:
                continue  # it must not resolve on one of its metrics alone
            report, where = window.report, grid.where(values)
            rows = report.rows if self._needs_labels else report.rows_for("predictions")
            found = found._replace(
                text=f"{found.text}, in {rows:,} rows {grid.span(window.first, pane)}"
            )
            first = window.first if found.verdict is Verdict.FAILS else pane
            self._alerts.record(name, where, found, grid.seconds(first, pane))
            if found.is_doubtful and found.verdict is not Verdict.FAILS:
                doubts.append(in_slice(where, found.text))
        return doubts

    def _weighed(
        self, found: Finding, window: Window, pane: int, key: tuple[str, Slice], budget: float
    ) -> Finding:
        """It fails only if chance does not explain that."""
        name, streaks, chance = json.dumps([*key, found.metric]), self._notes.streaks, found.chance
        if found.verdict is not Verdict.FAILS:
            streaks.pop(name, None)
            return found
        if chance is None:  # at the limit, a window falls short half of the time at most
            streak = streaks.setdefault(name, Streak())
            if streak.last_pane is None or window.first > streak.last_pane:
                streak.windows, streak.last_pane = streak.windows + 1, pane
            chance = 0.5**streak.windows
        if chance <= budget and found.may_alert:
            return found
        # Half of all sound windows are below their reference, so only a rule is always in doubt.
        is_doubtful = found.is_doubtful or chance <= _SUSPICIOUS * budget
        text = found.text if chance <= budget else f"{found.text}, which may be chance"
        return found._replace(verdict=Verdict.CANNOT_TELL, text=text, is_doubtful=is_doubtful)
