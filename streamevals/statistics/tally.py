"""Weights summed by group and integer key: the sparse table under histograms and confusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from streamevals.columns import MAX_SUM, Array
from streamevals.statistics.grouping import Grouping, Runs, Whole, offsets_of, runs
from streamevals.statistics.reductions import extremes
from streamevals.statistics.sorting import indexes_of_runs, sort_order
from streamevals.statistics.values import Value

_MAX_COUNT = 2**53


@dataclass(eq=False, slots=True)
class Tally:
    """Cells in order of group and then of key, each with a weight in one or two layers."""

    offsets: Array  # group g has the cells from offsets[g] to offsets[g + 1]
    keys: Array  # int64
    weights: Array  # (layers, cells): counts, or floats where rows had weights
    squares: Array | None = None  # sums of squared weights, where rows had weights
    levels: Array | None = None  # of cells that stand for a range of keys; see keys.py

    @staticmethod
    def of(keys: Array, upper: Array | None, weight: Array | None, by: Grouping) -> "Tally":
        """From each row's key. With `upper`, the rows where it is true make a second layer."""
        step = _direction(keys) if by.size == 1 else 0
        low, high = extremes(keys[[0, -1]] if step else keys) if len(keys) else (0, 0)
        span = high - low + 1
        if upper is None and span * by.size <= 3 * len(keys) + 64:
            return _counted(keys - low if low else keys, span, low, weight, by)
        if step:
            keys, upper, weight = (
                keys[::step],
                *(c if c is None else c[::step] for c in (upper, weight)),
            )
        elif weight is not None or span > 2**63 or not by.has_long_runs:
            order, keys = sort_order(by.ids if by.size > 1 else None, keys)
            upper, weight = (None if c is None else c.take(order) for c in (upper, weight))
        elif upper is None:
            keys = _sort_runs(keys.copy(), by)
        else:  # the layer fits beside the key, so no order is needed
            packed = (keys - low).view(np.uint64)
            packed <<= 1
            packed |= upper
            upper = (_sort_runs(packed, by).astype(np.uint8) & 1).view(bool)
            packed >>= 1
            keys = packed.view(np.int64)
            keys += low
        flags = np.ones((1, len(keys)), bool) if upper is None else np.array([~upper, upper])
        if weight is None:
            return Tally(offsets_of(by.lengths), keys, flags.view(np.uint8))._with_repeats_summed()
        weights = flags * weight
        return Tally(offsets_of(by.lengths), keys, weights, weights * weight)._with_repeats_summed()

    @property
    def by(self) -> Runs:
        return runs(self.offsets)

    @property
    def lengths(self) -> Array:
        lengths: Array = self.offsets[1:] - self.offsets[:-1]
        return lengths

    @property
    def squared_weights(self) -> Array:
        return self.weights if self.squares is None else self.squares

    def as_repeats(self) -> "Tally":
        return self if self.squares is None else replace(self, squares=self.weights)

    def as_weighted(self) -> "Tally":
        """A copy with floats, and with squares of its own."""
        return self.scaled(1.0)

    def scaled(self, factors: Value) -> "Tally":
        each = self.by.broadcast(factors)
        return replace(self, weights=self.weights * each, squares=self.squared_weights * each**2)

    @property
    def cell_levels(self) -> Array:
        return np.zeros(len(self.keys), np.uint8) if self.levels is None else self.levels

    @staticmethod
    def concat(parts: Sequence["Tally"], offsets: Array | None = None) -> "Tally":
        """The parts' groups one after another, unless `offsets` cuts their cells otherwise."""
        if offsets is None:
            offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        joined = Tally(
            offsets,
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.weights for part in parts], axis=1),
        )
        if any(part.squares is not None for part in parts):
            joined.squares = np.concatenate([part.squared_weights for part in parts], axis=1)
        if any(part.levels is not None for part in parts):
            joined.levels = np.concatenate([part.cell_levels for part in parts])
        return joined

    def take(self, groups: Array) -> "Tally":
        starts = self.offsets.take(groups)
        lengths = self.offsets.take(groups + 1) - starts
        return self.cells_at(indexes_of_runs(starts, lengths), offsets_of(lengths))

    def cells_at(self, indexes: Array, offsets: Array, keys: Array | None = None) -> "Tally":
        return Tally(
            offsets,
            self.keys.take(indexes) if keys is None else keys,
            self.weights.take(indexes, axis=1),
            None if self.squares is None else self.squares.take(indexes, axis=1),
            None if self.levels is None else self.levels.take(indexes),
        )

    def part(self, start: int, stop: int) -> "Tally":
        """These cells as one group, sharing their memory."""
        return Tally(
            offsets_of(stop - start),
            self.keys[start:stop],
            self.weights[:, start:stop],
            None if self.squares is None else self.squares[:, start:stop],
            None if self.levels is None else self.levels[start:stop],
        )

    def merge_groups(self, by: Grouping) -> "Tally":
        """Each group merged into the one that `by` gives it. Keys may be in any order."""
        if by.size == 1 and _is_one_row_a_cell(self.weights) and self.levels is None:
            upper = self.weights[1].view(bool) if len(self.weights) > 1 else None
            return Tally.of(self.keys, upper, None, Whole(len(self.keys)))  # rows sort faster
        groups = by.ids.repeat(self.lengths) if by.size > 1 else None
        order, keys = sort_order(
            groups, self.keys, None if self.levels is None else self.levels == 0
        )
        offsets = offsets_of(by.sum(self.lengths))
        return self.cells_at(order, offsets, keys)._with_repeats_summed()

    def tidied(self) -> "Tally":
        """With each cell once and in order, where it has one group that is likely in order."""
        if self._is_in_order(strictly=False):
            return self._with_repeats_summed()
        return self.merge_groups(Whole(1))

    def _is_in_order(self, strictly: bool) -> bool:
        """A wide cell comes before the one key at its centre."""
        keys, levels = self.keys, self.cell_levels
        follows = np.greater if strictly else np.greater_equal
        rises = np.empty(len(keys) + 1, bool)
        np.greater(keys[1:], keys[:-1], out=rises[1:-1])
        rises[1:-1] |= (keys[1:] == keys[:-1]) & follows(levels[:-1], levels[1:])
        rises[self.offsets] = True
        return bool(rises.all())

    def _with_repeats_summed(self) -> "Tally":
        begins = np.empty(len(self.keys) + 1, bool)
        np.not_equal(self.keys[1:], self.keys[:-1], out=begins[1:-1])
        if self.levels is not None:
            begins[1:-1] |= self.levels[1:] != self.levels[:-1]
        begins[self.offsets] = True
        return self if begins.all() else self.runs_summed(begins.nonzero()[0])

    def runs_summed(self, bounds: Array) -> "Tally":
        """A cell for each run of cells from one of `bounds` to the next, with its first key."""
        return Tally(
            bounds.searchsorted(self.offsets),
            self.keys.take(bounds[:-1]),
            _sum_runs(self.weights, bounds),
            None if self.squares is None else _sum_runs(self.squares, bounds),
            None if self.levels is None else self.levels.take(bounds[:-1]),
        )

    def to_state(self) -> dict[str, Any]:
        has_ranges = self.levels is not None and self.levels.any()
        return {
            "cells": self.lengths,
            "steps": np.diff(self.keys, prepend=0),
            "levels": self.levels if has_ranges else None,
            "weights": self.weights,
            "squares": self.squares,
        }

    @staticmethod
    def from_state(state: Mapping[str, Any], groups: int, layers: int) -> "Tally":
        lengths, steps, levels = state["cells"], state["steps"], state["levels"]
        weights, squares = state["weights"], state["squares"]
        number = np.int64 if squares is None else np.float64
        if not (
            lengths.shape == (groups,)
            and lengths.dtype == steps.dtype == np.int64
            and 0 <= lengths.min() <= lengths.max() <= len(steps) == lengths.sum()
            and weights.shape == (layers, *steps.shape)
            and weights.dtype == number
            and (squares is None or (squares.shape, squares.dtype) == (weights.shape, number))
            and (levels is None or (levels.shape, levels.dtype) == (steps.shape, np.int64))
        ):
            raise ValueError("a table of weights has the wrong shape")
        levels = None if levels is None else levels.astype(np.uint8)
        tally = Tally(offsets_of(lengths), steps.cumsum(), weights, squares, levels)
        if len(steps) and not tally._is_possible():
            raise ValueError("a table of weights is impossible")
        return tally

    def _is_possible(self) -> bool:
        weights = self.weights
        least, most = extremes(weights)
        return bool(
            self._is_in_order(strictly=True)
            and 0 <= least <= most < (_MAX_COUNT if self.squares is None else MAX_SUM)
            and (self.squares is None or self.squares.min() >= 0)
            and (weights[0] + weights[-1]).min() > 0
        )


