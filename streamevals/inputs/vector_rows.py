"""Rows whose label and prediction are both vectors: several labels, outputs or ranked items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamevals.columns import Array, Label
from streamevals.errors import InputError
from streamevals.inputs.arrays import (
    Columns,
    as_array,
    as_column,
    check_aligned,
    dense,
    in_order_of,
    names_of,
)
from streamevals.inputs.shapes import bad_shapes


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


def vector_columns(y_true: Any, y_pred: Any, weight: Any, names: Sequence[Label] | None) -> Columns:
    """`y_true` is None where there are no labels. A frame's columns may have any order."""
    check_aligned(y_true, y_pred, weight)
    predictions = as_vector_rows(y_pred, "y_pred")
    labels = predictions if y_true is None else as_vector_rows(y_true, "y_true")
    if predictions.ndim not in (1, 2) or labels.shape != predictions.shape:
        remedy = "Pass both as (rows, values), with a prediction for each value of y_true."
        raise bad_shapes(labels, predictions, remedy)
    if hasattr(type(y_true), "columns") and hasattr(type(y_pred), "columns"):
        own, theirs = names_of(y_true), names_of(y_pred)
        if own != theirs and set(own) == set(theirs):
            predictions = predictions[:, [theirs.index(name) for name in own]]
            y_pred = y_true  # whose names they now have
    if names:
        labels = in_order_of(names, labels, y_true)
        predictions = in_order_of(names, predictions, y_pred)
    weights = None if weight is None else as_column(weight, "weight", len(labels))
    return Columns(labels, predictions, weights)
