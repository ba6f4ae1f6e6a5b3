"""The error that names a value and its place."""

import reprlib
from typing import Any

import numpy as np

from streamevals.errors import InputError

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


class BadRow(InputError):
    """A value that cannot be used, and where it stands."""

    def __init__(self, argument: str, row: int, problem: str) -> None:
        super().__init__(argument, row, problem)
        self.argument, self.row, self.problem = argument, row, problem

    def __str__(self) -> str:
        return f"{self.argument}[{self.row}]: {self.problem}"


def shown(value: Any) -> str:
    """A value as an error message quotes it."""
    return _SHORT.repr(value.item() if isinstance(value, np.generic) else value)
