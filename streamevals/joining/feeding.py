"""Giving an accumulator rows that are in the ledger's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.columns import Array, Coded
from streamevals.inputs.categories import as_coded
from streamevals.inputs.times import Instants
from streamevals.joining.values import as_spelled

FED = ("prediction", "label", "weight", "slice", "time")


def arguments_for(accumulator: Accumulator[Any], slices: Sequence[Any]) -> dict[str, Any]:
    """`by`, and any `cluster`, which the ledger keeps as the last slice value."""
    arguments = {}
    if accumulator.is_clustered:
        *slices, arguments["cluster"] = slices
    return arguments | {"by": dict(zip(accumulator.by, slices, strict=True)) or None}


def feed(accumulator: Accumulator[Any], rows: Mapping[str, Array], spelled: bool) -> None:
    """Classes are `spelled` if they came from files. Predictions alone have no "label"."""
    given = [rows[name] for name in ("label", "prediction") if name in rows]
    if not len(given[0]):
        return
    are_classes = [accumulator.config.task.predicts_classes]
    if "label" in rows:
        are_classes.insert(0, rows["label"].dtype == object)
    columns: list[Any] = [
        as_spelled(column) if spelled and is_classes else column
        for column, is_classes in zip(given, are_classes, strict=True)
    ]
    others: dict[str, Any] = {"weight": rows.get("weight")}
    if accumulator.by or accumulator.is_clustered:
        slices = as_coded(rows["slice"], "by")
        values = zip(*slices.values, strict=True)
        others |= arguments_for(accumulator, [Coded(own, slices.codes) for own in values])
    if accumulator.timeline.every:
        others["time"] = Instants(np.floor(rows["time"]).astype(np.int64).view("M8[s]"))
    accumulator.update(*columns, **others)
