"""Regression: a number for the truth and a number for the prediction."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.inputs.arrays import Column, flat
from streamevals.inputs.numbers import PLAIN_SIZE, as_finite, as_floats
from streamevals.statistics.histogram import DEFAULT_BINS, Histogram
from streamevals.statistics.moments import Extent, Mean, Moments
from streamevals.statistics.reductions import total
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import Recipe, Task


@dataclass(frozen=True)
class RegressionTask(Task):
    name = "regression"
    n_features: int | None = None

    @np.errstate(all="ignore")
    def _read(
        self, labels: Column, predictions: Column, weight: Array | None
    ) -> tuple[Task, Batch]:
        """The batch holds errors in place of predictions. Finite errors vouch for both columns."""
        predicted = as_floats(flat(predictions, "y_pred"), "y_pred")
        truth = as_floats(labels, "y_true")
        errors = predicted - truth
        if not math.isfinite(total(errors)):  # find the row to blame, unless it only overflowed
            super()._read(labels, predictions, weight)
        return self, Batch(truth, errors, weight)

    def read_labels(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(column, "y_true")

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(flat(column, "y_pred"), "y_pred")

    @cached_property
    def plain_scores(self) -> tuple[float, float]:
        return -PLAIN_SIZE, PLAIN_SIZE

    def row(self, label: Any, prediction: Any) -> tuple[Any, Any]:
        truth = float(label)
        return truth, prediction - truth

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        bins = {"max_bins": max_bins or DEFAULT_BINS}
        return {
            "target": Recipe(Moments, lambda truth, _: truth),
            "errors": Recipe(Moments, lambda _, error: error),
            "absolute_errors": Recipe(Mean, lambda _, error: abs(error)),
            "squared_errors": Recipe(Mean, lambda _, error: error * error),
            "extent": Recipe(Extent, lambda _, error: abs(error)),
            "error_histogram": Recipe(Histogram, lambda _, error: error, bins),
            "predicted": Recipe(Histogram, lambda truth, error: truth + error, bins),
        }

    def always_kept(self) -> tuple[str, ...]:
        return ("predicted",)

    def constants(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def restore_batch(self, saved: Batch) -> Batch:
        errors = as_floats(flat(saved.prediction, "errors"), "errors")
        if np.isnan(errors).any():
            raise ValueError("an error is impossible")
        return Batch(as_finite(saved.truth, "y_true"), errors, saved.weight)
