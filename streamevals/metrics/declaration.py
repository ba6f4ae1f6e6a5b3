"""How a metric is declared. Reports, checks, alerts and the docs all read these declarations."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from inspect import signature
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.metrics.row_kinds import TWO_CLASSES, RowKind
from streamevals.metrics.undefined import OVERFLOW, Undefined, unmet
from streamevals.statistics.values import Value

Function = TypeVar("Function", bound=Callable[..., Any])
BINARY, MULTICLASS, REGRESSION = ("binary",), ("multiclass",), ("regression",)
MULTILABEL, RANKING = ("multilabel",), ("ranking",)
CLASSIFICATION = BINARY + MULTICLASS
VALUES = ("values",)  # one column of numbers
PREDICTIONS = ("predictions",)  # all of a model's, whether or not they have a label
Direction = Literal["higher", "lower"]
IntervalFormula = Callable[..., tuple[Value, Value, Value] | None]
ANY_NUMBER, FROM_ZERO, UP_TO_ONE = (-math.inf, math.inf), (0, math.inf), (-math.inf, 1)


class Interval(NamedTuple):
    """A 95% confidence interval, and the standard error that tests of a difference use."""

    low: float
    high: float
    standard_error: float


class Parameter(NamedTuple):
    """The number that follows @ in a metric's name."""

    name: str
    example: float
    wanted: str  # what it may be, in words
    allows: Callable[[float], bool]


CUTOFF = Parameter("k", 10, "a whole number from 1", lambda k: k >= 1 and k.is_integer())


def share_parameter(name: str, example: float) -> Parameter:
    return Parameter(name, example, "a share between 0 and 1", lambda share: 0 < share < 1)


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula, with the names of its arguments in place of those in its signature."""

    function: Callable[..., Any]
    arguments: tuple[str, ...]

    def __call__(self, *values: Any, **parameter: float) -> Any:
        return self.function(*values, **parameter)


@lru_cache(maxsize=1024)
def arguments_of(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of what a formula is given, without its keyword parameters."""
    if isinstance(function, Formula):
        return function.arguments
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
        for source in (sources_of(arguments_of(DERIVED[name])) if name in DERIVED else [name])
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

    def names(self) -> list[str]:
        """Of the statistics and the constants."""
        return [name for name in self if name not in DERIVED]

    def __reduce__(self) -> tuple[Any, ...]:
        return Statistics, ({name: self[name] for name in self.names()},)

    def call(self, function: Callable[..., Any], *first: Any) -> Any:
        """The function of `first`, and of whatever its other parameters name."""
        return function(*first, *map(self.__getitem__, arguments_of(function)[len(first) :]))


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
    range: tuple[float, float] = (0, 1)
    better: Direction | None = "higher"
    baseline: str | float | None = None  # what a model that knows nothing gets: a metric or number
    interval: IntervalFormula | None = None
    bounds: Callable[..., tuple[Value, Value]] | None = None
    is_total: bool = False  # it grows with the rows, as a count or a maximum does
    is_biased: bool = False  # noise alone raises it, so an interval around it would miss
    is_stepwise: bool = False  # it moves from one row to the next, as a quantile does
    parameter: Parameter | None = None
    is_default: bool = True  # or else a report lists it only when it is named
    rank: int | None = None  # a comparison lists it unasked, and the lowest decides
    is_mean: bool = False  # of the rows, as its one statistic has it
    follows_mean: bool = False  # it is a function of that mean
    rests_on: tuple[RowKind, ...] = TWO_CLASSES  # where rows have classes, and it follows no mean
    # For the delta method: how it moves with the weight in cells of a confusion table.
    slopes: Callable[..., Array] | None = None
    stands_for: str | None = None  # the metric that this is another name of
    # A function and its arguments that give this metric again, since formulas do not pickle.
    remake: tuple[Any, ...] | None = field(default=None, compare=False, repr=False)

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return arguments_of(self.formula)

    @cached_property
    def needs(self) -> frozenset[str]:
        """The statistics and constants that it is read from."""
        return frozenset(sources_of(self.arguments))

    @cached_property
    def reads(self) -> frozenset[str]:
        """Those that it needs, and those of its interval and its bounds."""
        of_interval = arguments_of(self.interval)[1:] if self.interval else ()
        of_bounds = arguments_of(self.bounds) if self.bounds else ()
        return self.needs.union(sources_of([*of_interval, *of_bounds]))

    @property
    def needs_labels(self) -> bool:
        """Otherwise it is of a report's `predictions`, and not of its `n` rows."""
        return self.tasks != PREDICTIONS

    def evaluate(self, statistics: Mapping[str, Any]) -> tuple[float, str | None]:
        """The value for one group, or NaN and why."""
        try:
            value = self.formula(*map(statistics.__getitem__, self.arguments))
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
        try:
            low, high = statistics.call(self.bounds)
        except (ArithmeticError, Undefined):
            return None
        return _where_finite(np.array([np.minimum(low, value), np.maximum(high, value)]))

    @np.errstate(all="ignore")
    def interval_of(self, value: Value, statistics: Statistics) -> Array | None:
        """Rows of lows, highs and standard errors; NaN for a group that has none."""
        if self.interval is None or np.isnan(value).all():
            return None
        try:
            found = statistics.call(self.interval, np.asarray(value)[()])
        except (ArithmeticError, Undefined):  # such as where squares of weights overflow
            return None
        return None if found is None else self.within_range(value, np.array(found))

    def within_range(self, value: Value, interval: Array) -> Array:
        """The interval cut to what the metric can be, and made to hold the value."""
        low, high, error = _where_finite(interval)
        low = np.minimum(np.maximum(low, self.range[0]), value)
        high = np.maximum(np.minimum(high, self.range[1]), value)
        return _where_finite(np.array([low, high, error]))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.remake or (_first_declared, (self.name,))


