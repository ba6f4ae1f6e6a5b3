"""When each slice had rows, which a window or a roll-up of its groups no longer shows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from streamevals.columns import Array
from streamevals.groups.keys import NO_PANE, GroupKeys
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import Slice


@dataclass(frozen=True)
class History:
    keys: GroupKeys  # of the groups as they are kept, in the window or not
    n: Array  # their labelled rows
    every: Duration
    window: range | None  # of panes

    def with_columns(self, count: int) -> "History":
        return replace(self, keys=self.keys.with_columns(range(count)))

    @property
    def span(self) -> tuple[datetime | None, datetime] | None:
        """What was read, the end not included. The remainder has no start."""
        if self.window:
            return self.every.start(self.window.start), self.every.start(self.window.stop)
        if (newest := self.keys.newest) is None:
            return None
        oldest = int(self.keys.panes.min())
        return None if oldest == NO_PANE else self.every.start(oldest), self.every.start(newest + 1)

    def last_seen(self, now: float, *, is_labelled: bool) -> dict[Slice, datetime]:
        """The end of each slice's newest pane. Panes of the future do not count."""
        panes = self.keys.panes
        counts = (panes != NO_PANE) & (panes <= self.every.pane(now))
        if is_labelled:
            counts &= self.n > 0
        newest = dict(_listed(self.keys[counts.nonzero()[0][panes[counts].argsort()]]))
        return {values: self.every.start(pane + 1) for values, pane in newest.items()}

    def slices_with(self, rows: int) -> set[Slice]:
        """That have had so many labelled rows, in the window or not; with no labels, all."""
        totals = Counter[Slice]()
        for (values, _), n in zip(_listed(self.keys), self.n.tolist(), strict=True):
            totals[values] += n
        least = rows if self.n.any() else 0
        return {values for values, total in totals.items() if total >= least}

    def silences(self, width: Duration | None) -> list[tuple[Slice, datetime | None]]:
        """The slices with no row in the window, or each run of panes that wide that lacks one.

        A run is given by its first pane. The panes before a slice's first row do not lack it.
        """
        keys, window = self.keys, self.window
        if (newest := keys.newest) is None:
            return []
        window = window or range(int(keys.panes[keys.panes != NO_PANE].min()), newest + 1)
        if width is None:
            is_inside = keys.panes >= (window.start if self.window else NO_PANE)
            present = {values for values, _ in _listed(keys[is_inside])}
            known = dict(_listed(keys[~is_inside]))
            return [(values, None) for values in known if values not in present]

        def widened(panes: Array) -> Array:
            return width.panes(self.every.starts(panes))

        first, last = widened(np.array([window.start, window.stop - 1])).tolist()
        seen = dict.fromkeys(_listed(keys.with_panes(widened)))
        following = dict.fromkeys((values, max(pane + 1, first)) for values, pane in seen)
        return [
            (values, width.start(pane))
            for values, pane in following
            if pane <= last and (values, pane) not in seen
        ]


def _listed(keys: GroupKeys) -> Iterator[tuple[Slice, int]]:
    columns = [column.tolist() for column in keys.slices]
    slices = zip(*columns, strict=True) if columns else [()] * len(keys)
    return zip(slices, keys.panes.tolist(), strict=True)
