"""How much each group's rows weigh, read from whichever statistics were kept."""

from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import Block
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.histogram import ClassHistograms, Histogram
from streamevals.statistics.label_counts import LabelCounts
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, divide


def weights_in(block: Block, *, of_predictions: bool = False) -> Array:
    """Of each group's labelled rows. A statistic may leave some out, so the heaviest one tells."""
    heaviest = np.zeros(len(block))
    for name, statistic in block.statistics.items():
        if name.startswith("arrived_") == of_predictions:
            heaviest = np.fmax(heaviest, weight_of(statistic))
    return heaviest


def effective_rows_in(block: Block) -> Array:
    """As many unweighted rows as each group's labelled ones are worth.

    The smallest statistic that has squared weights tells. With none, the rows count as even.
    """
    labelled = [one for name, one in block.statistics.items() if not name.startswith("arrived_")]
    for statistic in sorted(labelled, key=lambda one: one.most_cells):
        if np.all((rows := effective_rows_of(statistic)) > 0):
            return np.atleast_1d(rows)
    return block.n


def effective_rows_of(statistic: object) -> Value:
    """0 where it has no squared weights."""
    weight = weight_of(statistic)
    rows: Value = divide(weight, _squared_weight(statistic)) * weight
    return rows


def _squared_weight(statistic: object) -> Any:
    if isinstance(statistic, Mean):
        return statistic.by_squared_weight.weight
    if isinstance(statistic, BinaryCounts):
        return sum(statistic.fields[4:])
    if isinstance(statistic, Counts | Histogram):
        return sum(map(statistic.tally.by.sum, statistic.tally.squared_weights))
    if isinstance(statistic, ClassHistograms):
        return _squared_weight(next(iter(statistic.by_class.values()), None))
    return 0.0


def weight_of(statistic: object) -> Any:
    if isinstance(statistic, Mean | Moments):
        return statistic.weight
    if isinstance(statistic, BinaryCounts):
        return sum(statistic.fields[:4])
    if isinstance(statistic, Counts | Histogram):
        return sum(map(statistic.tally.by.sum, statistic.tally.weights))
    if isinstance(statistic, ClassHistograms):
        return weight_of(next(iter(statistic.by_class.values()), None))
    return statistic.weight[:, 0] if isinstance(statistic, LabelCounts) else 0.0
