"""Any accumulator, over exactly the last rows."""

from collections import deque
from threading import Lock
from typing import Any, NamedTuple, Self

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
from streamevals.tasks.batch import Batch, joined

SIZES = range(1, 50_000_001)
_BLOCK_ROWS = 2**14


class _Block(NamedTuple):
    """Rows and their statistics, so that a read summarizes only the two ends of a long window."""

    rows: Batch
    statistics: Statistics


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
        self._template = template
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
        inner = self._template
        if by is None and inner.kind != "Grouped" and self._buffer.offer(y_true, y_pred, weight):
            return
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
        self._rows += sum(map(len, batches))
        excess, self._rows = max(self._rows - self.size, 0), min(self._rows, self.size)
        while blocks and excess:
            rows = blocks.popleft().rows
            if excess < len(rows):
                blocks.appendleft(self._block(rows[excess:]))
            excess = max(excess - len(rows), 0)
        for batch in batches:
            for start in range(excess, len(batch), _BLOCK_ROWS):
                pieces = [batch[start : start + _BLOCK_ROWS].copy()]
                if blocks and len(blocks[-1].rows) + len(pieces[0]) <= _BLOCK_ROWS:
                    pieces = joined([blocks.pop().rows, *pieces])
                blocks += map(self._block, pieces)
            excess = max(excess - len(batch), 0)

    def _block(self, rows: Batch) -> _Block:
        return _Block(rows, Statistics(self.plan, (), [rows]))

    def window(self) -> Any:
        """An accumulator of the wrapped kind with the rows now in the window."""
        with self._lock:
            self._drain()
            return self._window()

    def _window(self) -> Any:
        if isinstance(self._template, Grouped):
            keys = as_coded(np.fromiter(self._keys, object), "by")
            return self._template.holding(self.plan, [block.rows for block in self._blocks], keys)
        parts = [block.statistics for block in self._blocks]
        return self._template.holding(self.plan, Summary(self._rows, parts))

    def report(self) -> Report | Reports:
        report: Report | Reports = self.window().report()
        return report

    def result(self) -> Result:
        with self._lock:
            self._drain()
            result = self._last_result
            if result is None:
                if isinstance(self._template, Grouped):
                    result = self._window().result()
                else:
                    parts = Statistics(self.plan, [block.statistics for block in self._blocks])
                    result = self._template.present(self.plan, parts, self._rows)
                self._last_result = result
            return result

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
