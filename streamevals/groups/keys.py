"""What tells groups apart: a pane of time, a value of each slice column, and any bucket."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.clusters import BUCKETS, NO_ID_BUCKET
from streamevals.inputs.slices import combinations, without_unused

NO_PANE = -(2**63)  # of the remainder, and of all groups where time is not cut
_BAND = re.compile(r"(\(-inf|\[-?\d+(\.\d+)?(e[-+]\d+)?), [^ ]+\)")


class Retention(NamedTuple):
    """Which panes stay out of the remainder: the newest so many, and all from `held` on."""

    panes: int
    held: int | None = None

    def oldest(self, newest: int) -> int:
        first = newest - self.panes + 1
        return first if self.held is None else min(first, self.held)


@dataclass(frozen=True, eq=False)
class GroupKeys:
    """The keys of some groups, or of some rows."""

    panes: Array
    slices: tuple[Coded, ...] = ()
    buckets: Array | None = None  # of clusters. Roll-ups keep them, and reports hide them.

    @staticmethod
    def none(columns: int) -> "GroupKeys":
        return GroupKeys.of_tuples([], columns)

    @staticmethod
    def of_tuples(keys: Sequence[Sequence[Any]], columns: int) -> "GroupKeys":
        """Each is a pane's number, then the slice values, and then any bucket."""
        panes, *slices = (list(map(itemgetter(index), keys)) for index in range(1 + columns))
        has_buckets = bool(keys) and len(keys[0]) > 1 + columns
        buckets = np.array([key[-1] for key in keys], np.uint8) if has_buckets else None
        return GroupKeys(np.array(panes, np.int64), tuple(map(_coded, slices)), buckets)

    def __len__(self) -> int:
        return len(self.panes)

    def __getitem__(self, which: slice | Array) -> "GroupKeys":
        buckets = None if self.buckets is None else self.buckets[which]
        return GroupKeys(self.panes[which], tuple(column[which] for column in self.slices), buckets)

    @property
    def newest(self) -> int | None:
        newest = int(self.panes.max(initial=NO_PANE))
        return None if newest == NO_PANE else newest

    def with_columns(self, columns: Iterable[int]) -> "GroupKeys":
        return replace(self, slices=tuple(self.slices[column] for column in columns))

    def without_buckets(self) -> "GroupKeys":
        return replace(self, buckets=None)

    def with_panes(self, renumber: Callable[[Array], Array] | None) -> "GroupKeys":
        """With other numbers for its panes, or with no panes."""
        panes = np.full(len(self), NO_PANE)
        if renumber is not None:
            timed = self.panes != NO_PANE
            panes[timed] = renumber(self.panes[timed])
        return replace(self, panes=panes)

    def keeping(self, retention: Retention | None) -> "GroupKeys":
        """With the panes that are too old in the remainder."""
        if not retention or (newest := self.newest) is None:
            return self
        is_kept = self.panes >= retention.oldest(newest)
        return replace(self, panes=np.where(is_kept, self.panes, NO_PANE))

    def compact(self) -> "GroupKeys":
        """Without the slice values that none of these has."""
        return replace(self, slices=tuple(map(without_unused, self.slices)))

    def distinct(self) -> tuple["GroupKeys", Array]:
        """The distinct keys by pane, by code and by bucket, and which of them each of these is."""
        columns = self.compact().slices
        if not len(self):
            return GroupKeys(self.panes, columns), np.zeros(0, np.intp)
        is_one_pane = not self.panes.strides[0] or self.panes.min() == self.panes.max()
        timed = [] if is_one_pane else [_coded_panes(self.panes)]
        hidden = [] if self.buckets is None else [_coded_buckets(self.buckets)]
        codes, ids = combinations([*timed, *columns, *hidden], len(self))
        panes = self.panes[:1].repeat(len(codes[0]) if codes else 1)
        if timed:
            panes = np.array(timed[0].values).take(codes.pop(0))
        buckets = np.array(hidden[0].values, np.uint8).take(codes.pop()) if hidden else None
        slices = tuple(Coded(c.values, own) for c, own in zip(columns, codes, strict=True))
        return GroupKeys(panes, slices, buckets), ids

    @staticmethod
    def concat(parts: Sequence["GroupKeys"]) -> "GroupKeys":
        """One after another, with each column's codes in reading order."""
        columns = zip(*(part.slices for part in parts), strict=True)
        buckets = [part.buckets for part in parts if part.buckets is not None]
        return GroupKeys(
            np.concatenate([part.panes for part in parts]),
            tuple(map(_joined, columns)),
            np.concatenate(buckets) if buckets else None,
        )

    def to_state(self) -> dict[str, Any]:
        timed = self.panes != NO_PANE
        return {
            "timed": timed.astype(np.int64),
            "panes": self.panes[timed],
            "slices": [{"values": list(c.values), "codes": c.codes} for c in self.slices],
            **({} if self.buckets is None else _saved_buckets(self.buckets.astype(np.int64))),
        }

    @staticmethod
    def from_state(state: Mapping[str, Any], size: int, columns: int) -> "GroupKeys":
        panes = np.full(size, NO_PANE)
        panes[state["timed"].astype(bool)] = state["panes"].astype(np.int64, casting="safe")
        slices = tuple(Coded(list(saved["values"]), saved["codes"]) for saved in state["slices"])
        if len(slices) != columns or not all(_is_column(column, size) for column in slices):
            raise ValueError("its slices are impossible")
        if (buckets := state.get("buckets")) is None:
            return GroupKeys(panes, slices)
        if "no_id" in state:
            buckets = np.where(state["no_id"], NO_ID_BUCKET, buckets)
        if not _is_column(Coded([None] * BUCKETS, buckets), size):
            raise ValueError("its buckets of clusters are impossible")
        return GroupKeys(panes, slices, buckets.astype(np.uint8))


