"""Averages of how each class's scores, or each label's, rank it against the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.binary import NO_POSITIVE
from streamevals.metrics.classification import ONE_LABEL
from streamevals.metrics.declaration import (
    METRICS,
    MULTICLASS,
    MULTILABEL,
    Formula,
    Metric,
    Statistics,
    declare,
    derived,
)
from streamevals.metrics.ranks import GrowingPairs
from streamevals.metrics.undefined import require
from streamevals.statistics.grouping import scattered
from streamevals.statistics.histogram import ClassHistograms, ScoreHistogram
from streamevals.statistics.values import Value, as_value

_TITLES = {"roc_auc": "AUC", "average_precision": "average precision"}


class ClassScores:
    """A binary metric of each class against the rest: a row for each, and a column for a group."""

    def __init__(self, class_scores: ClassHistograms) -> None:
        self._histograms, self._groups = list(class_scores.by_class.values()), class_scores.groups
        self._values: dict[str, Array] = {}
        self._bounds: dict[str, Array] = {}
        sums = [[h.tally.by.sum(layer) for layer in h.tally.weights] for h in self._histograms]
        self.negatives, self.positives = np.reshape(sums, (-1, 2, self._groups)).swapaxes(0, 1)

    def values(self, name: str) -> Array:
        """NaN where undefined."""
        if name not in self._values:
            each = self._each(
                lambda of_class: METRICS[name].evaluate_all(of_class, self._groups)[0]
            )
            self._values[name] = each.reshape(-1, self._groups)
        return self._values[name]

    def bounds(self, name: str) -> Array:
        """The lows and the highs."""
        if name not in self._bounds:
            bounds: Any = METRICS[name].bounds
            each = self._each(lambda of_class: of_class.call(bounds))
            self._bounds[name] = each.reshape(-1, 2, self._groups).swapaxes(0, 1)
        return self._bounds[name]

    def _each(self, find: Callable[[Statistics], Any]) -> Array:
        return np.array([find(Statistics(scores=scores)) for scores in self._histograms])

    def growing(self) -> "GrowingClassScores | None":
        pairs = [Statistics(scores=scores)["pairs"].growing() for scores in self._histograms]
        return None if None in pairs else GrowingClassScores(pairs, self.negatives, self.positives)


class GrowingClassScores:
    """Each class's AUC in one group, kept up to date. Any other metric is a KeyError."""

    def __init__(self, pairs: list[GrowingPairs], negatives: Array, positives: Array) -> None:
        self._pairs, self.negatives, self.positives = pairs, negatives * 1.0, positives * 1.0

    def values(self, name: str) -> Array:
        return np.array([METRICS[name].evaluate({"pairs": pairs})[:1] for pairs in self._pairs])

    def add(self, row: tuple[int, list[float]], weight: float) -> None:
        truth, scores = row
        for code, (pairs, score) in enumerate(zip(self._pairs, scores, strict=True)):
            pairs.add((code == truth, score), weight)
            (self.positives if code == truth else self.negatives)[code, 0] += weight


@derived
def class_rankings(class_scores: ClassHistograms) -> ClassScores:
    return ClassScores(class_scores)


@np.errstate(all="ignore")
def _mean(name: str, is_weighted: bool, classes: ClassScores, values: Array) -> Value:
    """Over the classes for which the metric is defined."""
    is_defined = ~np.isnan(classes.values(name))
    require(as_value((classes.positives + classes.negatives).sum(axis=0)))
    require(as_value(classes.positives.sum(axis=0)), NO_POSITIVE)
    require(as_value(is_defined.sum(axis=0)), ONE_LABEL)
    weights = classes.positives * is_defined if is_weighted else is_defined
    return as_value((np.where(is_defined, values, 0) * weights).sum(axis=0) / weights.sum(axis=0))


def _average(name: str, is_weighted: bool, class_rankings: ClassScores) -> Value:
    return _mean(name, is_weighted, class_rankings, class_rankings.values(name))


def _bounds(name: str, is_weighted: bool, class_rankings: ClassScores) -> tuple[Value, Value]:
    low, high = (_mean(name, is_weighted, class_rankings, e) for e in class_rankings.bounds(name))
    return low, high


@derived
def pooled_scores(class_scores: ClassHistograms) -> Statistics:
    """As if every row were a binary row for each class."""
    parts, groups = list(class_scores.by_class.values()), class_scores.groups
    require(len(parts))
    room = sum(2 * max(part.max_bins, len(part.tally.keys)) for part in parts)
    together = replace(ScoreHistogram.concat(parts), max_bins=room)
    by = scattered(np.tile(np.arange(groups), len(parts)), groups)
    return Statistics(scores=together.merge_groups(by))


def _of_pooled(function: Any) -> Formula:
    return Formula(lambda pooled: pooled.call(function), ("pooled_scores",))


def _declare(name: str, task: tuple[str, ...]) -> None:
    title, baseline = _TITLES[name], 0.5 if name == "roc_auc" else None
    of_labels = task == MULTILABEL
    for average, meaning in [
        ("macro", f"Mean {title} of each class seen in labels against the rest."),
        ("weighted", f"Mean {title} of each class against the rest, weighted by their rows."),
    ]:
        is_weighted = average == "weighted"
        formula, bounds = (partial(one, name, is_weighted) for one in (_average, _bounds))
        is_default = not is_weighted if of_labels else name == "roc_auc"
        found = Metric(f"{name}_{average}", meaning, formula, task, baseline=baseline)
        declare(replace(found, bounds=bounds, is_default=is_default))
    formula, bounds = _of_pooled(METRICS[name].formula), _of_pooled(METRICS[name].bounds)  # type: ignore[assignment]
    meaning = f"The {title} of all the classes' scores ranked together."
    found = Metric(f"{name}_micro", meaning, formula, task, baseline=baseline)
    declare(replace(found, bounds=bounds, is_default=of_labels))


for _name in _TITLES:
    _declare(_name, MULTICLASS)
    _declare(_name, MULTILABEL)
