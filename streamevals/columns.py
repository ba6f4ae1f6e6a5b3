"""The column types that pass between the layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Label = int | float | str
MAX_IDS = 10_000_000  # that a joiner remembers, by default
MAX_CLASSES = 2048
MAX_WEIGHT = 1e250  # of a row, so that no number of rows can sum past
MAX_SUM = 1e290


def class_order(label: Label) -> tuple[bool, Any]:
    """The key that classes sort by: numbers, then text."""
    return isinstance(label, str), label


def saved_classes(saved: Any) -> tuple[Label, ...]:
    """Classes out of a saved state, which must be distinct and in order."""
    classes = tuple(saved)
    if not (
        len(classes) <= MAX_CLASSES
        and all(isinstance(label, str) or math.isfinite(label) for label in classes)
        and saved == sorted(set(classes), key=class_order)
    ):
        raise ValueError("a list of classes is impossible")
    return classes


@dataclass(slots=True)
class Coded:
    """A column of few distinct values: row `i` holds `values[codes[i]]`.

    Values may repeat or go unused.

    >>> import numpy as np
    >>> Coded(["de", "fr"], np.array([1, 1, 0])).tolist()
    ['fr', 'fr', 'de']
    """

    values: Sequence[Any]
    codes: Array
    spelled: bool = False  # classes read from a file, where numbers and text may stand together

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.values, self.codes[rows], self.spelled)

    def map(self, convert: Callable[[Any], Any]) -> "Coded":
        return Coded([convert(value) for value in self.values], self.codes, self.spelled)

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))
