"""Sending rows and groups to new groups, in steps that fit the cache and run on all cores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import GROUP_CELLS, Block, shared_statistics
from streamevals.groups.keys import GroupKeys
from streamevals.parallel import parallel_map
from streamevals.statistics.grouping import Runs, scattered
from streamevals.statistics.sorting import LONG_RUN, narrow, order_of_codes
from streamevals.tasks.batch import Batch, concatenated, rows_per_chunk
from streamevals.tasks.task import Recipe

Piece = TypeVar("Piece")
_BLOCKS_A_CHUNK = 2
_ROWS_ALONE = 2**14  # a group with so many new rows is summarized faster in a block of its own
_CHUNKS_A_STEP = 2  # the most that is summarized or merged in one go


class KeyedRows(NamedTuple):
    """Checked rows that wait to join a table."""

    batches: Sequence[Batch]
    keys: GroupKeys  # distinct
    ids: Array  # each row's index in `keys`, running through all the batches


def pooled(blocks: Sequence[Block]) -> Block:
    """All the groups of these blocks as one."""
    parts = [_Part(block, np.zeros(len(block), np.intp)) for block in blocks]
    return _merge_ranges([parts], [1], _CHUNKS_A_STEP * rows_per_chunk(blocks[0].width))[0]


def is_identity(targets: Array, size: int) -> bool:
    """Whether they send each of `size` groups to itself, given that none is past that."""
    return len(targets) == size and bool((targets[1:] > targets[:-1]).all())


class _Part(NamedTuple):
    """A block's share of a range of the new groups."""

    block: Block
    targets: Array  # the group that each member joins, counted from the start of the range
    members: Array | None = None  # by default all the block's groups

    @property
    def cells(self) -> int:
        cells = self.block.cells if self.members is None else self.block.cells.take(self.members)
        return int(cells.sum()) + GROUP_CELLS * len(cells)

    def fills(self, size: int) -> bool:
        """Whether its members are the range's groups as they are."""
        return is_identity(self.targets, size)


def regroup(
    size: int,
    sources: Sequence[tuple[Block, Array]],
    rows: Sequence[tuple[KeyedRows, Array]],
    recipes: Mapping[str, Recipe],
    like: Block,
) -> tuple[Block, ...]:
    """The blocks of `size` groups. Beside each input stands the group that each of its own joins.

    A block's group that joins -1 is left out. The groups are cut into ranges that fit the cache,
    and each range becomes a block. A block that nothing joins is kept as it is.
    """
    chunks = _in_chunks(rows, size)
    chunk_rows = rows_per_chunk(like.width)
    block_cells = chunk_rows // _BLOCKS_A_CHUNK
    bounds = _range_bounds(size, sources, chunks, like.most_cells, block_cells)
    sizes = np.diff(bounds).tolist()
    range_of = narrow(np.arange(len(sizes)), len(sizes)).repeat(sizes)

    parts: list[list[_Part]] = [[] for _ in sizes]
    for block, targets in sources:
        ranges = np.where(targets < 0, -1, range_of.take(targets).astype(np.int64))
        for index in np.unique(ranges[ranges >= 0]).tolist():
            members = (ranges == index).nonzero()[0]
            parts[index].append(_Part(block, targets.take(members) - bounds[index], members))
    for index, block in _summarized(chunks, bounds, range_of, recipes):
        parts[index].append(_Part(block, np.arange(len(block))))

    blocks = _merge_ranges(parts, sizes, _CHUNKS_A_STEP * chunk_rows)
    names = shared_statistics(blocks) if blocks else ()
    # Formulas pay for each block, so those of the groups that were summarized alone are joined.
    unchanged = {id(block) for block, _ in sources}
    costs = (block_cells + 1 if id(block) in unchanged else block.cost for block in blocks)
    joined = list(bundles(blocks, costs, block_cells, fewest=1))
    return tuple(block.only(names) for block in parallel_map(Block.concat, joined))


_Rows = tuple[Batch, Array]  # with each row's group


def _in_chunks(rows: Sequence[tuple[KeyedRows, Array]], size: int) -> list[_Rows]:
    pieces = []
    for (batches, _, ids), targets in rows:
        is_same = is_identity(targets, targets[-1] + 1)
        start = 0
        for batch in batches:
            own = ids[start : start + len(batch)]
            pieces.append((batch, own if is_same else narrow(targets, size).take(own)))
            start += len(batch)
    return [_join_rows(bundle) for bundle in _bundled_rows(pieces, 1)]


def _bundled_rows(pieces: Sequence[_Rows], chunks: int) -> Iterator[list[_Rows]]:
    by_classes: dict[object, list[_Rows]] = {}
    for piece in pieces:
        by_classes.setdefault(piece[0].classes, []).append(piece)
    for alike in by_classes.values():
        room = chunks * rows_per_chunk(alike[0][0].width)
        yield from bundles(alike, (len(ids) for _, ids in alike), room, fewest=1)


