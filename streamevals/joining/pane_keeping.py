"""Keeping a pane out of the remainder for as long as many of its rows wait for their labels."""

import math
from collections.abc import Sequence

import numpy as np

from streamevals.accumulators.grouped import Grouped
from streamevals.columns import Array
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import MAX_GROUPS

MANY_WAITING = 0.25  # of a pane's rows; some never get a label, and must not hold it for good
_MOST_GROUPS_HELD = MAX_GROUPS // 2
_SHARE_OF_NEWS = 8  # the waiting rows are gone through once this part of all ids has changed


class PaneHolder:
    """Each method takes the groups of all predictions, and then those of the labelled rows."""

    def __init__(self, every: Duration, predictions: Grouped) -> None:
        contents = predictions.flushed()
        self._every, self._newest = every, contents.table.keys.newest
        self.held = contents.retention.held if contents.retention else None
        self._kept = contents.retention.panes if contents.retention else 0
        self._news = math.inf
        self._pinned: int | None = None
        self._is_release_owed = False  # since the pin has cut one short

    def pin(self, is_pinned: bool) -> None:
        """While it is, the panes that are held now stay, though their labels come."""
        self._pinned = self.held if is_pinned else None
        if self._is_release_owed and not is_pinned:
            self._news, self._is_release_owed = math.inf, False

    def before_adding(self, groups: Sequence[Grouped], earliest: float, latest: float) -> None:
        """Of predictions with times in this range."""
        first, last = self._every.pane(earliest), self._every.pane(latest)
        if self.held is None or first < self.held:
            self._hold(groups, first)
        self._newest = last if self._newest is None else max(last, self._newest)

    def is_due(self, changed: int, ids: int, waiting: int) -> bool:
        """Whether it is worth a `release`, now that so many more ids have changed."""
        self._news += changed
        if self.held is None or self._newest is None or self.held >= self._newest:
            return False
        return not waiting or self._news * _SHARE_OF_NEWS > ids

    def release(self, groups: Sequence[Grouped], waiting_times: Array) -> None:
        """From now on, `keep` counts back from the first pane with many waiting rows."""
        table, self._news = groups[0].flushed().table, 0
        panes, counts = np.unique(self._every.panes(waiting_times), return_counts=True)
        ends = (table.keys.panes.searchsorted(panes, side) for side in ("left", "right"))
        before, through = map(np.append(0, table.n.cumsum()).take, ends)
        is_held = (through > before) & (counts > MANY_WAITING * (through - before))
        if (newest := table.keys.newest) is not None:
            first = int(panes[is_held][0]) - self._kept + 1 if is_held.any() else newest
            if self._pinned is not None and self._pinned < first:
                first, self._is_release_owed = self._pinned, True
            self._hold(groups, max(first, int(table.keys.panes[-_MOST_GROUPS_HELD:][0])))

    def _hold(self, groups: Sequence[Grouped], pane: int) -> None:
        held = groups[0].hold(pane)
        groups[1].hold(held)
        self.held = held
