"""The intervals of regression metrics. Higher moments are read from the histograms."""

from typing import NamedTuple

import numpy as np

from streamevals.metrics.declaration import derived
from streamevals.metrics.intervals import Ends, of_loss, reach
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, divide

# Set by benchmarks/coverage.py. Normal errors have a kurtosis of 3, and seldom show over 3.3.
_LIGHT_TAILS, _CAUTION, _MOST_STRETCH = 3.3, 3.0, 3.0


class Spread(NamedTuple):
    """Of the values in a histogram."""

    variance: Value
    kurtosis: Value
    rows: Value  # as many unweighted ones as they are worth; NaN under 2
    variance_of_mean: Value
    relative_variance_of_variance: Value


def _spread_of(histogram: Histogram) -> Spread:
    tally, by = histogram.tally, histogram.tally.by
    weights, squares = tally.weights[0] * 1.0, tally.squared_weights[0] * 1.0
    values, total = histogram.middles, by.sum(weights)
    gaps = np.square(values - by.broadcast(divide(by.dot(weights, values), total)))
    variance = divide(by.dot(weights, gaps), total)
    rows = np.square(total) / by.sum(squares)
    rows = np.where((rows > 1.99) & (rows < np.inf), rows, np.nan)
    pulls = np.square(gaps / by.broadcast(np.where(variance > 0, variance, np.inf)) - 1)
    unbiasing = rows / (rows - 1) / np.square(total)
    return Spread(
        variance,
        1 + divide(by.dot(weights, pulls), total),
        rows,
        by.dot(squares, gaps) * unbiasing,
        by.dot(squares, pulls) * unbiasing,
    )


@derived
def error_spread(error_histogram: Histogram) -> Spread:
    return _spread_of(error_histogram)


@derived
def predicted_spread(predicted: Histogram) -> Spread:
    return _spread_of(predicted)


def _for_heavy_tails(kurtosis: Value, rows: Value) -> Value:
    """How much further up a mean square's interval reaches: samples lack the rare huge errors.

    Where tails are that heavy, the kurtosis seen grows as fast as the cube root of the rows.
    """
    excess = np.maximum(kurtosis - _LIGHT_TAILS, 0) / np.cbrt(rows)
    return np.minimum(1 + _CAUTION * excess, _MOST_STRETCH)


def of_mae(mae: Value, absolute_errors: Mean) -> Ends | None:
    return of_loss(mae, absolute_errors)


def of_mse(mse: Value, squared_errors: Mean) -> Ends | None:
    if (found := of_loss(mse, squared_errors)) is None:
        return None
    low, high, error = found
    kurtosis = 1 + divide(squared_errors.moments.spread / squared_errors.weight, mse * mse)
    return (
        low,
        mse + (high - mse) * _for_heavy_tails(kurtosis, squared_errors.effective_rows),
        error,
    )


def of_rmse(rmse: Value, squared_errors: Mean) -> Ends | None:
    mse = of_mse(rmse * rmse, squared_errors)
    return mse and (np.sqrt(mse[0]), np.sqrt(mse[1]), divide(mse[2], 2 * rmse) + 0 * mse[2])


def of_bias(bias: Value, error_spread: Spread) -> Ends:
    """Student's."""
    error = np.sqrt(error_spread.variance_of_mean)
    margin = reach(error_spread.rows - 1) * error
    return bias - margin, bias + margin, error


def of_r2(
    r2: Value, target: Moments, errors: Moments, error_spread: Spread, predicted_spread: Spread
) -> Ends:
    return _of_explained(r2, errors.mean, target, error_spread, predicted_spread)


def of_explained_variance(
    explained: Value, target: Moments, error_spread: Spread, predicted_spread: Spread
) -> Ends:
    return _of_explained(explained, 0.0, target, error_spread, predicted_spread)


def _of_explained(
    value: Value, bias: Value, target: Moments, errors: Spread, predicted: Spread
) -> Ends:
    """The delta method, for the log of the share that is unexplained.

    No joint moments are kept. So the target is taken as a multiple of the error plus a rest that
    is independent of it, and has the tails of the predictions or else normal ones.
    """
    of_target, rows = np.divide(target.spread, target.weight), errors.rows
    covariance = (predicted.variance - of_target - errors.variance) / 2
    shared = np.minimum(divide(np.square(covariance), errors.variance * of_target), 1)
    mse = errors.variance + bias * bias
    of_rest = np.maximum(predicted.relative_variance_of_variance, 2 / rows)
    error = np.sqrt(
        errors.relative_variance_of_variance * np.square(divide(errors.variance, mse) - shared)
        + 4 * np.square(divide(bias, mse)) * errors.variance_of_mean
        + 4 * shared * (1 - shared) / rows
        + of_rest * np.square(1 - shared)
    )
    # A constant prediction leaves only this: how far the sample's mean is from the true one.
    error = np.maximum(error, 2 / rows)
    factor = np.exp(reach(np.maximum(np.minimum(rows - 1, 2 / error**2), 3)) * error)
    stretch = _for_heavy_tails(errors.kurtosis, rows)
    unexplained = 1 - value
    low = value - unexplained * (factor - 1) * (1 + (stretch - 1) * (1 - shared))
    return low, 1 - unexplained / factor, unexplained * error
