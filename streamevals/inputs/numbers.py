"""Columns checked as numbers: finite values, probabilities and weights."""

import math
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from streamevals.columns import MAX_WEIGHT, Array, Coded
from streamevals.inputs.arrays import Column, dense
from streamevals.inputs.bad_row import BadRow, shown
from streamevals.statistics.reductions import greatest, total

# A single value of these types and at most this size can be checked without NumPy.
FAST_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})
FAST_SIZE = 1e30
_FEW_VALUES = 4096

NOT_A_WEIGHT = f"is not a weight. Weights run from 0 to {MAX_WEIGHT:g}."


def as_floats(column: Column, argument: str) -> Array:
    """The column as float64. Text is never parsed."""
    if isinstance(column, Coded):
        column = dense(column)
    if column.dtype.kind in "fiub":
        return np.ascontiguousarray(column, np.float64)
    values = column.reshape(-1).tolist() if column.dtype.kind == "O" else list(column.flat[:1])
    for index, value in enumerate(values):
        is_number = isinstance(value, Real | Decimal | np.bool_) and column.dtype.kind == "O"
        if not is_number or (isinstance(value, int) and value.bit_length() > 1023):
            problem = f"{shown(value)} is not a number. Convert it, or leave the row out."
            raise BadRow(argument, index * len(column) // column.size, problem)
    return column.astype(np.float64)


def as_finite(column: Column, argument: str) -> Array:
    values = as_floats(column, argument)
    if not surely_finite(values) and not np.isfinite(values).all():
        problem = "is not a finite number. Leave out rows with missing or infinite values."
        raise first_bad_row(values, np.isfinite(values), argument, problem)
    return values


def surely_finite(values: Array) -> bool:
    """Many are summed, which is twice as fast as testing each, but may overflow."""
    if values.size <= _FEW_VALUES:
        return bool(np.count_nonzero(np.isfinite(values)) == values.size)
    with np.errstate(all="ignore"):
        return math.isfinite(total(values.reshape(-1)))


def as_probabilities(column: Column, remedy: str) -> Array:
    values = as_floats(column, "y_pred")
    if (outside := outside_range(values, 1)) is not None:
        as_finite(values, "y_pred")
        raise first_bad_row(values, ~outside, "y_pred", f"is not a probability. {remedy}")
    return values


def as_weights(column: Column | None) -> Array | None:
    if column is None:
        return None
    weights = as_floats(column, "weight")
    if (outside := outside_range(weights, MAX_WEIGHT)) is not None:
        raise first_bad_row(weights, ~outside, "weight", NOT_A_WEIGHT)
    return weights


@cache
def _bits_of(number: float) -> int:
    return int(np.float64(number).view(np.uint64))


def outside_range(values: Array, most: float) -> Array | None:
    """Where float64 values do not lie from 0 to `most`, or None if they all do."""
    # As unsigned integers, negative floats and NaN lie above it, so one pass finds them all.
    if not values.size or greatest(values.view(np.uint64)) <= _bits_of(most):
        return None
    outside = ~((values >= 0) & (values <= most))
    return outside if outside.any() else None


def has_lost_digits(floats: Any) -> Any:
    """Where floats are too large to tell one whole number from the next."""
    return np.spacing(np.abs(floats)) > 1


def first_bad_row(values: Array, usable: Array, argument: str, problem: str) -> BadRow:
    index = tuple(np.argwhere(~usable)[0])
    return BadRow(argument, int(index[0]), f"{shown(values[index])} {problem}")
