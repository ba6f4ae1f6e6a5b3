"""A column after parsing."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.slices import without_unused


@dataclass
class Parsed:
    values: Any  # arbitrary in rows that are missing, at fault or ignored
    missing: Array
    # The rows that have each fault, and a sentence on it that follows the value. Advice that
    # names flags is on further lines, which `evaluate` leaves out.
    faults: list[tuple[Array, str]] = field(default_factory=list)
    ignored: Array | None = None  # rows that may hold anything

    @property
    def unusable(self) -> Array:
        """The rows whose values are arbitrary."""
        flags = [self.missing, self.ignored, *(rows for rows, _ in self.faults)]
        unusable: Array = np.logical_or.reduce([rows for rows in flags if rows is not None])
        return unusable

    def refuse(self, rows: Array | None, fault: str) -> Self:
        if rows is not None and rows.any():
            rows = rows & ~(self.missing if self.ignored is None else self.missing | self.ignored)
            if rows.any():
                self.faults.append((rows, fault))
        return self

    def ignore(self, rows: Array) -> None:
        """From now on these rows are neither missing nor at fault, and name no class."""
        faults, self.faults = self.faults, []
        self.ignored, self.missing = rows, self.missing & ~rows
        for at_fault, fault in faults:
            self.refuse(at_fault, fault)
        if isinstance(coded := self.values, Coded):
            codes = np.where(rows, np.intp(len(coded.values)), coded.codes)
            self.values = without_unused(replace(coded, values=[*coded.values, None], codes=codes))
