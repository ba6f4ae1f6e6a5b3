"""Whether a metric differs by more than noise, between two sets of rows or from a fixed number."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from streamevals.metrics.declaration import Interval
from streamevals.metrics.intervals import Z, as_normal
from streamevals.results.confusion import class_counts
from streamevals.results.report import Report
from streamevals.statistics.moments import Mean

FEWEST_ROWS = 30  # of a class; under it the normal approximation is not to be trusted


class Difference(NamedTuple):
    """A metric of A and of B. The interval (95%) and the p-value (two-sided) are of b - a.

    Both are None where the metric is undefined or has no standard error.
    """

    metric: str
    a: float
    b: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    better: Literal["higher", "lower"] | None = None

    @property
    def difference(self) -> float:
        return self.b - self.a

    @property
    def gain(self) -> float:
        """How much better B is, in the metric's own direction; 0 if it has none."""
        return {"higher": 1, "lower": -1, None: 0}[self.better] * self.difference

    def to_dict(self) -> dict[str, Any]:
        values = {"a": self.a, "b": self.b, "difference": self.difference}
        return {
            **{name: value if math.isfinite(value) else None for name, value in values.items()},
            "interval": self.interval and list(self.interval),
            "p_value": self.p_value,
        }


def p_value(gap: float, standard_error: float, freedom: float = math.inf) -> float:
    """Two-sided, by the normal distribution, or by Student's with so many degrees of freedom."""
    if not standard_error:
        return 0.0 if gap else 1.0
    return math.erfc(as_normal(abs(gap) / standard_error, freedom) / math.sqrt(2))


def unpaired(metric: str, a: Report, b: Report) -> Difference:
    """Between two reports of different rows."""
    return _between(metric, a[metric], a.interval(metric), b[metric], b.interval(metric))


def from_limit(metric: str, limit: float, report: Report) -> Difference:
    """Between a fixed number, which is A, and a report."""
    exact = Interval(limit, limit, 0.0)
    return _between(metric, limit, exact, report[metric], report.interval(metric))


def _between(
    metric: str, a: float, around_a: Interval | None, b: float, around_b: Interval | None
) -> Difference:
    """Newcombe's method: each end takes the arms of the two intervals that point its way.

    So lopsided intervals, such as that of a rate near 1, keep their shape.
    """
    if around_a is None or around_b is None:
        return Difference(metric, a, b)
    down = math.hypot(b - around_b.low, around_a.high - a)
    up = math.hypot(around_b.high - b, a - around_a.low)
    gap = b - a
    chance = p_value(gap, (down if gap > 0 else up) / Z)
    return Difference(metric, a, b, (gap - down, gap + up), chance)


def has_enough_rows(report: Report) -> bool:
    """Whether there are 30 rows, and 30 of each of two classes. Uneven weights count as fewer."""
    return report.rows >= FEWEST_ROWS and _rows_of_second_class(report) > FEWEST_ROWS - 1e-6


def _rows_of_second_class(report: Report) -> float:
    """How many plain rows the second largest class is worth; without classes, all the rows."""
    statistics = report.statistics
    counted = next((name for name in ("counts", "labels") if name in statistics), None)
    if counted is not None:
        counts = class_counts(statistics, counted)
        truth = counts.cell_classes[0]
        weights = np.bincount(truth, counts.tally.weights[0])
        squares = np.bincount(truth, counts.tally.squared_weights[0])
    elif "scores" in statistics:
        tally = statistics["scores"].tally
        weights, squares = tally.weights.sum(axis=1), tally.squared_weights.sum(axis=1)
    else:
        means = [one for name in statistics.names() if isinstance(one := statistics[name], Mean)]
        is_known = means and means[0].by_squared_weight.weight
        return float(means[0].effective_rows) if is_known else math.inf
    rows = np.sort(weights[squares > 0] / squares[squares > 0] * weights[squares > 0])
    return float(rows[-2]) if len(rows) > 1 else 0.0
