"""Checks of the accumulators' options. Each gives the option in the form that is saved."""

import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from streamevals.accumulators.accumulator import Accumulator
from streamevals.columns import MAX_CLASSES, Label
from streamevals.errors import InputError, suggest
from streamevals.inputs.bad_row import shown
from streamevals.inputs.categories import as_class
from streamevals.metrics.custom import CustomMetric
from streamevals.results.report import Report
from streamevals.statistics.histogram import ALLOWED_BINS


class SavedMetrics(NamedTuple):
    """The `metrics` of a saved state. They may be of a later release, and lack their functions."""

    names: Sequence[str]
    custom: Sequence[CustomMetric]


def metrics(values: Any) -> tuple[list[str], tuple[CustomMetric, ...]]:
    """Their names, and those that are the user's own."""
    if isinstance(values, SavedMetrics):
        return names(values.names, "metrics"), tuple(values.custom)
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    found, custom = [], dict[str, CustomMetric]()
    for value in values if is_many else [values]:
        if own := CustomMetric.of(value):
            if custom.setdefault(own.name, own) != own:
                raise InputError(f"Two metrics are named {own.name!r}. Give one another name=.")
        elif callable(value):
            raise InputError(f"{shown(value)} is no metric yet. Decorate it with @metric(better=).")
        found.append(own.name if own else value)
    if not found:
        raise InputError("metrics is empty. Name some, or leave it out to get the usual ones.")
    return names(found, "metrics"), tuple(custom.values())


def optional(**chosen: Any) -> dict[str, Any]:
    """Those that are set. The others are not saved, so that earlier releases open the state."""
    return {name: value for name, value in chosen.items() if value is not None}


def weight_type(value: Any) -> str | None:
    if not isinstance(value, str) or value not in ("sampling", "count"):
        raise InputError(f'weight_type is {shown(value)}. Pass "sampling" or "count".')
    return None if value == "sampling" else value


def ignore_index(value: Any) -> int | None:
    return None if value is None else whole_number(value, "ignore_index", range(-(2**31), 2**32))


def accumulator(value: Any, wrapper: str) -> Accumulator[Any]:
    if not isinstance(value, Accumulator):
        raise InputError(f"{wrapper} takes an accumulator such as BinaryMetrics(): {shown(value)}.")
    return value


def template(value: Any, wrapper: str) -> Accumulator[Any]:
    if accumulator(value, wrapper).n:
        raise InputError(f"{wrapper} takes an accumulator with no rows. Pass its blank().")
    blank: Accumulator[Any] = value.blank()
    return blank


def whole_number(value: Any, option: str, allowed: range) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) not in allowed:
        limits = f"from {allowed[0]:,} to {allowed[-1]:,}"
        raise InputError(f"{option} is {shown(value)}. Pass a whole number {limits}.")
    return int(value)


def max_bins(value: Any, default: int | None) -> int | None:
    return default if value is None else whole_number(value, "max_bins", ALLOWED_BINS)


def check_score_type(value: Any, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"score_type cannot be {shown(value)} here. {suggest('', allowed)}")


def threshold(value: Any, score_type: str) -> float | None:
    if value is None:
        return {"probability": 0.5, "logit": 0.0}.get(score_type)
    if score_type == "label":
        raise InputError("Predicted classes take no threshold. Pass scores, or leave it out.")
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"threshold is {shown(value)}. Pass a finite number.")
    if score_type == "probability" and not 0 <= float(value) <= 1:
        raise InputError(f"threshold is {shown(value)}, but probabilities run from 0 to 1.")
    return float(value)


def positive(value: Any) -> Label | None:
    return None if value is None else _one_class(value, "positive")


def classes(values: Any, fewest: int = 2) -> list[Label] | None:
    if values is None:
        return None
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"classes is {shown(values)}. Pass a list, in the order of the columns.")
    labels = [_one_class(value, "classes") for value in values]
    if not fewest <= len(labels) <= MAX_CLASSES:
        limits = f"from {fewest} to {MAX_CLASSES:,}"
        raise InputError(f"classes has {len(labels):,} values. Pass {limits}.")
    if len(set(map(str, labels))) < len(labels):
        raise InputError(f"classes names a class twice: {shown(labels)}.")
    return labels


def _one_class(value: Any, option: str) -> Label:
    label = as_class(value)
    if label is None:
        raise InputError(f"{option}: {shown(value)} is not a class. Pass text or a number.")
    return label


def names(values: Any, option: str) -> list[str]:
    """One name or several, without repeats."""
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    found = list(values) if is_many else [values]
    if not all(isinstance(name, str) for name in found):
        raise InputError(f"{option} is {shown(values)}. Pass text, or a list of texts.")
    return list(dict.fromkeys(found))


def one_column(first: Any, second: Any) -> Any:
    """The values that `update` was given, first or as `y_pred`, where rows have no labels."""
    if (first is None) == (second is None):
        raise InputError("These rows have no labels. Pass one column, and any weight as weight=.")
    return second if first is None else first


def check_readable(kind: str, result: object, name: str) -> None:
    """For a metric that an accumulator does not list. A bundle's result may give it even so."""
    if not isinstance(result, Report):
        raise InputError(f"{kind} has no metric {name!r}. Use a bundle, such as BinaryMetrics.")
    if result.find(name) is None:
        raise InputError(f"{kind} has no metric {name!r}. {result.why_not(name)}")
