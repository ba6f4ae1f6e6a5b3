"""Metrics of predicted probabilities."""

import numpy as np

from streamevals.metrics.binary import NO_POSITIVE
from streamevals.metrics.classification import ONE_LABEL, AnyCounts, Margin, margins
from streamevals.metrics.composition import metric_of_metrics
from streamevals.metrics.declaration import (
    A_MEAN,
    BINARY,
    CLASSIFICATION,
    FROM_ZERO,
    UP_TO_ONE,
    metric,
)
from streamevals.metrics.intervals import Ends, of_loss
from streamevals.metrics.means import mean_of
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.calibration import Calibration
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, as_value, clip, divide, exp, log


def _log_loss_interval(value: Value, log_losses: Mean | Moments) -> Ends | None:
    return of_loss(value, log_losses)


@metric(
    CLASSIFICATION,
    range=FROM_ZERO,
    better="lower",
    baseline="baseline_log_loss",
    interval=_log_loss_interval,
    rank=2,
    **A_MEAN,
)
def log_loss(log_losses: Mean | Moments) -> Value:
    """Mean negative logarithm of the probability given to the true class, in nats."""
    return mean_of(log_losses)


@metric(CLASSIFICATION, range=FROM_ZERO, better=None)
def baseline_log_loss(labels: AnyCounts) -> Value:
    """Log-loss of always predicting the class shares."""

    def loss(one: Margin) -> Value:
        return one.actual * log(clip(divide(one.total, one.actual), 1.0))

    classes = margins(labels)
    return ratio(classes.sum(loss), classes.total)


@metric(CLASSIFICATION, range=UP_TO_ONE, baseline=0)
def log_loss_skill(log_losses: Mean, labels: AnyCounts) -> Value:
    """1 - log_loss / baseline_log_loss."""
    return 1 - ratio(log_loss(log_losses), baseline_log_loss(labels), ONE_LABEL)


def _brier_interval(value: Value, squared_misses: Mean, brier_scale: float) -> Ends | None:
    whole = of_loss(value / brier_scale, squared_misses)
    return whole and (whole[0] * brier_scale, whole[1] * brier_scale, whole[2] * brier_scale)


@metric(
    CLASSIFICATION,
    range=(0, 2),
    better="lower",
    interval=_brier_interval,
    rank=3,
    follows_mean=True,
)
def brier(squared_misses: Mean, brier_scale: float) -> Value:
    """Mean squared miss of the probabilities, summed over the classes when there are over two."""
    return mean_of(squared_misses) * brier_scale


@metric(CLASSIFICATION, better="lower", is_biased=True)
def ece(calibration: Calibration) -> Value:
    """Expected calibration error: mean gap between probability and outcome, over ten equal bins."""
    gaps = np.abs(calibration.expected - calibration.observed).sum(axis=1)
    return ratio(as_value(gaps), as_value(calibration.weight.sum(axis=1)))


@metric_of_metrics(range=(1, np.inf), better="lower")
def perplexity(log_loss: Value) -> Value:
    """The exponential of log_loss: among how many classes an even guess would do as well."""
    return exp(log_loss)


@metric_of_metrics(range=FROM_ZERO, better="lower", baseline=1)
def normalized_entropy(log_loss: Value, baseline_log_loss: Value) -> Value:
    """log_loss / baseline_log_loss."""
    return ratio(log_loss, baseline_log_loss, ONE_LABEL)


@metric(CLASSIFICATION, range=UP_TO_ONE, baseline=0, is_default=False)
def d2_brier(squared_misses: Mean, labels: AnyCounts, task: str) -> Value:
    """1 - brier / that of always predicting the class shares."""
    classes, missed = margins(labels), mean_of(squared_misses)
    spreads = classes.sum(lambda one: one.actual * divide(one.total - one.actual, one.total))
    # A binary task's miss is that of one of its two classes.
    baseline = divide(spreads, classes.total) / (2 if task == "binary" else 1)
    return 1 - ratio(missed, baseline, ONE_LABEL)


@metric(BINARY, range=FROM_ZERO, better=None, baseline=1, is_default=False)
def calibration_ratio(calibration: Calibration) -> Value:
    """Sum of the probabilities over the number of positive rows; above 1 when they run high."""
    sums = (calibration.weight, calibration.expected, calibration.observed)
    weight, expected, observed = (as_value(bins.sum(axis=1)) for bins in sums)
    require(weight)
    return ratio(expected, observed, NO_POSITIVE)
