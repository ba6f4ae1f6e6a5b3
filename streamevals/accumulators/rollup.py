"""Reading groups: which of them, and merged into what."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.timeline import Timeline
from streamevals.columns import Array
from streamevals.errors import InputError, suggest
from streamevals.groups.keys import Retention
from streamevals.groups.table import Table
from streamevals.inputs.categories import as_text
from streamevals.results.evaluation import Evaluation
from streamevals.results.report import Report
from streamevals.results.reports import Reports


class Rollup:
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
        self._columns = [columns.index(name) for name in self._by]
        self._where = [(columns.index(name), _texts(v)) for name, v in (where or {}).items()]
        self._timeline = timeline
        self._wide = None if every is None else timeline.wider(every)
        self._last = None if last is None else timeline.panes_in(last)

    def table(self, table: Table) -> Table:
        keys, wide = table.keys, self._wide
        is_chosen = np.ones(len(keys), bool)
        if self._last:
            is_chosen &= keys.panes > (keys.newest or 0) - self._last
        for column, allowed in self._where:
            slices = keys.slices[column]
            is_chosen &= np.array([value in allowed for value in slices.values], bool)[slices.codes]

        def widen(panes: Array) -> Array:
            return self._timeline.widened(panes, wide) if wide else panes

        keys = keys.with_columns(self._columns).with_panes(widen if wide else None)
        return table.rolled_up(keys, None if is_chosen.all() else is_chosen.nonzero()[0])

    def reports(
        self, table: Table, constants: Mapping[str, Any], blank: Report, retention: Retention | None
    ) -> Reports:
        newest, rolled = table.keys.newest, self.table(table)
        return Reports(
            Evaluation(rolled, constants, self._by),
            np.arange(len(rolled)),
            blank,
            self._by,
            self._wide,
            self._span(newest),
            kept_from=self._timeline.kept_from(newest, retention) if self._wide else None,
        )

    def _span(self, newest: int | None) -> tuple[datetime, datetime] | None:
        every = self._timeline.every
        if not (self._last and every) or newest is None:
            return None
        return every.start(newest + 1 - self._last), every.start(newest + 1)


def _texts(wanted: Any) -> set[str | None]:
    many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    return {as_text(value, "where") for value in (wanted if many else [wanted])}
