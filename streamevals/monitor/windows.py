"""Judging each pane when it is ready, and again if it gains rows. docs/alerts.md has the method."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS, has_enough_rows
from streamevals.decisions.judgement import Verdict
from streamevals.inputs.slices import Slice
from streamevals.monitor.alert_rules import Check
from streamevals.monitor.alerts import Alerts, placed
from streamevals.monitor.degradation import Finding
from streamevals.monitor.grid import Grid
from streamevals.replay.notes import MonitorNotes, Streak
from streamevals.results.report import Report

NEARLY_ALL = 0.95  # of a pane's labels
_MOST_PANES_POOLED = 168
_SECOND_LOOKS = 4  # a pane that is judged again has this part of the first look's budget
_SUSPICIOUS = 25  # a shortfall within this many times the budget is not called fine
_WORST_FIRST = Verdict.FAILS, Verdict.CANNOT_TELL, Verdict.HOLDS


class Ready(NamedTuple):
    """The panes before `open` have ended. Those before `due` wait for no more labels."""

    open: int
    due: int
    is_early: bool = False  # whether a pane may be judged sooner, once nearly all labels are in

    def of(self, panes: Array, labelled: Array, predictions: Array) -> Array:
        is_full = (labelled >= NEARLY_ALL * predictions) & (labelled > 0) & self.is_early
        is_ready: Array = (panes < self.due) | ((panes < self.open) & is_full)
        return is_ready


class Window(NamedTuple):
    report: Report
    first: int  # pane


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
        self._marks = notes.judged.setdefault("labels" if self._needs_labels else "predictions", {})
        self.judged: int | None = None  # the newest pane that has been, in all its slices
        self.doubts: list[str] = []  # about that pane

    def judge(self, grid: Grid, ready: Ready) -> None:
        panes, own = np.unique(grid.panes, return_inverse=True)
        sums = [np.bincount(own, rows, len(panes)) for rows in (grid.n, grid.predictions)]
        is_whole_ready = ready.of(panes, *sums)
        is_ready = ready.of(grid.panes, grid.n, grid.predictions)
        rows = grid.predictions + grid.n * self._needs_labels
        marks = 2 * np.bincount(own, rows * is_ready, len(panes)).astype(np.int64) + is_whole_ready
        now = {
            pane: mark for pane, mark in zip(panes.tolist(), marks.tolist(), strict=True) if mark
        }
        if (through := self._notes.judged_through) is not None:
            self._marks |= {pane: mark for pane, mark in now.items() if pane <= through}
        changed = {pane for pane, mark in now.items() if self._marks.get(pane) != mark}
        complete = panes[is_whole_ready & (np.bincount(own, ~is_ready, len(panes)) == 0)]
        newest = int(complete[-1]) if len(complete) else None
        if newest is not None and newest != self.judged:  # as after a start, with other rules
            changed.add(newest)
        self.judged = newest
        is_settled = is_ready & ~np.isin(grid.panes, list(changed))
        last_settled = np.full(len(grid.slices), -np.inf)
        np.maximum.at(last_settled, grid.slice_ids[is_settled], grid.panes[is_settled])
        latest = dict(zip(grid.slices, last_settled.tolist(), strict=True))
        latest[()] = max((p for p in now.keys() - changed if now[p] % 2), default=-np.inf)
        pooled_until: dict[Slice, int] = {}
        for pane in sorted(changed):
            look = _Look(grid, pane, is_ready, bool(now[pane] % 2), self._needs_labels)
            is_second = self._marks.get(pane, now[pane]) != now[pane] and self._marks[pane] % 2
            budget = self._false_alarms / (_SECOND_LOOKS if is_second else 1)
            doubts = self._judge_pane(
                look, budget, latest, {} if pane >= (newest or pane) else pooled_until
            )
            self.doubts = doubts if pane == newest else self.doubts
        self._marks.clear()
        self._marks |= now

    def _judge_pane(
        self,
        look: "_Look",
        budget: float,
        latest: dict[Slice, float],
        pooled_until: dict[Slice, int],
    ) -> list[str]:
        """Gives what it leaves in doubt. `pooled_until` spares a backlog overlapping windows."""
        grid, pane, doubts = look.grid, look.pane, []
        findings: dict[tuple[str, Slice], list[tuple[Finding, Window]]] = defaultdict(list)
        facts = [check for check in self.checks if check.is_fact]
        tests = [check for check in self.checks if not check.is_fact]
        windows = dict(look.windows(pooled_until)) if tests else {}
        for checks, each in ((facts, dict(look.panes(facts))), (tests, windows)):
            for values, window in each.items():
                if window is None:
                    doubts.append(
                        placed(grid.where(values), f"too few rows to judge {checks[0].metric}")
                    )
                    continue
                for check in (check for check in checks if check.covers_slices or not values):
                    if found := check.test(values, window.report):
                        findings[check.alert, values].append((found, window))
        budget /= max(sum(map(len, findings.values())), 1)
        for (name, values), own in findings.items():
            weighed = [
                self._weighed(found, window, look, (name, values), budget) for found, window in own
            ]
            found = min(
                weighed, key=lambda one: (_WORST_FIRST.index(one.verdict), not one.is_doubtful)
            )
            window, where = own[0][1], grid.where(values)
            rows = window.report.n if self._needs_labels else window.report.rows_for("predictions")
            found = found._replace(
                text=f"{found.text}, in {rows:,} rows {grid.span(window.first, pane)}"
            )
            first = window.first if found.verdict is Verdict.FAILS else pane
            self._alerts.record(
                name, where, found, grid.seconds(first, pane), pane > latest[values]
            )
            if found.is_doubtful:
                doubts.append(placed(where, found.text))
        return doubts

    def _weighed(
        self, found: Finding, window: Window, look: "_Look", key: tuple[str, Slice], budget: float
    ) -> Finding:
        """It fails only if chance does not explain that."""
        name, streaks, chance = json.dumps([*key, found.metric]), self._notes.streaks, found.chance
        if found.verdict is not Verdict.FAILS:
            streaks.pop(name, None)
            return found._replace(
                is_doubtful=found.is_doubtful or found.verdict is Verdict.CANNOT_TELL
            )
        if chance is None:  # at the limit, a window falls short half of the time at most
            streak = streaks.setdefault(name, Streak())
            if streak.last_pane is None or window.first > streak.last_pane:
                streak.windows, streak.last_pane = streak.windows + 1, look.pane
            chance = 0.5**streak.windows
        if chance <= budget:
            return found
        # Half of all sound windows are below their reference, so only a rule is always in doubt.
        is_doubtful = chance <= _SUSPICIOUS * budget or key[0].startswith(f"{found.metric} ")
        text = f"{found.text}, which may be chance"
        return found._replace(verdict=Verdict.CANNOT_TELL, text=text, is_doubtful=is_doubtful)


class _Look:
    """At the groups of one pane that are ready, and if the pane as a whole is, at their total."""

    def __init__(self, grid: Grid, pane: int, is_ready: Array, has_total: bool, needs_labels: bool):
        self.grid, self.pane, self._has_total = grid, pane, has_total
        self._is_ready, self._needs_labels = is_ready, needs_labels
        self._own = grid.in_panes(pane, pane)
        self._members = self._own[is_ready[self._own]] if grid.groups.by else self._own[:0]
        self._total = grid.groups[self._own].total() if has_total else None

    def panes(self, facts: Sequence[Check]) -> Iterator[tuple[Slice, Window]]:
        """The pane alone: of the total and of each slice, also of one that has gone silent."""
        if facts and self._total is not None:
            yield (), Window(self._total, self.pane)
        if any(check.covers_slices for check in facts) and self.grid.groups.by:
            grid = self.grid
            for report in grid.groups[self._members]:
                yield tuple(report.key.values()), Window(report, self.pane)
            if self._has_total and not self._needs_labels:
                earlier = grid.slice_ids[: self._own[0]]
                for absent in np.setdiff1d(earlier, grid.slice_ids[self._own]).tolist():
                    yield grid.slices[absent], Window(grid.groups.blank, self.pane)

    def _has_enough(self, report: Report) -> bool:
        return (
            has_enough_rows(report)
            if self._needs_labels
            else report.rows_for("predictions") >= FEWEST_ROWS
        )

    def windows(self, pooled_until: dict[Slice, int]) -> Iterator[tuple[Slice, Window | None]]:
        """None for a slice that has too few rows, however many panes are taken."""
        grid, rows = self.grid, self.grid.n if self._needs_labels else self.grid.predictions
        recent = grid.in_panes(self.pane - _MOST_PANES_POOLED + 1, self.pane)[::-1]
        small: dict[Slice, Array] = {}  # each one's groups, the newest first
        if self._total is not None and self._has_enough(self._total):
            yield (), Window(self._total, self.pane)
        elif self._total is not None:
            small[()] = recent
        recent = recent[self._is_ready[recent]]
        for group, report in zip(self._members.tolist(), grid.groups[self._members], strict=True):
            values = grid.slices[grid.slice_ids[group]]
            if self._has_enough(report):
                yield values, Window(report, self.pane)
            else:
                small[values] = recent[grid.slice_ids[recent] == grid.slice_ids[group]]
        wanted = FEWEST_ROWS * (
            1 + ("baseline_accuracy" in grid.groups.blank and self._needs_labels)
        )
        for values in pooled_until.keys() & small.keys():
            small[values] = small[values][grid.panes[small[values]] > pooled_until[values]]
        while small:
            taken = {}
            for values, own in small.items():
                enough = own[min(int(rows[own].cumsum().searchsorted(wanted)), len(own) - 1)]
                taken[values] = own[grid.panes[own] >= grid.panes[enough]]
            reports = self._pooled(
                {k: own for k, own in taken.items() if rows[own].sum() >= FEWEST_ROWS}
            )
            for values, own in taken.items():
                if values in reports and self._has_enough(reports[values]):
                    pooled_until[values] = self.pane
                    yield values, Window(reports[values], int(grid.panes[own[-1]]))
                elif len(own) == len(small[values]):
                    yield values, None
                else:
                    continue
                del small[values]
            wanted *= 2

    def _pooled(self, groups: dict[Slice, Array]) -> dict[Slice, Report]:
        reports: dict[Slice, Report] = {}
        if () in groups:
            reports[()] = self.grid.groups[np.sort(groups.pop(()))].total()
        if groups:
            slices = self.grid.groups[np.sort(np.concatenate(list(groups.values())))].by_slice()
            reports |= {tuple(report.key.values()): report for report in slices}
        return reports
