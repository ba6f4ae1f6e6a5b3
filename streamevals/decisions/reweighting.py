"""Metrics of slices whose weights are changed, and how hard each slice pulls on a metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import Block
from streamevals.groups.regroup import pooled
from streamevals.groups.table import Table
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.ranking import roc_auc
from streamevals.parallel import parallel_map
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.grouping import scattered
from streamevals.statistics.histogram import ClassHistograms, Histogram
from streamevals.statistics.label_counts import LabelCounts
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import as_value, divide

_NUDGE = 1e-6
_CELLS_AT_ONCE = 2**18


def weights_of(table: Table) -> Array:
    """Each group's weight. A statistic may leave some rows out, so the heaviest one tells."""
    weights = [np.zeros(0)]
    for block in table.blocks:
        heaviest = np.zeros(len(block))
        for statistic in block.statistics.values():
            heaviest = np.maximum(heaviest, _weight(statistic))
        weights.append(heaviest)
    return np.concatenate(weights)


def _weight(statistic: object) -> Any:
    if isinstance(statistic, Mean | Moments):
        return statistic.weight
    if isinstance(statistic, BinaryCounts):
        return sum(statistic.fields[:4])
    if isinstance(statistic, Counts | Histogram):
        return sum(map(statistic.tally.by.sum, statistic.tally.weights))
    if isinstance(statistic, ClassHistograms):
        return _weight(next(iter(statistic.by_class.values()), None))
    return statistic.weight[:, 0] if isinstance(statistic, LabelCounts) else 0.0


def scaled(block: Block, factors: Array) -> Block:
    factor = as_value(factors)
    return Block(block.n, {name: one.scaled(factor) for name, one in block.statistics.items()})


def reweighted(parts: Sequence[tuple[Table, Array]]) -> Block:
    """All the tables' groups as one, each with its weight multiplied by its factor, or left out."""
    blocks = []
    for table, factors in parts:
        for block, own in table.blocks_with(factors):
            if len(kept := own.nonzero()[0]):
                blocks.append(scaled(block.take(kept), own[kept]))
    return pooled(blocks)


def statistics_of(block: Block, constants: Mapping[str, Any]) -> Statistics:
    return Statistics({**constants, **block.statistics})


def pulls(metric: Metric, whole: Block, constants: Mapping[str, Any], table: Table) -> Array:
    """How fast the metric of `whole`, whose weight is 1, moves as rows like each group's join it.

    For a mean, that is the group's mean less the whole's.
    """
    weights, statistics = weights_of(table), statistics_of(whole, constants)
    if metric.formula is roc_auc:
        cuts, gains = statistics["scores"].cuts, _gains_in_auc(statistics)
        each = parallel_map(lambda b: _sums(b, cuts, gains), table.blocks)
        return np.asarray(divide(np.hstack(each), weights))

    def nudged(groups: Array) -> Array:
        size, some = len(groups), table.between(groups[0], groups[-1] + 1)
        some = scaled(some, _NUDGE / np.where(weights[groups] > 0, weights[groups], 1))
        both = Block.concat([whole, some])
        order = np.append(np.zeros(size, np.intp), np.arange(size) + 1)
        pairs = Block(both.n[order], {k: s.take(order) for k, s in both.statistics.items()})
        joined = pairs.merge_groups(scattered(np.tile(np.arange(size), 2), size))
        return metric.evaluate_all(statistics_of(joined, constants), size)[0]

    at_once = max(_CELLS_AT_ONCE // (int(whole.cells[0]) * whole.width + 8), 1)
    batches = np.split(np.arange(len(table)), range(at_once, len(table), at_once))
    moves = np.concatenate(parallel_map(nudged, batches)) - metric.evaluate(statistics)[0]
    return np.asarray(moves * (1 + _NUDGE) / _NUDGE)


@np.errstate(all="ignore")
def _gains_in_auc(statistics: Statistics) -> Array:
    """What a unit of weight in each cell adds, by layer. This spares a histogram for each group."""
    auc = roc_auc(statistics["pairs"])
    totals = statistics["scores"].tally.weights.sum(axis=1, keepdims=True)
    return np.asarray((np.array(statistics["ranks"].placements) - auc) / totals)


def _sums(block: Block, cuts: Array, gains: Array) -> Any:
    """Over each group's rows, of the gain in the cell that each falls in."""
    tally = statistics_of(block, {})["scores"].tally
    cells = cuts.searchsorted(tally.keys, "right") - 1
    return tally.by.sum((gains.take(cells, axis=1, mode="clip") * tally.weights).sum(axis=0))
