"""Metrics of predicted probabilities."""

import math

from streamevals.metrics.classification import AnyCounts
from streamevals.metrics.declaration import (
    CLASSIFICATION,
    NO_ROWS,
    Interval,
    Undefined,
    metric,
    ratio,
)
from streamevals.metrics.intervals import of_loss
from streamevals.statistics.calibration import Calibration
from streamevals.statistics.moments import Mean, Moments

_LOSS = (0, math.inf)


def mean_of(values: Mean | Moments) -> float:
    if not values.weight:
        raise Undefined(NO_ROWS)
    return values.mean


@metric(CLASSIFICATION, range=_LOSS, better="lower", baseline="baseline_log_loss", interval=of_loss)
def log_loss(log_losses: Mean | Moments) -> float:
    """Mean negative logarithm of the probability given to the true class, in nats."""
    return mean_of(log_losses)


@metric(CLASSIFICATION, range=_LOSS, better=None)
def baseline_log_loss(labels: AnyCounts) -> float:
    """Log-loss of always predicting the class shares."""
    actual = labels.margins.actual
    total = sum(actual)
    return ratio(sum(rows * math.log(total / rows) for rows in actual if rows), total)


@metric(CLASSIFICATION, range=(-math.inf, 1), baseline=0)
def log_loss_skill(log_losses: Mean, labels: AnyCounts) -> float:
    """1 - log_loss / baseline_log_loss."""
    return 1 - ratio(log_loss(log_losses), baseline_log_loss(labels), "all labels are of one class")


def _brier_interval(value: float, squared_misses: Mean, brier_scale: float) -> Interval | None:
    whole = of_loss(value / brier_scale, squared_misses)
    return whole and Interval(*(part * brier_scale for part in whole))


@metric(CLASSIFICATION, range=(0, 2), better="lower", interval=_brier_interval)
def brier(squared_misses: Mean, brier_scale: float) -> float:
    """Mean squared miss of the probabilities, summed over the classes when there are over two."""
    return mean_of(squared_misses) * brier_scale


@metric(CLASSIFICATION, better="lower")
def ece(calibration: Calibration) -> float:
    """Expected calibration error: mean gap between probability and outcome, over ten equal bins."""
    gaps = abs(calibration.expected - calibration.observed)
    return ratio(float(gaps.sum()), float(calibration.weight.sum()))
