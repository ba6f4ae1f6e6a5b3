"""Metrics of regression errors. An error is the prediction minus the truth."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamevals.metrics.declaration import (
    A_MEAN,
    ANY_NUMBER,
    FROM_ZERO,
    REGRESSION,
    UP_TO_ONE,
    derived,
    metric,
    share_parameter,
)
from streamevals.metrics.means import mean_of
from streamevals.metrics.quantiles import Quantiles, distance_bounds
from streamevals.metrics.regression_intervals import (
    of_bias,
    of_explained_variance,
    of_mae,
    of_mse,
    of_r2,
    of_rmse,
)
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Extent, Mean, Moments
from streamevals.statistics.values import Value, clip, sqrt

CONSTANT_TARGET = "the target is constant"


@dataclass(slots=True)
class SumOfSquares:
    total: Value

    def growing(self) -> "SumOfSquares":
        return SumOfSquares(self.total)

    def add(self, value: float, weight: float) -> None:
        self.total += value * value * weight


@derived
def residuals(errors: Moments) -> SumOfSquares:
    return SumOfSquares(errors.squares_about(0.0))


def _explained(unexplained: Value, target: Moments) -> Value:
    require(target.weight)
    # Adding 0 times the spread makes NaN of one that has overflowed.
    return 1.0 - ratio(unexplained, target.spread, CONSTANT_TARGET) + 0.0 * target.spread


@metric(REGRESSION, range=UP_TO_ONE, baseline=0, interval=of_r2)
def r2(target: Moments, residuals: SumOfSquares) -> Value:
    """1 - squared error / that of always predicting the mean."""
    return _explained(residuals.total, target)


@metric(REGRESSION, range=UP_TO_ONE, baseline=0, interval=of_r2)
def adjusted_r2(
    target: Moments, residuals: SumOfSquares, extent: Extent, n_features: int | None
) -> Value:
    """R² with a penalty for the number of features."""
    require(
        n_features is not None, "the number of features (n_features, --n-features) was not given"
    )
    unexplained = 1 - r2(target, residuals)
    freedom = clip(extent.rows - (n_features or 0) - 1, 0.0)
    return 1 - unexplained * ratio(extent.rows - 1, freedom, "there are too few rows per feature")


@metric(REGRESSION, range=UP_TO_ONE, baseline=0, interval=of_explained_variance)
def explained_variance(target: Moments, errors: Moments) -> Value:
    """R² once the bias is taken out."""
    return _explained(errors.spread, target)


@metric(REGRESSION, range=FROM_ZERO, better="lower", interval=of_mse, rank=12, **A_MEAN)
def mse(squared_errors: Mean) -> Value:
    """Mean squared error."""
    return mean_of(squared_errors)


@metric(REGRESSION, range=FROM_ZERO, better="lower", interval=of_rmse, rank=10, follows_mean=True)
def rmse(squared_errors: Mean) -> Value:
    """Root of the mean squared error."""
    return sqrt(abs(mse(squared_errors)))


@metric(REGRESSION, range=FROM_ZERO, better="lower", interval=of_mae, rank=11, **A_MEAN)
def mae(absolute_errors: Mean) -> Value:
    """Mean absolute error."""
    return mean_of(absolute_errors)


@metric(REGRESSION, range=ANY_NUMBER, better=None, interval=of_bias)
def bias(errors: Moments) -> Value:
    """Mean error; above 0 when predictions run high."""
    return mean_of(errors)


@metric(REGRESSION, range=FROM_ZERO, better="lower", is_total=True)
def max_error(extent: Extent) -> Value:
    """Largest absolute error."""
    require(extent.rows)
    return extent.largest


@derived
def error_sizes(error_histogram: Histogram) -> Quantiles:
    return Quantiles(abs(error_histogram.middles), error_histogram)


@derived
def error_size_bounds(error_histogram: Histogram) -> list[Quantiles]:
    zero = error_histogram.tally.by.lengths * 0.0
    return distance_bounds(error_histogram, zero, zero)


_quantile_metric = partial(metric, REGRESSION, range=FROM_ZERO, better="lower", is_stepwise=True)


def _size_bounds(error_size_bounds: list[Quantiles], *, share: float) -> tuple[Value, Value]:
    low, high = error_size_bounds
    return low.at(share), high.at(share)


@_quantile_metric(bounds=_size_bounds, parameter=share_parameter("share", 0.95))
def absolute_error_quantile(error_sizes: Quantiles, *, share: float) -> Value:
    """Size that the given share of the errors stay within."""
    require(error_sizes.cells)
    return error_sizes.at(share)


@_quantile_metric(bounds=partial(_size_bounds, share=0.5))
def median_absolute_error(error_sizes: Quantiles) -> Value:
    """Size that half of the errors stay within."""
    return absolute_error_quantile(error_sizes, share=0.5)


@_quantile_metric(bounds=partial(_size_bounds, share=0.9))
def p90_absolute_error(error_sizes: Quantiles) -> Value:
    """Size that 90% of the errors stay within."""
    return absolute_error_quantile(error_sizes, share=0.9)


@_quantile_metric(bounds=partial(_size_bounds, share=0.99))
def p99_absolute_error(error_sizes: Quantiles) -> Value:
    """Size that 99% of the errors stay within."""
    return absolute_error_quantile(error_sizes, share=0.99)


def _mad_bounds(error_histogram: Histogram) -> tuple[Value, Value]:
    medians = (Quantiles(edge, error_histogram).at(0.5) for edge in error_histogram.edges)
    return _size_bounds(distance_bounds(error_histogram, *medians), share=0.5)


@_quantile_metric(bounds=_mad_bounds)
@np.errstate(all="ignore")
def mad(error_histogram: Histogram) -> Value:
    """Median absolute deviation of the errors from their median."""
    errors, by = error_histogram.middles, error_histogram.tally.by
    require(by.lengths)
    median = Quantiles(errors, error_histogram).at(0.5)
    return Quantiles(abs(errors - by.broadcast(median)), error_histogram).at(0.5)
