"""Reductions that are quick on short columns as well as long ones."""

from typing import Any

import numpy as np

from streamevals.columns import Array

_BLAS_ALONE = 10_000
_BLOCK = 512  # NumPy lets go of the GIL for over 500 blocks, as a chunk then has
_ONES = np.ones(_BLAS_ALONE)
_SHORT = 2**14


def greatest(values: Array) -> Any:
    # On a short column, max spends longer setting up than searching.
    return values.item(values.argmax()) if values.size <= _SHORT else values.max().item()


def least(values: Array) -> Any:
    return values.item(values.argmin()) if values.size <= _SHORT else values.min().item()


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest value; NaN if there is one."""
    return least(values), greatest(values)


def has_zero(weights: Array) -> bool:
    """Of values from 0 up. `all` would first turn each into a flag."""
    return len(weights) > 0 and not least(weights)


def dot(left: Array, right: Array) -> float:
    """In blocks too short for BLAS to start threads, which stall when other work has the cores."""
    if len(left) <= _BLAS_ALONE:
        return float(left.dot(right))
    whole = len(left) - len(left) % _BLOCK
    blocks = np.vecdot(left[:whole].reshape(-1, _BLOCK), right[:whole].reshape(-1, _BLOCK))
    return float(blocks.sum()) + dot(left[whole:], right[whole:])


def total(values: Array) -> float:
    """The sum, as a product with ones, which BLAS does at twice NumPy's speed."""
    if len(values) <= _BLAS_ALONE:
        return float(values.dot(_ONES[: len(values)]))
    whole = len(values) - len(values) % _BLOCK
    blocks = np.vecdot(values[:whole].reshape(-1, _BLOCK), _ONES[:_BLOCK])
    return float(blocks.sum()) + total(values[whole:])


def count_in_rows(flags: Array) -> Array:
    """For each row of a matrix. `sum` would first widen every flag."""
    counts: Array
    if flags.shape[1] < 256:
        counts = np.einsum("ij->i", flags.view(np.uint8))
    else:
        counts = np.einsum("ij->i", np.bitwise_count(np.packbits(flags, axis=1)), dtype=np.uint32)
    return np.asarray(counts, np.float64)


def count_in_columns(flags: Array) -> Array:
    """For each column of a matrix. Up to 255 rows add up in bytes, in long strides."""
    whole = len(flags) - len(flags) % 255
    in_bytes = flags[:whole].view(np.uint8).reshape(255, -1).sum(axis=0, dtype=np.uint8)
    parts = np.concatenate([in_bytes.reshape(whole // 255, flags.shape[1]), flags[whole:]])
    counts: Array = parts.sum(axis=0, dtype=np.float64)
    return counts
