"""The tables of slices and of panes, from which the page also draws its chart of time."""

from collections.abc import Sequence

from streamevals.render.page import grids
from streamevals.render.page.grids import Column, Grid
from streamevals.render.text import is_unlabelled, lacks_labels, start_text
from streamevals.results.overview import Overview
from streamevals.results.reports import Reports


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
    numbers = [grids.metric_column(name, overall) for name in dict.fromkeys(names)]
    return {name: _grid(view, numbers) for name, view in views.items()}


def key_headings(groups: Reports) -> list[str]:
    return [f"Start ({groups.timezone})"] * bool(groups.every) + list(groups.by)


def _grid(groups: Reports, numbers: list[Column]) -> Grid:
    """A table too long to show whole opens on the newest panes, or on the largest slices."""
    every, metrics = groups.every, [column["name"] for column in numbers]
    groups.columns([name for name in metrics if name != "n"], "values", "intervals")
    names = key_headings(groups)
    is_long, sort = len(groups) > grids.OPENING_ROWS, None
    if groups.sorted_by:  # only "n" can be missing, and the first count stands for it
        column = metrics.index(groups.sorted_by) if groups.sorted_by in metrics else 0
        sort = grids.worst_first_key(numbers[column])
    elif is_long and every:
        ages = -groups.group_keys.panes.astype(float)
        groups, sort = groups[ages.argsort(kind="stable")], f"-by:{names[0]}"
    elif is_long:
        groups, sort = groups.worst_first(metrics[0]), f"-{metrics[0]}"
    rows = []
    for report in groups:
        start = [start_text(report.start, every)] if every else []
        cells = [grids.metric_cell(report, column) for column in numbers]
        rows.append([*start, *report.key.values(), *cells])
    return grids.grid_of(names, numbers, rows, sort)
