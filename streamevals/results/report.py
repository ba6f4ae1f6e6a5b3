"""The metrics of one set of rows."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from streamevals.columns import Label
from streamevals.errors import InputError, suggest
from streamevals.formatting import timestamp
from streamevals.metrics import METRICS, Metric
from streamevals.metrics.classification import margins
from streamevals.metrics.curves import Curves
from streamevals.metrics.declaration import VALUES, Interval, Statistics, metric_from
from streamevals.metrics.undefined import NO_ROWS
from streamevals.results import remarks
from streamevals.results.confusion import Confusion, class_counts
from streamevals.results.display import Displayed, as_page
from streamevals.state.files import FilePath
from streamevals.statistics.counts import BinaryCounts

Key = Mapping[str, str | None]


class Report(Displayed, Mapping[str, float]):
    """A read-only mapping from metric name to value, NaN where undefined.

    It does not change when its accumulator does. A group's report also has its slice values in
    `key` and the start of its pane in `start`. A metric with a parameter, such as "fbeta@2", can be
    asked of any report that has its statistics.
    """

    start: datetime | None = None
    _key: Key = MappingProxyType({})

    def __init__(self, metrics: Mapping[str, Metric], statistics: Statistics, n: int) -> None:
        self.metrics, self._statistics, self.n = metrics, statistics, n

    @property
    def statistics(self) -> Statistics:
        return self._statistics

    @property
    def key(self) -> dict[str, str | None]:
        return dict(self._key)

    def of_group(self, key: Key, start: datetime | None) -> "Report":
        """The same figures, as those of this group."""
        report = Report(self.metrics, self.statistics, self.n)
        report._key, report.start = key, start
        return report

    def including(self, names: Iterable[str]) -> "Report":
        """The same figures, with these metrics listed too."""
        report = copy.copy(self)
        report.metrics = {**self.metrics, **{name: self.metric(name) for name in names}}
        return report

    def find(self, name: str) -> Metric | None:
        """The declaration of a metric that can be read here. A bad parameter is an InputError."""
        family = METRICS.get(name.partition("@")[0]) if isinstance(name, str) else None
        if name in self.metrics or not (family and family.parameter):
            return self.metrics.get(name)
        return metric_from(name, self.statistics["task"], self.statistics)

    def metric(self, name: str) -> Metric:
        try:
            found = self.find(name)
        except InputError as error:
            raise KeyError(str(error)) from None
        if found is None:
            raise KeyError(f"This report has no {name!r}. {suggest(str(name), self)}")
        return found

    # A group's report overrides these three, to read what was worked out for many groups at once.

    def _evaluate(self, metric: Metric) -> tuple[float, str | None]:
        return self._statistics.evaluate(metric)

    def _bounds(self, metric: Metric) -> list[float] | None:
        found = metric.bounds and metric.bounds_of(self[metric.name], self._statistics)
        return None if found is None else found.tolist()

    def _interval(self, metric: Metric) -> list[float] | None:
        found = metric.interval and metric.interval_of(self[metric.name], self._statistics)
        return None if found is None else found.tolist()

    def __getitem__(self, name: str) -> float:
        return self._evaluate(self.metrics.get(name) or self.metric(name))[0]

    def __contains__(self, name: object) -> bool:
        return name in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = dict(self.metrics), self.statistics, self.n
        return Report, arguments, {"_key": self.key, "start": self.start}

    def reason(self, name: str) -> str | None:
        """Why the metric is undefined, if it is."""
        metric = self.metric(name)
        why = self._evaluate(metric)[1]
        return why and reason_for(why, metric, self.n)

    @property
    def reasons(self) -> Mapping[str, str]:
        """Why each undefined metric is undefined."""
        return {name: why for name in self.metrics if (why := self.reason(name))}

    def bounds_of(self, name: str) -> tuple[float, float] | None:
        """Between what one metric's exact value is certain to lie, if it is read from bins."""
        found = self._bounds(self.metric(name))
        return None if found is None or math.isnan(found[0]) else (found[0], found[1])

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """For metrics read from a histogram, between what the exact value is certain to lie."""
        return {name: found for name in self.metrics if (found := self.bounds_of(name))}

    @property
    def wide_bounds(self) -> Mapping[str, tuple[float, float]]:
        """The bounds that are far enough apart to matter."""
        return remarks.wide_bounds(self, self.metrics, self.bounds)

    def interval(self, name: str) -> Interval | None:
        """One metric's 95% confidence interval and standard error, if it has them."""
        found = self._interval(self.metric(name))
        return None if found is None or math.isnan(found[0]) else Interval(*found)

    @property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        """95% confidence intervals: how far another sample of this size could move each value."""
        return {name: found[:2] for name in self.metrics if (found := self.interval(name))}

    def better(self, name: str) -> Literal["higher", "lower"] | None:
        """Which way is good for this metric, if either is."""
        metric = self.metric(name)
        return metric.better or (self.statistics["better"] if metric.tasks == VALUES else None)

    def rows_for(self, name: str) -> int:
        """The rows that a metric rests on: `n`, or all the predictions if it needs no labels."""
        if self.metric(name).needs_labels or "predictions" not in self:
            return self.n
        return int(count) if (count := self["predictions"]) == count else self.n

    def baseline(self, name: str) -> float | None:
        """What a model that knows nothing would get for this metric."""
        baseline = self.metric(name).baseline
        return self.get(baseline) if isinstance(baseline, str) else baseline

    @property
    def curves(self) -> Curves:
        return Curves(self.statistics)

    @property
    def confusion(self) -> Confusion | None:
        return Confusion(self.statistics) if "counts" in self.statistics else None

    @property
    def per_class(self) -> Mapping[Label, Mapping[str, float]]:
        """Each class's precision, recall, F1, AUC against the rest, and support (its weight)."""
        statistics = self.statistics
        if "counts" not in statistics:
            return {}
        counts = class_counts(statistics)
        seen: Any = margins(counts)
        # Each class against the rest is a group of its own.
        cells = BinaryCounts(
            tp=seen.hits, fp=seen.predicted - seen.hits, fn=seen.actual - seen.hits
        )
        with np.errstate(all="ignore"):
            columns = {n: METRICS[n].formula(cells) for n in ("precision", "recall", "f1")}
        labels = [counts.classes[code] for code in seen.codes.tolist()]
        if "class_scores" in statistics:
            auc, by_class = METRICS["roc_auc"], statistics["class_scores"].by_class
            each = (Statistics({"scores": by_class[k]} if k in by_class else {}) for k in labels)
            columns["roc_auc"] = np.array([auc.evaluate(of_class)[0] for of_class in each])
        rows = np.array([*columns.values(), seen.actual]).T.tolist()
        names = [*columns, "support"]
        return {k: dict(zip(names, row, strict=True)) for k, row in zip(labels, rows, strict=True)}

    @property
    def remarks(self) -> list[str]:
        """Plain warnings, where the numbers are likely to mislead."""
        return remarks.remarks(self, self.wide_bounds)

    def to_dict(self, *, tables: bool = True) -> dict[str, Any]:
        """Plain values that make strict JSON: an undefined metric is None."""
        found: dict[str, Any] = {}
        if self.key or self.start:
            found = {"key": self.key, "start": self.start and timestamp(self.start)}
        found |= {
            "n": self.n,
            "metrics": _without_nan(self),
            "reasons": self.reasons,
            "bounds": {name: list(pair) for name, pair in self.bounds.items()},
            "intervals": {name: list(pair) for name, pair in self.intervals.items()},
        }
        return found | self.class_tables() if tables else found

    def class_tables(self) -> dict[str, Any]:
        """The part of `to_dict` that is about classes."""
        if (confusion := self.confusion) is None:
            return {}
        per_class = {str(label): _without_nan(row) for label, row in self.per_class.items()}
        return {"confusion": confusion.to_dict(), "per_class": per_class}

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        return as_page(self, path)


def reason_for(why: str, metric: Metric, n: int) -> str:
    """A formula's reason, given how many rows there are whatever their weights."""
    if not metric.needs_labels:
        return why
    if not n:
        return NO_ROWS
    return "every row has a weight of 0" if why == NO_ROWS else why


def _without_nan(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: value if (value := values[name]) == value else None for name in values}
