"""Sorting by group and key, at the speed of sorting plain integers."""

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.reductions import extremes

_SHORT = 512
LONG_RUN = 64  # groups of so many elements are sorted faster one by one than all together


def narrow(codes: Array, choices: int) -> Array:
    """In the fewest bytes that hold any of so many."""
    return codes.astype(np.min_scalar_type(choices - 1), copy=False)


def order_of_codes(codes: Array, choices: int) -> tuple[Array, Array]:
    """The stable order by code, and the offsets of each code's elements in it."""
    codes = narrow(codes, choices)
    order = codes.argsort(kind="stable")  # a radix sort, up to two bytes
    starts = codes.searchsorted(np.arange(choices, dtype=codes.dtype), sorter=order)
    return order, np.append(starts, len(codes))


def sort_order(groups: Array | None, keys: Array, last: Array | None = None) -> tuple[Array, Array]:
    """The stable order by group, then by key, then by `last` (a flag); and the keys in that order.

    NumPy sorts values three times as fast as it finds their order. So each element's index is
    packed below its group and as much of its key as fits, and the few that this leaves out of
    order are sorted again by the rest.
    """
    if len(keys) <= _SHORT:
        order = np.lexsort([column for column in (last, keys, groups) if column is not None])
        return order, keys.take(order)
    low, high = extremes(keys)
    index_bits = (len(keys) - 1).bit_length()
    low_bits = index_bits + (last is not None)
    group_bits = 0 if groups is None else int(groups.max()).bit_length()
    dropped = max((high - low).bit_length() - (64 - group_bits - low_bits), 0)

    packed = (keys - low).view(np.uint64)
    packed >>= dropped
    packed <<= low_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    if groups is not None and group_bits:
        packed |= (groups << (64 - group_bits)).view(np.uint64)
    if last is not None:
        packed |= last.astype(np.uint64) << index_bits
    packed.sort()
    order = (packed & ((1 << index_bits) - 1)).view(np.int64)
    ordered = keys.take(order)

    if dropped:
        packed >>= low_bits
        is_undecided = packed[1:] == packed[:-1]
        is_undecided &= ordered[1:] != ordered[:-1]
        if is_undecided.any():
            again, ties = _runs_of(packed, np.unique(packed.take(is_undecided.nonzero()[0])))
            indexes = order.take(again)
            rest = (ordered.take(again) - low) & ((1 << dropped) - 1)
            finer, _ = sort_order(ties, rest, None if last is None else last.take(indexes))
            order[again] = indexes.take(finer)
            ordered[again] = keys.take(order[again])
    return order, ordered


def _runs_of(ascending: Array, wanted: Array) -> tuple[Array, Array]:
    """Where the wanted values stand, and which of them stands at each of those indexes."""
    starts = ascending.searchsorted(wanted)
    lengths = ascending.searchsorted(wanted, "right") - starts
    return indexes_of_runs(starts, lengths), np.arange(len(wanted)).repeat(lengths)


def indexes_of_runs(starts: Array, lengths: Array) -> Array:
    """
    >>> indexes_of_runs(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    indexes: Array = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
    indexes += np.arange(len(indexes))
    return indexes
