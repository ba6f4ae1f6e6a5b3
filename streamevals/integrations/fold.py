"""What every engine does with a partition: fold its rows into one accumulator."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.errors import InputError, suggest
from streamevals.inputs.bad_row import BadRow, shown
from streamevals.inputs.times import Instants
from streamevals.integrations.frame_columns import named
from streamevals.integrations.frame_reader import FrameReader
from streamevals.integrations.shards import check_shardable, merged
from streamevals.tables.batch import (
    Usable,
)
from streamevals.tables.codes import Codes

_ROLES = {
    "y_true": "label",
    "y_pred": "prediction",
    "weight": "weight",
    "time": "time",
    "cluster": "cluster",
}


class Fold:
    """An empty accumulator and the columns that feed it. It is pickled and sent to workers."""

    def __init__(
        self,
        accumulator: Accumulator[Any],
        y_true: Any,
        y_pred: Any,
        weight: Any,
        time: Any,
        skip_missing: bool,
        cluster: Any = None,
    ) -> None:
        check_shardable(accumulator, "evaluate")
        if accumulator.timeline.every and time is None:
            raise InputError("This Grouped has panes of time. Name the column of times, in time.")
        if time is not None and not accumulator.timeline.every:
            raise InputError("time needs panes. Pass a Grouped with every, or leave time out.")
        if accumulator.is_clustered and cluster is None:
            raise InputError("This accumulator is Clustered. Name the column of ids, in cluster.")
        if cluster is not None and not accumulator.is_clustered:
            raise InputError("cluster needs a Clustered, such as Clustered(BinaryMetrics()).")
        task = accumulator.config.task
        if accumulator.config.options.get("class_axis") not in (None, 1, -1):
            raise InputError("A frame's rows have their classes on axis 1. Leave class_axis out.")
        # For each role in a row, the columns that it is made of.
        self.sources: dict[str, list[Any]] = {
            "label": _names(y_true) if task.has_labels else [],
            "prediction": _names(y_pred),
            "weight": [] if weight is None else [weight],
            "time": [] if time is None else [time],
            "cluster": [] if cluster is None else [cluster],
            "by": list(accumulator.by),
        }
        for argument, role in _ROLES.items():
            are_names = all(isinstance(name, str | int | np.integer) for name in self.sources[role])
            if not are_names or (role == "prediction" and not self.sources[role]):
                raise InputError(f"{argument} must name columns of the frame, not hold values.")
        if task.has_labels and len(self.sources["label"]) != 1 and not task.has_vectors:
            raise InputError(
                "y_true must name one column of the frame. Several go with MultilabelMetrics, "
                "RankingMetrics or outputs=."
            )
        self.blank = accumulator.blank()
        self._reader = FrameReader(accumulator, self.sources, skip_missing)

    @property
    def columns(self) -> list[Any]:
        """All that have to be read."""
        return list(dict.fromkeys(name for names in self.sources.values() for name in names))

    def check(self, present: Iterable[Any]) -> None:
        """Refuse a frame with these columns, unless it has each needed one."""
        names = list(present)
        for name in self.columns:
            if name not in names:
                advice = suggest(str(name), map(str, names))
                raise InputError(f"The frame has no column {name!r}. {advice}")

    def filled(self, tables: Iterable[Any]) -> Accumulator[Any]:
        """The rows of pandas or Arrow tables. Errors count rows from the first table."""
        return self._fill(tables, Codes(), numbered=True)

    def state_of(self, tables: Iterable[Any]) -> bytes:
        """The state of one partition. It has no other effect, so an engine may run it again."""
        codes = Codes()
        return _state(self._fill(tables, codes, numbered=False), codes)

    def merge(self, states: Iterable[bytes]) -> bytes:
        codes = Codes()
        return _state(merged(self.blank, _accumulators(states, codes)), codes)

    def total(self, states: Iterable[bytes]) -> Accumulator[Any]:
        return merged(self.blank, _accumulators(states, Codes()))

    def _fill(self, tables: Iterable[Any], codes: Codes, numbered: bool) -> Accumulator[Any]:
        accumulator, start = self.blank.blank(), 0
        for table in tables:
            try:
                if len(table) and (rows := self._reader.read(table, codes)).size:
                    self._add(accumulator, rows)
            except BadRow as bad:
                row = f", row {start + bad.row:,}" if numbered else ""
                raise InputError(f"{bad.argument}{row}: {bad.problem}") from None
            start += len(table)
        return accumulator

    def _add(self, accumulator: Any, rows: Usable) -> None:
        columns = dict(rows.columns)
        if "time" in columns:
            columns["time"] = Instants(columns["time"])
        try:
            given = [columns.pop(role) for role in ("label", "prediction") if role in columns]
            accumulator.update(*given, **columns)
        except BadRow as bad:
            row = bad.row if rows.kept is None else int(np.flatnonzero(rows.kept)[bad.row])
            names = self.sources[_ROLES.get(bad.argument, "prediction")]
            raise BadRow(named(*names), row, bad.problem) from None
        except InputError as error:
            used = {argument: self.sources[role] for argument, role in _ROLES.items()}
            clauses = [f"{argument} is {shown(v)[1:-1]}" for argument, v in used.items() if v]
            raise InputError(f"{error} (Here {'; '.join(clauses)}.)") from None


def _names(columns: Any) -> list[Any]:
    is_many = isinstance(columns, Iterable) and not isinstance(columns, str)
    return list(columns) if is_many else [columns]


def _state(accumulator: Accumulator[Any], codes: Codes) -> bytes:
    """The codes travel in a line before the accumulator, so that all partitions must agree."""
    return json.dumps(codes.read_as).encode() + b"\n" + accumulator.to_bytes()


def _accumulators(states: Iterable[bytes], codes: Codes) -> Iterator[bytes]:
    for state in states:
        line, _, accumulator = bytes(state).partition(b"\n")
        codes.merge(Codes(json.loads(line)))
        yield accumulator
