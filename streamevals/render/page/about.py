"""The lines under the title, which say where the figures come from."""

import re
from collections.abc import Sequence
from typing import Any

from streamevals.formatting import without_secrets
from streamevals.render.subject import Subject
from streamevals.results.report import Report
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean

_MOST_LISTED = 3
_FLAGS = {
    "preset": "Preset",
    "label": "Label",
    "default_label": "Default label",
    "score": "Score",
    "probs": "Probabilities",
    "pred": "Prediction",
    "impressions": "Impressions",
    "weight": "Weight",
    "cluster": "Clustered by",
    "time": "Time",
    "column": "Computed",
    "filter": "Filter",
}


def sources(subject: Subject, report: Report) -> list[tuple[str, str]]:
    """Each with its heading. What is not known is left out."""
    threshold = report.statistics.get("threshold", subject.flags.get("threshold"))
    found = {
        "Logs": _listed([file_name(log) for log in subject.logs]),
        "Labels from": _listed([file_name(log) for log in subject.label_logs]),
        **{heading: _listed(subject.flags.get(flag)) for flag, heading in _FLAGS.items()},
        "Threshold": _listed(threshold),
        "Only": ", ".join(subject.where),
        "Last": subject.last or "",
        "Reference": file_name(subject.reference or ""),
    }
    if is_weighted(report) and not found["Weight"]:
        found["Weight"] = "given for each row"
    return [(heading, text) for heading, text in found.items() if text]


def file_name(location: str) -> str:
    """Without folders, or the parts of an address that may hold credentials. A page gets shared.

    >>> file_name("/home/ann/a.csv"), file_name("https://ann:secret@host/b.csv?key=c/d")
    ('a.csv', 'b.csv')
    """
    if "://" in location:
        location = re.split(r"[?#]", without_secrets(location))[0].rpartition("@")[2]
    return re.split(r"[/\\]", location.rstrip("/\\"))[-1]


def _listed(value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Sequence):
        return "" if value is None else str(value)
    names = [str(name) for name in dict.fromkeys(value) if name]
    if len(names) <= _MOST_LISTED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_LISTED])} and {len(names) - _MOST_LISTED:,} more"


def is_weighted(report: Report) -> bool:
    """Whether its rows have weights that are not counts of rows, as far as its statistics tell."""
    for statistic in report.statistics.values():
        if isinstance(statistic, Mean):
            return bool(statistic.moments.weight != statistic.by_squared_weight.weight)
        if isinstance(statistic, Histogram):
            return bool((statistic.tally.weights != statistic.tally.squared_weights).any())
    return report.confusion is not None and report.confusion.is_weighted