def _where_finite(rows: Array) -> Array:
    return np.where(np.isfinite(rows).all(axis=0), rows, np.nan)


# Each name's first declaration. One that takes a parameter is under its example, as "fbeta@2".
METRICS: dict[str, Metric] = {}
# All of them, since tasks may differ in their formulas. With a parameter, as "fbeta@".
DECLARATIONS: dict[str, list[Metric]] = {}


def _first_declared(name: str) -> Metric:
    return METRICS[name]


def declare(found: Metric) -> None:
    family = found.name + "@" * bool(found.parameter)
    found = replace(found, is_default=False) if found.parameter else found
    DECLARATIONS.setdefault(family, []).append(found)
    METRICS.setdefault(example_name(found), found)


def example_name(found: Metric) -> str:
    """The name of a declaration as a user might write it."""
    return f"{found.name}@{found.parameter.example:g}" if found.parameter else found.name


class Traits(TypedDict, total=False):
    """The optional fields of a Metric."""

    range: tuple[float, float]
    better: Direction | None
    baseline: str | float | None
    interval: IntervalFormula | None
    bounds: Callable[..., tuple[Value, Value]] | None
    is_total: bool
    is_biased: bool
    is_stepwise: bool
    parameter: Parameter | None
    is_default: bool
    rank: int | None
    is_mean: bool
    follows_mean: bool
    rests_on: tuple[RowKind, ...]
    slopes: Callable[..., Array] | None


class MeanTraits(TypedDict):
    is_mean: bool
    follows_mean: bool


A_MEAN = MeanTraits(is_mean=True, follows_mean=True)


def metric(
    tasks: tuple[str, ...], name: str | None = None, **traits: Unpack[Traits]
) -> Callable[[Function], Function]:
    """Declare the decorated formula as a metric of these tasks; its docstring is its meaning.

    The formula, `interval` and `bounds` get the `parameter` by keyword, if they take it.
    """

    def declaring(formula: Function) -> Function:
        declare(Metric(name or formula.__name__, formula.__doc__ or "", formula, tasks, **traits))
        return formula

    return declaring
