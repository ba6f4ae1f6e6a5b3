"""Whether there are enough rows to test a metric. What that takes is read from its declaration."""

import math
from collections.abc import Sequence

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.row_kinds import RowKind
from streamevals.results.confusion import class_counts
from streamevals.results.report import Report
from streamevals.results.weights import effective_rows_of
from streamevals.statistics.counts import FN, FP, TN, TP, BinaryCounts
from streamevals.statistics.moments import Mean
from streamevals.tasks.predictions import SELECTIONS

_CELLS = {
    RowKind.POSITIVE: (FN, TP),
    RowKind.NEGATIVE: (TN, FP),
    RowKind.PREDICTED_POSITIVE: (FP, TP),
    RowKind.PREDICTED_NEGATIVE: (TN, FN),
}


def shortage(report: Report, name: str) -> str | None:
    """What a test of this metric needs and the report lacks, such as "30 positive rows"."""
    if report.rows_for(name) < FEWEST_ROWS:
        return f"{FEWEST_ROWS} rows"
    for kind, rows in rows_needed(report, report.metric(name)).items():
        if _is_short(rows):
            return f"{FEWEST_ROWS} {kind}"
    return None


def is_worth_judging(report: Report, metrics: Sequence[str]) -> bool:
    """For alerts.

    Two classes of 30 rows always are. Otherwise a model that has stopped predicting a class would
    leave a rule on its precision waiting, and the rule on its recall with it.
    """
    if report.rows >= FEWEST_ROWS and not _is_short(_rows_of_second_class(report)):
        return True
    return bool(metrics) and not any(shortage(report, name) for name in metrics)


def _is_short(rows: float) -> bool:
    return rows < FEWEST_ROWS - 1e-6


def rows_needed(report: Report, metric: Metric) -> dict[str, float]:
    """Each kind of row that the metric rests on, and how many unweighted rows those are worth."""
    if SELECTIONS in metric.needs and SELECTIONS in report.statistics:
        return {RowKind.ANY: float(effective_rows_of(report.statistics[SELECTIONS]))}
    if not metric.needs_labels:
        return {}
    classes = _classes(report)
    if classes is None:
        return {RowKind.ANY: _rows_of_a_mean(report)}
    weights, squares = classes
    if metric.follows_mean:  # where nearly all rows are of one class, the others carry a loss
        others = weights.argsort()[:-1]
        return {
            RowKind.ANY: _effective_rows(weights, squares),
            "rows beside its commonest class": _effective_rows(weights[others], squares[others]),
        }
    counts = report.statistics["counts"] if "counts" in report.statistics else None  # noqa: SIM401
    needed: dict[str, float] = {}
    for kind in metric.rests_on:
        if kind is RowKind.ANY:
            needed[kind] = _effective_rows(weights, squares)
        elif kind in _CELLS and isinstance(counts, BinaryCounts):
            cells = np.reshape(counts.fields, (2, 4))
            needed[kind] = _effective_rows(*cells.take(_CELLS[kind], axis=1))
        else:
            needed[RowKind.TWO_CLASSES] = _rows_of_second_class(report)
    return needed


def _effective_rows(weights: Array, squares: Array) -> float:
    """Uneven weights make rows count as fewer."""
    return float(weights.sum() / squares.sum() * weights.sum()) if squares.any() else 0.0


def counted_classes(statistics: Statistics) -> tuple[Array, Array] | None:
    """Each true class's weight and sum of squared weights, where classes were counted."""
    counted = next((name for name in ("counts", "labels") if name in statistics), None)
    if counted is None:
        return None
    counts = class_counts(statistics, counted)
    truth, tally = counts.cell_classes[0], counts.tally
    return np.bincount(truth, tally.weights[0]), np.bincount(truth, tally.squared_weights[0])


def _classes(report: Report) -> tuple[Array, Array] | None:
    """The same, or else from the scores of two classes."""
    statistics = report.statistics
    if counted := counted_classes(statistics):
        return counted
    if "scores" in statistics:
        tally = statistics["scores"].tally
        return tally.weights.sum(axis=1), tally.squared_weights.sum(axis=1)
    return None


def _rows_of_a_mean(report: Report) -> float:
    statistics = report.statistics
    means = [one for name in statistics.names() if isinstance(one := statistics[name], Mean)]
    is_known = means and means[0].by_squared_weight.weight
    return float(means[0].effective_rows) if is_known else math.inf


def _rows_of_second_class(report: Report) -> float:
    """How many unweighted rows the second largest class is worth; without classes, all the rows."""
    classes = _classes(report)
    if classes is None:
        return _rows_of_a_mean(report)
    weights, squares = (sums[classes[1] > 0] for sums in classes)
    rows = np.sort(weights / squares * weights)
    return float(rows[-2]) if len(rows) > 1 else 0.0
