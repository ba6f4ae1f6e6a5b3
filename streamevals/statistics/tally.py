"""Weights summed by integer key: the sparse table under histograms and confusion counts."""

from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import MAX_SUM, Array
from streamevals.statistics.reductions import extremes

_MAX_COUNT = 1e100
_FEW_ROWS = 4096  # not worth counting equal keys first
_ONES = np.ones(_FEW_ROWS)


class Tally(NamedTuple):
    """For each key in use, the weight of its rows in one or more layers (a layer is a class)."""

    keys: Array  # (m,) int64, ascending
    weights: Array  # (layers, m) float64
    squares: Array  # sums of squared weights; the very array `weights` when all weights are 1

    @staticmethod
    def empty(layers: int) -> "Tally":
        weights = np.zeros((layers, 0))
        return Tally(np.zeros(0, np.int64), weights, weights)

    @staticmethod
    def of(keys: Array, weight: Array | None) -> "Tally":
        """One layer, from the key and the positive weight of each row."""
        if weight is None:
            keys, counts = _count(keys)
            weights = counts.astype(np.float64, copy=False)[None]
            return Tally(keys, weights, weights)
        keys, sums = _add_up(keys, [weight, weight * weight], in_runs=False)
        return Tally(keys, sums[:1], sums[1:])

    @staticmethod
    def of_two_layers(keys: Array, upper: Array, weight: Array | None) -> "Tally":
        """Two layers; the rows where `upper` is true go in the second."""
        low, high = extremes(keys)
        if high - low >= 2**63:
            # No bit is spare to carry the layer, so take each side of zero by itself.
            return Tally.sum(
                [
                    Tally.of_two_layers(keys[side], upper[side], _rows(weight, side))
                    for side in (np.flatnonzero(keys < 0), np.flatnonzero(keys >= 0))
                ]
            )
        middle = 0 if low >= -(2**62) and high < 2**62 else min(low + 2**62, 2**62)
        packed = keys + keys if not middle else (keys - middle) << 1
        packed += upper
        if weight is None and len(packed) <= _FEW_ROWS:
            packed.sort()
            cells, sums = packed, [_ONES[: len(packed)]]
        else:
            cells, weights, squares = Tally.of(packed, weight)
            sums = [weights[0]] if weight is None else [weights[0], squares[0]]
        keys, column = _number_runs(cells >> 1)
        column += (cells & 1) * len(keys)
        layered = [np.bincount(column, row, 2 * len(keys)).reshape(2, -1) for row in sums]
        return Tally(keys + middle if middle else keys, layered[0], layered[-1])

    @staticmethod
    def sum(tallies: Sequence["Tally"]) -> "Tally":
        """All the tallies together. Their keys may repeat and need not be in order."""
        weighted = any(tally.weighted for tally in tallies)
        layers = len(tallies[0].weights)
        rows = [*np.concatenate([tally.weights for tally in tallies], axis=1)]
        if weighted:
            rows += [*np.concatenate([tally.squares for tally in tallies], axis=1)]
        keys = np.concatenate([tally.keys for tally in tallies])
        if not len(keys):
            return tallies[0]
        keys, sums = _add_up(keys, rows, in_runs=True)
        weights = sums[:layers]
        return Tally(keys, weights, sums[layers:] if weighted else weights)

    @property
    def weighted(self) -> bool:
        return self.squares is not self.weights

    def rekeyed(self, keys: Array) -> "Tally":
        return Tally(keys, self.weights, self.squares)

    def to_state(self) -> dict[str, Any]:
        return {
            "first": int(self.keys[0]) if len(self.keys) else 0,
            "steps": self.keys[1:] - self.keys[:-1],
            "weights": self.weights,
            "squares": self.squares if self.weighted else None,
        }

    def restore(self, state: dict[str, Any]) -> "Tally":
        weights = state["weights"]
        squares = weights if state["squares"] is None else state["squares"]
        if not weights.size:
            return self
        keys = np.concatenate(
            [np.array([index(state["first"])], np.int64), state["steps"]]
        ).cumsum()
        if not (
            keys.dtype == np.int64
            and weights.dtype == squares.dtype == np.float64
            and weights.shape == squares.shape == (len(self.weights), len(keys))
            and (keys[1:] > keys[:-1]).all()
            and weights.min() >= 0
            and squares.min() >= 0
            and weights.max() < (MAX_SUM if squares is not weights else _MAX_COUNT)
            and weights.any(axis=0).all()
        ):
            raise ValueError("a table of weights is impossible")
        return Tally(keys, weights, squares)


def _rows(column: Array | None, rows: Array) -> Array | None:
    return None if column is None else column[rows]


def _is_dense(span: int, rows: int) -> bool:
    return span <= 3 * rows + 64


def _run_starts(ascending: Array) -> Array:
    starts = np.empty(len(ascending), bool)
    starts[0] = True
    np.not_equal(ascending[1:], ascending[:-1], out=starts[1:])
    return starts


def _number_runs(ascending: Array) -> tuple[Array, Array]:
    """The distinct values, and each element's place among them."""
    starts = _run_starts(ascending)
    if np.count_nonzero(starts) == len(starts):
        return ascending, np.arange(len(starts))
    places = starts.astype(np.int64).cumsum()
    places -= 1
    return ascending.take(starts.nonzero()[0]), places


def _count(keys: Array) -> tuple[Array, Array]:
    low, high = extremes(keys)
    span = high - low
    if _is_dense(span, len(keys)):
        counts = np.bincount(keys - low if low else keys)
        used = (counts > 0).nonzero()[0]
        return used + low, counts.take(used)
    if span < 2**32:  # half the width sorts twice as fast
        ordered = (keys - low).astype(np.uint32)
    else:
        ordered, low = keys.copy(), 0
    ordered.sort()
    starts = _run_starts(ordered).nonzero()[0]
    if len(starts) == len(keys) and not low:
        return ordered.astype(np.int64, copy=False), np.ones(len(keys))
    ends = np.concatenate([starts[1:], [len(keys)]])
    return ordered.take(starts).astype(np.int64, copy=False) + low, ends - starts


def _add_up(keys: Array, rows: Sequence[Array], in_runs: bool) -> tuple[Array, Array]:
    """Sum each of `rows` by key. `in_runs` says that the keys are a few ascending runs."""
    low, high = extremes(keys)
    span = high - low
    if _is_dense(span, len(keys)):
        places = keys - low
        sums = np.array([np.bincount(places, row, span + 1) for row in rows])
        used = np.flatnonzero((sums > 0).any(axis=0))
        return used + low, sums.take(used, axis=1)
    order = keys.argsort(kind="stable" if in_runs else None)
    distinct, places = _number_runs(keys.take(order))
    return distinct, np.array([np.bincount(places, row.take(order)) for row in rows])
