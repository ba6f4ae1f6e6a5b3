"""The column types that pass between the layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Label = int | float | str


@dataclass(frozen=True)
class Coded:
    """A column of few distinct values: row `i` holds `values[codes[i]]`.

    Values may repeat or go unused.

    >>> Coded(["de", "fr"], np.array([1, 1, 0])).tolist()
    ['fr', 'fr', 'de']
    """

    values: Sequence[Any]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def map(self, convert: Callable[[Any], Any]) -> "Coded":
        return Coded([convert(value) for value in self.values], self.codes)

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))
