"""Averages of each class, or label, against the rest. The kind of average is a parameter."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.metrics import intervals
from streamevals.metrics.binary import BETA
from streamevals.metrics.classification import ManyMargins
from streamevals.metrics.declaration import (
    MULTICLASS,
    MULTILABEL,
    Formula,
    Metric,
    Traits,
    declare,
    derived,
)
from streamevals.metrics.means import ROW_FUNCTIONS, mean_declaration
from streamevals.metrics.row_kinds import ANY_ROWS
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.counts import Counts
from streamevals.statistics.grouping import offsets_of, runs
from streamevals.statistics.label_counts import LabelCounts
from streamevals.statistics.values import Value, divide

Average = Literal["macro", "weighted", "micro"]


class Term(NamedTuple):
    """A class's score: `gain` times its hits, over a sum of its hits, labels and predictions."""

    gain: float
    per_hit: float
    per_label: float
    per_prediction: float

    def whole(self, hits: Value, actual: Value, predicted: Value) -> Value:
        return self.per_hit * hits + self.per_label * actual + self.per_prediction * predicted

    def of(self, hits: Value, actual: Value, predicted: Value) -> Value:
        """0 where it is undefined."""
        return divide(self.gain * hits, self.whole(hits, actual, predicted))


_TERMS = {"precision": Term(1, 0, 0, 1), "recall": Term(1, 0, 1, 0), "jaccard": Term(1, -1, 1, 1)}


def _term(score: str, beta: float) -> Term:
    if score in ("f1", "fbeta"):
        return Term(1 + beta * beta, 0, beta * beta, 1)
    return _TERMS[score]


@derived
def label_margins(label_counts: LabelCounts) -> ManyMargins:
    """An entry for every label, in each group that has rows."""
    has_rows, none = label_counts.weight > 0, np.zeros(0, np.intp)
    sums = (
        one[has_rows] for one in (label_counts.hits, label_counts.actual, label_counts.predicted)
    )
    by = runs(offsets_of(has_rows.sum(axis=1)))
    hits, actual, predicted = sums
    return ManyMargins(by, has_rows.nonzero()[1], hits, actual, predicted, none, none)


def _counted(margins: ManyMargins, ignore_index: int | None) -> Array:
    """1 for each entry, but 0 for a class that is ignored and yet was predicted."""
    code = margins.classes.index(ignore_index) if ignore_index in margins.classes else -1
    counted: Array = (margins.codes != code) * 1.0
    return counted


def _average(
    score: str, average: Average, margins: ManyMargins, ignore_index: int | None, *, beta: float = 1
) -> Value:
    term, by = _term(score, beta), margins.by
    sums = margins.hits, margins.actual, margins.predicted
    require(by.lengths)
    if average == "micro":
        hits, actual, predicted = map(by.sum, sums)
        what = {"precision": "prediction", "recall": "label"}.get(score, "label or prediction")
        return ratio(
            term.gain * hits, term.whole(hits, actual, predicted), f"no {what} is positive"
        )
    weights = margins.actual if average == "weighted" else _counted(margins, ignore_index)
    return ratio(by.sum(weights * term.of(*sums)), by.sum(weights), "no label is positive")


def _macro_slopes(
    score: str,
    truth: Array,
    guess: Array,
    margins: ManyMargins,
    ignore_index: int | None,
    *,
    beta: float = 1,
) -> Array:
    """For the cells of these entries."""
    term, sums = _term(score, beta), (margins.hits, margins.actual, margins.predicted)
    counted, value = _counted(margins, ignore_index), term.of(*sums)
    scale = divide(counted, term.whole(*sums) * margins.by.broadcast(margins.by.sum(counted)))
    of_hit, loss = (term.gain - value * term.per_hit) * scale, value * scale
    slopes: Array = of_hit[truth] * (truth == guess)
    slopes -= term.per_label * loss[truth] + term.per_prediction * loss[guess]
    return slopes


def _macro_interval(
    score: str,
    value: Value,
    counts: Counts,
    margins: ManyMargins,
    ignore_index: int | None,
    *,
    beta: float = 1,
) -> intervals.Ends:
    """The delta method, over the cells of the table."""
    cells, squares = counts.tally.by, counts.tally.squared_weights[0]
    entries = margins.of_truth, margins.of_prediction
    slopes = _macro_slopes(score, *entries, margins, ignore_index, beta=beta)
    variance = cells.sum(squares * slopes * slopes)
    return intervals.of_share(value, variance, np.square(margins.total) / cells.sum(squares))


def _of_samples(score: str) -> Callable[..., Array]:
    if score == "fbeta":
        return lambda row_counts, *, beta: _term(score, beta).of(*row_counts)
    return lambda row_counts: _term(score, 1).of(*row_counts)


_TITLES = {"precision": "precision", "recall": "recall", "f1": "F1"}
_TITLES |= {"fbeta": "F-beta", "jaccard": "Jaccard index"}
_MEANINGS: dict[Average, str] = {
    "macro": "Mean {} of the classes.",
    "weighted": "Mean {} of the classes, weighted by their rows.",
    "micro": "The {} of all the classes' counts added up.",
}


def _declare_average(score: str, average: Average) -> None:
    name, meaning = f"{score}_{average}", _MEANINGS[average].format(_TITLES[score])
    is_usual = score in ("precision", "recall", "f1")
    formula = partial(_average, score, average)
    shared: Traits = {"parameter": BETA if score == "fbeta" else None}
    shared["rank"] = 6 if name in ("f1_macro", "f1_micro") else None

    of_classes: Traits = {"is_default": is_usual and average != "micro"}
    if name == "recall_weighted" or (average == "micro" and score != "jaccard"):
        of_classes["interval"] = intervals.of_accuracy  # which it is equal to
    if name == "recall_weighted" or average == "micro":
        of_classes["rests_on"] = ANY_ROWS
    if average == "macro":
        of_classes["slopes"] = partial(_macro_slopes, score)
    if average == "macro" and score not in ("precision", "recall"):
        of_classes["interval"] = partial(_macro_interval, score)
    declare(Metric(name, meaning, formula, MULTICLASS, **(shared | of_classes)))

    shared["is_default"] = is_usual and average != "weighted"
    of_labels = Formula(formula, ("label_margins", "ignore_index"))
    declare(Metric(name, meaning, of_labels, MULTILABEL, **shared))


def _declare_mean_of_samples(score: str) -> None:
    name, meaning = f"{score}_samples", f"Mean {_TITLES[score]} of each row's own labels."
    ROW_FUNCTIONS[f"mean_{name}"] = _of_samples(score)
    parameter = BETA if score == "fbeta" else None
    declare(mean_declaration(name, meaning, f"mean_{name}", MULTILABEL, parameter=parameter))


for _score in _TITLES:
    for _kind in _MEANINGS:
        _declare_average(_score, _kind)
    _declare_mean_of_samples(_score)
