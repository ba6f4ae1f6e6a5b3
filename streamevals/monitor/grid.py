"""A monitor's groups by pane and by slice, with their rows."""

from typing import cast

import numpy as np

from streamevals.columns import Array
from streamevals.formatting import timestamp
from streamevals.groups.keys import NO_PANE
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import Slice, zipped
from streamevals.results.reports import Reports


class Grid:
    """Each array has an entry for each of the `groups`, which are in order of time.

    The remainders are left out.
    """

    def __init__(self, groups: Reports) -> None:
        keys, self.every = groups.group_keys.compact(), cast(Duration, groups.width)
        slices, is_timed = zipped(keys.slices, len(keys)), keys.panes != NO_PANE
        self.groups = groups[is_timed]
        self.slices: list[Slice] = list(slices.values) if len(keys) else []
        self.panes: Array = keys.panes[is_timed]
        self.slice_ids: Array = slices.codes[is_timed].astype(np.intp)  # indexes into `slices`
        self.has_past = np.bincount(slices.codes[~is_timed], minlength=len(self.slices)) > 0
        self.labelled: Array = self.groups.rows
        (predictions,) = self.groups.columns(["predictions"], "values").values()
        self.is_uncounted: Array = np.isnan(predictions)  # in an older state, that let rows go
        self.predictions: Array = np.where(self.is_uncounted, self.labelled, predictions)
        self.labels_expected: Array = np.where(self.is_uncounted, np.inf, predictions)

    @property
    def newest(self) -> int | None:
        return int(self.panes[-1]) if len(self.panes) else None

    def in_panes(self, first: int, last: int) -> Array:
        """The groups of these panes and of those between."""
        return np.arange(self.panes.searchsorted(first), self.panes.searchsorted(last, "right"))

    def where(self, values: Slice) -> dict[str, str | None]:
        return dict(zip(self.groups.by, values, strict=False))

    def seconds(self, first: int, last: int) -> tuple[float, float]:
        return self.every.start(first).timestamp(), self.every.start(last + 1).timestamp()

    def span(self, first: int, last: int) -> str:
        start, end = (timestamp(self.every.start(pane)) for pane in (first, last + 1))
        return f"from {start} to {end}"
