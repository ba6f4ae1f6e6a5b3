"""LogLoss and ROCAUC with neither `positive` nor `classes`: the first predictions show the task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamevals.columns import Coded
from streamevals.inputs.arrays import Column
from streamevals.statistics import Statistic
from streamevals.tasks.batch import Batch
from streamevals.tasks.binary import BinaryTask
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.task import Task


@dataclass(frozen=True)
class UndecidedTask(Task):
    name = "undecided"
    binary: BinaryTask
    multiclass: MulticlassTask

    def read_predictions(self, column: Column) -> tuple[Task, Any]:
        is_binary = isinstance(column, Coded) or _is_binary(column[0])
        return (self.binary if is_binary else self.multiclass).read_predictions(column)

    def read_labels(self, column: Column) -> tuple[Task, Any]:
        return self, self.multiclass.read_labels(column)[1]

    @property
    def plain_labels(self) -> tuple[()]:
        return ()

    def empty(self, max_bins: int | None, intervals: bool) -> dict[str, Statistic]:
        return self.binary.empty(max_bins, intervals)

    def summarizer(self, batch: Batch) -> Any:
        return self.binary.summarizer(batch)

    def merge(self, other: Task) -> Task:
        return other

    def restore(self, state: dict[str, Any]) -> Task:
        tasks = {task.name: task for task in (self.binary, self.multiclass)}
        return self if state["task"] == self.name else tasks[state["task"]].restore(state)


def _is_binary(prediction: Any) -> bool:
    if isinstance(prediction, Mapping):
        # river's binary models name False and True, though perhaps only one of them at first.
        return set(prediction) in ({0, 1}, {-1, 1}) or set(map(type, prediction)) == {bool}
    return bool(getattr(prediction, "size", 1) <= 2)
