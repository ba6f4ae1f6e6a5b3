"""Histograms whose bins follow the scores, and depend on the set of rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from streamevals.columns import Array, Label, class_order, saved_classes
from streamevals.statistics import keys
from streamevals.statistics.ranking import Ranking
from streamevals.statistics.tally import Tally

DEFAULT_BINS = 16_384
_BINS_FOR_ALL_CLASSES = 262_144


@dataclass(eq=False)
class Histogram:
    """Weights by bin, at the smallest `shift` that leaves at most `max_bins` bins in use.

    Scores have two layers, the negative rows and the positive; regression errors have one.
    """

    max_bins: int
    tally: Tally = field(default=Tally.empty(layers=2))
    shift: int = 0
    _ranking: Ranking | None = field(default=None, init=False, repr=False)

    def summarize(self, values: Array, positive: Array | None, weight: Array | None) -> "Histogram":
        """The histogram of these rows, no finer than a merge with this one would leave it."""
        bins = keys.coarsen(keys.keys_of(values), self.shift)
        if positive is None:
            return self._fitted(Tally.of(bins, weight), self.shift)
        return self._fitted(Tally.of_two_layers(bins, positive, weight), self.shift)

    def merge(self, *others: "Histogram") -> "Histogram":
        parts = [part for part in (self, *others) if len(part.tally.keys)] or [self]
        if len(parts) == 1:
            return self._fitted(parts[0].tally, parts[0].shift)
        shift = max(part.shift for part in parts)
        tallies = [p.tally.rekeyed(keys.coarsen(p.tally.keys, shift - p.shift)) for p in parts]
        return self._fitted(Tally.sum(tallies), shift)

    def _fitted(self, tally: Tally, shift: int) -> "Histogram":
        while len(tally.keys) > self.max_bins:
            # Neighbours part at their highest differing bit, so the max_bins-th largest
            # difference tells how many bits must go at the least.
            apart = (tally.keys[1:] ^ tally.keys[:-1]).view(np.uint64)
            apart.partition(-self.max_bins)
            step = max(1, int(apart[-self.max_bins]).bit_length() - 1)
            tally = Tally.sum([tally.rekeyed(keys.coarsen(tally.keys, step))])
            shift += step
        return Histogram(self.max_bins, tally, shift)

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The least and the greatest value that each bin can hold."""
        return keys.edges(self.tally.keys, self.shift)

    @property
    def is_exact(self) -> bool:
        """Whether every bin surely holds one value."""
        bins = self.tally.keys
        return not self.shift and not (len(bins) and max(-bins[0], bins[-1]) == keys.TOP_KEY)

    @cached_property
    def middles(self) -> Array:
        low, high = self.edges
        middles: Array = np.where(low == high, low, low / 2 + high / 2)
        return middles

    @property
    def ranking(self) -> Ranking:
        if self._ranking is None:
            self._ranking = Ranking(self.tally, self.shift)
        return self._ranking

    def to_state(self) -> dict[str, Any]:
        return {"shift": self.shift, **self.tally.to_state()}

    def restore(self, state: dict[str, Any]) -> "Histogram":
        shift, tally = state["shift"], self.tally.restore(state)
        if type(shift) is not int or not 0 <= shift <= keys.MAX_SHIFT:
            raise ValueError("a histogram's shift is impossible")
        top = (keys.TOP_KEY >> shift) + bool(shift)
        if len(tally.keys) > self.max_bins or (
            len(tally.keys) and not -top <= tally.keys[0] <= tally.keys[-1] <= top
        ):
            raise ValueError("a histogram's bins are impossible")
        return Histogram(self.max_bins, tally, shift)


@dataclass(frozen=True, eq=False)
class ClassHistograms:
    """A score histogram for each class, against the rest."""

    max_bins: int | None = None  # for each class; by default the classes share a budget
    by_class: dict[Label, Histogram] = field(default_factory=dict)

    def summarize(
        self, classes: Sequence[Label], probabilities: Array, truth: Array, weight: Array | None
    ) -> "ClassHistograms":
        empty = self._empty(len(classes))
        columns = np.ascontiguousarray(probabilities.T)
        by_class = {
            label: self.by_class.get(label, empty).summarize(columns[code], truth == code, weight)
            for code, label in enumerate(classes)
        }
        return ClassHistograms(self.max_bins, by_class)

    def merge(self, *others: "ClassHistograms") -> "ClassHistograms":
        parts = [part for part in (self, *others) if part.by_class]
        classes = sorted({label for part in parts for label in part.by_class}, key=class_order)
        empty = self._empty(len(classes))
        by_class = {
            label: empty.merge(*(part.by_class.get(label) or part._unscored for part in parts))
            for label in classes
        }
        return ClassHistograms(self.max_bins, by_class)

    def _empty(self, classes: int) -> Histogram:
        share = _BINS_FOR_ALL_CLASSES // max(classes, 1)
        return Histogram(self.max_bins or min(max(share, 256), DEFAULT_BINS))

    @cached_property
    def _unscored(self) -> Histogram:
        """These rows for a class that appeared after them: all negative, at probability 0."""
        some = next(iter(self.by_class.values()))
        weights = np.array([[some.tally.weights.sum()], [0]])
        squares = np.array([[some.tally.squares.sum()], [0]]) if some.tally.weighted else weights
        return replace(some, tally=Tally(np.zeros(1, np.int64), weights, squares), shift=0)

    def to_state(self) -> dict[str, Any]:
        histograms = [histogram.to_state() for histogram in self.by_class.values()]
        return {"classes": list(self.by_class), "histograms": histograms}

    def restore(self, state: dict[str, Any]) -> "ClassHistograms":
        classes = saved_classes(state["classes"])
        histograms = map(self._empty(len(classes)).restore, state["histograms"])
        return ClassHistograms(self.max_bins, dict(zip(classes, histograms, strict=True)))
