"""What the accumulators ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from streamevals.columns import Array, Label
from streamevals.inputs.arrays import Column, Columns
from streamevals.inputs.numbers import as_weights
from streamevals.statistics import Statistic
from streamevals.tasks.batch import Batch

RowStep = Callable[[Any, Any, Any], Any]


class Task(ABC):
    """Immutable. Reading rows may teach it a class, and then gives a new task."""

    name: ClassVar[str]
    columns: tuple[Label, ...] | None = None  # the classes of a matrix of predictions

    def read(self, columns: Columns) -> tuple["Task", Batch]:
        task, predictions = self.read_predictions(columns.predictions)
        task, labels = task.read_labels(columns.labels)
        return task, task.batch(labels, predictions, as_weights(columns.weight))

    @abstractmethod
    def read_labels(self, column: Column) -> tuple["Task", Any]: ...

    @abstractmethod
    def read_predictions(self, column: Column) -> tuple["Task", Any]: ...

    def batch(self, labels: Any, predictions: Any, weight: Array | None) -> Batch:
        return Batch(labels, predictions, weight)

    @abstractmethod
    def admits_label(self, label: Any) -> bool:
        """A cheap test for one row: True only if `read_labels` takes it and learns nothing."""

    @abstractmethod
    def admit_prediction(self, prediction: Any) -> Any:
        """Likewise: the prediction in a form to keep until it is read, or None if in doubt."""

    @abstractmethod
    def empty(self, max_bins: int | None, intervals: bool) -> dict[str, Statistic]:
        """The statistics that these rows allow, by the names that formulas ask for."""

    @abstractmethod
    def summarizer(self, batch: Batch) -> Any:
        """Has a method named for each statistic: from its value so far to that of the batch."""

    def row_steps(self) -> dict[str, RowStep]:
        """For some statistics, (statistic, label, prediction) to the statistic with that row."""
        return {}

    def constants(self) -> dict[str, Any]:
        """What formulas and reports need to know besides statistics."""
        return {}

    @property
    def width(self) -> int:
        """The numbers in one prediction."""
        return 1

    def merge(self, other: "Task") -> "Task":
        """With what another task of the same options has learned. Raises MergeError."""
        return self

    def to_state(self) -> dict[str, Any]:
        """What was learned."""
        return {"task": self.name}

    def restore_batch(self, saved: Batch) -> Batch:
        """Checked rows out of a saved state. Raises on impossible values."""
        raise ValueError("it holds rows that it cannot have read")

    def restore(self, state: dict[str, Any]) -> "Task":
        return self
