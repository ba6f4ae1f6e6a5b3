"""An overview for programs: JSON and CSV, which hold everything. Groups go a column at a time."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson

from streamevals.columns import Array
from streamevals.formatting import finite_or_none, printable, timestamp
from streamevals.results.evaluation import Aspect
from streamevals.results.overview import Overview
from streamevals.results.report import reason_for
from streamevals.results.reports import Reports

_MOST_CLASSES_A_GROUP = 50
_GROUPS_A_PIECE = 512
_RUNS_IN_A_SPREADSHEET = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![0-9]*\.?[0-9]+\Z)")
_RUNS_IN_A_TERMINAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def to_json(overview: Overview) -> str:
    return "".join(json_pieces(overview))


def json_pieces(overview: Overview) -> Iterator[str]:
    """Strict JSON, with a line for each group. The pieces are small enough to stay in the cache."""
    whole: dict[str, Any] = {"rows": overview.rows.to_dict(), "overall": overview.overall.to_dict()}
    if overview.groups is not None and overview.groups.span:
        start, end = map(timestamp, overview.groups.span)
        whole["window"] = {"start": start, "end": end}
    if overview.relative_to:
        whole["relative_to"] = dict(overview.relative_to)
    if overview.means:
        whole["means"] = {name: finite_or_none(v) for name, v in overview.means.items()}
    if overview.labelled:
        whole["panes"] = [
            {"start": timestamp(start), "predictions": count, "labelled_share": used / count}
            for start, (used, count) in overview.labelled.items()
        ]
    fields = [f'"{name}": {_encode(value)}' for name, value in whole.items()]
    head, groups = "{" + ",\n ".join([*fields, '"groups": [']), overview.groups
    if groups:
        found = groups.columns(groups.metrics, "values", "reasons", "bounds", "intervals")
        extras = _extras(overview, groups)
        for first in range(0, len(groups), _GROUPS_A_PIECE):
            some = slice(first, first + _GROUPS_A_PIECE)
            own = {key: column[..., some] for key, column in found.items()}
            yield ("," if first else head) + ",".join(_json_lines(groups[some], own, extras[some]))
    yield "]}" if groups else head + "]}"


def _json_lines(
    groups: Reports, found: Mapping[tuple[str, Aspect], Array], extras: Sequence[str]
) -> Iterator[str]:
    """What `Report.to_dict` gives for each group."""
    counts = groups.n.tolist()
    reasons: list[dict[str, str]] = [{} for _ in counts]
    for name, metric in groups.blank.metrics.items():
        for group in np.isnan(found[name, "values"]).nonzero()[0].tolist():
            reasons[group][name] = reason_for(found[name, "reasons"][group], metric, counts[group])
    objects = (
        _objects({name: one for (name, own), one in found.items() if own == aspect}, len(groups))
        for aspect in ("values", "bounds", "intervals")
    )
    starts = groups.starts.map(lambda start: _encode(start and timestamp(start))).tolist()
    sizes = [f'"n":{n}' for n in counts]
    if groups.blank.has_repeats:
        sizes = [f'{n},"rows":{round(rows)}' for n, rows in zip(sizes, groups.rows, strict=True)]
    rows = zip(groups.slices, starts, sizes, reasons, extras, strict=True)
    for (key, start, size, why, extra), values, bounds, intervals in zip(
        rows, *objects, strict=True
    ):
        yield (
            f'\n  {{"key": {_encode(key)}, "start": {start}, {size},"metrics":{values},'
            f'"reasons":{orjson.dumps(why).decode()},"bounds":{bounds},"intervals":{intervals}'
            f"{extra}}}"
        )


def _objects(columns: dict[str, Array], groups: int) -> list[str]:
    """For each group, a JSON object of each name's number, or of its two ends if it has them.

    The numbers are spelled all at once and put in a template, which is twice as fast as dicts.
    """
    if not columns:
        return ["{}"] * groups
    names = [_encode(name).replace("%", "%%") for name in columns]
    has_ends = next(iter(columns.values())).ndim == 2
    table = np.vstack([column[:2] if has_ends else column for column in columns.values()]).T
    is_lacking = np.isnan(table[:, ::2]) if has_ends else np.zeros((groups, len(names)), bool)

    @cache
    def template(lacking: bytes) -> str:
        shown = [name for name, is_left_out in zip(names, lacking, strict=True) if not is_left_out]
        return "{" + ",".join(f"{name}:{'[%s,%s]' if has_ends else '%s'}" for name in shown) + "}"

    numbers = table[~is_lacking.repeat(1 + has_ends, axis=1)]
    whole = "\n".join([template(lacking.tobytes()) for lacking in is_lacking])
    return (whole % tuple(_as_json_numbers(numbers).split(",")[: len(numbers)])).split("\n")


def _extras(overview: Overview, groups: Reports) -> list[str]:
    # Tables of two classes would repeat tp, fp, fn and tn; those of many would swamp the rest.
    has_tables = "tp" not in groups.blank and groups.blank.confusion is not None
    lacks_ids = overview.overall.rows_without_cluster
    if not (has_tables or lacks_ids or overview.labelled or overview.ratios):
        return [""] * len(groups)
    extras = []
    for report, ratios in zip(groups, _ratio_fields(overview, groups), strict=True):
        extra: dict[str, Any] = {}
        if (
            has_tables
            and report.confusion
            and len(report.confusion.labels) <= _MOST_CLASSES_A_GROUP
        ):
            extra = report.class_tables()
        if overview.labelled:
            extra["labelled_share"] = finite_or_none(report["labelled_share"])
        if lacks_ids and (rows := report.rows_without_cluster):
            extra["rows_without_cluster"] = rows
        extra |= ratios
        extras.append(f", {_encode(extra)[1:-1]}" if extra else "")
    return extras


def _ratio_fields(overview: Overview, groups: Reports) -> list[dict[str, Any]]:
    if overview.ratios is None:
        return [{}] * len(groups)
    names = overview.ratios.metrics
    return [report.ratio_fields(names) for report in overview.ratios]


def _ratio_columns(overview: Overview, groups: Reports) -> dict[str, list[float | None]]:
    """Each ratio, and the ends of its interval if its metric may have one."""
    columns: dict[str, list[float | None]] = {}
    fields = _ratio_fields(overview, groups)
    for name in overview.ratios.metrics if overview.ratios else ():
        columns[f"{name}_ratio"] = [own["ratios"][name] for own in fields]
        ends = [own["ratio_intervals"].get(name, (None, None)) for own in fields]
        if groups.blank.metric(name).interval or any(low is not None for low, _ in ends):
            columns[f"{name}_ratio_low"] = [low for low, _ in ends]
            columns[f"{name}_ratio_high"] = [high for _, high in ends]
    return columns


def to_csv(overview: Overview) -> str:
    """A line for all the rows together, then one for each group."""
    groups, overall = overview.groups, overview.overall
    slices = groups.slice_headings() if groups is not None else []
    has_start = groups is not None and bool(groups.every)
    with_interval = list(filter(overall.has_interval, overall.metrics))
    with_bounds = [name for name, metric in overall.metrics.items() if metric.bounds]

    header = ["scope", *["start"] * has_start, *map(_inert, slices), "n"]
    header += overall
    header += [f"{name}_{end}" for name in with_interval for end in ("low", "high")]
    header += [f"{name}_{end}" for name in with_bounds for end in ("at_least", "at_most")]
    ratios = _ratio_columns(overview, groups) if groups else {}
    header += ratios
    ends = [*map(overall.interval, with_interval), *map(overall.bounds_of, with_bounds)]
    numbers = [*overall.values(), *(end for pair in ends for end in (pair or [np.nan] * 2)[:2])]
    first = ["overall", *[None] * (has_start + len(slices)), overall.n]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([header, [*first, *_cells(np.array(numbers)), *[None] * len(ratios)]])
    if groups:
        found, starts = (
            groups.columns(groups.metrics, "values", "intervals", "bounds"),
            groups.starts,
        )
        columns = [
            ["group"] * len(groups),
            *[starts.map(lambda start: start and timestamp(start)).tolist()] * has_start,
            *(column.map(_inert).tolist() for column in groups.group_keys.slices),
            groups.n.tolist(),
            *(_cells(found[name, "values"]) for name in overall),
            *(_cells(end) for name in with_interval for end in found[name, "intervals"][:2]),
            *(_cells(end) for name in with_bounds for end in found[name, "bounds"]),
            *ratios.values(),
        ]
        writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _cells(numbers: Array) -> Sequence[str]:
    """NaN is an empty cell."""
    return _as_json_numbers(numbers).replace("null", "").split(",")


def _as_json_numbers(numbers: Array) -> str:
    """With all their digits, and commas between them."""
    spelled = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    return spelled.decode()[1:-1]


def _inert(text: str | None) -> str | None:
    if not text:
        return text
    text = _RUNS_IN_A_TERMINAL.sub(lambda control: printable(control[0]), text)
    return f"'{text}" if _RUNS_IN_A_SPREADSHEET.match(text) else text
