"""A score histogram read from the highest score down, as the ranking metrics and curves need it."""

import math
from functools import cached_property

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.keys import holds_one_score
from streamevals.statistics.tally import Tally


class Ranking:
    """Weights by bin, highest score first.

    They are multiplied by `scale`, a power of two, which rounds nothing and keeps their products
    in range whatever the size of the weights.
    """

    def __init__(self, tally: Tally, shift: int) -> None:
        self._tally, self._shift = tally, shift
        weights = np.ascontiguousarray(tally.weights[:, ::-1])
        self.scale = 1.0
        if tally.weighted:
            self.scale = math.ldexp(1, min(-math.frexp(weights.sum())[1], 1000))
            weights = weights * self.scale
        reached = weights.cumsum(axis=1)
        self.negative: Array = weights[0]
        self.positive: Array = weights[1]
        # What is predicted positive when the cut lies just under each bin.
        self.fp: Array = reached[0]
        self.tp: Array = reached[1]
        self.negatives: float = reached.item(0, -1) if reached.size else 0.0
        self.positives: float = reached.item(1, -1) if reached.size else 0.0

    @cached_property
    def squares(self) -> Array:
        """Sums of squared weights, for the negative rows and for the positive."""
        squares = self._tally.squares[:, ::-1]
        return squares * self.scale * self.scale if self._tally.weighted else squares

    @cached_property
    def unordered(self) -> Array:
        """Whether a bin may hold unequal scores, whose order is then unknown."""
        return ~holds_one_score(self._tally.keys[::-1], self._shift)

    @cached_property
    def placements(self) -> tuple[Array, Array]:
        """DeLong's components: how a bin's negative rows, and its positive, fare in their pairs."""
        outranked = (self.tp - self.positive / 2) / self.positives
        outranking = 1 - (self.fp - self.negative / 2) / self.negatives
        return outranked, outranking
