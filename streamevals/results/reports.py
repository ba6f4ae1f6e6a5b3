"""The reports of many groups."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.groups.keys import NO_PANE, GroupKeys
from streamevals.groups.table import Table
from streamevals.inputs.durations import Duration
from streamevals.metrics import Metric
from streamevals.metrics.declaration import Statistics
from streamevals.results.display import Displayed, as_page
from streamevals.results.evaluation import Aspect, BlockResults, Evaluation, statistics_of
from streamevals.results.history import History
from streamevals.results.jackknife import BUCKETS_OF_CLUSTERS, has_interval
from streamevals.results.report import REPEATED_ROWS, Key, Report, import_pandas
from streamevals.state.files import FilePath

if TYPE_CHECKING:
    import pandas
_LISTED_AT_ONCE = 4096


class Selection(NamedTuple):
    """Which of an accumulator's groups some reports were read from."""

    keys: GroupKeys  # of all its groups
    is_chosen: Array

    def overlaps(self, other: "Selection") -> bool:
        return self.keys is other.keys and bool((self.is_chosen & other.is_chosen).any())


class GroupReport(Report):
    """One group's share of the results of its block."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        results: BlockResults,
        index: int,
        key: Key,
        start: datetime | None,
    ) -> None:
        self.metrics, self._results, self._index = metrics, results, index
        self.n, self._key, self.start = results.block.n.item(index), key, start

    @cached_property
    def statistics(self) -> Statistics:
        block = self._results.block.take(np.array([self._index]))
        return statistics_of(block, self._results.constants)

    @property
    def has_repeats(self) -> bool:
        return REPEATED_ROWS in self._results.block.statistics

    @property
    def is_clustered(self) -> bool:
        return BUCKETS_OF_CLUSTERS in self._results.block.statistics

    def _evaluate(self, metric: Metric) -> tuple[float, str | None]:
        value = self._results.column(metric, "values").item(self._index)
        if not math.isnan(value):
            return value, None
        return value, self._results.column(metric, "reasons").item(self._index)

    def _bounds(self, metric: Metric) -> Any:
        return metric.bounds and self._results.column(metric, "bounds")[:, self._index].tolist()

    def _interval(self, metric: Metric) -> Any:
        if not has_interval(metric, self.is_clustered):
            return None
        return self._results.column(metric, "intervals")[:, self._index].tolist()


@dataclass(frozen=True, repr=False, eq=False)
class Reports(Displayed, Sequence[Report]):
    """A Report for each group, in order of time and then of slice."""

    _evaluation: Evaluation
    _groups: Array  # which of its table's groups these are, in their order
    blank: Report  # of no rows
    by: tuple[str, ...]
    width: Duration | None  # of a pane
    span: tuple[datetime, datetime] | None = None  # what `last` covers, the end not included
    sorted_by: str | None = None
    kept_from: datetime | None = None  # earlier rows are in the remainder, whose start is None
    history: History | None = None  # where there are panes, and none of the groups was left out
    selection: Selection | None = None  # where none of the groups was left out

    @overload
    def __getitem__(self, index: int) -> Report: ...
    @overload
    def __getitem__(self, index: slice | Array) -> "Reports": ...
    def __getitem__(self, index: int | slice | Array) -> "Report | Reports":
        if isinstance(index, slice | np.ndarray):
            groups = self._groups[index]
            if len(groups) == len(self):
                return replace(self, _groups=groups)
            return replace(self, _groups=groups, history=None, selection=None)
        return next(iter(self[np.array([range(len(self))[index]])]))

    def __iter__(self) -> Iterator[Report]:
        evaluation, metrics = self._evaluation, self.blank.metrics
        for first in range(0, len(self), _LISTED_AT_ONCE):
            some = self[first : first + _LISTED_AT_ONCE]
            blocks = evaluation.block_of(some._groups)
            indexes = some._groups - evaluation.table.offsets.take(blocks)
            rows = blocks.tolist(), indexes.tolist(), some.slices, some.starts.tolist()
            for block, index, key, start in zip(*rows, strict=True):
                yield GroupReport(metrics, evaluation.blocks[block], index, key, start)

    def __len__(self) -> int:
        return len(self._groups)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reports) and [r.to_dict() for r in self] == [
            r.to_dict() for r in other
        ]

    @property
    def metrics(self) -> list[str]:
        return list(self.blank)

    @property
    def every(self) -> str | None:
        return str(self.width) if self.width else None

    @property
    def timezone(self) -> str:
        """That of the panes' starts."""
        return (self.width and self.width.zone) or "UTC"

    # Each of the next has an entry for each group.

    @cached_property
    def group_keys(self) -> GroupKeys:
        return self._evaluation.table.keys[self._groups]

    @property
    def n(self) -> Array:
        return self._evaluation.table.n.take(self._groups)

    @property
    def slices(self) -> list[dict[str, str | None]]:
        columns = [column.tolist() for column in self.group_keys.slices]
        rows = zip(*columns, strict=True) if columns else [()] * len(self)
        return [dict(zip(self.by, row, strict=True)) for row in rows]

    @property
    def starts(self) -> Coded:
        panes, codes = np.unique(self.group_keys.panes, return_inverse=True)
        width = self.width
        starts = [width.start(p) if width and p != NO_PANE else None for p in panes.tolist()]
        return Coded(starts, codes)

    def columns(self, names: Sequence[str], *aspects: Aspect) -> dict[tuple[str, Aspect], Array]:
        """These aspects of these metrics, for those that have them, worked out together."""
        wanted = [
            (metric, aspect)
            for metric in map(self.blank.metric, names)
            for aspect in aspects
            if aspect != "bounds" or metric.bounds
            if aspect != "intervals" or has_interval(metric, self._evaluation.is_clustered)
        ]
        found = self._evaluation.columns(wanted, self._groups)
        return {(m.name, aspect): one for (m, aspect), one in zip(wanted, found, strict=True)}

    def mean(self, metric: str, *, weighted: bool = True) -> float:
        """Over the groups where it is defined, `weighted` by their rows. NaN if there are none.

        With a group for each user, the mean "roc_auc" is the grouped AUC.
        """
        if self.blank.find(metric) is None:
            raise InputError(self.blank.why_not(metric))
        (values,) = self.columns([metric], "values").values()
        rows = self.rows if weighted else np.ones(len(self))
        is_defined = ~np.isnan(values) & (rows > 0)
        if not is_defined.any():
            return math.nan
        return float(np.average(values[is_defined], weights=rows[is_defined]))

    @property
    def rows(self) -> Array:
        """Each group's `rows`."""
        each: list[Any] = [b.statistics.get(REPEATED_ROWS) for b in self._evaluation.table.blocks]
        if not each or None in each:
            return self.n
        return np.hstack([repeated.weight for repeated in each]).take(self._groups)

    def total(self) -> Report:
        """All these groups together."""
        whole = self.as_one()
        return whole[0].of_group({}, None) if whole else self.blank

    def as_one(self) -> "Reports":
        """The total as the only group, or no group if there are no rows."""
        return self._merged(keep_slices=False, keep_panes=False)

    def silent(self) -> list[Report]:
        """Empty reports, of known slices that the window or a run of its panes lacks."""
        return [
            self.blank.of_group(dict(zip(self.by, values, strict=True)), start)
            for values, start in (self.history.silences(self.width) if self.history else ())
        ]

    def over_time(self) -> "Reports":
        """Each pane, its slices together."""
        return self._merged(keep_slices=False, keep_panes=True)

    def by_slice(self) -> "Reports":
        """Each slice, its panes together."""
        return self._merged(keep_slices=True, keep_panes=False)

    def table_by(self, columns: Sequence[str]) -> Table:
        """The statistics of each slice of these columns, merged over all else."""
        table = self._evaluation.table
        keys = table.keys.with_columns(map(self.by.index, columns)).with_panes(None)
        return table.rolled_up(keys, self._groups)

    def _merged(self, *, keep_slices: bool, keep_panes: bool) -> "Reports":
        by, width = self.by if keep_slices else (), self.width if keep_panes else None
        table, chosen = self._evaluation.source, self._evaluation.in_source(self._groups)
        keys = table.keys.with_columns(range(len(by)))
        rolled = table.rolled_up(keys if width else keys.with_panes(None), chosen)
        evaluation = Evaluation(rolled, self._evaluation.constants, by)
        kept_from = self.kept_from if width else None
        history = self.history and self.history.with_columns(len(by))
        groups = np.arange(len(evaluation.table))
        merged = Reports(
            evaluation, groups, self.blank, by, width, self.span, None, kept_from, history
        )
        merged = replace(merged, selection=self.selection)
        return merged.worst_first(self.sorted_by) if self.sorted_by else merged

    def worst_first(self, metric: str) -> "Reports":
        """Sorted by a metric in its own direction, or by "n", the largest first. Undefined last."""
        if metric == "n":
            badness = self.n
        elif (known := self.blank.find(metric)) is None:
            raise InputError(f"Cannot sort by {metric!r}. {self.blank.why_not(metric)}")
        else:
            (values,) = self.columns([metric], "values").values()
            better = self.blank.better(known.name)
            badness = {"higher": -values, "lower": values, None: abs(values)}[better]
        return replace(self[(-badness).argsort(kind="stable")], sorted_by=metric)

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas DataFrame with a row for each group: its start, slice values, n and metrics."""
        pandas = import_pandas()
        columns: dict[str, Any] = {}
        if self.width:
            starts = self.starts
            instants = pandas.to_datetime(starts.values, utc=True)
            columns["start"] = instants.tz_convert(self.timezone).take(starts.codes)
        for column, heading in zip(self.group_keys.slices, self.slice_headings(), strict=True):
            columns[heading] = pandas.Series(column.values).array.take(column.codes)
        columns["n"] = self.n
        columns |= {name: one for (name, _), one in self.columns(self.metrics, "values").items()}
        return pandas.DataFrame(columns, copy=False)

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        return as_page(self, path)

    def slice_headings(self) -> list[str]:
        """The slice columns' names, marked where one is also "start", "n" or a metric's name."""
        taken = {"scope", "start", "n", *self.metrics}
        return [f"by_{name}" if name in taken else name for name in self.by]
