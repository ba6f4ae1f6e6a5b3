"""Metrics of one column of numbers."""

import math
from functools import partial

import numpy as np

from streamevals.metrics.declaration import VALUES, Parameter, derived, metric
from streamevals.metrics.intervals import Ends, reach
from streamevals.metrics.probability import mean_of
from streamevals.metrics.quantiles import Quantiles
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Range
from streamevals.statistics.values import Value, sqrt

_ANY = (-math.inf, math.inf)


def _mean_interval(mean: Value, value_mean: Mean) -> Ends:
    """Student's."""
    rows = np.where(value_mean.effective_rows > 1.99, value_mean.effective_rows, np.nan)
    error = value_mean.standard_error * np.sqrt(rows / (rows - 1))
    margin = reach(rows - 1) * error
    return mean - margin, mean + margin, error


@metric(VALUES, range=_ANY, better=None, interval=_mean_interval)
def mean(value_mean: Mean) -> Value:
    """Mean of the values."""
    return mean_of(value_mean)


@metric(VALUES, range=(0, math.inf), better="lower")
def std(value_mean: Mean) -> Value:
    """Standard deviation of the values, dividing by their number as NumPy does."""
    return sqrt(ratio(value_mean.moments.spread, value_mean.weight))


@metric(VALUES, range=_ANY, better=None, is_total=True)
def min(value_range: Range) -> Value:
    """Least value."""
    require(value_range.least <= value_range.greatest)
    return value_range.least


@metric(VALUES, range=_ANY, better=None, is_total=True)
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


@metric(VALUES, range=_ANY, better=None, bounds=partial(_bounds, share=0.5))
def median(ordered_values: Quantiles, value_range: Range) -> Value:
    """Value that half of the values stay under."""
    return quantile(ordered_values, value_range, share=0.5)


@metric(VALUES, range=_ANY, better=None, bounds=_bounds, parameter=Parameter("share", 0.95, (0, 1)))
def quantile(ordered_values: Quantiles, value_range: Range, *, share: float) -> Value:
    """Value that the given share of the values stay under."""
    require(ordered_values.cells)
    return np.clip(ordered_values.at(share), value_range.least, value_range.greatest)
