"""How errors are spread, and predictions or plain values beside those of the reference."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamevals.columns import Label
from streamevals.metrics.curves import cells_of, in_equal_bins
from streamevals.metrics.reference import predicted_classes
from streamevals.render.page.curves import MOST_CLASSES, Chart, listed
from streamevals.render.page.grids import Grid, grid_of
from streamevals.results.report import Report


def error_charts(report: Report, output_names: Sequence[str]) -> list[Chart]:
    """One, or one for each of the first outputs."""
    outputs = report.per_output[:MOST_CLASSES] or [report]
    return [
        {"name": name, **listed(output.curves.errors()._asdict())}
        for name, output in zip(output_names or [""], outputs, strict=False)
        if report.n and "error_histogram" in output.statistics
    ]


def _sides(report: Report) -> dict[str, Mapping[str, Any]]:
    """The statistics of "now" and of any "reference". None where labels give better charts."""
    own = report.statistics
    if own.get("baselines") is not None:
        return {"now": own, "reference": own["baselines"].each[0].statistics}
    return {"now": own} if own["task"] in ("values", "predictions") or not report.n else {}


def prediction_chart(report: Report) -> Chart | None:
    sides = _sides(report)
    kept: list[Any] = [side.get("values") or side.get("arrived_scores") for side in sides.values()]
    if not (kept and all(histogram and histogram.cells.any() for histogram in kept)):
        return None
    edges, *weights = in_equal_bins([cells_of(histogram) for histogram in kept])
    return listed({"edges": edges, **dict(zip(sides, weights, strict=True))})


def predicted_class_grid(report: Report) -> Grid | None:
    """First the classes that moved the most since the reference, or else the commonest."""
    shares = [_class_shares(statistics) for statistics in _sides(report).values()]
    if not (shares and all(shares)):
        return None
    now, before = shares[0], shares[1] if shares[1:] else {}
    changes = {label: now.get(label, 0) - before.get(label, 0) for label in before | now}
    rows = []
    for label in sorted(changes, key=lambda label: -abs(changes[label])):
        cells = [[share, f"{share:.1%}"] for share in (side.get(label, 0) for side in shares)]
        if before:
            cells.append([changes[label], f"{100 * changes[label]:+.1f} points"])
        rows.append([str(label), *cells])
    titles = ["Now", "Reference", "Change"] if before else ["Share"]
    numbers = [{"name": title.lower(), "title": title} for title in titles]
    return grid_of(["Predicted class"], numbers, rows, f"-{numbers[-1]['name']}")


def _class_shares(statistics: Mapping[str, Any]) -> dict[Label, float]:
    if statistics.get("arrived_classes") is None:
        return {}
    weights = predicted_classes(statistics["arrived_classes"])
    total = sum(weights.values())
    return {label: (weight / total).item() for label, weight in weights.items() if total}
