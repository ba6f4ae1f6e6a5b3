"""Columns of few distinct values: classes, matched by value, and slice values, matched as text."""

import math
from collections import defaultdict
from collections.abc import Collection
from datetime import date
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np

from streamevals.columns import Array, Coded, Label
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column
from streamevals.inputs.bad_row import BadRow, shown
from streamevals.statistics.reductions import extremes, greatest

_SMALL_RANGE = 4096
_UNSIGNED = {np.dtype(kind): np.dtype(f"u{np.dtype(kind).itemsize}") for kind in "?Bhil"}
_PANDAS_BUCKETS = ("Interval", "Period")
_SAMPLE, _FEW_TEXTS = 256, 10


def as_coded(column: Column, argument: str) -> Coded:
    if isinstance(column, Coded):
        return column
    kind = column.dtype.kind
    if kind == "b":
        return Coded((False, True), column.view(np.uint8))
    if kind == "f" and len(column) and -(2**14) < column.min() <= column.max() < 2**14:
        whole = column.astype(np.int16)
        column, kind = (whole, "i") if (whole == column).all() else (column, kind)
    if kind in "iu" and len(column):
        column = np.ascontiguousarray(column)
        low, high = extremes(column)
        low = min(low, 0)
        if high - low < _SMALL_RANGE:
            codes = column if not low and column.dtype != np.uint64 else column.astype(int) - low
            return Coded(range(low, high + 1), codes)
    if kind in "iufM":
        values, codes = np.unique(column, return_inverse=True)
        return Coded(list(values) if kind in "fM" else values.tolist(), codes)
    if kind == "U" and len(column) > _SAMPLE and (few := _of_few_texts(column)):
        return few
    code_of: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, column.tolist()), np.intp, len(column))
    except TypeError as error:
        raise InputError(f"{argument} must hold one plain value a row ({error}).") from error
    return Coded(list(code_of), codes)


def _of_few_texts(column: Array) -> Coded | None:
    """Comparing with each of a few texts is far faster than making an object of every row."""
    texts = list(set(column[:: len(column) // _SAMPLE].tolist()))
    if len(texts) > _FEW_TEXTS:
        return None
    codes = np.zeros(len(column), np.uint8)
    for code, text in enumerate(texts, start=1):
        codes += (column == text) * np.uint8(code)
    return Coded(texts, codes - 1) if codes.all() else None


def are_codes(column: Column, classes: int) -> bool:
    """Whether the column plainly holds whole numbers from 0 to `classes` - 1."""
    if type(column) is not np.ndarray or column.dtype not in _UNSIGNED or column.ndim != 1:
        return False
    # Unsigned, a negative number is a large one, so one pass is enough.
    return len(column) > 0 and bool(greatest(column.view(_UNSIGNED[column.dtype])) < classes)


def in_use(column: Coded) -> list[int]:
    if len(column.values) == 2:  # far faster than counting each, and the first rows usually tell
        for codes in (column.codes[:_SAMPLE], column.codes):
            if 0 < np.count_nonzero(codes) < len(codes):
                return [0, 1]
    used: list[int] = np.bincount(column.codes).nonzero()[0].tolist()
    return used


def new_classes(column: Coded, known: Collection[Label], argument: str) -> list[tuple[Label, int]]:
    """The classes in use that are not known yet, each with its code."""
    if all(map(known.__contains__, column.values)):
        return []
    found = []
    for code in in_use(column):
        if column.values[code] not in known:
            label = as_class(column.values[code])
            if label is None:
                problem = "is not a class. Pass text or a number, and no missing value."
                raise refusal(column, code, argument, problem)
            found.append((label, code))
    return found


def refusal(column: Coded, code: int, argument: str, problem: str) -> BadRow:
    row = int((column.codes == code).argmax())
    return BadRow(argument, row, f"{shown(column.values[code])} {problem}")


def as_class(value: Any) -> Label | None:
    """The one form of a class, so that 1, 1.0 and True are the same. None if it cannot be one."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value) if value.bit_length() <= 128 else None
    if not isinstance(value, Real | Decimal | np.bool_) or not -math.inf < float(value) < math.inf:
        return None
    number: Any = value
    label = int(number) if number == int(number) else float(number)
    return label if label == number else None


def as_text(value: Any, argument: str) -> str | None:
    """A slice value or an id as a log would spell it; None when it is missing.

    >>> [as_text(value, "by") for value in ("007", 7, 7.0, True, float("nan"))]
    ['007', '7', '7', 'true', None]
    """
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))  # whole numbers turn into floats beside a missing one
    if isinstance(value, Real | Decimal | date | UUID) or type(value).__name__ in _PANDAS_BUCKETS:
        return str(value).removesuffix(" 00:00:00")
    raise InputError(f"{argument} holds {shown(value)}. Pass text or numbers.")


def recoded(column: Coded, codes_of: dict[Label, int]) -> Array:
    """The column's codes in another numbering, which has every value in use."""
    codes = [codes_of.get(value, 0) for value in column.values]
    if codes == list(range(len(codes))):
        return column.codes
    return np.array(codes, np.int16).take(column.codes)
