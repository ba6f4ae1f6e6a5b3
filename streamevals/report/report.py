"""The metrics of one set of rows."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from streamevals.columns import Label
from streamevals.errors import suggest
from streamevals.metrics import METRICS, Metric
from streamevals.metrics.curves import Curves
from streamevals.metrics.declaration import NO_ROWS, Interval
from streamevals.metrics.multiclass import against_the_rest
from streamevals.report import layout
from streamevals.report.confusion import Confusion
from streamevals.report.table import Printable, Table, timestamp
from streamevals.state.files import FilePath
from streamevals.statistics.counts import BinaryCounts, Counts


class Report(Printable, Mapping[str, float]):
    """A read-only mapping from metric name to value, NaN where undefined.

    It does not change when its accumulator does. A group's report also has its slice values in
    `key` and the start of its pane in `start`.
    """

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        statistics: Mapping[str, Any],
        n: int,
        key: Mapping[str, str | None] | None = None,
        start: datetime | None = None,
    ) -> None:
        self.metrics, self.statistics = metrics, statistics
        self.n, self.key, self.start = n, dict(key or {}), start
        self._values: dict[str, float] = {}
        self._reasons: dict[str, str] = {}

    def __getitem__(self, name: str) -> float:
        value = self._values.get(name)
        if value is None:
            if name not in self.metrics:
                raise KeyError(f"This report has no {name!r}. {suggest(str(name), self)}")
            value, why = self.metrics[name].evaluate(self.statistics)
            if why:
                weightless = "every row has a weight of 0" if why == NO_ROWS else why
                self._reasons[name] = weightless if self.n else NO_ROWS
            self._values[name] = value
        return value

    def release(self) -> None:
        """Free the arrays that were worked out on the way; they are made again if needed."""
        if hasattr(self.statistics, "release"):
            self.statistics.release()

    def __contains__(self, name: object) -> bool:
        return name in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (list(self), self.statistics, self.n, self.key, self.start)

    @property
    def reasons(self) -> Mapping[str, str]:
        """Why each undefined metric is undefined."""
        return {name: self._reasons[name] for name in self.metrics if math.isnan(self[name])}

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """For metrics read from a histogram, between what the exact value is certain to lie."""
        with np.errstate(all="ignore"):
            return {
                name: found
                for name, metric in self.metrics.items()
                if metric.bounds and (found := metric.certainty(self[name], self.statistics))
            }

    def interval(self, name: str) -> Interval | None:
        """One metric's 95% confidence interval and standard error, if it has them."""
        return self._intervals([name]).get(name)

    def _intervals(self, names: Iterable[str]) -> dict[str, Interval]:
        with np.errstate(all="ignore"):  # an interval that overflows is left out
            return {
                name: found
                for name in names
                if (found := self.metrics[name].confidence(self[name], self.statistics))
            }

    @property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        """95% confidence intervals: how far another sample of this size could move each value."""
        found = self._intervals(name for name, metric in self.metrics.items() if metric.interval)
        return {name: (low, high) for name, (low, high, _) in found.items()}

    def baseline(self, name: str) -> float | None:
        """What a model that knows nothing would get for this metric."""
        baseline = self.metrics[name].baseline
        return self.get(baseline) if isinstance(baseline, str) else baseline

    @property
    def curves(self) -> Curves:
        return Curves(self.statistics)

    @cached_property
    def _counts(self) -> Counts | None:
        counts = self.statistics["counts"] if "counts" in self.statistics else None  # noqa: SIM401
        if isinstance(counts, BinaryCounts):
            return counts.named(*self.statistics["binary_classes"])
        return counts

    @property
    def confusion(self) -> Confusion | None:
        if self._counts is None:
            return None
        return Confusion(self._counts, keep_empty="binary_classes" in self.statistics)

    @property
    def per_class(self) -> Mapping[Label, Mapping[str, float]]:
        """Each class's precision, recall, F1, AUC against the rest, and support (its weight)."""
        table = {}
        for label, cells in against_the_rest(self._counts or Counts()).items():
            statistics: dict[str, Any] = {"counts": cells}
            names = ["precision", "recall", "f1"]
            if "class_scores" in self.statistics and (
                scores := self.statistics["class_scores"].by_class.get(label)
            ):
                statistics["scores"] = scores
                names.append("roc_auc")
            values = {name: METRICS[name].evaluate(statistics)[0] for name in names}
            table[label] = values | {"support": cells.tp + cells.fn}
        return table

    @property
    def remarks(self) -> list[str]:
        """Plain warnings, where the numbers are likely to mislead."""
        return layout.remarks(self)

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
        if tables and self.confusion is not None:
            found["confusion"] = self.confusion.to_dict()
            found["per_class"] = {str(k): _without_nan(v) for k, v in self.per_class.items()}
        return found

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        from streamevals.report.overview import Overview, RowCounts

        return Overview(self, None, RowCounts(self.n, self.n)).to_html(path)

    def blocks(self) -> list[str | Table]:
        return [f"{self.n:,} row{'s' * (self.n != 1)}", *layout.report_blocks(self)]


def _without_nan(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: value if (value := values[name]) == value else None for name in values}


def _unpickled(names: list[str], *rest: Any) -> Report:
    return Report({name: METRICS[name] for name in names}, *rest)
