"""The rows of one accumulator or group: statistics, and small batches not yet summarized."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamevals.accumulators.plan import Plan
from streamevals.tasks.batch import Batch, joined

Part = Mapping[str, Any]  # statistics by name
_MOST_PARTS = 16  # histograms merge faster many at a time
_MOST_BATCHES = 64


class Statistics(dict[str, Any]):
    """Statistics by name, each worked out when first asked for, from rows that never change."""

    def __init__(self, plan: Plan, parts: Sequence[Part], batches: Sequence[Batch] = ()) -> None:
        super().__init__(plan.constants)
        self._plan, self._parts, self._batches = plan, parts, batches
        self._summarizers: list[Any] | None = None

    def __missing__(self, name: str) -> Any:
        empty = self._plan.empty[name]
        pieces = [part[name] for part in self._parts] if self._parts else []
        if self._batches:
            pieces += self._summarize(name, pieces[-1] if pieces else empty)
        first, *others = pieces or [empty]
        # A histogram caches what is read from it, so a stored one is handed out as a copy.
        is_own = self._batches and not others
        self[name] = whole = first if is_own else first.merge(*others)
        return whole

    def release(self) -> None:
        self._summarizers = None
        for name in self._plan.empty:
            self.pop(name, None)

    @np.errstate(all="ignore")  # a formula reports what overflowed
    def _summarize(self, name: str, so_far: Any) -> list[Any]:
        summarizers = self._summarizers
        if summarizers is None:
            batches = [batch.weighty() for batch in joined(self._batches)]
            summarizers = [self._plan.task.summarizer(batch) for batch in batches if len(batch)]
            self._summarizers = summarizers
        return [getattr(rows, name)(so_far) for rows in summarizers]

    def __contains__(self, name: object) -> bool:
        return name in self._plan.empty or name in self._plan.constants

    def merge(self, *others: "Statistics") -> "Statistics":
        total = Summary()
        for statistics in (self, *others):
            total.absorb(self._plan, Summary(0, statistics._parts, statistics._batches))
        return total.snapshot(self._plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return Statistics, (self._plan, [self.complete()])

    def complete(self) -> dict[str, Any]:
        return {name: self[name] for name in self._plan.empty}

    def part_after(self, earlier: Part) -> dict[str, Any]:
        """The batches' own statistics, no finer than a merge with `earlier` would leave them."""
        part = {}
        for name, empty in self._plan.empty.items():
            first, *others = self._summarize(name, earlier[name]) or [empty]
            part[name] = first.merge(*others) if others else first
        return part


class Summary:
    """Parts and batches never change once stored, so summaries may share them."""

    __slots__ = ("n", "parts", "pending", "pending_rows")

    def __init__(
        self, n: int = 0, parts: Sequence[Part] = (), pending: Sequence[Batch] = ()
    ) -> None:
        self.n, self.parts, self.pending = n, list(parts), list(pending)
        self.pending_rows = sum(map(len, pending))

    def add(self, plan: Plan, batch: Batch, room: int | None = None) -> None:
        """Count the rows; summarize them once `room` are pending. Keeps no hold on `batch`."""
        rows = len(batch.truth)
        is_full = self.pending_rows + rows >= (room or plan.room)
        self.pending.append(batch if is_full else batch.copy())
        self.n += rows
        self.pending_rows += rows
        if is_full:
            self._summarize_pending(plan)
        elif len(self.pending) % _MOST_BATCHES == 0:
            self.pending = joined(self.pending)

    def absorb(self, plan: Plan, other: "Summary", room: int | None = None) -> None:
        self.n += other.n
        self.parts += other.parts
        self.pending += other.pending
        self.pending_rows += other.pending_rows
        if self.pending_rows >= (room or plan.chunk_rows):
            self._summarize_pending(plan)
        elif len(self.parts) >= _MOST_PARTS:
            self.merge_parts(plan)

    def _summarize_pending(self, plan: Plan) -> None:
        earlier = self.parts[-1] if self.parts else plan.empty
        part = Statistics(plan, (), self.pending).part_after(earlier)
        self.parts, self.pending, self.pending_rows = [*self.parts, part], [], 0
        if len(self.parts) >= _MOST_PARTS:
            self.merge_parts(plan)

    def merge_parts(self, plan: Plan) -> None:
        if len(self.parts) > 1:
            self.parts = [Statistics(plan, self.parts).complete()]

    def settled(self, plan: Plan) -> Part:
        """The statistics of all the rows, which then replace the parts and batches."""
        if self.pending:
            self._summarize_pending(plan)
        self.merge_parts(plan)
        return self.parts[0] if self.parts else plan.empty

    def snapshot(self, plan: Plan) -> Statistics:
        return Statistics(plan, tuple(self.parts), tuple(self.pending))

    def copy(self) -> "Summary":
        twin = Summary(self.n, self.parts)
        twin.pending, twin.pending_rows = self.pending.copy(), self.pending_rows
        return twin

    def to_state(self, plan: Plan) -> dict[str, Any]:
        statistics = self.settled(plan)
        return {
            "n": self.n,
            "statistics": {name: statistics[name].to_state() for name in plan.empty},
        }

    @staticmethod
    def restore(plan: Plan, state: dict[str, Any]) -> "Summary":
        n, saved = state["n"], state["statistics"]
        if type(n) is not int or n < 0:
            raise ValueError("a count of rows is impossible")
        part = {name: empty.restore(saved[name]) for name, empty in plan.empty.items()}
        return Summary(n, [part] if n else [])
