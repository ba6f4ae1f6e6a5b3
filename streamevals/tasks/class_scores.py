"""What statistics are given of a probability for each class: of one row's list, or of a matrix."""

from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.statistics import losses
from streamevals.statistics.values import Value, clip


def likeliest(probabilities: Any) -> Any:
    """The columns are in sorted order, so a tie goes to the class that sorts first."""
    if type(probabilities) is list:
        return probabilities.index(max(probabilities))
    return probabilities if probabilities.ndim == 1 else probabilities.argmax(axis=1)


def _chance_of(classes: Any, probabilities: Any) -> Value:
    if type(probabilities) is list:
        return probabilities[classes]
    return probabilities[np.arange(len(classes)), classes]


def log_loss(truth: Any, probabilities: Any) -> Value:
    return losses.log_loss_of_chance(_chance_of(truth, probabilities))


def squared_miss(truth: Any, probabilities: Any) -> Value:
    chance = _chance_of(truth, probabilities)
    squares = np.einsum("...j,...j->...", probabilities, probabilities)
    return clip(squares - chance * chance, 0.0) + (1 - chance) ** 2


def confidence(truth: Array, probabilities: Array) -> tuple[Array, Array]:
    predicted = likeliest(probabilities)
    return _chance_of(predicted, probabilities), predicted == truth
