"""95% confidence intervals in closed form, for one group or many. Weights are sampling weights.

Where there is none, such as where squared weights overflow, the result is not finite.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from streamevals.statistics.counts import FN, FP, TN, TP, BinaryCounts, Counts
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, divide

Ends = tuple[Value, Value, Value]  # low, high and the standard error

Z = 1.959963984540054
_CELLS = "tn", "fp", "fn", "tp"
_STEP, _ROUNDING = 1e-4, 1e-12
# Set by benchmarks/coverage.py. A cell yet lighter than its class is so by design, not by chance.
_PRIOR_ROWS, _MOST_BY_CHANCE = 8, 2.5


def as_normal(t: float, freedom: float) -> float:
    """The normal deviate as rare as Student's t, within 0.1% from 30 degrees of freedom."""
    return t if freedom == math.inf else math.sqrt((freedom - 0.5) * math.log1p(t * t / freedom))


def reach(freedom: Value) -> Value:
    """How many standard errors a 95% interval spans each way: the inverse of `as_normal`."""
    freedom = np.minimum(freedom, 1e18)
    return np.sqrt(freedom * np.expm1(Z * Z / (freedom - 0.5)))


def wilson(rate: Value, rows: Value) -> Ends:
    pull = np.divide(Z * Z, np.where(np.isinf(rows), np.nan, rows))
    centre = (rate + pull / 2) / (1 + pull)
    error = np.sqrt(rate * (1 - rate) / rows + pull / (4 * rows)) / (1 + pull)
    return centre - Z * error, centre + Z * error, error


def _typical_weight(counts: Sequence[Value], cell: int) -> Value:
    """The weight of the row that a random unit of the cell's weight belongs to.

    A cell of few rows has probably missed its share of heavy ones, so it leans on its true class.
    """
    other = cell ^ 1  # of the same true class
    weight, squares = counts[cell], counts[cell + 4]
    usual = divide(squares + counts[other + 4], weight + counts[other])
    own = np.where(weight > 0, divide(squares, weight), usual)
    lean = _PRIOR_ROWS / (_PRIOR_ROWS + weight / own)
    return np.where(own >= usual, own, own * np.minimum(usual / own, _MOST_BY_CHANCE) ** lean)


def cautious_squares(counts: BinaryCounts) -> list[Value]:
    """Each cell's sum of squared weights, allowing for the heavy rows that it may have missed."""
    return [counts.fields[cell] * _typical_weight(counts.fields, cell) for cell in range(4)]


def _typical_of_side(counts: Sequence[Value], cells: Sequence[int]) -> Value:
    """The typical weight of one or two cells together."""
    weights, typical = [counts[c] for c in cells], [_typical_weight(counts, c) for c in cells]
    weight = sum(weights)
    mean = divide(sum(map(np.multiply, weights, typical)), weight)
    return np.where(weight > 0, mean, np.max(typical, axis=0))


def _of_cells(counts: BinaryCounts, hits: Sequence[int], misses: Sequence[int]) -> Ends:
    """Wilson's interval for as many unweighted rows as would give the weighted rate's variance."""
    cells = np.array(counts.fields)
    hit, miss = cells[list(hits)].sum(axis=0), cells[list(misses)].sum(axis=0)
    rows = weight = hit + miss
    is_weighted = (cells[:4] != cells[4:]).any(axis=0)
    if is_weighted.any():
        per_hit, per_miss = (_typical_of_side(list(cells), side) for side in (hits, misses))
        typical = hit / weight * per_miss + miss / weight * per_hit
        typical = np.where(typical != 0, typical, np.maximum(per_hit, per_miss))
        rows = np.where(is_weighted, weight / typical, weight)
    return wilson(hit / weight, rows)


def of_rate(hits: str, misses: str) -> Callable[[Value, BinaryCounts], Ends]:
    """For the rate hits / (hits + misses). Each names one cell, or two with a space between."""
    sides = [[_CELLS.index(cell) for cell in side.split()] for side in (hits, misses)]
    return lambda _, counts: _of_cells(counts, *sides)


