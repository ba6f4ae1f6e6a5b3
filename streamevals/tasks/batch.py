"""Rows that have been checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from streamevals.columns import Array, Label, saved_classes
from streamevals.inputs.numbers import as_weights
from streamevals.statistics.reductions import has_zero

_CHUNK_ROWS = 2**18  # checked and summarized while they are in the processor's cache
_CHUNK_NUMBERS = 2**20
_LEAST_CHUNK_ROWS = 2**12

# glibc keeps up to twice the largest block that it has freed. Without this one, which is never
# touched, it gives a chunk's arrays back to the system, and the next chunk pays for every page.
np.empty(2**25 - 2**16, np.uint8)


def rows_per_chunk(width: int) -> int:
    """For rows whose predictions have so many numbers."""
    return min(_CHUNK_ROWS, max(_CHUNK_NUMBERS // max(width, 1), _LEAST_CHUNK_ROWS))


@dataclass(slots=True)
class Batch:
    truth: Array  # numbers, whether each row is positive, or indexes into `classes`
    prediction: Array  # like `truth`, scores, a column for each class; in regression, errors
    weight: Array | None
    classes: tuple[Label, ...] = ()
    # What was measured of each row as it was read, since the columns above no longer tell.
    measured: Mapping[str, Array] = field(default_factory=dict)

    @staticmethod
    def of_measured(rows: int, weight: Array | None, measured: Mapping[str, Array]) -> "Batch":
        """Rows of which nothing else is kept."""
        nothing = np.zeros(rows, bool)
        return Batch(nothing, nothing, weight, (), measured)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def width(self) -> int:
        return 1 if self.prediction.ndim == 1 else int(self.prediction.shape[1])

    def _map(self, convert: Callable[[Array], Array]) -> "Batch":
        weight = None if self.weight is None else convert(self.weight)
        measured = self.measured and {name: convert(own) for name, own in self.measured.items()}
        return Batch(convert(self.truth), convert(self.prediction), weight, self.classes, measured)

    def __getitem__(self, rows: slice) -> "Batch":
        return self._map(itemgetter(rows))

    def take(self, rows: Array) -> "Batch":
        return self._map(lambda column: column.take(rows, 0))

    def copy(self) -> "Batch":
        if self.weight is None and not self.measured:  # a short batch would feel all of `_map`
            return Batch(self.truth.copy(), self.prediction.copy(), None, self.classes)
        return self._map(np.ndarray.copy)

    def spread_over(self, rows: Array, length: int) -> "Batch":
        """These rows at the given indexes, with rows of weight 0 between them."""

        def spread(column: Array) -> Array:
            whole = np.zeros((length, *column.shape[1:]), column.dtype)
            whole[rows] = column
            return whole

        weight = np.ones(len(self)) if self.weight is None else self.weight
        return replace(self, weight=weight)._map(spread)

    def to_state(self) -> list[Any]:
        return [self.truth, self.prediction, self.weight, list(self.classes)]

    @staticmethod
    def restore(state: list[Any], measured: Mapping[str, Array]) -> "Batch":
        """Its task's `restore_batch` checks the values."""
        truth, prediction, weight, classes = state
        columns = truth, prediction, *measured.values()
        is_even = all(len(column) == len(truth) and column.ndim <= 2 for column in columns)
        if not is_even or (weight is not None and weight.shape != (len(truth),)):
            raise ValueError("the columns of its rows differ in length")
        numbers = {name: column.astype(np.float64) for name, column in measured.items()}
        return Batch(truth, prediction, as_weights(weight), saved_classes(classes), numbers)

    def drop_zero_weights(self) -> "Batch":
        if self.weight is None or not has_zero(self.weight):
            return self
        return self.take(self.weight.nonzero()[0])


def joined(batches: Sequence[Batch]) -> list[Batch]:
    """The same rows in the same order, in as few batches as their classes allow."""
    if len(batches) == 1:
        return list(batches)
    runs = [list(run) for _, run in groupby(batches, key=attrgetter("classes"))]
    return [run[0] if len(run) == 1 else concatenated(run) for run in runs]


def concatenated(batches: Sequence[Batch]) -> Batch:
    """A copy of the rows of batches that have the same classes."""
    weight = None
    if any(batch.weight is not None for batch in batches):
        weight = np.concatenate(
            [np.ones(len(batch)) if batch.weight is None else batch.weight for batch in batches]
        )
    truth = np.concatenate([batch.truth for batch in batches])
    prediction = np.concatenate([batch.prediction for batch in batches])
    return Batch(truth, prediction, weight, batches[0].classes, _measured_of(batches))


def _measured_of(batches: Sequence[Batch]) -> dict[str, Array]:
    """A batch of nothing but padding has measured nothing."""
    measured = {}
    for name, like in {k: own for batch in batches for k, own in batch.measured.items()}.items():
        parts = [batch.measured.get(name) for batch in batches]
        measured[name] = np.concatenate(
            [
                np.full((len(batch), *like.shape[1:]), np.nan) if part is None else part
                for batch, part in zip(batches, parts, strict=True)
            ]
        )
    return measured