def _saved_buckets(buckets: Array) -> dict[str, Array]:
    """The format has room for 64, so that of the rows with no id is told apart by a flag."""
    if not (has_no_id := buckets == NO_ID_BUCKET).any():
        return {"buckets": buckets}
    return {"buckets": buckets * ~has_no_id, "no_id": has_no_id.astype(np.int64)}


def _is_column(column: Coded, size: int) -> bool:
    codes = column.codes
    return (
        set(map(type, column.values)) <= {str, type(None)}
        and codes.shape == (size,)
        and codes.dtype == np.int64
        and bool(((codes >= 0) & (codes < len(column.values))).all())
    )


def _coded(values: Sequence[Any]) -> Coded:
    code_of = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return Coded(list(code_of), np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)))


def _coded_buckets(buckets: Array) -> Coded:
    return without_unused(Coded(range(BUCKETS), buckets))


def _coded_panes(panes: Array) -> Coded:
    """In order of time, the remainder first."""
    is_timed = panes != NO_PANE
    before = int(panes.min(where=is_timed, initial=panes.max())) - 1
    codes = np.maximum(panes, before) - before
    used = without_unused(Coded(range(before, int(panes.max()) + 1), codes))
    return Coded([NO_PANE if pane == before else pane for pane in used.values], used.codes)


def _joined(columns: Sequence[Coded]) -> Coded:
    vocabularies = {id(column.values): column.values for column in columns if len(column.values)}
    code_of: dict[Any, int] = defaultdict(count().__next__)
    as_met = {
        name: np.fromiter(map(code_of.__getitem__, own), np.intp, len(own))
        for name, own in vocabularies.items()
    }
    values = in_reading_order(code_of)
    if all(own == values for own in vocabularies.values()):
        return Coded(values, np.concatenate([c.codes for c in columns], dtype=np.intp))
    ranks = np.empty(len(values), np.intp)
    ranks[np.fromiter(map(code_of.__getitem__, values), np.intp)] = np.arange(len(values))
    recoded = {name: ranks.take(codes) for name, codes in as_met.items()}
    return Coded(
        values, np.concatenate([recoded[id(c.values)][c.codes] for c in columns if len(c)])
    )


def in_reading_order(values: Collection[Any]) -> list[str | None]:
    """Whole numbers by size, then bands by their edge, then text, then the missing value."""
    texts = [value for value in values if value is not None]
    numbers = sorted(filter(str.isdecimal, texts))
    numbers.sort(key=len)
    words = sorted(t for t in texts if not t.isdecimal()) if len(numbers) < len(texts) else []
    bands = [t for t in words[bisect(words, "(") : bisect(words, "\\")] if _BAND.fullmatch(t)]
    if bands:
        bands.sort(key=lambda band: float(band[1:].partition(",")[0]))
        words = list(dict.fromkeys([*bands, *words]))
    return [*numbers, *words, *[None] * (None in values)]
