"""The rows on which one pane is judged: its own, or for a small slice also earlier ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.enough import is_worth_judging
from streamevals.inputs.slices import Slice
from streamevals.monitor.alert_rules import Check
from streamevals.monitor.degradation import Finding
from streamevals.monitor.grid import Grid
from streamevals.monitor.stale_rows import Window, staleness
from streamevals.results.report import Report

_MOST_PANES_POOLED = 168


class _Pool(NamedTuple):
    """The windows of one slice that have been tried."""

    history: Array  # its groups, the newest first
    windows: list[Window]  # the pane alone, and then ever longer ones
    untried: list[int]  # the first panes of the rest, the earliest first
    metrics: list[str]  # that have not had enough rows yet


class Basis(NamedTuple):
    """What one metric of one slice is judged on."""

    window: Window
    staleness: tuple[Finding, Window] | None = None
    newest: Sequence[Window] = ()  # parts of it, each too short to be judged


class PaneWindows:
    """Of the groups of one pane that are ready, and if the pane as a whole is, of their total."""

    def __init__(
        self, grid: Grid, pane: int, is_ready: Array, has_total: bool, checks: Sequence[Check]
    ):
        self.grid, self.pane, self._has_total = grid, pane, has_total
        self._is_ready, self._needs_labels = is_ready, checks[0].needs_labels
        self._metrics = list(dict.fromkeys(check.metric for check in checks if not check.is_fact))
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

    def _has_enough(self, report: Report, metric: str) -> bool:
        return (
            is_worth_judging(report, [metric])
            if self._needs_labels
            else report.rows_for("predictions") >= FEWEST_ROWS
        )

    def windows(self, pooled_until: dict[Slice, int]) -> dict[Slice, dict[str, Basis]]:
        """For each metric the shortest with enough rows, if there is one."""
        grid, found = self.grid, dict[Slice, dict[str, Basis]]()
        recent = grid.in_panes(self.pane - _MOST_PANES_POOLED + 1, self.pane)[::-1]
        ready = recent[self._is_ready[recent]]
        totals = [] if self._total is None else [(None, self._total)]
        slices = zip(
            grid.slice_ids[self._members].tolist(), grid.groups[self._members], strict=True
        )
        pools: dict[Slice, _Pool] = {}
        for index, report in (*totals, *slices):
            values, alone = () if index is None else grid.slices[index], Window(report, self.pane)
            found[values] = {m: Basis(alone) for m in self._metrics if self._has_enough(report, m)}
            short = [metric for metric in self._metrics if metric not in found[values]]
            # Earlier labels say nothing of a full pane that has none.
            if short and (report.rows or report.rows_for("predictions") < FEWEST_ROWS):
                history = recent if index is None else ready[grid.slice_ids[ready] == index]
                unused = history[grid.panes[history] > pooled_until.get(values, -np.inf)]
                pools[values] = _Pool(history, [alone], self._first_panes(unused), short)
        while pools := {k: pool for k, pool in pools.items() if pool.metrics and pool.untried}:
            reports = self._pooled(
                {k: p.history[grid.panes[p.history] >= p.untried[-1]] for k, p in pools.items()}
            )
            for values, pool in pools.items():
                pool.windows.append(window := Window(reports[values], pool.untried.pop()))
                for metric in [m for m in pool.metrics if self._has_enough(window.report, m)]:
                    pool.metrics.remove(metric)
                    stale = staleness(grid, pool.history, metric, pool.windows)
                    found[values][metric] = Basis(window, stale, pool.windows[:-1])
                    if not (pool.metrics or stale):
                        pooled_until[values] = self.pane
        return found

    def _first_panes(self, groups: Array) -> list[int]:
        """Of windows that double in predictions, up to all these groups (given newest first)."""
        grid = self.grid
        if (grid.labelled if self._needs_labels else grid.predictions)[groups].sum() < FEWEST_ROWS:
            return []
        has_classes = self._needs_labels and "baseline_accuracy" in grid.groups.blank
        sizes = FEWEST_ROWS * 2.0 ** np.arange(int(has_classes), 64)
        ends = grid.predictions[groups].cumsum().searchsorted(sizes).clip(max=len(groups) - 1)
        return sorted(set(grid.panes[groups[ends]].tolist()) - {self.pane})

    def _pooled(self, groups: dict[Slice, Array]) -> dict[Slice, Report]:
        reports: dict[Slice, Report] = {}
        if () in groups:
            reports[()] = self.grid.groups[np.sort(groups.pop(()))].total()
        if groups:
            slices = self.grid.groups[np.sort(np.concatenate(list(groups.values())))].by_slice()
            reports |= {tuple(report.key.values()): report for report in slices}
        return reports
