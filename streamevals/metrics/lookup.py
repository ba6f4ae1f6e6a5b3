"""From a name to its metric: other names, parameters, and what a task's statistics allow."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from inspect import signature
from typing import Any

from streamevals.errors import InputError, closest
from streamevals.metrics.composition import over_outputs
from streamevals.metrics.custom import CustomMetric
from streamevals.metrics.declaration import (
    DECLARATIONS,
    METRICS,
    PREDICTIONS,
    Formula,
    Metric,
    arguments_of,
    example_name,
)
from streamevals.metrics.means import ROW_FUNCTIONS, RowFunction

# Each leads to the first of its metrics that the task has.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "specificity": ("tnr",),
    "sensitivity": ("recall",),
    "ppv": ("precision",),
    "auc": ("roc_auc", "roc_auc_macro"),
    "auroc": ("roc_auc", "roc_auc_macro"),
    "pr_auc": ("average_precision", "average_precision_macro"),
    "auprc": ("average_precision", "average_precision_macro"),
    "map": ("average_precision_macro",),
    "f1_score": ("f1", "f1_macro"),
    "dice": ("f1", "f1_macro"),
    "iou": ("jaccard", "jaccard_macro"),
    "miou": ("jaccard_macro",),
    "cross_entropy": ("log_loss",),
    "d2_log_loss": ("log_loss_skill",),
    "matthews_corrcoef": ("mcc",),
    "cohen_kappa": ("kappa",),
    "error_rate": ("zero_one_loss",),
    "exact_match": ("subset_accuracy",),
    "mean_absolute_error": ("mae",),
    "mean_squared_error": ("mse",),
    "root_mean_squared_error": ("rmse",),
    "mean_absolute_percentage_error": ("mape",),
    "d2_absolute_error": ("d2_pinball@0.5",),
    "poisson_deviance": ("tweedie_deviance@1",),
    "gamma_deviance": ("tweedie_deviance@2",),
}


@dataclass(frozen=True)
class Scope:
    """What metrics can be read from."""

    task: str
    statistics: frozenset[str]  # with several outputs, those that each one has
    constants: frozenset[str] = frozenset()
    row_fields: frozenset[str] = frozenset()  # of rows yet to come, which can be measured anew
    outputs: int | None = None
    custom: tuple[CustomMetric, ...] = ()

    def has(self, name: str) -> bool:
        if name in self.statistics or name in self.constants:
            return True
        function = row_function(name)
        return function is not None and self.row_fields.issuperset(function.fields)


def row_function(statistic: str) -> RowFunction | None:
    """The function whose mean has this name, such as "mean_pinball@0.9"."""
    family, _, number = statistic.partition("@")
    if family not in ROW_FUNCTIONS:
        return None
    function = ROW_FUNCTIONS[family]
    return RowFunction(function, {name: float(number) for name in _keywords(function) if number})


@lru_cache(maxsize=1024)
def _keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    if isinstance(function, Formula):
        function = function.function
    return tuple(
        p.name for p in signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY
    )


def _with_parameter(found: Metric, name: str) -> Metric:
    parameter = found.parameter
    if parameter is None:
        return found
    try:
        number = float(name.partition("@")[2])
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and parameter.allows(number)):
        raise InputError(
            f"{name!r} needs {parameter.wanted} after the @, as in {example_name(found)}."
        )

    def numbered(argument: str) -> str:
        takes_it = argument in ROW_FUNCTIONS and _keywords(ROW_FUNCTIONS[argument])
        return f"{argument}@{number!r}".removesuffix(".0") if takes_it else argument

    def given(function: Any) -> Any:
        if function is None:
            return None
        keywords = {name: number for name in _keywords(function) if name == parameter.name}
        return Formula(partial(function, **keywords), tuple(map(numbered, arguments_of(function))))

    parts = ("formula", "interval", "bounds", "slopes")
    return replace(found, **{part: given(getattr(found, part)) for part in parts})


def _candidates(name: str, task: str | None = None) -> list[Metric]:
    """Those of this task, or of any. A bad parameter is an InputError."""

    def of_task(family: str) -> list[Metric]:
        found = DECLARATIONS.get(family) or ([METRICS[family]] if family in METRICS else [])
        return [one for one in found if task is None or task in one.tasks]

    family, at, _ = name.partition("@")
    # A name that lacks its parameter is told so, unless it is a metric as it stands.
    declarations = of_task(family if not at and family in METRICS else family + "@")
    if declarations:
        return [_with_parameter(found, name) for found in declarations]
    return [
        replace(found, is_default=False, stands_for=other)
        for other in OTHER_NAMES.get(name, ())
        for found in _candidates(other, task)
    ]


@lru_cache(maxsize=1024)
def find_metric(name: str) -> Metric | None:
    """The metric of this name, such as "f1" or "fbeta@2". A bad parameter is an InputError."""
    for found in _candidates(name):
        return replace(found, name=name, remake=(find_metric, (name,)))
    return None


def declared(name: str) -> Metric:
    """The metric of a name that is known to be one."""
    return find_metric(name) or METRICS[name]


@lru_cache(maxsize=4096)
def metric_from(name: str, scope: Scope) -> Metric | None:
    """The metric of this name, if it can be read there."""
    found = _custom_from(name, scope)
    candidates = [] if found else _candidates(name, scope.task)
    if candidates:  # one that can do without labels does, since labelled rows are a biased part
        candidates = [*_candidates(name, *PREDICTIONS), *candidates]
    for candidate in candidates:
        if all(map(scope.has, candidate.needs)):
            found = candidate
            if scope.outputs:
                found = over_outputs(found, scope.outputs, scope.constants)
            break
    return found and replace(found, name=name, remake=(metric_from, (name, scope)))


def for_one_output(found: Metric) -> Metric:
    """The same metric, of a single output's statistics."""
    if found.remake is None or found.remake[0] is not metric_from:
        return found
    name, scope = found.remake[1]
    return metric_from(name, replace(scope, outputs=None)) or found


