"""Ids as a ledger holds them: as text, or as integers for as long as all of them are.

Integers match as their digits would, in a third of the time and half the memory.
"""

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import Column
from streamevals.inputs.slices import as_ids
from streamevals.joining.values import as_objects

_ODD, _HASH_MASK = 0x9E3779B97F4A7C15, 2**32 - 1


def read_ids(column: Column) -> Array:
    if isinstance(column, Coded):
        return as_objects(as_ids(column))
    if column.dtype.kind in "iu" and np.can_cast(column.dtype, np.int64):
        return column.astype(np.int64, copy=False)
    is_text = column.dtype.hasobject and set(map(type, column.tolist())) == {str}
    return column if is_text else as_objects(as_ids(column))


def as_text(ids: Array) -> Array:
    return ids if ids.dtype.hasobject else as_objects(list(map(str, ids.tolist())))


def hashes_of(ids: Array) -> Array:
    """Those of text are Python's own, which differ from process to process. None is saved."""
    if ids.dtype.hasobject:
        return np.fromiter(map(hash, ids.tolist()), np.int64, len(ids)).astype(np.uint32)
    mixed = ids.view(np.uint64) * np.uint64(_ODD)
    mixed ^= mixed >> np.uint64(32)
    return mixed.astype(np.uint32)


def hash_of(id: str | int) -> int:
    if isinstance(id, str):
        return hash(id) & _HASH_MASK
    mixed = id * _ODD
    return (mixed ^ mixed >> 32) & _HASH_MASK
