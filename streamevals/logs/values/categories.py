"""Classes, slice values and ids."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array, Coded
from streamevals.logs.arrays import Column, from_texts, is_text, nulls, to_numpy
from streamevals.logs.spelling import MISSING_WORDS, class_name
from streamevals.logs.values.parsed import Parsed

_NOT_ONE_VALUE = "is not a single value. Name one inside it, as in a.b or a[1]."


def parse_classes(column: Column, named: Collection[str | None]) -> Parsed:
    """Canonical class names. A word such as NA is missing, unless it is a `named` class."""

    def name_of(value: object) -> str | None:
        name = class_name("" if value is None else value)
        return name if name in named or name.lower() not in MISSING_WORDS else None

    coded = _coded(column).map(name_of)
    parsed = Parsed(coded, rows_where(coded, lambda name: name is None))
    nested = rows_where(coded, lambda name: name is not None and name.startswith(('{"', "{'")))
    return parsed.refuse(nested | pa.types.is_nested(column.type), _NOT_ONE_VALUE)


def parse_slices(column: Column) -> Parsed:
    """Values as they are written, but for spaces around them. None is a slice like any other."""
    coded = _coded(column)
    if is_text(column):
        coded = coded.map(lambda text: (text or "").strip() or None)
    return Parsed(coded, np.zeros(len(column), bool))


def parse_ids(column: Column) -> Parsed:
    """Text, or integers, which stand for their digits."""
    if not pa.types.is_signed_integer(column.type):
        text = pc.utf8_trim_whitespace(as_text(column))
        return Parsed(text, nulls(text) | (to_numpy(pc.binary_length(text)) == 0))
    return Parsed(column, nulls(column))


def as_text(column: Column) -> Column:
    if is_text(column) or pa.types.is_integer(column.type):
        return column.cast(pa.string())
    return from_texts([None if value is None else _text(value) for value in column.to_pylist()])


def rows_where(coded: Coded, test: Callable[[Any], bool]) -> Array:
    hits = np.array([test(value) for value in coded.values], bool)
    return hits[coded.codes] if hits.any() else np.zeros(len(coded), bool)


def _text(value: object) -> str | None:
    if isinstance(value, float):  # pandas makes floats of integers that have a gap among them
        return None if value != value else class_name(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _coded(column: Column) -> Coded:
    if not column.null_count and len(column) and (short := _one_byte_codes(column)):
        return short
    simple = (pa.types.is_string, pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    if pa.types.is_date(column.type):
        column = column.cast(pa.string())
    elif pa.types.is_float16(column.type) or not any(test(column.type) for test in simple):
        column = as_text(column)
    encoded = column.dictionary_encode(null_encoding="encode")
    return Coded(encoded.dictionary.to_pylist(), to_numpy(encoded.indices))


def _one_byte_codes(column: Column) -> Coded | None:
    """Labels are mostly 0 and 1, which are their own codes: that saves hashing each row."""
    if pa.types.is_integer(column.type):
        codes = to_numpy(column)
        if codes.min() == 0 and codes.max() == 1:
            return Coded([0, 1], codes.astype(np.int8))
    return None
