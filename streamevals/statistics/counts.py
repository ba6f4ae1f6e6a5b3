"""Confusion counts: four cells for two classes, a sparse table for any number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from streamevals.columns import MAX_SUM, Array, Label, class_order, saved_classes
from streamevals.statistics.grouping import Grouping, offsets_of
from streamevals.statistics.statistic import Fields, Statistic
from streamevals.statistics.tally import Tally
from streamevals.statistics.values import Value, as_value

TN, FP, FN, TP = range(4)  # the order of the cells


@dataclass(slots=True)
class BinaryCounts(Fields):
    """The weight in each cell, and then the sums of squared weights."""

    kind = "binary_counts"
    tn: Value = 0.0
    fp: Value = 0.0
    fn: Value = 0.0
    tp: Value = 0.0
    tn_squares: Value = 0.0
    fp_squares: Value = 0.0
    fn_squares: Value = 0.0
    tp_squares: Value = 0.0

    @classmethod
    def of(cls, values: tuple[Array, Array], weight: Array | None, by: Grouping, **_: Any) -> Self:
        truth, predicted = values
        if by.has_long_runs:  # a pass for each cell is several times as fast as binning the rows
            tp = truth & predicted
            if weight is None:
                hits, positive, flagged = map(by.count, (tp, truth, predicted))
                rest = by.lengths - positive - flagged + hits
                return cls(*[rest, flagged - hits, positive - hits, hits] * 2)
            masks = ~(truth | predicted), predicted ^ tp, truth ^ tp, tp
            room = np.empty(len(weight))  # one array, which stays in the cache
            each = (np.multiply(weight, mask.view(np.uint8), out=room) for mask in masks)
            pairs = [(by.sum(own), by.dot(own, own)) for own in each]
            return cls(*(pair[0] for pair in pairs), *(pair[1] for pair in pairs))
        cells = (truth.view(np.uint8) * np.uint8(2) + predicted).astype(np.intp)
        sums = by.sum_by(cells, 4, weight).T.copy()
        squares = sums if weight is None else by.sum_by(cells, 4, weight * weight).T.copy()
        return cls(*sums, *squares)

    def merge_groups(self, by: Grouping) -> "BinaryCounts":
        return BinaryCounts(*(by.sum(np.atleast_1d(field)) for field in self.fields))

    def as_repeats(self) -> "BinaryCounts":
        return BinaryCounts(*self.fields[:4] * 2)

    def scaled(self, factors: Value) -> "BinaryCounts":
        weights = [cell * factors for cell in self.fields[:4]]
        return BinaryCounts(*weights, *(cell * factors * factors for cell in self.fields[4:]))

    def add(self, row: tuple[bool, bool], weight: float) -> None:
        (truth, predicted), squared = row, weight * weight
        if truth and predicted:
            self.tp, self.tp_squares = self.tp + weight, self.tp_squares + squared
        elif truth:
            self.fn, self.fn_squares = self.fn + weight, self.fn_squares + squared
        elif predicted:
            self.fp, self.fp_squares = self.fp + weight, self.fp_squares + squared
        else:
            self.tn, self.tn_squares = self.tn + weight, self.tn_squares + squared

    def named(self, negative: Label, positive: Label) -> "Counts":
        """The cells of one group as a table of these two classes."""
        cells = np.array(self.fields).reshape(2, 1, 4)
        classes = in_class_order([negative, positive])
        if classes[0] != negative:
            cells = cells[..., ::-1]
        used = cells[0, 0].nonzero()[0]
        weights, squares = cells.take(used, axis=2)
        return Counts(classes, Tally(offsets_of(len(used)), used, weights, squares))

    def is_possible(self) -> Value:
        fields = np.array(self.fields)
        return fields.min() >= 0 and fields[:4].max() < MAX_SUM


@dataclass(eq=False, slots=True)
class Counts(Statistic):
    """Weights by (true class, predicted class). A cell's key is true * len(classes) + predicted."""

    kind = "counts"
    is_by_class = True
    classes: tuple[Label, ...]  # sorted; some may have no rows
    tally: Tally

    @classmethod
    def of(  # type: ignore[override]
        cls,
        values: tuple[Array, Array],
        weight: Array | None,
        by: Grouping,
        classes: tuple[Label, ...],
    ) -> "Counts":
        truth, predicted = values
        if len(classes) == 2 and by.size == 1:
            flags = truth.astype(bool), predicted.astype(bool)
            tally = BinaryCounts.of(flags, weight, by).named(*classes).tally
            if weight is None:
                tally = Tally(tally.offsets, tally.keys, tally.weights.astype(np.int64))
            return cls(classes, tally)
        keys = np.multiply(truth, len(classes), dtype=np.int64)
        keys += predicted
        return cls(classes, Tally.of(keys, None, weight, by))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        classes = in_class_order(set().union(*{part.classes for part in parts}))
        return cls(classes, Tally.concat([part.among(classes).tally for part in parts]))

    def among(self, classes: tuple[Label, ...]) -> "Counts":
        """The same cells, among these classes as well as its own."""
        if classes == self.classes:
            return self
        classes = in_class_order({*classes, *self.classes})
        code_of = {label: code for code, label in enumerate(classes)}
        codes = np.array([code_of[label] for label in self.classes], np.int64)
        truth, predicted = self.cell_classes
        keys = codes[truth] * len(classes) + codes[predicted]
        return Counts(classes, replace(self.tally, keys=keys))

    def take(self, groups: Array) -> "Counts":
        return Counts(self.classes, self.tally.take(groups))

    def merge_groups(self, by: Grouping) -> "Counts":
        return Counts(self.classes, self.tally.merge_groups(by))

    def as_repeats(self) -> "Counts":
        return Counts(self.classes, self.tally.as_repeats())

    def scaled(self, factors: Value) -> "Counts":
        return Counts(self.classes, self.tally.scaled(factors))

    def growing(self) -> "Counts":
        tally = self.tally
        if tally.squares is None:
            return Counts(self.classes, replace(tally, weights=tally.weights.astype(np.int64)))
        return Counts(self.classes, tally.as_weighted())

    def add(self, row: tuple[int, int], weight: float) -> None:
        tally, key = self.tally, row[0] * len(self.classes) + row[1]
        if weight != 1.0 and tally.squares is None:
            tally = tally.as_weighted()
        cell = int(tally.keys.searchsorted(key))
        if cell == len(tally.keys) or tally.keys.item(cell) != key:
            new = Tally(offsets_of(1), np.array([key]), np.zeros((1, 1), np.int64))
            parts = tally.part(0, cell), new, tally.part(cell, len(tally.keys))
            tally = Tally.concat(parts, offsets_of(len(tally.keys) + 1))
        tally.weights[0, cell] += weight
        if tally.squares is not None:
            tally.squares[0, cell] += weight * weight
        self.tally = tally

    @property
    def cells(self) -> Array:
        return self.tally.lengths

    @property
    def most_cells(self) -> int:
        return len(self.classes) ** 2

    @property
    def cell_classes(self) -> tuple[Array, Array]:
        """The true and the predicted class of each cell, as indexes into `classes`."""
        return np.divmod(self.tally.keys, max(len(self.classes), 1))

    def on_and_off_diagonal(self, layer: Array) -> tuple[Value, Value]:
        """Each group's sums of the tally's weights, or of their squares."""
        is_off = self.tally.keys % (len(self.classes) + 1) != 0
        on, off = self.tally.by.sum_by(is_off, 2, layer[0]).T
        return as_value(on), as_value(off)

    def to_state(self) -> dict[str, Any]:
        return {"classes": list(self.classes), **self.tally.to_state()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        classes, tally = saved_classes(state["classes"]), Tally.from_state(state, groups, layers=1)
        if tally.levels is not None or ((tally.keys < 0) | (tally.keys >= len(classes) ** 2)).any():
            raise ValueError("a confusion cell lies outside its classes")
        return cls(classes, tally)


def in_class_order(classes: Iterable[Label]) -> tuple[Label, ...]:
    return tuple(sorted(classes, key=class_order))
