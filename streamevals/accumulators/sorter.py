"""Rows of many groups wait together, so that each group is handed many of them at a time."""

from collections import defaultdict
from itertools import count, pairwise

import numpy as np

from streamevals.accumulators.panes import Key, Panes
from streamevals.accumulators.plan import Plan
from streamevals.columns import Array, Coded
from streamevals.tasks.batch import Batch, joined

_ROWS_A_GROUP = 256
_MOST_CHUNKS = 8
_MOST_BATCHES = 1024


class Sorter:
    def __init__(self, panes: Panes) -> None:
        self.panes = panes
        self._clear()

    def _clear(self) -> None:
        self.rows = 0
        self.slots: dict[Key, int] = defaultdict(count().__next__)
        self._batches: list[Batch] = []
        self._row_slots: list[Array] = []

    def add(self, plan: Plan, batches: list[Batch], keys: Coded) -> None:
        """`keys` runs through the rows of all the batches."""
        start, slots = 0, None
        for batch in batches:
            if self._batches and batch.classes != self._batches[-1].classes:
                self.deliver(plan)
            if slots is None or not self._batches:
                slots = np.fromiter(map(self.slots.__getitem__, keys.values), np.uint32)
            self._row_slots.append(slots.take(keys.codes[start : start + len(batch)]))
            self._batches.append(batch.copy())
            self.rows += len(batch)
            start += len(batch)
            chunk = plan.chunk_rows
            enough = min(max(_ROWS_A_GROUP * len(self.slots), chunk), _MOST_CHUNKS * chunk)
            if self.rows >= enough or len(self._batches) >= _MOST_BATCHES:
                self.deliver(plan)

    def deliver(self, plan: Plan) -> None:
        if not self._batches:
            return
        (batch,), slots = joined(self._batches), np.concatenate(self._row_slots)
        if len(self.slots) > 1:
            # NumPy sorts 8 and 16 bits by radix.
            narrow = slots.astype(np.min_scalar_type(len(self.slots)))
            batch = batch.take(narrow.argsort(kind="stable"))
        ends = [0, *np.bincount(slots, minlength=len(self.slots)).cumsum().tolist()]
        keys = list(self.slots)
        self._clear()
        self.panes.advance(plan, keys)
        for key, (start, stop) in zip(keys, pairwise(ends), strict=True):
            if stop > start:
                group = self.panes.group(key)
                group.add(plan, batch[start:stop], plan.group_room)
                group.merge_parts(plan)
