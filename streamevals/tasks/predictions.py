"""Rows with no label: a model's predictions as they arrive, or any other column of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Coded, Label
from streamevals.inputs.arrays import Column, Columns, flat
from streamevals.inputs.numbers import as_finite
from streamevals.statistics import Statistic
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import DEFAULT_BINS, Histogram
from streamevals.statistics.moments import Mean, Moments, Range, Total
from streamevals.statistics.values import as_value, divide
from streamevals.tasks.batch import Batch
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.regression import RegressionTask
from streamevals.tasks.rows import Measures
from streamevals.tasks.task import Recipe, RowReader, Task

# How predictions are spread, and by task the statistic of labelled rows that tells the same.
# Whatever it holds of labels is never read under these names, so no score is summarized twice.
DISTRIBUTIONS = {
    "arrived_scores": {"binary": "scores", "regression": "predicted", "values": "values"},
    "arrived_class_scores": {"multiclass": "class_scores"},
    "arrived_classes": {"binary": "counts", "multiclass": "counts"},
}
SELECTIONS = "arrived_selections"  # how many fall on either side of a binary model's threshold
_SOURCES = DISTRIBUTIONS | {SELECTIONS: {"binary": "counts"}}


@dataclass(frozen=True)
class PredictionsTask(Task):
    """Reads what the `model`'s task takes as predictions. Every row's truth is 0."""

    name = "predictions"
    has_labels = False

    model: Task

    def __post_init__(self) -> None:
        # Whatever the model's metrics, all of a prediction is kept, and any number are counted.
        model = self.model
        if isinstance(model, MulticlassTask) and not (model.keeps_scores and model.takes_tokens):
            object.__setattr__(self, "model", replace(model, keeps_scores=True, takes_tokens=True))

    @property
    def _only_counts(self) -> bool:
        return self.model.has_vectors or bool(getattr(self.model, "tokens", None))

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        return self.model.unlabelled_columns(y_pred, weight)

    def chunk_rows(self, width: int) -> int:
        return self.model.chunk_rows(width)

    def _with(self, model: Task) -> "PredictionsTask":
        return self if model is self.model else replace(self, model=model)

    @cached_property
    def columns(self) -> tuple[Label, ...] | None:  # type: ignore[override]
        return self.model.columns

    @cached_property
    def predicts_classes(self) -> bool:
        return self.model.predicts_classes

    @property
    def width(self) -> int:
        return self.model.width

    def decided_by(self, predictions: Column) -> Task:
        return self._with(self.model.decided_by(predictions))

    def read_labels(self, column: Column) -> tuple[Task, Array]:
        return self, np.zeros(len(column), self.no_rows().truth.dtype)

    def read_predictions(self, column: Column) -> tuple[Task, Any]:
        model, predictions = self.model.read_predictions(column)
        return self._with(model), predictions

    def batch(
        self, labels: Array, predictions: Any, weight: Array | None, measures: Measures
    ) -> Batch:
        if self._only_counts:
            return Batch.of_measured(len(labels), weight, {})
        if isinstance(self.model, MulticlassTask):
            return self.model.batch(Coded(self.model.classes, labels), predictions, weight, {})
        return Batch(labels, predictions, weight)

    def no_rows(self) -> Batch:
        return Batch.of_measured(0, None, {}) if self._only_counts else self.model.no_rows()

    @cached_property
    def fast_scores(self) -> tuple[float, float] | None:
        return self.model.fast_scores

    @cached_property
    def fast_labels(self) -> tuple[()] | None:
        # Classes and vectors take the path of a batch.
        return None if self.fast_scores else ()

    def row_reader(self) -> RowReader:
        return lambda _, prediction: (0, prediction)

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        of_model, task = self.model.recipes(max_bins, intervals), self.constants()["model"]
        recipes = {
            name: of_model[sources[task]]
            for name, sources in _SOURCES.items()
            if sources.get(task) in of_model
        }
        if self.fast_scores:
            recipes.pop("arrived_classes", None)
            recipes["arrived_mean"] = Recipe(Moments, lambda _, score: score)
        elif "arrived_class_scores" in recipes:
            recipes["arrived_mean"] = Recipe(Moments, lambda _, scores: scores.max(axis=1))
        # NaN in the groups of an older state that had let some predictions go uncounted.
        return recipes | {"gaps": Recipe(Total, lambda truth, _: truth * 0.0)}

    def always_kept(self) -> tuple[str, ...]:
        return *_SOURCES, "gaps"

    def constants(self) -> dict[str, Any]:
        model = self.model.presumed_name
        return {"model": model, "threshold": self.model.constants().get("threshold")}

    def merge(self, other: Task) -> Task:
        assert isinstance(other, PredictionsTask)
        return self._with(self.model.merge(other.model))

    def to_state(self) -> dict[str, Any]:
        return self.model.to_state()

    def restore_batch(self, saved: Batch) -> Batch:
        if self._only_counts:
            return Batch.of_measured(len(saved), saved.weight, {})
        return self.model.restore_batch(saved)

    def restore(self, state: dict[str, Any]) -> Task:
        return self._with(self.model.restore(state))


@dataclass(frozen=True)
class ValuesTask(PredictionsTask):
    """Any finite numbers."""

    name = "values"

    model: Task = RegressionTask()  # noqa: RUF009
    better: str | None = None

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(flat(column, "values"), "values")

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        return {
            "values": Recipe(Histogram, _value, {"max_bins": max_bins or DEFAULT_BINS}),
            "value_mean": Recipe(Mean, _value),
            "value_range": Recipe(Range, _value),
        }

    def constants(self) -> dict[str, Any]:
        return {"better": self.better}

    def to_state(self) -> dict[str, Any]:
        return {"task": self.name}


def _value(_: Any, value: Any) -> Any:
    return value


def as_arrived(task: Task, statistics: Mapping[str, Any], n: Array) -> dict[str, Statistic]:
    """What these groups' predictions make by themselves, as far as their statistics tell."""
    if task.name == PredictionsTask.name:
        return dict(statistics)
    found = {
        name: statistics[sources[task.name]]
        for name, sources in _SOURCES.items()
        if sources.get(task.name) in statistics
    }
    if task.fast_scores:
        found.pop("arrived_classes", None)
    has_logits = task.name == "binary" and task.fast_scores != (0, 1)
    if (mean := _mean_prediction(statistics, has_logits)) is not None:
        found["arrived_mean"] = mean
    return found | {"gaps": Total(as_value(n * 0.0))}


