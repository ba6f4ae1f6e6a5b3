"""Binary classification: two classes, and a score for the positive one or a predicted class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Coded, Label
from streamevals.errors import InputError, MergeError
from streamevals.inputs.arrays import Column, Columns, as_array, dense, flat
from streamevals.inputs.categories import are_codes, as_class, as_coded, new_classes, refusal
from streamevals.inputs.numbers import FAST_SIZE, as_finite, as_probabilities
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.inputs.shapes import by_position, without_ignored, without_labels
from streamevals.statistics import losses
from streamevals.statistics.calibration import Calibration
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import DEFAULT_BINS, ScoreHistogram
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value
from streamevals.tasks.batch import Batch
from streamevals.tasks.rows import MeasuredRows, Measures, measure_all
from streamevals.tasks.task import Recipe, RowReader, Task
from streamevals.tasks.vectors import Vectors, as_logits, as_vectors, is_distribution

IF_NOT_PROBABILITIES = (
    'If the model outputs logits or margins, pass score_type="logit" or score_type="raw".'
)


class BinaryRows(MeasuredRows):
    """A label is 1 for the positive class, and else 0."""

    @property
    def margin(self) -> Value:
        """How far each score lies on the side of its label."""
        return self.y_pred * (2 * self.y_true - 1)


@dataclass(frozen=True)
class BinaryTask(Task):
    name = "binary"
    named_positive: Label | None = None
    score_type: str = "probability"
    threshold: float | None = None
    negative: Label | None = None  # learned from the rows
    ignore_index: int | None = None

    @cached_property
    def positive(self) -> Label:
        return 1 if self.named_positive is None else self.named_positive

    @cached_property
    def columns(self) -> tuple[Label] | None:  # type: ignore[override]
        return None if self.named_positive is None else (self.named_positive,)

    @cached_property
    def _positives(self) -> set[Label]:
        """As a set, since a missing value may refuse to be compared."""
        return {self.positive}

    @cached_property
    def known(self) -> frozenset[Label]:
        return frozenset({self.positive, self.positive if self.negative is None else self.negative})

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        columns = Columns.of(y_true, y_pred, weight, self.columns, self.unfold)
        return columns if self.ignore_index is None else without_ignored(columns, self.ignore_index)

    def unlabelled_columns(self, y_pred: Any, weight: Any) -> Columns:
        if getattr(y_pred, "ndim", 1) > 2:
            return without_labels(dense(as_array(y_pred, "values")), weight, None)
        return super().unlabelled_columns(y_pred, weight)

    def unfold(self, labels: Array, predictions: Array, weight: Any) -> Columns:
        return by_position(labels, predictions, weight, self.ignore_index is not None)

    def read_labels(self, column: Column, argument: str = "y_true") -> tuple["BinaryTask", Array]:
        if self.negative == 0 and self.positive == 1 and are_codes(column, 2):
            return self, np.asarray(column).astype(bool, copy=False)
        if not isinstance(column, Coded) and column.ndim > 1:
            column = column.reshape(-1)
        coded, task = as_coded(column, argument), self
        for label, code in new_classes(coded, self.known, argument):
            is_ignored = label == self.ignore_index and argument == "y_true"
            if label not in task.known and not is_ignored:
                problem = task._objection(label, coded.spelled)
                if problem:
                    raise refusal(coded, code, argument, problem)
                task = replace(task, negative=label)
        codes = [code for code, value in enumerate(coded.values) if value in self._positives]
        if len(codes) == 1:
            return task, coded.codes == codes[0]
        return task, np.isin(coded.codes, codes)

    def _objection(self, negative: Label, spelled: bool) -> str | None:
        if isinstance(negative, float) and self.predicts_classes and not spelled:
            return 'is a fraction, not a class. For scores, leave out score_type="label".'
        if self.named_positive is None and negative not in (0, -1):
            return (
                "is not a binary label (0/1, False/True or -1/1). Name the positive class with "
                "positive=, or use MulticlassMetrics for more than two classes."
            )
        if self.negative is not None:
            return (
                f"is a third class, beside {self.positive!r} and {self.negative!r}. Check the "
                "spelling of positive=, or use MulticlassMetrics for more than two classes."
            )
        if isinstance(negative, str) != isinstance(self.positive, str) and not spelled:
            return f"is not of the same type as positive={self.positive!r}. Convert one of them."
        return None

    def read_predictions(self, column: Column) -> tuple["BinaryTask", Array]:
        if getattr(column, "ndim", 1) > 1:
            column = _without_positions(column)
        if self.score_type == "label":
            return self.read_labels(flat(column, "y_pred"), "y_pred")
        vectors = as_vectors(column, self.score_type)
        if vectors is not None:
            return self._positive_scores(vectors)
        if self.score_type == "probability":
            return self, as_probabilities(column, IF_NOT_PROBABILITIES)
        if self.score_type == "logit":
            return self, as_logits(column)
        return self, as_finite(column, "y_pred")

    def _positive_scores(self, vectors: Vectors) -> tuple["BinaryTask", Array]:
        scores, names = vectors
        if names is not None:
            task, is_positive = self.read_labels(names, "the classes of y_pred")
        elif scores.shape[1] != 2:
            raise InputError(
                f"y_pred has {scores.shape[1]} columns. For more than two classes use "
                "MulticlassMetrics; for one row a label, pass as many labels as scores."
            )
        elif self.named_positive is not None:
            raise InputError(
                f"y_pred has two columns, and which is for {self.positive!r} is unknown. "
                "Pass that column alone."
            )
        else:
            task, is_positive = self, np.array([False, True])
        positive = scores[:, is_positive].sum(axis=1)
        if self.score_type == "logit":
            positive = as_finite(positive - scores[:, ~is_positive].sum(axis=1), "y_pred")
        return task, positive

    @cached_property
    def fast_labels(self) -> frozenset[Label]:
        return self.known - {self.ignore_index}

    @cached_property
    def row_fields(self) -> frozenset[str]:
        has_margins = self.score_type in ("logit", "raw")
        return super().row_fields | ({"margin"} if has_margins else set())

    def batch(
        self, labels: Array, predictions: Array, weight: Array | None, measures: Measures
    ) -> Batch:
        if not measures:
            return Batch(labels, predictions, weight)
        rows = BinaryRows(labels * 1.0, predictions * 1.0)
        return Batch(labels, predictions, weight, (), measure_all(measures, rows))

    @cached_property
    def fast_scores(self) -> tuple[float, float] | None:
        ranges = {"probability": (0.0, 1.0), "label": None}
        return ranges.get(self.score_type, (-FAST_SIZE, FAST_SIZE))

    def admit_vector(self, prediction: Any) -> float | None:
        if type(prediction) is not dict or self.score_type == "logit":
            return None
        is_fast = self.known.issuperset(prediction) and is_distribution(prediction)
        return float(prediction.get(self.positive, 0)) if is_fast else None

    def no_rows(self) -> Batch:
        return Batch(np.zeros(0, bool), np.zeros(0, bool if self.predicts_classes else float), None)

    def row_reader(self) -> RowReader:
        positives = self._positives
        if self.predicts_classes:
            return lambda label, prediction: (label in positives, prediction in positives)
        return lambda label, score: (label in positives, score)

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        recipes = {"labels": Recipe(BinaryCounts, lambda truth, _: (truth, truth))}
        if self.score_type == "label":
            return recipes | {"counts": Recipe(BinaryCounts, lambda *columns: columns)}
        if self.threshold is not None:
            recipes["counts"] = _counts_at(self.threshold)
        bins = {"max_bins": max_bins or DEFAULT_BINS}
        recipes["scores"] = Recipe(ScoreHistogram, lambda *columns: columns, bins)
        if self.score_type == "probability":
            recipes |= _of_probabilities(lambda p: p, losses.log_loss_of_probability, intervals)
        elif self.score_type == "logit":
            recipes |= _of_probabilities(losses.sigmoid, losses.log_loss_of_logit, intervals)
        if self.score_type != "probability":  # whose sum the calibration has
            recipes["score_mean"] = Recipe(Moments, lambda _, score: score)
        return recipes

    def always_kept(self) -> tuple[str, ...]:
        return ("score_mean",)

    def constants(self) -> dict[str, Any]:
        unseen = 0 if self.named_positive is None else f"not {self.positive}"
        negative = unseen if self.negative is None else self.negative
        return {
            "brier_scale": 1.0,
            "binary_classes": (negative, self.positive),
            "positive": self.positive,
            "threshold": self.threshold,
            "score_type": self.score_type,
        }

    def merge(self, other: Task) -> Task:
        if other.name == "multiclass":
            raise MergeError("One has binary scores and the other a probability for each class.")
        if not isinstance(other, BinaryTask):
            return self
        if self.named_positive is None and other.named_positive is not None:
            return other.merge(self)
        negative = other.negative
        if negative is None or negative == self.negative:
            return self
        if self.negative is not None:
            raise MergeError(
                f"The negative class is {self.negative!r} in one and {negative!r} in the other. "
                "Spell the labels alike in every shard."
            )
        return replace(self, negative=negative)

    def to_state(self) -> dict[str, Any]:
        return {"task": self.name, "negative": self.negative}

    def restore_batch(self, saved: Batch) -> Batch:
        as_zero_or_one = BinaryTask(score_type=self.score_type)
        return as_zero_or_one.read(Columns(saved.truth, saved.prediction, saved.weight))[1]

    def restore(self, state: dict[str, Any]) -> Task:
        if state["negative"] is None:
            return self
        label = Coded([as_class(state["negative"])], np.zeros(1, int), spelled=True)
        return self.read_labels(label)[0]


def _without_positions(scores: Any) -> Any:
    """A matrix as it is, and masks or other arrays of more axes as one column."""
    if isinstance(scores, ScoreGrid):
        return scores.matrix()
    return scores.reshape(-1) if scores.ndim > 2 else scores


def _counts_at(threshold: float) -> Recipe:
    return Recipe(BinaryCounts, lambda truth, score: (truth, score >= threshold))


def _of_probabilities(
    probability: Callable[[Value], Value], loss: Callable[[Value, Value], Value], intervals: bool
) -> dict[str, Recipe]:
    return {
        "log_losses": Recipe(Mean if intervals else Moments, loss),
        "squared_misses": Recipe(Mean, lambda truth, score: (probability(score) - truth) ** 2),
        "calibration": Recipe(Calibration, lambda truth, score: (probability(score), truth)),
    }
