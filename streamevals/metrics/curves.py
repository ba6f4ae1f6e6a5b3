"""Curves read from the statistics, as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import Array, Label
from streamevals.errors import InputError
from streamevals.inputs.bad_row import shown
from streamevals.metrics.ranks import ranks
from streamevals.metrics.reference import cell_weights
from streamevals.statistics.calibration import BINS
from streamevals.statistics.histogram import Histogram, ScoreHistogram
from streamevals.statistics.keys import least_score
from streamevals.statistics.losses import sigmoid

Cells = tuple[Array, Array]  # values, and their weights


class RocCurve(NamedTuple):
    """Predicting positive at `score >= thresholds[i]` gives `fpr[i]` and `tpr[i]`."""

    fpr: Array
    tpr: Array
    thresholds: Array  # falling, from infinity


class PrecisionRecallCurve(NamedTuple):
    precision: Array
    recall: Array
    thresholds: Array  # falling, from infinity, where recall is 0 and precision is taken as 1


class DetCurve(NamedTuple):
    """The two rates of error."""

    fpr: Array
    fnr: Array
    thresholds: Array  # falling, from infinity


class CountsCurve(NamedTuple):
    """The weight in each cell of the confusion matrix, at each threshold."""

    tn: Array
    fp: Array
    fn: Array
    tp: Array
    thresholds: Array  # falling, from infinity


class CalibrationCurve(NamedTuple):
    """For each bin that has rows."""

    predicted: Array  # mean probability
    observed: Array  # share that came true
    weight: Array


class ScoreDistribution(NamedTuple):
    """The weight of each class between `edges[i]` and `edges[i + 1]`."""

    edges: Array
    negative: Array
    positive: Array


class ErrorDistribution(NamedTuple):
    """The weight of the errors between `edges[i]` and `edges[i + 1]`."""

    edges: Array
    weight: Array


class Curves:
    """Where there are more than two classes, `label` names the one set against the rest.

    A rate is NaN while the class that it is a share of has no rows.
    """

    def __init__(self, statistics: Mapping[str, Any]) -> None:
        self._statistics = statistics

    def counts(self, label: Label | None = None) -> CountsCurve:
        scores = self.score_histogram(label)
        ranked = ranks(scores)
        thresholds, first = np.unique(least_score(scores.cuts), return_index=True)
        fp, tp = (np.r_[0, sums[first[::-1]]] / ranked.scale for sums in (ranked.fp, ranked.tp))
        return CountsCurve(fp[-1] - fp, fp, tp[-1] - tp, tp, np.r_[np.inf, thresholds[::-1]])

    def roc(self, label: Label | None = None) -> RocCurve:
        counts = self.counts(label)
        return RocCurve(_rates(counts.fp), _rates(counts.tp), counts.thresholds)

    def det(self, label: Label | None = None) -> DetCurve:
        fpr, tpr, thresholds = self.roc(label)
        return DetCurve(fpr, 1 - tpr, thresholds)

    def precision_recall(self, label: Label | None = None) -> PrecisionRecallCurve:
        _, fp, _, tp, thresholds = self.counts(label)
        precision = np.r_[1.0, _shares(tp, tp + fp)[1:]]
        return PrecisionRecallCurve(precision, _rates(tp), thresholds)

    def calibration(self) -> CalibrationCurve:
        """Of the positive class, or of the likeliest one where there are more than two.

        It has ten equal bins, and `is_calibration_split` tells of more.
        """
        sums = self._kept("calibration", "probabilities")
        if self.is_calibration_split:
            weight, expected, observed = self._split_calibration(int(sums.weight.argmax()))
        else:
            weight, expected, observed = sums.weight, sums.expected, sums.observed
        used = weight > 0
        predicted, came_true = (_shares(part[used], weight[used]) for part in (expected, observed))
        return CalibrationCurve(predicted, came_true, weight[used])

    @property
    def is_calibration_split(self) -> bool:
        """Whether one bin holds most rows, as at click rates, and is cut at the scores' deciles."""
        if "calibration" not in self._statistics or "scores" not in self._statistics:
            return False
        weight = self._statistics["calibration"].weight
        return bool(weight.max() > weight.sum() / 2)

    @np.errstate(all="ignore")
    def _split_calibration(self, crowded: int) -> list[Array]:
        scores = self._statistics["scores"]
        is_logit = self._statistics["score_type"] == "logit"
        chances = (sigmoid(scores.middles) if is_logit else scores.middles).clip(0, 1)
        negative, positive = scores.tally.weights.astype(np.float64)
        weight, equal = negative + positive, np.minimum(chances * BINS, BINS - 1).astype(np.intp)
        middle = (weight.cumsum() - weight / 2) / weight.sum()
        decile = np.minimum(middle * BINS, BINS - 1).astype(np.intp)
        bins = equal * BINS + decile * (equal == crowded)
        return [np.bincount(bins, part) for part in (weight, weight * chances, positive)]

    def scores(self, label: Label | None = None, bins: int = 40) -> ScoreDistribution:
        scores = self.score_histogram(label)
        layers = [(scores.middles, weights) for weights in scores.tally.weights]
        are_chances = ((scores.middles >= 0) & (scores.middles <= 1)).all()
        return ScoreDistribution(*in_equal_bins(layers, bins, (0, 1) if are_chances else None))

    def errors(self, bins: int = 40) -> ErrorDistribution:
        histogram = self._kept("error_histogram", "regression errors")
        return ErrorDistribution(*in_equal_bins([cells_of(histogram)], bins))

    def score_histogram(self, label: Label | None = None) -> ScoreHistogram:
        if "class_scores" not in self._statistics:
            histogram: ScoreHistogram = self._kept("scores", "scores")
            if label is not None and label != (kept := self._statistics["binary_classes"][1]):
                raise InputError(f"These scores are for the class {kept!r}, not {label!r}.")
            return histogram
        by_class: dict[Label, ScoreHistogram] = self._statistics["class_scores"].by_class
        if label is None and len(by_class) == 2:
            label = list(by_class)[-1]
        if label is None or label not in by_class:
            raise InputError(f"This curve is for one class. Name one of {shown(list(by_class))}.")
        return by_class[label]

    def _kept(self, name: str, source: str) -> Any:
        if name not in self._statistics:
            raise InputError(f"This curve needs {source}, which these metrics do not keep.")
        return self._statistics[name]


