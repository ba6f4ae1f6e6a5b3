"""Any accumulator as one of river's metrics."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn, Self
from weakref import WeakKeyDictionary

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.errors import InputError, suggest
from streamevals.integrations.extras import needing
from streamevals.metrics import Metric, declared
from streamevals.results.confusion import Confusion
from streamevals.results.reports import Reports
from streamevals.tasks.auto_task import AutoTask

with needing("river"):
    from river import metrics

# Stands in for infinity, of which river's ensembles would make NaN as they weigh their members.
_HUGE = 1e100


class _Row(NamedTuple):
    y_true: Any
    y_pred: Any
    given_to: set[int]  # the ids of RiverMetrics


# A sum of metrics hands each row to all its members, and river builds some sums without telling
# them. So the members that share an accumulator recognize the row that it took last.
_LAST_ROWS: WeakKeyDictionary[Accumulator[Any], _Row] = WeakKeyDictionary()


class RiverMetric(metrics.base.Metric):  # type: ignore[misc]
    """Feeds `accumulator`, and shows river its metric `name`. The accumulator has all the others.

    `name` may be left out where there is only one, as with LogLoss.
    """

    def __new__(cls, accumulator: Any = None, name: str | None = None) -> "RiverMetric":
        # river goes by a metric's base class, to choose what it feeds it and adds it to.
        if cls is RiverMetric and isinstance(accumulator, Accumulator):
            is_regression = accumulator.config.task.name == "regression"
            return object.__new__(_Regression if is_regression else _Classification)
        return object.__new__(cls)

    def __init__(self, accumulator: Accumulator[Any], name: str | None = None) -> None:
        self.accumulator = options.accumulator(accumulator, "RiverMetric")
        if accumulator.config.task.has_vectors:
            raise InputError("RiverMetric takes one label a row, and these metrics take several.")
        if isinstance(accumulator.blank().result(), Reports | Confusion):
            raise InputError(
                "river reads one number, and this accumulator gives a table. Pass BinaryMetrics, "
                "MulticlassMetrics, RegressionMetrics or a single metric, in Rolling if you like."
            )
        config = accumulator.config
        names = list(config.metrics)
        if isinstance(config.task, AutoTask):
            names = list(config.wanted or ())
        if name is None and len(config.metrics) == 1:
            name = names[0]
        if name is None:
            raise InputError(f"Name the metric for river to read. {suggest('', names)}")
        if name not in names:
            options.check_readable(config.kind, accumulator.blank().result(), name)
        self.name = name
        if last := _LAST_ROWS.get(accumulator):
            last.given_to.add(id(self))  # a row from before this metric is never one of its own

    def update(self, y_true: Any, y_pred: Any, w: float | None = None) -> None:
        """Add a row, unless the model has no prediction for it yet."""
        if y_pred is None or (isinstance(y_pred, dict) and not any(y_pred.values())):
            return
        last = _LAST_ROWS.get(self.accumulator)
        if (
            last
            and id(self) not in last.given_to
            and last.y_true is y_true
            and last.y_pred is y_pred
        ):
            last.given_to.add(id(self))
            return
        self.accumulator.update(y_true, y_pred, w)
        _LAST_ROWS[self.accumulator] = _Row(y_true, y_pred, {id(self)})

    def revert(self, y_true: Any, y_pred: Any, w: float | None = None) -> NoReturn:
        raise InputError(
            "An accumulator never subtracts a row. In place of river's Rolling, "
            "use RiverMetric(streamevals.Rolling(accumulator, size), name)."
        )

    def get(self) -> float:
        """The value, or the worst possible where it is undefined, since river sorts by it."""
        value = self._value()
        if not math.isnan(value) or self._declaration.better is None:
            return value
        lowest, highest = self._declaration.range
        return float(max(lowest, -_HUGE) if self.bigger_is_better else min(highest, _HUGE))

    def _value(self) -> float:
        result = self.accumulator.result()
        return float(result[self.name] if isinstance(result, Mapping) else result)

    @property
    def _declaration(self) -> Metric:
        return self.accumulator.config.metrics.get(self.name) or declared(self.name)

    @property
    def bigger_is_better(self) -> bool:
        better = self._declaration.better
        if better is None:
            raise InputError(f"{self.name} cannot rank models: neither higher nor lower is better.")
        return better == "higher"

    @property
    def requires_labels(self) -> bool:
        """Whether river is to call `predict_one`, and not `predict_proba_one`."""
        config = self.accumulator.config
        return config.task.name == "regression" or config.options.get("score_type") == "label"

    def works_with(self, model: Any) -> bool:
        config = self.accumulator.config
        score_type = config.options.get("score_type", "raw")
        if config.task.name == "regression":
            return bool(metrics.MAE().works_with(model))
        if score_type == "logit":  # river's classifiers give probabilities
            return False
        like = metrics.ROCAUC if score_type == "raw" else metrics.Accuracy  # anomaly scores rank
        return bool(like().works_with(model))

    def __add__(self, other: Any) -> Any:
        members = list(other) if isinstance(other, metrics.base.Metrics) else [other]
        if any(member is self for member in members):
            raise InputError(f"{self.name} is in the sum twice, and would count each row twice.")
        return metrics.base.Metrics([self, *members])

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        # A model that clones itself passes this metric's own accumulator among `new_params`.
        params = {"accumulator": self.accumulator, "name": self.name, **(new_params or {})}
        given = options.accumulator(params.pop("accumulator"), "RiverMetric")
        return type(self)(given.copy() if include_attributes else given.blank(), **params)

    def __repr__(self) -> str:
        return f"{self.name}: {self._value():.6g}"


class _Classification(RiverMetric, metrics.base.ClassificationMetric):  # type: ignore[misc]
    pass


class _Regression(RiverMetric, metrics.base.RegressionMetric):  # type: ignore[misc]
    pass


# The steps of iter_progressive_val_score hold a metric under the name of its class.
_Classification.__name__ = _Regression.__name__ = "RiverMetric"
