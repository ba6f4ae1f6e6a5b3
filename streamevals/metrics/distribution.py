"""Metrics of one column of numbers."""

import math
from functools import partial

import numpy as np

from streamevals.metrics.declaration import (
    A_MEAN,
    ANY_NUMBER,
    VALUES,
    derived,
    metric,
    share_parameter,
)
from streamevals.metrics.intervals import Ends, of_mean
from streamevals.metrics.means import mean_of
from streamevals.metrics.quantiles import Quantiles
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Range
from streamevals.statistics.values import Value, sqrt


def _mean_interval(mean: Value, value_mean: Mean) -> Ends:
    return of_mean(mean, value_mean)


@metric(VALUES, range=ANY_NUMBER, better=None, interval=_mean_interval, rank=20, **A_MEAN)
def mean(value_mean: Mean) -> Value:
    """Mean of the values."""
    return mean_of(value_mean)


@metric(VALUES, range=(0, math.inf), better="lower")
def std(value_mean: Mean) -> Value:
    """Standard deviation of the values, dividing by their number as NumPy does."""
    return sqrt(ratio(value_mean.moments.spread, value_mean.weight))


@metric(VALUES, range=ANY_NUMBER, better=None, is_total=True)
def min(value_range: Range) -> Value:
    """Least value."""
    require(value_range.least <= value_range.greatest)
    return value_range.least


@metric(VALUES, range=ANY_NUMBER, better=None, is_total=True)
def max(value_range: Range) -> Value:
    """Greatest value."""
    require(value_range.least <= value_range.greatest)
    return value_range.greatest


@derived
def ordered_values(values: Histogram) -> Quantiles:
    return Quantiles(values.middles, values)


def _bounds(values: Histogram, value_range: Range, *, share: float) -> tuple[Value, Value]:
    low, high = (
        quantile(Quantiles(edge, values), value_range, share=share) for edge in values.edges
    )
    return low, high


@metric(VALUES, range=ANY_NUMBER, better=None, bounds=partial(_bounds, share=0.5), is_stepwise=True)
def median(ordered_values: Quantiles, value_range: Range) -> Value:
    """Value that half of the values stay under."""
    return quantile(ordered_values, value_range, share=0.5)


@metric(
    VALUES,
    range=ANY_NUMBER,
    better=None,
    bounds=_bounds,
    parameter=share_parameter("share", 0.95),
    is_stepwise=True,
)
def quantile(ordered_values: Quantiles, value_range: Range, *, share: float) -> Value:
    """Value that the given share of the values stay under."""
    require(ordered_values.cells)
    return np.clip(ordered_values.at(share), value_range.least, value_range.greatest)
