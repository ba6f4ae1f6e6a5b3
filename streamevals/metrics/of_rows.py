"""Classification metrics that score each row by itself, and so keep nothing for each class."""

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.declaration import (
    CLASSIFICATION,
    CUTOFF,
    FROM_ZERO,
    MULTICLASS,
    MULTILABEL,
)
from streamevals.metrics.means import mean_metric
from streamevals.statistics.values import Value
from streamevals.tasks.class_rows import Rivals


@mean_metric(MULTICLASS, is_default=True, rank=4)
def accuracy(is_hit: Array) -> Value:
    """Share of the rows predicted right."""
    return is_hit  # where there are too many classes for a confusion table


@mean_metric(MULTICLASS, parameter=CUTOFF._replace(example=5))
def top_k_accuracy(rivals: Rivals, *, k: float) -> Value:
    """Share of the rows whose true class is among the k highest scores."""
    return np.minimum(np.maximum(k - rivals.above, 0) / rivals.level, 1)


@mean_metric(CLASSIFICATION, range=FROM_ZERO, better="lower", undefined="a logit is infinite")
def hinge_loss(margin: Array) -> Value:
    """Mean shortfall of the true class's margin from 1, for logits or raw scores."""
    return np.where(margin > -1e278, np.maximum(1 - margin, 0), np.nan)


@mean_metric(MULTILABEL, better="lower", is_default=True, rank=7)
def hamming_loss(wrong_share: Array) -> Value:
    """Share of all the rows' labels that were predicted wrong."""
    return wrong_share


@mean_metric(MULTILABEL, is_default=True, rank=8)
def subset_accuracy(wrong_share: Array) -> Value:
    """Share of the rows with every label predicted right."""
    return wrong_share == 0
