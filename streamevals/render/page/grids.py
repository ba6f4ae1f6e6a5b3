"""Tables as the page's data. The page draws them, and sorts and filters them for the reader."""

from collections.abc import Sequence
from typing import Any

from streamevals.formatting import finite_or_none, number
from streamevals.metrics import estimates
from streamevals.render import layout
from streamevals.render.page.titles import title
from streamevals.render.text import share_text
from streamevals.results.report import Report

OPENING_ROWS = 15
STILL_ROWS = 50  # where no one can ask for more: on paper, and without JavaScript
WORSE_NOTE = (
    "The whole 95% interval is worse than the value for all rows. Chance alone marks about 1 in 40."
)

# A row holds its `names`, and then a cell for each of `numbers`. Rows are in their opening order,
# and `sort` names that order as the address would.
Grid = dict[str, Any]
Column = dict[str, Any]
# The value and its text; with an interval, its two ends; and True if all of that is worse.
Cell = list[Any]


def grid_of(
    names: Sequence[str], numbers: list[Column], rows: list[list[Any]], sort: str | None = None
) -> Grid:
    return {"names": names, "numbers": numbers, "rows": rows, "sort": sort}


def worst_first_key(column: Column) -> str:
    return str(column["name"] if column.get("better") == "higher" else f"-{column['name']}")


def metric_column(name: str, overall: Report) -> Column:
    if name == "n":
        return {
            "name": name,
            "title": "Labelled rows" if overall.get("labelled_share", 1) < 1 else "Rows",
        }
    return {
        "name": name,
        "title": "Labelled" if name == "labelled_share" else title(name),
        "better": overall.better(name),
        "overall": finite_or_none(overall[name]),
        "assumes": estimates.ASSUMPTION if name.startswith(estimates.PREFIX) else None,
    }


def value_cell(name: str, value: float) -> Cell:
    return [finite_or_none(value), layout.value_text(name, value)]


def metric_cell(report: Report, column: Column) -> Cell:
    name = column["name"]
    if name in ("n", "predictions"):
        rows = report.rows if name == "n" else report.rows_for(name)
        return [rows, f"{rows:,}"]
    if name == "labelled_share":
        return [finite_or_none(report[name]), share_text(report[name])]
    cell, interval = value_cell(name, report[name]), report.interval(name)
    if interval:
        cell += [number(interval.low), number(interval.high)]
        if _is_worse(interval.low, interval.high, column):
            cell.append(True)
    return cell


def _is_worse(low: float, high: float, column: Column) -> bool:
    """Than the value for all rows, by enough to show in the digits."""
    better, overall = column["better"], column["overall"]
    if better is None or overall is None:
        return False
    if better == "higher":
        return high < overall and number(high) != number(overall)
    return low > overall and number(low) != number(overall)
