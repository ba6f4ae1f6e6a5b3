"""What an accumulator measures, apart from the rows that it holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from streamevals.errors import MergeError
from streamevals.inputs.arrays import Columns
from streamevals.inputs.bad_row import BadRow, shown
from streamevals.metrics import METRICS, Metric
from streamevals.statistics import Statistic
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import RowStep, Task

_CHUNK_ROWS = 2**18  # checked and summarized while they are in the processor's cache
_CHUNK_NUMBERS = 2**20
_LEAST_CHUNK_ROWS = 2**12
_LEAST_GROUP_ROOM = 2**10


@dataclass(frozen=True)
class Plan:
    kind: str  # the accumulator's class, and
    options: Mapping[str, Any]  # the arguments that make it again
    task: Task
    wanted: tuple[str, ...] | None = None  # metrics; by default all that the task allows
    intervals: bool = True

    @cached_property
    def constants(self) -> dict[str, Any]:
        return self.task.constants()

    @cached_property
    def _allowed(self) -> dict[str, Statistic]:
        return self.task.empty(self.options.get("max_bins"), self.intervals)

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        task = "binary" if self.task.name == "undecided" else self.task.name
        return _metrics_for(task, frozenset([*self._allowed, *self.constants]), self.wanted)

    @cached_property
    def empty(self) -> dict[str, Statistic]:
        """The statistics that the metrics need, with no rows."""
        needed = {name for metric in self.metrics.values() for name in metric.needs}
        return {name: empty for name, empty in self._allowed.items() if name in needed}

    @cached_property
    def row_steps(self) -> list[tuple[str, RowStep]]:
        """How to add a row to each statistic without NumPy; empty unless all of them can."""
        steps = self.task.row_steps()
        if self.intervals or not steps.keys() >= self.empty.keys():
            return []
        return [(name, steps[name]) for name in self.empty]

    @cached_property
    def chunk_rows(self) -> int:
        return rows_per_chunk(self.task.width)

    @cached_property
    def group_room(self) -> int:
        """How many rows a group holds as they are, taking about the room of their statistics."""
        bins = [getattr(empty, "max_bins", 0) for empty in self.empty.values()]
        most = max(2 * (_LEAST_CHUNK_ROWS if b is None else b) for b in bins)
        return min(max(most, _LEAST_GROUP_ROOM), self.chunk_rows)

    @cached_property
    def room(self) -> int:
        """Likewise where memory is no concern: enough rows to be worth a merge."""
        return max(self.group_room, _LEAST_CHUNK_ROWS)

    def knowing(self, task: Task) -> "Plan":
        return self if task is self.task else replace(self, task=task)

    def read(self, columns: Columns) -> Iterator[tuple["Plan", Batch]]:
        """Checked chunks, each with the plan that knows its classes."""
        plan, start, rows = self, 0, len(columns.labels)
        shape: tuple[int, ...] = getattr(columns.predictions, "shape", ())
        size = rows_per_chunk(shape[1] if len(shape) == 2 else self.task.width)
        while start < rows:
            try:
                chunk = columns if rows <= size else columns.part(slice(start, start + size))
                task, batch = plan.task.read(chunk)
            except BadRow as bad:
                raise BadRow(bad.argument, start + bad.row, bad.problem) from None
            plan, start = plan.knowing(task), start + len(batch)
            yield plan, batch

    def read_all(self, columns: Columns) -> tuple["Plan", list[Batch]]:
        rows = len(columns.labels)
        if 0 < rows <= _LEAST_CHUNK_ROWS:
            task, batch = self.task.read(columns)
            return self.knowing(task), [batch]
        chunks = list(self.read(columns))
        return chunks[-1][0] if chunks else self, [batch for _, batch in chunks]

    def merge(self, other: "Plan") -> "Plan":
        if other is self:
            return self
        if other.kind != self.kind:
            raise unlike("kind", self.kind, other.kind)
        for name, mine in self.options.items():
            theirs = other.options[name]
            in_any_order = isinstance(mine, list) and isinstance(theirs, list)
            if set(mine) != set(theirs) if in_any_order else mine != theirs:
                raise unlike(name, mine, theirs)
        return self.knowing(self.task.merge(other.task))

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.kind, self.options, self.task, self.wanted, self.intervals)

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.kind, "options": dict(self.options), "learned": self.task.to_state()}


@lru_cache(maxsize=256)
def _metrics_for(
    task: str, at_hand: frozenset[str], wanted: tuple[str, ...] | None
) -> Mapping[str, Metric]:
    possible = {
        name: metric
        for name, metric in METRICS.items()
        if task in metric.tasks and at_hand.issuperset(metric.needs)
    }
    # A baseline is of no use without the metric that it is for.
    useful = [name for name in possible if name.removeprefix("baseline_") in possible]
    return {name: possible[name] for name in useful if wanted is None or name in wanted}


def rows_per_chunk(width: int) -> int:
    return min(_CHUNK_ROWS, max(_CHUNK_NUMBERS // max(width, 1), _LEAST_CHUNK_ROWS))


def unlike(option: str, mine: Any, theirs: Any) -> MergeError:
    return MergeError(
        f"Cannot merge: {option} is {shown(mine)} in one and {shown(theirs)} in the other. "
        "Make every shard with the same options."
    )
