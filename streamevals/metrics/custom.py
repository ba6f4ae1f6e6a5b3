"""Metrics that users write. They are passed to an accumulator, and never registered."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from inspect import getdoc, signature
from typing import Any, Self, TypeVar, cast

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.metrics.composition import composed
from streamevals.metrics.declaration import ANY_NUMBER, Direction, Formula, Metric
from streamevals.metrics.means import mean_declaration
from streamevals.metrics.undefined import Undefined, require
from streamevals.statistics.values import Value
from streamevals.tasks.rows import MeasuredRows

UserFunction = TypeVar("UserFunction", bound=Callable[..., Any])
_OF_ROWS = ("y_true", "y_pred")
_NAME = re.compile("[a-z][a-z0-9_]*")  # as rules can name it
_ATTRIBUTE = "streamevals_metric"


@dataclass(frozen=True)
class CustomMetric:
    """What a state keeps of one, and its function where that is at hand."""

    name: str
    meaning: str
    better: Direction | None
    parts: tuple[str, ...]  # the metrics that it is of; none for a function of the rows
    function: Callable[..., Any] | None = field(default=None, repr=False)

    @staticmethod
    def of(function: Any) -> "CustomMetric | None":
        """Of a function that has been through `metric`."""
        state = getattr(function, _ATTRIBUTE, None)
        return state and CustomMetric.from_state(state["name"], state, function)

    def to_state(self) -> dict[str, Any]:
        return {"meaning": self.meaning, "better": self.better, "of": list(self.parts)}

    @classmethod
    def from_state(cls, name: str, state: Mapping[str, Any], function: Any = None) -> Self:
        meaning, better, parts = state["meaning"], state["better"], tuple(state["of"])
        are_texts = all(type(text) is str for text in (meaning, *parts))
        if not (are_texts and _NAME.fullmatch(name) and better in ("higher", "lower", None)):
            raise ValueError("a metric's declaration is impossible")
        return cls(name, meaning, better, parts, function)

    @property
    def statistic(self) -> str:
        return f"custom_{self.name}"

    @property
    def _way_back(self) -> str:
        return f"load(path, metrics=[{self.name}])"

    def declaration(self, task: str, parts: Sequence[Metric]) -> Metric:
        name, meaning, traits = (
            self.name,
            self.meaning,
            {"range": ANY_NUMBER, "better": self.better},
        )
        if self.parts:
            return composed(name, meaning, self._of_values, parts, **traits)  # type: ignore[arg-type]
        why = "its function gave some row no finite value"
        return mean_declaration(name, meaning, self.statistic, (task,), why, **traits)  # type: ignore[arg-type]

    def _of_values(self, *values: Value) -> Value:
        """A group at a time, so that the function may branch."""
        if self.function is None:
            raise Undefined(f"a state holds no function; open it with {self._way_back}")
        columns = np.broadcast_arrays(*values)
        rows = zip(*(column.reshape(-1).tolist() for column in columns), strict=True)
        named = (dict(zip(self.parts, row, strict=True)) for row in rows)
        found = np.array([_value_or_nan(self.function, row) for row in named])
        found = found.reshape(columns[0].shape)
        value = found if found.ndim else found.item()
        require(abs(value) < math.inf, "its function gave no finite value")
        return value

    def measure(self, rows: Any) -> Array:
        if self.function is None:
            raise InputError(
                f"New rows need the function of {self.name!r}, and a state holds none. "
                f"Open it with {self._way_back}."
            )
        y_true, y_pred = _read_only(rows.y_true), _read_only(rows.y_pred)
        values = np.asarray(self.function(y_true=y_true, y_pred=y_pred))
        if values.shape not in (y_true.shape, y_true.shape[:1]) or values.dtype.kind not in "fiub":
            raise InputError(
                f"{self.name} gave {values.dtype} of shape {values.shape} for y_true of shape "
                f"{y_true.shape}. Return a number for each row; their mean is taken for you."
            )
        values = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
        has_outputs = type(rows) is MeasuredRows
        return values if values.ndim == 1 or has_outputs else values.mean(axis=1)


def _value_or_nan(function: Callable[..., Any], values: dict[str, float]) -> float:
    if not all(map(math.isfinite, values.values())):
        return math.nan
    try:
        return float(function(**values))
    except (ArithmeticError, ValueError):  # such as 1 / 0 or math.log(0)
        return math.nan


def _read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def unknown_metric(name: str, task: str) -> Metric:
    """Stands in for one that a saved state names."""

    def formula() -> Value:
        raise Undefined("this release does not know the metric; upgrade streamevals")

    meaning = "A metric of a later release."
    found = Metric(name, meaning, Formula(formula, ()), (task,), ANY_NUMBER, None, is_default=False)
    return replace(found, remake=(unknown_metric, (name, task)))


def metric(
    *, better: Direction | None, name: str | None = None
) -> Callable[[UserFunction], UserFunction]:
    """Make a function into a metric, to be named in `metrics=`.

    With the parameters `y_true` and `y_pred`, it gives a number for each of some rows, and the
    metric is their mean. Otherwise its parameters name the metrics that it is worked out from.

    >>> from streamevals import BinaryMetrics
    >>> @metric(better="lower")
    ... def cost(fp, fn):
    ...     return fp + 7 * fn
    >>> metrics = BinaryMetrics(metrics=[cost])
    >>> metrics.update([1, 0, 1], [0.1, 0.9, 0.8])
    >>> metrics.result()["cost"]
    8.0
    """
    if better not in ("higher", "lower", None):
        raise InputError(f'better is {better!r}. Pass "higher", "lower" or None.')

    def marking(function: UserFunction) -> UserFunction:
        own = name or getattr(function, "__name__", "")
        if not _NAME.fullmatch(own) or own == "n":
            raise InputError(f"{own!r} cannot name a metric. Pass a name= such as 'my_cost'.")
        parameters = signature(function).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty]
        is_of_rows = sorted(needed) == sorted(_OF_ROWS)
        if not is_of_rows and (not needed or set(needed) & set(_OF_ROWS)):
            raise InputError(
                f"The parameters of {own} must be y_true and y_pred, or else the names of metrics."
            )

        @wraps(function)
        def marked(*values: Any, **named: Any) -> Any:
            return function(*values, **named)

        # Plain values, so that the function pickles as any other does.
        meaning = (getdoc(function) or "A metric of your own.").partition("\n")[0]
        state = CustomMetric(own, meaning, better, () if is_of_rows else tuple(needed)).to_state()
        setattr(marked, _ATTRIBUTE, state | {"name": own})
        return cast(UserFunction, marked)

    return marking
