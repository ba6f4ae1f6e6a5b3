"""Reports that outlive a snapshot, so that only the groups that gained rows are worked out anew."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import groupby
from operator import is_
from typing import Any, cast

from streamevals.inputs.durations import Duration
from streamevals.metrics.declaration import Interval
from streamevals.report.report import Report
from streamevals.report.reports import Reports

_FEW = 32  # groups, which are pooled in one go
_PANES_A_BLOCK = 12


class _Settled(Report):
    """Its figures are worked out once, and the arrays that they took are let go."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.metrics, report.statistics, report.n, report.key, report.start)
        self._known: dict[str | bool, Any] = {}

    def interval(self, name: str) -> Interval | None:
        return cast(Interval | None, self._once(name, partial(super().interval, name)))

    def to_dict(self, *, tables: bool = True) -> dict[str, Any]:
        return dict(self._once(tables, partial(super().to_dict, tables=tables)))

    def _once(self, what: str | bool, work: Callable[[], Any]) -> Any:
        if what not in self._known:
            self._known[what] = work()
            self.release()
        return self._known[what]


class Memory:
    """For one accumulator, which only gains rows: a group with the same count is unchanged."""

    def __init__(self) -> None:
        self._groups: dict[Any, Report] = {}
        self._pools: dict[Any, tuple[Sequence[Report], Report]] = {}  # by (pane, what of)

    def recall(self, groups: Reports) -> Reports:
        before, now = self._groups, {}
        for report in groups:
            known = before.get(key := (report.start, *report.key.values()))
            if known is None or known.n != report.n:
                known = _Settled(report)
            now[key] = known
        starts = {None, *(key[0] for key in now)}
        self._groups = now
        self._pools = {name: pool for name, pool in list(self._pools.items()) if name[0] in starts}
        return _Remembered(list(now.values()), groups.blank, groups.by, groups.every, memory=self)

    def pooled(self, name: Any, members: Reports, key: Any, start: datetime | None) -> Report:
        before, report = self._pools.get(name, ((), None))
        if report is None or len(before) != len(members) or not all(map(is_, before, members)):
            total = Reports.total(members)
            report = Report(total.metrics, total.statistics, total.n, key, start)
            self._pools[name] = members.reports, report
        return report


@dataclass(frozen=True, repr=False)
class _Remembered(Reports):
    memory: Memory = field(default_factory=Memory)

    def total(self) -> Report:
        if len(self) <= _FEW:
            return super().total()
        if self[0].start == self[-1].start:
            return self.memory.pooled((self[0].start, "total"), self, {}, None)
        return self.memory.pooled((None, "total"), self.by_slice(), {}, None)

    def over_time(self) -> Reports:
        panes = self._split(lambda report: report.start)
        reports = [self.memory.pooled((at, "pane"), pane, {}, at) for at, pane in panes.items()]
        return replace(self, by=(), reports=reports)

    def by_slice(self) -> Reports:
        """As a tree, since most new rows are in the newest pane, and late ones in a few others."""
        width = _PANES_A_BLOCK * Duration.parse(self.every or "1s", "every").seconds
        block_of = {at: at and at.timestamp() // width for at in {r.start for r in self}}

        def pooled(name: Any, members: Sequence[Report], key: Any) -> Report:
            name = *name, *key.values()
            return self.memory.pooled(name, replace(self, reports=members), key, None)

        reports = []
        for *older, last in self._split(lambda report: tuple(report.key.values())).values():
            blocks = [list(run) for _, run in groupby(older, lambda r: block_of[r.start])]
            pools = [pooled((block[0].start, "block"), block, last.key) for block in blocks]
            both = [pooled((None, "older"), pools, last.key), last]
            reports.append(pooled((None, "slice"), both, last.key))
        return replace(self, every=None, reports=reports)

    def _split(self, key: Callable[[Report], Any]) -> dict[Any, "_Remembered"]:
        parts = defaultdict(list)
        for report in self:
            parts[key(report)].append(report)
        return {name: replace(self, reports=reports) for name, reports in parts.items()}
