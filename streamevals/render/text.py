"""Each kind of result as paragraphs and tables, for a terminal or a notebook."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from streamevals.formatting import number, slice_text, timestamp
from streamevals.groups.keys import NO_PANE
from streamevals.metrics import estimates
from streamevals.render import layout
from streamevals.render.table import TextTable
from streamevals.results.confusion import Confusion
from streamevals.results.overview import Overview
from streamevals.results.report import Report
from streamevals.results.reports import Reports

ROWS_SHOWN = 50
_HEADLINE_METRICS = 4
Blocks = list[str | TextTable]


def blocks_of(result: Any) -> Blocks:
    if isinstance(result, Confusion):
        return layout.confusion_blocks(result)
    if isinstance(result, Reports):
        return group_blocks(result)
    rows = rows_of(result)
    return [f"{rows:,} row{'s' * (rows != 1)}", *report_blocks(result)]


def group_blocks(
    groups: Reports,
    metrics: Sequence[str] | None = None,
    limit: int | None = ROWS_SHOWN,
) -> Blocks:
    window = [f"From {' until '.join(map(timestamp, groups.span))}."] if groups.span else []
    if not groups:
        return [*window, "No groups."]
    order, every = groups.sorted_by, groups.every
    metrics = metrics or group_metrics(groups)
    newest_matter = bool(every) and not order
    shown = groups if not limit else groups[-limit:] if newest_matter else groups[:limit]
    shown.columns(metrics, "values")
    labelled = "rows" if groups.blank.has_repeats else "n"
    counted = "predictions" if is_unlabelled(groups.blank) else labelled
    metrics = [name for name in metrics if name != counted]
    has_share = lacks_labels(groups) and "labelled_share" not in metrics
    names = [f"start ({groups.timezone})"] * bool(every) + list(groups.by)
    rows = [
        [
            *key_cells(report, every),
            f"{rows_of(report):,}",
            *([share_text(report["labelled_share"])] if has_share else []),
            *(layout.value_text(name, report[name]) for name in metrics),
        ]
        for report in shown
    ]
    blocks: Blocks = [
        *window,
        TextTable([*names, counted, *["labelled"] * has_share, *metrics], rows, len(names)),
    ]
    if groups.kept_from and (shown.group_keys.panes == NO_PANE).any():
        blocks.append(f"(earlier) holds every row before {timestamp(groups.kept_from)}.")
    if len(shown) < len(groups):
        which = "worst" if order not in (None, "n") else "last" if newest_matter else "first"
        blocks.append(f"These are the {which} {len(shown)} of {len(groups):,} groups.")
    return blocks


def group_metrics(groups: Reports) -> list[str]:
    """The columns of a table of groups, unless others are chosen."""
    names, order = headline(groups.blank), groups.sorted_by
    return [order, *names[:-1]] if order and order not in ("n", *names) else names


def share_text(share: float) -> str:
    """100% only if it is all, and 0% only if it is none."""
    if math.isnan(share):
        return "-"
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def key_cells(report: Report, every: str | None) -> list[str]:
    """A group's start, where there are panes, and its slice values."""
    start = [start_text(report.start, every)] if every else []
    return [*start, *map(slice_text, report.key.values())]


def start_text(start: datetime | None, every: str) -> str:
    """A pane's start, as precise as its width calls for."""
    if start is None:
        return "(earlier)"
    length = {"o": 7, "w": 10, "d": 10, "s": 19}.get(every[-1], 16)
    return start.isoformat(" ")[:length]


def overview_blocks(
    overview: Overview,
    metrics: Sequence[str] | None = None,
    limit: int | None = ROWS_SHOWN,
    *,
    is_brief: bool = False,
) -> Blocks:
    """The groups, then all their rows together: if `is_brief`, only the metrics of their table."""
    heading, overall, groups = str(overview.rows), overview.overall, overview.groups
    if overall.rows != overall.n:
        heading += f"\nThese figures count {overall.rows:,} rows, by their weights."
    elif (rows := rows_of(overall)) != overview.rows.used:
        heading += f"\nThese figures are of {rows:,} of those rows."
    if groups is None:
        return [heading, *report_blocks(overall, metrics)]
    table = group_blocks(groups, metrics, limit)
    if groups.span:
        heading += f"\n{table.pop(0)}"
    table += [
        f"The mean {name} of the groups that have one, by their rows, is {number(mean)}."
        for name, mean in overview.means.items()
    ]
    if is_brief and not metrics:
        metrics = group_metrics(groups)
    return [heading, *table, "All groups together:", *report_blocks(overall, metrics)]


def is_unlabelled(report: Report) -> bool:
    """Whether it is only of predictions, so that its `n` of 0 says nothing."""
    return "predictions" in report and not any(m.needs_labels for m in report.metrics.values())


def rows_of(report: Report) -> int:
    return report.rows_for("predictions") if is_unlabelled(report) else report.rows


def lacks_labels(groups: Reports) -> bool:
    """Whether labels were asked for, and some predictions have none."""
    if "labelled_share" not in groups.blank or is_unlabelled(groups.blank):
        return False
    (shares,) = groups.columns(["labelled_share"], "values").values()
    return bool((shares < 1).any())


def headline(report: Report) -> list[str]:
    """The few metrics that are given for each group."""
    labelled = layout.headline(_part(report, needs_labels=True), _HEADLINE_METRICS)
    estimated = [name for name in report if name.startswith(estimates.PREFIX)]
    drift = [name for name in ("score_psi", "score_ks") if name in report]
    if labelled and drift:
        return [labelled[0], *(estimated[:1] or labelled[1:2]), drift[0]]
    return labelled or [name for name in ("mean_score", *drift, *estimated[:1]) if name in report]


def _part(report: Report, needs_labels: bool) -> Report:
    metrics = {k: m for k, m in report.metrics.items() if m.needs_labels == needs_labels}
    return Report(metrics, report.statistics, report.n)


def _narrowed(report: Report, names: Sequence[str]) -> Report:
    """With these metrics and what they are judged against, so that it remarks on no others."""
    beside = [report.metric(name).baseline for name in names]
    beside += ["baseline_accuracy", "labelled_share"]  # which tell of labels that are missing
    if "log_loss" in names:
        beside.append("log_loss_skill")
    kept = [*(name for name in report if name in names or name in beside), *names]
    return Report({name: report.metric(name) for name in kept}, report.statistics, report.n)


def report_blocks(report: Report, metrics: Sequence[str] | None = None) -> Blocks:
    """The metrics of labelled rows; then those of all predictions, where they add anything."""
    if metrics:
        report = _narrowed(report, metrics)
    labelled, blocks = _part(report, needs_labels=True), Blocks()
    chosen = [name for name in metrics or () if report.metric(name).needs_labels]
    names = [name for name in metrics or report if not report.metric(name).needs_labels]
    if not (metrics or "score_ks" in report or report.get("labelled_share", 1) < 1):
        names = [] if labelled else names
    if is_unlabelled(report) and not metrics:
        names.remove("labelled_share")
    if chosen or (labelled and not metrics and (report.n or not names)):
        blocks = layout.report_blocks(labelled, chosen or None)
    elif names and not metrics:
        blocks = ["No prediction has a label yet." if labelled else "No labels were read."]
    if names:
        blocks += [layout.metric_table(report, names), *layout.undefined(report, names)]
    return [*blocks, *(remark for remark in report.remarks if remark not in blocks)]
