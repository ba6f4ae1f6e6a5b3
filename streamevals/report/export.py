"""An overview for programs: JSON and CSV, which hold everything."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from streamevals.report.overview import Overview
from streamevals.report.report import Report
from streamevals.report.table import timestamp

_MOST_CLASSES_A_GROUP = 50
_RUNS_IN_A_SPREADSHEET = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![0-9]*\.?[0-9]+\Z)")


def to_json(overview: Overview) -> str:
    """Strict JSON, with a line for each group."""
    whole: dict[str, Any] = {"rows": overview.rows.to_dict(), "overall": overview.overall.to_dict()}
    if overview.groups is not None and overview.groups.span:
        start, end = map(timestamp, overview.groups.span)
        whole["window"] = {"start": start, "end": end}
    if overview.labelled:
        whole["panes"] = [
            {"start": timestamp(start), "predictions": count, "labelled_share": used / count}
            for start, (used, count) in overview.labelled.items()
        ]
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    fields = [f'"{name}": {encode(value)}' for name, value in whole.items()]
    groups = ",".join(f"\n  {encode(_group(overview, report))}" for report in overview.groups or ())
    return "{" + ",\n ".join([*fields, f'"groups": [{groups}]']) + "}"


def _group(overview: Overview, report: Report) -> dict[str, Any]:
    # Tables of two classes would repeat tp, fp, fn and tn; those of many would swamp the rest.
    tables = "tp" not in report and len(report.per_class) <= _MOST_CLASSES_A_GROUP
    found: dict[str, Any] = {"key": {}, "start": None, **report.to_dict(tables=tables)}
    if overview.labelled:
        found["labelled_share"] = overview.labelled_share(report.start)
    return found


def to_csv(overview: Overview) -> str:
    """A line for all the rows together, then one for each group."""
    groups, metrics = overview.groups, overview.overall.metrics
    slices = groups.slice_headings() if groups is not None else []
    has_start = groups is not None and bool(groups.every)
    with_interval = [name for name, metric in metrics.items() if metric.interval]
    with_bounds = [name for name, metric in metrics.items() if metric.bounds]

    def ends(pairs: Mapping[str, tuple[float, float]], names: list[str]) -> Iterable[Any]:
        return (end for name in names for end in pairs.get(name, ("", "")))

    def line(scope: str, report: Report) -> list[Any]:
        return [
            scope,
            *[report.start and timestamp(report.start)] * has_start,
            *map(_inert, report.key.values() or [None] * len(slices)),
            report.n,
            *[overview.labelled_share(report.start)] * bool(overview.labelled),
            *(value if value == value else "" for value in report.values()),
            *ends(report.intervals, with_interval),
            *ends(report.bounds, with_bounds),
        ]

    header = ["scope", *["start"] * has_start, *map(_inert, slices), "n"]
    header += [*["labelled_share"] * bool(overview.labelled), *metrics]
    header += [f"{name}_{end}" for name in with_interval for end in ("low", "high")]
    header += [f"{name}_{end}" for name in with_bounds for end in ("at_least", "at_most")]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([header, line("overall", overview.overall)])
    writer.writerows(line("group", report) for report in groups or ())
    return text.getvalue()


def _inert(text: str | None) -> str | None:
    return f"'{text}" if text and _RUNS_IN_A_SPREADSHEET.match(text) else text
