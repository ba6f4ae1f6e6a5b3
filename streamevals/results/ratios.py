"""Each group's metrics as ratios of those of one slice, as in a fairness audit."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from streamevals.caching import cached_property
from streamevals.errors import InputError, suggest
from streamevals.formatting import finite_or_none, key_text
from streamevals.metrics import Metric
from streamevals.metrics.declaration import FROM_ZERO, VALUES, Interval, Statistics
from streamevals.metrics.intervals import Z
from streamevals.results.display import Displayed
from streamevals.results.report import Key, Report
from streamevals.results.reports import Reports

if TYPE_CHECKING:
    import pandas

SUFFIX = "_ratio"


@dataclass(frozen=True)
class _RatioMetric(Metric):
    of: str = ""  # the name of the metric that is divided


def has_ratio(metric: Metric) -> bool:
    """A total follows the size of its group, and a ratio of signed values means nothing."""
    return not metric.is_total and (metric.range[0] >= 0 or metric.tasks == VALUES)


@lru_cache(maxsize=1024)
def _ratio_of(name: str, metric: Metric) -> Metric:
    meaning = f"{name}, over that of the slice that it is relative to."
    return _RatioMetric(
        name + SUFFIX, meaning, metric.formula, metric.tasks, FROM_ZERO, better=None, of=name
    )


class RelativeReport(Report):
    """A group's report that also gives "fpr_ratio" and the like: its value over that of `base`."""

    def __init__(self, own: Report, base: Report, base_name: str) -> None:
        self._own, self.base, self._base_name = own, base, base_name
        self.metrics, self.n, self._key, self.start = own.metrics, own.n, own.key, own.start

    @property
    def statistics(self) -> Statistics:
        return self._own.statistics

    @property
    def rows(self) -> int:
        return self._own.rows

    @property
    def is_base(self) -> bool:
        return self._own is self.base

    def __reduce__(self) -> tuple[Any, ...]:
        return RelativeReport, (self._own, self.base, self._base_name)

    def find(self, name: str) -> Metric | None:
        if isinstance(name, str) and name.endswith(SUFFIX) and name not in self.metrics:
            stem = name.removesuffix(SUFFIX)
            if metric := self._own.find(stem):
                if not has_ratio(metric):
                    why = "grows with the rows" if metric.is_total else "may be negative"
                    raise InputError(f"{stem} has no ratio, since it {why}.")
                return _ratio_of(stem, metric)
        return self._own.find(name)

    def is_ratio(self, name: str) -> bool:
        return isinstance(self.find(name), _RatioMetric)

    def rows_for(self, name: str) -> int:
        """For a ratio, those of the smaller side."""
        metric = self.metric(name)
        if isinstance(metric, _RatioMetric):
            return min(self._own.rows_for(metric.of), self.base.rows_for(metric.of))
        return self._own.rows_for(name)

    def _evaluate(self, metric: Metric) -> tuple[float, str | None]:
        if not isinstance(metric, _RatioMetric):
            return self._own._evaluate(metric)
        own, base = self._own[metric.of], self.base[metric.of]
        if math.isnan(own):
            return math.nan, self._own.reason(metric.of)
        if math.isnan(base):
            return math.nan, f"for {self._base_name}, {self.base.reason(metric.of)}"
        if own < 0:
            return math.nan, f"its {metric.of} is negative"
        if base <= 0 or math.isinf(own / base):
            return math.nan, f"the {metric.of} of {self._base_name} is not above 0"
        return own / base, None

    def _bounds(self, metric: Metric) -> list[float] | None:
        if not isinstance(metric, _RatioMetric):
            return self._own._bounds(metric)
        own, base = self._own.bounds_of(metric.of), self.base.bounds_of(metric.of)
        if own is None or base is None or self.is_base or math.isnan(self[metric.name]):
            return None
        return [own[0] / base[1], own[1] / base[0] if base[0] > 0 else math.inf]

    def interval(self, name: str) -> Interval | None:
        metric = self.metric(name)
        if not isinstance(metric, _RatioMetric):
            return self._own.interval(name)
        own, base = self._own.interval(metric.of), self.base.interval(metric.of)
        if own is None or base is None or self.is_base or base.low <= 0 or own.low < 0:
            return None
        return _ratio_interval(self._own[metric.of], own, self.base[metric.of], base)

    def ratio_fields(self, names: Iterable[str]) -> dict[str, Any]:
        """These metrics' ratios, as plain values that make strict JSON."""
        ratios, intervals, reasons = {}, {}, {}
        for name in names:
            value, why = self._evaluate(self.metric(name + SUFFIX))
            ratios[name] = finite_or_none(value)
            if why:
                reasons[name] = why
            elif found := self.interval(name + SUFFIX):
                intervals[name] = [found.low, found.high]
        return {"ratios": ratios, "ratio_intervals": intervals, "ratio_reasons": reasons}


