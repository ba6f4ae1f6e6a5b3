"""Reports that outlive a snapshot, so that only the groups that gained rows are worked out anew."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import is_
from typing import Any

from streamevals.inputs.durations import Duration
from streamevals.report.report import Report
from streamevals.report.reports import Reports

_FEW = 32  # groups, which are pooled in one go
_PANES_A_BLOCK = 12


class _Settled(Report):
    """Its figures for JSON are worked out once."""

    _plain: dict[bool, dict[str, Any]] | None = None

    def to_dict(self, *, tables: bool = True) -> dict[str, Any]:
        self._plain = self._plain or {}
        if tables not in self._plain:
            self._plain[tables] = super().to_dict(tables=tables)
        return self._plain[tables]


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
                known = _Settled(
                    report.metrics, report.statistics, report.n, report.key, report.start
                )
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
        """In blocks of panes, of which new rows change only the last few."""
        starts = dict.fromkeys(report.start for report in self)
        width = _PANES_A_BLOCK * Duration.parse(self.every or "1s", "every").seconds
        block_of = {start: start and start.timestamp() // width for start in starts}
        reports = []
        for values, panes in self._split(lambda report: tuple(report.key.values())).items():
            blocks = [
                self.memory.pooled((block[0].start, "block", values), block, {}, None)
                for block in panes._split(lambda report: block_of[report.start]).values()
            ]
            members = replace(self, reports=blocks)
            reports.append(self.memory.pooled((None, "slice", values), members, panes[0].key, None))
        return replace(self, every=None, reports=reports)

    def _split(self, key: Callable[[Report], Any]) -> dict[Any, "_Remembered"]:
        parts = defaultdict(list)
        for report in self:
            parts[key(report)].append(report)
        return {name: replace(self, reports=reports) for name, reports in parts.items()}