def _is_one_row_a_cell(weights: Array) -> bool:
    """Counts are bytes just as long as no two rows have been summed."""
    return bool(weights.dtype == np.uint8)


def _sort_runs(values: Array, by: Grouping) -> Array:
    """In place, each group's apart."""
    for start, stop in pairwise(offsets_of(by.lengths).tolist()):
        values[start:stop].sort()
    return values


def _direction(keys: Array) -> int:
    """1 or -1 for keys that already rise or fall, as logs sorted by score do; else 0."""
    for step, is_next in ((1, np.greater_equal), (-1, np.less_equal)):
        if all(is_next(some[1:], some[:-1]).all() for some in (keys[:16], keys)):
            return step
    return 0


def _counted(codes: Array, span: int, low: int, weight: Array | None, by: Grouping) -> Tally:
    """The tally of keys that lie close together, which needs no sorting."""
    sums = by.sum_by(codes, span, weight).reshape(1, -1)
    used = (sums[0] > 0).nonzero()[0]
    offsets = used.searchsorted(np.arange(by.size + 1) * span)
    keys, weights = used % span + low, sums.take(used, axis=1)
    if weight is None:
        return Tally(offsets, keys, weights.astype(np.int64))
    squares = by.sum_by(codes, span, weight * weight).reshape(1, -1)
    return Tally(offsets, keys, weights, squares.take(used, axis=1))


def _sum_runs(layers: Array, bounds: Array) -> Array:
    """The sum of each layer from each of `bounds` to the next. They run from 0 to its length."""
    if layers.dtype.kind == "f":
        run = np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1])
        return np.array([np.bincount(run, layer, len(bounds) - 1) for layer in layers], np.float64)
    reached, sums = np.zeros(layers.shape[1] + 1, np.int64), []
    are_rows = _is_one_row_a_cell(layers)  # then the first layer has all that the other has not
    for layer in layers[1:] if are_rows else layers:  # along an axis, NumPy would hold the GIL
        layer.cumsum(out=reached[1:], dtype=np.int64)
        at_bounds = reached.take(bounds)
        sums.append(at_bounds[1:] - at_bounds[:-1])
    if are_rows:
        sums.insert(0, bounds[1:] - bounds[:-1] - sum(sums))
    return np.array(sums)
