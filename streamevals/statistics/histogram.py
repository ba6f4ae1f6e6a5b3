"""Histograms whose cells follow the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from streamevals.columns import Array, Label, saved_classes
from streamevals.statistics import keys
from streamevals.statistics.binning import fitted, with_usual_bins_summed
from streamevals.statistics.counts import in_class_order
from streamevals.statistics.grouping import Grouping, offsets_of
from streamevals.statistics.reductions import extremes
from streamevals.statistics.statistic import Statistic
from streamevals.statistics.tally import Tally
from streamevals.statistics.values import Value

DEFAULT_BINS = 16_384
ALLOWED_BINS = range(16, 2**24 + 1)
_BINS_FOR_ALL_CLASSES, _FEWEST_BINS_A_CLASS = 262_144, 1024


@dataclass(eq=False, slots=True)
class Histogram(Statistic):
    """The distribution of some values. It is exact until a group has over `max_bins` of them."""

    kind = "histogram"
    layers: ClassVar[int] = 1
    max_bins: int
    tally: Tally

    @classmethod
    def of(cls, values: Any, weight: Array | None, by: Grouping, max_bins: int) -> Self:  # type: ignore[override]
        return cls._fitted(max_bins, Tally.of(keys.keys_of(values), None, weight, by))

    @classmethod
    def _fitted(cls, max_bins: int, tally: Tally) -> Self:
        return cls(max_bins, fitted(tally, max_bins, split_top=0))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        max_bins = min(part.max_bins for part in parts)
        return cls(max_bins, Tally.concat([part.tally for part in parts]))

    def take(self, groups: Array) -> Self:
        return replace(self, tally=self.tally.take(groups))

    def merge_groups(self, by: Grouping) -> Self:
        tally = with_usual_bins_summed(self.tally) if by.size == 1 else self.tally
        return self._fitted(self.max_bins, tally.merge_groups(by))

    def as_repeats(self) -> Self:
        return replace(self, tally=self.tally.as_repeats())

    def scaled(self, factors: Value) -> Self:
        return replace(self, tally=self.tally.scaled(factors))

    @property
    def cells(self) -> Array:
        return self.tally.lengths

    @property
    def most_cells(self) -> int:
        return self.max_bins

    @property
    def key_range(self) -> tuple[Array, Array]:
        return keys.key_range(self.tally.keys, self.tally.levels)

    @property
    def edges(self) -> tuple[Array, Array]:
        """The least and the greatest value that each cell can hold."""
        return keys.score_range(*self.key_range)

    @property
    @np.errstate(all="ignore")
    def middles(self) -> Array:
        if self.is_exact:
            return keys.least_score(self.tally.keys)
        low, high = self.edges
        return np.where(low == high, low, low / 2 + high / 2)

    @property
    def is_mixed(self) -> Array:
        """Whether each cell may hold unequal values."""
        is_mixed: Array = (self.tally.cell_levels > 0) | (np.abs(self.tally.keys) >= keys.TOP_KEY)
        return is_mixed

    @property
    def is_exact(self) -> bool:
        """Whether every cell of every group surely holds one value."""
        if self.tally.levels is not None and self.tally.levels.any():
            return False
        return not len(self.tally.keys) or max(map(abs, extremes(self.tally.keys))) < keys.TOP_KEY

    @property
    def cuts(self) -> Array:
        """For each cell of one group, the least key that ranks with it or above it.

        That is the least that it can hold, unless finer cells lie inside its lower half.
        """
        centres, cuts = self.tally.keys, self.key_range[0].copy()
        np.copyto(cuts[1:], centres[1:], where=centres[:-1] >= cuts[1:])
        return cuts

    def to_state(self) -> dict[str, Any]:
        return {"max_bins": self.max_bins, **self.tally.to_state()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        max_bins, tally = state["max_bins"], Tally.from_state(state, groups, cls.layers)
        if type(max_bins) is not int or max_bins not in ALLOWED_BINS or not _are_cells(tally):
            raise ValueError("a histogram's cells are impossible")
        return cls(max_bins, tally)


def _are_cells(tally: Tally) -> bool:
    if not len(tally.keys):
        return True
    level = 0 if tally.levels is None else int(tally.levels.max())
    if level > keys.MAX_LEVEL or max(map(abs, extremes(tally.keys))) > keys.TOP_KEY + (1 << level):
        return False
    if tally.levels is None:
        return True
    is_centred = tally.keys & -tally.keys == np.left_shift(1, tally.levels, dtype=np.int64)
    return bool((is_centred | (tally.levels == 0)).all())


@dataclass(eq=False, slots=True)
class ScoreHistogram(Histogram):
    """The scores of the negative rows in one layer, and of the positive rows in the other."""

    kind = "score_histogram"
    layers = 2

    @classmethod
    def of(cls, values: Any, weight: Array | None, by: Grouping, max_bins: int) -> Self:  # type: ignore[override]
        is_positive, scores = values
        return cls._fitted(max_bins, Tally.of(keys.keys_of(scores), is_positive, weight, by))

    @classmethod
    def _fitted(cls, max_bins: int, tally: Tally) -> Self:
        return cls(max_bins, fitted(tally, max_bins, split_top=max(max_bins // 32, 1)))

    def coarsened(self, max_bins: int) -> Self:
        return self._fitted(min(max_bins, self.max_bins), self.tally)


def bins_a_class(classes: int) -> int:
    """The default where each class has a histogram."""
    return min(max(_BINS_FOR_ALL_CLASSES // max(classes, 1), _FEWEST_BINS_A_CLASS), DEFAULT_BINS)


@dataclass(eq=False, slots=True)
class ClassHistograms(Statistic):
    """A score histogram for each class, against the rest."""

    kind = "class_histograms"
    is_by_class = True
    max_bins: int | None  # for each class; by default the classes share a budget
    by_class: dict[Label, ScoreHistogram]  # in order of class
    groups: int

    @classmethod
    def of(  # type: ignore[override]
        cls,
        values: tuple[Array, Array],
        weight: Array | None,
        by: Grouping,
        classes: tuple[Label, ...],
        max_bins: int | None,
    ) -> Self:
        """The truth is each row's class, or a flag for each of its classes."""
        truth, scores = values
        bins = max_bins or bins_a_class(len(classes))
        columns = np.ascontiguousarray(scores.T)
        flags = np.ascontiguousarray(truth.T) if truth.ndim == 2 else None
        by_class = {}
        for code, label in enumerate(classes):
            is_positive = truth == code if flags is None else flags[code]
            by_class[label] = ScoreHistogram.of((is_positive, columns[code]), weight, by, bins)
        return cls(max_bins, by_class, by.size)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        classes = in_class_order({label for part in parts for label in part.by_class})
        max_bins = next((part.max_bins for part in parts if part.max_bins), None)
        bins = max_bins or bins_a_class(len(classes))
        tallies = [part._tallies(classes) for part in parts]
        by_class = {
            label: ScoreHistogram(bins, Tally.concat(of_class))
            for label, *of_class in zip(classes, *tallies, strict=True)
        }
        return cls(max_bins, by_class, sum(part.groups for part in parts))

    def _tallies(self, classes: tuple[Label, ...]) -> list[Tally]:
        unscored = self._unscored() if len(classes) > len(self.by_class) else None
        return [self.by_class[c].tally if c in self.by_class else unscored for c in classes]  # type: ignore[misc]

    def _unscored(self) -> Tally:
        """These rows for a class that appeared after them: all negative, at probability 0."""
        if not self.by_class:
            none = np.zeros((2, 0), np.int64)
            return Tally(offsets_of(np.zeros(self.groups)), none[0], none)
        some = next(iter(self.by_class.values())).tally
        pooled = some.runs_summed(np.unique(some.offsets))

        def as_negative(layers: Array) -> Array:
            return np.array([layers[0] + layers[1], 0 * layers[1]])

        squares = None if pooled.squares is None else as_negative(pooled.squares)
        return Tally(pooled.offsets, 0 * pooled.keys, as_negative(pooled.weights), squares)

    def take(self, groups: Array) -> Self:
        by_class = {label: scores.take(groups) for label, scores in self.by_class.items()}
        return replace(self, by_class=by_class, groups=len(groups))

    def merge_groups(self, by: Grouping) -> Self:
        by_class = {label: scores.merge_groups(by) for label, scores in self.by_class.items()}
        return replace(self, by_class=by_class, groups=by.size)

    def coarsened(self, max_bins: int) -> Self:
        by_class = {label: scores.coarsened(max_bins) for label, scores in self.by_class.items()}
        return replace(self, max_bins=min(max_bins, self.most_cells), by_class=by_class)

    def as_repeats(self) -> Self:
        return replace(self, by_class={k: one.as_repeats() for k, one in self.by_class.items()})

    def scaled(self, factors: Value) -> Self:
        return replace(self, by_class={k: one.scaled(factors) for k, one in self.by_class.items()})

    @property
    def cells(self) -> Any:
        return next((scores.cells for scores in self.by_class.values()), 0)

    @property
    def most_cells(self) -> int:
        return self.max_bins or bins_a_class(len(self.by_class))

    @property
    def is_exact(self) -> bool:
        return all(scores.is_exact for scores in self.by_class.values())

    def to_state(self) -> dict[str, Any]:
        histograms = [scores.tally.to_state() for scores in self.by_class.values()]
        return {"max_bins": self.max_bins, "classes": list(self.by_class), "histograms": histograms}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        classes, max_bins = saved_classes(state["classes"]), state["max_bins"]
        if max_bins is not None and (type(max_bins) is not int or max_bins not in ALLOWED_BINS):
            raise ValueError("max_bins is impossible")
        bins = {"max_bins": max_bins or bins_a_class(len(classes))}
        histograms = (ScoreHistogram.from_state(one | bins, groups) for one in state["histograms"])
        return cls(max_bins, dict(zip(classes, histograms, strict=True)), groups)