def _ratio_interval(a: float, around_a: Interval, b: float, around_b: Interval) -> Interval:
    """The ratios r for which Newcombe's interval of a - r b holds 0 (known as MOVER-R).

    So it leaves out 1 just when `compare` finds that the two differ.
    """
    # With each side in units of b, no product overflows.
    a_low, a_high = (end / b * (2 * a - end) / b for end in around_a[:2])
    b_low, b_high = (end / b * (2 - end / b) for end in around_b[:2])
    ratio = a / b
    low = a_low / (ratio + math.sqrt(max(ratio * ratio - a_low * b_high, 0))) if ratio else 0.0
    high = (ratio + math.sqrt(max(ratio * ratio - a_high * b_low, 0))) / b_low
    return Interval(low, high, (high - low) / (2 * Z))


@dataclass(frozen=True, repr=False, eq=False)
class Ratios(Displayed, Sequence[RelativeReport]):
    """Each group beside the one that has the values of `relative_to`, and is otherwise alike."""

    groups: Reports
    relative_to: Key

    def __post_init__(self) -> None:
        slices = self.groups.slices
        if any(self.relative_to.items() <= key.items() for key in slices):
            return
        hint = ""
        for name, value in self.relative_to.items():
            if slices and value not in (known := {key[name] for key in slices}):
                hint = suggest(str(value), sorted(filter(None, known)))
        raise InputError(f"None of these rows has {self.name} to be relative to. {hint}".strip())

    @property
    def name(self) -> str:
        return key_text(self.relative_to)

    @property
    def metrics(self) -> list[str]:
        """Those of the groups that have a ratio."""
        return [name for name, metric in self.groups.blank.metrics.items() if has_ratio(metric)]

    @property
    def blank(self) -> RelativeReport:
        return self.beside_its_base(self.groups.blank)

    def including(self, names: Iterable[str]) -> "Ratios":
        groups = replace(self.groups, blank=self.groups.blank.including(names))
        return replace(self, groups=groups)

    def to_frame(self) -> "pandas.DataFrame":
        """The groups' pandas DataFrame, with "fpr_ratio" and the like as further columns."""
        frame = self.groups.to_frame()
        ratios = [name + SUFFIX for name in self.metrics]
        frame = frame.rename(columns={name: f"by_{name}" for name in ratios})  # a slice so named
        return frame.assign(**{name: [report[name] for report in self] for name in ratios})

    @cached_property
    def _by_key(self) -> dict[tuple[Any, ...], Report]:
        return {_identity(report.start, report.key): report for report in self.groups}

    def beside_its_base(self, report: Report) -> RelativeReport:
        base = self._by_key.get(_identity(report.start, {**report.key, **self.relative_to}))
        if base is None:
            base = self.groups.blank.of_group(self.relative_to, report.start)
        return RelativeReport(report, base, self.name)

    @cached_property
    def _reports(self) -> list[RelativeReport]:
        return list(map(self.beside_its_base, self._by_key.values()))

    def __getitem__(self, index: Any) -> Any:
        return self._reports[index]

    def __iter__(self) -> Iterator[RelativeReport]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self.groups)


def _identity(start: datetime | None, key: Mapping[str, str | None]) -> tuple[Any, ...]:
    # By its timestamp, since the two hours that share a time when clocks go back are equal.
    return start and start.timestamp(), *key.values()
