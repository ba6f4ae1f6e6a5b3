"""Multiclass classification: a probability for each class, or a predicted class."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import MAX_CLASSES, Array, Coded, Label, class_order, saved_classes
from streamevals.errors import InputError, MergeError
from streamevals.inputs.arrays import Column, Columns, as_array, dense, flat, shape_of
from streamevals.inputs.bad_row import shown
from streamevals.inputs.categories import are_codes, as_coded, new_classes, recoded, refusal
from streamevals.inputs.class_names import spelled
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.inputs.shapes import by_class_axis, by_position, without_ignored, without_labels
from streamevals.inputs.tokens import IF_PADDING, are_indexes, as_tokens
from streamevals.statistics import losses
from streamevals.statistics.calibration import Calibration
from streamevals.statistics.counts import Counts
from streamevals.statistics.histogram import ClassHistograms
from streamevals.statistics.moments import Mean, Moments
from streamevals.tasks import class_scores
from streamevals.tasks.batch import Batch
from streamevals.tasks.class_rows import ClassRows, PredictedRows, class_names
from streamevals.tasks.rows import Measures, measure_all
from streamevals.tasks.streaming import is_float_matrix, measure_in_blocks
from streamevals.tasks.task import MeasuresOf, Recipe, Task
from streamevals.tasks.vectors import (
    Vectors,
    absent_score,
    as_vectors,
    is_plain_distribution,
)

_OF_ALL_SCORES = frozenset({"class_scores", "squared_misses", "calibration"})
_STREAMED_NUMBERS = 2**21  # a thread's share at a time, where no score is kept
_LOSSES, _PREDICTED = "log_losses", "predicted class"
_MOST_TOKENS = 2**31


@dataclass(frozen=True)
class MulticlassTask(Task):
    name = "multiclass"
    score_type: str = "probability"
    columns: tuple[Label, ...] | None = None  # named, or 0 to k-1 once a matrix has come
    classes: tuple[Label, ...] = ()  # sorted: the columns, or else those met so far
    spelled: bool = False  # read from files, where numbers and text may both be classes
    class_axis: int | None = None
    ignore_index: int | None = None
    keeps_scores: bool = True  # or else a batch holds only the predicted classes
    takes_tokens: bool = False  # whether its metrics allow more classes than the limit
    tokens: int | None = None  # the columns of such a matrix. Nothing is then kept for each class.

    @staticmethod
    def of(score_type: str, columns: Iterable[Label] | None, **options: Any) -> "MulticlassTask":
        named = None if columns is None else tuple(columns)
        classes = tuple(sorted(named or (), key=class_order))
        return MulticlassTask(score_type, named, classes, **options)

    @cached_property
    def codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.classes)}

    @cached_property
    def _are_classes_codes(self) -> bool:
        return self.classes == tuple(range(len(self.classes)))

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

        def rows_of(place: slice, block: Array) -> ClassRows:
            ordered = self._in_class_order(Vectors(block, None))
            return ClassRows(truth[place], ordered, None, self.classes, self.columns)

        if not self.tokens:
            measures = {**measures, _PREDICTED: attrgetter("likeliest")}
        measured = measure_in_blocks(scores, self.score_type, rows_of, measures)
        if self.tokens:
            return Batch.of_measured(len(truth), weight, measured)
        return Batch(truth, measured.pop(_PREDICTED), weight, self.classes, measured)

    def read_labels(
        self, column: Column, argument: str = "y_true"
    ) -> tuple["MulticlassTask", Coded]:
        if not isinstance(column, Coded) and column.ndim > 1:
            column = column.reshape(-1)
        if self.tokens:
            return self, as_tokens(column, argument, self.tokens, self.ignore_index)
        if self._are_classes_codes and self.columns and are_indexes(column, len(self.classes)):
            return self, Coded(self.classes, np.asarray(column))
        coded = as_coded(column, argument)
        task = replace(self, spelled=True) if coded.spelled and not self.spelled else self
        new = new_classes(coded, self.codes, argument)
        if argument == "y_true" and self.ignore_index is not None:
            new = [(label, code) for label, code in new if label != self.ignore_index]
        if not new:
            return task, coded
        classes = set(self.classes)
        # Tables and logs give classes by what they spell, and `update` takes text as it is.
        apart = classes.difference(coded.values) if coded.spelled != self.spelled else ()
        twins = {spelled(label): label for label in apart}
        for label, code in new:
            problem = None if label in classes else task._objection(label, classes)
            if twins and not problem and spelled(label) in twins:
                problem = (
                    f"is another spelling of the class {twins[spelled(label)]!r}. Give `update` "
                    "the classes as `evaluate` and logs read them, or name them in classes=."
                )
            if problem:
                raise refusal(coded, code, argument, problem)
            classes.add(label)
        return replace(task, classes=tuple(sorted(classes, key=class_order))), coded

    def _objection(self, label: Label, classes: Collection[Label]) -> str | None:
        if self.columns is not None:
            return (
                f"is not among the classes {shown(list(self.columns))}. "
                "Name them all, in the order of y_pred's columns, with classes=. "
                f"{IF_PADDING}"
            )
        if isinstance(label, float):
            return (
                "is a fraction, not a class. For scores use BinaryMetrics, for numbers "
                "RegressionMetrics; if it is a class, name it in MulticlassMetrics(classes=...)."
            )
        if len(classes) >= MAX_CLASSES:
            return (
                f"is past the limit of {MAX_CLASSES:,} classes. Is this a column of ids? For "
                'tokens, use MulticlassMetrics with ignore_index= and metrics=["accuracy"].'
            )
        other = next(iter(classes), label)
        if isinstance(other, str) != isinstance(label, str) and not self.spelled:
            return f"stands beside the class {other!r}. Make all classes text, or all numbers."
        return None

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

    def decided_by(self, predictions: Column) -> Task:
        shape = shape_of(predictions)
        has_tokens = self.takes_tokens and len(shape) == 2 and shape[1] > MAX_CLASSES
        return self._for_matrix(shape[1]) if has_tokens else self

    def _for_matrix(self, width: int) -> "MulticlassTask":
        if known := self.tokens or len(self.columns or ()):
            if width != known:
                raise InputError(
                    f"y_pred has {width} columns for {known} classes. Pass a column for each class."
                )
            return self
        if width > MAX_CLASSES and not self.takes_tokens:
            raise InputError(
                f"y_pred has {width:,} columns; the limit is {MAX_CLASSES:,} classes for metrics "
                "that keep something for each. Name only others, as in MulticlassMetrics(metrics="
                '["log_loss", "perplexity", "accuracy", "top_k_accuracy@5"]).'
            )
        if not all(type(label) is int and 0 <= label < width for label in self.classes):
            raise InputError(
                f"The classes so far are {shown(list(self.classes))}, so which of them each of "
                f"y_pred's {width} columns is for is unknown. Pass classes=."
            )
        if width > MAX_CLASSES:
            return replace(self, classes=(), tokens=width)
        return replace(self, columns=tuple(range(width)), classes=tuple(range(width)))

    def _codes_of(self, labels: Coded) -> Array:
        if self.tokens or labels.values is self.classes:
            return labels.codes
        return recoded(labels, self.codes)

    def _in_class_order(self, vectors: Vectors) -> Array:
        scores, names = vectors
        if names is None and (self.tokens or self.columns == self.classes):
            return scores
        absent = absent_score(self.score_type)
        ordered = np.full((len(scores), len(self.classes)), absent)
        places = [self.codes[name] for name in (names.values if names else self.columns or ())]
        ordered[:, places] = scores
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

    @cached_property
    def plain_labels(self) -> dict[Label, int]:
        return {label: code for label, code in self.codes.items() if label != self.ignore_index}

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
        return row if is_plain_distribution(row) else None

    def no_rows(self) -> Batch:
        if self.tokens:
            return Batch.of_measured(0, None, {})
        codes = np.zeros(0, np.intp)
        prediction = codes if self._keeps_only_classes else np.zeros((0, self.width))
        return Batch(codes, prediction, None, self.classes)

    def row(self, label: Any, prediction: Any) -> tuple[Any, Any]:
        if self.score_type == "label":
            return self.codes[label], self.codes[prediction]
        return self.codes[label], [float(prediction.get(name, 0)) for name in self.classes]

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        if self.score_type == "label":
            return {} if self.tokens else {"counts": Recipe(Counts, lambda *columns: columns)}
        log_losses = Recipe(Mean if intervals else Moments, class_scores.log_loss)
        if self.score_type == "logit":
            log_losses = replace(log_losses, on_arrival=(_LOSSES, ClassRows.loss_of_logits))
        elif self._keeps_only_classes:
            log_losses = replace(log_losses, on_arrival=(_LOSSES, ClassRows.loss_of_probabilities))
        if self.tokens:
            return {_LOSSES: log_losses}
        bins = {"max_bins": max_bins}
        return {
            "counts": Recipe(Counts, lambda truth, scores: (truth, class_scores.likeliest(scores))),
            "labels": Recipe(Counts, lambda truth, _: (truth, truth)),
            "class_scores": Recipe(ClassHistograms, lambda *columns: columns, bins),
            _LOSSES: log_losses,
            "squared_misses": Recipe(Mean, class_scores.squared_miss),
            "calibration": Recipe(Calibration, class_scores.confidence),
        }

    def keeping(self, statistics: Collection[str]) -> Task:
        return replace(self, keeps_scores=not _OF_ALL_SCORES.isdisjoint(statistics))

    def with_many_classes(self) -> Task:
        if not self.predicts_classes:
            return replace(self, takes_tokens=True)
        # Predicted classes never show how many there are, but those with padding are numbered.
        are_tokens = self.ignore_index is not None and self.columns is None
        return self.past_class_limit if are_tokens else self

    @property
    def past_class_limit(self) -> Task:
        return replace(self, tokens=_MOST_TOKENS)

    def constants(self) -> dict[str, Any]:
        scale = 1.0 if len(self.classes) > 2 else 0.5
        shape = {} if self.class_axis is None else {"class_axis": self.class_axis}
        return {"brier_scale": scale, "ignore_index": self.ignore_index, **shape}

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

    def merge(self, other: Task) -> Task:
        if not isinstance(other, MulticlassTask) or (other.columns and not self.columns):
            return other.merge(self)
        if self.tokens or other.tokens:
            mine, theirs = (task.tokens or len(task.classes) for task in (self, other))
            if mine and theirs and mine != theirs:
                raise MergeError(f"One has {mine:,} classes and the other {theirs:,}.")
            return self if self.tokens else other
        if other.columns is not None and other.classes != self.classes:
            these, those = shown(list(self.classes)), shown(list(other.classes))
            raise MergeError(f"One has the classes {these} and the other {those}.")
        try:
            return self._with_classes(other.classes, other.spelled)
        except InputError as error:
            raise MergeError(f"The classes differ: {getattr(error, 'problem', error)}") from None

    def _with_classes(self, classes: tuple[Label, ...], are_spelled: bool) -> Task:
        column = Coded(classes, np.arange(len(classes)), are_spelled)
        return self.read_labels(column, "classes")[0]

    def to_state(self) -> dict[str, Any]:
        return {
            "task": self.name,
            "classes": list(self.classes),
            "closed": self.columns is not None,
            "spelled": self.spelled,
            **({"tokens": self.tokens} if self.tokens else {}),
        }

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
        measures = {} if score_type == "label" else {_LOSSES: ClassRows.loss_of_probabilities}
        columns = Columns(saved.truth, saved.prediction, saved.weight)
        return replace(numbered.read(columns, lambda _: measures)[1], classes=saved.classes)

    def restore(self, state: dict[str, Any]) -> Task:
        if tokens := state.get("tokens"):
            if type(tokens) is not int or not MAX_CLASSES < tokens <= _MOST_TOKENS:
                raise ValueError("its number of classes is impossible")
            return self._for_matrix(tokens)
        classes = saved_classes(state["classes"])
        task = self._for_matrix(len(classes)) if state["closed"] else self
        return task._with_classes(classes, bool(state["spelled"]))
