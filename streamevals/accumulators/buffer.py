"""Single rows get a cheap test and wait, to take the usual path together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamevals.accumulators.chunks import read_all
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.contents import Contents
from streamevals.accumulators.followers import FIELDS
from streamevals.accumulators.live import Live, as_columns
from streamevals.groups.keys import GroupKeys
from streamevals.inputs.numbers import FAST_NUMBERS, FAST_SIZE

MOST_ROWS = 8192
_CLASS_TYPES = frozenset({int, bool, str, np.int64})


class Buffer:
    """One list: the accumulator's contents, and then the fields of each row that waits.

    `change` replaces the contents and the rows that went into them in one assignment. So an
    interrupt cannot split a change, and `offer` needs no lock.
    """

    def __init__(self, contents: Contents) -> None:
        self.values: list[Any] = [Live(contents)]
        self._follow(contents.config)

    def _follow(self, config: MetricConfig) -> None:
        task = config.task
        # A task only learns, so a mix of the old and the new of these passes no wrong row.
        self._low, self._high = task.fast_scores or (1.0, 0.0)
        self._labels = task.fast_labels or ()
        self._label_limit = FAST_SIZE if task.fast_labels is None else -1.0
        self._predicted = self._labels if task.predicts_classes else ()
        rows = 0 if config.measures_at_once else max(MOST_ROWS // task.width, 64)
        self._capacity = FIELDS * rows
        self._task = task

    def offer(self, label: Any, prediction: Any, weight: Any, key: Any = None) -> bool:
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
        if len(self.values) > self._capacity or not (weight is None or _is_weight(weight)):
            return False
        self.values.extend((label, prediction, weight, key))
        return True

    def counts(self) -> tuple[Any, int]:
        """The contents, and how many rows wait to join them."""
        while True:
            live, length = self.values[0], len(self.values)
            if live is self.values[0]:
                return live.contents, length // FIELDS

    def change(self, change: Callable[[Any], Any]) -> Any:
        """Replace the contents, and the rows that wait, by what `change` makes of them together."""
        while True:
            self.values[0].is_open = False
            taken = self.values.copy()
            live, count = taken[0], len(taken)
            contents = change(_drained(taken) if count > 1 else live.contents)
            if contents is live.contents:
                return contents
            replacement = [Live(contents)]
            if self.values[0] is live:  # unless a signal handler has made a change meanwhile
                taken[0] = None
                live.leave(taken)
                self.values[:count] = replacement
                break
        if contents.config.task is not self._task:
            self._follow(contents.config)
        return contents


def _drained(values: list[Any]) -> Any:
    """The contents with the waiting rows in them."""
    contents, keys = values[0].contents, None
    if values[FIELDS] is not None:
        columns = sum(type(part) is not int for part in values[FIELDS][1:])  # a bucket is an int
        keys = GroupKeys.of_tuples(values[FIELDS::FIELDS], columns)
    return contents.with_rows(*read_all(contents.config, as_columns(values, 1, len(values))), keys)


def _is_weight(weight: Any) -> bool:
    return type(weight) in FAST_NUMBERS and 0 <= weight <= FAST_SIZE
