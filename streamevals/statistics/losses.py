"""What a prediction costs, in nats. Each function takes one row or arrays of rows."""

import math

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.values import Value, clip, exp, log1p, where

LEAST_PROBABILITY = 2.0**-52
_LOSS_OF_NO_CHANCE = -math.log(LEAST_PROBABILITY)
SURE_LOGIT = 1e279  # stands for an infinite one, within the range that histograms keep exact


def log_loss_of_chance(chance: Value) -> Value:
    """`chance` is the probability that was given to what happened."""
    if type(chance) is float:
        return -math.log(chance if chance > LEAST_PROBABILITY else LEAST_PROBABILITY)
    return _into_losses(chance.copy())


def log_loss_of_probability(truth: Value, probability: Value) -> Value:
    if type(probability) is float:
        return log_loss_of_chance(probability if truth else 1 - probability)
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


def log_loss_of_logits(logits: Array, own: Array, highest: Array) -> Array:
    """`own` is each row's logit of its true class. The matrix is not widened from float32."""
    odds = logits - highest[:, None]
    sums = np.exp(odds, out=odds).sum(axis=1)
    behind = np.subtract(highest, own, dtype=np.float64)
    losses: Array = _unless_ruled_out(np.log(sums, dtype=np.float64) + behind)
    return losses


def _unless_ruled_out(loss: Value) -> Value:
    """An infinite logit is the probability 0, and costs what that does."""
    return where(loss > SURE_LOGIT / 2, _LOSS_OF_NO_CHANCE, loss)


def sigmoid(logit: Value) -> Value:
    return 1 / (1 + exp(-clip(logit, -700.0)))


@np.errstate(under="ignore")
def softmax(logits: Array) -> Array:
    halves = logits / 2  # their differences cannot overflow
    odds: Array = np.exp(2 * (halves - halves.max(axis=1, keepdims=True)).clip(min=-400))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