@np.errstate(all="ignore")
def _shares(parts: Array, whole: Any) -> Array:
    shares: Array = parts / whole
    return shares


def _rates(reached: Array) -> Array:
    return _shares(reached, reached[-1:])


def cells_of(histogram: Histogram) -> Cells:
    return histogram.middles, cell_weights(histogram)


@np.errstate(all="ignore")
def in_equal_bins(
    layers: Sequence[Cells], bins: int = 40, ends: tuple[float, float] | None = None
) -> list[Array]:
    """The edges that all share, then each layer's weights. The end bins take in the far tails."""
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 1_000_000:
        raise InputError(f"bins is {shown(bins)}. Pass a whole number from 1 to 1,000,000.")
    layers = [(values.clip(-1e280, 1e280), weights.astype(float)) for values, weights in layers]
    if ends is None:
        bulks = [_bulk(values, weights) for values, weights in layers if weights.any()]
        ends = (np.min(bulks), np.max(bulks)) if bulks else (0, 1)
    low, high = ends
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    edges = np.linspace(low, high, bins + 1)
    return [
        edges,
        *(
            np.bincount(edges[1:-1].searchsorted(values, side="right"), weights, bins)
            for values, weights in layers
        ),
    ]


def _bulk(values: Array, weights: Array) -> tuple[float, float]:
    """The least and the greatest value that are no outliers."""
    order = values.argsort(kind="stable")
    values, reached = values[order], weights[order].cumsum()

    def without_tails(share: float) -> Array:
        first, last = reached.searchsorted(np.array([share, 1 - share]) * reached[-1])
        return values[first : last + 1]

    kept = without_tails(0.001)
    for share in (0.05, 0.01):  # the second for where nearly all values are equal
        low, high = without_tails(share)[[0, -1]]
        if (width := high - low) > 0:
            kept = kept[(kept >= low - width) & (kept <= high + width)]
            break
    return kept[0], kept[-1]
