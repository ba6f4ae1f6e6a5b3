"""Regression metrics beyond the plain error: relative, lopsided, and for counts and amounts."""

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.composition import metric_of_metrics
from streamevals.metrics.declaration import (
    FROM_ZERO,
    REGRESSION,
    UP_TO_ONE,
    Parameter,
    metric,
    share_parameter,
)
from streamevals.metrics.means import averaged, finite_mean, mean_metric, mean_of
from streamevals.metrics.quantiles import Quantiles
from streamevals.metrics.regression import CONSTANT_TARGET
from streamevals.metrics.undefined import ratio, require
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, clip, divide, sqrt

_QUANTILE = share_parameter("share", 0.9)
_POWER = Parameter("power", 1.5, "a power up to 0, or from 1", lambda power: not 0 < power < 1)
_OUTSIDE_DOMAIN = "a target or a prediction is too low for this power"
_ROUNDING = 1e-11


@mean_metric(REGRESSION, range=FROM_ZERO, better="lower", undefined="a target is 0")
def mape(y_true: Array, y_pred: Array) -> Value:
    """Mean of each error's size as a share of its target."""
    shares = y_pred - y_true
    shares /= y_true
    return np.abs(shares, out=shares)


@mean_metric(REGRESSION, range=(0, 2), better="lower")
def smape(y_true: Array, y_pred: Array) -> Value:
    """Mean of each error's size as a share of the mean size of its target and prediction."""
    return 2 * divide(abs(y_pred - y_true), abs(y_true) + abs(y_pred))


@metric(REGRESSION, range=FROM_ZERO, better="lower", is_default=False)
def wape(absolute_errors: Mean, target_sizes: Moments) -> Value:
    """Sum of the errors' sizes over that of the targets'."""
    return ratio(mean_of(absolute_errors), target_sizes.mean, "every target is 0")


@mean_metric(
    REGRESSION, range=FROM_ZERO, better="lower", undefined="a target or a prediction is -1 or less"
)
def msle(y_true: Array, y_pred: Array) -> Value:
    """Mean squared error of log(1 + value)."""
    return np.square(np.log1p(y_pred) - np.log1p(y_true))


@metric_of_metrics(range=FROM_ZERO, better="lower")
def rmsle(msle: Value) -> Value:
    """Root of msle."""
    return sqrt(abs(msle))


@metric(REGRESSION, range=(-1, 1), baseline=0, is_default=False)
def pearson(target: Moments, predicted_moments: Moments, errors: Moments) -> Value:
    """Linear correlation between targets and predictions."""
    require(target.weight)
    require(target.spread, CONSTANT_TARGET)
    together = (target.spread + predicted_moments.spread - errors.spread) / 2
    spreads = sqrt(target.spread) * sqrt(predicted_moments.spread)
    return clip(ratio(together, spreads, "the prediction is constant"), -1.0, 1.0)


@mean_metric(REGRESSION, range=FROM_ZERO, better="lower", parameter=_QUANTILE)
def pinball(y_true: Value, y_pred: Value, *, share: float) -> Value:
    """Mean loss of a forecast of that quantile: a shortfall costs the share, an excess the rest."""
    shortfall = y_true - y_pred
    return np.maximum(share * shortfall, (share - 1) * shortfall)


def _least_pinball(targets: Histogram, share: float) -> Value:
    """The loss of always predicting that quantile of the targets."""
    by, values, weights = targets.tally.by, targets.middles, targets.tally.weights[0] * 1.0
    best = by.broadcast(Quantiles(values, targets).at(share))
    return divide(by.dot(weights, pinball(values, best, share=share)), by.sum(weights))


def _d2_pinball_bounds(
    mean_pinball: Mean, target_histogram: Histogram, *, share: float
) -> tuple[Value, Value]:
    """No target is further from its cell's middle than half the cell."""
    (low, high), tally = target_histogram.edges, target_histogram.tally
    weights = tally.weights[0] * 1.0
    half = divide(tally.by.dot(weights, high / 2 - low / 2), tally.by.sum(weights))
    least, slack = _least_pinball(target_histogram, share), half * max(share, 1 - share)
    loss = np.asarray(mean_pinball.mean)
    lowest = np.nan_to_num(1 - loss / np.maximum(least - slack, 0), nan=1)  # finite, to be shown
    return lowest, 1 - loss / (least + slack)


@metric(REGRESSION, range=UP_TO_ONE, baseline=0, bounds=_d2_pinball_bounds, parameter=_QUANTILE)
def d2_pinball(mean_pinball: Mean, target_histogram: Histogram, *, share: float) -> Value:
    """1 - pinball / that of always predicting that quantile of the targets."""
    loss = mean_of(mean_pinball)
    return 1 - ratio(loss, _least_pinball(target_histogram, share), CONSTANT_TARGET)


@mean_metric(
    REGRESSION, range=FROM_ZERO, better="lower", parameter=_POWER, undefined=_OUTSIDE_DOMAIN
)
def tweedie_deviance(y_true: Value, y_pred: Value, *, power: float) -> Value:
    """Mean Tweedie deviance: squared error at the power 0, Poisson's at 1 and gamma at 2."""
    y, p = y_true, y_pred
    if power == 0:
        return np.square(y - p)
    if power == 1:
        half = y * np.log(np.where(y > 0, y / p, 1.0)) - y + p
    elif power == 2:
        half = np.log(p / y) + y / p - 1
    else:
        own = (y if power > 0 else np.maximum(y, 0)) ** (2 - power) / ((1 - power) * (2 - power))
        half = own + (p / (2 - power) - y / (1 - power)) / p ** (power - 1)
    deviance = np.abs(half + half)  # which rounding may have left under 0
    if np.min(p) > 0 and np.min(y) > 0:
        return deviance
    is_usable = (p > 0) & (y > 0 if power >= 2 else y >= 0 if power > 0 else True)
    return np.where(is_usable, deviance, np.nan)


@averaged
def deviance_from_one(y_true: Array, *, power: float) -> Value:
    return tweedie_deviance(y_true, np.float64(1), power=power)


@metric(REGRESSION, range=UP_TO_ONE, baseline=0, parameter=_POWER)
@np.errstate(all="ignore")
def d2_tweedie(
    mean_tweedie_deviance: Mean, mean_deviance_from_one: Mean, target: Moments, *, power: float
) -> Value:
    """1 - tweedie_deviance / that of always predicting the mean."""
    deviance = finite_mean(mean_tweedie_deviance, _OUTSIDE_DOMAIN)
    require(target.spread, CONSTANT_TARGET)
    if power == 0:
        return 1 - deviance * target.weight / target.spread
    require(target.mean > 0, _OUTSIDE_DOMAIN)
    # The targets' deviance from any one number is that from their mean, plus their mean's from it.
    from_one = mean_deviance_from_one.mean
    from_mean = from_one - deviance_from_one(np.asarray(target.mean), power=power)[()]
    require(from_mean > _ROUNDING * from_one, "the target varies too little for its size")
    return 1 - deviance / from_mean
