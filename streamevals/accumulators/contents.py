"""All that an accumulator holds, as a value. A change makes a new one, so none is half done."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamevals.accumulators.config import MetricConfig
from streamevals.groups.block import GROUP_CELLS, Block
from streamevals.groups.keys import GroupKeys, Retention
from streamevals.groups.regroup import KeyedRows, pooled
from streamevals.groups.table import Table, combined
from streamevals.inputs.slices import MAX_GROUPS
from streamevals.parallel import parallel_map
from streamevals.statistics.sorting import narrow
from streamevals.tasks.batch import Batch, joined, rows_per_chunk

Refusal = Callable[[GroupKeys], None]  # raises, given the groups that would be too many
_SMALL_BATCH_COST = 32  # in rows: what a waiting batch takes, however few it has
_KEY_COST = 6  # likewise, for each slice value of its groups
_MOST_WAITING_NUMBERS = 2**24
_CHUNKS_OF_WAITING_CELLS = 4
_ROWS_A_CELL = 8  # which take about three times its memory


class Contents(ABC):
    __slots__ = ()
    config: MetricConfig
    n: int

    @abstractmethod
    def with_rows(
        self, config: MetricConfig, batches: Sequence[Batch], keys: GroupKeys | None
    ) -> Self:
        """With checked rows, and the key of each where there are groups. It keeps copies."""

    @property
    def taken(self) -> int:
        """How many rows it has ever been given."""
        return self.n


@dataclass(slots=True)
class TableContents(Contents):
    """A table, and the rows and tables that wait until there are enough to be worth a merge."""

    config: MetricConfig
    table: Table
    is_grouped: bool = False
    retention: Retention | None = None
    n: int = 0
    waiting: tuple[Any, ...] = ()  # the newest item, and such a pair of the earlier ones
    fullness: float = 0.0  # of the room for waiting; at 1 the items join the table
    most_groups: int = 0  # that there may be once they have

    def with_rows(
        self,
        config: MetricConfig,
        batches: Sequence[Batch],
        keys: GroupKeys | None,
        refuse: Refusal | None = None,
    ) -> "TableContents":
        if not batches:
            return self
        item: Any = None
        if keys is not None:
            distinct, ids = keys.distinct()
            item = KeyedRows(batches, distinct, narrow(ids, len(distinct)))
        rows = len(batches[0].truth) if len(batches) == 1 else sum(map(len, batches))
        groups = 0 if item is None else len(item.keys)
        room = self._room_for_groups(config, groups) if groups else config.waiting_rows
        key_cost = 0 if item is None else _KEY_COST * (groups * max(len(item.keys.slices), 1) + 16)
        share = (rows + _SMALL_BATCH_COST + key_cost) / room
        if self.fullness + share < 1:  # they will wait, and the caller may change its arrays
            batches = [batches[0].copy()] if len(batches) == 1 else list(map(Batch.copy, batches))
            item = item and KeyedRows(batches, item.keys, item.ids.copy())
        return self._with(config, item or batches, rows, share, groups, refuse)

    def _room_for_groups(self, config: MetricConfig, groups: int) -> int:
        """Rows wait until they far outnumber the cells that they must be merged with."""
        known = max(groups, len(self.table))
        with_rows = min(self.most_groups - len(self.table) + groups, known)  # at most
        full = _ROWS_A_CELL * (with_rows * config.blank.most_cells + known * GROUP_CELLS)
        most = max(_MOST_WAITING_NUMBERS // config.task.width, self.table.cells)
        return max(config.waiting_rows, min(full, most))

    def with_table(
        self, config: MetricConfig, table: Table, refuse: Refusal | None = None
    ) -> "TableContents":
        room = max(_CHUNKS_OF_WAITING_CELLS * rows_per_chunk(config.task.width), self.table.cells)
        share = (table.cells + 16 * _SMALL_BATCH_COST) / room
        return self._with(config, table, int(table.n.sum()), share, len(table), refuse)

    def _with(
        self,
        config: MetricConfig,
        item: Any,
        rows: int,
        share: float,
        groups: int,
        refuse: Refusal | None,
    ) -> "TableContents":
        contents = TableContents(
            config,
            self.table,
            self.is_grouped,
            self.retention,
            self.n + rows,
            (item, self.waiting) if rows else self.waiting,
            self.fullness + share,
            self.most_groups + groups,
        )
        if refuse and contents.most_groups > MAX_GROUPS:
            keys = GroupKeys.concat([item.keys for item in contents.items()])
            keys = keys.keeping(self.retention).distinct()[0]
            if len(keys) > MAX_GROUPS:
                refuse(keys)
            contents.most_groups = len(keys)
        return contents.flushed() if contents.fullness >= 1 else contents

    def with_config(self, config: MetricConfig) -> "TableContents":
        return replace(self, config=config)

    def items(self) -> list[Any]:
        """The table and all that waits, oldest first."""
        items, link = [], self.waiting
        while link:
            item, link = link
            items.append(item)
        if self.table.blocks:
            items.append(self.table)
        return items[::-1]

    def flushed(self) -> "TableContents":
        """With nothing waiting."""
        if not self.waiting:
            return self
        config, items = self.config, self.items()
        if len(items) == 1 and isinstance(items[0], Table):
            return self.with_state(config, items[0])
        if self.is_grouped:
            return self.with_state(
                config, combined(items, self.retention, config.recipes, config.blank)
            )
        blocks = [item.blocks[0] for item in items if isinstance(item, Table)]
        batches = [batch for item in items if not isinstance(item, Table) for batch in item]
        blocks += parallel_map(config.summarize, joined(batches))
        return self.with_state(
            config, Table.of_one_group(pooled(blocks) if blocks[1:] else blocks[0])
        )

    def with_state(self, config: MetricConfig, table: Table) -> "TableContents":
        """With this table in place of all that it holds."""
        n = int(table.n.sum())
        return TableContents(
            config, table, self.is_grouped, self.retention, n, most_groups=len(table)
        )

    @property
    def block(self) -> Block:
        """The one group of contents that are flushed and not grouped."""
        return self.table.blocks[0] if self.n else self.config.blank
