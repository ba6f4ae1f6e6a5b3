"""Predicted probability beside what happened, in ten equal bins."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.grouping import Grouping
from streamevals.statistics.statistic import Sums

BINS = 10


@dataclass(eq=False, slots=True)
class Calibration(Sums):
    """Each array has a row for each group and a column for each bin."""

    kind = "calibration"
    weight: Array  # of the bin's rows
    expected: Array  # the weight that was predicted to come true
    observed: Array  # the weight that did

    @classmethod
    def of(cls, values: tuple[Array, Array], weight: Array | None, by: Grouping, **_: Any) -> Self:
        probability, came_true = values
        bins = (probability * BINS).astype(np.uint8)
        bins -= bins == BINS
        cells = (bins + bins + came_true).astype(np.intp)
        weights = by.sum_by(cells, 2 * BINS, weight)
        sums = by.sum_by(cells, 2 * BINS, probability if weight is None else probability * weight)
        observed = weights[:, 1::2].copy()
        return cls(weights[:, ::2] + observed, sums[:, ::2] + sums[:, 1::2], observed)
