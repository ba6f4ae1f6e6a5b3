"""How the cells of a score histogram rank against each other."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.metrics.declaration import derived
from streamevals.statistics.grouping import Whole
from streamevals.statistics.histogram import ScoreHistogram
from streamevals.statistics.values import Value, scale_to_one

_FINE_BINS = 1024


class Ranks:
    """The weights in each cell, and those at or above it. Cells rank by their centres.

    Weights are multiplied by their group's `scale`, a power of two, which rounds nothing and keeps
    their products in range.
    """

    def __init__(self, scores: ScoreHistogram) -> None:
        self.scores, self._tally, self.by = scores, scores.tally, scores.tally.by
        self.layers, self.scale = scores.tally.weights, 1.0
        if self._tally.squares is not None:
            self.scale = scale_to_one(self.by.sum(self.layers[0] + self.layers[1]))
            self.layers = self.layers * self.by.broadcast(self.scale)
        self.negative, self.positive = self.layers.astype(np.float64, copy=False)
        self.tp = self.by.sum_from_here(self.layers[1])
        self.negatives, self.positives = self.by.sum(self.negative), self.by.at(self.tp, 0)

    @cached_property
    def fp(self) -> Array:
        return self.by.sum_from_here(self.layers[0])

    @cached_property
    def squares(self) -> tuple[Array, Array]:
        """Sums of squared weights, for the negative rows and for the positive."""
        if self._tally.squares is None:
            return self.negative, self.positive
        scale = self.by.broadcast(self.scale)
        negative, positive = self._tally.squares * scale * scale
        return negative, positive

    @property
    def placements(self) -> tuple[Array, Array]:
        """DeLong's components: how a cell's negative rows, and its positive, fare in pairs."""
        outranked = (self.tp - self.positive / 2) / self.by.broadcast(self.positives)
        outranking = 1 - (self.fp - self.negative / 2) / self.by.broadcast(self.negatives)
        return outranked, outranking


@derived
@np.errstate(all="ignore")
def ranks(scores: ScoreHistogram) -> Ranks:
    return Ranks(scores)


@dataclass(slots=True)
class Pairs:
    """The weight of the pairs of a positive and a negative row. A tie is half of each kind."""

    in_order: Value
    reversed: Value
    negatives: Value
    positives: Value
    ranks: Ranks

    def growing(self) -> "GrowingPairs | None":
        # Rows that are added keep their exact scores, which coarse bins would make plain to see.
        return GrowingPairs(self) if self.ranks.scores.max_bins >= _FINE_BINS else None


@derived
@np.errstate(all="ignore")
def pairs(ranks: Ranks) -> Pairs:
    by, above = ranks.by, ranks.positive * -0.5
    above += ranks.tp
    in_order = by.dot(ranks.negative, above)
    below = np.subtract(by.broadcast(ranks.positives), above, out=above)
    return Pairs(in_order, by.dot(ranks.negative, below), ranks.negatives, ranks.positives, ranks)


class GrowingPairs(Pairs):
    """The pairs of one group, kept up to date by ranking each new row against what is there."""

    __slots__ = ("_added", "_from_cell", "_scores", "_unit", "_weights")

    def __init__(self, so_far: Pairs) -> None:
        ranked = so_far.ranks
        super().__init__(
            so_far.in_order, so_far.reversed, so_far.negatives, so_far.positives, ranked
        )
        self._scores: list[float] = [*ranked.scores.middles.tolist(), math.inf]
        # Of the negative rows and of the positive: the weight from each cell up, and the new rows.
        self._from_cell = [[*reached.tolist(), 0.0] for reached in (ranked.fp, ranked.tp)]
        self._added, self._unit = ([math.inf], [math.inf]), ranked.scale
        self._weights: list[list[float]] = []  # of the new rows, once one is not 1

    def add(self, row: tuple[bool, float], weight: float) -> None:
        is_positive, score = row
        if weight != 1.0 and not self._weights:
            self._weights = [[1.0] * (len(scores) - 1) for scores in self._added]
        above, own = self._weight_above(score, not is_positive), weight * self._unit
        index = bisect_left(self._added[is_positive], score)
        self._added[is_positive].insert(index, score)
        if self._weights:
            self._weights[is_positive].insert(index, weight)
        if is_positive:
            self.in_order += max(self.negatives - above, 0.0) * own
            self.reversed += above * own
            self.positives += own
        else:
            self.in_order += above * own
            self.reversed += max(self.positives - above, 0.0) * own
            self.negatives += own

    def _weight_above(self, score: float, side: bool) -> float:
        """Of the negative rows or of the positive, a tie counting half."""
        from_cell, added = self._from_cell[side], self._added[side]
        cell, start = bisect_left(self._scores, score), bisect_left(added, score)
        above = from_cell[cell]
        if self._scores[cell] == score:
            above -= (above - from_cell[bisect_right(self._scores, score, cell)]) / 2
        stop = bisect_right(added, score, start) if added[start] == score else start
        if self._weights:
            weights = self._weights[side]
            return above + (sum(weights[stop:]) + sum(weights[start:stop]) / 2) * self._unit
        return above + (len(added) - 1 - (start + stop) / 2) * self._unit


class Doubt(NamedTuple):
    """For each cell, by layer: the weight that scores at least as high as any one of its rows."""

    surely: Array
    possibly: Array
    ties: Array  # the part of `surely` that is known to score exactly the same


@derived
@np.errstate(all="ignore")
def doubt(scores: ScoreHistogram, ranks: Ranks) -> Doubt:
    layers, possibly = np.array([ranks.negative, ranks.positive]), np.array([ranks.fp, ranks.tp])
    is_mixed = scores.is_mixed
    surely, ties = possibly - layers * is_mixed, layers * ~is_mixed
    low, high = scores.key_range
    for cells in _overlapping(scores, low, high):
        higher = (possibly[:, cells.stop - 1] - layers[:, cells.stop - 1])[:, None]
        beyond = weight_from(low[cells], layers[:, cells], high[cells] + 1)
        surely[:, cells] = higher + beyond + ties[:, cells]
        possibly[:, cells] = higher + weight_from(high[cells], layers[:, cells], low[cells])
    return Doubt(surely, possibly, ties)


def weight_from(edges: Array, layers: Array, cuts: Array) -> Array:
    """For each layer and each cut, the weight of the cells whose edge is at least the cut."""
    order = edges.argsort(kind="stable")
    first = edges.take(order).searchsorted(cuts)
    whole = Whole(len(edges) + 1)
    ordered = np.pad(layers.take(order, axis=1), ((0, 0), (0, 1)))
    return np.array([whole.sum_from_here(row)[first] for row in ordered])


def _overlapping(scores: ScoreHistogram, low: Array, high: Array) -> list[slice]:
    """For each group that has cells inside others, the stretch of cells that takes them all in."""
    centres, offsets = scores.tally.keys, scores.tally.offsets
    touches = np.append(False, high[:-1] >= low[1:])  # the cell before it
    touches[offsets[offsets < len(touches)]] = False
    later = touches.nonzero()[0]
    bounds, stretches = later.searchsorted(offsets), []
    for group in np.diff(bounds).nonzero()[0].tolist():
        own, (start, stop) = later[bounds[group] : bounds[group + 1]], offsets[group : group + 2]
        first = centres[start:stop].searchsorted(min(low[own].min(), low[own - 1].min()))
        last = centres[start:stop].searchsorted(max(high[own].max(), high[own - 1].max()), "right")
        stretches.append(slice(start + first, start + last))
    return stretches
