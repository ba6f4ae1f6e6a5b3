"""Metrics worked out for all the groups of a table, a block at a time and only when asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise, starmap
from operator import call
from typing import Any, Literal

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import Block
from streamevals.groups.buckets import Buckets
from streamevals.groups.regroup import bundles
from streamevals.groups.table import Table
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.parallel import parallel_map
from streamevals.results.jackknife import BUCKETS_OF_CLUSTERS, buckets_between, interval_of
from streamevals.statistics.moments import Mean
from streamevals.statistics.statistic import Fields, Sums

Aspect = Literal["values", "reasons", "bounds", "intervals"]
Wanted = Sequence[tuple[Metric, Aspect]]
_LEFT_OUT_CELLS = 2**18
_GROUPS_AT_ONCE = 2**14
_ROWS = {"bounds": 2, "intervals": 3}


def statistics_of(block: Block, constants: Mapping[str, Any]) -> Statistics:
    """What formulas read of it. No saved statistic can take the place of a constant."""
    return Statistics({**block.statistics, **constants})


@dataclass(eq=False)
class BlockResults:
    block: Block
    constants: Mapping[str, Any]
    columns: dict[tuple[str, Aspect], Array] = field(default_factory=dict)

    def column(self, metric: Metric, aspect: Aspect) -> Array:
        """An entry for each group. Bounds and intervals have a row for each of their numbers."""
        if (metric.name, aspect) not in self.columns:
            self.work_out([(metric, aspect)])
        return self.columns[metric.name, aspect]

    def work_out(self, wanted: Wanted) -> None:
        """Together, so that they share their derived arrays. Those are then let go."""
        statistics = statistics_of(self.block, self.constants)
        columns, size = self.columns, len(self.block)
        for metric, aspect in wanted:
            name = metric.name
            if (name, "values") not in columns:
                values, columns[name, "reasons"] = metric.evaluate_all(statistics, size)
                columns[name, "values"] = values
            if (name, aspect) not in columns:
                values = columns[name, "values"]
                find = Metric.bounds_of if aspect == "bounds" else interval_of
                found = find(metric, values if size > 1 else values.item(), statistics)
                shape = _ROWS[aspect], size
                columns[name, aspect] = (
                    np.full(shape, np.nan) if found is None else found.reshape(shape)
                )


def _jobs(blocks: Sequence[BlockResults], wanted: Wanted) -> Sequence[Callable[[], None]]:
    """Histograms make blocks of few groups. Metrics that read none take many blocks at a time."""
    statistics, constants = blocks[0].block.statistics, blocks[0].constants
    sums = {name for name, one in statistics.items() if isinstance(one, Fields | Sums | Mean)}
    at_hand = sums | constants.keys()
    is_apart = len(blocks) == 1 or BUCKETS_OF_CLUSTERS in statistics
    of_sums = [] if is_apart else [w for w in wanted if w[0].reads <= at_hand]
    others = [one for one in wanted if one not in of_sums]
    sizes = (len(results.block) for results in blocks)
    together = bundles(blocks, sizes, _GROUPS_AT_ONCE, fewest=1)
    return [partial(_work_out_together, bundle, sums, of_sums) for bundle in together] + [
        partial(results.work_out, others) for results in blocks
    ]


def _work_out_together(bundle: Sequence[BlockResults], sums: set[str], wanted: Wanted) -> None:
    wanted = [(m, a) for m, a in wanted if any((m.name, a) not in one.columns for one in bundle)]
    if not wanted:
        return
    whole = BlockResults(
        Block.concat([one.block.only(sums) for one in bundle]), bundle[0].constants
    )
    whole.work_out(wanted)
    bounds = pairwise(accumulate((len(results.block) for results in bundle), initial=0))
    for results, own in zip(bundle, starmap(slice, bounds), strict=True):
        results.columns.update({key: column[..., own] for key, column in whole.columns.items()})


class Evaluation:
    """Of a table whose slices are `by` these columns. Its own `table` has no buckets."""

    def __init__(self, table: Table, constants: Mapping[str, Any], by: tuple[str, ...]) -> None:
        self.source, self.table, self.constants, self._by = table, table, constants, by
        self._owners: Array | None = None  # for each of the source's buckets, its group
        if table.keys.buckets is not None:
            keys = table.keys.without_buckets()
            merged, self._owners = table.rolled_up(keys), keys.distinct()[1]
            # An interval takes a copy of the group for each bucket that it leaves out.
            self.table = merged.in_blocks_of(_LEFT_OUT_CELLS, np.bincount(self._owners))
        reference = constants.get("reference")  # which is not the same for every slice
        baselines = reference.for_groups(by, self.table.keys) if reference else None
        self.blocks = []
        for block, groups in self.table.blocks_with(np.arange(len(self.table))):
            beside: dict[str, Any] = {}
            if baselines is not None:
                beside["baselines"] = baselines.take(groups)
            if self._owners is not None:
                offsets = self._owners.searchsorted(np.arange(groups[0], groups[-1] + 2))
                own = buckets_between(table, offsets[0], offsets[-1])
                beside[BUCKETS_OF_CLUSTERS] = Buckets(own, np.diff(offsets), constants)
            whole = Block(block.n, {**block.statistics, **beside}) if beside else block
            self.blocks.append(BlockResults(whole, constants))

    @property
    def is_clustered(self) -> bool:
        return self._owners is not None

    def in_source(self, groups: Array) -> Array:
        """The groups of the source that these are made of."""
        return groups if self._owners is None else np.flatnonzero(np.isin(self._owners, groups))

    def block_of(self, groups: Array) -> Array:
        return self.table.offsets.searchsorted(groups, "right") - 1

    def columns(self, wanted: Wanted, groups: Array) -> list[Array]:
        """What is wanted of these groups, in their order."""
        if not len(groups):
            return [np.zeros((_ROWS[a], 0) if a in _ROWS else 0) for _, a in wanted]
        own = self.block_of(groups)
        is_used = np.bincount(own, minlength=len(self.blocks)) > 0
        blocks = [self.blocks[index] for index in is_used.nonzero()[0]]
        parallel_map(call, _jobs(blocks, wanted))
        skipped = (np.diff(self.table.offsets) * ~is_used).cumsum()
        indexes = groups - skipped.take(own)
        return [
            np.concatenate([block.column(*one) for block in blocks], axis=-1).take(indexes, axis=-1)
            for one in wanted
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluation, (self.source, self.constants, self._by)
