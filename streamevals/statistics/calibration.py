"""Predicted probability beside what happened, in ten equal bins."""

from dataclasses import dataclass, field

import numpy as np

from streamevals.columns import MAX_SUM, Array

BINS = 10


@dataclass(frozen=True, eq=False)
class Calibration:
    """For each bin: the weight of its rows, the weight predicted to come true, and what did."""

    sums: Array = field(default_factory=lambda: np.zeros((3, BINS)))

    @staticmethod
    def of(probability: Array, came_true: Array, weight: Array | None) -> "Calibration":
        bins = (probability * BINS).astype(np.uint8)
        bins -= bins == BINS
        cells = (bins + bins + came_true).astype(np.intp)
        weights = np.bincount(cells, weight, 2 * BINS)
        expected = np.bincount(
            cells, probability if weight is None else probability * weight, 2 * BINS
        )
        return Calibration(
            np.array([weights[::2] + weights[1::2], expected[::2] + expected[1::2], weights[1::2]])
        )

    @property
    def weight(self) -> Array:
        return self.sums[0]  # type: ignore[no-any-return]

    @property
    def expected(self) -> Array:
        return self.sums[1]  # type: ignore[no-any-return]

    @property
    def observed(self) -> Array:
        return self.sums[2]  # type: ignore[no-any-return]

    def merge(self, *others: "Calibration") -> "Calibration":
        return Calibration(sum((other.sums for other in others), self.sums))

    def to_state(self) -> Array:
        return self.sums

    def restore(self, state: Array) -> "Calibration":
        if state.shape != self.sums.shape or not 0 <= state.min() <= state.max() < MAX_SUM:
            raise ValueError("calibration sums are impossible")
        return Calibration(state.astype(np.float64))
