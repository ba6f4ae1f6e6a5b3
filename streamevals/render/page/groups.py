"""Groups and classes as tables, which the page sorts, filters and draws over time."""

import math
from collections.abc import Sequence
from typing import Any

from streamevals.formatting import number
from streamevals.metrics import find_metric
from streamevals.render import layout
from streamevals.render.page.curves import finite
from streamevals.render.page.titles import title
from streamevals.render.text import lacks_labels, rows_of, share_text, start_text
from streamevals.results.overview import Overview
from streamevals.results.report import Report
from streamevals.results.reports import Reports

Grid = dict[str, Any]  # a row holds its names, and then a cell for each of `numbers`
Cell = list[Any]  # the value and its text; with an interval, its two ends as well


def group_grids(overview: Overview, metrics: Sequence[str]) -> dict[str, Grid]:
    """Of "slices", of "panes" and of "both", as far as the groups are cut that way."""
    groups = overview.groups
    if not groups:
        return {}
    if groups.by and groups.every:
        views = {"slices": groups.by_slice(), "panes": groups.over_time(), "both": groups}
    elif groups.by or groups.every:
        views = {"slices" if groups.by else "panes": groups}
    else:
        return {}
    return {name: _grid(view, overview, metrics) for name, view in views.items()}


def _grid(groups: Reports, overview: Overview, metrics: Sequence[str]) -> Grid:
    every = groups.every
    labelled = lacks_labels(overview.groups or groups)
    groups.columns(metrics, "values", "intervals")
    rows = []
    for report in groups if groups.by else groups[groups.group_keys.panes.argsort()]:
        row: list[Any] = [start_text(report.start, every)] if every else []
        row += [*report.key.values(), [rows_of(report), f"{rows_of(report):,}"]]
        if labelled:
            row.append([finite(report["labelled_share"]), share_text(report["labelled_share"])])
        rows.append(row + [_cell(report, name) for name in metrics])
    numbers = [{"name": "n", "title": "Rows"}]
    numbers += [{"name": "labelled", "title": "Labelled"}] * labelled
    return {
        "names": [f"Start ({groups.timezone})"] * bool(every) + list(groups.by),
        "numbers": numbers + [_column(name, overview.overall[name]) for name in metrics],
        "rows": rows,
        "sort": groups.sorted_by,
        "timed": bool(every),
    }


def _column(name: str, overall: float = math.nan) -> dict[str, Any]:
    metric = find_metric(name)
    better = metric.better if metric else None
    # As text, so that it is rounded like the ends of the intervals that it is set against.
    return {"name": name, "title": title(name), "better": better, "overall": number(overall)}


def _value(name: str, value: float) -> Cell:
    return [finite(value), layout.value_text(name, value)]


def _cell(report: Report, name: str) -> Cell:
    cell, interval = _value(name, report[name]), report.interval(name)
    return [*cell, number(interval.low), number(interval.high)] if interval else cell


def class_grid(report: Report) -> Grid | None:
    classes = report.per_class
    if not (classes and report.n):
        return None
    names = list(dict.fromkeys(name for values in classes.values() for name in values))
    rows = [
        [str(label), *(_value(name, values.get(name, math.nan)) for name in names)]
        for label, values in classes.items()
    ]
    return {"names": ["Class"], "numbers": [_column(name) for name in names], "rows": rows}
