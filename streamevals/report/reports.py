"""The reports of many groups."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, overload

from streamevals.errors import InputError, suggest
from streamevals.metrics import METRICS
from streamevals.report import layout
from streamevals.report.report import Report
from streamevals.report.table import Printable, Table, slice_text, timestamp
from streamevals.state.files import FilePath

ROWS_SHOWN = 50
_HEADLINE_METRICS = 4


@dataclass(frozen=True, repr=False)
class Reports(Printable, Sequence[Report]):
    """A Report for each group, in order of time and then of slice."""

    reports: Sequence[Report]
    blank: Report  # of no rows
    by: tuple[str, ...]
    every: str | None
    span: tuple[datetime, datetime] | None = None  # what `last` covers, the end not included
    sorted_by: str | None = None
    kept_from: datetime | None = None  # earlier rows are in the remainder, whose start is None

    @overload
    def __getitem__(self, index: int) -> Report: ...
    @overload
    def __getitem__(self, index: slice) -> "Reports": ...
    def __getitem__(self, index: int | slice) -> "Report | Reports":
        if isinstance(index, slice):
            return replace(self, reports=self.reports[index])
        return self.reports[index]

    def __iter__(self) -> Iterator[Report]:
        for report in self.reports:
            yield report
            report.release()  # or a pass over many groups would end up holding all their arrays

    def __len__(self) -> int:
        return len(self.reports)

    @property
    def metrics(self) -> list[str]:
        return list(self.blank)

    def total(self) -> Report:
        """All these groups together."""
        return self._pooled(self.reports, {}, None)

    def over_time(self) -> "Reports":
        """Each pane, its slices together."""
        panes = self._gathered(lambda report: report.start)
        return replace(self, by=(), reports=[self._pooled(p, {}, p[0].start) for p in panes])

    def by_slice(self) -> "Reports":
        """Each slice, its panes together."""
        slices = self._gathered(lambda report: tuple(report.key.values()))
        return replace(
            self,
            every=None,
            kept_from=None,
            reports=[self._pooled(s, s[0].key, None) for s in slices],
        )

    def _gathered(self, key: Callable[[Report], object]) -> list[list[Report]]:
        gathered = defaultdict(list)
        for report in self:
            gathered[key(report)].append(report)
        return list(gathered.values())

    def _pooled(self, reports: Sequence[Report], key: Any, start: datetime | None) -> Report:
        empty: Any = self.blank.statistics
        statistics = empty.merge(*(report.statistics for report in reports))
        return Report(self.blank.metrics, statistics, sum(r.n for r in reports), key, start)

    def worst_first(self, metric: str) -> "Reports":
        """Sorted by a metric in its own direction, or by "n", the largest first. Undefined last."""
        if metric != "n" and metric not in self.metrics:
            raise InputError(f"Cannot sort by {metric!r}. {suggest(metric, ['n', *self.metrics])}")

        def badness(report: Report) -> float:
            if metric == "n":
                return report.n
            value, better = report[metric], METRICS[metric].better
            if math.isnan(value):
                return -math.inf
            return {"higher": -value, "lower": value, None: abs(value)}[better]

        order = sorted(range(len(self)), key=list(map(badness, self)).__getitem__, reverse=True)
        return replace(self, reports=[self.reports[place] for place in order], sorted_by=metric)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each group: its start, slice values, n and metrics."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame needs pandas: pip install pandas") from error
        columns: dict[str, Any] = {}
        if self.every:
            columns["start"] = pandas.to_datetime([report.start for report in self], utc=True)
        for name, heading in zip(self.by, self.slice_headings(), strict=True):
            columns[heading] = [report.key[name] for report in self]
        columns["n"] = [report.n for report in self]
        rows = [list(report.values()) for report in self]
        values = pandas.DataFrame(rows, columns=self.metrics, dtype=float)
        return pandas.concat([pandas.DataFrame(columns), values], axis=1)

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        from streamevals.report.overview import Overview, RowCounts

        total = self.total()
        return Overview(total, self, RowCounts(total.n, total.n)).to_html(path)

    def slice_headings(self) -> list[str]:
        """The slice columns' names, marked where one is also "start", "n" or a metric's name."""
        taken = {"scope", "start", "n", *self.metrics}
        return [f"by_{name}" if name in taken else name for name in self.by]

    def blocks(
        self,
        metrics: Sequence[str] | None = None,
        limit: int | None = ROWS_SHOWN,
        extra: Callable[[Report], dict[str, str]] = lambda _: {},
    ) -> list[str | Table]:
        window = [f"From {' until '.join(map(timestamp, self.span))}."] if self.span else []
        if not self:
            return [*window, "No groups."]
        if metrics is None:
            metrics = layout.headline(self[0], _HEADLINE_METRICS)
            if self.sorted_by and self.sorted_by not in ("n", *metrics):
                metrics = [self.sorted_by, *metrics[:-1]]
        newest_matter = bool(self.every) and not self.sorted_by
        shown = self if not limit else self[-limit:] if newest_matter else self[:limit]
        names = ["start (UTC)"] * bool(self.every) + list(self.by)
        rows = [
            [
                *self._names(report),
                f"{report.n:,}",
                *extra(report).values(),
                *(layout.value_text(name, report[name]) for name in metrics),
            ]
            for report in shown
        ]
        table = Table([*names, "n", *extra(self[0]), *metrics], rows, len(names))
        notes = []
        if self.kept_from and any(report.start is None for report in shown.reports):
            notes = [f"(earlier) holds every row before {timestamp(self.kept_from)}."]
        if len(shown) == len(self):
            return [*window, table, *notes]
        which = "worst" if self.sorted_by in self.metrics else "last" if newest_matter else "first"
        return [
            *window,
            table,
            *notes,
            f"These are the {which} {len(shown)} of {len(self):,} groups.",
        ]

    def _names(self, report: Report) -> list[str]:
        slices = list(map(slice_text, report.key.values()))
        return [start_text(report.start, self.every), *slices] if self.every else slices


def start_text(start: datetime | None, every: str) -> str:
    """A pane's start, as precise as its width calls for."""
    if start is None:
        return "(earlier)"
    length = {"o": 7, "w": 10, "d": 10, "s": 19}.get(every[-1], 16)
    return start.isoformat(" ")[:length]
