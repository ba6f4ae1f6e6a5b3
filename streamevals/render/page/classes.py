"""The table of classes or labels, and that of a regression's outputs."""

import math
from collections.abc import Sequence

from streamevals.render.page import grids
from streamevals.render.page.grids import Cell, Grid
from streamevals.render.page.titles import title
from streamevals.render.subject import Subject
from streamevals.render.text import share_text
from streamevals.results.per_class import weakest_first
from streamevals.results.report import Report

_MISTAKEN = {"name": "mistaken", "title": "Most often mistaken for", "isText": True}


def class_grid(report: Report) -> Grid | None:
    if not (report.n and (classes := report.per_class)):
        return None
    sort, confusion = None, report.confusion
    if len(classes) > 2:
        sort, classes = weakest_first(classes)
    mistaken = confusion.mistaken_for() if confusion and len(classes) > 2 else {}
    names = list(dict.fromkeys(name for values in classes.values() for name in values))
    numbers = [
        {"name": name, "title": title(name), "better": None if name == "support" else "higher"}
        for name in names
    ]
    rows = []
    for label, values in classes.items():
        cells = [_class_cell(name, values.get(name, math.nan), values["support"]) for name in names]
        if label in mistaken:
            other, weight = mistaken[label]
            share = weight / values["support"]
            cells.append([share, f"{other} ({share_text(share)})"])
        elif mistaken:
            cells.append([None, "-"])
        rows.append([str(label), *cells])
    heading = "Label" if "label_names" in report.statistics else "Class"
    return grids.grid_of([heading], [*numbers, _MISTAKEN] if mistaken else [*numbers], rows, sort)


def _class_cell(name: str, value: float, support: float) -> Cell:
    if name == "precision" and math.isnan(value) and support:
        return [-1, "never predicted"]  # which sorts as worse than any precision
    return grids.value_cell(name, value)


def output_names(report: Report, subject: Subject) -> list[str]:
    """The columns of their labels, if each has its own, or else their numbers."""
    outputs = report.statistics.get("outputs", 0)
    columns = [name.strip() for name in (subject.flags.get("label") or "").split(",")]
    return columns if len(columns) == outputs else [str(index) for index in range(outputs)]


def output_grid(report: Report, names: Sequence[str], metrics: Sequence[str]) -> Grid | None:
    if not (report.n and (outputs := report.per_output)):
        return None
    # Outputs have units of their own, so none is marked as worse than their average.
    numbers = [
        grids.metric_column(name, report) | {"overall": None}
        for name in metrics
        if name != "n" and report.metric(name).needs_labels and outputs[0].find(name)
    ]
    rows = [
        [name, *(grids.metric_cell(output, column) for column in numbers)]
        for name, output in zip(names, outputs, strict=True)
    ]
    return grids.grid_of(["Output"], numbers, rows)
