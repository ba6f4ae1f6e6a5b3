"""Metrics of a confusion table of any size."""

import math
from collections.abc import Sequence
from operator import mul

from streamevals.metrics import intervals
from streamevals.metrics.declaration import CLASSIFICATION, NO_ROWS, Undefined, metric, ratio
from streamevals.statistics.counts import BinaryCounts, Counts, Margins

AnyCounts = BinaryCounts | Counts


@metric(CLASSIFICATION, baseline="baseline_accuracy", interval=intervals.of_accuracy)
def accuracy(counts: AnyCounts) -> float:
    """Share of the rows predicted right."""
    hits, actual, _ = counts.margins
    return ratio(sum(hits), sum(actual))


@metric(CLASSIFICATION, better=None)
def baseline_accuracy(counts: AnyCounts) -> float:
    """Accuracy of always predicting the largest class."""
    actual = counts.margins.actual
    return ratio(max(actual, default=0), sum(actual))


@metric(CLASSIFICATION)
def balanced_accuracy(counts: AnyCounts) -> float:
    """Mean recall of the classes seen in labels."""
    hits, actual, _ = counts.margins
    recalls = [hit / rows for hit, rows in zip(hits, actual, strict=True) if rows]
    return ratio(sum(recalls), len(recalls))


@metric(CLASSIFICATION, range=(-1, 1), baseline=0)
def mcc(counts: AnyCounts) -> float:
    """Matthews correlation between labels and predictions."""
    shares = _shares(counts)
    _, actual, predicted = shares
    in_labels = _disagreement(actual, actual)
    if not in_labels:
        raise Undefined("all labels are of one class")
    spread = math.sqrt(in_labels * _disagreement(predicted, predicted))
    return _clipped(ratio(_beyond_chance(shares), spread, "all predictions are of one class"))


@metric(CLASSIFICATION, range=(-1, 1), baseline=0)
def kappa(counts: AnyCounts) -> float:
    """Cohen's kappa: agreement beyond chance, as a share of the most possible."""
    shares = _shares(counts)
    by_chance = _disagreement(shares.actual, shares.predicted)
    return _clipped(
        ratio(_beyond_chance(shares), by_chance, "labels and predictions are all of one class")
    )


def _shares(counts: AnyCounts) -> Margins:
    """The margins scaled to near 1 by a power of two, so that products are exact and in range."""
    margins = counts.margins
    total = sum(margins.actual)
    if not total:
        raise Undefined(NO_ROWS)
    scale = math.ldexp(1, -math.frexp(total)[1])
    return Margins(*[[weight * scale for weight in margin] for margin in margins])


def _disagreement(left: Sequence[float], right: Sequence[float]) -> float:
    total = sum(right)
    return float(sum(map(mul, left, [total - weight for weight in right])))


def _beyond_chance(shares: Margins) -> float:
    hits, actual, predicted = shares
    return float(sum(hits) * sum(actual) - sum(map(mul, actual, predicted)))


def _clipped(correlation: float) -> float:
    return max(min(correlation, 1.0), -1.0)
