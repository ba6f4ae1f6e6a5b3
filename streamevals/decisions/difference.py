"""Whether a metric differs by more than noise, between two sets of rows or from a fixed number."""

import math
from typing import Any, Literal, NamedTuple

from streamevals.formatting import finite_or_none
from streamevals.metrics.declaration import Interval
from streamevals.metrics.intervals import Z, as_normal
from streamevals.results.report import Report

FEWEST_ROWS = 30  # under it the normal approximation is not to be trusted


class Difference(NamedTuple):
    """A metric of A and of B. The interval (95%) and the p-value (two-sided) are of b - a.

    Both are None where the metric is undefined or has no standard error. In a comparison `by`
    slices, `mix` and `within` add up to the difference; they are NaN where it cannot be split.
    """

    metric: str
    a: float
    b: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    better: Literal["higher", "lower"] | None = None
    mix: float | None = None

    @property
    def within(self) -> float | None:
        return None if self.mix is None else self.difference - self.mix

    @property
    def difference(self) -> float:
        return self.b - self.a

    @property
    def gain(self) -> float:
        """How much better B is, in the metric's own direction; 0 if it has none."""
        return {"higher": 1, "lower": -1, None: 0}[self.better] * self.difference

    def to_dict(self) -> dict[str, Any]:
        values = {"a": self.a, "b": self.b, "difference": self.difference}
        if self.mix is not None and self.within is not None:
            values |= {"mix": self.mix, "within": self.within}
        return {
            **{name: finite_or_none(value) for name, value in values.items()},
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
    return _newcombe(metric, a[metric], a.interval(metric), b[metric], b.interval(metric))


def from_limit(metric: str, limit: float, report: Report) -> Difference:
    """Between a fixed number, which is A, and a report."""
    exact = Interval(limit, limit, 0.0)
    return _newcombe(metric, limit, exact, report[metric], report.interval(metric))


def _newcombe(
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
