"""Agreement between classes that have an order, such as grades."""

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.classification import ONE_CLASS, ManyMargins
from streamevals.metrics.declaration import MULTICLASS, metric
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.counts import Counts
from streamevals.statistics.values import Value, divide


def _shares(margins: ManyMargins) -> list[Array]:
    """Of each class in its group's labels, and in its predictions."""
    total = margins.by.broadcast(margins.total)
    return [divide(side, total) for side in (margins.actual, margins.predicted)]


def _kappa(counts: Counts, margins: ManyMargins, power: int, by_chance: Value) -> Value:
    """Neighbours among the classes that a group has seen are 1 apart."""
    distances = abs(margins.of_truth - margins.of_prediction) ** float(power)
    seen = divide(counts.tally.by.dot(distances, counts.tally.weights[0] * 1.0), margins.total)
    return 1 - ratio(seen, by_chance, ONE_CLASS)


@metric(MULTICLASS, range=(-1, 1), baseline=0, is_default=False)
def kappa_linear(counts: Counts, margins: ManyMargins) -> Value:
    """Cohen's kappa, where a mistake counts by how far apart the two classes sort."""
    require(margins.total)
    # Two classes are as far apart as there are steps that only one of them has reached.
    by = margins.by
    actual, predicted = (by.sum_from_here(side) for side in _shares(margins))
    is_step = np.arange(len(actual)) != by.broadcast(by.offsets[:-1])
    apart = actual * (1 - predicted) + predicted * (1 - actual)
    return _kappa(counts, margins, 1, by.sum(apart * is_step))


@metric(MULTICLASS, range=(-1, 1), baseline=0, is_default=False)
def kappa_quadratic(counts: Counts, margins: ManyMargins) -> Value:
    """Cohen's kappa, where a mistake counts by the square of how far apart the classes sort."""
    require(margins.total)
    by, sides = margins.by, _shares(margins)
    places = np.arange(len(margins.codes), dtype=np.float64) - by.broadcast(by.offsets[:-1])
    means = [by.dot(places, side) for side in sides]
    spreads = (
        by.dot(np.square(places - by.broadcast(mean)), side)
        for mean, side in zip(means, sides, strict=True)
    )
    return _kappa(counts, margins, 2, sum(spreads) + (means[0] - means[1]) ** 2)
