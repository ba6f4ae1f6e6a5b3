"""How a metric is declared. Reports, checks, alerts and the docs all read these declarations."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from inspect import signature
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.metrics.undefined import OVERFLOW, Undefined, unmet
from streamevals.statistics.values import Value

Function = TypeVar("Function", bound=Callable[..., Any])
BINARY, MULTICLASS, REGRESSION = ("binary",), ("multiclass",), ("regression",)
CLASSIFICATION = BINARY + MULTICLASS
VALUES = ("values",)  # one column of numbers
PREDICTIONS = ("predictions",)  # all of a model's, whether or not they have a label


class Interval(NamedTuple):
    """A 95% confidence interval, and the standard error that tests of a difference use."""

    low: float
    high: float
    standard_error: float


class Parameter(NamedTuple):
    """The number that follows @ in a metric's name."""

    name: str
    example: float
    range: tuple[float, float]  # the ends are left out


@lru_cache(maxsize=1024)
def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of what a formula is given, without its keyword parameters."""
    parameters = signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)


DERIVED: dict[str, Callable[..., Any]] = {}


def derived(function: Function) -> Function:
    """Declare a step that formulas share. They ask for it by name, as they do for a statistic."""
    DERIVED[function.__name__] = function
    return function


def sources_of(names: Iterable[str]) -> list[str]:
    """The statistics and constants that these come from."""
    return [
        source
        for name in names
        for source in (sources_of(_arguments(DERIVED[name])) if name in DERIVED else [name])
    ]


class Statistics(dict[str, Any]):
    """What formulas read, by name: the statistics of some groups, and their task's constants.

    Derived values are worked out when first asked for.
    """

    __slots__ = ()

    def __missing__(self, name: str) -> Any:
        if name not in DERIVED:
            raise Undefined(f'the statistic "{name}" was not kept for all the rows')
        value = self[name] = self.call(DERIVED[name])
        return value

    def evaluate(self, metric: "Metric") -> tuple[float, str | None]:
        return metric.evaluate(self)

    def names(self) -> list[str]:
        """Of the statistics and the constants."""
        return [name for name in self if name not in DERIVED]

    def __reduce__(self) -> tuple[Any, ...]:
        return Statistics, ({name: self[name] for name in self.names()},)

    def call(self, function: Callable[..., Any], *first: Any) -> Any:
        """The function of `first`, and of whatever its other parameters name."""
        return function(*first, *map(self.__getitem__, _arguments(function)[len(first) :]))


@dataclass(frozen=True)
class Metric:
    """A formula whose parameters are named for the statistics that it needs.

    So are those of `bounds`, and of `interval` after the first, which is the metric's value. All
    three take one group as floats, or many as arrays.
    """

    name: str
    meaning: str
    formula: Callable[..., Value]
    tasks: tuple[str, ...]
    range: tuple[float, float]
    better: Literal["higher", "lower"] | None
    baseline: str | float | None  # what a model that knows nothing gets: a metric or a number
    interval: Callable[..., tuple[Value, Value, Value] | None] | None
    bounds: Callable[..., tuple[Value, Value]] | None
    is_total: bool  # it grows with the rows, as a count or a maximum does, and estimates nothing
    parameter: Parameter | None  # such a metric is given only when it is named

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return _arguments(self.formula)

    @cached_property
    def needs(self) -> frozenset[str]:
        """The statistics and constants that it is read from."""
        return frozenset(sources_of(self.arguments))

    @property
    def needs_labels(self) -> bool:
        """Otherwise it is of a report's `predictions`, and not of its `n` rows."""
        return self.tasks != PREDICTIONS

    def evaluate(self, statistics: Mapping[str, Any]) -> tuple[float, str | None]:
        """The value for one group, or NaN and why."""
        return self.apply(map(statistics.__getitem__, self.arguments))

    def apply(self, arguments: Iterable[Any]) -> tuple[float, str | None]:
        try:
            value = self.formula(*arguments)
            if math.isfinite(value):
                return float(value) + 0.0, None
        except Undefined as why:
            return math.nan, str(why)
        except ArithmeticError:
            pass
        return math.nan, OVERFLOW

    @np.errstate(all="ignore")
    def evaluate_all(self, statistics: Statistics, groups: int) -> tuple[Array, Array]:
        """The value for each group, and for each NaN among them why."""
        if groups == 1:
            value, why = self.evaluate(statistics)
            return np.array([value]), np.array([why], object)
        failures: list[tuple[Any, str]] = []
        token = unmet.set(failures)
        try:
            values = statistics.call(self.formula) + np.zeros(groups)
        except Undefined as why_not:
            values = np.zeros(groups)
            failures.append((slice(None), str(why_not)))
        finally:
            unmet.reset(token)
        reasons = np.full(groups, None)
        for failed, reason in reversed([*failures, (~np.isfinite(values), OVERFLOW)]):
            values[failed], reasons[failed] = np.nan, reason
        return values, reasons

    @np.errstate(all="ignore")
    def bounds_of(self, value: Value, statistics: Statistics) -> Array | None:
        """Between what the exact value lies: a row of lows and one of highs, NaN where unknown."""
        if self.bounds is None or np.isnan(value).all():
            return None
        if all(getattr(statistics[name], "is_exact", True) for name in self.needs):
            return np.array([value, value])
        low, high = statistics.call(self.bounds)
        return _where_finite(np.array([np.minimum(low, value), np.maximum(high, value)]))

    @np.errstate(all="ignore")
    def interval_of(self, value: Value, statistics: Statistics) -> Array | None:
        """Rows of lows, highs and standard errors; NaN for a group that has none."""
        if self.interval is None or np.isnan(value).all():
            return None
        try:
            found = statistics.call(self.interval, np.asarray(value)[()])
        except ArithmeticError:  # squares of extreme weights leave float64's range
            return None
        if found is None:
            return None
        low, high, error = _where_finite(np.array(found))
        low = np.minimum(np.maximum(low, self.range[0]), value)
        high = np.maximum(np.minimum(high, self.range[1]), value)
        return _where_finite(np.array([low, high, error]))

    def __reduce__(self) -> tuple[Any, ...]:
        return find_metric, (self.name,)


