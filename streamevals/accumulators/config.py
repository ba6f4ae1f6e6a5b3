"""What an accumulator measures, apart from the rows that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.errors import MergeError
from streamevals.groups.block import Block
from streamevals.inputs.arrays import Columns
from streamevals.inputs.bad_row import shown
from streamevals.metrics import METRICS, Metric
from streamevals.metrics.composition import output_name
from streamevals.metrics.custom import CustomMetric, unknown_metric
from streamevals.metrics.declaration import DERIVED, Statistics
from streamevals.metrics.lookup import Scope, metric_from, row_function
from streamevals.results.report import REPEATED_ROWS, Report
from streamevals.statistics.grouping import Whole
from streamevals.statistics.histogram import DEFAULT_BINS, bins_a_class
from streamevals.statistics.moments import Mean, Moments
from streamevals.tasks.batch import Batch, rows_per_chunk
from streamevals.tasks.rows import Measures
from streamevals.tasks.task import Recipe, Task


@dataclass(frozen=True)
class MetricConfig:
    kind: str  # the accumulator's class, and
    options: Mapping[str, Any]  # the arguments that make it again
    task: Task
    wanted: tuple[str, ...] | None = None  # metrics; by default the task's usual ones
    intervals: bool = True
    custom: tuple[CustomMetric, ...] = ()
    unknown: tuple[str, ...] = ()  # wanted by a saved state, and of a later release

    @cached_property
    def constants(self) -> dict[str, Any]:
        return {"task": self.task.presumed_name, **self.task.constants()}

    @cached_property
    def _allowed(self) -> dict[str, Recipe]:
        recipes = self.task.recipes(self.options.get("max_bins"), self.intervals)
        for custom in self.custom:
            if not custom.parts:
                on_arrival = custom.statistic, custom.measure
                recipes[custom.statistic] = Recipe(Mean, None, on_arrival=on_arrival)
        return recipes

    @cached_property
    def scope(self) -> Scope:
        constants, outputs = frozenset(self.constants), self.constants.get("outputs")
        task, fields = self.constants["task"], self.task.row_fields
        return Scope(task, frozenset(self._allowed), constants, fields, outputs, self.custom)

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        return _metrics_for(self.scope, self.wanted, self.unknown)

    @cached_property
    def first_metric(self) -> Metric:
        return next(iter(self.metrics.values()))

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        """Of the statistics that the metrics need."""
        needs = {name for metric in self.metrics.values() for name in metric.needs}
        needed = {name.partition("[")[0] for name in needs}
        if self.wanted is None or _metrics_for(self.scope, None, ()).keys() <= set(self.wanted):
            needed.update(self.task.always_kept())
        recipes = {name: recipe for name, recipe in self._allowed.items() if name in needed}
        for name in sorted(needed):
            if name not in recipes and (function := row_function(name)):
                recipes[name] = Recipe(Mean, None, on_arrival=(name, function))
        if outputs := self.scope.outputs:
            recipes = {name: recipe for name, recipe in recipes.items() if name in needs} | {
                output_name(name, output): replace(recipe, output=output)
                for name, recipe in recipes.items()
                for output in range(outputs)
            }
        if self.has_repeats:
            recipes[REPEATED_ROWS] = Recipe(Moments, _zeros)
            recipes = {name: replace(one, has_repeats=True) for name, one in recipes.items()}
        return recipes

    @property
    def has_repeats(self) -> bool:
        """Whether a weight is a number of rows."""
        return self.options.get("weight_type") == "count"

    @cached_property
    def measures(self) -> Measures:
        """What is measured of each row as it arrives."""
        return dict(recipe.on_arrival for recipe in self.recipes.values() if recipe.on_arrival)

    @property
    def measures_at_once(self) -> bool:
        """Whether a user's function may raise, so that no row can wait unread."""
        return any(not custom.parts for custom in self.custom)

    def read(self, columns: Columns) -> tuple[Task, Batch]:
        return self.task.read(columns, self._measures_of)

    def _measures_of(self, task: Task) -> Measures:
        return self.measures if task is self.task else self.with_task(task).measures

    def restore_batch(self, saved: Batch) -> Batch:
        """Checked rows out of a saved state. Raises on impossible values."""
        batch = self.task.restore_batch(saved)
        measured = {**batch.measured, **saved.measured}
        if any(values.shape[1:] not in ((), (self.scope.outputs,)) for values in measured.values()):
            raise ValueError("what was measured of its rows is impossible")
        return replace(batch, measured={k: v for k, v in measured.items() if k in self.measures})

    def lean(self) -> "MetricConfig":
        """With a task that keeps only what the metrics need, and limits classes only for them."""
        if self.wanted is None:
            return self
        task = self.task.keeping(self.recipes)
        past_limit = self.with_task(task.past_class_limit)
        if past_limit.metrics.keys() == self.metrics.keys():
            task = task.with_many_classes()
        return self.with_task(task)

    @cached_property
    def waiting_rows(self) -> int:
        """How many rows are worth summarizing together."""
        return rows_per_chunk(self.task.kept_width) // 2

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
            if name in self.recipes and not statistic.is_like(self.blank.statistics[name]):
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
        for name in {**self.options, **other.options}:
            mine, theirs = self.options.get(name), other.options.get(name)
            if _in_any_order(mine) == _in_any_order(theirs):
                continue
            spelled = theirs if mine is None else mine
            if None not in (mine, theirs) or not self._is_default(name, spelled, other):
                raise unlike(name, mine, theirs)
            if name != "metrics":
                options[name] = spelled
        task, custom = self.task.merge(other.task), self._custom_with(other)
        if options == self.options and custom == self.custom:
            return self.with_task(task)
        return replace(self, options=options, task=task, custom=custom)

    def _custom_with(self, other: "MetricConfig") -> tuple[CustomMetric, ...]:
        """Its own, with the other's function wherever a state has left it none."""
        theirs = {custom.name: custom for custom in other.custom}
        for mine in self.custom:
            its = theirs.get(mine.name)
            if its is None or (its.parts, its.better) != (mine.parts, mine.better):
                raise MergeError(f"Cannot merge: {mine.name} is another metric in each.")
        return tuple(mine if mine.function else theirs[mine.name] for mine in self.custom)

    def _is_default(self, option: str, value: Any, other: "MetricConfig") -> bool:
        """Whether leaving out the option, in one of the two, means the same as this value."""
        if option == "metrics":
            return self.metrics.keys() == other.metrics.keys()
        if option == "classes":
            return not self.task.predicts_classes and value == list(range(len(value)))
        if option == "max_bins":
            classes = max(self.task.width, other.task.width)
            return bool(value == (DEFAULT_BINS if classes == 1 else bins_a_class(classes)))
        if option == "weight_type":  # which the Predictions of earlier releases do not state
            return self.kind == "Predictions"
        return option == "positive" and value == 1

    def __reduce__(self) -> tuple[Any, ...]:
        return MetricConfig, tuple(getattr(self, field.name) for field in fields(self))

    def to_state(self) -> dict[str, Any]:
        state = {"kind": self.kind, "options": dict(self.options), "learned": self.task.to_state()}
        if self.custom:
            state["custom_metrics"] = {custom.name: custom.to_state() for custom in self.custom}
        return state


