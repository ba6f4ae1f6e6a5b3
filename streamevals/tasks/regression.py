"""Regression: a number for the truth and a number for the prediction."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.inputs.arrays import Column, Columns, flat
from streamevals.inputs.numbers import PLAIN_SIZE, as_finite, as_floats, as_weights
from streamevals.statistics import Statistic
from streamevals.statistics.histogram import DEFAULT_BINS, Histogram
from streamevals.statistics.moments import Extent, Mean, Moments
from streamevals.statistics.reductions import total
from streamevals.statistics.tally import Tally
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import RowStep, Task


@dataclass(frozen=True)
class RegressionTask(Task):
    name = "regression"
    n_features: int | None = None

    def read(self, columns: Columns) -> tuple[Task, Batch]:
        """The batch holds errors in place of predictions. Finite errors vouch for both columns."""
        predictions = as_floats(flat(columns.predictions, "y_pred"), "y_pred")
        truth = as_floats(columns.labels, "y_true")
        with np.errstate(all="ignore"):
            errors = predictions - truth
            is_plain = math.isfinite(total(errors))
        if not is_plain:
            super().read(columns)  # finds the row to blame, unless an error only overflowed
        return self, Batch(truth, errors, as_weights(columns.weight))

    def read_labels(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(column, "y_true")

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(flat(column, "y_pred"), "y_pred")

    @cached_property
    def plain_scores(self) -> tuple[float, float]:
        return -PLAIN_SIZE, PLAIN_SIZE

    def empty(self, max_bins: int | None, intervals: bool) -> dict[str, Statistic]:
        return {
            "target": Moments(),
            "errors": Moments(),
            "absolute_errors": Mean.empty(),
            "squared_errors": Mean.empty(),
            "extent": Extent(),
            "error_histogram": Histogram(max_bins or DEFAULT_BINS, Tally.empty(layers=1)),
        }

    def summarizer(self, batch: Batch) -> "RegressionRows":
        return RegressionRows(batch)

    def row_steps(self) -> dict[str, RowStep]:
        return {
            "target": lambda moments, truth, _: moments.add(float(truth), 1.0),
            "errors": lambda moments, truth, guess: moments.add(guess - float(truth), 1.0),
        }

    def constants(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def restore_batch(self, saved: Batch) -> Batch:
        errors = as_floats(flat(saved.prediction, "errors"), "errors")
        if np.isnan(errors).any():
            raise ValueError("an error is impossible")
        return Batch(as_finite(saved.truth, "y_true"), errors, saved.weight)


class RegressionRows:
    def __init__(self, batch: Batch) -> None:
        self.truth, self.error, self.weight = batch.truth, batch.prediction, batch.weight

    @cached_property
    def size(self) -> Array:
        size: Array = np.abs(self.error)
        return size

    def target(self, _: Moments) -> Moments:
        return Moments.of(self.truth, self.weight)

    def errors(self, _: Moments) -> Moments:
        return Moments.of(self.error, self.weight)

    def absolute_errors(self, _: Mean) -> Mean:
        return Mean.of(self.size, self.weight)

    def squared_errors(self, _: Mean) -> Mean:
        return Mean.of(self.error * self.error, self.weight)

    def extent(self, _: Extent) -> Extent:
        return Extent.of(self.size)

    def error_histogram(self, so_far: Histogram) -> Histogram:
        return so_far.summarize(self.error, None, self.weight)
