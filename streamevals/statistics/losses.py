"""What a prediction costs, in nats. Each function takes one row or arrays of rows."""

import math

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.values import Value, clip, exp, log1p, where

LEAST_PROBABILITY = 2.0**-52
_LOSS_OF_NO_CHANCE = -math.log(LEAST_PROBABILITY)
SURE_LOGIT = 1e279  # stands for an infinite one, within the range that histograms keep exact
_STRETCH, _CACHED_ODDS = 512, 2**17
_ONES = np.ones(_STRETCH, np.float32)


def log_loss_of_chance(chance: Value) -> Value:
    """`chance` is the probability that was given to what happened."""
    if type(chance) is float:
        return -math.log(chance if chance > LEAST_PROBABILITY else LEAST_PROBABILITY)
    return _into_losses(chance.copy())


def log_loss_of_probability(truth: Value, probability: Value) -> Value:
    if type(probability) is float:
        return log_loss_of_chance(probability if truth else 1.0 - probability)
    chances = (~truth).view(np.uint8).astype(np.float64)
    chances -= probability
    return _into_losses(np.abs(chances, out=chances))


def _into_losses(chances: Array) -> Array:
    """In place, so that they stay in the processor's cache."""
    chances.clip(LEAST_PROBABILITY, math.inf, out=chances)
    return np.negative(np.log(chances, out=chances), out=chances)


def log_loss_of_logit(truth: Value, logit: Value) -> Value:
    """Straight from the logit, since its probability may round to 1 and lose the loss."""
    against = logit * (1.0 - 2.0 * truth)
    return _unless_ruled_out(log1p(exp(-abs(against))) + clip(against, 0.0))


def sums_of_odds(logits: Array) -> Array:
    """Of exp(logit) in each row, which may overflow. The matrix is never widened from float32.

    So that float32 loses no small terms, stretches of a row are summed apart.
    """
    rows, classes = logits.shape
    if classes <= _STRETCH:
        return np.asarray(np.exp(logits).sum(axis=1), np.float64)
    stretches = -(-classes // _STRETCH)
    at_once = min(max(_CACHED_ODDS // classes, 1), rows)
    odds = np.zeros((at_once, stretches * _STRETCH), logits.dtype)
    sums = np.empty((rows, stretches), logits.dtype)
    for start in range(0, rows, at_once):
        own = odds[: rows - start]
        np.exp(logits[start : start + at_once], out=own[:, :classes])
        np.vecdot(own.reshape(-1, stretches, _STRETCH), _ONES, out=sums[start : start + at_once])
    return np.asarray(sums.sum(axis=1, dtype=np.float64))


def are_moderate(sums: Array) -> bool:
    """Whether no row's odds have left the range of float32. No logit is then NaN or +inf."""
    return bool(sums.min() > 1e-20 and sums.max() < 1e30)


def log_loss_of_logits(logits: Array, own: Array, sums: Array) -> Array:
    """From each row's `own` logit, that of its true class, and the `sums_of_odds`."""
    behind = np.negative(own, dtype=np.float64)
    if not are_moderate(sums):
        highest = logits.max(axis=1)
        behind, sums = behind + highest, sums_of_odds(logits - highest[:, None])
    losses: Array = _unless_ruled_out(np.maximum(np.log(sums) + behind, 0))
    return losses


def _unless_ruled_out(loss: Value) -> Value:
    """An infinite logit is the probability 0, and costs what that does."""
    return where(loss > SURE_LOGIT / 2, _LOSS_OF_NO_CHANCE, loss)


def sigmoid(logit: Value) -> Value:
    return 1 / (1 + exp(-clip(logit, -700.0)))


@np.errstate(under="ignore", over="ignore")
def softmax(logits: Array) -> Array:
    highest = logits[np.arange(len(logits)), logits.argmax(axis=1)]  # faster than max
    odds: Array = logits - highest[:, None]
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
