"""The points of the charts that describe all the rows together."""

import math
from typing import Any

import numpy as np

from streamevals.columns import Array, Label
from streamevals.formatting import finite_or_none, number
from streamevals.metrics import METRICS
from streamevals.metrics.curves import Curves
from streamevals.metrics.declaration import Statistics
from streamevals.results.report import Report

MOST_CLASSES = 20
_MOST_POINTS = 400

Chart = dict[str, Any]


def score_charts(report: Report) -> list[Chart]:
    """For the positive class, or else for each class against the rest, the weakest first."""
    statistics = report.statistics
    if not report.n:
        return []
    if "class_scores" in statistics:
        by_class = statistics["class_scores"].by_class
        aucs = {
            k: METRICS["roc_auc"].evaluate(Statistics(scores=h))[0] for k, h in by_class.items()
        }
        weakest = sorted(aucs, key=lambda k: math.inf if math.isnan(aucs[k]) else aucs[k])
        return [
            _of_class(report.curves, label, label, "the rest", aucs[label])
            for label in weakest[:MOST_CLASSES]
        ]
    if "scores" not in statistics:
        return []
    negative, positive = statistics["binary_classes"]
    auc = METRICS["roc_auc"].evaluate(statistics)[0]
    return [_of_class(report.curves, None, positive, negative, auc) | _operating_point(report)]


def _of_class(curves: Curves, label: Label | None, name: Label, rest: Label, auc: float) -> Chart:
    scores = curves.scores(label)
    chart = {"name": str(name), "rest": str(rest), "auc": number(auc)}
    chart_of_scores = chart | {"scores": listed(scores._asdict())}
    if math.isnan(auc):  # with one class there is nothing to rank
        return chart_of_scores
    share = scores.positive.sum() / (scores.positive.sum() + scores.negative.sum())
    precision, recall, thresholds = curves.precision_recall(label)
    return chart_of_scores | {
        "roc": _thinned(*curves.roc(label)),
        "pr": _thinned(recall, precision, thresholds),
        "share": finite_or_none(share),
    }


def _operating_point(report: Report) -> Chart:
    if "counts" not in report.statistics:
        return {}
    names = ("fpr", "recall", "precision")
    values = {name: METRICS[name].evaluate(report.statistics)[0] for name in names}
    return {"cut": {name: finite_or_none(value) for name, value in values.items()}}


def _thinned(x: Array, y: Array, thresholds: Array) -> Chart:
    """Points evenly spaced along the curve, so that its steep parts keep their shape."""
    travelled = np.r_[0, np.nan_to_num(np.hypot(np.diff(x), np.diff(y))).cumsum()]
    reached = travelled.searchsorted(np.linspace(0, travelled[-1], _MOST_POINTS))
    kept = np.unique(np.r_[reached, np.maximum(reached - 1, 0)])  # both ends of a long step
    return listed({"x": x[kept].round(5), "y": y[kept].round(5), "thresholds": thresholds[kept]})


def calibration_chart(report: Report) -> Chart | None:
    drawn = report.n and "calibration" in report.statistics
    return listed(report.curves.calibration()._asdict()) if drawn else None


def listed(arrays: dict[str, Array]) -> Chart:
    return {
        name: [finite_or_none(value) for value in array.tolist()] for name, array in arrays.items()
    }
