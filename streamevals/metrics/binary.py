"""Metrics of the four cells at a threshold."""

from functools import partial

import numpy as np

from streamevals.metrics.composition import metric_of_metrics
from streamevals.metrics.declaration import BINARY, FROM_ZERO, Parameter, metric
from streamevals.metrics.intervals import (
    Ends,
    by_delta_method,
    of_f1,
    of_prevalence,
    of_rate,
    of_share,
)
from streamevals.metrics.row_kinds import (
    NEGATIVES,
    POSITIVES,
    PREDICTED_NEGATIVES,
    PREDICTED_POSITIVES,
)
from streamevals.metrics.undefined import ratio
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.values import Value

NO_POSITIVE = "no label is positive"
NO_NEGATIVE = "no label is negative"
_NOTHING_POSITIVE = "no label or prediction is positive"
BETA = Parameter("beta", 2, "a beta above 0", lambda beta: 0 < beta < 1e6)


@metric(
    BINARY,
    baseline="prevalence",
    interval=of_rate("tp", "fp"),
    rank=7,
    rests_on=PREDICTED_POSITIVES,
)
def precision(counts: BinaryCounts) -> Value:
    """Share of the rows predicted positive that are positive."""
    return ratio(counts.tp, counts.tp + counts.fp, "no row was predicted positive")


@metric(BINARY, interval=of_rate("tp", "fn"), rank=8, rests_on=POSITIVES)
def recall(counts: BinaryCounts) -> Value:
    """Share of the positive rows that were predicted positive."""
    return ratio(counts.tp, counts.tp + counts.fn, NO_POSITIVE)


@metric(BINARY, interval=of_f1, rank=5)
def f1(counts: BinaryCounts) -> Value:
    """Harmonic mean of precision and recall."""
    size = 2 * counts.tp + counts.fp + counts.fn
    return ratio(2 * counts.tp, size, _NOTHING_POSITIVE)


def _fbeta_interval(value: Value, counts: BinaryCounts, *, beta: float) -> Ends:
    error = by_delta_method(partial(fbeta, beta=beta))(value, counts)[2]
    rows = np.square(counts.tp + counts.fp + counts.fn)
    rows /= counts.tp_squares + counts.fp_squares + counts.fn_squares
    return of_share(value, error * error, rows)


@metric(BINARY, parameter=BETA, interval=_fbeta_interval)
def fbeta(counts: BinaryCounts, *, beta: float) -> Value:
    """Harmonic mean of precision and recall, where recall matters beta times as much."""
    hits = (1 + beta * beta) * counts.tp
    return ratio(hits, hits + counts.fp + beta * beta * counts.fn, _NOTHING_POSITIVE)


@metric(BINARY, interval=of_rate("tp", "fn"), rests_on=POSITIVES)
def tpr(counts: BinaryCounts) -> Value:
    """True-positive rate, another name for recall."""
    return recall(counts)


@metric(BINARY, interval=of_rate("tn", "fp"), rests_on=NEGATIVES)
def tnr(counts: BinaryCounts) -> Value:
    """Share of the negative rows that were predicted negative (specificity)."""
    return ratio(counts.tn, counts.tn + counts.fp, NO_NEGATIVE)


@metric(BINARY, better="lower", interval=of_rate("fp", "tn"), rank=9, rests_on=NEGATIVES)
def fpr(counts: BinaryCounts) -> Value:
    """Share of the negative rows that were predicted positive."""
    return ratio(counts.fp, counts.tn + counts.fp, NO_NEGATIVE)


@metric(BINARY, better="lower", interval=of_rate("fn", "tp"), rests_on=POSITIVES)
def fnr(counts: BinaryCounts) -> Value:
    """Share of the positive rows that were predicted negative."""
    return ratio(counts.fn, counts.tp + counts.fn, NO_POSITIVE)


@metric(BINARY, interval=of_rate("tn", "fn"), rests_on=PREDICTED_NEGATIVES)
def npv(counts: BinaryCounts) -> Value:
    """Share of the rows predicted negative that are negative."""
    return ratio(counts.tn, counts.tn + counts.fn, "no row was predicted negative")


@metric(BINARY, better=None, interval=of_prevalence)
def prevalence(labels: BinaryCounts) -> Value:
    """Share of the rows that are positive."""
    return ratio(labels.tp, labels.tn + labels.tp)


@metric(BINARY, range=FROM_ZERO, is_total=True)
def tp(counts: BinaryCounts) -> Value:
    """Positive rows predicted positive."""
    return counts.tp


@metric(BINARY, range=FROM_ZERO, better="lower", is_total=True)
def fp(counts: BinaryCounts) -> Value:
    """Negative rows predicted positive."""
    return counts.fp


@metric(BINARY, range=FROM_ZERO, better="lower", is_total=True)
def fn(counts: BinaryCounts) -> Value:
    """Positive rows predicted negative."""
    return counts.fn


@metric(BINARY, range=FROM_ZERO, is_total=True)
def tn(counts: BinaryCounts) -> Value:
    """Negative rows predicted negative."""
    return counts.tn


@metric(BINARY, is_default=False, interval=of_rate("tp", "fp fn"))
def jaccard(counts: BinaryCounts) -> Value:
    """Share of the rows positive in label or prediction that are positive in both."""
    return ratio(counts.tp, counts.tp + counts.fp + counts.fn, _NOTHING_POSITIVE)


@metric(BINARY, is_default=False, better=None, interval=of_rate("tp fp", "tn fn"))
def selection_rate(counts: BinaryCounts) -> Value:
    """Share of the rows that were predicted positive."""
    flagged = counts.tp + counts.fp
    return ratio(flagged, flagged + counts.tn + counts.fn)


@metric_of_metrics(
    range=FROM_ZERO, baseline=1, rests_on=POSITIVES + NEGATIVES + PREDICTED_POSITIVES
)
def positive_likelihood_ratio(tpr: Value, fpr: Value) -> Value:
    """How many times a positive prediction multiplies the odds of a positive label."""
    return ratio(tpr, fpr, "there is no false positive")


@metric_of_metrics(
    range=FROM_ZERO,
    better="lower",
    baseline=1,
    rests_on=POSITIVES + NEGATIVES + PREDICTED_NEGATIVES,
)
def negative_likelihood_ratio(fnr: Value, tnr: Value) -> Value:
    """How many times a negative prediction multiplies the odds of a positive label."""
    return ratio(fnr, tnr, "there is no true negative")
