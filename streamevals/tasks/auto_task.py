"""LogLoss and ROCAUC with neither `positive` nor `classes`: the first predictions show the task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import Column, Columns
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.tasks.batch import Batch
from streamevals.tasks.binary import BinaryTask
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.task import Recipe, RowReader, Task


@dataclass(frozen=True)
class AutoTask(Task):
    name = "undecided"  # as states have it
    presumed_name = "binary"
    binary: BinaryTask
    multiclass: MulticlassTask

    def decided_by(self, predictions: Column) -> Task:
        if isinstance(predictions, ScoreGrid):  # of one-hot labels
            return self.multiclass
        is_binary = isinstance(predictions, Coded) or _is_binary(predictions[0])
        return self.binary if is_binary else self.multiclass

    def unfold(self, labels: Array, predictions: Array, weight: Any) -> Columns:
        return self.multiclass.unfold(labels, predictions, weight)

    def read_predictions(self, column: Column) -> tuple[Task, Any]:
        return self.decided_by(column).read_predictions(column)

    def read_labels(self, column: Column) -> tuple[Task, Any]:
        return self, self.multiclass.read_labels(column)[1]

    @property
    def fast_labels(self) -> tuple[()]:
        return ()

    def no_rows(self) -> Batch:
        return self.binary.no_rows()

    def row_reader(self) -> RowReader:
        return self.binary.row_reader()

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        return self.binary.recipes(max_bins, intervals)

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
