"""What the accumulators ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Label
from streamevals.inputs.arrays import Column, Columns
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.numbers import FAST_NUMBERS, FAST_SIZE, as_weights
from streamevals.inputs.shapes import bad_shapes
from streamevals.statistics import Statistic
from streamevals.statistics.grouping import Grouping
from streamevals.statistics.moments import Mean
from streamevals.statistics.reductions import has_zero
from streamevals.tasks.batch import Batch, rows_per_chunk
from streamevals.tasks.rows import Measure, MeasuredRows, Measures, measure_all

MeasuresOf = Callable[["Task"], Measures]  # given the task that has learned from the rows
RowReader = Callable[[Any, Any], tuple[Any, Any]]


@dataclass(frozen=True)
class Recipe:
    """How a statistic is made: its kind, and what that is given of each row.

    `measure` takes a batch's truth and prediction; if the kind has `add`, also those of one row.
    What a batch would no longer tell is measured `on_arrival`, and kept in it under a name.
    """

    kind: type[Statistic]
    measure: Callable[[Any, Any], Any] | None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    on_arrival: tuple[str, Measure] | None = None
    output: int | None = None  # the one column that it is of, where rows have several
    has_repeats: bool = False  # a weight is a number of rows

    def values(self, batch: Batch) -> Any:
        if self.on_arrival:
            values = batch.measured.get(self.on_arrival[0])
            values = np.full(len(batch), np.nan) if values is None else self._of_output(values)
        else:
            assert self.measure
            values = self.measure(self._of_output(batch.truth), self._of_output(batch.prediction))
        if self.kind is Mean and values.ndim == 2:
            return np.einsum("ij->i", values) / values.shape[1]
        return values

    def _of_output(self, column: Array) -> Array:
        if self.output is None or column.ndim == 1:
            return column
        return np.ascontiguousarray(column[:, self.output])

    def summarize(self, batch: Batch, by: Grouping) -> Statistic:
        """Of rows whose weights are above 0."""
        classes = {"classes": batch.classes} if self.kind.is_by_class else {}
        return self.of(self.values(batch), batch.weight, by, **classes)

    def of(self, values: Any, weight: Array | None, by: Grouping, **more: Any) -> Statistic:
        if self.has_repeats and weight is not None:
            return self.kind.of_repeats(values, weight, by, **more, **self.parameters)
        return self.kind.of(values, weight, by, **more, **self.parameters)


def no_measures(_: "Task") -> Measures:
    return {}


class Task(ABC):
    """Immutable. Reading rows may teach it a class, and then gives a new task."""

    name: ClassVar[str]
    has_labels: ClassVar[bool] = True
    has_vectors: ClassVar[bool] = False  # a row's label is several numbers, as is its prediction
    columns: tuple[Label, ...] | None = None  # the classes of a matrix of predictions

    @property
    def presumed_name(self) -> str:
        """Its name, or what it is taken for until rows have told."""
        return self.name

    @cached_property
    def predicts_classes(self) -> bool:
        return getattr(self, "score_type", None) == "label"

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        """The arguments of `update` as columns of one length."""
        return Columns.of(y_true, y_pred, weight, self.columns, self.unfold)

    def unlabelled_columns(self, y_pred: Any, weight: Any) -> Columns:
        """Likewise, of predictions alone."""
        is_vector = not (self.fast_scores or self.predicts_classes)
        return Columns.unlabelled(y_pred, weight, self.columns, is_vector)

    def unfold(self, labels: Array, predictions: Array, weight: Any) -> Columns:
        """The rows of arrays that have more axes than one label a row would."""
        raise bad_shapes(labels, predictions, "Pass one label and one prediction for each row.")

    def read(self, columns: Columns, measures: MeasuresOf = no_measures) -> tuple["Task", Batch]:
        """The checked rows. One of weight 0 is not there, so it may hold any padding."""
        labels, predictions, weight = (
            columns.labels,
            columns.predictions,
            as_weights(columns.weight),
        )
        if weight is None or not has_zero(weight):
            return self._read(labels, predictions, weight, measures)
        kept = weight.nonzero()[0]
        if not len(kept):
            task = self.decided_by(predictions)
            return task, task.no_rows().spread_over(kept, len(weight))
        try:
            task, batch = self._read(labels[kept], predictions[kept], weight[kept], measures)
        except BadRow as bad:
            raise BadRow(bad.argument, int(kept[bad.row]), bad.problem) from None
        return task, batch.spread_over(kept, len(weight))

    def _read(
        self, labels: Column, predictions: Column, weight: Array | None, measures: MeasuresOf
    ) -> tuple["Task", Batch]:
        task, predicted = self.read_predictions(predictions)
        task, truth = task.read_labels(labels)
        return task, task.batch(truth, predicted, weight, measures(task))

    def decided_by(self, predictions: Column) -> "Task":
        """The task that predictions of this shape are for."""
        return self

    def no_rows(self) -> Batch:
        return Batch(np.zeros(0), np.zeros(0), None)

    @abstractmethod
    def read_labels(self, column: Column) -> tuple["Task", Any]: ...

    @abstractmethod
    def read_predictions(self, column: Column) -> tuple["Task", Any]: ...

    def batch(
        self, labels: Any, predictions: Any, weight: Array | None, measures: Measures
    ) -> Batch:
        measured = measure_all(measures, MeasuredRows(labels, predictions))
        return Batch(labels, predictions, weight, (), measured)

    @property
    def row_fields(self) -> frozenset[str]:
        """The attributes of its `Rows` that a measure may ask for."""
        return frozenset({"y_true", "y_pred"})

    # The cheap test of one row. It passes only what `read` would take without learning anything.

    @property
    def fast_labels(self) -> Container[Any] | None:
        """The labels that pass, or None for any number."""
        return None

    @property
    def fast_scores(self) -> tuple[float, float] | None:
        """The range of the numbers that pass as predictions, or None if no number is one."""
        return None

    def admits_label(self, label: Any) -> bool:
        if self.fast_labels is None:
            return type(label) in FAST_NUMBERS and -FAST_SIZE <= label <= FAST_SIZE
        try:
            return label in self.fast_labels
        except TypeError:
            return False

    def admit_prediction(self, prediction: Any) -> Any:
        """The prediction in a form to keep until it is read, or None if in doubt."""
        if self.predicts_classes:
            return prediction if self.admits_label(prediction) else None
        if self.fast_scores and type(prediction) in FAST_NUMBERS:
            low, high = self.fast_scores
            return float(prediction) if low <= prediction <= high else None
        return self.admit_vector(prediction)

    def admit_vector(self, prediction: Any) -> Any:
        return None

    def row_reader(self) -> RowReader:
        """It gives the truth and the prediction of a row that passed, as a batch holds them."""
        return lambda label, prediction: (label, prediction)

    @abstractmethod
    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        """The statistics that these rows allow, by the names that formulas ask for."""

    def keeping(self, statistics: Collection[str]) -> "Task":
        """The same task, with batches that hold no more than these statistics need."""
        return self

    def with_many_classes(self) -> "Task":
        """The same task with no limit on classes, if it has one."""
        return self

    @property
    def past_class_limit(self) -> "Task":
        """What `with_many_classes` becomes when it meets that many."""
        return self

    def always_kept(self) -> tuple[str, ...]:
        """The statistics that are kept with the default metrics, though only drift reads them."""
        return ()

    def constants(self) -> dict[str, Any]:
        """What formulas and reports need to know besides statistics."""
        return {}

    @property
    def width(self) -> int:
        """The numbers in one prediction."""
        return 1

    @cached_property
    def kept_width(self) -> int:
        """The numbers that a batch keeps of one prediction."""
        return self.width

    def chunk_rows(self, width: int) -> int:
        """How many rows to read at a time, where each prediction has so many numbers."""
        return rows_per_chunk(width)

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