def _join_rows(pieces: Sequence[_Rows]) -> _Rows:
    if len(pieces) == 1:
        return pieces[0]
    batches, ids = zip(*pieces, strict=True)
    return concatenated(batches), np.concatenate(ids)


def bundles(
    pieces: Sequence[Piece], costs: Iterable[int], room: int, fewest: int
) -> Iterator[list[Piece]]:
    """Neighbours together, as many as fit the room but at least `fewest`."""
    bundle: list[Piece] = []
    filled = 0
    for piece, cost in zip(pieces, costs, strict=True):
        if len(bundle) >= fewest and filled + cost > room:
            yield bundle
            bundle, filled = [], 0
        bundle.append(piece)
        filled += cost
    if bundle:
        yield bundle


def _range_bounds(
    size: int,
    sources: Sequence[tuple[Block, Array]],
    chunks: Sequence[_Rows],
    most_cells: int,
    block_cells: int,
) -> Array:
    """The first group of each range, and then `size`."""
    row_counts = sum(
        parallel_map(lambda chunk: np.bincount(chunk[1], minlength=size), chunks),
        np.zeros(size, np.int64),
    )
    cells, joining = row_counts.copy(), 2 * np.sign(row_counts)
    for block, targets in sources:
        kept = targets >= 0
        np.add.at(cells, targets[kept], block.cells[kept])
        np.add.at(joining, targets[kept], 1)
    costs = np.minimum(cells, most_cells) + GROUP_CELLS
    begins = np.append(np.diff((costs.cumsum() - costs) // block_cells, prepend=-1) > 0, True)
    alone = (row_counts >= _ROWS_ALONE).nonzero()[0]
    begins[alone] = begins[alone + 1] = True
    for _, targets in sources:
        first, stop = int(targets[0]), int(targets[0]) + len(targets)
        is_whole = first >= 0 and (np.diff(targets) == 1).all() and (joining[targets] == 1).all()
        # A small block is left to join its neighbours, or there would come to be many.
        if is_whole and costs[first:stop].sum() >= block_cells // 4:
            begins[first:stop] = False
            begins[[first, stop]] = True
    return begins.nonzero()[0]


def _summarized(
    chunks: Sequence[_Rows], bounds: Array, range_of: Array, recipes: Mapping[str, Recipe]
) -> list[tuple[int, Block]]:
    """Blocks of the rows, each with the range whose groups it has."""
    by_range: dict[int, list[_Rows]] = {}
    for pieces in parallel_map(partial(_by_range, range_of), chunks):
        for index, piece in pieces:
            by_range.setdefault(index, []).append(piece)

    def summarize(job: tuple[int, list[_Rows]]) -> tuple[int, Block]:
        index, (batch, ids) = job[0], _join_rows(job[1])
        first, stop = bounds[index : index + 2].tolist()
        ids, size = ids - ids.dtype.type(first), stop - first
        if size == 1 or len(ids) < LONG_RUN * size:
            return index, Block.of(batch, scattered(ids, size), recipes)
        order, offsets = order_of_codes(ids, size)
        return index, Block.of(batch.take(order), Runs(offsets), recipes)

    jobs = [
        (i, bundle) for i, own in by_range.items() for bundle in _bundled_rows(own, _CHUNKS_A_STEP)
    ]
    return parallel_map(summarize, jobs)


def _by_range(range_of: Array, chunk: _Rows) -> list[tuple[int, _Rows]]:
    batch, ids = chunk
    last = int(range_of[-1])
    if not last:
        return [(0, chunk)]
    order, offsets = order_of_codes(range_of.take(ids), last + 1)
    batch, ids, starts = batch.take(order), ids.take(order), offsets.tolist()
    stretches = (slice(*starts[index : index + 2]) for index in range(last + 1))
    return [(i, (batch[own], ids[own])) for i, own in enumerate(stretches) if own.stop > own.start]


def _merge_ranges(parts: list[list[_Part]], sizes: Sequence[int], room: int) -> list[Block]:
    """Each range's parts as one block. They merge as a tree, whatever the number of threads."""

    def merge(job: tuple[int, list[_Part]]) -> _Part:
        size, bundle = sizes[job[0]], job[1]
        taken = [p.block if p.members is None else p.block.take(p.members) for p in bundle]
        whole = _Part(Block.concat(taken), np.concatenate([part.targets for part in bundle]))
        if whole.fills(size):
            return whole
        return _Part(whole.block.merge_groups(scattered(whole.targets, size)), np.arange(size))

    def is_done(index: int) -> bool:
        part = parts[index][0]
        is_all = len(parts[index]) == 1 and len(part.targets) == len(part.block)
        return is_all and part.fills(sizes[index])

    while unfinished := [index for index in range(len(parts)) if not is_done(index)]:
        jobs = []
        for index in unfinished:
            own, parts[index] = parts[index], []
            together = bundles(own, (part.cells for part in own), room, fewest=2)
            jobs += [(index, bundle) for bundle in together]
        for (index, _), part in zip(jobs, parallel_map(merge, jobs), strict=True):
            parts[index].append(part)
    return [own[0].block for own in parts]
