"""Keeping a histogram small: which of a group's cells stay apart. See docs/accuracy.md."""

from dataclasses import replace

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.grouping import offsets_of
from streamevals.statistics.keys import parting_bits, widen
from streamevals.statistics.reductions import extremes
from streamevals.statistics.tally import Tally

_HEAVY = 32  # a bin is heavy with over this many times the weight of an even share
_GAP = 2  # in a heavy bin, the weight between two splitters, in even shares


def with_usual_bins_summed(tally: Tally) -> Tally:
    """The same rows in fewer cells, for groups that are about to be merged into one.

    Most cells of full histograms are bins of one level, which add up without being sorted.
    """
    if tally.levels is None or not (
        level := int(np.bincount(tally.levels[::61], None, 1).argmax())
    ):
        return tally
    is_other = tally.levels != level
    others, bins = is_other.nonzero()[0], tally.keys >> (level + 1)
    bins[others] = bins[is_other.argmin()]
    low, high = extremes(bins)
    if high - low > len(bins):
        return tally
    bins -= low
    bins[others] = high - low + 1

    def summed(layers: Array) -> Array:
        sums = np.zeros((len(layers), high - low + 2), np.result_type(layers, np.int64))
        for total, layer in zip(sums, layers, strict=True):
            np.add.at(total, bins, layer.astype(sums.dtype, copy=False))
        return sums[:, :-1]

    weights = summed(tally.weights)
    used = np.flatnonzero(weights.any(axis=0))
    centres, levels = (2 * (used + low) + 1) << level, np.full(len(used), level, np.uint8)
    squares = None if tally.squares is None else summed(tally.squares).take(used, axis=1)
    usual = Tally(offsets_of(len(used)), centres, weights.take(used, axis=1), squares, levels)
    return Tally.concat([usual, tally.cells_at(others, offsets_of(len(others)))])


def fitted(tally: Tally, max_bins: int, split_top: int) -> Tally:
    """Each group in at most `max_bins` bins, with finer cells in heavy bins and at the top."""
    is_due = tally.lengths > max_bins
    if tally.levels is not None:
        is_due |= tally.by.max(tally.levels) > 0
    if not is_due.any():
        return tally
    offsets, lengths = tally.offsets.tolist(), tally.lengths
    pieces, done = [], 0
    for group in is_due.nonzero()[0].tolist():
        start, stop = offsets[group : group + 2]
        binned = _binned(tally.part(start, stop), max_bins, split_top)
        lengths[group] = sum(len(piece.keys) for piece in binned)
        pieces += [tally.part(done, start), *binned] if done < start else binned
        done = stop
    return Tally.concat([*pieces, tally.part(done, offsets[-1])], offsets_of(lengths))


def _binned(cells: Tally, max_bins: int, split_top: int) -> list[Tally]:
    """One group's plain bins up to the first that keeps finer cells, and then all the rest."""
    keys, size = cells.keys, len(cells.keys)
    parting = parting_bits(keys)
    level = max(1, 0 if cells.levels is None else int(cells.levels.max()))
    # After a merge the level usually stands, and a partition of so many ties would be slow.
    if size > max_bins and (level == 1 or np.count_nonzero(parting >= 2 << level) >= max_bins):
        level = max(level, int(np.partition(parting, -max_bins)[-max_bins]).bit_length() - 1)
    bounds = np.concatenate([[True], parting >= 2 << level, [True]]).nonzero()[0]
    bins = cells.runs_summed(bounds)
    bins.keys, bins.levels = widen(bins.keys, level)

    bin_weights = bins.weights.sum(axis=0)
    even_share = bin_weights.sum() / max_bins
    is_heavy = (bin_weights > _HEAVY * even_share) & (bins.levels > 0)
    first_split = first = max(len(is_heavy) - split_top, 0)
    if has_heavy := is_heavy.any():
        first = min(first, int(is_heavy.argmax()))
    if first == len(is_heavy):
        return [bins]

    start, top = bounds.item(first), bounds.item(first_split)
    rest = cells.part(start, size)
    levels = np.full(size - start, level, np.uint8)
    if top < size:
        levels[top - start :] = _levels_toward_the_top(parting[top:], level, split_top)
    if has_heavy:
        crowd = is_heavy[first:].repeat(np.diff(bounds[first:])).nonzero()[0]
        gaps = rest.weights.take(crowd, axis=1).sum(axis=0) / (_GAP * even_share)
        allowed = _levels_between_splitters(rest.keys.take(crowd), gaps)
        levels[crowd] = allowed.clip(0, levels.take(crowd))
    centres, levels = widen(rest.keys, np.maximum(levels, rest.cell_levels))
    return [bins.part(0, first), replace(rest, keys=centres, levels=levels).tidied()]


def _levels_toward_the_top(parting: Array, level: int, split: int) -> Array:
    """For the cells of the highest `split` bins. At each level, so many of the highest split too.

    So a cell is narrow beside its distance from the top, where rare positives decide precision, and
    the highest scores stay exact. What is among the highest of all the rows is so in every shard,
    which is why this does not depend on the sharding.
    """
    levels = np.zeros(len(parting) + 1, np.uint8)
    start = 0
    while (level := level - 1) and len(parting) - start >= split:
        ends = (parting[start:] >= 2 << level).nonzero()[0]
        if len(ends) >= split:
            stop = start + ends.item(-split) + 1
            levels[start:stop], start = level, stop
    return levels


def _levels_between_splitters(keys: Array, gaps: Array) -> Array:
    """The widest level at which each cell holds neither its second splitter before nor after.

    `gaps` is each cell's weight, where the weight between two splitters is 1. Stopping at a cell's
    own two splitters would let the edges of a crowd wear away at every merge.
    """
    reached = gaps.cumsum()
    splitters = keys.take(reached.searchsorted(np.arange(int(reached[-1]) + 2)), mode="clip")
    own = (reached - gaps / 2).astype(np.intp)
    before, after = (keys ^ splitters.take(own + step, mode="clip") for step in (-1, 2))
    nearest = np.minimum(before.view(np.uint64), after.view(np.uint64))
    levels: Array = np.frexp(nearest.astype(np.float64))[1] - 2
    return levels
