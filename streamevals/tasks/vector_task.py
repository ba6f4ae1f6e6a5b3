"""What the tasks share whose labels and predictions are both vectors."""

from typing import Any

from streamevals.inputs.arrays import Columns
from streamevals.inputs.vector_rows import vector_columns
from streamevals.tasks.task import Task


class VectorTask(Task):
    """Single rows take the path of a batch."""

    has_vectors = True

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        # To `vector_columns`, None would mean that these rows need no labels.
        return vector_columns([None] if y_true is None else y_true, y_pred, weight, self.columns)

    def unlabelled_columns(self, y_pred: Any, weight: Any) -> Columns:
        return vector_columns(None, y_pred, weight, self.columns)

    @property
    def fast_labels(self) -> tuple[()]:
        return ()

    @property
    def fast_scores(self) -> None:
        return None