def cell_slopes(formula: Callable[[BinaryCounts], Value], counts: BinaryCounts) -> list[Value]:
    """How fast a formula moves with the weight in each of the four cells; 0 for an empty one."""
    slopes = []
    for cell, weight in zip(_CELLS, counts.fields, strict=False):
        step = weight * _STEP
        more, less = (replace(counts, **{cell: weight + move}) for move in (step, -step))
        slopes.append(divide(formula(more) - formula(less), 2 * step))
    return slopes


def by_delta_method(
    formula: Callable[[BinaryCounts], Value],
) -> Callable[[Value, BinaryCounts], Ends]:
    """For any formula of the four cells. Where it shows no variance, there is no interval."""

    def interval(value: Value, counts: BinaryCounts) -> Ends:
        pairs = zip(cell_slopes(formula, counts), counts.fields[4:], strict=True)
        error = np.sqrt(sum(slope * slope * squares for slope, squares in pairs))
        error = np.where(error > 1e-9 * abs(value), error, np.nan)
        return value - Z * error, value + Z * error, error

    return interval


def of_prevalence(_: Value, labels: BinaryCounts) -> Ends:
    return _of_cells(labels, [TP], [TN])


def of_accuracy(_: Value, counts: BinaryCounts | Counts) -> Ends:
    if isinstance(counts, BinaryCounts):
        return _of_cells(counts, (TN, TP), (FP, FN))
    hit, miss = counts.on_and_off_diagonal(counts.tally.weights)
    hit_squares, miss_squares = counts.on_and_off_diagonal(counts.tally.squared_weights)
    none = 0 * hit
    # With all rows taken as of one true class, the misses lean on the whole.
    cells = BinaryCounts(none, none, miss, hit, none, none, miss_squares, hit_squares)
    return _of_cells(cells, [TP], [FN])


def of_share(value: Value, variance: Value, rows: Value) -> Ends:
    """On the logit scale. Flawless rows show no variance, yet prove no more than so many trials."""
    error, odds = np.sqrt(variance), value / (1 - value)
    factor = np.exp(np.minimum(Z * error / (value * (1 - value)), 700))
    on_logit_scale = odds / (odds + factor), odds / (odds + 1 / factor), error
    is_usual = (variance > 0) & (value > _ROUNDING) & (value < 1 - _ROUNDING) & np.isfinite(rows)
    low, high, error = np.where(is_usual, on_logit_scale, wilson(value, rows))
    return low, high, error


def of_f1(f1: Value, counts: BinaryCounts) -> Ends:
    """The delta method. F1 = 2j / (1 + j), where j is the rate of tp among tp, fp and fn."""
    low, high, error = _of_cells(counts, [TP], (FP, FN))
    return 2 * low / (1 + low), 2 * high / (1 + high), error * (2 - f1) ** 2 / 2


def of_loss(value: Value, loss: Mean | Moments) -> Ends | None:
    """On the log scale, since losses are never negative and have a long right tail."""
    if not isinstance(loss, Mean):
        return None
    rows = loss.effective_rows
    error = np.where(rows >= 2, loss.standard_error, np.nan)
    relative = np.where(value > 0, error / value, 0.0)
    # The fewer the rows that carry the loss, the less sure is its standard error.
    carrying = 0.5 / relative**2
    factor = np.exp(reach(np.maximum(np.minimum(rows - 1, carrying), 3)) * relative)
    return value / factor, value * factor, error


def of_mean(mean: Value, values: Mean) -> Ends:
    """Student's."""
    rows = np.where(values.effective_rows > 1.99, values.effective_rows, np.nan)
    error = values.standard_error * np.sqrt(rows / (rows - 1))
    margin = reach(rows - 1) * error
    return mean - margin, mean + margin, error


def _of_mean_share(mean: Value, values: Mean) -> Ends:
    """Wilson's, for as many trials as would give Student's width. It keeps within 0 and 1."""
    _, high, _ = of_mean(mean, values)
    trials = mean * (1 - mean) * np.square(Z / (high - mean))
    return wilson(mean, np.where(np.isfinite(trials) & (trials > 0), trials, values.effective_rows))


def of_mean_within(limits: tuple[float, float]) -> Callable[[Value, Mean], Ends | None]:
    """The method for a mean of values that lie between these."""
    if limits == (0, 1):
        return _of_mean_share
    return of_loss if limits[0] == 0 else of_mean