def _custom_from(name: str, scope: Scope) -> Metric | None:
    for custom in scope.custom:
        if custom.name == name:
            others = replace(scope, custom=tuple(one for one in scope.custom if one is not custom))
            parts = [found for part in custom.parts if (found := metric_from(part, others))]
            if len(parts) == len(custom.parts):
                return custom.declaration(scope.task, parts)
    return None


def names_in(scope: Scope) -> list[str]:
    """Of all the metrics that can be read there."""
    return [name for name in METRICS if metric_from(name, scope)]


def no_such_metric(name: str, scope: Scope, listed: Iterable[str] = ()) -> str:
    """Why it cannot be had, what may have been meant, and all that there are."""
    known = list(dict.fromkeys([*listed, *names_in(scope)]))
    choices = f"Choose from {', '.join(known)}." if known else "There are none."
    try:
        of_task, of_any = _candidates(name, scope.task), _candidates(name)
    except InputError:
        of_task = of_any = []
    if of_task and not scope.row_fields:
        remedy = "name it in metrics= or --metrics from the first row on"
        return f"{name!r} was not kept for these rows: {remedy}. {choices}"
    family, at, number = name.lower().partition("@")
    spellings = [*known, *(other for other in OTHER_NAMES if metric_from(other, scope))]
    if at:  # offer the number that was given
        spellings = [
            one.partition("@")[0] + at + number if "@" in one else one for one in spellings
        ]
    longer = [one for one in known if one.startswith((f"{family}_", f"{family}@"))]
    if of_any and longer:  # such as "f1", where there are several averages of it
        hint = f"Did you mean {' or '.join(map(repr, longer))}?"
    else:
        hint = closest(family.removesuffix("_score") + at + number, set(spellings) - {name})
    why = "does not apply to this input" if of_any else "is not a metric"
    return " ".join(filter(None, [f"{name!r} {why}.", hint, choices]))
