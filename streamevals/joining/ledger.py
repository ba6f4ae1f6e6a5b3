"""The ids that a joiner remembers, as columns in order of arrival, with a hash table over them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.joining.ids import as_text, hash_of, hashes_of

# What a row has. One with nothing has been forgotten.
PREDICTION, LABEL = 1, 2
JOINED = PREDICTION | LABEL
OPEN = 4  # joined, but not yet given to the accumulator

PAGE_BITS = 12  # of a row's number: so many rows are saved together
_FEW_IDS = 8  # which are found faster one by one
# Any other column is made when it is first written. This is what its rows hold until they are.
_UNWRITTEN: dict[str, Any] = {"weight": 1.0, "label_time": -math.inf}


class Ledger:
    """Every change can be made again to no effect, so one that was interrupted can be finished."""

    def __init__(self, capacity: int = 64, has_text: bool = False) -> None:
        self.size = 0  # rows, the forgotten ones included
        self.capacity, self.has_text = capacity, has_text
        self.columns: dict[str, Array] = {
            "id": np.empty(capacity, object if has_text else np.int64),
            "hash": np.zeros(capacity, np.uint32),
            "has": np.zeros(capacity, np.uint8),
            "time": np.zeros(capacity),  # of the prediction
            "label_arrival": np.zeros(capacity),
        }
        self.saved_pages: dict[int, Any] = {}  # by number, until one of their rows changes
        self._slots = np.full(1 << (2 * capacity - 1).bit_length(), -1, np.int32)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name][: self.size]

    def take(self, name: str, rows: Array) -> Array:
        if name in self.columns:
            return self.columns[name].take(rows)
        return self.unwritten(name, len(rows))

    @staticmethod
    def unwritten(name: str, rows: int) -> Array:
        return np.full(rows, _UNWRITTEN.get(name))

    def find_one(self, id: str | int) -> tuple[int, int]:
        """The id's row or -1, and the slot that holds it or would."""
        code, mask, has = hash_of(id), len(self._slots) - 1, self.columns["has"].item
        slot, row_in, id_at = code & mask, self._slots.item, self.columns["id"].item
        while (row := row_in(slot)) >= 0 and not (id_at(row) == id and has(row)):
            slot = (slot + _stride(code)) & mask
        return row, slot

    def find(self, ids: Array, hashes: Array) -> Array:
        """The row of each id, or -1."""
        rows, mask = np.full(len(ids), -1), len(self._slots) - 1
        pending, slots = np.arange(len(ids)), hashes & mask
        while len(pending) > _FEW_IDS:
            found = self._slots.take(slots)
            rows[pending] = found
            left = ((found >= 0) & (self.columns["hash"].take(found) != hashes)).nonzero()[0]
            pending, hashes = pending.take(left), hashes.take(left)
            slots = (slots.take(left) + _stride(hashes)) & mask
        # Equal hashes are nearly always of one id.
        rows[pending] = -1
        alike = (rows >= 0).nonzero()[0]
        known = rows.take(alike)
        is_other = (self.take("has", known) == 0) | (self.take("id", known) != ids.take(alike))
        pending = np.append(pending, alike[is_other])
        rows[pending] = [self.find_one(id)[0] for id in ids.take(pending).tolist()]
        return rows

    def _index(self, rows: Array) -> None:
        hashes, mask = self.columns["hash"].take(rows), len(self._slots) - 1
        slots = hashes & mask
        while len(rows):
            is_free = self._slots.take(slots) < 0
            self._slots[slots[is_free]] = rows[is_free]  # of rivals for a slot, one gets it
            left = (self._slots.take(slots) != rows).nonzero()[0]
            rows, hashes = rows.take(left), hashes.take(left)
            slots = (slots.take(left) + _stride(hashes)) & mask

    def append(self, start: int, columns: Mapping[str, Array]) -> None:
        """New ids as the rows from `start` on, for which there must be room."""
        stop = start + len(columns["id"])
        if stop == start:
            return
        for name, values in columns.items():
            self._column(name, values.dtype)[start:stop] = values
        for page in range(start >> PAGE_BITS, (stop >> PAGE_BITS) + 1):
            self.saved_pages.pop(page, None)
        self._index(np.arange(start, stop, dtype=np.int32))
        self.size = stop

    def write(self, rows: Array, columns: Mapping[str, Array]) -> None:
        if not len(rows):
            return
        for name, values in columns.items():
            self._column(name, values.dtype)[rows] = values
        if self.saved_pages:
            for page in np.unique(rows >> PAGE_BITS).tolist():
                self.saved_pages.pop(page, None)

    def write_one(self, id: str | int, row: int, slot: int, values: Mapping[str, Any]) -> None:
        """To columns that exist. The row is a new one if it is the next."""
        columns = self.columns
        for name, value in values.items():
            columns[name][row] = value
        self.saved_pages.pop(row >> PAGE_BITS, None)
        if row == self.size:
            columns["id"][row], columns["hash"][row] = id, hash_of(id)
            self._slots[slot], self.size = row, row + 1

    def census(self, rows: Array | None = None) -> list[int]:
        """How many of the rows have each combination of PREDICTION, LABEL and OPEN."""
        has = self["has"] if rows is None else self.take("has", rows)
        counts: list[int] = np.bincount(has, minlength=2 * OPEN).tolist()
        return counts

    def forget(self, rows: Array) -> None:
        objects = [name for name, column in self.columns.items() if column.dtype == object]
        nothing = dict.fromkeys(("has", "hash"), np.array(0)) | dict.fromkeys(
            objects, np.array(None)
        )
        self.write(rows, nothing)

    def _column(self, name: str, kind: Any) -> Array:
        if name not in self.columns:
            unwritten = None if kind.hasobject else _UNWRITTEN.get(name, 0)
            self.columns[name] = np.full(self.capacity, unwritten, kind)
        return self.columns[name]

    def for_ids(self, ids: Array) -> tuple["Ledger", Array]:
        """This ledger and those ids, both of text if either is."""
        if self.has_text or not ids.dtype.hasobject:
            return self, as_text(ids) if self.has_text else ids
        rows, ledger = self["has"].nonzero()[0], Ledger(self.capacity, has_text=True)
        columns = {name: self.take(name, rows) for name in self.columns}
        columns["id"] = as_text(columns["id"])
        ledger.append(0, columns | {"hash": hashes_of(columns["id"])})
        return ledger, ids

    def with_room(self, more: int) -> "Ledger":
        """A ledger of the rows that are not forgotten, with room for more."""
        kept: Any = self["has"].nonzero()[0]
        size = len(kept)
        ledger = Ledger(max(size + more, size * 3 // 2, 64), self.has_text)
        if size == self.size:
            kept = slice(size)
        for name, column in self.columns.items():
            ledger._column(name, column.dtype)[:size] = column[kept]
        if size == self.size:
            ledger.saved_pages = dict(self.saved_pages)
        if size == self.size and len(ledger._slots) == len(self._slots):
            ledger._slots = self._slots.copy()
        else:
            for start in range(0, size, 2**18):
                ledger._index(np.arange(start, min(start + 2**18, size), dtype=np.int32))
        ledger.size = size
        return ledger


def _stride(hashes: Any) -> Any:
    """From one slot to the next that is tried. It is odd, and so comes to them all."""
    return (hashes >> 13) | 1
