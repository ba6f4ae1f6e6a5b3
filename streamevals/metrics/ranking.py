"""Metrics of how scores rank the rows, each with the bounds that binning leaves certain."""

from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.metrics import intervals
from streamevals.metrics.binary import NO_NEGATIVE, NO_POSITIVE
from streamevals.metrics.composition import metric_of_metrics
from streamevals.metrics.declaration import BINARY, metric, share_parameter
from streamevals.metrics.ranks import Doubt, Pairs, Ranks, pairs
from streamevals.metrics.undefined import require
from streamevals.statistics.values import Value, clip, divide

_NOT_QUITE_ZERO = 5e-324
_CAUTION = 3  # set by benchmarks/coverage.py


def require_both_classes(rows: Pairs | Ranks) -> None:
    require(rows.positives + rows.negatives)
    require(rows.positives, NO_POSITIVE)
    require(rows.negatives, NO_NEGATIVE)


def auc_bounds(ranks: Ranks, doubt: Doubt) -> tuple[Value, Value]:
    """The estimate orders cells by their centres, and halves the pairs inside one."""
    ranked = pairs(ranks)  # not the growing ones, which rank new rows before they are binned
    in_order, every = ranked.in_order, np.add(ranked.in_order, ranked.reversed)
    assumed = ranks.fp - ranks.negative / 2
    low, high = (
        (in_order - ranks.by.dot(ranks.positive, above - doubt.ties[0] / 2 - assumed)) / every
        for above in (doubt.possibly[0], doubt.surely[0])
    )
    return np.maximum(low, 0), np.minimum(high, 1)


def _for_uneven_weights(value: Value, variance: Value, ranks: Ranks) -> Value:
    """A larger variance where a few misranked rows decide it, and heavy ones may be missing."""
    if ranks.scores.tally.squares is None:
        return variance
    by, unevenness = ranks.by, 0.0  # which it stays if a class's rows all weigh the same
    for weights, squares in zip((ranks.negative, ranks.positive), ranks.squares, strict=True):
        typical = divide(by.sum(squares), by.sum(weights))
        gaps = divide(squares, weights * by.broadcast(typical)) - 1
        unevenness = np.maximum(unevenness, divide(by.dot(weights, gaps * gaps), by.sum(weights)))
    one_in_misranked = np.minimum(divide(variance, np.square(1 - value)), 0.5)
    return variance * (1 + _CAUTION * np.minimum(unevenness, 1) * one_in_misranked)


def _delong(auc: Value, ranks: Ranks) -> intervals.Ends:
    by, totals = ranks.by, (ranks.negatives, ranks.positives)
    variance: Value = 0.0
    fewest: Value = np.inf
    for squares, placed, total in zip(ranks.squares, ranks.placements, totals, strict=True):
        gaps, rows = placed - by.broadcast(auc), np.square(total) / by.sum(squares)
        unbiasing = rows / np.maximum(rows - 1, 0.5)
        variance = variance + by.dot(squares * gaps, gaps) / np.square(total) * unbiasing
        fewest = np.minimum(fewest, np.where(np.isfinite(rows) & (rows > 0), rows, np.nan))
    return intervals.of_share(auc, _for_uneven_weights(auc, variance, ranks) * (fewest > 1), fewest)


@metric(BINARY, baseline=0.5, interval=_delong, bounds=auc_bounds, rank=1)
def roc_auc(pairs: Pairs) -> Value:
    """Chance that a positive row outscores a negative one, a tie counting half."""
    require_both_classes(pairs)
    return pairs.in_order / (pairs.in_order + pairs.reversed)


@np.errstate(all="ignore")
def _mean_precision(ranks: Ranks, tp: Array, fp: Array) -> Value:
    precision = tp / (tp + fp + _NOT_QUITE_ZERO)
    return clip(np.divide(ranks.by.dot(ranks.positive, precision), ranks.positives), 0.0, 1.0)


def _average_precision_bounds(ranks: Ranks, doubt: Doubt) -> tuple[Value, Value]:
    surely, possibly, _ = doubt
    low = _mean_precision(ranks, surely[1], possibly[0])
    return low, _mean_precision(ranks, possibly[1], surely[0])


def _average_precision_interval(value: Value, ranks: Ranks) -> intervals.Ends:
    """The delta method: a row moves the precision of each positive row at or under its score."""
    by, flagged = ranks.by, ranks.tp + ranks.fp
    flagged += _NOT_QUITE_ZERO
    precision, share = ranks.tp / flagged, ranks.positive / flagged
    lowered = share * precision
    of_negative = by.sum_up_to_here(lowered)
    of_positive = by.sum_up_to_here(np.subtract(share, lowered, out=share))
    of_positive += precision
    of_positive -= by.broadcast(value)
    negative_squares, positive_squares = ranks.squares
    variance = by.dot(negative_squares, np.square(of_negative, out=of_negative))
    variance += by.dot(positive_squares, np.square(of_positive, out=of_positive))
    variance /= np.square(ranks.positives)
    rows = np.square(ranks.positives) / by.sum(positive_squares)
    rows = np.where(np.isfinite(rows) & (rows > 0), rows, np.nan)
    return intervals.of_share(value, _for_uneven_weights(value, variance, ranks) * (rows > 1), rows)


