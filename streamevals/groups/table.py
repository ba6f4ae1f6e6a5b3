"""The table of groups. Adding rows, merging, rolling up and folding old panes are all `regroup`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.groups.block import GROUP_CELLS, Block
from streamevals.groups.keys import NO_PANE, GroupKeys, Retention
from streamevals.groups.regroup import KeyedRows, is_identity, regroup
from streamevals.statistics.grouping import offsets_of
from streamevals.tasks.task import Recipe


@dataclass(frozen=True, eq=False)
class Table:
    """Groups in reading order, each with at least one row. It never changes."""

    keys: GroupKeys
    blocks: tuple[Block, ...] = ()

    @staticmethod
    def of_one_group(block: Block) -> "Table":
        return Table(_ONE_KEY, (block,))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def offsets(self) -> Array:
        """Where each block's groups begin, and where the last block's end."""
        return offsets_of(np.array([len(block) for block in self.blocks], np.int64))

    @cached_property
    def n(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *(block.n for block in self.blocks)])

    @cached_property
    def cells(self) -> int:
        return sum(block.cost for block in self.blocks)

    def rolled_up(self, keys: GroupKeys, chosen: Array | None = None) -> "Table":
        """The `chosen` groups, merged where `keys` gives them the same key. It has one for each."""
        distinct, ids = (keys if chosen is None else keys[chosen]).distinct()
        if not len(ids):
            return Table(distinct)
        targets = np.full(len(self), -1)
        targets[slice(None) if chosen is None else chosen] = ids
        if is_identity(targets, len(distinct)):
            return Table(distinct, self.blocks)
        sources = self.blocks_with(targets)
        return Table(distinct, regroup(len(distinct), sources, (), {}, self.blocks[0]))

    def map(self, convert: Callable[[Block], Block]) -> "Table":
        return Table(self.keys, tuple(map(convert, self.blocks)))

    def in_blocks_of(self, room: int, copies: Array) -> "Table":
        """The same groups, in blocks of which so many copies of each group fill the room."""
        cells = [np.zeros(0, np.int64), *(block.cells * block.width for block in self.blocks)]
        costs = (np.concatenate(cells) + GROUP_CELLS) * copies
        starts = np.flatnonzero(np.diff((costs.cumsum() - costs) // room, prepend=-1))
        return Table(self.keys, tuple(starmap(self.between, pairwise([*starts, len(self)]))))

    def between(self, start: int, stop: int) -> Block:
        """Those of its groups, as one block."""
        first, last = self.offsets.searchsorted([start, stop - 1], "right") - 1
        parts = []
        for block, offset in zip(self.blocks[first : last + 1], self.offsets[first:], strict=False):
            parts.append(
                block.take(np.arange(max(start - offset, 0), min(stop - offset, len(block))))
            )
        return Block.concat(parts)

    def blocks_with(self, of_groups: Array) -> list[tuple[Block, Array]]:
        """Each block, beside its share of an array that has an entry for each group."""
        return list(zip(self.blocks, np.split(of_groups, self.offsets[1:]), strict=False))


_ONE_KEY = GroupKeys(np.array([NO_PANE]))


def combined(
    items: Sequence[Table | KeyedRows],
    retention: Retention | None,
    recipes: Mapping[str, Recipe],
    like: Block,
) -> Table:
    """One table of all these, with old panes folded. `like` is a block of the same statistics."""
    keys, targets = GroupKeys.concat([item.keys for item in items]).keeping(retention).distinct()
    sources, rows = [], []
    for item, own in zip(
        items, np.split(targets, np.cumsum([len(i.keys) for i in items])), strict=False
    ):
        if isinstance(item, Table):
            sources += item.blocks_with(own)
        else:
            rows.append((item, own))
    return Table(keys, regroup(len(keys), sources, rows, recipes, like))


def side_by_side(
    left: tuple[Table, Block], right: tuple[Table, Block], retention: Retention | None
) -> Table:
    """The groups of either table, with the statistics of both. Beside each is its blank block."""
    keys, targets = GroupKeys.concat([left[0].keys, right[0].keys]).keeping(retention).distinct()
    if not len(keys):
        return Table(keys)
    aligned = []
    for (table, blank), own in zip((left, right), np.split(targets, [len(left[0])]), strict=True):
        if is_identity(own, len(keys)):
            aligned.append(table)
            continue
        sources = table.blocks_with(own)
        if len(absent := np.flatnonzero(np.bincount(own, minlength=len(keys)) == 0)):
            sources.append((Block.concat([blank, blank]).take(0 * absent), absent))
        aligned.append(Table(keys, regroup(len(keys), sources, (), {}, blank)))
    # The side with more blocks has the larger statistics, which are then not copied.
    other, cut = sorted(aligned, key=lambda table: len(table.blocks))
    starts = zip(cut.blocks, cut.offsets.tolist(), strict=False)
    return Table(keys, tuple(b.beside(other.between(at, at + len(b))) for b, at in starts))
