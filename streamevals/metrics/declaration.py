"""How a metric is declared. Reports, checks, alerts and the docs all read these declarations."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

Formula = TypeVar("Formula", bound=Callable[..., float])
NO_ROWS = "there are no rows"


class Undefined(Exception):
    """Raised by a formula, with the reason that it has no value."""


class Interval(NamedTuple):
    """A 95% confidence interval, and the standard error that tests of a difference use."""

    low: float
    high: float
    standard_error: float


@dataclass(frozen=True)
class Metric:
    """A formula whose parameters are named for the statistics that it needs.

    `interval` takes the value and then those statistics; `bounds` takes the statistics.
    """

    name: str
    meaning: str
    formula: Callable[..., float]
    needs: tuple[str, ...]
    tasks: tuple[str, ...]
    range: tuple[float, float]
    better: Literal["higher", "lower"] | None
    baseline: str | float | None  # what a model that knows nothing gets: a metric or a number
    interval: Callable[..., Interval | None] | None
    bounds: Callable[..., tuple[float, float]] | None
    is_total: bool  # it grows with the rows, as a count or a maximum does, and estimates nothing

    def evaluate(self, statistics: Mapping[str, Any]) -> tuple[float, str | None]:
        """The value, or NaN and why."""
        try:
            needs = self.needs
            if len(needs) == 1:  # most have, and a read after every row feels the difference
                value = self.formula(statistics[needs[0]])
            else:
                value = self.formula(*map(statistics.__getitem__, needs))
            if math.isfinite(value):
                return value + 0.0, None
        except Undefined as why:
            return math.nan, str(why)
        except ArithmeticError:
            pass
        return math.nan, "the values or weights are beyond the range of float64"

    def certainty(self, value: float, statistics: Mapping[str, Any]) -> tuple[float, float] | None:
        """Between what the exact value lies, for a metric read from a histogram."""
        if self.bounds is None or math.isnan(value):
            return None
        needed = [statistics[name] for name in self.needs]
        if getattr(needed[0], "is_exact", False):
            return value, value
        low, high = self.bounds(*needed)
        return (min(low, value), max(high, value)) if math.isfinite(high) else None

    def confidence(self, value: float, statistics: Mapping[str, Any]) -> Interval | None:
        if self.interval is None or math.isnan(value):
            return None
        try:
            found = self.interval(value, *map(statistics.__getitem__, self.needs))
        except (ArithmeticError, ValueError):  # squares of extreme weights leave float64's range
            return None
        if found is None or not math.isfinite(sum(found)):
            return None
        low, high, error = found
        if self.range[0] <= low <= value <= high <= self.range[1]:
            return found
        return Interval(
            min(max(low, self.range[0]), value), max(min(high, self.range[1]), value), error
        )


METRICS: dict[str, Metric] = {}
BINARY, MULTICLASS, REGRESSION = ("binary",), ("multiclass",), ("regression",)
CLASSIFICATION = BINARY + MULTICLASS


def metric(
    tasks: tuple[str, ...],
    *,
    range: tuple[float, float] = (0, 1),
    better: Literal["higher", "lower"] | None = "higher",
    baseline: str | float | None = None,
    interval: Callable[..., Interval | None] | None = None,
    bounds: Callable[..., tuple[float, float]] | None = None,
    is_total: bool = False,
) -> Callable[[Formula], Formula]:
    """Declare the decorated formula as a metric of these tasks; its docstring is its meaning."""

    def declare(formula: Formula) -> Formula:
        name, code = formula.__name__, formula.__code__
        needs = code.co_varnames[: code.co_argcount]
        METRICS[name] = Metric(
            name,
            formula.__doc__ or "",
            formula,
            needs,
            tasks,
            range,
            better,
            baseline,
            interval,
            bounds,
            is_total,
        )
        return formula

    return declare


def ratio(part: float, whole: float, undefined: str = NO_ROWS) -> float:
    if not whole:
        raise Undefined(undefined)
    return part / whole
