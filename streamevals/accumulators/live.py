"""Reading after every few rows. Only what is asked for takes in the rows that are in the buffer."""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from streamevals.accumulators.followers import FEW_FIELDS, FIELDS, LOST_TRACK, Follower, follow
from streamevals.caching import cached_property
from streamevals.inputs.arrays import Columns, from_list
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.results.report import Report
from streamevals.statistics import Statistic
from streamevals.statistics.counts import Counts
from streamevals.statistics.grouping import Whole

_NOT_READ = 0, None


def as_columns(values: list[Any], start: int, stop: int) -> Columns:
    """Of the rows in that stretch of a buffer."""
    labels, predictions, weights = (values[start + field : stop : FIELDS] for field in range(3))
    weight = None
    if weights.count(None) < len(weights):
        weight = from_list([1.0 if one is None else one for one in weights])
    return Columns(from_list(labels), from_list(predictions), weight)


class Live:
    """Flushed contents of one group, and what readers have worked out since, which is all a cache.

    Readers need no lock. An entry is true of some length of the buffer, and is written in one step.
    """

    __slots__ = (
        "_known",
        "_read_at",
        "contents",
        "followers",
        "is_open",
        "last_read",
        "last_values",
    )

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        self.last_read: tuple[int, Any] = _NOT_READ  # the buffer's length, and the result
        self.is_open = False  # to readers with no lock: its rows are flushed, and no change began
        self.last_values: list[Any] = []  # the buffer as this left it, for its reports to read
        self.followers: dict[str, Follower] = {}
        self._known: dict[str, tuple[int, Statistic]] = {}
        self._read_at: dict[str, float] = {}

    def leave(self, rows: list[Any]) -> None:
        """Before it is replaced. Caches that refer back to it would keep it from being freed."""
        self.last_values, self.last_read, self.followers = rows, _NOT_READ, {}

    def evaluate(self, metric: Metric, statistics: "LiveStatistics") -> float:
        """Its value, the slow way. A second read within a few rows starts a follower."""
        length, before = statistics.length, self._read_at.get(metric.name, -inf)
        if before < length:
            self._read_at[metric.name] = length
            if length - before <= FEW_FIELDS:
                try:
                    next(follower := follow(metric, statistics))
                    self.followers[metric.name] = follower
                except LOST_TRACK:
                    self._read_at[metric.name] = inf  # so that it is not tried again
        return metric.evaluate(statistics)[0]

    def statistic(self, name: str, values: list[Any], length: int) -> Statistic:
        """With the rows in the buffer up to that length."""
        config, (done, statistic) = self.contents.config, self._known.get(name, (length + 1, None))
        if statistic is None or done > length:
            done, statistic = 1, self.contents.block.statistics[name]
        if done < length:
            new, recipe = values[done:length], config.recipes[name]
            if values[0] is not self:
                new = self.last_values[done:length]
            if isinstance(statistic, Counts):  # whose rows come as codes of the task's classes
                statistic = statistic.among(config.blank.statistics[name].classes)
            weights, measure = new[2::FIELDS], recipe.measure
            is_few = len(new) <= FEW_FIELDS and not (recipe.has_repeats and any(weights))
            if is_few and measure and (growing := statistic.growing()) is not None:
                row = config.task.row_reader()
                for label, prediction, weight in zip(
                    new[::FIELDS], new[1::FIELDS], weights, strict=True
                ):
                    if weight != 0:
                        growing.add(measure(*row(label, prediction)), float(weight or 1))
                statistic = growing
            else:
                batch = config.read(as_columns(new, 0, len(new)))[1].drop_zero_weights()
                with np.errstate(all="ignore"):
                    statistic = statistic.merge(recipe.summarize(batch, Whole(len(batch))))
            self._known[name] = length, statistic
        return statistic


class LiveStatistics(Statistics):
    """The statistics as they were when the buffer had this length."""

    __slots__ = ("buffer", "length", "live")

    def __init__(self, live: Live, buffer: list[Any], length: int) -> None:
        self.live, self.buffer, self.length = live, buffer, length

    def __missing__(self, name: str) -> Any:
        constants = self.live.contents.config.constants
        if name in constants:
            return constants[name]
        if name not in self:
            return super().__missing__(name)
        value = self[name] = self.live.statistic(name, self.buffer, self.length)
        return value

    def names(self) -> list[str]:
        config, kept = self.live.contents.config, self.live.contents.block.statistics
        return [*config.constants, *(name for name in kept if name in config.recipes)]

    def __contains__(self, name: object) -> bool:
        config, kept = self.live.contents.config, self.live.contents.block.statistics
        return name in config.constants or (name in kept and name in config.recipes)


class LiveReport(Report):
    """Of the rows when the buffer had this length. It does no work until it is asked."""

    def __init__(self, live: Live, buffer: list[Any], length: int) -> None:
        self._live, self._buffer, self._length = live, buffer, length
        self._values: dict[str, float] = {}  # so that it gives one value, however often asked

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:  # type: ignore[override]
        return self._live.contents.config.metrics  # type: ignore[no-any-return]

    @cached_property
    def n(self) -> int:  # type: ignore[override]
        return int(self._live.contents.n) + self._length // FIELDS

    @cached_property
    def statistics(self) -> LiveStatistics:
        return LiveStatistics(self._live, self._buffer, self._length)

    def __getitem__(self, name: str) -> float:
        values = self._values
        if name in values:
            return values[name]
        try:
            value = values[name] = self._live.followers[name].send(self._length)
            return value
        except LOST_TRACK:
            pass
        return values.setdefault(name, self._live.evaluate(self.metric(name), self.statistics))
