"""Single rows wait in a list, then take the path of a batch."""

from typing import Any

from streamevals.accumulators.plan import Plan
from streamevals.inputs.arrays import Columns
from streamevals.inputs.numbers import PLAIN_NUMBERS, PLAIN_SIZE

_NUMBERS_HELD = 8192


class RowBuffer:
    """Rows that passed their task's cheap test.

    One thread may `offer` while another, holding its owner's lock, takes: each step on the list is
    atomic, and taking removes only what it has read.
    """

    __slots__ = ("_admit_prediction", "_admits_label", "_capacity", "values")

    def __init__(self, plan: Plan) -> None:
        self.values: list[Any] = []  # label, prediction, weight, label, ...
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        self._admits_label = plan.task.admits_label
        self._admit_prediction = plan.task.admit_prediction
        self._capacity = 3 * max(_NUMBERS_HELD // plan.task.width, 64)

    def offer(self, label: Any, prediction: Any, weight: Any) -> bool:
        """Keep one row, unless it is in doubt, is a batch, or finds the buffer full."""
        prediction = self._admit_prediction(prediction)
        if (
            prediction is None
            or not self._admits_label(label)
            or len(self.values) >= self._capacity
            or not (weight is None or (type(weight) in PLAIN_NUMBERS and 0 <= weight < PLAIN_SIZE))
        ):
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
        return Columns.of(taken[0::3], taken[1::3], filled)
