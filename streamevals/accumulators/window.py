"""The contents of a Rolling: exactly its last rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.contents import Contents
from streamevals.groups.keys import GroupKeys
from streamevals.metrics.declaration import Statistics
from streamevals.statistics import Statistic
from streamevals.statistics.grouping import Whole
from streamevals.tasks.batch import Batch, concatenated

_STRETCH_ROWS = 2**14


@dataclass(slots=True)
class Stretch:
    """Some rows and their statistics, so that a read summarizes only the ends of a long window."""

    rows: Batch
    keys: GroupKeys | None  # of each row, around a Grouped
    _statistics: dict[str, Statistic] = field(default_factory=dict)

    def __getitem__(self, which: slice) -> "Stretch":
        return Stretch(self.rows[which], None if self.keys is None else self.keys[which])

    def statistic(self, name: str, config: MetricConfig) -> Statistic:
        if name not in self._statistics:
            rows = self.rows.drop_zero_weights()
            self._statistics[name] = config.recipes[name].summarize(rows, Whole(len(rows)))
        return self._statistics[name]


def _copied(stretches: Sequence[Stretch]) -> Stretch:
    keys = [stretch.keys.compact() for stretch in stretches if stretch.keys is not None]
    rows = concatenated([stretch.rows for stretch in stretches])
    return Stretch(rows, GroupKeys.concat(keys) if keys else None)


@dataclass(slots=True)
class RollingContents(Contents):
    config: MetricConfig
    size: int
    stretches: tuple[Stretch, ...] = ()  # oldest first
    n: int = 0
    dropped: int = 0

    @property
    def taken(self) -> int:
        return self.n + self.dropped

    def with_rows(
        self, config: MetricConfig, batches: Sequence[Batch], keys: GroupKeys | None
    ) -> "RollingContents":
        stretches, start = [], 0
        for batch in batches:
            stretches.append(
                Stretch(batch, None if keys is None else keys[start : start + len(batch)])
            )
            start += len(batch)
        return self.with_stretches(config, stretches)

    def with_stretches(self, config: MetricConfig, new: Sequence[Stretch]) -> "RollingContents":
        rows = self.n + sum(len(stretch.rows) for stretch in new)
        excess = max(rows - self.size, 0)
        kept = _without_first(self.stretches, excess)
        for stretch in _without_first(new, max(excess - self.n, 0)):
            for start in range(0, len(stretch.rows), _STRETCH_ROWS):
                parts = [stretch[start : start + _STRETCH_ROWS]]
                last, own = kept[-1].rows if kept else None, parts[0].rows
                if last and last.classes == own.classes and len(last) + len(own) <= _STRETCH_ROWS:
                    parts.insert(0, kept.pop())
                kept.append(_copied(parts))
        return RollingContents(config, self.size, tuple(kept), rows - excess, self.dropped + excess)

    @property
    def keys(self) -> list[GroupKeys]:
        return [stretch.keys for stretch in self.stretches if stretch.keys is not None]


def _without_first(stretches: Sequence[Stretch], rows: int) -> list[Stretch]:
    for index, stretch in enumerate(stretches):
        if rows < len(stretch.rows):
            return [stretch[rows:] if rows else stretch, *stretches[index + 1 :]]
        rows -= len(stretch.rows)
    return []


class RollingStatistics(Statistics):
    """Of all the window's rows as one group. Each is made when it is first asked for."""

    __slots__ = ("_window",)

    def __init__(self, window: RollingContents) -> None:
        super().__init__(window.config.constants)
        self._window = window

    def __missing__(self, name: str) -> Any:
        config = self._window.config
        if name not in config.recipes:
            return super().__missing__(name)
        with np.errstate(all="ignore"):
            parts = [stretch.statistic(name, config) for stretch in self._window.stretches]
            first, *others = parts or [config.blank.statistics[name]]
            self[name] = whole = first.merge(*others)
        return whole

    def names(self) -> list[str]:
        return [*self._window.config.constants, *self._window.config.recipes]

    def __contains__(self, name: object) -> bool:
        return name in self.names()
