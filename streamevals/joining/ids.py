"""Ids as a ledger holds them: as text, or as integers for as long as all of them are.

Integers match as their digits would, in a third of the time and half the memory.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import as_array, flat, is_scalar
from streamevals.inputs.slices import as_ids

_ODD, _HASH_MASK = 0x9E3779B97F4A7C15, 2**32 - 1


def as_objects(values: Sequence[Any]) -> Array:
    """One for each row, though it be a tuple or a list."""
    return np.fromiter(values, object, len(values))


def read_ids(data: Any, argument: str = "ids") -> Array:
    """One id that is not in a list has no axis."""
    if type(data) is list and _are_text(data):
        return as_objects(data)
    given = as_array(data, argument)
    ids = flat(given, argument)
    if isinstance(ids, Coded):
        return as_objects(as_ids(ids))
    if ids.dtype.kind in "iu" and np.can_cast(ids.dtype, np.int64):
        ids = ids.astype(np.int64, copy=False)
    elif not (ids.dtype.hasobject and _are_text(ids.tolist())):
        ids = as_objects(as_ids(ids))
    return ids.reshape(()) if is_scalar(given) else ids


def _are_text(ids: list[Any]) -> bool:
    return set(map(type, ids)) == {str}


def fast_id(id: Any, has_text: bool) -> str | int | None:
    """One id, or None unless that is plainly what it is."""
    if has_text:
        return str(id) if type(id) in (str, int) else None
    return id if type(id) is int and -(2**63) <= id < 2**63 else None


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
