"""The figures that lead a monitor's page: the newest pane's, and the newest that have labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamevals.groups.keys import NO_PANE
from streamevals.render.page import periods, summary
from streamevals.render.text import share_text
from streamevals.results.report import Report
from streamevals.results.reports import Reports

_FEW_ROWS = 30
_MOST_TILES = 4  # of metrics with labels, and of those without


class Figures(NamedTuple):
    heading: str
    about: str  # which pane, and how much of it
    readings: list[summary.MetricLine]


def newest_figures(panes: Reports, metrics: Sequence[str], open_pane: int) -> list[Figures]:
    """`panes` has no slices. Clocks differ, so some may have yet to begin: those are left out."""
    numbers, width, blank = panes.group_keys.panes, panes.width, panes.blank
    begun = np.flatnonzero((numbers != NO_PANE) & (numbers <= open_pane))
    if not (len(begun) and width):
        return []
    begun = begun[numbers[begun].argsort()]
    reports = dict(zip(numbers[begun].tolist(), panes[begun], strict=True))
    noun, newest = periods.noun(width), max(reports)
    with_labels = [name for name in metrics if blank.metric(name).needs_labels][:_MOST_TILES]
    without = [name for name in metrics if not blank.metric(name).needs_labels][:_MOST_TILES]

    def figures(heading: str, pane: int, names: Sequence[str], *notes: str) -> Figures:
        when = periods.pane_text(width, pane) + ", so far" * (pane == open_pane)
        if min(map(reports[pane].rows_for, names)) < _FEW_ROWS:
            notes += ("few rows, so expect noise",)
        readings = summary.readings(reports[pane], names)
        return Figures(heading, " · ".join([when, *notes]), [readings[name] for name in names])

    heading = f"Newest {noun}" + " with rows" * (newest < open_pane - 1)
    if not with_labels:
        return [figures(heading, newest, without)]
    labelled = _newest_labelled(reports, open_pane)
    if labelled == newest and _labelled_share(reports[newest]) == 1:
        return [figures(heading, newest, [*without, *with_labels])]
    found = [figures(heading, newest, without)] if without else []
    if labelled is None:
        return [*found, Figures("Labels", "None so far.", [])]
    share = f"{share_text(_labelled_share(reports[labelled]))} labelled"
    return [*found, figures(f"Newest labelled {noun}", labelled, with_labels, share)]


def _labelled_share(report: Report) -> float:
    rows = report.rows_for("predictions") if "predictions" in report else report.rows
    return report.rows / max(rows, 1)


def _newest_labelled(reports: dict[int, Report], open_pane: int) -> int | None:
    """The first labels are seldom a fair sample, so a pane needs half the share of the fullest."""
    shares = {pane: _labelled_share(report) for pane, report in reports.items() if report.n}
    if len(shares) > 1 and open_pane in shares and reports[open_pane].rows < _FEW_ROWS:
        del shares[open_pane]
    enough = max(shares.values(), default=0) / 2
    return max((pane for pane, share in shares.items() if share >= enough), default=None)
