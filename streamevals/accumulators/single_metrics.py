"""The accumulators of one metric each."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from streamevals.accumulators import options
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.followers import LOST_TRACK
from streamevals.accumulators.live import Live, LiveStatistics
from streamevals.accumulators.plain import Plain
from streamevals.columns import Label
from streamevals.errors import InputError
from streamevals.metrics.curves import RocCurve
from streamevals.metrics.declaration import Statistics
from streamevals.results.confusion import Confusion
from streamevals.tasks.auto_task import AutoTask
from streamevals.tasks.binary import BinaryTask
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.regression import RegressionTask
from streamevals.tasks.task import Task


class ConfusionMatrix(Plain[Confusion], saved=True):
    """Counts of true class against predicted class, for two classes or many.

    >>> matrix = ConfusionMatrix()
    >>> matrix.update(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> matrix.result().counts.tolist()
    [[1, 0], [1, 1]]
    """

    def __init__(self) -> None:
        super().__init__(MetricConfig(self.kind, {}, MulticlassTask("label"), ("accuracy",), False))

    def present(self, config: MetricConfig, statistics: Statistics, n: int) -> Confusion:
        return Confusion(statistics)


class Single(Plain[float]):
    def __init__(self, task: Task, names: tuple[str, ...], **chosen: Any) -> None:
        super().__init__(MetricConfig(self.kind, chosen, task, names, intervals=False))
        self._name = names[0]

    def result(self) -> float:
        values = self._buffer.values
        length, live = len(values), values[0]
        read_at, value = live.last_read
        if length == read_at:
            return value  # type: ignore[no-any-return]
        try:
            return live.followers[self._name].send(length)  # type: ignore[no-any-return]
        except LOST_TRACK:
            return super().result()

    def _read(self, live: Live, values: list[Any], length: int) -> float:
        return live.evaluate(
            live.contents.config.first_metric, LiveStatistics(live, values, length)
        )

    def present(self, config: MetricConfig, statistics: Statistics, n: int) -> float:
        return config.first_metric.evaluate(statistics)[0]


def _either_task(
    positive: Label | None, classes: list[Label] | None, score_type: str, **how: bool
) -> Task:
    binary = BinaryTask(positive, score_type)
    multiclass = MulticlassTask.of(score_type.replace("raw", "probability"), classes, **how)
    if positive is not None and classes is not None:
        raise InputError("Pass positive for a binary score or classes for a matrix, not both.")
    if positive is None and classes is None:
        return AutoTask(binary, multiclass)
    return multiclass if classes else binary


class LogLoss(Single, saved=True):
    """Mean negative logarithm of the probability given to the true class, in nats.

    >>> loss = LogLoss()
    >>> loss.update([1, 0], [0.5, 0.5])
    >>> round(loss.result(), 4)
    0.6931
    """

    def __init__(
        self,
        *,
        positive: Label | None = None,
        classes: Iterable[Label] | None = None,
        score_type: Literal["probability", "logit"] = "probability",
    ) -> None:
        positive, classes = options.positive(positive), options.classes(classes)
        options.check_score_type(score_type, ("probability", "logit"))
        task = _either_task(positive, classes, score_type, takes_tokens=True)
        super().__init__(
            task, ("log_loss",), positive=positive, classes=classes, score_type=score_type
        )


class ROCAUC(Single, saved=True):
    """Area under the ROC curve of scores of any range; for a matrix, each class against the rest.

    It is exact until there are more distinct scores than `max_bins`.

    >>> auc = ROCAUC()
    >>> auc.update([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1])
    >>> auc.result(), auc.bounds()
    (0.75, (0.75, 0.75))
    """

    def __init__(
        self,
        *,
        positive: Label | None = None,
        classes: Iterable[Label] | None = None,
        max_bins: int | None = None,
    ) -> None:
        positive, classes = options.positive(positive), options.classes(classes)
        super().__init__(
            _either_task(positive, classes, "raw"),
            ("roc_auc", "roc_auc_macro"),
            positive=positive,
            classes=classes,
            max_bins=options.max_bins(max_bins, None),
        )

    def bounds(self) -> tuple[float, float]:
        """Between these lies the exact AUC, for certain."""
        return next(iter(self.report().bounds.values()), (math.nan, math.nan))

    def curve(self, label: Label | None = None) -> RocCurve:
        """`fpr`, `tpr` and `thresholds`. With more than two classes, name one."""
        return self.report().curves.roc(label)


class R2(Single, saved=True):
    """The coefficient of determination.

    >>> r2 = R2()
    >>> r2.update([1, 2, 3, 4], [1, 2, 3, 5])
    >>> r2.result()
    0.8
    """

    def __init__(self) -> None:
        super().__init__(RegressionTask(), ("r2",))
