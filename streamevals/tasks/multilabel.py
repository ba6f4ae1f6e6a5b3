"""Multilabel classification: a row has any of several labels, and a score for each."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import MAX_CLASSES, Array, Label
from streamevals.errors import InputError, MergeError
from streamevals.inputs.arrays import Column, dense, shape_of
from streamevals.inputs.numbers import as_finite, as_floats, as_probabilities, first_bad_row
from streamevals.statistics.counts import in_class_order
from streamevals.statistics.histogram import ClassHistograms
from streamevals.statistics.label_counts import LabelCounts
from streamevals.statistics.reductions import count_in_rows
from streamevals.tasks.batch import Batch
from streamevals.tasks.binary import IF_NOT_PROBABILITIES
from streamevals.tasks.queries import RANKED_FIELDS, Queries
from streamevals.tasks.rows import Measures, measure_all
from streamevals.tasks.task import Recipe, Task
from streamevals.tasks.vector_task import VectorTask
from streamevals.tasks.vectors import as_logits


class LabelRows:
    """A row's labels are ranked as a query's items are."""

    def __init__(self, truth: Array, scores: Array, flagged: Array) -> None:
        self._truth, self._scores, self._flagged = truth, scores, flagged

    @property
    def y_true(self) -> Array:
        return self._truth * 1.0

    @property
    def y_pred(self) -> Array:
        return self._scores * 1.0

    @cached_property
    def ranked(self) -> Any:
        return Queries(self.y_true, self._scores).ranked

    @cached_property
    def wrong_share(self) -> Array:
        shares: Array = count_in_rows(self._truth != self._flagged) / self._truth.shape[1]
        return shares

    @cached_property
    def row_counts(self) -> tuple[Array, ...]:
        """Each row's hits, labels and predictions."""
        return tuple(map(count_in_rows, (self._truth & self._flagged, self._truth, self._flagged)))


@dataclass(frozen=True)
class MultilabelTask(VectorTask):
    name = "multilabel"
    score_type: str = "probability"
    threshold: float | None = None
    columns: tuple[Label, ...] | None = None  # named, or 0 to k-1 once a matrix has come
    keeps_scores: bool = True  # or else a batch holds only which labels were predicted

    @cached_property
    def predicts_classes(self) -> bool:
        return False

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        """Sorted, as a batch's columns are."""
        return in_class_order(self.columns or ())

    def decided_by(self, predictions: Column, argument: str = "y_pred") -> "MultilabelTask":
        shape = shape_of(predictions)
        if len(shape) != 2:
            raise InputError(f"{argument} needs the same number of values in every row.")
        return self._of_width(shape[1], f"{argument} has shape {shape}")

    def _of_width(self, width: int, subject: str) -> "MultilabelTask":
        if self.columns is None and 1 <= width <= MAX_CLASSES:
            return replace(self, columns=tuple(range(width)))
        if self.columns is None:
            raise InputError(f"{subject}. Pass from 1 to {MAX_CLASSES:,} labels a row.")
        if width != len(self.columns):
            raise InputError(
                f"{subject}, and there are {len(self.columns)} labels. Pass (rows, labels), with "
                "a column for each. For one label a row, use BinaryMetrics or MulticlassMetrics."
            )
        return self

    def read_labels(self, column: Column, argument: str = "y_true") -> tuple[Task, Array]:
        task, values = self.decided_by(column, argument), dense(column)
        if values.dtype.kind == "b":
            return task, values
        values = values if values.dtype.kind in "fiu" else as_floats(values, argument)
        flags = values == 1
        if np.count_nonzero(flags) + np.count_nonzero(values == 0) < values.size:
            problem = "is not 0 or 1. Pass a column for each label, with 1 where the row has it."
            raise first_bad_row(values, flags | (values == 0), argument, problem)
        return task, flags

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        if self.score_type == "label":
            return self.read_labels(column, "y_pred")
        task = self.decided_by(column)
        if self.score_type == "probability":
            return task, as_probabilities(column, IF_NOT_PROBABILITIES)
        if self.score_type == "logit":
            return task, as_logits(column, each_alone=True)
        return task, as_finite(column, "y_pred")

    def _flagged(self, predictions: Array) -> Array:
        if predictions.dtype == bool or self.threshold is None:
            return predictions
        return predictions >= self.threshold

    def batch(
        self, labels: Array, predictions: Array, weight: Array | None, measures: Measures
    ) -> Batch:
        flagged = predictions if self.keeps_scores and not measures else self._flagged(predictions)
        measured = measure_all(measures, LabelRows(labels, predictions, flagged))
        kept = predictions if self.keeps_scores else flagged
        if self.columns and self.columns != self.classes:
            order = [self.columns.index(label) for label in self.classes]
            labels, kept = labels[:, order], kept[:, order]
        return Batch(labels, kept, weight, self.classes, measured)

    def no_rows(self) -> Batch:
        truth = np.zeros((0, len(self.classes)), bool)
        return Batch(truth, truth * 1.0 if self._holds_scores else truth, None, self.classes)

    @property
    def _has_cut(self) -> bool:
        return self.score_type == "label" or self.threshold is not None

    @property
    def _holds_scores(self) -> bool:
        return self.score_type != "label" and (self.keeps_scores or not self._has_cut)

    @cached_property
    def row_fields(self) -> frozenset[str]:
        fields = super().row_fields if self.score_type == "label" else RANKED_FIELDS
        return fields | ({"wrong_share", "row_counts"} if self._has_cut else set())

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        recipes = {}
        if self._has_cut:
            recipes["label_counts"] = Recipe(LabelCounts, lambda y, p: (y, self._flagged(p)))
        if self.score_type != "label":
            bins = {"max_bins": max_bins}
            recipes["class_scores"] = Recipe(ClassHistograms, lambda *columns: columns, bins)
        return recipes

    def keeping(self, statistics: Collection[str]) -> Task:
        return replace(self, keeps_scores="class_scores" in statistics)

    def constants(self) -> dict[str, Any]:
        return {"label_names": self.classes, "ignore_index": None}

    @property
    def width(self) -> int:
        return max(len(self.classes), 1)

    def merge(self, other: Task) -> Task:
        assert isinstance(other, MultilabelTask)
        if self.columns and other.columns and self.classes != other.classes:
            raise MergeError(f"One has {self.width} labels and the other {other.width}.")
        return super().merge(other) if self.columns else VectorTask.merge(other, self)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"labels": len(self.classes)}

    def restore(self, state: dict[str, Any]) -> Task:
        task = self._of_width(state["labels"], "it has other labels") if state["labels"] else self
        return VectorTask.restore(task, state)

    def restore_batch(self, saved: Batch) -> Batch:
        if not self.columns:
            raise ValueError("it holds rows of no labels")
        read = self.read_predictions if self._holds_scores else self.read_labels
        truth, prediction = self.read_labels(saved.truth)[1], read(saved.prediction)[1]
        return Batch(truth, prediction, saved.weight, self.classes)
