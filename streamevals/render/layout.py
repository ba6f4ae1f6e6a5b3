"""A report laid out for reading."""

import math
from collections import defaultdict
from collections.abc import Sequence

from streamevals.formatting import count, number, span
from streamevals.metrics import METRICS
from streamevals.render.table import WIDTH, TextTable
from streamevals.results.confusion import Confusion
from streamevals.results.per_class import weakest_first
from streamevals.results.report import Report

# The first that a report has are its headline; the rest follow in the order of their declaration.
_LEADING = ["roc_auc", "roc_auc_macro", "log_loss", "accuracy", "f1", "f1_macro"]
_LEADING += ["r2", "rmse", "mae", "bias", "precision", "recall", "mcc", "average_precision"]
_LEADING += ["subset_accuracy", "hamming_loss", "mean", "median", "quantile@0.95"]
_SHOWN_ELSEWHERE = {"tp", "fp", "fn", "tn", "tpr", "baseline_accuracy", "baseline_log_loss"}
_MOST_CLASSES = 20
_MOST_CLASSES_DRAWN = 12
_MISTAKES_LISTED = 10


def leading_metrics_first(report: Report) -> list[str]:
    return list(dict.fromkeys([*(name for name in _LEADING if name in report), *report]))


def headline(report: Report, most: int = 4) -> list[str]:
    """A baseline is given beside its metric, so it comes last."""
    names = leading_metrics_first(report)
    return sorted(names, key=lambda name: name.startswith("baseline_"))[:most]


def value_text(name: str, value: float) -> str:
    metric = METRICS.get(name)
    is_count = metric.is_total if metric else name in ("n", "support")
    return count(value) if is_count else number(value)


def report_blocks(report: Report, metrics: Sequence[str] | None = None) -> list[str | TextTable]:
    """With `metrics`, those alone."""
    names = list(metrics or leading_metrics_first(report))
    blocks: list[str | TextTable] = []
    if not metrics and report.n:
        blocks = [] if report.confusion is None else confusion_blocks(report.confusion)
        blocks += [*class_blocks(report), *output_blocks(report)]
    if not metrics and len(names) > len(_SHOWN_ELSEWHERE) + 3:  # a short list was chosen
        names = [name for name in names if name not in _SHOWN_ELSEWHERE]
    notes = filter(None, ["\n".join(undefined(report, names))])
    return [metric_table(report, names), *blocks, *report.remarks, *notes]


def metric_table(report: Report, names: Sequence[str]) -> TextTable:
    intervals = {name: found[:2] for name in names if (found := report.interval(name))}
    wide = report.wide_bounds
    columns = {
        "metric": names,
        "value": [value_text(name, report[name]) for name in names],
        "95% interval": [span(*intervals[name]) if name in intervals else "" for name in names],
        "baseline": ["" if (b := report.baseline(name)) is None else number(b) for name in names],
        "bounds": [span(*wide[name]) if name in wide else "" for name in names],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return TextTable(list(filled), list(zip(*filled.values(), strict=True)))


def confusion_blocks(confusion: Confusion) -> list[str | TextTable]:
    names = [str(label) for label in confusion.labels]
    if not names:
        return ["No rows."]
    if len(names) <= _MOST_CLASSES_DRAWN:
        rows = [[name, *map(count, row)] for name, row in zip(names, confusion.counts, strict=True)]
        table = TextTable(["true \\ predicted", *names], rows)
        if len(str(table).partition("\n")[0]) <= WIDTH:
            return [table]
    return [f"The commonest mistakes among {len(names):,} classes:", mistakes(confusion)]


def mistakes(confusion: Confusion) -> TextTable:
    found = confusion.mistakes(_MISTAKES_LISTED)
    rows = [[str(truth), str(predicted), count(weight)] for truth, predicted, weight in found]
    return TextTable(
        ["true", "predicted", "weight" if confusion.is_weighted else "rows"], rows, names=2
    )


def class_blocks(report: Report) -> list[str | TextTable]:
    classes = list(report.per_class.items())
    if not classes:
        return []
    names = list(classes[0][1])
    blocks: list[str | TextTable] = []
    if len(classes) > _MOST_CLASSES:
        order, weakest = weakest_first(dict(classes))
        title = "F1" if order == "f1" else "AUC"
        blocks = [f"The {_MOST_CLASSES} classes with the lowest {title}, of {len(classes):,}:"]
        classes = list(weakest.items())[:_MOST_CLASSES]
    rows = [
        [str(label), *(value_text(name, values.get(name, math.nan)) for name in names)]
        for label, values in classes
    ]
    return [*blocks, TextTable(["class", *names], rows)]


def output_blocks(report: Report) -> list[str | TextTable]:
    outputs, names = report.per_output, headline(report)
    if not outputs:
        return []
    rows = [
        [str(index), *(value_text(name, output[name]) for name in names)]
        for index, output in enumerate(outputs[:_MOST_CLASSES])
    ]
    table = TextTable(["output", *names], rows)
    if len(rows) < len(outputs):
        return [f"The first {len(rows)} outputs, of {len(outputs):,}:", table]
    return [table]


def undefined(report: Report, names: Sequence[str]) -> list[str]:
    by_reason = defaultdict(list)
    for name in sorted(names, key=[*report, *names].index):
        if reason := report.reason(name):
            by_reason[reason].append(name)
    if not report.n and any(report.metric(name).needs_labels for name in names):
        return ["The metrics are undefined: there are no rows."]
    return [f"Undefined, since {why}: {', '.join(some)}." for why, some in by_reason.items()]
