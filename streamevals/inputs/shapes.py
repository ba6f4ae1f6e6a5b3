"""Images, sequences and one-hot labels as rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded, Label
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column, Columns, Origin, as_array, dense
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.score_grid import ScoreGrid


def bad_shapes(labels: Array, predictions: Array, remedy: str) -> InputError:
    return InputError(
        f"y_true has shape {labels.shape} and y_pred has shape {predictions.shape}. {remedy}"
    )


def by_position(labels: Array, predictions: Array, weight: Any, has_padding: bool) -> Columns:
    """A row for each position of two arrays of one shape, such as masks.

    Two matrices might as well be one-hot or multilabel rows, unless an `ignore_index` shows that
    they are sequences.
    """
    if _without_ones(labels.shape) != _without_ones(predictions.shape):
        remedy = (
            "Pass one value for each label. For a score for each class, use MulticlassMetrics "
            'with score_type "probability" or "logit", and class_axis=.'
        )
        raise bad_shapes(labels, predictions, remedy)
    if labels.ndim == 2 and not has_padding:
        remedy = (
            "For several labels a row use MultilabelMetrics, and for one-hot labels "
            "MulticlassMetrics with scores. For a label at each position, set ignore_index= or "
            "flatten both."
        )
        raise bad_shapes(labels, predictions, remedy)
    weights = _weights(weight, labels.shape)
    return Columns(labels.reshape(-1), predictions.reshape(-1), weights, Origin(labels.shape))


def by_class_axis(
    labels: Array, scores: Array, weight: Any, axis: int | None, classes: Sequence[Label] | None
) -> Columns:
    """A row for each position of the scores. The labels lack their class axis, or are one-hot."""
    if axis is None and scores.ndim == 2:
        axis = 1
    if axis is None or not _has_axis(scores, axis):
        raise bad_shapes(labels, scores, _axis_advice(labels, scores))
    shape = _without_axis(scores.shape, axis)
    weights = _weights(weight, shape)
    column: Column
    if _without_ones(labels.shape) == _without_ones(shape):
        column = labels.reshape(-1)
    elif labels.shape == scores.shape:
        try:
            column = _from_one_hot(ScoreGrid.of(labels, axis).matrix(), weights, classes)
        except BadRow as bad:
            raise Origin(shape).located(bad) from None
    else:
        raise bad_shapes(labels, scores, _axis_advice(labels, scores))
    grid: Any = ScoreGrid.of(scores, axis)
    return Columns(column, grid, weights, Origin(shape))


def without_labels(scores: Array, weight: Any, axis: int | None) -> Columns:
    """A row for each position. With no `axis`, a position has one value."""
    if axis is not None and not _has_axis(scores, axis):
        raise InputError(f"The scores have shape {scores.shape}, with no classes on axis {axis}.")
    shape = scores.shape if axis is None else _without_axis(scores.shape, axis)
    rows: Any = scores.reshape(-1) if axis is None else ScoreGrid.of(scores, axis)
    return Columns(np.zeros(len(rows), bool), rows, _weights(weight, shape), Origin(shape))


def without_ignored(columns: Columns, ignored: int) -> Columns:
    """Without the rows that have this label."""
    labels = columns.labels
    if isinstance(labels, Coded):
        is_kept = np.array([value != ignored for value in labels.values], bool)[labels.codes]
    elif labels.dtype.kind == "O":  # a missing value may refuse to be compared
        is_kept = np.array([not isinstance(v, _NUMBERS) or v != ignored for v in labels], bool)
    else:
        is_kept = labels != ignored
    if is_kept.all():
        return columns
    kept, predictions = is_kept.nonzero()[0], columns.predictions
    if not isinstance(predictions, Coded | ScoreGrid) and predictions.ndim == 2:
        predictions = ScoreGrid.of(predictions)  # type: ignore[assignment]
    weight = None if columns.weight is None else columns.weight[kept]
    origin = Origin(columns.origin.shape if columns.origin else (len(labels),), kept)
    return Columns(labels[kept], predictions[kept], weight, origin)


_NUMBERS = int, float, np.number


def _has_axis(scores: Array, axis: int) -> bool:
    return scores.ndim > 1 and -scores.ndim <= axis < scores.ndim and scores.shape[axis] > 1


def _without_axis(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    axis %= len(shape)
    return shape[:axis] + shape[axis + 1 :]


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def _axis_advice(labels: Array, scores: Array) -> str:
    if labels.shape == scores.shape:
        return (
            'For predicted classes pass score_type="label"; for one-hot labels, say which axis '
            "has the classes with class_axis=."
        )
    fitting = [
        f"class_axis={-1 if axis == scores.ndim - 1 else axis}"
        for axis in range(scores.ndim)
        if _without_ones(_without_axis(scores.shape, axis)) == _without_ones(labels.shape)
    ]
    if fitting:
        return f"Say which axis has the classes: {' or '.join(fitting)}."
    return "y_pred needs the shape of y_true, and one more axis for the classes: class_axis=."


def _weights(weight: Any, shape: tuple[int, ...]) -> Array | None:
    """From one for each position, for each sample, or for all."""
    if weight is None:
        return None
    weights = dense(as_array(weight, "weight"))
    if weights.shape == shape[:1]:
        weights = weights.reshape(len(weights), *[1] * (len(shape) - 1))
    elif _without_ones(weights.shape) == _without_ones(shape):
        weights = weights.reshape(shape)
    elif weights.ndim:
        raise InputError(
            f"weight has shape {weights.shape} and the labels have shape {shape}. "
            "Pass a weight for each label, or for each entry of their first axis."
        )
    return np.broadcast_to(weights, shape).reshape(-1)


def _from_one_hot(flags: Array, weights: Array | None, classes: Sequence[Label] | None) -> Column:
    is_one = flags == 1
    is_usable = (is_one.sum(axis=1) == 1) & (is_one | (flags == 0)).all(axis=1)
    if weights is not None:
        is_usable |= weights == 0
    if not is_usable.all():
        problem = (
            "this row is not one-hot: a single 1 among 0s. For soft labels pass their argmax, "
            "and for several labels a row use MultilabelMetrics."
        )
        raise BadRow("y_true", int(is_usable.argmin()), problem)
    codes: Array = is_one.argmax(axis=1)
    return Coded(classes, codes) if classes and len(classes) == flags.shape[1] else codes
