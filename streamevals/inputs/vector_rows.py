"""Rows whose label and prediction are both vectors: several labels, outputs or ranked items."""

from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.inputs.arrays import (
    as_array,
    dense,
)


def as_vector_rows(data: Any, argument: str) -> Array:
    """A matrix, or where the rows differ in length a column of arrays. A flat list is one row."""
    try:
        rows = dense(as_array(data, argument))
    except InputError:
        if (ragged := _ragged(data, argument)) is None:
            raise
        return ragged
    if rows.ndim == 1:
        return rows[None] if len(rows) else rows.reshape(0, 0)
    return rows


def _ragged(data: Any, argument: str) -> Array | None:
    if not hasattr(data, "__len__"):
        return None
    rows = [as_array(row, argument) for row in data]
    if not all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows):
        return None
    return np.fromiter(rows, object, len(rows))
