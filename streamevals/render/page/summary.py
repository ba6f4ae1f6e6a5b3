"""The parts of the page that are plain text: facts, metrics and the confusion matrix."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from streamevals.formatting import count, number, slice_text, span
from streamevals.render import layout, text
from streamevals.render.page import periods
from streamevals.render.page.grids import Grid
from streamevals.render.page.titles import title
from streamevals.results.confusion import Confusion
from streamevals.results.overview import Overview, listed
from streamevals.results.report import Report

MOST_CLASSES_DRAWN = 20
_LONGEST_HEADING, _ALL_HEADINGS = 12, 80  # in characters
_TASKS = {
    "values": "Distribution",
    "predictions": "Predictions",
    "regression": "Regression",
    "multilabel": "Multilabel classification",
    "ranking": "Ranking",
}


class MetricLine(NamedTuple):
    """A metric in words and figures; what it lacks is empty."""

    name: str
    title: str
    meaning: str
    value: str
    interval: str
    baseline: str
    bounds: str
    reason: str


def facts(overview: Overview, grids: dict[str, Grid]) -> list[tuple[str, str]]:
    """Which rows these figures are of."""
    rows, report, groups = overview.rows, overview.overall, overview.groups
    shown = text.rows_of(report)
    noun = "Queries" if report.statistics["task"] == "ranking" else "Rows"
    found = {
        f"{noun} used": f"{rows.used:,}" + f" of {rows.read:,}" * (rows.read != rows.used),
        "Skipped": listed(rows.skipped),
        "Labels read": f"{rows.labels.get('read', 0):,}" * bool(rows.labels),
        "Labels unused": listed(rows.labels),
        "In these figures": f"{shown:,}" * (shown != rows.used),
        "Outputs": f"{outputs:,}" if (outputs := report.statistics.get("outputs")) else "",
    }
    if "binary_classes" in report.statistics:
        found["Positive class"] = str(report.statistics["binary_classes"][1])
    if groups and "slices" in grids:
        found["Slices"] = f"{len(grids['slices']['rows']):,} by {', '.join(groups.by)}"
    if groups is not None and groups.span:
        found["Window"] = " until ".join(map(_in_own_zone, groups.span))
    elif groups and groups.width and "panes" in grids:
        starts = sorted(row[0] for row in grids["panes"]["rows"] if row[0][0].isdigit())
        found[f"By {periods.noun(groups.width)}"] = " to ".join(
            dict.fromkeys(starts[:1] + starts[-1:])
        )
    if report.start:
        found["From"] = _in_own_zone(report.start)
    own = [(name, slice_text(value)) for name, value in report.key.items()]
    return [(label, fact) for label, fact in found.items() if fact] + own


def _in_own_zone(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} {time.tzinfo}"


def utc(time: datetime) -> str:
    return f"{time.astimezone(UTC) if time.tzinfo else time:%Y-%m-%d %H:%M:%S} UTC"


def readings(report: Report, leading: Sequence[str]) -> dict[str, MetricLine]:
    bounds = report.wide_bounds
    return {
        name: MetricLine(
            name,
            title(name),
            report.metric(name).meaning,
            layout.value_text(name, report[name]),
            span(*found[:2]) if (found := report.interval(name)) else "",
            "" if (b := report.baseline(name)) is None or math.isnan(b) else number(b),
            span(*bounds[name]) if name in bounds else "",
            report.reason(name) or "",
        )
        for name in [*layout.leading_metrics_first(report), *leading]
    }


def task(report: Report) -> str:
    if "binary_classes" in report.statistics:
        return "Binary classification"
    if report.statistics["task"] in _TASKS:
        return _TASKS[report.statistics["task"]]
    many = report.confusion is None or len(report.confusion.labels) > 2
    return "Multiclass classification" if many else "Classification"


def needs_numbering(confusion: Confusion) -> bool:
    """Whether its names are too long to head the columns."""
    lengths = [len(str(label)) for label in confusion.labels]
    return max(lengths, default=0) > _LONGEST_HEADING or sum(lengths) > _ALL_HEADINGS


def confusion_rows(confusion: Confusion) -> list[tuple[str, list[tuple[str, float]]]]:
    """Each true class, with the count and the share of its rows under each prediction."""
    counts = confusion.counts
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(counts / counts.sum(axis=1, keepdims=True))
    return [
        (str(label), list(zip(map(count, row), row_shares, strict=True)))
        for label, row, row_shares in zip(confusion.labels, counts, shares.tolist(), strict=True)
    ]
