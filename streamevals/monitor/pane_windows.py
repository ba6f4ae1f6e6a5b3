"""The rows on which one pane is judged: its own, or for a small slice also earlier ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.enough import is_worth_judging
from streamevals.inputs.slices import Slice
from streamevals.monitor.alert_rules import Check
from streamevals.monitor.grid import Grid
from streamevals.results.report import Report

_MOST_PANES_POOLED = 168


class Window(NamedTuple):
    report: Report
    first: int  # pane


class PaneWindows:
    """Of the groups of one pane that are ready, and if the pane as a whole is, of their total."""

    def __init__(
        self, grid: Grid, pane: int, is_ready: Array, has_total: bool, checks: Sequence[Check]
    ):
        self.grid, self.pane, self._has_total = grid, pane, has_total
        self._is_ready, self._needs_labels = is_ready, checks[0].needs_labels
        self._metrics = [check.metric for check in checks if not check.is_fact]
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
            is_worth_judging(report, self._metrics)
            if self._needs_labels
            else report.rows_for("predictions") >= FEWEST_ROWS
        )

    def windows(self, pooled_until: dict[Slice, int]) -> Iterator[tuple[Slice, Window | None]]:
        """None for a slice that has too few rows, however many panes are taken."""
        grid, rows = self.grid, self.grid.n if self._needs_labels else self.grid.predictions
        recent = grid.in_panes(self.pane - _MOST_PANES_POOLED + 1, self.pane)[::-1]
        small: dict[Slice, Array] = {}  # each one's groups, the newest first
        ready = recent[self._is_ready[recent]]
        totals = [] if self._total is None else [(None, self._total)]
        slices = zip(
            grid.slice_ids[self._members].tolist(), grid.groups[self._members], strict=True
        )
        for index, report in (*totals, *slices):
            values = () if index is None else grid.slices[index]
            if self._has_enough(report):
                yield values, Window(report, self.pane)
            elif report.n or not self._needs_labels:
                small[values] = recent if index is None else ready[grid.slice_ids[ready] == index]
            elif report.rows_for("predictions") >= FEWEST_ROWS:
                yield values, None  # earlier labels say nothing of a pane that has none
        has_classes = self._needs_labels and "baseline_accuracy" in grid.groups.blank
        wanted = 2 * FEWEST_ROWS if has_classes else FEWEST_ROWS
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
