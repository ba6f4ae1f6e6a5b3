"""Predictions that give a score to each class: a matrix, or river's {class: probability}."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import Column, as_array
from streamevals.inputs.bad_row import BadRow, shown
from streamevals.inputs.categories import as_coded
from streamevals.inputs.numbers import (
    FAST_NUMBERS,
    as_finite,
    as_floats,
    as_probabilities,
    first_bad_row,
)
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.statistics.losses import SURE_LOGIT

SUM_TOLERANCE = 0.05
_IF_LOGITS = "If the model outputs logits, apply a softmax, or pass score_type where it is taken."


class Vectors(NamedTuple):
    scores: Array  # (rows, classes)
    names: Coded | None  # the class of each column, where the rows name them


def as_vectors(column: Column, score_type: str) -> Vectors | None:
    """Checked scores for each class, or None if the column holds one value a row."""
    if isinstance(column, Coded):
        return None
    names = None
    if column.ndim == 1:
        if column.dtype.kind != "O" or not len(column) or not isinstance(column[0], Mapping):
            return None
        column, names = _from_mappings(column.tolist(), score_type)
    elif isinstance(column, ScoreGrid):
        column = column.matrix()
    if not column.shape[1]:
        raise BadRow("y_pred", 0, "there is no score. Pass one for each class.")
    if score_type == "logit":
        return Vectors(as_logits(column), names)
    scores = as_probabilities(column, _IF_LOGITS)
    if not (usable := sums_to_1(scores)).all():
        problem = "is the sum of the probabilities, not 1. Pass a probability for every class."
        raise first_bad_row(scores.sum(axis=1), usable, "y_pred", problem)
    return Vectors(scores, names)


@np.errstate(all="ignore")
def sums_to_1(probabilities: Array) -> Array:
    close: Array = np.abs(np.einsum("ij->i", probabilities) - 1) <= SUM_TOLERANCE + 1e-9
    return close


def are_plainly_probabilities(scores: Array, highest: Array) -> bool:
    """The cheap test of a matrix of any floats, given the highest of each row."""
    is_in_range = highest.max() <= 1 and scores.min() >= 0
    return bool(is_in_range and np.abs(np.einsum("ij->i", scores) - 1).max() < SUM_TOLERANCE / 2)


def are_logits(values: Array) -> Array:
    """For each row. A lone logit may be infinite, for the probability 0 or 1.

    Among those of several classes, -inf rules one out. That must leave some class, and +inf has
    no softmax.
    """
    usable: Array = ~np.isnan(values) if values.ndim == 1 else np.isfinite(values.max(axis=1))
    return usable


def as_logits(column: Column, each_alone: bool = False) -> Array:
    """Finite values, also for those that are infinite. A row's go into a softmax, or each alone."""
    logits = as_floats(column, "y_pred")
    if np.isfinite(logits).all():
        return logits
    is_sure = np.isinf(logits)
    if not each_alone:
        is_sure[~are_logits(logits)] = False
    return as_finite(np.where(is_sure, np.sign(logits) * SURE_LOGIT, logits), "y_pred")


def absent_score(score_type: str) -> float:
    """Of a class that a row's mapping leaves out."""
    return -1e300 if score_type == "logit" else 0.0


def _from_mappings(rows: list[Any], score_type: str) -> tuple[Array, Coded]:
    for index, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            problem = f"{shown(row)} is not a mapping, as the rows before it are."
            raise BadRow("y_pred", index, problem)
    keys = as_coded(np.fromiter(chain.from_iterable(rows), object), "y_pred")
    values = np.asarray(as_array([value for row in rows for value in row.values()], "y_pred"))
    absent = absent_score(score_type)
    numeric = values.dtype.kind in "fiub" and values.ndim == 1
    scores = np.full((len(rows), len(keys.values)), absent, float if numeric else object)
    owners = np.arange(len(rows)).repeat(list(map(len, rows)))
    scores[owners, keys.codes] = values if values.ndim == 1 else None
    return scores, Coded(keys.values, np.arange(len(keys.values)))


def is_distribution(row: dict[Any, Any]) -> bool:
    """The cheap test of one row's probabilities."""
    values = row.values()
    try:
        total = sum(values)
    except TypeError:
        return False
    return (
        type(total) in FAST_NUMBERS
        and abs(total - 1) < SUM_TOLERANCE / 2  # this sum may be in float32, unlike the full test
        and min(values) >= 0
        and max(values) <= 1
    )
