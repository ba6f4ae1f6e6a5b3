"""Reading after every few rows. Only what is asked for takes in the rows that are in the buffer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.inputs.arrays import Columns, from_list
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics, sources_of
from streamevals.statistics import Statistic
from streamevals.statistics.counts import Counts
from streamevals.statistics.grouping import Whole
from streamevals.tasks.task import Task

FIELDS = 4  # of a row in the buffer: label, prediction, weight and key
_FEW_FIELDS = 32 * FIELDS  # up to so many rows, adding them one by one beats making arrays of them
_NOT_READ = 0, None


def as_columns(values: list[Any], start: int, stop: int) -> Columns:
    """Of the rows in that stretch of a buffer."""
    labels, predictions, weights = (values[start + field : stop : FIELDS] for field in range(3))
    weight = None
    if weights.count(None) < len(weights):
        weight = from_list([1.0 if one is None else one for one in weights])
    return Columns(from_list(labels), from_list(predictions), weight)


@dataclass(slots=True)
class _Running:
    """A metric's own copies of its arguments, which take each new row in place."""

    metric: Metric
    task: Task
    length: int  # of the buffer, at the last read
    # Made at the second read in quick succession.
    arguments: tuple[Any, ...] = ()
    steps: tuple[Any, ...] = ()  # each argument that rows change, and how a row is measured for it


class Live:
    """Flushed contents of one group, and what readers have worked out since, which is all a cache.

    Readers need no lock. An entry is true of some length of the buffer, and is either written in
    one step or taken out while it changes.
    """

    __slots__ = ("_known", "_running", "contents", "last_read", "last_values")

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        self.last_read: tuple[int, Any] = _NOT_READ  # the buffer's length, and the result
        # Empty once this is read. When this leaves the buffer, a copy of it, for reports to read.
        self.last_values: list[Any] | None = None
        self._known: dict[str, tuple[int, Statistic]] = {}
        self._running: dict[str, _Running] = {}

    def follow(self, name: str, values: list[Any], length: int) -> tuple[float, Any] | None:
        """A metric's value and reason, if it was read a few rows ago and can take rows singly."""
        running = self._running.pop(name, None)
        if running is None:
            return None
        new, row = values[running.length : length], 0
        if not (running.steps and values[0] is self and 0 < len(new) <= _FEW_FIELDS):
            self._running[name] = running
            return None
        while row < len(new):
            if new[row + 2] is not None:
                return None
            truth, prediction = running.task.row(new[row], new[row + 1])
            for statistic, measure in running.steps:
                statistic.add(measure(truth, prediction))
            row += FIELDS
        running.length, found = length, running.metric.apply(running.arguments)
        self._running[name] = running
        return found

    def start_following(self, metric: Metric, statistics: "LiveStatistics") -> None:
        config, before = self.contents.config, self._running.get(metric.name)
        now = _Running(metric, config.task, statistics.length)
        if before and now.length <= before.length:
            return
        if before and now.length - before.length <= _FEW_FIELDS:
            changing = [name for name in metric.arguments if name not in config.constants]
            copies = {name: _growing(statistics, name) for name in changing}
            recipes = (config.recipes.get(sources_of([name])[0]) for name in copies)
            measures = [recipe and recipe.measure for recipe in recipes]
            if None not in copies.values() and None not in measures:
                now.arguments = tuple(copies.get(n) or statistics[n] for n in metric.arguments)
                now.steps = tuple(zip(copies.values(), measures, strict=True))
        self._running[metric.name] = now

    def statistic(self, name: str, values: list[Any], length: int) -> Statistic:
        """With the rows in the buffer up to that length."""
        config, (done, statistic) = self.contents.config, self._known.get(name, (length + 1, None))
        if statistic is None or done > length:
            done, statistic = 1, self.contents.block.statistics[name]
        if done < length:
            new, recipe = values[done:length], config.recipes[name]
            if values[0] is not self and self.last_values:
                new = self.last_values[done:length]
            if isinstance(statistic, Counts):  # whose rows come as codes of the task's classes
                statistic = statistic.among(config.blank.statistics[name].classes)
            is_few = len(new) <= _FEW_FIELDS and not any(w is not None for w in new[2::FIELDS])
            measure = recipe.measure
            if is_few and measure and (growing := statistic.growing()) is not None:
                for label, prediction in zip(new[::FIELDS], new[1::FIELDS], strict=True):
                    growing.add(measure(*config.task.row(label, prediction)))
                statistic = growing
            else:
                batch = config.read(as_columns(new, 0, len(new)))[1].drop_zero_weights()
                with np.errstate(all="ignore"):
                    statistic = statistic.merge(recipe.summarize(batch, Whole(len(batch))))
            self._known[name] = length, statistic
        return statistic


def _growing(statistics: Statistics, name: str) -> Any:
    is_kept = all(source in statistics for source in sources_of([name]))
    return statistics[name].growing() if is_kept and hasattr(statistics[name], "growing") else None


class LiveStatistics(Statistics):
    """The statistics as they were when the buffer had this length."""

    __slots__ = ("buffer", "length", "live")
    buffer: list[Any]
    length: int
    live: Live

    def evaluate(self, metric: Metric) -> tuple[float, str | None]:
        name = metric.name
        found = self.get(metric.value_key) or self.live.follow(name, self.buffer, self.length)
        if found is None:
            found = super().evaluate(metric)
            self.live.start_following(metric, self)
        self[metric.value_key] = found  # so that a report gives one value, however often asked
        return found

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
