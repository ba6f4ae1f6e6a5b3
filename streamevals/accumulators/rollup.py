"""Reading groups: which of them, and merged into what."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from streamevals.accumulators import options
from streamevals.accumulators.panes import Panes
from streamevals.accumulators.plan import Plan
from streamevals.accumulators.summary import Summary
from streamevals.accumulators.timeline import Timeline
from streamevals.errors import InputError, suggest
from streamevals.inputs.categories import as_text
from streamevals.inputs.slices import Slice
from streamevals.report.report import Report
from streamevals.report.reports import Reports


class Selection:
    def __init__(
        self,
        columns: tuple[str, ...],
        timeline: Timeline,
        by: str | Iterable[str] | None,
        every: Any,
        last: Any,
        where: Mapping[str, Any] | None,
    ) -> None:
        self._by = tuple(options.names(() if by is None else by, "by"))
        for name in (*self._by, *(where or ())):
            if name not in columns:
                raise InputError(f"The rows were not sliced by {name!r}. {suggest(name, columns)}")
        self._places = [columns.index(name) for name in self._by]
        self._where = [(columns.index(name), _texts(v)) for name, v in (where or {}).items()]
        self._narrow = timeline.every
        self._wide = None if every is None else timeline.wider(every)
        self._last = None if last is None else timeline.panes_in(last)

    def _merged(self, plan: Plan, panes: Panes) -> dict[tuple[datetime | None, Slice], Summary]:
        merged: dict[tuple[datetime | None, Slice], Summary] = defaultdict(Summary)
        for number, groups in panes:
            if self._last and (number is None or number <= (panes.newest or 0) - self._last):
                continue
            start = None
            if number is not None and self._narrow and self._wide:
                start = self._wide.start(self._wide.pane(self._narrow.start(number).timestamp()))
            for values, summary in groups.items():
                if all(values[place] in allowed for place, allowed in self._where):
                    if summary.parts:  # a large group, worth keeping summarized for the next read
                        summary.settled(plan)
                    key = start, tuple(map(values.__getitem__, self._places))
                    merged[key].absorb(plan, summary)
        return merged

    def total(self, plan: Plan, panes: Panes) -> Summary:
        total = self._merged(plan, panes).get((None, ()), Summary())
        total.merge_parts(plan)
        return total

    def reports(self, plan: Plan, panes: Panes) -> Reports:
        merged = self._merged(plan, panes)
        reports = []
        for start, values in sorted(merged, key=_reading_order):
            summary, key = merged[start, values], dict(zip(self._by, values, strict=True))
            reports.append(Report(plan.metrics, summary.snapshot(plan), summary.n, key, start))
        every = str(self._wide) if self._wide else None
        blank = Report(plan.metrics, Summary().snapshot(plan), 0)
        oldest = panes.oldest_kept
        kept_from = self._narrow.start(oldest) if every and self._narrow and oldest else None
        return Reports(reports, blank, self._by, every, self._span(panes), kept_from=kept_from)

    def _span(self, panes: Panes) -> tuple[datetime, datetime] | None:
        if not (self._last and self._narrow) or panes.newest is None:
            return None
        end = panes.newest + 1
        return self._narrow.start(end - self._last), self._narrow.start(end)


def _texts(wanted: Any) -> set[str | None]:
    many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    return {as_text(value, "where") for value in (wanted if many else [wanted])}


def _reading_order(key: tuple[datetime | None, Slice]) -> list[Any]:
    """The remainder first, then by time; whole numbers by size, then text, then the missing."""
    start, values = key
    order: list[Any] = [start is not None, start]
    for value in values:
        is_number = value is not None and value.isdecimal()
        order += (value is None, not is_number, len(value or "") * is_number, value)
    return order