def recovered_selections(task: Task, arrived: Mapping[str, Any], n: Array) -> BinaryCounts:
    """Of groups that did not count them: NaN where their distribution does not tell exactly."""
    if isinstance(classes := arrived.get("arrived_classes"), BinaryCounts):
        return classes
    if (scores := arrived.get("arrived_scores")) is None:
        return BinaryCounts(*[as_value(np.where(n, np.nan, 0))] * 8)
    tally, (low, high), threshold = scores.tally, scores.edges, task.constants()["threshold"]
    unknown = np.where((low < threshold) & (high >= threshold), np.nan, 0)
    sides = (
        tally.by.sum_by(low >= threshold, 4, layers.sum(axis=0) + unknown).T
        for layers in (tally.weights, tally.squared_weights)
    )
    return BinaryCounts(*(as_value(cell) for cells in sides for cell in cells))


def _mean_prediction(statistics: Mapping[str, Any], has_logits: bool) -> Moments | None:
    """Only its weight and mean are ever read."""
    if "score_mean" in statistics:
        weight, mean = statistics["score_mean"].weight, statistics["score_mean"].mean
    elif "value_mean" in statistics:
        weight, mean = statistics["value_mean"].weight, statistics["value_mean"].mean
    elif "target" in statistics and "errors" in statistics:
        weight = statistics["target"].weight
        mean = statistics["target"].mean + statistics["errors"].mean
    elif "calibration" in statistics and not has_logits:
        sums = statistics["calibration"]
        weight = as_value(sums.weight.sum(axis=1))
        mean = divide(as_value(sums.expected.sum(axis=1)), weight)
    else:
        return None
    return Moments(weight, mean, 0 * weight, 0 * weight)