@metric(
    BINARY,
    baseline="prevalence",
    interval=_average_precision_interval,
    bounds=_average_precision_bounds,
)
def average_precision(ranks: Ranks) -> Value:
    """Precision averaged over the positive rows, cutting at each one's score."""
    require(ranks.positives + ranks.negatives)
    require(ranks.positives, NO_POSITIVE)
    return _mean_precision(ranks, ranks.tp, ranks.fp)


@np.errstate(all="ignore")
def _widest_gap(ranks: Ranks, ahead: Any, behind: Any) -> Value:
    """The most by which one class's rate leads the other's. Each argument is (fp, tp)."""
    negatives, positives = ranks.by.broadcast(ranks.negatives), ranks.by.broadcast(ranks.positives)
    lead = ahead[1] / positives - behind[0] / negatives
    other = -lead if ahead is behind else ahead[0] / negatives - behind[1] / positives
    return ranks.by.max(np.maximum(lead, other, out=lead))


def _ks_bounds(ranks: Ranks, doubt: Doubt) -> tuple[Value, Value]:
    surely, possibly, ties = doubt
    with_own = surely - ties + [ranks.negative, ranks.positive]  # cutting just under the cell
    return _widest_gap(ranks, with_own, possibly), _widest_gap(ranks, possibly, surely)


@metric(BINARY, baseline=0, bounds=_ks_bounds)
def ks(ranks: Ranks) -> Value:
    """Kolmogorov-Smirnov: the widest gap between the true- and false-positive rates."""
    require_both_classes(ranks)
    reached = ranks.fp, ranks.tp
    return _widest_gap(ranks, reached, reached)


@metric_of_metrics(range=(-1, 1), baseline=0)
def gini(roc_auc: Value) -> Value:
    """2 roc_auc - 1."""
    return 2 * roc_auc - 1


@np.errstate(all="ignore")
def _area_up_to(ranks: Ranks, fp: Array, tied: Array, limit: float) -> Value:
    """Each cell's positive rows are found as the negative ones rise from fp - tied to fp."""
    negatives = ranks.by.broadcast(ranks.negatives)
    start, stop = (fp - tied) / negatives, fp / negatives
    first, last = np.minimum(start, limit), np.minimum(stop, limit)
    found = np.where(stop > start, divide(last - first, stop - start), 1.0)
    area = np.divide(
        ranks.by.dot(ranks.positive, found * (limit - (first + last) / 2)), ranks.positives
    )
    by_chance = limit * limit / 2
    return (1 + (area - by_chance) / (limit - by_chance)) / 2


def _partial_auc_bounds(ranks: Ranks, doubt: Doubt, *, fpr: float) -> tuple[Value, Value]:
    surely, possibly, ties = doubt
    return _area_up_to(ranks, possibly[0], ties[0], fpr), _area_up_to(
        ranks, surely[0], ties[0], fpr
    )


@metric(BINARY, baseline=0.5, bounds=_partial_auc_bounds, parameter=share_parameter("fpr", 0.1))
def partial_auc(ranks: Ranks, *, fpr: float) -> Value:
    """Area under the ROC curve up to that false-positive rate, scaled so that chance gives 0.5."""
    require_both_classes(ranks)
    return _area_up_to(ranks, ranks.fp, ranks.negative, fpr)


@np.errstate(all="ignore")
def _recall_within(ranks: Ranks, fp: Array, limit: float) -> Value:
    is_found = fp <= ranks.by.broadcast(ranks.negatives) * limit * (1 + 1e-12)
    return clip(np.divide(ranks.by.sum(ranks.positive * is_found), ranks.positives), 0.0, 1.0)


def _recall_at_fpr_bounds(ranks: Ranks, doubt: Doubt, *, fpr: float) -> tuple[Value, Value]:
    return _recall_within(ranks, doubt.possibly[0], fpr), _recall_within(
        ranks, doubt.surely[0], fpr
    )


@metric(
    BINARY, bounds=_recall_at_fpr_bounds, parameter=share_parameter("fpr", 0.01), is_stepwise=True
)
def recall_at_fpr(ranks: Ranks, *, fpr: float) -> Value:
    """Best recall of any threshold whose false-positive rate is at most that."""
    require_both_classes(ranks)
    return _recall_within(ranks, ranks.fp, fpr)
