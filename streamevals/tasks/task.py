"""What the accumulators ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from functools import cached_property
from typing import Any, ClassVar

from streamevals.columns import Array, Label
from streamevals.inputs.arrays import Column, Columns
from streamevals.inputs.numbers import PLAIN_NUMBERS, PLAIN_SIZE, as_weights
from streamevals.statistics import Statistic
from streamevals.tasks.batch import Batch

RowStep = Callable[[Any, Any, Any], Any]


class Task(ABC):
    """Immutable. Reading rows may teach it a class, and then gives a new task."""

    name: ClassVar[str]
    columns: tuple[Label, ...] | None = None  # the classes of a matrix of predictions

    @cached_property
    def predicts_classes(self) -> bool:
        return getattr(self, "score_type", None) == "label"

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

    # The cheap test of one row. It passes only what `read` would take without learning anything.

    @property
    def plain_labels(self) -> Container[Any] | None:
        """The labels that pass, or None for any number."""
        return None

    @property
    def plain_scores(self) -> tuple[float, float] | None:
        """The range of the numbers that pass as predictions, or None if no number is one."""
        return None

    def admits_label(self, label: Any) -> bool:
        if self.plain_labels is None:
            return type(label) in PLAIN_NUMBERS and -PLAIN_SIZE <= label <= PLAIN_SIZE
        try:
            return label in self.plain_labels
        except TypeError:
            return False

    def admit_prediction(self, prediction: Any) -> Any:
        """The prediction in a form to keep until it is read, or None if in doubt."""
        if self.predicts_classes:
            return prediction if self.admits_label(prediction) else None
        if self.plain_scores and type(prediction) in PLAIN_NUMBERS:
            low, high = self.plain_scores
            return float(prediction) if low <= prediction <= high else None
        return self.admit_vector(prediction)

    def admits_prediction(self, prediction: Any) -> bool:
        return self.admit_prediction(prediction) is not None

    def admit_vector(self, prediction: Any) -> Any:
        return None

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
