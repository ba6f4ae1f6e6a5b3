"""Reductions that are quick on short columns as well as long ones."""

from typing import Any

import numpy as np

from streamevals.columns import Array

_DOT_BLOCK = 8192
_SHORT = 8192


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest value; NaN if there is one."""
    if values.size <= _SHORT:  # where min and max spend longer setting up than searching
        return values.item(values.argmin()), values.item(values.argmax())
    return values.min().item(), values.max().item()


def dot(left: Array, right: Array) -> float:
    """In blocks too short for BLAS to start threads, which stall when other work has the cores."""
    whole = len(left) - len(left) % _DOT_BLOCK
    if not whole:
        return float(left.dot(right))
    blocks = np.vecdot(left[:whole].reshape(-1, _DOT_BLOCK), right[:whole].reshape(-1, _DOT_BLOCK))
    return float(blocks.sum() + left[whole:].dot(right[whole:]))
