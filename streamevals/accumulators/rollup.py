"""Reading groups: which of them, and merged into what."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.timeline import Timeline
from streamevals.columns import Array
from streamevals.errors import InputError, suggest
from streamevals.groups.keys import GroupKeys, Retention
from streamevals.groups.table import Table
from streamevals.inputs.categories import as_text
from streamevals.inputs.times import FURTHEST_AHEAD
from streamevals.results.evaluation import Evaluation
from streamevals.results.history import History
from streamevals.results.report import Report
from streamevals.results.reports import Reports, Selection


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
        return self._rolled_up(table, self._is_chosen(table.keys))

    def _rolled_up(self, table: Table, is_chosen: Array) -> Table:
        keys, wide = table.keys, self._wide

        def widen(panes: Array) -> Array:
            return self._timeline.widened(panes, wide) if wide else panes

        keys = keys.with_columns(self._columns).with_panes(widen if wide else None)
        return table.rolled_up(keys, None if is_chosen.all() else is_chosen.nonzero()[0])

    def _is_chosen(self, keys: GroupKeys) -> Array:
        is_chosen = self._is_wanted_slice(keys)
        if window := self._window(keys):
            is_chosen &= (keys.panes >= window.start) & (keys.panes < window.stop)
        return is_chosen

    def _window(self, keys: GroupKeys) -> range | None:
        """The panes that `last` means. A misdated row must not draw them into the future."""
        if not (self._last and (every := self._timeline.every)):
            return None
        latest = every.pane(time.time() + FURTHEST_AHEAD)
        newest = keys[keys.panes <= latest].newest
        newest = (keys.newest or 0) if newest is None else newest
        return range(newest + 1 - self._last, newest + 1)

    def _is_wanted_slice(self, keys: GroupKeys) -> Array:
        is_wanted = np.ones(len(keys), bool)
        for column, allowed in self._where:
            slices = keys.slices[column]
            is_wanted &= np.array([value in allowed for value in slices.values], bool)[slices.codes]
        return is_wanted

    def reports(
        self, table: Table, constants: Mapping[str, Any], blank: Report, retention: Retention | None
    ) -> Reports:
        newest, is_chosen = table.keys.newest, self._is_chosen(table.keys)
        evaluation = Evaluation(self._rolled_up(table, is_chosen), constants, self._by)
        return Reports(
            evaluation,
            np.arange(len(evaluation.table)),
            blank,
            self._by,
            self._wide,
            self._span(table.keys),
            kept_from=self._timeline.kept_from(newest, retention) if self._wide else None,
            history=self._history(table),
            selection=Selection(table.keys, is_chosen),
        )

    def _history(self, table: Table) -> History | None:
        every, newest = self._timeline.every, table.keys.newest
        if every is None or newest is None:
            return None
        wanted = self._is_wanted_slice(table.keys) if self._where else slice(None)
        window = self._window(table.keys)
        keys = table.keys.without_buckets().with_columns(self._columns)
        return History(keys[wanted], table.n[wanted], every, window)

    def _span(self, keys: GroupKeys) -> tuple[datetime, datetime] | None:
        every, window = self._timeline.every, self._window(keys)
        if not (window and every) or keys.newest is None:
            return None
        return every.start(window.start), every.start(window.stop)


def _texts(wanted: Any) -> set[str | None]:
    many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    return {as_text(value, "where") for value in (wanted if many else [wanted])}
