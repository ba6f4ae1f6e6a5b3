"""Metrics that are the mean of a function of each row. Each keeps a statistic of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.metrics import intervals
from streamevals.metrics.declaration import (
    A_MEAN,
    Formula,
    Function,
    Metric,
    Traits,
    arguments_of,
    declare,
)
from streamevals.metrics.undefined import OVERFLOW, require
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value


@dataclass(frozen=True)
class RowFunction:
    """Its parameters name attributes of a task's `Rows`. A row with no value is NaN or inf."""

    function: Callable[..., Array]
    parameter: dict[str, float] = field(default_factory=dict)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return arguments_of(self.function)

    def __call__(self, rows: Any) -> Array:
        values = self.function(*[getattr(rows, name) for name in self.fields], **self.parameter)
        return values.astype(np.float64, copy=False)


# By the name of the statistic that is their mean, as a formula asks for it.
ROW_FUNCTIONS: dict[str, Callable[..., Array]] = {}


def averaged(function: Function) -> Function:
    """Declare a function of the rows. Formulas get its mean as `mean_` and its name."""
    ROW_FUNCTIONS[f"mean_{function.__name__}"] = function
    return function


def mean_of(values: Mean | Moments) -> Value:
    require(values.weight)
    return values.mean


def finite_mean(values: Mean, reason: str = OVERFLOW) -> Value:
    mean = mean_of(values)
    require(abs(mean) < np.inf, reason)
    return mean


def mean_declaration(
    name: str,
    meaning: str,
    statistic: str,
    tasks: tuple[str, ...],
    undefined: str = OVERFLOW,
    **traits: Unpack[Traits],
) -> Metric:
    formula = Formula(lambda values: finite_mean(values, undefined), (statistic,))
    interval = Formula(intervals.of_mean_within(traits.get("range", (0, 1))), ("value", statistic))
    usual = Metric(name, meaning, formula, tasks, is_default=False, interval=interval, **A_MEAN)
    return replace(usual, **traits)


def mean_metric(
    tasks: tuple[str, ...],
    name: str | None = None,
    undefined: str = OVERFLOW,
    **traits: Unpack[Traits],
) -> Callable[[Function], Function]:
    """Declare the mean of the decorated function. `undefined` says why a row may have no value."""

    def declaring(function: Function) -> Function:
        own, meaning = averaged(function).__name__, function.__doc__ or ""
        declare(mean_declaration(name or own, meaning, f"mean_{own}", tasks, undefined, **traits))
        return function

    return declaring