def _zeros(truth: Any, _: Any) -> Any:
    return np.zeros(len(truth)) if type(truth) is np.ndarray else 0.0


def _in_any_order(option: Any) -> Any:
    return set(option) if isinstance(option, list) else option


@lru_cache(maxsize=256)
def _metrics_for(
    scope: Scope, wanted: tuple[str, ...] | None, unknown: tuple[str, ...]
) -> Mapping[str, Metric]:
    """The default ones in the order of their declaration, and then the others as they are named."""
    usual = {n: m for n in METRICS if (m := metric_from(n, scope)) and m.is_default}
    # A baseline is of no use without the metric that it is for.
    found = {n: m for n, m in usual.items() if n.removeprefix("baseline_") in usual}
    if wanted is None:
        return MappingProxyType(found)
    found = {name: metric for name, metric in found.items() if name in wanted}
    for name in wanted:
        if name in unknown:
            found[name] = unknown_metric(name, scope.task)
        elif name not in usual and (metric := metric_from(name, scope)):
            found[name] = metric
    return MappingProxyType(found)


def unlike(option: str, mine: Any, theirs: Any) -> MergeError:
    if option == "metrics":
        listed = [set(names or ()) for names in (mine, theirs)]
        apart = sorted(listed[0] ^ listed[1])
        if None in (mine, theirs):
            apart = [name for name in apart if not (name in METRICS and METRICS[name].is_default)]
        if apart:
            return MergeError(
                f"Cannot merge: only one keeps the metrics {shown(apart)}. Make every shard with "
                "the same metrics= or --metrics."
            )
    return MergeError(
        f"Cannot merge: {option} is {shown(mine)} in one and {shown(theirs)} in the other. "
        "Make every shard with the same options."
    )
