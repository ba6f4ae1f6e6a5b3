"""Which group each element of an array is in, and sums by group.

Statistics and formulas are written once, against these. One group gives floats, and several give
arrays.
"""

from abc import ABC, abstractmethod

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.statistics.reductions import dot, greatest, total
from streamevals.statistics.sorting import LONG_RUN
from streamevals.statistics.values import Value, scale_to_one

_BITS_AT_A_TIME = (62, *[32] * 30)  # down to the smallest share that a float can be


class Grouping(ABC):
    size: int  # the number of groups
    ids: Array  # each element's group
    lengths: Value  # each group's number of elements
    has_long_runs = False  # whether each group's elements lie together, and are many

    @abstractmethod
    def sum(self, values: Array) -> Value: ...

    @abstractmethod
    def max(self, values: Array) -> Value:
        """The greatest value of each group, and at least 0."""

    @abstractmethod
    def broadcast(self, per_group: Value) -> Value:
        """Each element's value of its group."""

    def dot(self, left: Array, right: Array) -> Value:
        return self.sum(left * right)

    def count(self, flags: Array) -> Value:
        return self.sum(flags)

    def take(self, elements: Array) -> "Grouping":
        return Whole(len(elements)) if self.size == 1 else Scattered(self.ids[elements], self.size)

    def sum_by(self, codes: Array, choices: int, values: Array | None) -> Array:
        """A row for each group and a column for each code. With no values, it counts."""
        cells = codes if self.size == 1 else self.ids * choices + codes
        sums = np.bincount(cells, values, self.size * choices)
        return sums.astype(np.float64, copy=False).reshape(self.size, choices)


class Scattered(Grouping):
    """Elements in any order."""

    def __init__(self, ids: Array, size: int) -> None:
        self.ids, self.size = ids.astype(np.intp, copy=False), size

    @cached_property
    def lengths(self) -> Array:
        return np.bincount(self.ids, minlength=self.size).astype(np.float64)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.ids, values, self.size).astype(np.float64, copy=False)

    def max(self, values: Array) -> Array:
        found = np.zeros(self.size)
        np.maximum.at(found, self.ids, values)
        return found

    def broadcast(self, per_group: Array) -> Array:
        return per_group.take(self.ids)


class Runs(Grouping):
    """Elements in order of their groups: group g runs from `offsets[g]` to `offsets[g + 1]`."""

    def __init__(self, offsets: Array) -> None:
        self.offsets, self.size = offsets, len(offsets) - 1
        self.lengths = offsets[1:] - offsets[:-1]

    @property
    def has_long_runs(self) -> bool:  # type: ignore[override]
        return bool(self.offsets[-1] >= LONG_RUN * self.size)

    @cached_property
    def ids(self) -> Array:  # type: ignore[override]
        return np.arange(self.size).repeat(self.lengths)

    def _reduce(self, operation: np.ufunc, values: Array, kind: type = np.float64) -> Array:
        found, used = np.zeros(self.size), self.lengths.nonzero()[0]
        found[used] = operation.reduceat(values, self.offsets.take(used), dtype=kind)
        return found

    def sum(self, values: Array) -> Value:
        return self._reduce(np.add, values)

    def count(self, flags: Array) -> Value:
        return self._reduce(np.add, flags.view(np.uint8), np.uint32)

    def max(self, values: Array) -> Value:
        return np.maximum(self._reduce(np.maximum, values), 0)

    def broadcast(self, per_group: Value) -> Value:
        return per_group.repeat(self.lengths)

    def at(self, values: Array, index: Value) -> Value:
        """The element at this index within each group, or its last. 0 for an empty group."""
        found, used = np.zeros(self.size), self.lengths.nonzero()[0]
        indexes = self.offsets[:-1] + np.minimum(index, self.lengths - 1).astype(np.intp)
        found[used] = values.take(indexes.take(used))
        return found

    @np.errstate(all="ignore")
    def sum_from_here(self, weights: Array) -> Array:
        """For each element, the sum of its weight and of the later ones in its group."""
        if weights.dtype.kind != "f":
            return self._from_here(weights).astype(np.float64)
        # One running sum covers all the groups. It is of integers, which round nothing and may
        # wrap around: each weight's leading digits as a share of its group, and then the next.
        scale = self.broadcast(scale_to_one(self.sum(weights)))
        digits, sums, unit = weights * scale, np.zeros(len(weights)), 1.0
        for bits in _BITS_AT_A_TIME:
            digits *= 2.0**bits
            unit /= 2.0**bits
            leading = digits.astype(np.int64)
            digits -= leading
            sums += self._from_here(leading) * unit
            if not digits.max(initial=0) > 0:
                break
        sums /= scale
        return sums

    def sum_up_to_here(self, values: Array) -> Array:
        """Of values from 0 up: for each, the sum of it and of the earlier ones in its group.

        They are added as integers, to about 1e-18 of their group's sum each. That is five times as
        fast as floats, and lets no group's rounding reach the next.
        """
        scale = self.broadcast(np.minimum(scale_to_one(self.sum(values)), 2.0**900) * 2.0**61)
        reached = np.zeros(len(values) + 1, np.int64)
        (values * scale).astype(np.int64).cumsum(out=reached[1:])
        reached[1:] -= self.broadcast(reached.take(self.offsets[:-1]))
        sums: Array = reached[1:] / scale
        return sums

    def _from_here(self, counts: Array) -> Array:
        before = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=before[1:], dtype=np.int64)
        ends = self.broadcast(before.take(self.offsets[1:]))
        sums: Array = np.subtract(ends, before[:-1], out=before[:-1])
        return sums


class Whole(Runs):
    """All the elements in one group."""

    size = 1
    has_long_runs = True

    def __init__(self, length: int) -> None:
        self.lengths = length

    @property
    def offsets(self) -> Array:  # type: ignore[override]
        return np.array([0, self.lengths])

    def sum(self, values: Array) -> float:
        return total(values) if values.dtype.kind == "f" else float(values.sum())

    def dot(self, left: Array, right: Array) -> float:
        return dot(left, right)

    def count(self, flags: Array) -> float:
        return float(np.count_nonzero(flags))

    def max(self, values: Array) -> float:
        return max(float(greatest(values)), 0.0) if len(values) else 0.0

    def broadcast(self, per_group: Value) -> Value:
        return per_group

    def at(self, values: Array, index: Value) -> float:
        return float(values.item(min(int(index), len(values) - 1))) if len(values) else 0.0


def scattered(ids: Array, size: int) -> Grouping:
    return Whole(len(ids)) if size == 1 else Scattered(ids, size)


def runs(offsets: Array) -> Runs:
    return Whole(offsets.item(1)) if len(offsets) == 2 else Runs(offsets)


def offsets_of(lengths: Value) -> Array:
    if type(lengths) is not np.ndarray:
        return np.array([0, int(lengths)])
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum()
