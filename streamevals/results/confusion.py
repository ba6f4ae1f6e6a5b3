"""The confusion matrix as a result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Label
from streamevals.errors import StateError
from streamevals.results.display import Displayed
from streamevals.statistics.counts import BinaryCounts, Counts


def class_counts(statistics: Mapping[str, Any], name: str = "counts") -> Counts:
    """One group's counts as a table of named classes, whatever its task."""
    if name not in statistics:
        raise StateError("This state does not hold the counts of all its rows.")
    counts: Counts | BinaryCounts = statistics[name]
    if isinstance(counts, BinaryCounts):
        return counts.named(*statistics["binary_classes"])
    return counts


class Confusion(Displayed):
    """`counts[i, j]` is the weight of the rows of class `labels[i]` predicted as `labels[j]`."""

    def __init__(self, statistics: Mapping[str, Any]) -> None:
        self._statistics = statistics

    @cached_property
    def _counts(self) -> Counts:
        return class_counts(self._statistics)

    @cached_property
    def _shown(self) -> Array:
        """Whether each class has a row and a column. Both of a binary task's always do."""
        shown = np.full(len(self._counts.classes), "binary_classes" in self._statistics)
        for side in self._counts.cell_classes:
            shown[side] = True
        return shown

    @property
    def labels(self) -> list[Label]:
        return [
            label for label, used in zip(self._counts.classes, self._shown, strict=True) if used
        ]

    @property
    def counts(self) -> Array:
        """Whole numbers, unless weights made fractions of them."""
        tally, size = self._counts.tally, len(self._counts.classes)
        weights = tally.weights[0]
        is_whole = tally.squares is None or (weights.sum() < 2**62 and (weights % 1 == 0).all())
        table = np.zeros(size * size, np.int64 if is_whole else np.float64)
        table[tally.keys] = weights
        square: Array = table.reshape(size, size)
        if len(weights) == len(table) or self._shown.all():
            return square
        return square[self._shown][:, self._shown]

    @property
    def is_weighted(self) -> bool:
        """Whether the counts are sums of weights, and not numbers of rows."""
        tally = self._counts.tally
        return not np.array_equal(tally.weights, tally.squared_weights)

    def mistakes(self, most: int) -> list[tuple[Label, Label, float]]:
        """The commonest: each one's true class, predicted class and weight."""
        return self._listed(self._wrong_cells()[:most])

    def mistaken_for(self) -> dict[Label, tuple[Label, float]]:
        """For each class with mistakes: the class most often predicted instead, and that weight."""
        cells = self._wrong_cells()
        _, firsts = np.unique(self._counts.cell_classes[0][cells], return_index=True)
        return {truth: (other, weight) for truth, other, weight in self._listed(cells[firsts])}

    def _wrong_cells(self) -> Array:
        """The heaviest first."""
        truth, predicted = self._counts.cell_classes
        weights = self._counts.tally.weights[0].astype(float)
        wrong = ((truth != predicted) & (weights > 0)).nonzero()[0]
        cells: Array = wrong[(-weights[wrong]).argsort(kind="stable")]
        return cells

    def _listed(self, cells: Array) -> list[tuple[Label, Label, float]]:
        (truth, predicted), classes = self._counts.cell_classes, self._counts.classes
        weights = self._counts.tally.weights[0]
        return [(classes[truth[i]], classes[predicted[i]], float(weights[i])) for i in cells]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.counts, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Confusion) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {"labels": self.labels, "counts": self.counts.tolist()}
