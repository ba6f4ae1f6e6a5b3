"""Metrics of a confusion table of any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Label
from streamevals.metrics import intervals
from streamevals.metrics.composition import metric_of_metrics
from streamevals.metrics.declaration import CLASSIFICATION, derived, metric
from streamevals.metrics.row_kinds import (
    ANY_ROWS,
    NEGATIVES,
    POSITIVES,
    PREDICTED_NEGATIVES,
    PREDICTED_POSITIVES,
)
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.grouping import Runs, runs
from streamevals.statistics.values import Value, clip, divide, larger, scale_to_one, sqrt

AnyCounts = BinaryCounts | Counts
ONE_CLASS = "labels and predictions are all of one class"
ONE_LABEL = "all labels are of one class"
_ONE_PREDICTION = "all predictions are of one class"


class Margin(NamedTuple):
    """The weight of a class's hits, labels and predictions, and that of its whole group."""

    hits: Value
    actual: Value
    predicted: Value
    total: Value

    def with_row(self, is_actual: bool, is_predicted: bool, weight: float) -> "Margin":
        hits, actual, predicted, total = self
        return Margin(
            hits + weight if is_actual and is_predicted else hits,
            actual + weight if is_actual else actual,
            predicted + weight if is_predicted else predicted,
            total + weight,
        )


@dataclass(slots=True)
class TwoMargins:
    negative: Margin
    positive: Margin
    total: Value

    def sum(self, term: Callable[[Margin], Value]) -> Value:
        return term(self.negative) + term(self.positive)

    @property
    def largest(self) -> Value:
        return larger(self.negative.actual, self.positive.actual)

    def growing(self) -> "TwoMargins":
        return replace(self)

    def add(self, row: tuple[bool, bool], weight: float) -> None:
        self.total += weight
        self.negative = self.negative.with_row(not row[0], not row[1], weight)
        self.positive = self.positive.with_row(*row, weight)


@dataclass
class ManyMargins:
    """An entry for each class that each group has seen in labels or predictions."""

    by: Runs
    codes: Array  # of each entry's class
    hits: Array
    actual: Array
    predicted: Array
    of_truth: Array  # for each cell of the confusion table, the entry of its true class
    of_prediction: Array
    classes: tuple[Label, ...] = ()  # that the codes stand for

    @cached_property
    def total(self) -> Value:
        return self.by.sum(self.actual)

    @np.errstate(all="ignore")
    def sum(self, term: Callable[[Margin], Value]) -> Value:
        """For each group, the sum over its classes."""
        total = self.by.broadcast(self.total)
        return self.by.sum(term(Margin(self.hits, self.actual, self.predicted, total)))

    @property
    def largest(self) -> Value:
        return self.by.max(self.actual)

    def growing(self) -> "ManyMargins":
        sums = self.hits * 1.0, self.actual * 1.0, self.predicted * 1.0
        return replace(self, hits=sums[0], actual=sums[1], predicted=sums[2])

    @cached_property
    def _entry_of(self) -> dict[int, int]:
        return {code: entry for entry, code in enumerate(self.codes.tolist())}

    def add(self, row: tuple[int, int], weight: float) -> None:
        """For one group, and only for its sums. A class that it has not seen is a KeyError."""
        truth, predicted = self._entry_of[row[0]], self._entry_of[row[1]]
        self.actual[truth] += weight
        self.predicted[predicted] += weight
        if truth == predicted:
            self.hits[truth] += weight
        self.total = self.by.sum(self.actual)


Margins = TwoMargins | ManyMargins


@derived
def margins(counts: AnyCounts) -> Margins:
    if isinstance(counts, BinaryCounts):
        tn, fp, fn, tp = counts.tn, counts.fp, counts.fn, counts.tp
        total = (tn + fp) + (fn + tp)
        negative, positive = (
            Margin(tn, tn + fp, tn + fn, total),
            Margin(tp, fn + tp, fp + tp, total),
        )
        return TwoMargins(negative, positive, total)
    cells, classes, weights = counts.tally.by, max(len(counts.classes), 1), counts.tally.weights[0]
    sides = np.array(counts.cell_classes) + cells.ids * classes
    used, entries = np.unique(sides, return_inverse=True)
    truth, predicted = entries.reshape(2, -1)
    return ManyMargins(
        runs(used.searchsorted(np.arange(cells.size + 1) * classes)),
        used % classes,
        np.bincount(truth, weights * (truth == predicted), len(used)),
        np.bincount(truth, weights, len(used)),
        np.bincount(predicted, weights, len(used)),
        truth,
        predicted,
        counts.classes,
    )


@dataclass(slots=True)
class HitsAndMisses:
    """The weight of the rows predicted right, and of the others."""

    hits: Value
    misses: Value

    def growing(self) -> "HitsAndMisses":
        return HitsAndMisses(self.hits, self.misses)

    def add(self, row: tuple[int, int], weight: float) -> None:
        if row[0] == row[1]:
            self.hits += weight
        else:
            self.misses += weight


@derived
def outcomes(counts: AnyCounts) -> HitsAndMisses:
    if isinstance(counts, BinaryCounts):
        return HitsAndMisses(counts.tp + counts.tn, counts.fp + counts.fn)
    return HitsAndMisses(*counts.on_and_off_diagonal(counts.tally.weights))


