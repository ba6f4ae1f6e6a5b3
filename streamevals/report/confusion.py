"""The confusion matrix as a result."""

from functools import cached_property
from typing import Any

import numpy as np

from streamevals.columns import Array, Label
from streamevals.report.table import WIDTH, Printable, Table, count
from streamevals.statistics.counts import Counts

_MOST_CLASSES_DRAWN = 12
_MISTAKES_LISTED = 10


class Confusion(Printable):
    """`counts[i, j]` is the weight of the rows of class `labels[i]` predicted as `labels[j]`."""

    def __init__(self, counts: Counts, keep_empty: bool = False) -> None:
        self._counts, self._keep_empty = counts, keep_empty

    @cached_property
    def _shown(self) -> Array:
        """Whether each class has a row and a column."""
        shown = np.full(len(self._counts.classes), self._keep_empty)
        for side in self._counts.cells:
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
        keys, weights, squares = self._counts.tally
        size = len(self._counts.classes)
        whole = weights.sum() < 2**62 and (squares is weights or (weights % 1 == 0).all())
        table = np.zeros(size * size, np.int64 if whole else np.float64)
        table[keys] = weights[0]
        square = table.reshape(size, size)
        return square if len(keys) == len(table) else square[np.ix_(self._shown, self._shown)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.counts, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Confusion) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {"labels": self.labels, "counts": self.counts.tolist()}

    def blocks(self) -> list[str | Table]:
        names = [str(label) for label in self.labels]
        if not names:
            return ["No rows."]
        if len(names) <= _MOST_CLASSES_DRAWN:
            rows = [[name, *map(count, row)] for name, row in zip(names, self.counts, strict=True)]
            table = Table(["true \\ predicted", *names], rows)
            if len(str(table).partition("\n")[0]) <= WIDTH:
                return [table]
        return [f"The commonest mistakes among {len(names):,} classes:", self.mistakes()]

    def mistakes(self) -> Table:
        (truth, predicted), weights = self._counts.cells, self._counts.tally.weights[0]
        wrong = (truth != predicted).nonzero()[0]
        worst = wrong[(-weights[wrong]).argsort(kind="stable")[:_MISTAKES_LISTED]]
        names = [str(label) for label in self._counts.classes]
        rows = [[names[truth[i]], names[predicted[i]], count(weights[i])] for i in worst]
        return Table(["true", "predicted", "rows"], rows, names=2)
