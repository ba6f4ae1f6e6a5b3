"""What one prediction costs, in nats."""

import math
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.moments import Moments
from streamevals.statistics.reductions import dot, total

LEAST_PROBABILITY = 2.0**-52
_FACTORS = 16  # so many clipped probabilities multiply to at least 2^-832, which a float holds


def chance_of_truth(truth: Any, probability: Any) -> Any:
    """The probability that a binary prediction gave to what happened. Takes a row or arrays."""
    return abs((truth ^ True) - probability)


def log_losses(chances: Array) -> Array:
    losses: Array = np.maximum(chances, LEAST_PROBABILITY)
    return np.negative(np.log(losses, out=losses), out=losses)


def log_loss_of_row(chance: float) -> float:
    return -math.log(chance if chance > LEAST_PROBABILITY else LEAST_PROBABILITY)


def log_losses_of_logits(truth: Array, logits: Array) -> Array:
    """Straight from the logits, since their probabilities round to 1 and lose the loss."""
    against = logits * (1.0 - 2.0 * truth)
    losses: Array = np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0)
    return np.minimum(losses, log_loss_of_row(0), out=losses)


def mean_log_loss(chances: Array, weight: Array | None) -> Moments:
    """The mean alone, with no spread, which allows one logarithm for 16 rows."""
    if weight is not None:
        size = total(weight)
        return Moments(size, dot(log_losses(chances), weight) / size)
    whole = len(chances) - len(chances) % _FACTORS
    products = np.maximum(chances[:whole], LEAST_PROBABILITY).reshape(_FACTORS, -1).prod(axis=0)
    loss = float(log_losses(chances[whole:]).sum() - np.log(products).sum())
    return Moments(float(len(chances)), loss / len(chances))


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(-logits.clip(min=-700)))
    return probabilities


def softmax(logits: Array) -> Array:
    halves = logits / 2  # their differences cannot overflow
    odds: Array = np.exp(2 * (halves - halves.max(axis=1, keepdims=True)).clip(min=-400))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
