"""The accumulators that treat all their rows as one group."""

import json
from abc import abstractmethod
from functools import lru_cache
from inspect import signature
from itertools import product
from typing import Any, Self

from streamevals.accumulators.accumulator import Accumulator, Result
from streamevals.accumulators.chunks import read_all, summarize_all
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.contents import TableContents
from streamevals.accumulators.followers import FIELDS
from streamevals.accumulators.live import Live, LiveReport, LiveStatistics
from streamevals.accumulators.options import SavedMetrics
from streamevals.accumulators.saving import from_a_later_release, given_metrics
from streamevals.errors import StateError
from streamevals.groups.block import Block
from streamevals.groups.keys import GroupKeys
from streamevals.groups.table import Table
from streamevals.metrics.custom import CustomMetric
from streamevals.metrics.declaration import Statistics
from streamevals.results.report import Report

_NO_GROUPS = Table(GroupKeys.none(0))
_MOST_NEW_FIELDS = 256 * FIELDS  # with more new rows, a read flushes them
_LARGE_BATCH = 2**16


class Plain(Accumulator[Result]):
    def __init__(self, config: MetricConfig) -> None:
        super().__init__(TableContents(config, _NO_GROUPS))

    def update(self, y_true: Any, y_pred: Any, weight: Any = None) -> None:
        """Add one row, or a batch: lists, NumPy, pandas, polars, Arrow or torch."""
        if not self._buffer.offer(y_true, y_pred, weight):
            self._add(y_true, y_pred, weight)

    def _add(self, y_true: Any, y_pred: Any, weight: Any) -> None:
        columns = self.config.task.columns_of(y_true, y_pred, weight)

        def with_batch(contents: TableContents) -> TableContents:
            config = contents.config
            if len(columns.labels) * config.task.kept_width < _LARGE_BATCH:
                return contents.with_rows(*read_all(config, columns), None)
            for config, blocks in summarize_all(contents.config, columns):
                for block in blocks:
                    contents = contents.with_table(config, Table.of_one_group(block))
            return contents

        self._change(with_batch)

    def result(self) -> Result:
        values = self._buffer.values
        live = values[0]
        length, (read_at, result) = len(values), live.last_read
        if length != read_at or not live.is_open:
            if length - read_at > _MOST_NEW_FIELDS or not live.is_open:
                live, values, length = self._snapshot()
            result = self._read(live, values, length)
            live.last_read = length, result
        return result  # type: ignore[no-any-return]

    def _snapshot(self) -> tuple[Live, list[Any], int]:
        """Of all the rows so far. A few new rows stay in the buffer."""
        with self._lock:
            values = self._buffer.values
            live, length = values[0], len(values)
            if live.contents.waiting or length - live.last_read[0] > _MOST_NEW_FIELDS:
                self._buffer.change(TableContents.flushed)
                live, length = values[0], 1
            live.is_open = True
        return live, values, length

    def _read(self, live: Live, values: list[Any], length: int) -> Result:
        n = live.contents.n + length // FIELDS
        return self.present(live.contents.config, LiveStatistics(live, values, length), n)

    @abstractmethod
    def present(self, config: MetricConfig, statistics: Statistics, n: int) -> Result:
        """What `result` returns for these statistics."""

    def report(self) -> Report:
        return LiveReport(*self._snapshot())

    def with_block(self, config: MetricConfig, block: Block | None) -> Self:
        """An accumulator like this one, with the rows of that one group in place of its own."""
        table = _NO_GROUPS if block is None else Table.of_one_group(block)
        return self.with_contents(self.empty_contents.with_state(config, table))

    def _merge(self, other: Self) -> None:
        theirs = other.flushed()
        self._change(lambda mine: mine.with_table(mine.config.merge(theirs.config), theirs.table))

    def to_state(self) -> dict[str, Any]:
        contents = self.flushed()
        block = contents.block.to_state() if contents.n else None
        return {**contents.config.to_state(), "block": block}

    def config_state(self, config: MetricConfig) -> dict[str, Any]:
        """What `from_config_state` takes."""
        return config.to_state()

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        if later := [name for name in options if name not in signature(cls).parameters]:
            raise from_a_later_release(f"the option {later[0]!r}")
        return cls(**options)

    @classmethod
    def from_config_state(cls, state: dict[str, Any]) -> tuple[Self, MetricConfig]:
        """A blank accumulator of the saved options, and its config with what had been learned."""
        text = json.dumps([state["options"], state["learned"], state.get("custom_metrics", {})])
        return _from_config_text(cls, text, given_metrics.get())  # type: ignore[no-any-return]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        blank, config = cls.from_config_state(state)
        block = None if state["block"] is None else config.checked(Block.from_state(state["block"]))
        if block is not None and len(block) != 1:
            raise ValueError("it has groups")
        return blank.with_block(config, block)

    def __repr__(self) -> str:
        options = [f"{k}={v!r}" for k, v in self.config.options.items() if v is not None]
        return f"<{' '.join([self.kind, *options])}: {self.n:,} rows>"


class Reporting(Plain[Report]):
    """Its result is a Report."""

    _read = LiveReport  # type: ignore[assignment]  # a method would be one more call for each row

    def present(self, config: MetricConfig, statistics: Statistics, n: int) -> Report:
        return Report(config.metrics, statistics, n)


@lru_cache(maxsize=16)  # the states of a cluster's shards all have one config
def _from_config_text(kind: Any, text: str, given: tuple[CustomMetric, ...]) -> Any:
    options, learned, custom = json.loads(text)
    if options.get("metrics"):
        functions = {one.name: one.function for one in given}
        saved = [CustomMetric.from_state(k, own, functions.get(k)) for k, own in custom.items()]
        for one, its in product(given, saved):
            if one.name == its.name and one.parts != its.parts:
                raise StateError(f"This state's {one.name} has other parameters than the function.")
        options["metrics"] = SavedMetrics(options["metrics"], saved)
    blank = kind.from_options(options)
    return blank, blank.config.with_task(blank.config.task.restore(learned))
