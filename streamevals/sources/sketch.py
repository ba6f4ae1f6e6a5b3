"""Rows known by their hashes, in any order and in any file; and whether they were counted before.

Equal rows also occur by chance, since rounded scores and predicted classes repeat. So each finding
comes with that chance, as estimated from how often the rows repeat among themselves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.sorting import indexes_of_runs

SAVED_HASHES = 256
CHANCE_ALLOWED = 1e-6  # of taking new rows for counted ones, where nothing else speaks for it
_HASHES_OF_NEW_ROWS = 1024  # they are not saved, and tell better how often rows repeat
_LARGEST_HASH = 2**63 - 1
_NONE = np.zeros(0, np.int64)
_BEYOND_CHANCE = math.log(CHANCE_ALLOWED)
_FEWEST_SHARED = 3  # a request that is sent twice is no overlap


@dataclass(frozen=True, eq=False)
class RowSketch:
    count: int = 0
    total: int = 0  # of the rows' hashes, modulo 2**64
    smallest: Array = field(default_factory=_NONE.view)  # the smallest few distinct hashes
    repeats: Array = field(default_factory=_NONE.view)  # the rows that have each of those

    @property
    def sums(self) -> tuple[int, int]:
        """Equal for the same rows."""
        return self.count, self.total

    @cached_property
    def limit(self) -> int:
        """Every hash up to this one is among the `smallest`."""
        return _LARGEST_HASH if self.repeats.sum() == self.count else int(self.smallest[-1])

    def cut(self, size: int) -> "RowSketch":
        if len(self.smallest) <= size:
            return self
        return RowSketch(*self.sums, self.smallest[:size].copy(), self.repeats[:size].copy())

    def may_hold(self, part: "RowSketch") -> bool:
        return bool(np.isin(part.smallest[part.smallest <= self.limit], self.smallest).all())


def combined(sketches: Sequence[RowSketch], size: int = _HASHES_OF_NEW_ROWS) -> RowSketch:
    sketches = [sketch for sketch in sketches if sketch.count]
    if len(sketches) < 2:
        return sketches[0].cut(size) if sketches else RowSketch()
    hashes, repeats = _pooled(sketches)
    known = hashes <= min(sketch.limit for sketch in sketches)
    count, total = (sum(each) for each in zip(*(s.sums for s in sketches), strict=True))
    return RowSketch(count, total % 2**64, hashes[known], repeats[known]).cut(size)


def with_hashes(sketch: RowSketch, hashes: Array, size: int = _HASHES_OF_NEW_ROWS) -> RowSketch:
    total = (sketch.total + int(hashes.view(np.uint64).sum())) % 2**64
    smallest, repeats = np.unique(hashes[hashes <= sketch.limit], return_counts=True)
    if sketch.count:
        smallest, repeats = _pooled([sketch, RowSketch(smallest=smallest, repeats=repeats)])
    return RowSketch(sketch.count + len(hashes), total, smallest, repeats).cut(size)


def runs_of(counts: Array, rows: int) -> tuple[Array, Array]:
    """The starts and stops of the runs of neighbours that have so many rows in all."""
    before = np.concatenate([[0], np.cumsum(counts)])
    stops = np.searchsorted(before, before + rows).clip(max=len(counts))
    starts = np.flatnonzero(before[stops] == before + rows)
    return starts, stops[starts]


def run_with(counts: Array, totals: Array, count: int, total: int) -> slice | None:
    """The first run of neighbours that adds up to these sums. Totals wrap as their type does."""
    starts, stops = runs_of(counts, count)
    before = np.concatenate([np.zeros(1, totals.dtype), np.cumsum(totals, dtype=totals.dtype)])
    found = np.flatnonzero(before[stops] - before[starts] == totals.dtype.type(total))
    return slice(starts[found[0]], stops[found[0]]) if len(found) and count else None


def _pooled(sketches: Sequence[RowSketch]) -> tuple[Array, Array]:
    """The distinct hashes of the sketches, and the rows that have each."""
    hashes = np.concatenate([_NONE, *(sketch.smallest for sketch in sketches)])
    repeats = np.concatenate([_NONE, *(sketch.repeats for sketch in sketches)])
    distinct, codes = np.unique(hashes, return_inverse=True)
    return distinct, np.bincount(codes, repeats, len(distinct)).astype(np.int64)


@dataclass(frozen=True)
class NewRows:
    sketch: RowSketch = field(default_factory=RowSketch)
    shared: Array = field(default_factory=_NONE.view)  # their hashes that `CountedRows` has too

    @staticmethod
    def of(parts: Sequence["NewRows"]) -> "NewRows":
        shared = np.unique(np.concatenate([_NONE, *(part.shared for part in parts)]))
        return NewRows(combined([part.sketch for part in parts]), shared)


class CountedRows:
    """The sketches of what has been counted, each known by its index."""

    def __init__(self, sketches: Sequence[RowSketch]) -> None:
        self.counts = np.array([sketch.count for sketch in sketches], np.int64)
        self.totals = np.array([sketch.total for sketch in sketches], np.uint64)
        self._sketches = sketches
        self._sizes = np.array([len(sketch.smallest) for sketch in sketches], np.int64)
        self._all = np.concatenate([_NONE, *(sketch.smallest for sketch in sketches)])
        self._sorted = np.sort(self._all)

    def add(self, new: NewRows, hashes: Array) -> NewRows:
        """`new` with further rows."""
        shared = new.shared
        if len(self._sorted):
            near = hashes[hashes <= self._sorted[-1]]
            found = near[self._sorted[np.searchsorted(self._sorted, near)] == near]
            shared = np.union1d(shared, found)
        return NewRows(with_hashes(new.sketch, hashes), shared)

    def sharing(self, new: NewRows) -> Array:
        """The sketches that have any of the new rows."""
        return np.unique(self._owners[self._entries(new)])

    def inside(self, new: NewRows) -> Array:
        """For each sketch, whether all its rows may be among the new ones."""
        hits = np.bincount(self._owners[self._entries(new)], minlength=len(self._sizes))
        inside: Array = (hits == self._sizes) & (hits > 0)
        return inside

    def chance_of(self, new: RowSketch) -> float:
        """That as many other rows would be just these, in some order."""
        if new.limit < _LARGEST_HASH:
            return 0
        hashes, rows = self._pool
        index = np.searchsorted(hashes, new.smallest).clip(max=len(hashes) - 1)
        is_known = hashes[index] == new.smallest
        shares = np.where(is_known, rows[index] / self._searched[index], new.repeats / new.count)
        orders = math.lgamma(new.count + 1) - sum(math.lgamma(n + 1) for n in new.repeats.tolist())
        # Rows that are so common would seldom have come just once: each at most 1 / e of the time.
        singles = int((rows[index[is_known]] == 1).sum())
        return math.exp(min(orders + float(new.repeats @ np.log(shares)) - singles, 0))

    def overlapping(self, new: NewRows, but: int | None = None) -> list[int]:
        """The sketches that share more rows with the new ones than chance explains.

        The only evidence is rows that were counted just once.
        """
        if len(new.shared) < _FEWEST_SHARED:
            return []
        entries = self._entries(new)
        owners = self._owners[entries[self._is_single[entries]]]
        owners, hits = np.unique(owners[owners != but], return_counts=True)
        bar = _BEYOND_CHANCE - math.log(len(self._sizes))
        found = [
            int(owner)
            for owner, count in zip(owners.tolist(), hits.tolist(), strict=True)
            if self._log_chance(new.sketch, count, int(self._singles[owner])) < bar
        ]
        if found or self._log_chance(new.sketch, int(hits.sum()), int(self._singles.sum())) >= bar:
            return found
        return list(owners.tolist())  # of which each has too few rows to tell alone

    def _log_chance(self, new: RowSketch, hits: int, tried: int) -> float:
        """A bound on the chance that so many of the single rows `tried` are among the new."""
        singles = int((new.repeats == 1).sum())
        if hits < _FEWEST_SHARED or not singles:
            return 0
        moment = min(hits, 32)  # for Markov's inequality
        ways = math.log(math.comb(tried, moment)) - math.log(math.comb(hits, moment))
        # By Good and Turing, a row seen once in n comes again at a rate of 2 repeated / (singles
        # n). The gamma functions allow for the doubt in a small count of repeated rows.
        repeated = len(new.repeats) - singles
        all_repeated, searched = self._repetition
        rate = 2 * new.count / (searched + singles * new.count)
        doubt = math.lgamma(all_repeated + repeated + 1 + moment)
        doubt -= math.lgamma(all_repeated + repeated + 1)
        pooled = moment * math.log(rate) + doubt
        # The new rows may repeat more than the counted ones did.
        own = moment * math.log(2 * repeated / singles) if repeated else -math.inf
        return ways + max(pooled, own)

    def _entries(self, new: NewRows) -> Array:
        """Where in `_sorted` the shared hashes are."""
        starts = np.searchsorted(self._sorted, new.shared)
        lengths = np.searchsorted(self._sorted, new.shared, "right") - starts
        return indexes_of_runs(starts, lengths)

    @cached_property
    def _owners(self) -> Array:
        """The sketch of each hash in `_sorted`."""
        return np.repeat(np.arange(len(self._sizes)), self._sizes)[np.argsort(self._all)]

    @cached_property
    def _pool(self) -> tuple[Array, Array]:
        return _pooled(self._sketches)

    @cached_property
    def _is_single(self) -> Array:
        hashes, rows = self._pool
        is_single: Array = rows[np.searchsorted(hashes, self._sorted)] == 1
        return is_single

    @cached_property
    def _singles(self) -> Array:
        return np.bincount(self._owners[self._is_single], minlength=len(self._sizes))

    @cached_property
    def _searched(self) -> Array:
        """For each hash of the pool, the rows among which it would have been noticed."""
        limits = np.array([sketch.limit for sketch in self._sketches])
        order = np.argsort(limits)
        from_here_on = np.cumsum(self.counts[order][::-1], dtype=float)[::-1]
        return from_here_on[np.searchsorted(limits[order], self._pool[0])]

    @cached_property
    def _repetition(self) -> tuple[int, float]:
        """The hashes that came again, and the rows that were searched for those that did not."""
        is_single = self._pool[1] == 1
        return int((~is_single).sum()), float(self._searched[is_single].sum())
