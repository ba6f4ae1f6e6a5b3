"""The parts of the page that are plain text: the metrics and the confusion matrix."""

from typing import NamedTuple

import numpy as np

from streamevals.report import layout
from streamevals.report.confusion import Confusion
from streamevals.report.page.titles import title
from streamevals.report.report import Report
from streamevals.report.table import count, number, span

MOST_CLASSES_DRAWN = 20
_TASKS = {
    "binary": "Binary classification",
    "multiclass": "Multiclass classification",
    "regression": "Regression",
}


class Reading(NamedTuple):
    """A metric in words and figures; what it lacks is empty."""

    name: str
    title: str
    meaning: str
    value: str
    interval: str
    baseline: str
    bounds: str
    reason: str


def readings(report: Report) -> dict[str, Reading]:
    intervals, bounds, reasons = report.intervals, layout.wide_bounds(report), report.reasons
    return {
        name: Reading(
            name,
            title(name),
            report.metrics[name].meaning,
            layout.value_text(name, report[name]),
            span(*intervals[name]) if name in intervals else "",
            "" if (b := report.baseline(name)) is None or b != b else number(b),
            span(*bounds[name]) if name in bounds else "",
            reasons.get(name, ""),
        )
        for name in layout.in_reading_order(report)
    }


def task(report: Report) -> str:
    if "binary_classes" in report.statistics:
        return _TASKS["binary"]
    tasks = set(_TASKS).intersection(*(metric.tasks for metric in report.metrics.values()))
    if tasks == {"regression"}:
        return _TASKS["regression"]
    return _TASKS["multiclass"] if len(report.per_class) > 2 else "Classification"


def confusion_rows(confusion: Confusion) -> list[tuple[str, list[tuple[str, float]]]]:
    """Each true class, with the count and the share of its rows under each prediction."""
    counts = confusion.counts
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(counts / counts.sum(axis=1, keepdims=True))
    return [
        (str(label), list(zip(map(count, row), row_shares, strict=True)))
        for label, row, row_shares in zip(confusion.labels, counts, shares.tolist(), strict=True)
    ]
