"""The accumulators of rows that have no label."""

from typing import Any, Literal, Self

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.bundles import WeightType
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.plain import Plain, Reporting
from streamevals.accumulators.saving import kind_of
from streamevals.errors import InputError
from streamevals.inputs.bad_row import shown
from streamevals.statistics.histogram import DEFAULT_BINS
from streamevals.tasks.predictions import PredictionsTask, ValuesTask

_OF_VALUES = ("mean", "std", "min", "max", "median", "quantile@0.95")


class Unlabelled(Reporting):
    def update(self, values: Any, *, weight: Any = None) -> None:  # type: ignore[override]
        """Add one value, or a batch: lists, NumPy, pandas, polars, Arrow or torch."""
        if not self._buffer.offer(0.0, values, weight):
            self._add(None, values, weight)


class Distribution(Unlabelled, saved=True):
    """The mean, spread and quantiles of any numbers: scores, latencies, costs or ratings.

    `better` says which way is good, for a comparison.

    >>> latency = Distribution(better="lower")
    >>> latency.update([12, 15, 11, 90])
    >>> latency.result()["median"], latency.result()["quantile@0.9"]
    (13.5, 90.0)
    """

    def __init__(
        self,
        *,
        better: Literal["higher", "lower"] | None = None,
        max_bins: int | None = None,
        weight_type: WeightType = "sampling",
    ) -> None:
        if better not in ("higher", "lower", None):
            raise InputError(f'better is {shown(better)}. Pass "higher" or "lower".')
        chosen = {"better": better, "max_bins": options.max_bins(max_bins, DEFAULT_BINS)}
        chosen |= options.optional(weight_type=options.weight_type(weight_type))
        super().__init__(MetricConfig(self.kind, chosen, ValuesTask(better=better), _OF_VALUES))


class Predictions(Unlabelled, saved=True):
    """What `accumulator` takes as `y_pred`, with no labels: for the `drift` of any kind of model.

    >>> from streamevals import MulticlassMetrics
    >>> today = Predictions(MulticlassMetrics(classes=["cat", "dog", "eel"]))
    >>> today.update([[0.7, 0.2, 0.1], [0.3, 0.5, 0.2]])
    >>> today.result()["mean_score"]
    0.6
    """

    def __init__(self, accumulator: Accumulator[Any]) -> None:
        model = options.accumulator(accumulator, "Predictions").blank().config
        if not (isinstance(accumulator, Plain) and model.task.has_labels):
            raise InputError(
                "Predictions takes a plain accumulator such as BinaryMetrics(). "
                "Grouped and Rolling go around it."
            )
        of_model = {k: v for k, v in model.options.items() if k != "metrics"}
        chosen = {"of": model.kind} | of_model
        super().__init__(MetricConfig(self.kind, chosen, PredictionsTask(model.task)))

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        of_model = dict(options)
        return cls(kind_of({"kind": of_model.pop("of")}).from_options(of_model))
