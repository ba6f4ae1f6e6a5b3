"""Classes that are numbered from 0, and too many to list."""

from typing import Any

import numpy as np

from streamevals.columns import Coded
from streamevals.inputs.arrays import Column, dense
from streamevals.inputs.categories import are_codes, as_coded
from streamevals.inputs.numbers import as_floats, first_bad_row

IF_PADDING = "If it marks padding, pass it as ignore_index=."


def are_indexes(column: Any, classes: int) -> bool:
    """Flags would index as a mask, and -100 in 16 bits would pass for one of many classes."""
    return are_codes(column, classes) and column.dtype.itemsize > 2


def as_tokens(column: Column, argument: str, tokens: int, ignore_index: int | None) -> Coded:
    if not are_indexes(column, tokens):
        numbers = as_floats(column, argument)
        is_token = (numbers >= 0) & (numbers < tokens) & (numbers.round() == numbers)
        if not (is_usable := is_token | (numbers == ignore_index)).all():
            problem = f"is not a class from 0 to {tokens - 1:,}. {IF_PADDING}"
            raise first_bad_row(dense(column), is_usable, argument, problem)
        if argument == "y_true" and not is_token.all():  # labels that are read alone
            return as_coded(column, argument)
        column = numbers.astype(np.intp)
    return Coded(range(tokens), np.asarray(column))
