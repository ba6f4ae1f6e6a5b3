"""A report laid out for reading."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamevals.metrics import METRICS
from streamevals.report.table import Table, count, number, span

if TYPE_CHECKING:
    from streamevals.report.report import Report

# The first that a report has are its headline; the rest follow in the order of their declaration.
_LEADING = ["roc_auc", "roc_auc_macro", "log_loss", "accuracy", "f1", "f1_macro"]
_LEADING += ["r2", "rmse", "mae", "bias", "precision", "recall", "mcc", "average_precision"]
_SHOWN_ELSEWHERE = {"tp", "fp", "fn", "tn", "tpr", "baseline_accuracy", "baseline_log_loss"}
_MOST_CLASSES = 20
_WIDE_BOUNDS = 0.001


def in_reading_order(report: "Report") -> list[str]:
    return list(dict.fromkeys([*(name for name in _LEADING if name in report), *report]))


def headline(report: "Report", most: int = 4) -> list[str]:
    return in_reading_order(report)[:most]


def value_text(name: str, value: float) -> str:
    return count(value) if name == "support" or METRICS[name].is_total else number(value)


def report_blocks(report: "Report", metrics: Sequence[str] | None = None) -> list[str | Table]:
    """With `metrics`, those alone."""
    names = list(metrics or in_reading_order(report))
    blocks: list[str | Table] = []
    if not metrics and report.confusion is not None and report.n:
        blocks = [*report.confusion.blocks(), *class_blocks(report)]
    if not metrics and len(names) > len(_SHOWN_ELSEWHERE) + 3:  # a short list was chosen
        names = [name for name in names if name not in _SHOWN_ELSEWHERE]
    notes = filter(None, ["\n".join(undefined(report, names))])
    return [metric_table(report, names), *blocks, *report.remarks, *notes]


def metric_table(report: "Report", names: Sequence[str]) -> Table:
    intervals, wide = report.intervals, wide_bounds(report)
    columns = {
        "metric": names,
        "value": [value_text(name, report[name]) for name in names],
        "95% interval": [span(*intervals[name]) if name in intervals else "" for name in names],
        "baseline": ["" if (b := report.baseline(name)) is None else number(b) for name in names],
        "bounds": [span(*wide[name]) if name in wide else "" for name in names],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return Table(list(filled), list(zip(*filled.values(), strict=True)))


def wide_bounds(report: "Report") -> dict[str, tuple[float, float]]:
    """Bounds wider than 0.001, or for a metric in the target's own units than 1% of it."""

    def limit(name: str) -> float:
        return 0.01 * report[name] if report.metrics[name].range[1] == math.inf else _WIDE_BOUNDS

    return {name: b for name, b in report.bounds.items() if b[1] - b[0] > limit(name)}


def class_blocks(report: "Report") -> list[str | Table]:
    classes = list(report.per_class.items())
    blocks: list[str | Table] = []
    if len(classes) > _MOST_CLASSES:
        blocks = [f"The {_MOST_CLASSES} classes with the lowest F1, of {len(classes):,}:"]
        classes = sorted(classes, key=lambda item: item[1]["f1"])[:_MOST_CLASSES]
    names = list(classes[0][1]) if classes else []
    rows = [
        [str(label), *(value_text(name, values.get(name, math.nan)) for name in names)]
        for label, values in classes
    ]
    return [*blocks, Table(["class", *names], rows)]


def undefined(report: "Report", names: Sequence[str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in report.reasons.items():
        if name in names:
            by_reason[reason].append(name)
    if not report.n:
        return ["The metrics are undefined: there are no rows."]
    return [f"Undefined, since {why}: {', '.join(some)}." for why, some in by_reason.items()]


def remarks(report: "Report") -> list[str]:
    def value(name: str) -> float:
        return report.get(name, math.nan)

    found = []
    if value("accuracy") <= value("baseline_accuracy") < 1:
        found.append(
            "Accuracy is no better than always predicting the largest class "
            f"({number(report['baseline_accuracy'])})."
        )
    if value("roc_auc") < 0.5:
        found.append(
            "AUC is under 0.5, so the positive class is probably the other one. "
            "Check which class the score is for (positive, --positive)."
        )
    elif value("roc_auc_macro") < 0.5:
        found.append("AUC is under 0.5. Check that the classes are in the order of the columns.")
    elif value("log_loss_skill") < 0:
        found.append("Log-loss is worse than always predicting the class shares.")
    if value("r2") < 0:
        found.append("R² is negative: always predicting the mean would do better.")
    if wide := wide_bounds(report):
        found.append(
            f"The bins are too coarse to pin down {', '.join(wide)}: the exact value lies within "
            "the bounds. Raise max_bins (--max-bins) to narrow them."
        )
    return found
