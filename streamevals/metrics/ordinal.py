"""Agreement between classes that have an order, such as grades."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array, Label
from streamevals.metrics.classification import ONE_CLASS, ManyMargins, margins
from streamevals.metrics.declaration import MULTICLASS, derived, metric
from streamevals.metrics.undefined import Undefined, ratio, require
from streamevals.statistics.counts import Counts
from streamevals.statistics.values import Value, divide


class Grades(NamedTuple):
    counts: Counts
    margins: ManyMargins  # whose entries are in the order of the grades
    positions: Array  # of each entry on the scale

    @property
    def shares(self) -> list[Array]:
        """Of each class in its group's labels, and in its predictions."""
        total = self.margins.by.broadcast(self.margins.total)
        return [divide(side, total) for side in (self.margins.actual, self.margins.predicted)]

    def kappa(self, power: int, by_chance: Value) -> Value:
        truth, predicted = self.margins.of_truth, self.margins.of_prediction
        distances = abs(self.positions.take(truth) - self.positions.take(predicted)) ** power
        seen = self.counts.tally.by.dot(distances, self.counts.tally.weights[0] * 1.0)
        return 1 - ratio(divide(seen, self.margins.total), by_chance, ONE_CLASS)


@derived
def grades(counts: Counts, named_order: tuple[Label, ...] | None) -> Grades:
    """Named classes are the scale. Otherwise it is those that a group has seen, sorted."""
    if named_order is None:
        raise Undefined("the states that were merged name the classes in different orders")
    if named_order:
        position_of = np.array([named_order.index(label) for label in counts.classes], np.int64)
        truth, predicted = (position_of.take(codes) for codes in counts.cell_classes)
        keys = truth * len(named_order) + predicted
        counts = Counts(named_order, replace(counts.tally, keys=keys))
    found = margins(counts)
    assert isinstance(found, ManyMargins)
    entries = np.arange(len(found.codes)) - found.by.broadcast(found.by.offsets[:-1])
    return Grades(counts, found, (found.codes if named_order else entries).astype(np.float64))


@metric(MULTICLASS, range=(-1, 1), baseline=0, is_default=False)
def kappa_linear(grades: Grades) -> Value:
    """Cohen's kappa, where a mistake counts by how far apart the two classes are in order."""
    require(grades.margins.total)
    # Two classes are as far apart as there are steps that only one of them has reached.
    by = grades.margins.by
    actual, predicted = (by.sum_from_here(side) for side in grades.shares)
    is_step = np.arange(len(actual)) != by.broadcast(by.offsets[:-1])
    steps = np.diff(grades.positions, prepend=0) * is_step
    return grades.kappa(1, by.dot(actual * (1 - predicted) + predicted * (1 - actual), steps))


@metric(MULTICLASS, range=(-1, 1), baseline=0, is_default=False)
def kappa_quadratic(grades: Grades) -> Value:
    """Cohen's kappa, where a mistake counts by the square of how far apart the classes are."""
    require(grades.margins.total)
    by, sides = grades.margins.by, grades.shares
    means = [by.dot(grades.positions, side) for side in sides]
    spreads = (
        by.dot(np.square(grades.positions - by.broadcast(mean)), side)
        for mean, side in zip(means, sides, strict=True)
    )
    return grades.kappa(2, sum(spreads) + (means[0] - means[1]) ** 2)
