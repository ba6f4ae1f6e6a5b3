"""95% confidence intervals in closed form. Weights are sampling weights."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.declaration import Interval
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.ranking import Ranking
from streamevals.statistics.reductions import dot

Z = 1.959963984540054
_TN, _FP, _FN, _TP = range(4)
# Set by benchmarks/coverage.py. A cell yet lighter than its class is so by design, not by chance.
_PRIOR_ROWS, _MOST_BY_CHANCE = 8, 2.5


def as_normal(t: float, freedom: float) -> float:
    """The normal deviate as rare as Student's t, within 0.1% from 30 degrees of freedom."""
    return t if freedom == math.inf else math.sqrt((freedom - 0.5) * math.log1p(t * t / freedom))


def reach(freedom: float) -> float:
    """How many standard errors a 95% interval spans each way: the inverse of `as_normal`."""
    return Z if freedom == math.inf else math.sqrt(freedom * math.expm1(Z * Z / (freedom - 0.5)))


def wilson(rate: float, rows: float) -> Interval:
    pull = Z * Z / rows
    centre = (rate + pull / 2) / (1 + pull)
    error = math.sqrt(rate * (1 - rate) / rows + pull / (4 * rows)) / (1 + pull)
    return Interval(centre - Z * error, centre + Z * error, error)


def _typical_weight(counts: BinaryCounts, cell: int) -> float:
    """The weight of the row that a random unit of the cell's weight belongs to.

    A cell of few rows has probably missed its share of heavy ones, so it leans on its true class.
    """
    other = cell ^ 1  # of the same true class
    weight, squares, of_class = counts[cell], counts[cell + 4], counts[cell] + counts[other]
    usual = (squares + counts[other + 4]) / of_class if of_class else 0.0
    own = squares / weight if weight else usual
    if own >= usual:
        return own
    lean = _PRIOR_ROWS / (_PRIOR_ROWS + weight / own)
    return own * math.pow(min(usual / own, _MOST_BY_CHANCE), lean)


def _side(counts: BinaryCounts, cells: Sequence[int]) -> tuple[float, float]:
    """The weight of one or two cells, and their typical weight."""
    weight = sum(map(counts.__getitem__, cells))
    if not weight:
        return 0.0, max(_typical_weight(counts, cell) for cell in cells)
    return weight, sum([counts[cell] * _typical_weight(counts, cell) for cell in cells]) / weight


def _of_cells(counts: BinaryCounts, hits: Sequence[int], misses: Sequence[int]) -> Interval:
    """Wilson's interval for as many plain rows as would give the weighted rate's variance."""
    if counts[:4] == counts[4:]:  # no weights
        hit = sum(map(counts.__getitem__, hits))
        rows = sum(map(counts.__getitem__, misses), hit)
        return wilson(hit / rows, rows)
    (hit, per_hit), (miss, per_miss) = _side(counts, hits), _side(counts, misses)
    weight = hit + miss
    typical = hit / weight * per_miss + miss / weight * per_hit
    return wilson(hit / weight, weight / (typical or per_hit or per_miss))


def of_rate(hit: str, miss: str) -> Callable[[float, BinaryCounts], Interval]:
    """For the rate hit / (hit + miss) of two cells."""
    hits, misses = [BinaryCounts._fields.index(hit)], [BinaryCounts._fields.index(miss)]
    return lambda _, counts: _of_cells(counts, hits, misses)


def of_accuracy(_: float, counts: BinaryCounts | Counts) -> Interval:
    if isinstance(counts, BinaryCounts):
        return _of_cells(counts, (_TN, _TP), (_FP, _FN))
    hit = sum(counts.margins.hits)
    miss = max(sum(counts.margins.actual) - hit, 0.0)
    hit_squares, miss_squares = counts.hit_and_miss_squares
    # With all rows taken as of one true class, the misses lean on the whole.
    cells = BinaryCounts(tp=hit, fn=miss, tp_squares=hit_squares, fn_squares=miss_squares)
    return _of_cells(cells, [_TP], [_FN])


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
    low, high, error = _of_cells(counts, [_TP], (_FP, _FN))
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
    if not min(rows) > 0:
        raise OverflowError
    totals = ranking.negatives, ranking.positives
    variance = 0.0
    for squares, placed, total, n in zip(
        ranking.squares, ranking.placements, totals, rows, strict=True
    ):
        gaps = placed - auc
        variance += dot(squares * gaps, gaps) / total**2 * n / max(n - 1, 0.5)
    return _of_share(auc, variance if min(rows) > 1 else 0, min(rows))


def of_loss(value: float, loss: Mean | Moments) -> Interval | None:
    """On the log scale, since losses are never negative and have a long right tail."""
    if not isinstance(loss, Mean) or loss.effective_rows < 2:
        return None
    error = loss.standard_error
    relative = error / value if value > 0 else 0.0
    # The fewer the rows that carry the loss, the less sure is its standard error.
    carrying = 0.5 / relative**2 if relative > 1e-9 else math.inf
    factor = math.exp(reach(max(min(loss.effective_rows - 1, carrying), 3)) * relative)
    return Interval(value / factor, value * factor, error)


def of_root_loss(root: float, loss: Mean) -> Interval | None:
    squared = of_loss(root * root, loss)
    if squared is None:
        return None
    error = squared.standard_error / (2 * root) if root else 0.0
    return Interval(math.sqrt(squared.low), math.sqrt(squared.high), error)
