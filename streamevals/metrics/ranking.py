"""Metrics of how scores rank the rows, each with the bounds that binning leaves certain."""

from streamevals.columns import Array
from streamevals.metrics.binary import NO_NEGATIVE, NO_POSITIVE
from streamevals.metrics.declaration import BINARY, NO_ROWS, Undefined, metric
from streamevals.metrics.intervals import delong
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.ranking import Ranking
from streamevals.statistics.reductions import dot, extremes

_NOT_QUITE_ZERO = 5e-324


def both_classes(scores: Histogram) -> Ranking:
    ranking = scores.ranking
    if not ranking.positives:
        raise Undefined(NO_POSITIVE if ranking.negatives else NO_ROWS)
    if not ranking.negatives:
        raise Undefined(NO_NEGATIVE)
    return ranking


def auc_bounds(scores: Histogram) -> tuple[float, float]:
    """Only the pairs inside one bin are unordered, and the estimate counts half of them."""
    auc, r = roc_auc(scores), scores.ranking
    slack = dot(r.positive * r.unordered, r.negative) / (2 * r.positives * r.negatives)
    return max(auc - slack, 0.0), min(auc + slack, 1.0)


@metric(BINARY, baseline=0.5, interval=delong, bounds=auc_bounds)
def roc_auc(scores: Histogram) -> float:
    """Chance that a positive row outscores a negative one, a tie counting half."""
    r = both_classes(scores)
    above = r.tp - r.positive / 2
    pairs_in_order, pairs_reversed = dot(r.negative, above), dot(r.negative, r.positives - above)
    return pairs_in_order / (pairs_in_order + pairs_reversed)


def _mean_precision(r: Ranking, tp: Array, fp: Array) -> float:
    precision = tp / (tp + fp + _NOT_QUITE_ZERO)
    return min(dot(r.positive, precision) / r.positives, 1.0)


def _average_precision_bounds(scores: Histogram) -> tuple[float, float]:
    r = scores.ranking
    return (
        _mean_precision(r, r.tp - r.positive * r.unordered, r.fp),
        _mean_precision(r, r.tp, r.fp - r.negative * r.unordered),
    )


@metric(BINARY, baseline="prevalence", bounds=_average_precision_bounds)
def average_precision(scores: Histogram) -> float:
    """Precision averaged over the positive rows, cutting at each one's score."""
    r = scores.ranking
    if not r.positives:
        raise Undefined(NO_POSITIVE if r.negatives else NO_ROWS)
    return _mean_precision(r, r.tp, r.fp)


def _widest_gap(r: Ranking, tp: Array, fp: Array) -> float:
    behind, ahead = extremes(tp / r.positives - fp / r.negatives)
    return float(max(ahead, -behind))


def _ks_bounds(scores: Histogram) -> tuple[float, float]:
    r, seen = scores.ranking, ks(scores)
    positives_first = _widest_gap(r, r.tp, r.fp - r.negative * r.unordered)
    negatives_first = _widest_gap(r, r.tp - r.positive * r.unordered, r.fp)
    return seen, max(seen, positives_first, negatives_first)


@metric(BINARY, baseline=0, bounds=_ks_bounds)
def ks(scores: Histogram) -> float:
    """Kolmogorov-Smirnov: the widest gap between the true- and false-positive rates."""
    r = both_classes(scores)
    return _widest_gap(r, r.tp, r.fp)
