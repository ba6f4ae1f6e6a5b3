"""Groups and classes as tables, which the page sorts, filters and draws over time."""

import math
from collections.abc import Sequence
from typing import Any

from streamevals.formatting import number
from streamevals.metrics import estimates
from streamevals.render import layout
from streamevals.render.page.curves import finite
from streamevals.render.page.titles import title
from streamevals.render.text import is_unlabelled, lacks_labels, share_text, start_text
from streamevals.results.overview import Overview
from streamevals.results.report import Report
from streamevals.results.reports import Reports

Grid = dict[str, Any]  # a row holds its names, and then a cell for each of `numbers`
Column = dict[str, Any]
Cell = list[Any]  # the value and its text; with an interval, its two ends as well


def views_of(groups: Reports | None) -> dict[str, Reports]:
    """The "slices", the "panes" and "both", as far as the groups are cut that way."""
    if not groups:
        return {}
    if groups.by and groups.every:
        return {"slices": groups.by_slice(), "panes": groups.over_time(), "both": groups}
    if groups.by or groups.every:
        return {"slices" if groups.by else "panes": groups}
    return {}


def group_grids(
    overview: Overview, views: dict[str, Reports], metrics: Sequence[str]
) -> dict[str, Grid]:
    """The first of each grid's numbers counts its rows: all predictions, if some have no label."""
    overall = overview.overall
    has_share = bool(overview.groups and lacks_labels(overview.groups))
    counts_all = has_share or is_unlabelled(overall) or "predictions" in metrics
    names = ["predictions" if counts_all else "n", *["labelled_share"] * has_share, *metrics]
    numbers = [_column(name, overall) for name in dict.fromkeys(names)]
    return {name: _grid(view, numbers) for name, view in views.items()}


def _grid(groups: Reports, numbers: list[Column]) -> Grid:
    every, names = groups.every, [column["name"] for column in numbers]
    groups.columns([name for name in names if name != "n"], "values", "intervals")
    rows = []
    for report in groups if groups.by else groups[groups.group_keys.panes.argsort()]:
        start = [start_text(report.start, every)] if every else []
        rows.append([*start, *report.key.values(), *(_cell(report, name) for name in names)])
    return {
        "names": [f"Start ({groups.timezone})"] * bool(every) + list(groups.by),
        "numbers": numbers,
        "rows": rows,
        "sort": groups.sorted_by,
        "timed": bool(every),
    }


def _column(name: str, overall: Report) -> Column:
    if name == "n":
        return {
            "name": name,
            "title": "Labelled rows" if overall.get("labelled_share", 1) < 1 else "Rows",
        }
    return {
        "name": name,
        "title": "Labelled" if name == "labelled_share" else title(name),
        "better": overall.better(name),
        # As text, so that it is rounded like the ends of the intervals that it is set against.
        "overall": number(overall[name]),
        "assumes": estimates.ASSUMPTION if name.startswith(estimates.PREFIX) else None,
    }


def _value(name: str, value: float) -> Cell:
    return [finite(value), layout.value_text(name, value)]


def _cell(report: Report, name: str) -> Cell:
    if name in ("n", "predictions"):
        rows = report.n if name == "n" else report.rows_for(name)
        return [rows, f"{rows:,}"]
    if name == "labelled_share":
        return [finite(report[name]), share_text(report[name])]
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
    numbers = [
        {"name": name, "title": title(name), "better": None if name == "support" else "higher"}
        for name in names
    ]
    return {"names": ["Class"], "numbers": numbers, "rows": rows}
