"""What an accumulator measures, apart from the rows that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from streamevals.caching import cached_property
from streamevals.errors import MergeError
from streamevals.groups.block import Block
from streamevals.inputs.bad_row import shown
from streamevals.metrics import METRICS, Metric
from streamevals.metrics.declaration import DERIVED, Statistics, metric_from
from streamevals.results.report import Report
from streamevals.statistics.grouping import Whole
from streamevals.statistics.histogram import DEFAULT_BINS, bins_a_class
from streamevals.tasks.batch import Batch, rows_per_chunk
from streamevals.tasks.task import Recipe, Task


@dataclass(frozen=True)
class MetricConfig:
    kind: str  # the accumulator's class, and
    options: Mapping[str, Any]  # the arguments that make it again
    task: Task
    wanted: tuple[str, ...] | None = None  # metrics; by default all that need no parameter
    intervals: bool = True

    @cached_property
    def constants(self) -> dict[str, Any]:
        return {"task": self.task.name.replace("undecided", "binary"), **self.task.constants()}

    @cached_property
    def _allowed(self) -> dict[str, Recipe]:
        return self.task.recipes(self.options.get("max_bins"), self.intervals)

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        at_hand = frozenset([*self._allowed, *self.constants])
        return _metrics_for(self.constants["task"], at_hand, self.wanted)

    @cached_property
    def first_metric(self) -> Metric:
        return next(iter(self.metrics.values()))

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        """Of the statistics that the metrics need."""
        needed = {name for metric in self.metrics.values() for name in metric.needs}
        needed.update(self.task.always_kept() if self.wanted is None else ())
        return {name: recipe for name, recipe in self._allowed.items() if name in needed}

    @cached_property
    def waiting_rows(self) -> int:
        """How many rows are worth summarizing together."""
        return rows_per_chunk(self.task.width) // 2

    @cached_property
    def blank(self) -> Block:
        """One group with no rows."""
        return self.summarize(self.task.no_rows())

    def summarize(self, batch: Batch) -> Block:
        """The rows as one group."""
        return Block.of(batch, Whole(len(batch)), self.recipes)

    @property
    def blank_report(self) -> Report:
        """Of no rows. It tells which metrics can be read."""
        return Report(self.metrics, Statistics({**self.blank.statistics, **self.constants}), 0)

    def with_task(self, task: Task) -> "MetricConfig":
        return self if task is self.task else replace(self, task=task)

    def checked(self, block: Block) -> Block:
        """A saved block, unless a name in it stands for another statistic than it does here."""
        for name, statistic in block.statistics.items():
            if name in self.recipes and type(statistic) is not self.recipes[name].kind:
                raise ValueError(f"its {name} are of the wrong kind")
            if name in DERIVED or name in self.constants:
                raise ValueError(f"{name} is no statistic")
        return block

    def merge(self, other: "MetricConfig") -> "MetricConfig":
        if other is self:
            return self
        if other.kind != self.kind:
            raise unlike("kind", self.kind, other.kind)
        options = dict(self.options)
        for name, mine in self.options.items():
            theirs = other.options[name]
            if _in_any_order(mine) == _in_any_order(theirs):
                continue
            spelled = theirs if mine is None else mine
            if None not in (mine, theirs) or not self._is_default(name, spelled, other):
                raise unlike(name, mine, theirs)
            if name != "metrics":
                options[name] = spelled
        task = self.task.merge(other.task)
        if options == self.options:
            return self.with_task(task)
        return replace(self, options=options, task=task)

    def _is_default(self, option: str, value: Any, other: "MetricConfig") -> bool:
        """Whether leaving out the option, in one of the two, means the same as this value."""
        if option == "metrics":
            return self.metrics.keys() == other.metrics.keys()
        if option == "classes":
            return not self.task.predicts_classes and value == list(range(len(value)))
        if option == "max_bins":
            classes = max(self.task.width, other.task.width)
            return bool(value == (DEFAULT_BINS if classes == 1 else bins_a_class(classes)))
        return option == "positive" and value == 1

    def __reduce__(self) -> tuple[Any, ...]:
        return MetricConfig, (self.kind, self.options, self.task, self.wanted, self.intervals)

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.kind, "options": dict(self.options), "learned": self.task.to_state()}


def _in_any_order(option: Any) -> Any:
    return set(option) if isinstance(option, list) else option


@lru_cache(maxsize=256)
def _metrics_for(
    task: str, at_hand: frozenset[str], wanted: tuple[str, ...] | None
) -> Mapping[str, Metric]:
    names = [name for name, metric in METRICS.items() if not metric.parameter]
    names += [name for name in wanted or () if name not in names]
    possible = {name: found for name in names if (found := metric_from(name, task, at_hand))}
    # A baseline is of no use without the metric that it is for.
    useful = [name for name in possible if name.removeprefix("baseline_") in possible]
    return MappingProxyType({n: possible[n] for n in useful if wanted is None or n in wanted})


def unlike(option: str, mine: Any, theirs: Any) -> MergeError:
    return MergeError(
        f"Cannot merge: {option} is {shown(mine)} in one and {shown(theirs)} in the other. "
        "Make every shard with the same options."
    )
