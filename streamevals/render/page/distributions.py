"""Histograms: of errors, and of predictions or plain values beside those of the reference."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamevals.metrics.curves import cells_of, in_equal_bins
from streamevals.metrics.reference import predicted_classes
from streamevals.render.page.curves import MOST_CLASSES, Chart, listed
from streamevals.results.report import Report


def error_charts(report: Report, output_names: Sequence[str]) -> list[Chart]:
    """One, or one for each of the first outputs."""
    outputs = report.per_output[:MOST_CLASSES] or [report]
    return [
        {"name": name, **listed(output.curves.errors()._asdict())}
        for name, output in zip(output_names or [""], outputs, strict=False)
        if report.n and "error_histogram" in output.statistics
    ]


def prediction_chart(report: Report) -> Chart | None:
    """Where there is a reference, or no label to draw anything better with."""
    own, sides = report.statistics, {"now": report.statistics}
    if own.get("baselines") is not None:
        sides["reference"] = own["baselines"].each[0].statistics
    elif report.n and own["task"] not in ("values", "predictions"):
        return None
    if own.get("arrived_classes") is not None:
        return _class_shares(sides)
    histograms: list[Any] = [
        one.get("values") or one.get("arrived_scores") for one in sides.values()
    ]
    if not all(histogram and histogram.cells.any() for histogram in histograms):
        return None
    edges, *weights = in_equal_bins([cells_of(histogram) for histogram in histograms])
    return listed({"edges": edges, **dict(zip(sides, weights, strict=True))})


def _class_shares(sides: Mapping[str, Mapping[str, Any]]) -> Chart | None:
    """Of the classes that moved the most since the reference, or else of the commonest."""
    shares = {}
    for side, statistics in sides.items():
        weights = predicted_classes(statistics["arrived_classes"])
        total = sum(weights.values())
        if not total:
            return None
        shares[side] = {label: (weight / total).item() for label, weight in weights.items()}
    now, before = shares["now"], shares.get("reference", {})
    labels = sorted({**before, **now}, key=lambda k: -abs(now.get(k, 0) - before.get(k, 0)))
    drawn = labels[: MOST_CLASSES // 2]
    chart = {side: [own.get(label, 0) for label in drawn] for side, own in shares.items()}
    return {"classes": [str(label) for label in drawn], "of": len(labels), **chart}
