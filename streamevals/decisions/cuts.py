"""The places where a score histogram can be cut, and the search for the best of them."""

import heapq
import math
import sys
from collections.abc import Callable

import numpy as np

from streamevals.statistics import keys
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import Histogram

Merit = Callable[[BinaryCounts], float]


class Cuts:
    """Cut number i predicts the highest i bins positive."""

    def __init__(self, scores: Histogram) -> None:
        self._scores = scores
        sums = np.vstack([scores.tally.weights, scores.tally.squares])
        none = np.zeros((len(sums), 1))
        self._above = np.hstack([none, sums[:, ::-1].cumsum(axis=1)])
        self._below = np.hstack([sums.cumsum(axis=1)[:, ::-1], none])
        self._last = len(scores.tally.keys)

    def counts(self, cut: int) -> BinaryCounts:
        pairs = zip(self._below[:, cut].tolist(), self._above[:, cut].tolist(), strict=True)
        return BinaryCounts(*[weight for pair in pairs for weight in pair])

    def best(self, merit: Merit, allowed: Callable[[BinaryCounts], bool]) -> int | None:
        """Of the allowed cuts that have a merit; a tie goes to more tp, and then to fewer fp.

        More true positives and fewer false ones must never do harm. No cut of a range can then
        beat the fp of its first with the tp of its last, so few ranges need to be opened.
        """
        ranges: list[tuple[float, float, int, int]] = []
        below, above = self._below.item, self._above.item

        def offer(first: int, last: int) -> None:
            ideal = BinaryCounts(below(0, first), above(0, first), below(1, last), above(1, last))
            if allowed(ideal):
                value = merit(ideal)
                if first < last or not math.isnan(value):
                    hope = math.inf if math.isnan(value) else value
                    heapq.heappush(ranges, (-hope, -ideal.tp, first, last))

        # The outermost bin has no upper edge, so no cut is certain to lie above it.
        offer(int(self._edges(0)[1] == sys.float_info.max), self._last)
        while ranges:
            _, _, first, last = heapq.heappop(ranges)
            if first == last:
                return first
            middle = (first + last) // 2
            offer(first, middle)
            offer(middle + 1, last)
        return None

    def threshold(self, cut: int) -> float:
        """A number that parts the scores there, whatever each bin may hold."""
        if cut == 0:
            top = self._edges(0)[1]
            return 1.0 if top < 1 else shortest_decimal(top, 2 * top)
        low = self._edges(cut - 1)[0]
        if cut == self._last:
            return 0.0 if low >= 0 else shortest_decimal(max(2 * low, -sys.float_info.max), low)
        return shortest_decimal(self._edges(cut)[1], low)

    def _edges(self, place: int) -> tuple[float, float]:
        """Of the bin so many from the top."""
        low, high = keys.edges(self._scores.tally.keys[[-1 - place]], self._scores.shift)
        return low.item(), high.item()


def shortest_decimal(above: float, up_to: float) -> float:
    """The number with the fewest digits in (above, up_to], and of those the most central.

    >>> shortest_decimal(0.4149, 0.4382), shortest_decimal(0.2, 0.3), shortest_decimal(-3, 1)
    (0.43, 0.3, 0.0)
    """
    near = (above / 2 + up_to / 2, up_to)
    with np.errstate(over="ignore"):
        for value in [0.0, *(float(f"{x:.{digits}g}") for digits in range(1, 17) for x in near)]:
            # Scores kept as float32 are often compared as such, which rounds the threshold.
            if above < value <= up_to and float(np.float32(value)) != above:
                return value
    return up_to