@metric(
    CLASSIFICATION,
    baseline="baseline_accuracy",
    interval=intervals.of_accuracy,
    rank=4,
    rests_on=ANY_ROWS,
)
def accuracy(outcomes: HitsAndMisses) -> Value:
    """Share of the rows predicted right."""
    return ratio(outcomes.hits, outcomes.hits + outcomes.misses)


@metric(CLASSIFICATION, better=None, rests_on=ANY_ROWS)
def baseline_accuracy(margins: Margins) -> Value:
    """Accuracy of always predicting the largest class."""
    return ratio(margins.largest, margins.total)


@metric(CLASSIFICATION)
def balanced_accuracy(margins: Margins) -> Value:
    """Mean recall of the classes seen in labels."""
    recalls = margins.sum(lambda one: divide(one.hits, one.actual))
    return ratio(recalls, margins.sum(lambda one: 1.0 * (one.actual > 0)))


def _mcc_interval(mcc: Value, counts: AnyCounts, margins: Margins) -> intervals.Ends:
    """The delta method, on Fisher's scale, which is the logit scale of (1 + mcc) / 2."""
    total = margins.total
    in_labels = 1 - margins.sum(lambda one: np.square(one.actual / one.total))
    in_predictions = 1 - margins.sum(lambda one: np.square(one.predicted / one.total))
    hits = margins.sum(lambda one: one.hits / one.total)
    of_group = hits, 1 / np.sqrt(in_labels * in_predictions), mcc / in_labels, mcc / in_predictions
    if isinstance(margins, TwoMargins):
        assert isinstance(counts, BinaryCounts)
        sides = margins.negative, margins.positive
        slopes = [
            _mcc_slope(true is guess, true, guess, *of_group) for true in sides for guess in sides
        ]
        variance = sum(
            s * s * squares
            for s, squares in zip(slopes, intervals.cautious_squares(counts), strict=True)
        )
        squares = sum(counts.fields[4:])
    else:
        assert isinstance(counts, Counts)
        cells, of_cells = counts.tally.by, counts.tally.squared_weights[0] * 1.0
        true, guess = (
            Margin(0.0, margins.actual[entries], margins.predicted[entries], cells.broadcast(total))
            for entries in (margins.of_truth, margins.of_prediction)
        )
        is_hit = margins.of_truth == margins.of_prediction
        slope = _mcc_slope(is_hit, true, guess, *map(cells.broadcast, of_group))
        variance, squares = cells.dot(np.square(slope), of_cells), cells.sum(of_cells)
    rows = np.square(total) / squares * in_labels  # with a rare class, twice its rows
    variance = np.where((rows > 0) & (rows < np.inf), variance / np.square(2 * total), np.nan)
    low, high, error = intervals.of_share((1 + mcc) / 2, variance, rows + 0 * variance)
    return 2 * low - 1, 2 * high - 1, 2 * error


def _mcc_slope(is_hit: Value, true: Margin, guess: Margin, *of_group: Value) -> Value:
    """How fast it moves with the share of the rows that have this true and this predicted class."""
    hits, scale, by_labels, by_predictions = of_group
    total = true.total
    beyond_chance = is_hit + hits - (true.predicted + guess.actual) / total
    spreads = by_labels * (1 - true.actual / total) + by_predictions * (1 - guess.predicted / total)
    return beyond_chance * scale - spreads


@metric(
    CLASSIFICATION,
    range=(-1, 1),
    baseline=0,
    interval=_mcc_interval,
    rests_on=POSITIVES + NEGATIVES + PREDICTED_POSITIVES + PREDICTED_NEGATIVES,
)
def mcc(margins: Margins) -> Value:
    """Matthews correlation between labels and predictions."""
    require(margins.total)
    in_labels = _sum_of_products(margins, lambda one: (one.actual, one.total - one.actual))
    require(in_labels, ONE_LABEL)
    require(margins.sum(lambda one: 1.0 * (one.predicted > 0)) > 1, _ONE_PREDICTION)
    in_predictions = _sum_of_products(margins, lambda c: (c.predicted, c.total - c.predicted))
    spread = sqrt(clip(in_labels * in_predictions, 0.0))
    return clip(ratio(_beyond_chance(margins), spread, _ONE_PREDICTION), -1.0, 1.0)


@metric(CLASSIFICATION, range=(-1, 1), baseline=0)
def kappa(margins: Margins) -> Value:
    """Cohen's kappa: agreement beyond chance, as a share of the most possible."""
    require(margins.total)
    by_chance = _sum_of_products(margins, lambda one: (one.predicted, one.total - one.actual))
    return clip(ratio(_beyond_chance(margins), by_chance, ONE_CLASS), -1.0, 1.0)


@metric_of_metrics(better="lower")
def zero_one_loss(accuracy: Value) -> Value:
    """Share of the rows predicted wrong."""
    return 1 - accuracy


def _beyond_chance(margins: Margins) -> Value:
    agreed = _sum_of_products(margins, lambda one: (one.hits, one.total))
    return agreed - _sum_of_products(margins, lambda one: (one.actual, one.predicted))


def _sum_of_products(margins: Margins, factors: Callable[[Margin], tuple[Value, Value]]) -> Value:
    """With weights scaled to near 1, so that their products are in range."""

    def product(one: Margin) -> Value:
        (left, right), scale = factors(one), scale_to_one(one.total)
        return (left * scale) * (right * scale)

    return margins.sum(product)
