"""Any accumulator, over exactly the last rows."""

from collections import deque
from dataclasses import dataclass
from threading import Lock
from typing import Any, Self

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator, Result
from streamevals.accumulators.buffer import RowBuffer
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.panes import Key
from streamevals.accumulators.plain import Plain
from streamevals.accumulators.plan import Plan, unlike
from streamevals.accumulators.saving import restore
from streamevals.accumulators.summary import Statistics, Summary
from streamevals.errors import InputError
from streamevals.inputs.arrays import Columns
from streamevals.inputs.categories import as_coded
from streamevals.inputs.slices import as_slice_columns
from streamevals.report.report import Report
from streamevals.report.reports import Reports
from streamevals.tasks.batch import Batch, concatenated, joined

SIZES = range(1, 50_000_001)
_BLOCK_ROWS = 2**14


@dataclass(slots=True)
class _Block:
    """Rows and their statistics, so that a read summarizes only the two ends of a long window."""

    rows: Batch
    summarized: Statistics | None = None

    def statistics(self, plan: Plan) -> Statistics:
        if self.summarized is None:
            self.summarized = Statistics(plan, (), [self.rows])
        return self.summarized


class Rolling(Accumulator[Result], saved=True):
    """The metrics of an empty `accumulator` over the last `size` rows.

    It keeps those rows and never subtracts, so one that has left leaves no trace. Merging appends
    the other's rows as the later ones.

    >>> from streamevals import R2
    >>> recent = Rolling(R2(), size=3)
    >>> recent.update([1e18, 1, 2, 3], [0, 1, 2, 3])
    >>> recent.result()
    1.0
    """

    def __init__(self, accumulator: Accumulator[Result], size: int) -> None:
        template = options.template(accumulator, "Rolling")
        if not isinstance(template, Plain | Grouped):
            raise InputError("This accumulator is rolling already. Wrap the one inside it.")
        self._template, self._is_plain = template, isinstance(template, Plain)
        self.by, self.timeline = template.by, template.timeline
        self.size = options.whole_number(size, "size", SIZES)
        self._lock = Lock()
        self.reset()

    def reset(self) -> None:
        with self._lock:
            self.plan = self._template.plan
            self._buffer = RowBuffer(self.plan)
            self._blocks: deque[_Block] = deque()
            self._keys: deque[Key] = deque(maxlen=self.size)  # of each row, around a Grouped
            self._rows = 0
            self._last_result: Result | None = None

    def update(
        self, y_true: Any, y_pred: Any, weight: Any = None, *, by: Any = None, time: Any = None
    ) -> None:
        """Add one row or a batch, oldest first. `by` and `time` are for a Grouped inside."""
        if by is None and self._is_plain and self._buffer.offer(y_true, y_pred, weight):
            return
        inner = self._template
        columns = Columns.of(y_true, y_pred, weight, self.plan.task.columns)
        keys = []
        if isinstance(inner, Grouped):
            keys = inner.keys_of(by, time, len(columns.labels))[-self.size :].tolist()
        else:
            as_slice_columns((), by, 0)  # refuses slices, which would be ignored
        with self._lock:
            self._drain()
            self._append(*self.plan.read_all(columns))
            self._keys += keys

    def _drain(self) -> None:
        if self._buffer.values:
            self._append(*self.plan.read_all(self._buffer.take()))

    def _append(self, plan: Plan, batches: list[Batch]) -> None:
        if plan is not self.plan:
            self.plan = plan
            self._buffer.follow(plan)
        self._last_result = None
        blocks = self._blocks
        for batch in batches:
            for start in range(max(len(batch) - self.size, 0), len(batch), _BLOCK_ROWS):
                is_small = not start and len(batch) <= _BLOCK_ROWS
                rows = batch if is_small else batch[start : start + _BLOCK_ROWS]
                self._rows += len(rows)
                last = blocks[-1].rows if blocks else None
                if last and last.classes == rows.classes and len(last) + len(rows) <= _BLOCK_ROWS:
                    blocks[-1] = _Block(concatenated([last, rows]))
                else:
                    blocks.append(_Block(rows.copy()))
                self._trim()

    def _trim(self) -> None:
        while (excess := self._rows - self.size) > 0:
            rows = self._blocks.popleft().rows
            self._rows -= min(excess, len(rows))
            if excess < len(rows):
                self._blocks.appendleft(_Block(rows[excess:]))

    def window(self) -> Any:
        """An accumulator of the wrapped kind with the rows now in the window."""
        with self._lock:
            self._drain()
            return self._window()

    def _window(self) -> Any:
        if isinstance(self._template, Grouped):
            keys = as_coded(np.fromiter(self._keys, object), "by")
            return self._template.holding(self.plan, [block.rows for block in self._blocks], keys)
        parts = [block.statistics(self.plan) for block in self._blocks]
        return self._template.holding(self.plan, Summary(self._rows, parts))

    def report(self) -> Report | Reports:
        report: Report | Reports = self.window().report()
        return report

    def result(self) -> Result:
        with self._lock:
            self._drain()
            if self._last_result is None:
                self._last_result = self._present()
            return self._last_result

    def _present(self) -> Any:
        if isinstance(self._template, Grouped):
            return self._window().result()
        if len(self._blocks) == 1:
            statistics = Statistics(self.plan, (), [self._blocks[0].rows])
        else:
            statistics = Statistics(self.plan, [b.statistics(self.plan) for b in self._blocks])
        return self._template.present(self.plan, statistics, self._rows)

    @property
    def n(self) -> int:
        with self._lock:
            return min(self._rows + len(self._buffer), self.size)

    def blank(self) -> Self:
        return type(self)(self._template, self.size)  # type: ignore[arg-type]

    def copy(self) -> Self:
        twin = self.blank()
        with self._lock:
            self._drain()
            twin._append(self.plan, [])
            twin._blocks, twin._keys, twin._rows = (
                self._blocks.copy(),
                self._keys.copy(),
                self._rows,
            )
        return twin

    def _absorb(self, other: Self) -> None:
        if other.size != self.size:
            raise unlike("size", self.size, other.size)
        self._template.blank().merge(other._template)  # type: ignore[arg-type]
        if other.by != self.by:
            raise unlike("by", self.by, other.by)
        with self._lock:
            self._drain()
            self._append(self.plan.merge(other.plan), [block.rows for block in other._blocks])
            self._keys += other._keys

    def to_state(self) -> dict[str, Any]:
        with self._lock:
            self._drain()
            return {
                "kind": self.kind,
                "of": self._template.to_state(),
                "size": self.size,
                "learned": self.plan.task.to_state(),
                "batches": [rows.to_state() for rows in joined([b.rows for b in self._blocks])],
                "keys": list(self._keys),
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        rolling = cls(restore(state["of"]), state["size"])
        task = rolling.plan.task.restore(state["learned"])
        batches = [task.restore_batch(Batch.restore(saved)) for saved in state["batches"]]
        rolling._append(rolling.plan.knowing(task), batches)
        if isinstance(rolling._template, Grouped):
            rolling._keys += map(rolling._template.restore_key, state["keys"])
            if len(rolling._keys) != rolling._rows:
                raise ValueError("its rows and their groups differ in number")
        return rolling

    def __repr__(self) -> str:
        return f"<Rolling {self._template.kind} size={self.size}: {self.n:,} rows>"
