"""Single rows and small batches get a cheap test and wait, to take the usual path together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamevals.accumulators.plan import Plan
from streamevals.columns import Array
from streamevals.inputs.arrays import Columns, from_list
from streamevals.inputs.numbers import PLAIN_NUMBERS, PLAIN_SIZE
from streamevals.statistics.reductions import extremes
from streamevals.tasks.task import Task

_NUMBERS_HELD = 8192
_CLASS_TYPES = frozenset({int, bool, str, np.int64})
_SMALL_BATCH, _ROWS_HELD = 2**11, 2**15


class RowBuffer:
    """Rows that passed their task's cheap test.

    One thread may `offer` while another, holding its owner's lock, takes: each step on the list is
    atomic, and taking removes only what it has read.
    """

    def __init__(self, plan: Plan) -> None:
        self.values: list[Any] = []  # label, prediction, weight, label, ...
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        task = self._task = plan.task
        self._low, self._high = task.plain_scores or (1.0, 0.0)
        self._labels = task.plain_labels or ()
        self._label_limit = PLAIN_SIZE if task.plain_labels is None else -1.0
        self._predicted = self._labels if task.predicts_classes else ()
        self._capacity = 3 * max(_NUMBERS_HELD // task.width, 64)

    def offer(self, label: Any, prediction: Any, weight: Any) -> bool:
        """Keep one row, unless it is in doubt, is a batch, or finds the buffer full."""
        # The commonest types are looked up here, since a call to the task would double the cost.
        kind = type(prediction)
        if (
            not (
                self._low <= prediction <= self._high
                if kind is float
                else kind in _CLASS_TYPES and prediction in self._predicted
            )
            and (prediction := self._task.admit_prediction(prediction)) is None
        ):
            return False
        kind = type(label)
        if not (
            abs(label) <= self._label_limit
            if kind is float
            else kind in _CLASS_TYPES and label in self._labels
        ) and not self._task.admits_label(label):
            return False
        if len(self.values) >= self._capacity or not (weight is None or _is_weight(weight)):
            return False
        self.values.extend((label, prediction, weight))
        return True

    def __len__(self) -> int:
        return len(self.values) // 3

    def take(self) -> Columns:
        taken = self.values[:]
        del self.values[: len(taken)]
        weights = taken[2::3]
        weighted = weights.count(None) < len(weights)
        filled = [1.0 if weight is None else weight for weight in weights] if weighted else None
        return Columns(
            from_list(taken[0::3]), from_list(taken[1::3]), from_list(filled) if filled else None
        )


class BatchBuffer:
    """Small batches of numbers whose least and greatest values passed the test of a row."""

    def __init__(self) -> None:
        self.rows = 0
        self._labels: list[Array] = []
        self._predictions: list[Array] = []
        self._weights: list[Array] = []

    def offer(self, task: Task, labels: Any, predictions: Any, weight: Any) -> bool:
        """Keep a batch, unless it is in doubt, is large, or finds the buffer full."""
        if not (
            type(labels) is np.ndarray
            and 1 < labels.size <= _SMALL_BATCH
            and self.rows < _ROWS_HELD
            and _passes(labels, labels.size, task.admits_label, task.plain_labels is not None)
            and _passes(predictions, labels.size, task.admits_prediction, task.predicts_classes)
            and (not self.rows or (weight is not None) == bool(self._weights))
            and (weight is None or _passes(weight, labels.size, _is_weight, False))
        ):
            return False
        self._labels.append(labels.copy())
        self._predictions.append(predictions.copy())
        if weight is not None:
            self._weights.append(weight.copy())
        self.rows += labels.size
        return True

    def columns(self) -> Columns:
        weight = np.concatenate(self._weights) if self._weights else None
        return Columns(np.concatenate(self._labels), np.concatenate(self._predictions), weight)


def _passes(column: Any, rows: int, test: Callable[[Any], bool], are_classes: bool) -> bool:
    kinds = "ib" if are_classes else "fib"
    if type(column) is not np.ndarray or column.shape != (rows,) or column.dtype.kind not in kinds:
        return False
    low, high = extremes(column)
    if are_classes and high - low > 1:
        return all(map(test, set(column.tolist())))
    return test(low) and test(high)


def _is_weight(weight: Any) -> bool:
    return type(weight) in PLAIN_NUMBERS and 0 <= weight <= PLAIN_SIZE
