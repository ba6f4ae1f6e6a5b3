"""95% confidence intervals in closed form. Weights are sampling weights."""

import math
from collections.abc import Callable

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.declaration import Interval
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.ranking import Ranking

Z = 1.959963984540054


def as_normal(t: float, freedom: float) -> float:
    """The normal deviate as rare as Student's t, nearly: 1% off at 3 degrees of freedom."""
    return t if freedom == math.inf else math.sqrt((freedom - 0.5) * math.log1p(t * t / freedom))


def reach(freedom: float) -> float:
    """How many standard errors a 95% interval spans each way: the inverse of `as_normal`."""
    return Z if freedom == math.inf else math.sqrt(freedom * math.expm1(Z * Z / (freedom - 0.5)))


def wilson(rate: float, rows: float) -> Interval:
    pull = Z * Z / rows
    centre = (rate + pull / 2) / (1 + pull)
    error = math.sqrt(rate * (1 - rate) / rows + pull / (4 * rows)) / (1 + pull)
    return Interval(centre - Z * error, centre + Z * error, error)


def _weighted_wilson(
    rate: float, weight: float, hit_squares: float, miss_squares: float
) -> Interval:
    """Wilson's interval for as many plain rows as would give the weighted rate's variance."""
    if 0 < rate < 1:
        squares = hit_squares * (1 - rate) / rate + miss_squares * rate / (1 - rate)
    else:
        squares = hit_squares + miss_squares
    return wilson(rate, weight / squares * weight)


def of_rate(hit: str, miss: str) -> Callable[[float, BinaryCounts], Interval]:
    """For the rate hit / (hit + miss) of two cells."""
    a, b = BinaryCounts._fields.index(hit), BinaryCounts._fields.index(miss)

    def interval(rate: float, counts: BinaryCounts) -> Interval:
        return _weighted_wilson(rate, counts[a] + counts[b], counts[a + 4], counts[b + 4])

    return interval


def of_accuracy(rate: float, counts: BinaryCounts | Counts) -> Interval:
    return _weighted_wilson(rate, sum(counts.margins.actual), *counts.hit_and_miss_squares)


def _on_logit_scale(value: float, error: float) -> Interval:
    odds, factor = value / (1 - value), math.exp(min(Z * error / (value * (1 - value)), 700))
    return Interval(odds / (odds + factor), odds / (odds + 1 / factor), error)


def _of_share(value: float, variance: float, rows: float) -> Interval:
    """Flawless rows show no variance, yet prove no more than so many flawless trials would."""
    if variance > 0 and 0 < value < 1:
        return _on_logit_scale(value, math.sqrt(variance))
    return wilson(value, rows)


def of_f1(f1: float, counts: BinaryCounts) -> Interval:
    """The delta method. F1 = 2j / (1 + j), where j is the rate of tp among tp, fp and fn."""
    errors = counts.fp_squares + counts.fn_squares
    rows = counts.tp + counts.fp + counts.fn
    low, high, error = _weighted_wilson(f1 / (2 - f1), rows, counts.tp_squares, errors)
    return Interval(2 * low / (1 + low), 2 * high / (1 + high), error * (2 - f1) ** 2 / 2)


def f1_macro_slopes(counts: Counts, truth: Array, guess: Array) -> Array:
    """How fast macro F1 moves with the weight in each of these cells."""
    hits, actual, predicted = map(np.array, counts.margins)
    size = actual + predicted
    inverse = np.divide(1, size, out=np.zeros(len(size)), where=size > 0)
    cost = 2 * hits * inverse * inverse
    slopes: Array = 2 * inverse[truth] * (truth == guess) - cost[truth] - cost[guess]
    return slopes / np.count_nonzero(size)


def of_f1_macro(f1: float, counts: Counts) -> Interval:
    """The delta method, over the cells of the table."""
    with np.errstate(over="raise", invalid="raise"):
        slopes, squares = f1_macro_slopes(counts, *counts.cells), counts.tally.squares[0]
        variance = float((squares * slopes * slopes).sum())
    return _of_share(f1, variance, sum(counts.margins.actual) ** 2 / float(squares.sum()))


def effective_rows(ranking: Ranking) -> tuple[float, float]:
    """How many plain negative rows, and positive ones, the weighted rows are worth."""
    negative, positive = ranking.squares.sum(axis=1).tolist()
    return ranking.negatives**2 / negative, ranking.positives**2 / positive


def delong(auc: float, scores: Histogram) -> Interval:
    ranking = scores.ranking
    rows = effective_rows(ranking)
    totals = ranking.negatives, ranking.positives
    variance = 0.0
    for squares, placed, total, n in zip(
        ranking.squares, ranking.placements, totals, rows, strict=True
    ):
        gaps = placed - auc
        variance += float((squares * gaps * gaps).sum()) / total**2 * n / max(n - 1, 0.5)
    return _of_share(auc, variance if min(rows) > 1 else 0, min(rows))


def of_loss(value: float, loss: Mean | Moments) -> Interval | None:
    """On the log scale, since losses are never negative and have a long right tail."""
    if not isinstance(loss, Mean) or loss.effective_rows < 2:
        return None
    error = loss.standard_error
    factor = math.exp(Z * error / value) if value > 0 else 1.0
    return Interval(value / factor, value * factor, error)


def of_root_loss(root: float, loss: Mean) -> Interval | None:
    squared = of_loss(root * root, loss)
    if squared is None:
        return None
    error = squared.standard_error / (2 * root) if root else 0.0
    return Interval(math.sqrt(squared.low), math.sqrt(squared.high), error)
