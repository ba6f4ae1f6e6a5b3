"""The metrics of one set of rows."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

from streamevals.errors import InputError
from streamevals.formatting import finite_or_none, timestamp
from streamevals.metrics import Metric
from streamevals.metrics.composition import by_output, output_name
from streamevals.metrics.curves import Curves
from streamevals.metrics.declaration import VALUES, Interval, Statistics
from streamevals.metrics.lookup import Scope, for_one_output, metric_from, no_such_metric
from streamevals.metrics.undefined import NO_ROWS
from streamevals.results import jackknife, remarks
from streamevals.results.confusion import Confusion
from streamevals.results.display import Displayed, as_page
from streamevals.results.per_class import ClassTable, per_class
from streamevals.results.weights import effective_rows_of
from streamevals.state.files import FilePath

if TYPE_CHECKING:
    import pandas
REPEATED_ROWS = "repeated_rows"  # the statistic whose weight is the rows, where weights are counts
Key = Mapping[str, str | None]


class Report(Displayed, Mapping[str, float]):
    """A read-only mapping from metric name to value, NaN where undefined.

    It does not change when its accumulator does. A group's report also has its slice values in
    `key` and the start of its pane in `start`. A metric that it does not list, such as "fbeta@2",
    can be asked of any report that has its statistics.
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
        if name in self.metrics or not isinstance(name, str):
            return self.metrics.get(name)
        return metric_from(name, scope_of(self.statistics))

    def why_not(self, name: str) -> str:
        """Why a metric cannot be read here, what may have been meant, and all that can."""
        return no_such_metric(str(name), scope_of(self.statistics), self)

    def metric(self, name: str) -> Metric:
        try:
            found = self.find(name)
        except InputError as error:
            raise KeyError(str(error)) from None
        if found is None:
            raise KeyError(self.why_not(name))
        return found

    # A group's report overrides these three, to read what was worked out for many groups at once.

    def _evaluate(self, metric: Metric) -> tuple[float, str | None]:
        return metric.evaluate(self.statistics)

    def _bounds(self, metric: Metric) -> list[float] | None:
        found = metric.bounds and metric.bounds_of(self[metric.name], self.statistics)
        return None if found is None else found.tolist()

    def _interval(self, metric: Metric) -> list[float] | None:
        if not jackknife.has_interval(metric, self.is_clustered):
            return None
        found = jackknife.interval_of(metric, self[metric.name], self.statistics)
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
    def is_clustered(self) -> bool:
        """Whether its intervals allow for clusters of rows."""
        return jackknife.BUCKETS_OF_CLUSTERS in self.statistics

    @property
    def rows_without_cluster(self) -> int:
        """How many rows, labelled or not, had no id where clusters were asked for."""
        return jackknife.rows_without_id(self.statistics) if self.is_clustered else 0

    def has_interval(self, name: str) -> bool:
        """Whether this metric has an interval here, given enough rows."""
        return jackknife.has_interval(self.metric(name), self.is_clustered)

    def why_withheld(self, name: str) -> str | None:
        """Why the clusters give no interval for a metric that has a value, if they do not."""
        if not (self.is_clustered and self.has_interval(name)):
            return None
        if self.reason(name) or self.interval(name):
            return None
        return jackknife.why_withheld(jackknife.buckets_for(self.metric(name), self.statistics))

    @property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        """95% confidence intervals: how far another sample of this size could move each value."""
        return {name: found[:2] for name in self.metrics if (found := self.interval(name))}

    def better(self, name: str) -> Literal["higher", "lower"] | None:
        """Which way is good for this metric, if either is."""
        metric = self.metric(name)
        return metric.better or (self.statistics["better"] if metric.tasks == VALUES else None)

    @property
    def has_repeats(self) -> bool:
        """Whether its weights are counts."""
        return REPEATED_ROWS in self.statistics

    @property
    def rows(self) -> int:
        """`n`, or where weights are counts their sum."""
        return round(self.statistics[REPEATED_ROWS].weight) if self.has_repeats else self.n

    def rows_for(self, name: str) -> int:
        """The rows that a metric rests on: `rows`, or all the predictions if it needs no labels."""
        if self.metric(name).needs_labels or "predictions" not in self:
            return self.rows
        count = self["predictions"]
        return self.rows if math.isnan(count) else round(count)

    def baseline(self, name: str) -> float | None:
        """What a model that knows nothing would get for this metric."""
        baseline = self.metric(name).baseline
        if isinstance(baseline, str):
            return self[baseline] if baseline in self else None  # noqa: SIM401
        return baseline

    @property
    def curves(self) -> Curves:
        return Curves(self.statistics)

    @property
    def confusion(self) -> Confusion | None:
        return Confusion(self.statistics) if "counts" in self.statistics else None

    @property
    def per_class(self) -> ClassTable:
        """Each class's precision, recall, F1, AUC against the rest, and support (its weight)."""
        return per_class(self.statistics, self.metrics)

    @property
    def per_output(self) -> list["Report"]:
        """With several outputs, the report of each."""
        statistics = self.statistics
        if "outputs" not in statistics:
            return []
        metrics = {name: for_one_output(metric) for name, metric in self.metrics.items()}
        outputs = by_output(statistics)
        if self.is_clustered:
            jackknife.split_buckets(statistics, outputs)
        return [Report(metrics, own, self.n) for own in outputs]

    @property
    def remarks(self) -> list[str]:
        """Plain warnings, where the numbers are likely to mislead."""
        found = remarks.remarks(self, self.wide_bounds)
        found += remarks.without_cluster(self.rows_without_cluster)
        if self.is_clustered and any(map(self.has_interval, self.metrics)):
            withheld = list(filter(self.why_withheld, self.metrics))
            buckets = jackknife.buckets_of_rows(self.statistics)
            found += remarks.few_clusters(buckets, withheld)
        elif "class_axis" in self.statistics and self.n:
            found.append(remarks.DEPENDENT_POSITIONS)
        if "ece" in self and self.curves.is_calibration_split:
            rows = float(effective_rows_of(self.statistics["scores"]))
            found += remarks.hidden_miscalibration(self.curves.calibration(), rows)
        return found

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas DataFrame with a row for each metric: its value, interval, bounds and reason."""
        intervals, bounds, none = self.intervals, self.bounds, (math.nan, math.nan)
        rows = [
            (value, *intervals.get(name, none), *bounds.get(name, none), self.reason(name))
            for name, value in self.items()
        ]
        pandas, columns = import_pandas(), ["value", "low", "high", "at_least", "at_most", "reason"]
        return pandas.DataFrame(rows, pandas.Index(list(self), name="metric"), columns)

    def to_dict(self, *, tables: bool = True) -> dict[str, Any]:
        """Plain values that make strict JSON: an undefined metric is None."""
        found: dict[str, Any] = {}
        if self.key or self.start:
            found = {"key": self.key, "start": self.start and timestamp(self.start)}
        found |= {
            "n": self.n,
            **({"rows": self.rows} if self.has_repeats else {}),
            "metrics": _without_nan(self),
            "reasons": self.reasons,
            "bounds": {name: list(pair) for name, pair in self.bounds.items()},
            "intervals": {name: list(pair) for name, pair in self.intervals.items()},
        }
        if rows := self.rows_without_cluster:
            found["rows_without_cluster"] = rows
        return found | self.class_tables() if tables else found

    def class_tables(self) -> dict[str, Any]:
        """The part of `to_dict` that is about classes, labels or outputs."""
        found: dict[str, Any] = {}
        if (confusion := self.confusion) is not None:
            found["confusion"] = confusion.to_dict()
        if (classes := self.per_class) or found:
            found["per_class"] = {str(label): _without_nan(row) for label, row in classes.items()}
        if outputs := self.per_output:
            found["per_output"] = list(map(_without_nan, outputs))
        return found

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        return as_page(self, path)


def scope_of(statistics: Statistics) -> Scope:
    names = frozenset(statistics.names())
    if "outputs" not in statistics:
        return Scope(statistics["task"], names)
    outputs, ending = statistics["outputs"], output_name("", 0)
    of_each = frozenset(name.removesuffix(ending) for name in names if name.endswith(ending))
    constants = frozenset(name for name in names - of_each if not name.endswith("]"))
    return Scope(statistics["task"], of_each, constants, outputs=outputs)


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas") from error
    return pandas


def reason_for(why: str, metric: Metric, n: int) -> str:
    """A formula's reason, given how many rows there are whatever their weights."""
    if not metric.needs_labels:
        return why
    if not n:
        return NO_ROWS
    return "every row has a weight of 0" if why == NO_ROWS else why


def _without_nan(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: finite_or_none(values[name]) for name in values}
