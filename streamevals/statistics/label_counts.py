"""Hits, labels and predictions for each of several labels that a row may have together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.grouping import Grouping
from streamevals.statistics.reductions import count_in_columns
from streamevals.statistics.statistic import Sums


@dataclass(eq=False, slots=True)
class LabelCounts(Sums):
    """Each array has a row for each group and a column for each label."""

    kind = "label_counts"
    hits: Array
    actual: Array
    predicted: Array
    weight: Array  # of all the group's rows

    @classmethod
    def of(cls, values: tuple[Array, Array], weight: Array | None, by: Grouping, **_: Any) -> Self:
        truth, predicted = values
        labels = truth.shape[1]

        def sums(flags: Array) -> Array:
            if by.size == 1 and weight is None:
                return count_in_columns(flags)[None]
            rows, columns = flags.nonzero()
            return by.take(rows).sum_by(columns, labels, None if weight is None else weight[rows])

        whole = np.reshape(by.lengths * 1.0 if weight is None else by.sum(weight), (-1, 1))
        return cls(sums(truth & predicted), sums(truth), sums(predicted), whole.repeat(labels, 1))
