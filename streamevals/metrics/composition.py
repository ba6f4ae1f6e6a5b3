"""Metrics made of other metrics: a function of several, or one over several outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from streamevals.metrics import intervals
from streamevals.metrics.declaration import (
    METRICS,
    Formula,
    Function,
    Metric,
    Statistics,
    Traits,
    arguments_of,
    declare,
    sources_of,
)
from streamevals.statistics.values import Value, divide

_PROBES = np.linspace(0, 1, 9)


def _reading(function: Callable[[Statistics], Any], names: Iterable[str]) -> Formula:
    """A formula that gets these statistics together."""
    unique = tuple(dict.fromkeys(names))
    return Formula(lambda *values: function(Statistics(zip(unique, values, strict=True))), unique)


def composed(
    name: str,
    meaning: str,
    function: Callable[..., Value],
    parts: Sequence[Metric],
    **traits: Unpack[Traits],
) -> Metric:
    """A function of the values of its parts. With one part, it carries that one's ranges over."""

    def formula(statistics: Statistics) -> Value:
        return function(*(statistics.call(part.formula) for part in parts))

    needs = {need for part in parts for need in part.needs}
    usual: Traits = {"is_default": False, "is_total": any(part.is_total for part in parts)}
    usual["is_biased"] = any(part.is_biased for part in parts)
    usual["is_stepwise"] = any(part.is_stepwise for part in parts)
    usual["follows_mean"] = len(needs) == 1 and all(part.follows_mean for part in parts)
    usual["rests_on"] = tuple(dict.fromkeys(kind for part in parts for kind in part.rests_on))
    first, *others = parts
    tasks = tuple(task for task in first.tasks if all(task in part.tasks for part in others))
    reading = _reading(formula, (name for part in parts for name in part.arguments))
    if not others:
        usual["interval"] = _carried_interval(function, first)
        usual["bounds"] = _carried_bounds(function, first)
    elif needs == {"counts"} and tasks == ("binary",) and not usual["is_total"]:
        usual["interval"] = intervals.by_delta_method(lambda c: formula(Statistics(counts=c)))
    return Metric(name, meaning, reading, tasks, **(usual | traits))


def _span(function: Callable[..., Value], low: Value, high: Value) -> tuple[Value, Value]:
    """The least and the greatest that the function gives from `low` to `high`."""
    values = [function(low + share * (high - low)) for share in _PROBES]
    return np.min(values, axis=0), np.max(values, axis=0)


def _carried_interval(function: Callable[..., Value], part: Metric) -> Formula | None:
    if part.interval is None:
        return None

    def interval(statistics: Statistics) -> intervals.Ends | None:
        found = part.interval_of(statistics.call(part.formula), statistics)
        if found is None:
            return None
        low, high = _span(function, found[0], found[1])
        return low, high, found[2] * divide(high - low, found[1] - found[0])

    reading = _reading(interval, [*part.arguments, *arguments_of(part.interval)[1:]])
    return Formula(lambda _, *values: reading(*values), ("value", *reading.arguments))


def _carried_bounds(function: Callable[..., Value], part: Metric) -> Formula | None:
    bounds = part.bounds
    return bounds and Formula(
        lambda *values: _span(function, *bounds(*values)), arguments_of(bounds)
    )


def metric_of_metrics(**traits: Unpack[Traits]) -> Callable[[Function], Function]:
    """Declare a function of the metrics that its parameters name."""

    def declaring(function: Function) -> Function:
        parts = [METRICS[name] for name in arguments_of(function)]
        declare(composed(function.__name__, function.__doc__ or "", function, parts, **traits))
        return function

    return declaring


def output_name(statistic: str, output: int) -> str:
    return f"{statistic}[{output}]"


def by_output(statistics: Statistics) -> list[Statistics]:
    """Each output's own, as a single regression would have them."""
    names = [name for name in statistics.names() if name != "outputs"]
    shared = {name: statistics[name] for name in names if not name.endswith("]")}
    outputs = {f"{output}]": Statistics(shared) for output in range(statistics["outputs"])}
    for name in names:
        own, _, ending = name.partition("[")
        if ending in outputs:
            outputs[ending][own] = statistics[name]
    return list(outputs.values())


def over_outputs(metric: Metric, outputs: int, constants: Iterable[str]) -> Metric:
    """The mean of each output's value; of a maximum, the greatest.

    A mean of the rows is read from each row's mean over the outputs, which keeps its interval.
    """
    if metric.is_mean:
        return metric

    def lifted(function: Callable[..., Any]) -> Formula:
        sources = list(dict.fromkeys(sources_of(arguments_of(function))))
        names = [
            [name if name in constants else output_name(name, output) for name in sources]
            for output in range(outputs)
        ]

        def combined(statistics: Statistics) -> Any:
            each = [
                Statistics(zip(sources, map(statistics.__getitem__, own), strict=True)).call(
                    function
                )
                for own in names
            ]
            return np.max(each, axis=0) if metric.is_total else np.mean(each, axis=0)

        return _reading(combined, (name for own in names for name in own))

    bounds = metric.bounds and lifted(metric.bounds)
    return replace(
        metric, formula=lifted(metric.formula), bounds=bounds, interval=None, follows_mean=False
    )