def _where_finite(rows: Array) -> Array:
    return np.where(np.isfinite(rows).all(axis=0), rows, np.nan)


METRICS: dict[str, Metric] = {}


def metric(
    tasks: tuple[str, ...],
    *,
    range: tuple[float, float] = (0, 1),
    better: Literal["higher", "lower"] | None = "higher",
    baseline: str | float | None = None,
    interval: Callable[..., tuple[Value, Value, Value] | None] | None = None,
    bounds: Callable[..., tuple[Value, Value]] | None = None,
    is_total: bool = False,
    parameter: Parameter | None = None,
) -> Callable[[Function], Function]:
    """Declare the decorated formula as a metric of these tasks; its docstring is its meaning.

    The formula, `interval` and `bounds` get the `parameter`, if there is one, by keyword.
    """

    def declare(formula: Function) -> Function:
        name, meaning = formula.__name__, formula.__doc__ or ""
        traits = range, better, baseline, interval, bounds, is_total, parameter
        METRICS[name] = Metric(name, meaning, formula, tasks, *traits)
        return formula

    return declare


@lru_cache(maxsize=1024)
def find_metric(name: str) -> Metric | None:
    """The metric of this name, such as "f1" or "fbeta@2". A bad parameter is an InputError."""
    family, _, text = name.partition("@")
    found = METRICS.get(family)
    if found is None or found.parameter is None:
        return found if name == family else None
    parameter = found.parameter
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    low, high = parameter.range
    if not low < number < high:
        raise InputError(
            f"{name!r} needs a {parameter.name} between {low:g} and {high:g} after the @, "
            f"as in {family}@{parameter.example:g}."
        )

    def given(function: Any) -> Any:
        return function and partial(function, **{parameter.name: number})

    functions = {part: given(getattr(found, part)) for part in ("formula", "interval", "bounds")}
    return replace(found, name=name, **functions)


def declared(name: str) -> Metric:
    """The metric of a name that is known to be one."""
    return find_metric(name) or METRICS[name]


def metric_from(name: str, task: str, at_hand: Collection[str]) -> Metric | None:
    """The metric of this name, if it can be read from these statistics and constants of a task."""
    found = find_metric(name)
    is_possible = found and task in found.tasks and all(need in at_hand for need in found.needs)
    return found if is_possible else None
