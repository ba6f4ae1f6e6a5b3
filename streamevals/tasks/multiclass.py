"""Multiclass rows as batches: each has a score for every class, or a predicted class."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import MAX_CLASSES, Array, Coded, Label, class_order
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column, Columns, as_array, dense, flat, shape_of
from streamevals.inputs.categories import are_codes
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.inputs.shapes import by_class_axis, by_position, without_ignored, without_labels
from streamevals.statistics import losses
from streamevals.tasks import class_recipes
from streamevals.tasks.batch import Batch
from streamevals.tasks.class_learning import ClassLearningTask
from streamevals.tasks.class_recipes import LOSSES, OF_ALL_SCORES
from streamevals.tasks.class_rows import (
    ClassRows,
    PredictedRows,
    class_names,
    is_float_matrix,
    measure_in_blocks,
)
from streamevals.tasks.rows import Measures, measure_all
from streamevals.tasks.task import MeasuresOf, Recipe, RowReader, Task
from streamevals.tasks.vectors import Vectors, absent_score, as_vectors, is_distribution

_STREAMED_NUMBERS = 2**21  # a thread's share at a time, where no score is kept
_PREDICTED = "predicted class"


@dataclass(frozen=True)
class MulticlassTask(ClassLearningTask):
    name = "multiclass"
    score_type: str = "probability"
    class_axis: int | None = None
    keeps_scores: bool = True  # or else a batch holds only the predicted classes

    @staticmethod
    def of(score_type: str, columns: Iterable[Label] | None, **options: Any) -> "MulticlassTask":
        named = None if columns is None else tuple(columns)
        classes = tuple(sorted(named or (), key=class_order))
        return MulticlassTask(score_type, columns=named, classes=classes, **options)

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        if self.class_axis not in (None, 1, -1) and shape_of(as_array(y_true, "y_true")) != (0,):
            labels, scores = dense(as_array(y_true, "y_true")), dense(as_array(y_pred, "y_pred"))
            columns = self.unfold(labels, scores, weight)
        else:  # a matrix has a row for each label
            columns = Columns.of(y_true, y_pred, weight, self.columns, self.unfold)
        return columns if self.ignore_index is None else without_ignored(columns, self.ignore_index)

    def unfold(self, labels: Array, predictions: Array, weight: Any) -> Columns:
        if self.predicts_classes:
            return by_position(labels, predictions, weight, self.ignore_index is not None)
        return by_class_axis(labels, predictions, weight, self.class_axis, self.columns)

    def unlabelled_columns(self, y_pred: Any, weight: Any) -> Columns:
        if self.class_axis is not None or self.predicts_classes:
            column = as_array(y_pred, "values")
            if self._has_positions(column):
                return without_labels(dense(column), weight, self.class_axis)
            y_pred = column if self.predicts_classes else y_pred
        return super().unlabelled_columns(y_pred, weight)

    def _has_positions(self, predictions: Column) -> bool:
        """Whether they are of pixels or tokens, and not yet of rows."""
        if self.class_axis is None and not self.predicts_classes:
            return False
        axes = len(shape_of(predictions))
        if self.predicts_classes:
            return axes > 2 or (axes == 2 and self.ignore_index is not None)
        if isinstance(predictions, ScoreGrid):
            return False
        return axes > 2 or (axes == 2 and self.class_axis not in (1, -1))

    def _read(
        self, labels: Column, predictions: Any, weight: Array | None, measures: MeasuresOf
    ) -> tuple[Task, Batch]:
        size, is_numbered = len(self.classes), self.predicts_classes and self._are_classes_codes
        if is_numbered and are_codes(labels, size) and are_codes(predictions, size):
            return self, self._of_codes(np.asarray(labels), predictions, weight, measures(self))
        may_stream = (self.takes_tokens or not self.keeps_scores) and not self.predicts_classes
        if may_stream and is_float_matrix(predictions):
            task = self._for_matrix(predictions.shape[1])
            if task.tokens or not task.keeps_scores:
                task, truth = task.read_labels(labels)
                return task, task._streamed(truth, predictions, weight, measures(task))
        return super()._read(labels, predictions, weight, measures)

    def _streamed(
        self, labels: Coded, scores: Any, weight: Array | None, measures: Measures
    ) -> Batch:
        """The batch keeps no score."""
        truth = self._codes_of(labels)

        def rows_of(span: slice, block: Array) -> ClassRows:
            ordered = self._in_class_order(Vectors(block, None))
            return ClassRows(truth[span], ordered, None, self.classes, self.columns)

        if not self.tokens:
            measures = {**measures, _PREDICTED: attrgetter("likeliest")}
        measured = measure_in_blocks(scores, self.score_type, rows_of, measures)
        if self.tokens:
            return Batch.of_measured(len(truth), weight, measured)
        return Batch(truth, measured.pop(_PREDICTED), weight, self.classes, measured)

    def read_predictions(self, column: Column) -> tuple["MulticlassTask", Coded | Vectors]:
        if self._has_positions(column):
            column = without_labels(dense(column), None, self.class_axis).predictions
        if self.score_type == "label":
            if not isinstance(column, Coded) and column.ndim == 2:
                raise InputError("y_pred is a matrix. Pass each row's predicted class instead.")
            return self.read_labels(flat(column, "y_pred"), "y_pred")
        vectors = as_vectors(column, self.score_type)
        if vectors is None:
            raise InputError(
                "y_pred has one value a row, not a probability for each class. For predicted "
                'classes use MulticlassMetrics(score_type="label"); for the score of one of two '
                "classes, name it with positive= in a binary accumulator."
            )
        if vectors.names is None:
            return self._for_matrix(vectors.scores.shape[1]), vectors
        if self.tokens:
            raise InputError(f"y_pred names its classes. Pass a matrix of {self.tokens:,} columns.")
        task, names = self.read_labels(vectors.names, "the classes of y_pred")
        return task, Vectors(vectors.scores, names)

    def _in_class_order(self, vectors: Vectors) -> Array:
        scores, names = vectors
        if names is None and (self.tokens or self.columns == self.classes):
            return scores
        absent = absent_score(self.score_type)
        ordered = np.full((len(scores), len(self.classes)), absent)
        indexes = [self.codes[name] for name in (names.values if names else self.columns or ())]
        ordered[:, indexes] = scores
        return ordered

    def batch(
        self, labels: Coded, predictions: Coded | Vectors, weight: Array | None, measures: Measures
    ) -> Batch:
        truth = self._codes_of(labels)
        if isinstance(predictions, Coded):
            return self._of_codes(truth, self._codes_of(predictions), weight, measures)
        scores = self._in_class_order(predictions)
        if self.tokens:
            return self._streamed(labels, scores, weight, measures)
        probabilities = losses.softmax(scores) if self.score_type == "logit" else scores
        if self.keeps_scores and not measures:
            return Batch(truth, probabilities, weight, self.classes)
        rows = ClassRows(truth, scores, probabilities, self.classes, self.columns)
        kept = probabilities if self.keeps_scores else rows.likeliest
        return Batch(truth, kept, weight, self.classes, measure_all(measures, rows))

    def _of_codes(
        self, truth: Array, predicted: Array, weight: Array | None, measures: Measures
    ) -> Batch:
        if not (measures or self.tokens):
            return Batch(truth, predicted, weight, self.classes)
        rows = PredictedRows(class_names(self.classes, truth), class_names(self.classes, predicted))
        measured = measure_all(measures, rows)
        if self.tokens:
            return Batch.of_measured(len(truth), weight, measured)
        return Batch(truth, predicted, weight, self.classes, measured)

    @cached_property
    def row_fields(self) -> frozenset[str]:
        of_scores = {"label": (), "probability": ("rivals",), "logit": ("rivals", "margin")}
        return super().row_fields.union(of_scores[self.score_type], ["is_hit"] * bool(self.tokens))

    def admit_vector(self, prediction: Any) -> dict[Label, float] | None:
        if self.score_type == "logit":
            return None
        if type(prediction) is np.ndarray and prediction.ndim == 1:
            prediction = prediction.tolist()
        if type(prediction) is list and self.columns and len(prediction) == len(self.columns):
            row = dict(zip(self.columns, prediction, strict=True))
        elif type(prediction) is dict and prediction.keys() <= self.codes.keys():
            row = prediction.copy()
        else:
            return None
        return row if is_distribution(row) else None

    def no_rows(self) -> Batch:
        if self.tokens:
            return Batch.of_measured(0, None, {})
        codes = np.zeros(0, np.intp)
        prediction = codes if self._keeps_only_classes else np.zeros((0, self.width))
        return Batch(codes, prediction, None, self.classes)

    def row_reader(self) -> RowReader:
        codes, classes = self.codes, self.classes
        if self.predicts_classes:
            return lambda label, prediction: (codes[label], codes[prediction])
        return lambda label, scores: (codes[label], [float(scores.get(c, 0)) for c in classes])

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        if self.predicts_classes:
            return {} if self.tokens else class_recipes.of_classes()
        log_losses = class_recipes.log_losses(self.score_type, self._keeps_only_classes, intervals)
        if self.tokens:
            return {LOSSES: log_losses}
        return class_recipes.of_scores(log_losses, max_bins)

    def keeping(self, statistics: Collection[str]) -> Task:
        return replace(self, keeps_scores=not OF_ALL_SCORES.isdisjoint(statistics))

    def constants(self) -> dict[str, Any]:
        scale = 1.0 if len(self.classes) > 2 else 0.5
        shape = {} if self.class_axis is None else {"class_axis": self.class_axis}
        return {
            "brier_scale": scale,
            "ignore_index": self.ignore_index,
            "named_order": self.named_order,
            **shape,
        }

    @property
    def _keeps_only_classes(self) -> bool:
        return self.predicts_classes or not self.keeps_scores or bool(self.tokens)

    @property
    def width(self) -> int:
        return 1 if self.score_type == "label" else max(len(self.classes), 1)

    @cached_property
    def kept_width(self) -> int:
        return 1 if self._keeps_only_classes else self.width

    def chunk_rows(self, width: int) -> int:
        if self.keeps_scores and width <= MAX_CLASSES:
            return super().chunk_rows(width)
        return min(max(_STREAMED_NUMBERS // width, 1), super().chunk_rows(1))

    def restore_batch(self, saved: Batch) -> Batch:
        if self.tokens:
            return Batch.of_measured(len(saved), saved.weight, {})
        if saved.truth.ndim != 1:
            raise ValueError("a label is impossible")
        has_classes = self._keeps_only_classes and saved.prediction.ndim == 1
        score_type = "label" if has_classes or self.predicts_classes else "probability"
        numbered = MulticlassTask.of(
            score_type, range(len(saved.classes)), keeps_scores=self.keeps_scores
        )
        # An earlier release kept no losses beside the probabilities.
        measures = {} if score_type == "label" else {LOSSES: ClassRows.loss_of_probabilities}
        columns = Columns(saved.truth, saved.prediction, saved.weight)
        return replace(numbered.read(columns, lambda _: measures)[1], classes=saved.classes)
