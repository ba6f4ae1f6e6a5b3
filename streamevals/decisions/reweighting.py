"""Metrics of slices whose weights are changed, and how hard each slice pulls on a metric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import GROUP_CELLS, Block
from streamevals.groups.keys import GroupKeys
from streamevals.groups.regroup import pooled
from streamevals.groups.table import Table
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.ranking import roc_auc
from streamevals.parallel import parallel_map
from streamevals.results.evaluation import statistics_of
from streamevals.results.weights import weights_in
from streamevals.statistics import Statistic
from streamevals.statistics.grouping import scattered
from streamevals.statistics.histogram import Histogram, ScoreHistogram
from streamevals.statistics.values import Value, as_value, divide

_NUDGE, _NUDGE_OF_STEPS = 1e-6, 0.01  # a quantile must be moved past many rows to show its slope
_STRETCHES = 64
_CELLS_AT_ONCE = 2**18
_BITS_LISTED = 16


def weights_of(table: Table) -> Array:
    """Of each group's labelled rows."""
    return np.concatenate([np.zeros(0), *map(weights_in, table.blocks)])


def scaled(block: Block, factors: Array) -> Block:
    factor = as_value(factors)
    return Block(block.n, {name: one.scaled(factor) for name, one in block.statistics.items()})


def reweighted(parts: Sequence[tuple[Table, Array]]) -> Block:
    """All the tables' groups as one, each with its weight multiplied by its factor, or left out.

    It gives values and no intervals, since the scores' squared weights would double the work.
    """
    blocks = []
    for table, factors in parts:
        for block, own in table.blocks_with(factors):
            if len(kept := own.nonzero()[0]):
                some, factor = block.take(kept), as_value(own[kept])
                lean = {k: _scaled_without_squares(s, factor) for k, s in some.statistics.items()}
                blocks.append(Block(some.n, lean))
    whole = pooled(blocks)
    return Block(whole.n, {name: _as_weighted(one) for name, one in whole.statistics.items()})


def _scaled_without_squares(statistic: Statistic, factor: Value) -> Statistic:
    if not isinstance(statistic, ScoreHistogram):
        return statistic.scaled(factor)
    weights = statistic.tally.weights * statistic.tally.by.broadcast(factor)
    return replace(statistic, tally=replace(statistic.tally, weights=weights, squares=None))


def _as_weighted(statistic: Statistic) -> Statistic:
    """With no squares, formulas would take its weights for counts, which cannot overflow."""
    if not isinstance(statistic, ScoreHistogram):
        return statistic
    return replace(statistic, tally=replace(statistic.tally, squares=statistic.tally.weights))


def pulls(metric: Metric, whole: Block, constants: Mapping[str, Any], table: Table) -> Array:
    """How fast the metric of `whole`, whose weight is 1, moves as rows like each group's join it.

    For a mean, that is the group's mean less the whole's.
    """
    (name, histogram), *others = whole.statistics.items()
    if others or not isinstance(histogram, Histogram):
        return _by_finite_difference(metric, whole, constants, table)
    # To merge a whole histogram with each of many groups is slow, so their rows are looked up.
    if metric.formula is roc_auc:
        gains = _gains_in_auc(statistics_of(whole, constants))
    elif len(table) > 2 * _STRETCHES:
        gains = _gains_by_stretch(metric, name, histogram, constants)
    else:
        return _by_finite_difference(metric, whole, constants, table)
    cells_of = _cell_finder(histogram.cuts)

    def summed(block: Block) -> Any:
        tally = statistics_of(block, {})[name].tally
        cells = cells_of(tally.keys)
        layers = zip(gains, tally.weights, strict=True)
        return sum(tally.by.sum(gain.take(cells) * weights) for gain, weights in layers)

    return np.asarray(divide(np.hstack(parallel_map(summed, table.blocks)), weights_of(table)))


def _cell_finder(cuts: Array) -> Callable[[Array], Array]:
    """From keys to the cells that begin at these cuts, several times as fast as a binary search.

    A list gives the last cell of each stretch of keys. Only keys under that one are searched for.
    """
    starts, outliers = cuts[1:], len(cuts) // 1000  # the first cell also takes all under it
    low, high = int(cuts[outliers]), int(cuts[-1 - outliers])
    shift = max((high - low).bit_length() - _BITS_LISTED, 1)
    ends = np.arange((low >> shift) + 1, (high >> shift) + 1) << shift
    last_cells = np.append(starts.searchsorted(ends), len(starts))

    def cells_of(keys: Array) -> Array:
        cells: Array = last_cells.take((keys >> shift) - (low >> shift), mode="clip")
        missed = np.flatnonzero(keys < cuts.take(cells))
        cells[missed] = starts.searchsorted(keys.take(missed), "right")
        return cells

    return cells_of


def _by_finite_difference(
    metric: Metric, whole: Block, constants: Mapping[str, Any], table: Table
) -> Array:
    weights, nudge = weights_of(table), _NUDGE_OF_STEPS if metric.is_stepwise else _NUDGE

    def nudged(groups: Array) -> Array:
        size, some = len(groups), table.between(groups[0], groups[-1] + 1)
        some = scaled(some, nudge / np.where(weights[groups] > 0, weights[groups], 1))
        both = Block.concat([whole, some])
        order = np.append(np.zeros(size, np.intp), np.arange(size) + 1)
        pairs = Block(both.n[order], {k: s.take(order) for k, s in both.statistics.items()})
        joined = pairs.merge_groups(scattered(np.tile(np.arange(size), 2), size))
        return metric.evaluate_all(statistics_of(joined, constants), size)[0]

    at_once = max(_CELLS_AT_ONCE // (int(whole.cells[0]) * whole.width + GROUP_CELLS), 1)
    batches = np.split(np.arange(len(table)), range(at_once, len(table), at_once))
    before = metric.evaluate(statistics_of(whole, constants))[0]
    moves = np.concatenate(parallel_map(nudged, batches)) - before
    return np.asarray(moves * (1 + nudge) / nudge)


@np.errstate(all="ignore")
def _gains_in_auc(statistics: Statistics) -> Array:
    """The pull of a row in each cell of the histogram, by layer."""
    totals = statistics["scores"].tally.weights.sum(axis=1, keepdims=True)
    placements = np.array(statistics["ranks"].placements)
    return np.asarray((placements - roc_auc(statistics["pairs"])) / totals)


def _gains_by_stretch(
    metric: Metric, name: str, histogram: Histogram, constants: Mapping[str, Any]
) -> Array:
    """The same for any metric of one histogram, taking neighbouring cells to pull alike."""
    tally, whole = histogram.tally, Block(np.ones(1, np.int64), {name: histogram})
    reached = np.sum([divide(layer.cumsum(), layer.sum()) for layer in tally.weights], axis=0)
    ends = reached.searchsorted(np.linspace(0, reached[-1], _STRETCHES, endpoint=False))
    offsets = np.unique([0, *ends, len(tally.keys)])
    n, gains = np.ones(len(offsets) - 1, np.int64), []
    for is_own in np.eye(histogram.layers):
        layer = replace(tally, offsets=offsets, weights=tally.weights * is_own[:, None])
        stretches = Table(GroupKeys(n), (Block(n, {name: replace(histogram, tally=layer)}),))
        gains.append(
            _by_finite_difference(metric, whole, constants, stretches).repeat(np.diff(offsets))
        )
    return np.array(gains)
