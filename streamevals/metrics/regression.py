"""Metrics of regression errors. An error is the prediction minus the truth."""

import math
from collections.abc import Callable

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.declaration import NO_ROWS, REGRESSION, Undefined, metric, ratio
from streamevals.metrics.intervals import of_loss, of_root_loss
from streamevals.metrics.probability import mean_of
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Extent, Mean, Moments

_SIZE = (0, math.inf)
_UP_TO_ONE = (-math.inf, 1)


def _explained(unexplained: float, target: Moments) -> float:
    if target.spread == math.inf:
        raise OverflowError
    if not target.spread:
        raise Undefined("the target is constant" if target.weight else NO_ROWS)
    return 1 - unexplained / target.spread


@metric(REGRESSION, range=_UP_TO_ONE, baseline=0)
def r2(target: Moments, errors: Moments) -> float:
    """1 - squared error / that of always predicting the mean."""
    return _explained(errors.squares_about(0.0), target)


@metric(REGRESSION, range=_UP_TO_ONE, baseline=0)
def adjusted_r2(target: Moments, errors: Moments, extent: Extent, n_features: int | None) -> float:
    """R² with a penalty for the number of features."""
    if n_features is None:
        raise Undefined("the number of features (n_features, --n-features) was not given")
    unexplained = 1 - r2(target, errors)
    freedom = max(extent.rows - n_features - 1, 0)
    return 1 - unexplained * ratio(extent.rows - 1, freedom, "there are too few rows per feature")


@metric(REGRESSION, range=_UP_TO_ONE, baseline=0)
def explained_variance(target: Moments, errors: Moments) -> float:
    """R² once the bias is taken out."""
    return _explained(errors.spread, target)


@metric(REGRESSION, range=_SIZE, better="lower", interval=of_loss)
def mse(squared_errors: Mean) -> float:
    """Mean squared error."""
    return mean_of(squared_errors)


@metric(REGRESSION, range=_SIZE, better="lower", interval=of_root_loss)
def rmse(squared_errors: Mean) -> float:
    """Root of the mean squared error."""
    return math.sqrt(abs(mse(squared_errors)))


@metric(REGRESSION, range=_SIZE, better="lower", interval=of_loss)
def mae(absolute_errors: Mean) -> float:
    """Mean absolute error."""
    return mean_of(absolute_errors)


@metric(REGRESSION, range=(-math.inf, math.inf), better=None)
def bias(errors: Moments) -> float:
    """Mean error; above 0 when predictions run high."""
    return mean_of(errors)


@metric(REGRESSION, range=_SIZE, better="lower", is_total=True)
def max_error(extent: Extent) -> float:
    """Largest absolute error."""
    if not extent.rows:
        raise Undefined(NO_ROWS)
    return extent.largest


def quantile(values: Array, histogram: Histogram, share: float) -> float:
    """Of one value for each bin. Where the share falls between two values, their mean.

    That is NumPy's "averaged_inverted_cdf", under which a weight of 2 is the row twice.
    """
    if not len(values):
        raise Undefined(NO_ROWS)
    order = values.argsort(kind="stable")
    reached = histogram.tally.weights[0][order].cumsum()
    goal = share * reached[-1]
    around = reached.searchsorted([goal * (1 - 1e-13), goal * (1 + 1e-13)])
    below, above = values[order[around.clip(max=len(order) - 1)]].tolist()
    return float(below / 2 + above / 2)


def _distance_bounds(
    histogram: Histogram, centre: tuple[float, float], share: float
) -> tuple[float, float]:
    """Of a quantile of the distances from a centre that is itself known within bounds."""
    low, high = histogram.edges
    nearest = np.maximum(low - centre[1], centre[0] - high).clip(min=0)
    furthest = np.maximum(high - centre[0], centre[1] - low)
    return quantile(nearest, histogram, share), quantile(furthest, histogram, share)


def _size_bounds(share: float) -> Callable[[Histogram], tuple[float, float]]:
    return lambda histogram: _distance_bounds(histogram, (0, 0), share)


@metric(REGRESSION, range=_SIZE, better="lower", bounds=_size_bounds(0.5))
def median_absolute_error(error_histogram: Histogram) -> float:
    """Size that half of the errors stay within."""
    return quantile(abs(error_histogram.middles), error_histogram, 0.5)


@metric(REGRESSION, range=_SIZE, better="lower", bounds=_size_bounds(0.9))
def p90_absolute_error(error_histogram: Histogram) -> float:
    """Size that 90% of the errors stay within."""
    return quantile(abs(error_histogram.middles), error_histogram, 0.9)


@metric(REGRESSION, range=_SIZE, better="lower", bounds=_size_bounds(0.99))
def p99_absolute_error(error_histogram: Histogram) -> float:
    """Size that 99% of the errors stay within."""
    return quantile(abs(error_histogram.middles), error_histogram, 0.99)


def _mad_bounds(histogram: Histogram) -> tuple[float, float]:
    low, high = (quantile(edge, histogram, 0.5) for edge in histogram.edges)
    return _distance_bounds(histogram, (low, high), 0.5)


@metric(REGRESSION, range=_SIZE, better="lower", bounds=_mad_bounds)
def mad(error_histogram: Histogram) -> float:
    """Median absolute deviation of the errors from their median."""
    errors = error_histogram.middles
    return quantile(abs(errors - quantile(errors, error_histogram, 0.5)), error_histogram, 0.5)
