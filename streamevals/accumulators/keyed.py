"""The accumulators that sort their rows into a table of groups."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator, Result
from streamevals.accumulators.buffer import MOST_ROWS
from streamevals.accumulators.chunks import read_all
from streamevals.accumulators.config import MetricConfig, unlike
from streamevals.accumulators.contents import TableContents
from streamevals.accumulators.rollup import Rollup
from streamevals.errors import InputError, MergeError, StreamevalsError
from streamevals.groups.block import Block
from streamevals.groups.keys import NO_PANE, GroupKeys, Retention
from streamevals.groups.table import Table, combined
from streamevals.inputs.arrays import Columns, check_aligned
from streamevals.inputs.clusters import BUCKETS, as_buckets, buckets_of_texts
from streamevals.inputs.slices import MAX_GROUPS, as_slice_columns, fast_slice, too_many_groups
from streamevals.parallel import parallel_map
from streamevals.results.reports import Reports


class Keyed(Accumulator[Result]):
    """A row's key is its pane, its slice and its cluster's bucket, as far as it has them."""

    def __init__(self, config: MetricConfig) -> None:
        table = Table(GroupKeys.none(len(self.by)))
        retention = Retention(panes) if (panes := self.timeline.panes_kept) else None
        self._has_labels = config.task.has_labels
        super().__init__(TableContents(config, table, True, retention))

    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        weight: Any = None,
        *,
        by: Any = None,
        time: Any = None,
        cluster: Any = None,
    ) -> None:
        """Add one row or a batch. `by` maps each column to its values; `time` defaults to now.

        `cluster` is for Clustered: each row's user, say.
        Around a Distribution or Predictions it takes one column, and `weight` by name.
        """
        if not self._has_labels:
            y_true, y_pred = 0.0, options.one_column(y_true, y_pred)
        key, buffer = self.key_of_row(by, time, cluster), self._buffer
        has_room = buffer.values[0].contents.most_groups < MAX_GROUPS - MOST_ROWS
        if not (key and has_room and buffer.offer(y_true, y_pred, weight, key)):
            check_aligned(y_true, y_pred, by, time, cluster)
            columns = self.config.task.columns_of(y_true, y_pred, weight)
            self.add_columns(columns, by, time, cluster)

    def add_columns(self, columns: Columns, by: Any, time: Any, cluster: Any) -> None:
        keys = self.keys_of_columns(columns, by, time, cluster)

        def with_batch(contents: TableContents) -> TableContents:
            config, batches = read_all(contents.config, columns)
            return contents.with_rows(config, batches, keys, self._refusing(InputError))

        self._change(with_batch)

    def _refusing(self, error: type[StreamevalsError]) -> Any:
        def refuse_too_many(keys: GroupKeys) -> None:
            values = {name: len(c.values) for name, c in zip(self.by, keys.slices, strict=True)}
            split = f" Clusters split each slice and pane in up to {BUCKETS}." * self.is_clustered
            raise error(too_many_groups(values, len(np.unique(keys.panes))) + split)

        return refuse_too_many

    def key_of_row(self, by: Any, time: Any, cluster: Any = None) -> tuple[Any, ...] | None:
        """One row's pane, slice values and bucket, or None unless that is plainly what they are."""
        values: tuple[Any, ...] | None = fast_slice(self.by, by)
        if values is None:
            return None
        if self.is_clustered and type(cluster) in (int, str, np.int64):
            values = (*values, _bucket(cluster))
        elif self.is_clustered or cluster is not None:
            return None
        if (every := self.timeline.every) is None:
            return (NO_PANE, *values)
        seconds = self.timeline.read_fast(time)
        return None if seconds is None else (every.pane(seconds), *values)

    def keys_of_columns(
        self, columns: Columns, by: Any, time: Any, cluster: Any = None
    ) -> GroupKeys:
        """Where rows are the positions of images or texts, the other arguments are of those."""
        if columns.origin is None:
            return self.keys_of(by, time, len(columns.labels), cluster)
        return self.keys_of(by, time, columns.origin.shape[0], cluster)[columns.origin.samples]

    def keys_of(self, by: Any, time: Any, rows: int, cluster: Any = None) -> GroupKeys:
        """The group of each row."""
        if cluster is not None and not self.is_clustered:
            raise InputError("No clusters were asked for. Make it Grouped(Clustered(...), by).")
        slices, panes = as_slice_columns(self.by, by, rows), np.broadcast_to(NO_PANE, rows)
        if self.timeline.every and rows:
            panes = self.timeline.every.panes(self.timeline.read(time, rows))
        buckets = as_buckets(cluster, rows) if self.is_clustered else None
        return GroupKeys(panes, tuple(slices), buckets)

    def _reports(self, rollup: Rollup) -> Reports:
        contents = self.flushed()
        config = contents.config
        return rollup.reports(
            contents.table, config.constants, config.blank_report, contents.retention
        )

    def check_alike(self, other: Self) -> None:
        """Raises MergeError unless both cut their rows into the same groups."""
        if sorted(self.by) != sorted(other.by):
            raise unlike("by", sorted(self.by), sorted(other.by))
        if self.is_clustered != other.is_clustered:
            raise unlike("Clustered (--cluster)", self.is_clustered, other.is_clustered)
        self.timeline.check_alike(other.timeline)

    def _merge(self, other: Self) -> None:
        self.check_alike(other)
        theirs = other.flushed()
        table = theirs.table
        if other.by != self.by:
            table = table.rolled_up(table.keys.with_columns(map(other.by.index, self.by)))

        def with_table(mine: TableContents) -> TableContents:
            return mine.with_table(
                mine.config.merge(theirs.config), table, self._refusing(MergeError)
            )

        self._change(with_table)

    def _table_state(self, table: Table) -> dict[str, Any]:
        return {"keys": table.keys.to_state(), "blocks": parallel_map(Block.section, table.blocks)}

    def _with_saved_table(self, config: MetricConfig, state: Mapping[str, Any]) -> Self:
        blocks = [config.checked(block) for block in parallel_map(Block.opened, state["blocks"])]
        keys = self.restore_keys(state["keys"], sum(map(len, blocks)))
        if len(keys) > 2 * MAX_GROUPS:
            raise ValueError("it has too many groups")
        contents = self.flushed()
        # This puts the groups in order, and leaves blocks as they are if they are in order.
        table = combined([Table(keys, tuple(blocks))], contents.retention, {}, config.blank)
        return self.with_contents(contents.with_state(config, table))

    def restore_keys(self, state: Mapping[str, Any], size: int) -> GroupKeys:
        keys = GroupKeys.from_state(state, size, len(self.by))
        self.timeline.check_saved(keys.panes[keys.panes != NO_PANE])
        if size and self.is_clustered != (keys.buckets is not None):
            raise ValueError("its buckets of clusters are impossible")
        return keys


@lru_cache(maxsize=2**16, typed=True)
def _bucket(cluster: int | str) -> int:
    return int(buckets_of_texts([str(cluster)])[0])
