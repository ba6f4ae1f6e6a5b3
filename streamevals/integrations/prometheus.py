"""An accumulator's metrics for Prometheus."""

import math
import os
import re
import time as clock
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.traffic import Traffic
from streamevals.errors import InputError
from streamevals.formatting import slice_text
from streamevals.integrations.workers import Totals, Watched, Worker, accumulator_of, worker_for
from streamevals.joining.joiner import LabelJoiner
from streamevals.joining.rules import account_of_join
from streamevals.logs import Reason
from streamevals.metrics import Metric as Declared
from streamevals.results.overview import RowCounts
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.state.files import FilePath

PREFIX = "streamevals"
MAX_SERIES = 20_000
_TAKEN = {"scope", "window", "alert", "alertname", "job", "instance", "le", "quantile"}
_REASONS = [why.value for why in Reason if not why.startswith(("no ", "wait"))]
_OF_LABEL_LOGS = ("label time", "repeated label", "conflicting label", "superseded label")
_SKIP_REASONS = {
    "rows": [why for why in _REASONS if not why.endswith(_OF_LABEL_LOGS)],
    "labels": [why for why in _REASONS if "label" in why or why.endswith((" id", " row"))],
}


class Collector:
    """A gauge for each metric, by slice and window, read afresh at each scrape.

    Given a `LabelJoiner`, it also tells how many rows wait and how many have expired. With a
    `reference`, it gives drift and estimates too. If all the slices would take more than
    `max_series`, those with the most rows are given.

    Worker processes that share a `folder`, by default PROMETHEUS_MULTIPROC_DIR, each give the
    numbers of them all; False turns that off. With a folder, a forked child's accumulator starts
    empty, since its parent reports the rows so far. Each worker has its own Rolling, whose series
    get the label `worker_pid`.

    >>> from prometheus_client import CollectorRegistry
    >>> from streamevals import ROCAUC
    >>> auc, registry = ROCAUC(), CollectorRegistry()
    >>> registry.register(Collector(auc))
    >>> auc.update([1, 0], [0.9, 0.2])
    >>> registry.get_sample_value("streamevals_roc_auc", {"window": "all", "scope": "overall"})
    1.0
    """

    def __init__(
        self,
        accumulator: Watched,
        *,
        reference: Accumulator[Any] | None = None,
        prefix: str = PREFIX,
        max_series: int = MAX_SERIES,
        folder: FilePath | Literal[False] | None = None,
    ) -> None:
        self._watched, self._is_joined = accumulator, isinstance(accumulator, LabelJoiner)
        inner = options.accumulator(accumulator_of(accumulator), "Collector")
        self._is_rolling = isinstance(inner, Rolling)
        self._has_labels = inner.config.task.has_labels
        if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", prefix):
            raise InputError(f"prefix is {prefix!r}. Use letters, digits and underscores.")
        self._prefix, self._reference = prefix, None
        if reference is not None:
            self._reference = Traffic.of(options.accumulator(reference, "reference"))
            Totals.of(accumulator).traffic().blank_report(self._reference)  # refuses a misfit
        self._max_series = options.whole_number(max_series, "max_series", range(1, 10**9))
        if folder is None:
            folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR", "")
        if not (folder is False or isinstance(folder, str | os.PathLike)):
            raise InputError(f"folder is {folder!r}. Pass a path, or False to share nothing.")
        self._is_one_of_many = bool(folder)
        self._worker: Worker | None = None
        if folder and not self._is_rolling:
            self._worker = worker_for(accumulator, folder, prefix)

    def collect(self) -> Iterator[Metric]:
        if self._worker:
            totals, left_out = self._worker.merged()
            yield from self._families(totals)
            meaning = "Workers' states that are damaged, unsaved or of other options. See the log."
            yield GaugeMetricFamily(f"{self._prefix}_states_omitted", meaning, left_out)
            return
        for family in self._families(Totals.of(self._watched)):
            if self._is_one_of_many:
                pid = {"worker_pid": str(os.getpid())}
                family.samples = [one._replace(labels=one.labels | pid) for one in family.samples]
            yield family

    def _families(self, totals: Totals) -> Iterator[Metric]:
        if self._is_joined and self._is_rolling:  # its two windows hold other rows
            yield from self._gauges(totals.accumulator.report())
            if self._reference:
                of_drift = f"{self._prefix}_score_", f"{self._prefix}_estimated_"
                drift = self._gauges(totals.traffic().report(self._reference))
                yield from (one for one in drift if one.name.startswith(of_drift))
        elif self._is_joined or self._reference or not self._has_labels:
            yield from self._gauges(totals.traffic().report(self._reference))
        else:
            yield from self._gauges(totals.accumulator.report())
        if self._is_joined or not self._is_rolling:  # whose own count stops at its size
            account = account_of_join(totals.predictions, totals.labels)
            account.read, account.labels_read = sum(totals.predictions), sum(totals.labels)
            yield from row_counters(account.row_counts(), self._is_joined, self._prefix)

    def _gauges(self, report: Report | Reports) -> Iterator[Metric]:
        if isinstance(report, Reports):
            return gauges(report, self._prefix, self._max_series)
        windows = {"rolling" if self._is_rolling else "all": [report]}
        return _by_metric(report.metrics, windows, SliceLabels(()), self._prefix)


