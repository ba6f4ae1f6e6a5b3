"""Confusion counts: four cells for two classes, a sparse table for any number."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import MAX_SUM, Array, Label, class_order, saved_classes
from streamevals.statistics.reductions import dot, total
from streamevals.statistics.tally import Tally


class Margins(NamedTuple):
    """For each class, the weight of its hits, of its labels and of its predictions."""

    hits: Sequence[float]
    actual: Sequence[float]
    predicted: Sequence[float]


def _four_cells(truth: Array, predicted: Array, weight: Array | None) -> list[float]:
    """tn, fp, fn and tp of two boolean columns, and then their sums of squared weights."""
    if weight is None:
        tp = int(np.count_nonzero(truth & predicted))
        fn, fp = int(np.count_nonzero(truth)) - tp, int(np.count_nonzero(predicted)) - tp
        return [float(len(truth) - tp - fn - fp), float(fp), float(fn), float(tp)] * 2
    positive, guessed = weight * truth, predicted.astype(np.float64)
    sums, squares = [], []
    for of_class in (weight - positive, positive):
        above = of_class * guessed
        for cell in (np.subtract(of_class, above, out=of_class), above):
            sums.append(total(cell))
            squares.append(dot(cell, cell))
    return sums + squares


class BinaryCounts(NamedTuple):
    """The weight in each cell, and then the sums of squared weights."""

    tn: float = 0.0
    fp: float = 0.0
    fn: float = 0.0
    tp: float = 0.0
    tn_squares: float = 0.0
    fp_squares: float = 0.0
    fn_squares: float = 0.0
    tp_squares: float = 0.0

    @staticmethod
    def of(truth: Array, predicted: Array, weight: Array | None) -> "BinaryCounts":
        return BinaryCounts(*_four_cells(truth, predicted, weight))

    def merge(self, *others: "BinaryCounts") -> "BinaryCounts":
        for other in others:
            self = BinaryCounts(*map(add, self, other))
        return self

    @property
    def margins(self) -> Margins:
        tn, fp, fn, tp = self[:4]
        return Margins((tn, tp), (tn + fp, fn + tp), (tn + fn, fp + tp))

    def named(self, negative: Label, positive: Label) -> "Counts":
        """The same cells as a table of these two classes."""
        table = Tally(np.arange(4), np.array([self[:4]]), np.array([self[4:]]))
        return Counts().merge(Counts((negative, positive), table))

    def to_state(self) -> list[float]:
        return list(self)

    def restore(self, state: Any) -> "BinaryCounts":
        if len(state) != len(self) or not all(c >= 0 for c in state) or sum(state[:4]) > MAX_SUM:
            raise ValueError("counts are impossible")
        return BinaryCounts(*map(float, state))


@dataclass(eq=False)
class Counts:
    """Weights by (true class, predicted class). A cell's key is true * len(classes) + predicted."""

    classes: tuple[Label, ...] = ()  # sorted; some may have no rows
    tally: Tally = field(default=Tally.empty(layers=1))

    @staticmethod
    def of(
        classes: tuple[Label, ...], truth: Array, predicted: Array, weight: Array | None
    ) -> "Counts":
        if len(classes) == 2:
            cells = _four_cells(truth.astype(bool), predicted.astype(bool), weight)
            used = [key for key in range(4) if cells[key]]
            weights = np.array([[cells[key] for key in used]])
            squares = weights if weight is None else np.array([[cells[key + 4] for key in used]])
            return Counts(classes, Tally(np.array(used), weights, squares))
        keys = np.multiply(truth, len(classes), dtype=np.int64)
        keys += predicted
        return Counts(classes, Tally.of(keys, weight))

    def add_row(self, classes: tuple[Label, ...], truth: int, predicted: int) -> "Counts":
        keys, weights, squares = self.tally
        key = truth * len(classes) + predicted
        place = keys.searchsorted(key)
        in_use = place < len(keys) and keys[place] == key
        if in_use and squares is weights and classes == self.classes:
            weights = weights.copy()
            weights[0, place] += 1
            return Counts(classes, Tally(keys, weights, weights))
        return self.merge(Counts.of(classes, np.array([truth]), np.array([predicted]), None))

    def merge(self, *others: "Counts") -> "Counts":
        if not others:
            return self
        parts = (self, *others)
        classes = tuple(sorted(set().union(*{part.classes for part in parts}), key=class_order))
        return Counts(classes, Tally.sum([part._in_terms_of(classes) for part in parts]))

    def _in_terms_of(self, classes: tuple[Label, ...]) -> Tally:
        if classes == self.classes or not self.classes:
            return self.tally
        place = {label: code for code, label in enumerate(classes)}
        codes = np.array([place[label] for label in self.classes])
        truth, predicted = self.cells
        return self.tally.rekeyed(codes[truth] * len(classes) + codes[predicted])

    @property
    def cells(self) -> tuple[Array, Array]:
        """The true and the predicted class of each cell in use, as places in `classes`."""
        return np.divmod(self.tally.keys, max(len(self.classes), 1))

    @cached_property
    def margins(self) -> Margins:
        truth, predicted = self.cells
        weights, size = self.tally.weights[0], len(self.classes)
        return Margins(
            np.bincount(truth, weights * (truth == predicted), size).tolist(),
            np.bincount(truth, weights, size).tolist(),
            np.bincount(predicted, weights, size).tolist(),
        )

    @property
    def hit_and_miss_squares(self) -> tuple[float, float]:
        hit, squares = np.equal(*self.cells), self.tally.squares[0]
        return float(squares[hit].sum()), float(squares[~hit].sum())

    def to_state(self) -> dict[str, Any]:
        return {"classes": list(self.classes), **self.tally.to_state()}

    def restore(self, state: dict[str, Any]) -> "Counts":
        classes, tally = saved_classes(state["classes"]), self.tally.restore(state)
        if len(tally.keys) and not 0 <= tally.keys[0] <= tally.keys[-1] < len(classes) ** 2:
            raise ValueError("a confusion cell lies outside its classes")
        return Counts(classes, tally)
