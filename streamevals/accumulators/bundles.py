"""The accumulators that give every metric of a task, as a Report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from streamevals.accumulators import options
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.plain import Reporting
from streamevals.columns import MAX_CLASSES, Label
from streamevals.errors import InputError
from streamevals.metrics import METRICS, retrieval
from streamevals.metrics.declaration import DECLARATIONS
from streamevals.metrics.lookup import metric_from, no_such_metric
from streamevals.statistics.histogram import DEFAULT_BINS
from streamevals.tasks.binary import BinaryTask
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.multilabel import MultilabelTask
from streamevals.tasks.outputs import OutputsTask
from streamevals.tasks.ranking import RankingTask
from streamevals.tasks.regression import RegressionTask
from streamevals.tasks.task import Task

Metrics = Iterable[str | Callable[..., Any]]  # names, and functions decorated with @metric
ScoreType = Literal["probability", "logit", "raw", "label"]
WeightType = Literal["sampling", "count"]
_SCORE_TYPES = ("probability", "logit", "raw", "label")


class Bundle(Reporting):
    _usual: tuple[str, ...] | None = None  # its metrics, if they are not those declared as default

    def __init__(
        self, task: Task, metrics: Metrics | None, weight_type: WeightType, **chosen: Any
    ) -> None:
        names, custom = (None, ()) if metrics is None else options.metrics(metrics)
        chosen |= options.optional(weight_type=options.weight_type(weight_type))
        wanted = self._usual if names is None else tuple(names)
        config = MetricConfig(self.kind, chosen | {"metrics": names}, task, wanted, custom=custom)
        if isinstance(metrics, options.SavedMetrics):
            unknown = [name for name in metrics.names if not _can_read(name, config)]
            config = replace(config, unknown=tuple(unknown))
        else:
            _check_metrics(config)
        super().__init__(config.lean())

    def also_keeping(self, metrics: Iterable[str]) -> Self:
        """A blank one whose reports can give these metrics too. It lists those that need more kept.

        >>> list(RegressionMetrics(metrics=["mae"]).also_keeping(["mape"]).result())
        ['mae', 'mape']
        """
        config, known = self.config, self.config.blank_report
        more = [name for name in options.names(metrics, "metrics") if known.find(name) is None]
        if not more:
            return self.blank()
        functions = {custom.name: custom.function for custom in config.custom}
        kept = [functions.get(name) or name for name in config.metrics]
        return self.from_options({**config.options, "metrics": [*kept, *more]})


def _can_read(name: str, config: MetricConfig) -> bool:
    try:
        return metric_from(name, config.scope) is not None
    except InputError:
        return False


def _check_metrics(config: MetricConfig) -> None:
    scope, own = config.scope, [custom.name for custom in config.custom]
    for custom in config.custom:
        if custom.name in METRICS or f"{custom.name}@" in DECLARATIONS:
            raise InputError(
                f"There is a metric {custom.name!r} already. Give yours another name=."
            )
        for part in custom.parts:
            if part == custom.name or not metric_from(part, scope):
                why = no_such_metric(part, scope, set(own) - {custom.name})
                raise InputError(f"The parameters of {custom.name} must name metrics, and {why}")
    for name in config.wanted or ():
        if name not in config.metrics:
            raise InputError(no_such_metric(name, scope))


class BinaryMetrics(Bundle, saved=True):
    """Every metric of a binary classifier.

    `score_type` says what `y_pred` holds: "probability", "logit", "raw" or "label". `threshold` is
    on that scale: by default 0.5, 0 for logits, and none for raw scores. Labels other than 0/1,
    False/True and -1/1 need `positive`. `metrics` keeps only the statistics that those need.
    Rows whose label is `ignore_index` are left out. With `weight_type` "count", a weight of 5 is
    five rows in intervals too.

    >>> metrics = BinaryMetrics(positive="spam")
    >>> metrics.update(["spam", "ham", "spam"], [0.9, 0.2, 0.4])
    >>> metrics.result()["recall"]
    0.5
    """

    def __init__(
        self,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        score_type: ScoreType = "probability",
        metrics: Metrics | None = None,
        max_bins: int | None = None,
        ignore_index: int | None = None,
        weight_type: WeightType = "sampling",
    ) -> None:
        options.check_score_type(score_type, _SCORE_TYPES)
        positive, threshold = options.positive(positive), options.threshold(threshold, score_type)
        ignore_index = options.ignore_index(ignore_index)
        if ignore_index is not None and ignore_index == (1 if positive is None else positive):
            raise InputError(f"ignore_index is {ignore_index}, which is the positive class.")
        super().__init__(
            BinaryTask(positive, score_type, threshold, ignore_index=ignore_index),
            metrics,
            weight_type,
            positive=positive,
            score_type=score_type,
            threshold=threshold,
            max_bins=options.max_bins(max_bins, DEFAULT_BINS),
            **options.optional(ignore_index=ignore_index),
        )


class MulticlassMetrics(Bundle, saved=True):
    """Every metric of a classifier with any number of classes.

    `y_pred` is a matrix whose columns are `classes` (0 to k-1 by default), or
    `{class: probability}`; with `score_type` "logit" it holds logits, and with "label" a class.
    For images or sequences, `class_axis` says which axis of `y_pred` has the classes, and each
    position is a row. Those whose label is `ignore_index` are left out.

    >>> metrics = MulticlassMetrics(classes=["cat", "dog", "eel"])
    >>> metrics.update(["cat", "eel"], [[0.7, 0.2, 0.1], [0.5, 0.3, 0.2]])
    >>> metrics.result()["accuracy"]
    0.5
    """

    def __init__(
        self,
        *,
        classes: Iterable[Label] | None = None,
        score_type: Literal["probability", "logit", "label"] = "probability",
        metrics: Metrics | None = None,
        max_bins: int | None = None,
        class_axis: int | None = None,
        ignore_index: int | None = None,
        weight_type: WeightType = "sampling",
    ) -> None:
        options.check_score_type(score_type, ("probability", "logit", "label"))
        classes = options.classes(classes)
        if class_axis is not None:
            class_axis = options.whole_number(class_axis, "class_axis", range(-32, 32))
            if score_type == "label":
                raise InputError(
                    "Predicted classes have no class_axis. Pass scores, or leave it out."
                )
        shape = options.optional(
            class_axis=class_axis, ignore_index=options.ignore_index(ignore_index)
        )
        super().__init__(
            MulticlassTask.of(score_type, classes, **shape),
            metrics,
            weight_type,
            classes=classes,
            score_type=score_type,
            max_bins=options.max_bins(max_bins, None),
            **shape,
        )


class MultilabelMetrics(Bundle, saved=True):
    """The metrics of a classifier whose rows may each have several labels.

    `y_true` has a column of 0 and 1 for each label, and `y_pred` a score for each, of `score_type`.
    `classes` names the columns.

    >>> metrics = MultilabelMetrics(classes=["news", "sport"])
    >>> metrics.update([[1, 1], [0, 1]], [[0.9, 0.8], [0.2, 0.3]])
    >>> metrics.result()["f1_micro"], metrics.result().per_class["sport"]["recall"]
    (0.8, 0.5)
    """

    def __init__(
        self,
        *,
        classes: Iterable[Label] | None = None,
        threshold: float | None = None,
        score_type: ScoreType = "probability",
        metrics: Metrics | None = None,
        max_bins: int | None = None,
        weight_type: WeightType = "sampling",
    ) -> None:
        options.check_score_type(score_type, _SCORE_TYPES)
        classes, threshold = options.classes(classes, 1), options.threshold(threshold, score_type)
        super().__init__(
            MultilabelTask(score_type, threshold, tuple(classes) if classes else None),
            metrics,
            weight_type,
            classes=classes,
            score_type=score_type,
            threshold=threshold,
            max_bins=options.max_bins(max_bins, None),
        )


class RankingMetrics(Bundle, saved=True):
    """The metrics of search or recommendation. A row is one query.

    `y_true` has the relevance of each of its items, from 0 up, and `y_pred` their scores. Queries
    may differ in length.

    >>> metrics = RankingMetrics()
    >>> metrics.update([[0, 1, 0], [1, 0]], [[0.9, 0.8, 0.1], [0.6, 0.3]])
    >>> metrics.result()["mrr"]
    0.75
    """

    _usual = retrieval.DEFAULT_METRICS

    def __init__(
        self, *, metrics: Metrics | None = None, weight_type: WeightType = "sampling"
    ) -> None:
        super().__init__(RankingTask(), metrics, weight_type)


class RegressionMetrics(Bundle, saved=True):
    """Every metric of a regression model. Adjusted R² needs `n_features`.

    With several `outputs` a row, a metric is their mean, and a report's `per_output` has each.

    >>> metrics = RegressionMetrics()
    >>> metrics.update([1, 2, 3], [1, 2, 6])
    >>> metrics.result()["mae"]
    1.0
    """

    def __init__(
        self,
        *,
        n_features: int | None = None,
        metrics: Metrics | None = None,
        max_bins: int | None = None,
        outputs: int | None = None,
        weight_type: WeightType = "sampling",
    ) -> None:
        if n_features is not None:
            n_features = options.whole_number(n_features, "n_features", range(10**12 + 1))
        if outputs is not None:
            outputs = options.whole_number(outputs, "outputs", range(1, MAX_CLASSES + 1))
        outputs = None if outputs == 1 else outputs
        super().__init__(
            OutputsTask(n_features, outputs) if outputs else RegressionTask(n_features),
            metrics,
            weight_type,
            n_features=n_features,
            max_bins=options.max_bins(max_bins, DEFAULT_BINS),
            **options.optional(outputs=outputs),
        )
