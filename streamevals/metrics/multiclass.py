"""Metrics of each class against the rest, and their averages."""

from collections.abc import Callable

from streamevals.columns import Label
from streamevals.metrics import binary, intervals
from streamevals.metrics.declaration import MULTICLASS, NO_ROWS, Undefined, metric, ratio
from streamevals.metrics.ranking import auc_bounds, roc_auc
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.histogram import ClassHistograms, Histogram


def against_the_rest(counts: Counts) -> dict[Label, BinaryCounts]:
    """tp, fp and fn of each class seen in labels or predictions."""
    return {
        label: BinaryCounts(tp=hits, fp=predicted - hits, fn=actual - hits)
        for label, hits, actual, predicted in zip(counts.classes, *counts.margins, strict=True)
        if actual or predicted
    }


def _average(formula: Callable[[BinaryCounts], float], counts: Counts, weighted: bool) -> float:
    total = weights = 0.0
    for cells in against_the_rest(counts).values():
        weight = cells.tp + cells.fn if weighted else 1
        weights += weight
        if cells.tp:  # with no hit a term is 0, or undefined, which counts as 0
            total += weight * formula(cells)
    return ratio(total, weights)


@metric(MULTICLASS)
def precision_macro(counts: Counts) -> float:
    """Mean precision of the classes."""
    return _average(binary.precision, counts, weighted=False)


@metric(MULTICLASS)
def precision_weighted(counts: Counts) -> float:
    """Precision of the classes, weighted by their rows."""
    return _average(binary.precision, counts, weighted=True)


@metric(MULTICLASS)
def recall_macro(counts: Counts) -> float:
    """Mean recall of the classes."""
    return _average(binary.recall, counts, weighted=False)


@metric(MULTICLASS, interval=intervals.of_accuracy)
def recall_weighted(counts: Counts) -> float:
    """Recall of the classes, weighted by their rows; equal to accuracy."""
    return _average(binary.recall, counts, weighted=True)


@metric(MULTICLASS, interval=intervals.of_f1_macro)
def f1_macro(counts: Counts) -> float:
    """Mean F1 of the classes."""
    return _average(binary.f1, counts, weighted=False)


@metric(MULTICLASS)
def f1_weighted(counts: Counts) -> float:
    """F1 of the classes, weighted by their rows."""
    return _average(binary.f1, counts, weighted=True)


def _average_auc(
    formula: Callable[[Histogram], float], class_scores: ClassHistograms, weighted: bool
) -> float:
    labelled = [scores for scores in class_scores.by_class.values() if scores.ranking.positives]
    if len(labelled) < 2:
        raise Undefined("all labels are of one class" if labelled else NO_ROWS)
    weights = [s.ranking.positives / s.ranking.scale if weighted else 1 for s in labelled]
    return sum(w * formula(s) for w, s in zip(weights, labelled, strict=True)) / sum(weights)


def _average_bounds(weighted: bool) -> Callable[[ClassHistograms], tuple[float, float]]:
    return lambda class_scores: (
        _average_auc(lambda scores: auc_bounds(scores)[0], class_scores, weighted),
        _average_auc(lambda scores: auc_bounds(scores)[1], class_scores, weighted),
    )


@metric(MULTICLASS, baseline=0.5, bounds=_average_bounds(weighted=False))
def roc_auc_macro(class_scores: ClassHistograms) -> float:
    """Mean AUC of each class seen in labels against the rest."""
    return _average_auc(roc_auc, class_scores, weighted=False)


@metric(MULTICLASS, baseline=0.5, bounds=_average_bounds(weighted=True))
def roc_auc_weighted(class_scores: ClassHistograms) -> float:
    """AUC of each class against the rest, weighted by their rows."""
    return _average_auc(roc_auc, class_scores, weighted=True)
