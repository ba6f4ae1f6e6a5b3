"""Where the rows with no valid prediction lie, since a bad day or slice hides in a long total."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streamevals.columns import Coded
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import without_unused, zipped
from streamevals.logs.spec import LogSpec
from streamevals.results.overview import Unscored
from streamevals.tables.batch import Field, usable_rows
from streamevals.tables.parsed import Parsed

_MOST_GROUPS = 5000


def unscored_in(parsed: dict[Field, Parsed], spec: LogSpec) -> list[Unscored]:
    """By pane and slice, as far as those can be read."""
    prediction = next(column for field, column in parsed.items() if field.role == "prediction")
    is_lost = np.any([prediction.missing, *(rows for rows, _ in prediction.faults)], axis=0)
    keys = {field: column for field, column in parsed.items() if field.role in ("by", "time")}
    lost = usable_rows(keys | {Field("prediction", ""): Parsed(is_lost, missing=~is_lost)})
    if not lost.size:
        return []
    starts = Coded([None], np.zeros(lost.size, np.intp))
    if spec.every and "time" in lost.columns:
        every = Duration.parse(spec.every, "--every").in_zone(spec.timezone)
        seconds = lost.columns["time"].astype("M8[s]").view(np.int64)
        panes, codes = np.unique(every.panes(seconds), return_inverse=True)
        starts = Coded(every.starts(panes).tolist(), codes)
    slices = lost.columns.get("by", {})
    texts = (
        own.map(lambda value: None if value is None else str(value)) for own in slices.values()
    )
    groups = zipped([starts, *map(without_unused, texts)], lost.size)
    return [
        Unscored(start, dict(zip(slices, values, strict=True)), rows)
        for (start, *values), rows in zip(
            groups.values, np.bincount(groups.codes).tolist(), strict=True
        )
    ]


def summed(groups: Iterable[Unscored]) -> tuple[Unscored, ...]:
    """Each once. Past the limit, the newest and then the largest stay."""
    rows, first = Counter[object](), dict[object, Unscored]()
    for group in groups:
        identity = group.start, frozenset(group.key.items())
        rows[identity] += group.rows
        first.setdefault(identity, group)
    each = (replace(group, rows=rows[identity]) for identity, group in first.items())
    return tuple(sorted(each, key=lambda one: (one.start or 0, one.rows))[-_MOST_GROUPS:])