class SliceLabels:
    """`scope`, which is "overall" or "slice", and a label for each column."""

    def __init__(self, by: Sequence[str]) -> None:
        self._by, self.names = by, ["scope"]
        for column in by:
            name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
            while name in _TAKEN or name in self.names or not name[:1].isalpha():
                name = f"by_{name}"
            self.names.append(name)

    def of(self, key: Mapping[str, str | None]) -> tuple[str, ...]:
        if not key:
            return "overall", *[""] * len(self._by)
        texts = (slice_text(key[name]) for name in self._by)
        return "slice", *(text.encode(errors="backslashreplace").decode() for text in texts)


def gauges(groups: Reports, prefix: str = PREFIX, max_series: int = MAX_SERIES) -> Iterator[Metric]:
    """Over "all" the rows; with panes, also the "current" one and the "previous" that has rows.

    For the metrics that need labels, those are the newest panes that have any. Neither is ever a
    pane that has yet to begin.
    """
    whole, windows = groups.by_slice(), 1 + min(sum(map(bool, groups.starts.values)), 2)
    room = max(max_series // ((len(groups.metrics) + 1) * windows) - 1, 0)
    size = "predictions" if "predictions" in groups.blank else "n"
    slices = whole.worst_first(size)[: len(whole) * bool(groups.by)]
    overall, given = whole.total(), {tuple(key.values()) for key in slices[:room].slices}
    known: dict[datetime, list[Report]] = {}
    for needs_labels, kind in ((True, "window"), (False, "prediction_window")):
        metrics = {k: m for k, m in groups.blank.metrics.items() if m.needs_labels == needs_labels}
        if not metrics:
            continue
        starts = (groups[groups.n > 0] if needs_labels else groups).starts.values
        begun = (start for start in starts[::-1] if start and start.timestamp() <= clock.time())
        panes = dict(zip(("current", "previous"), begun, strict=False))
        for start in panes.values():
            known[start] = known.get(start) or _of_pane(groups, start, given)
        reports = {"all": [overall, *slices[:room]], **{k: known[v] for k, v in panes.items()}}
        yield from _by_metric(metrics, reports, SliceLabels(groups.by), prefix)
        if panes:
            name = f"{prefix}_{kind}_start_timestamp_seconds"
            seconds = {window: start.timestamp() for window, start in panes.items()}
            yield _labelled(GaugeMetricFamily, name, "When a window starts.", "window", seconds)
    if groups.by:
        meaning = "Slices that are left out, to keep within the cap on series."
        yield GaugeMetricFamily(f"{prefix}_slices_omitted", meaning, len(slices[room:]))


def _of_pane(groups: Reports, start: datetime, slices: Container[object]) -> list[Report]:
    starts = groups.starts
    pane = groups[starts.codes == starts.values.index(start)]
    return [pane.total(), *(report for report in pane if tuple(report.key.values()) in slices)]


def _by_metric(
    metrics: Mapping[str, Declared],
    windows: Mapping[str, Sequence[Report]],
    labels: SliceLabels,
    prefix: str,
) -> Iterator[Metric]:
    """An undefined value has no sample."""
    names = ["window", *labels.names]
    series = {(window, *labels.of(r.key)): r for window in windows for r in windows[window]}
    if any(metric.needs_labels for metric in metrics.values()):
        meaning = "The labelled rows behind each value."
        rows = GaugeMetricFamily(f"{prefix}_window_rows", meaning, labels=names)
        for values, report in series.items():
            rows.add_metric(values, report.rows)
        yield rows
    for name, metric in metrics.items():
        spelled = re.sub(r"\W", "_", name.replace("@", "_at_"))
        family = GaugeMetricFamily(f"{prefix}_{spelled}", metric.meaning, labels=names)
        for values, report in series.items():
            if not math.isnan(value := report.get(name, math.nan)):
                family.add_metric(values, value)
        yield family


def row_counters(rows: RowCounts, is_joined: bool, prefix: str = PREFIX) -> Iterator[Metric]:
    """Each prediction that was read is used, skipped, expired or waiting; and so is each label.

    Every reason is there from the start, since a rate misses the first step of a new series.
    """
    yield CounterMetricFamily(f"{prefix}_rows_used", "Rows that the metrics are of.", rows.used)
    sides = {"rows": ("Predictions", "label", {"read": rows.read, **rows.skipped})}
    if is_joined:
        sides["labels"] = ("Labels from other logs", "prediction", dict(rows.labels))
    for side, (noun, partner, given) in sides.items():
        name, alone = f"{prefix}_{side}", f"no {partner}"
        counts = dict.fromkeys(_SKIP_REASONS[side], 0) | given
        read, expired = counts.pop("read", 0), counts.pop(alone, 0)
        waiting = counts.pop(f"{alone} yet", 0) + counts.pop(Reason.WAIT_NOT_OVER, 0)
        yield CounterMetricFamily(f"{name}_read", f"{noun} that were read.", read)
        yield GaugeMetricFamily(f"{name}_waiting", f"{noun} that wait to be counted.", waiting)
        yield CounterMetricFamily(f"{name}_expired", f"{noun} that got {alone} in time.", expired)
        meaning = f"{noun} that could not be used."
        yield _labelled(CounterMetricFamily, f"{name}_skipped", meaning, "reason", counts)


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(name, meaning, labels=[label])
    for text, value in values.items():
        family.add_metric([text], value)
    return family
