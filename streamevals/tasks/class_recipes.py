"""The statistics of a multiclass task, and what each is given of one row's list or of a matrix."""

from operator import mul
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.statistics import losses
from streamevals.statistics.calibration import Calibration
from streamevals.statistics.counts import Counts
from streamevals.statistics.histogram import ClassHistograms
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.values import Value, clip
from streamevals.tasks.class_rows import ClassRows
from streamevals.tasks.task import Recipe

LOSSES = "log_losses"
OF_ALL_SCORES = frozenset({"class_scores", "squared_misses", "calibration"})


def of_classes() -> dict[str, Recipe]:
    return {"counts": Recipe(Counts, lambda *columns: columns)}


def of_scores(log_losses: Recipe, max_bins: int | None) -> dict[str, Recipe]:
    return {
        "counts": Recipe(Counts, lambda truth, scores: (truth, _likeliest(scores))),
        "labels": Recipe(Counts, lambda truth, _: (truth, truth)),
        "class_scores": Recipe(ClassHistograms, lambda *columns: columns, {"max_bins": max_bins}),
        LOSSES: log_losses,
        "squared_misses": Recipe(Mean, _squared_miss),
        "calibration": Recipe(Calibration, _confidence),
    }


def log_losses(score_type: str, keeps_only_classes: bool, intervals: bool) -> Recipe:
    kind = Mean if intervals else Moments
    if score_type == "logit":
        return Recipe(kind, _log_loss, on_arrival=(LOSSES, ClassRows.loss_of_logits))
    if keeps_only_classes:
        return Recipe(kind, _log_loss, on_arrival=(LOSSES, ClassRows.loss_of_probabilities))
    return Recipe(kind, _log_loss)


def _likeliest(probabilities: Any) -> Any:
    """The columns are in sorted order, so a tie goes to the class that sorts first."""
    if type(probabilities) is list:
        return probabilities.index(max(probabilities))
    return probabilities if probabilities.ndim == 1 else probabilities.argmax(axis=1)


def _chance_of(classes: Any, probabilities: Any) -> Value:
    if type(probabilities) is list:
        return probabilities[classes]
    return probabilities[np.arange(len(classes)), classes]


def _log_loss(truth: Any, probabilities: Any) -> Value:
    return losses.log_loss_of_chance(_chance_of(truth, probabilities))


def _squared_miss(truth: Any, probabilities: Any) -> Value:
    chance = _chance_of(truth, probabilities)
    if type(probabilities) is list:
        squares = sum(map(mul, probabilities, probabilities))
    else:
        squares = np.einsum("ij,ij->i", probabilities, probabilities)
    return clip(squares - chance * chance, 0.0) + (1 - chance) ** 2


def _confidence(truth: Array, probabilities: Array) -> tuple[Array, Array]:
    predicted = _likeliest(probabilities)
    return _chance_of(predicted, probabilities), predicted == truth
