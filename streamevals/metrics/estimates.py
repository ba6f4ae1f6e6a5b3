"""Metrics estimated with no labels: each score counts as positive by its chance in a reference."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamevals.columns import Array, Label
from streamevals.metrics.classification import HitsAndMisses, ManyMargins
from streamevals.metrics.declaration import METRICS, PREDICTIONS, Metric, Statistics, derived
from streamevals.metrics.drift import Edges, require_predictions
from streamevals.metrics.reference import (
    Baselines,
    cell_weights,
    hits_among_highest,
    predicted_classes,
)
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.grouping import runs
from streamevals.statistics.histogram import ClassHistograms, Histogram, ScoreHistogram
from streamevals.statistics.moments import Total
from streamevals.statistics.values import Value, as_value, divide

PREFIX = "estimated_"
ASSUMPTION = (
    "Estimates assume that a score means what it did in the reference. They follow a shift in the "
    "inputs, and cannot see broken scores or a changed world: only labels can clear a model."
)
OF_RANKS = ("roc_auc", "average_precision")
OF_COUNTS = ("accuracy", "precision", "recall", "f1")
OF_CLASSES = ("roc_auc_macro", "accuracy", "precision_macro", "recall_macro", "f1_macro")


def _split(
    scores: Histogram, middles: Array, label: Label | None, baselines: Baselines
) -> ScoreHistogram:
    """The same cells, each with the weight that is expected to be negative, and positive."""
    chances = baselines.for_cells(scores, middles, lambda b, v: b.chances(label, v))
    layers = cell_weights(scores) * np.array([1 - chances, chances])
    return ScoreHistogram(scores.max_bins, replace(scores.tally, weights=layers, squares=layers))


def _of_two_classes(
    scores: Histogram, edges: Edges, baselines: Baselines, threshold: float | None
) -> Statistics:
    middles = edges[0] / 2 + edges[1] / 2
    split = _split(scores, middles, None, baselines)
    if threshold is None:
        return Statistics(scores=split)
    is_flagged = (middles >= threshold).astype(np.intp)
    cells = np.hstack([split.tally.by.sum_by(is_flagged, 2, one) for one in split.tally.weights])
    return Statistics(scores=split, counts=BinaryCounts(*map(as_value, cells.T)))


def _of_many_classes(scores: ClassHistograms, counts: Counts, baselines: Baselines) -> Statistics:
    """No histogram says which of a class's scores won their rows, so the highest stand for them.

    Each class's hits are then scaled by how far that is off in the reference.
    """
    splits = {
        label: _split(one, one.middles, label, baselines) for label, one in scores.by_class.items()
    }
    of_class, groups = predicted_classes(counts), scores.groups
    hits, actual, predicted = np.zeros((3, len(splits), groups))
    for row, (label, split) in enumerate(splits.items()):
        by, weights, positives = split.tally.by, cell_weights(split), split.tally.weights[1]
        predicted[row], actual[row] = of_class.get(label, 0), by.sum(positives)
        hits[row] = hits_among_highest(by, weights, divide(positives, weights), predicted[row])
        for baseline, own in baselines:
            hits[row, own] *= baseline.labelled.hit_ratios.get(label, 1)
    total = predicted.sum(axis=0)
    scale = divide(total, actual.sum(axis=0))  # since a row's chances need not sum to 1
    actual *= scale
    hits = np.minimum(hits * scale, np.minimum(actual, predicted))
    is_seen, none = (actual + predicted).T > 0, np.zeros(0, np.intp)
    by = runs(np.append(0, is_seen.sum(axis=1).cumsum()))
    seen = hits.T[is_seen], actual.T[is_seen], predicted.T[is_seen]
    return Statistics(
        ignore_index=None,
        class_scores=replace(scores, by_class=splits),
        margins=ManyMargins(by, is_seen.nonzero()[1], *seen, none, none),
        outcomes=HitsAndMisses(as_value(hits.sum(axis=0)), as_value(total - hits.sum(axis=0))),
    )


@derived
@np.errstate(all="ignore")
def expected(
    arrived_scores: Histogram | None,
    arrived_edges: Edges,
    arrived_class_scores: ClassHistograms,
    arrived_classes: Counts,
    baselines: Baselines,
    threshold: float | None,
) -> Statistics:
    """The statistics that labels are expected to give."""
    if arrived_scores is not None:
        return _of_two_classes(arrived_scores, arrived_edges, baselines, threshold)
    return _of_many_classes(arrived_class_scores, arrived_classes, baselines)


def _estimated(metric: Metric) -> Metric:
    def formula(arrived_rows: Total, expected: Statistics) -> Value:
        require_predictions(arrived_rows)
        return expected.call(metric.formula)

    meaning = f"An estimate of {metric.name}, if scores mean what they did in the reference."
    none: dict[str, Any] = dict.fromkeys(("baseline", "interval", "bounds", "rank", "slopes"))
    return replace(
        metric,
        name=PREFIX + metric.name,
        meaning=meaning,
        formula=formula,
        tasks=PREDICTIONS,
        **none,
    )


for _name in (*OF_RANKS, *OF_COUNTS, *OF_CLASSES):
    METRICS[PREFIX + _name] = _estimated(METRICS[_name])
