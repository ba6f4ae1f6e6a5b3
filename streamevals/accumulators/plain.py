"""The shell of the accumulators that treat all their rows as one group."""

from abc import abstractmethod
from threading import Lock
from typing import Any, Self

from streamevals.accumulators.accumulator import Accumulator, Result
from streamevals.accumulators.buffer import BatchBuffer, RowBuffer
from streamevals.accumulators.plan import Plan
from streamevals.accumulators.summary import Part, Statistics, Summary
from streamevals.inputs.arrays import Columns
from streamevals.report.report import Report

_PARTS_AT_REST = 4
_FEW_VALUES = 3 * 16  # up to so many rows, adding rows one by one beats making arrays of them


class Plain(Accumulator[Result]):
    def __init__(self, plan: Plan) -> None:
        self._lock = Lock()
        self._blank_plan = self.plan = plan
        self._summary = Summary()
        self._buffer, self._batches = RowBuffer(plan), BatchBuffer()
        self._last_result: Result | None = None

    def update(self, y_true: Any, y_pred: Any, weight: Any = None) -> None:
        """Add one row, or a batch: lists, NumPy, pandas, polars, Arrow or torch."""
        if self._buffer.offer(y_true, y_pred, weight):
            return
        with self._lock:
            task, self._last_result = self.plan.task, None
            if self._batches.offer(task, y_true, y_pred, weight):
                return
            columns = Columns.of(y_true, y_pred, weight, task.columns)
            if columns.labels is y_true or not self._batches.offer(task, *columns):
                self._drain()
                self._add(columns)

    def _add(self, columns: Columns) -> None:
        plan, summary = self.plan, self._summary.copy()  # a later chunk may yet be refused
        for plan, batch in self.plan.read(columns):
            summary.add(plan, batch)
        if len(summary.parts) > _PARTS_AT_REST:
            summary.merge_parts(plan)
        self._become(plan, summary)

    def _become(self, plan: Plan, summary: Summary) -> None:
        self._summary = summary
        if plan is not self.plan:
            self.plan = plan
            self._buffer.follow(plan)

    def _drain(self) -> None:
        if self._buffer.values:
            self._last_result = None
            self._add(self._buffer.take())
        if self._batches.rows:
            self._add(self._batches.columns())
            self._batches = BatchBuffer()

    def _statistics(self) -> Part:
        """Up to date. Needs the lock."""
        values, summary, self._last_result = self._buffer.values, self._summary, None
        if len(summary.parts) == 1 and not summary.pending and not self._batches.rows:
            part, steps = summary.parts[0], self.plan.row_steps
            while values and steps and len(values) <= _FEW_VALUES and values[2] is None:
                before, part = part, {}
                for name, step in steps:
                    part[name] = step(before[name], values[0], values[1])
                summary.parts[0] = part
                summary.n += 1
                del values[:3]
            if not values:
                return part
        self._drain()
        return self._summary.settled(self.plan)

    def result(self) -> Result:
        # In this order no lock is needed: whoever empties the buffer drops the last result first.
        if self._buffer.values or (result := self._last_result) is None:
            with self._lock:
                statistics = self._statistics()
                result = self._last_result = self.present(self.plan, statistics, self._summary.n)
        return result

    @abstractmethod
    def present(self, plan: Plan, statistics: Part, n: int) -> Result:
        """What `result` returns for these statistics."""

    def report(self) -> Report:
        with self._lock:
            statistics = self._statistics()
            return Report(self.plan.metrics, Statistics(self.plan, [statistics]), self._summary.n)

    @property
    def n(self) -> int:
        with self._lock:
            return self._summary.n + len(self._buffer) + self._batches.rows

    def holding(self, plan: Plan, summary: Summary) -> Self:
        """An accumulator like this one, with those rows in place of its own."""
        twin = object.__new__(type(self))
        Plain.__init__(twin, self._blank_plan)
        twin._become(plan, summary)
        return twin

    def blank(self) -> Self:
        return self.holding(self._blank_plan, Summary())

    def copy(self) -> Self:
        with self._lock:
            self._drain()
            return self.holding(self.plan, self._summary.copy())

    def reset(self) -> None:
        with self._lock:
            self._buffer, self._batches = RowBuffer(self._blank_plan), BatchBuffer()
            self._last_result = None
            self._become(self._blank_plan, Summary())

    def _absorb(self, other: Self) -> None:
        with self._lock:
            plan = self.plan.merge(other.plan)
            self._drain()
            self._summary.absorb(plan, other._summary, plan.room)
            self._become(plan, self._summary)
            self._last_result = None

    def to_state(self) -> dict[str, Any]:
        with self._lock:
            self._drain()
            return self.plan.to_state() | self._summary.to_state(self.plan)

    @classmethod
    def from_plan_state(cls, state: dict[str, Any]) -> tuple[Self, Plan]:
        """A blank accumulator of the saved options, and its plan with what had been learned."""
        blank = cls(**state["options"])
        return blank, blank.plan.knowing(blank.plan.task.restore(state["learned"]))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        accumulator, plan = cls.from_plan_state(state)
        accumulator._become(plan, Summary.restore(plan, state))
        return accumulator

    def __repr__(self) -> str:
        options = [f"{k}={v!r}" for k, v in self.plan.options.items() if v is not None]
        return f"<{' '.join([self.kind, *options])}: {self.n:,} rows>"
