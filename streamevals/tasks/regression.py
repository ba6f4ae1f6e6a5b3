"""Regression: a number for the truth and a number for the prediction."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.inputs.arrays import Column, Columns, flat
from streamevals.inputs.numbers import FAST_SIZE, as_finite, as_floats
from streamevals.inputs.shapes import bad_shapes
from streamevals.statistics.histogram import DEFAULT_BINS, Histogram
from streamevals.statistics.moments import Extent, Mean, Moments
from streamevals.statistics.reductions import total
from streamevals.tasks.batch import Batch
from streamevals.tasks.rows import MeasuredRows, measure_all
from streamevals.tasks.task import MeasuresOf, Recipe, RowReader, Task


@dataclass(frozen=True)
class RegressionTask(Task):
    name = "regression"
    n_features: int | None = None

    def unfold(self, labels: Array, predictions: Array, weight: Any) -> Columns:
        outputs = labels.shape[1] if labels.ndim == 2 else ""
        remedy = f"For several values a row, pass outputs={outputs}; to pool them, flatten both."
        raise bad_shapes(labels, predictions, remedy)

    @np.errstate(all="ignore")
    def _read(
        self, labels: Column, predictions: Column, weight: Array | None, measures: MeasuresOf
    ) -> tuple[Task, Batch]:
        """The batch holds errors in place of predictions. Finite errors vouch for both columns."""
        predicted, truth = self._numbers(predictions, "y_pred"), self._numbers(labels, "y_true")
        errors = predicted - truth
        if not math.isfinite(total(errors.ravel("K"))):  # find the row, unless it only overflowed
            self.read_predictions(predictions)
            self.read_labels(labels)
        if wanted := measures(self):
            return self, Batch(
                truth, errors, weight, (), measure_all(wanted, MeasuredRows(truth, predicted))
            )
        return self, Batch(truth, errors, weight)

    def _numbers(self, column: Column, argument: str) -> Array:
        if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind == "f":
            return np.ascontiguousarray(column, np.float64)  # a short batch would feel the calls
        return as_floats(flat(column, argument), argument)

    def read_labels(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(self._numbers(column, "y_true"), "y_true")

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        return self, as_finite(self._numbers(column, "y_pred"), "y_pred")

    @cached_property
    def fast_scores(self) -> tuple[float, float] | None:
        return -FAST_SIZE, FAST_SIZE

    def row_reader(self) -> RowReader:
        return lambda label, prediction: (truth := float(label), prediction - truth)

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
            "target_histogram": Recipe(Histogram, lambda truth, _: truth, bins),
            "target_sizes": Recipe(Moments, lambda truth, _: abs(truth)),
            # Truth and error give the prediction only to rounding, and a constant one must show.
            "predicted_moments": Recipe(Moments, None, on_arrival=("y_pred", _predictions)),
        }

    def always_kept(self) -> tuple[str, ...]:
        return ("predicted",)

    def constants(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def restore_batch(self, saved: Batch) -> Batch:
        errors = self._numbers(saved.prediction, "errors")
        if np.isnan(errors).any():
            raise ValueError("an error is impossible")
        return Batch(self.read_labels(saved.truth)[1], errors, saved.weight)


def _predictions(rows: MeasuredRows) -> Array:
    return rows.y_pred
