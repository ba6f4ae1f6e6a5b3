"""Columns of few distinct values: classes and slices."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array, Coded, Label
from streamevals.inputs.categories import as_coded, as_text
from streamevals.inputs.class_names import class_name
from streamevals.tables.arrays import (
    Column,
    from_texts,
    is_text,
    nulls,
    to_numpy,
    unwrapped,
)
from streamevals.tables.parsed import Parsed
from streamevals.tables.spelling import MISSING_WORDS

_NOT_ONE_VALUE = "is not a single value.\nName one inside it, as in a.b or a[1]."
_SAMPLE, _SMALL = 64, 4096


def parse_classes(column: Column, named: Collection[Label]) -> Parsed:
    """Classes by what they spell. A word such as NA is missing, unless it is a `named` class."""
    named = set(named)

    def class_of(value: object) -> Label | None:
        if isinstance(value, str) and value in named:
            return value
        label = class_name("" if value is None else value)
        return label if label in named or str(label).lower() not in MISSING_WORDS else None

    coded = replace(_coded(column).map(class_of), spelled=True)
    parsed = Parsed(coded, rows_where(coded, lambda label: label is None))
    if pa.types.is_nested(column.type):
        return parsed.refuse(~parsed.missing, _NOT_ONE_VALUE)
    nested = rows_where(coded, lambda label: str(label).startswith(('{"', "{'")))
    return parsed.refuse(nested, _NOT_ONE_VALUE)


def parse_slices(column: Column) -> Parsed:
    """The values that `update` spells: text stays as written. None is a slice like any other."""
    coded = _coded(column)
    if not {str, int, type(None)}.issuperset(map(type, coded.values)):
        coded = coded.map(lambda value: as_text(value, "by"))
    return Parsed(coded, np.zeros(len(column), bool))


def respelled(column: Column, spell: Callable[[Any], str | None]) -> Column:
    """The column as coded text, with `spell` asked once about each distinct value."""
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    texts = from_texts(list(map(spell, encoded.dictionary.to_pylist())))
    return pa.DictionaryArray.from_arrays(encoded.indices, texts, safe=False)


def text_column(column: Column) -> Column:
    column = unwrapped(column)
    if pa.types.is_timestamp(column.type):  # in UTC; Arrow has no zones of its own on Windows
        column = column.view(pa.timestamp(column.type.unit))
    if is_text(column) or pa.types.is_integer(column.type) or pa.types.is_temporal(column.type):
        return column.cast(pa.string())
    if column.type == pa.binary(16):  # how Parquet stores a UUID
        values = [value and UUID(bytes=value) for value in column.to_pylist()]
    elif isinstance(column, pa.ExtensionArray):  # a period or an interval, which pandas spells
        values = column.to_pandas().tolist()
    else:
        values = column.to_pylist()
    return from_texts(list(map(_text, values)))


def shown_cell(column: Column, row: int) -> str:
    """A value as an error message quotes it."""
    cell = column[row : row + 1]
    text = str((cell if pa.types.is_floating(cell.type) else text_column(cell))[0])
    text = text if len(text) <= 60 else f"{text[:57]}..."
    return text if text.lstrip("-").replace(".", "", 1).isdigit() else repr(text)


def rows_where(coded: Coded, test: Callable[[Any], bool]) -> Array:
    hits = np.array([test(value) for value in coded.values], bool)
    return hits[coded.codes] if hits.any() else np.zeros(len(coded), bool)


def _text(value: object) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return as_text(value, "") if isinstance(value, float) else str(value)


def _coded(column: Column) -> Coded:
    if pa.types.is_dictionary(column.type):
        known, indices = column.dictionary, column.indices
        values = known.to_pylist() if known.type == pa.string() else _coded(known).tolist()
        if not indices.null_count:
            return Coded(values, to_numpy(indices))
        codes = np.where(nulls(indices), np.intp(len(values)), to_numpy(indices))
        return Coded([*values, None], codes)
    if isinstance(column, pa.ExtensionArray):
        column = unwrapped(column)
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if not (pa.types.is_primitive(column.type) or column.type == pa.large_string()):
        column = text_column(column)
    # Small whole numbers can be their own codes, which saves hashing each row.
    if _has_small_whole_numbers(column):
        return as_coded(to_numpy(column), "")
    if (bits := _as_bits(column)) is not None:
        return Coded(["0", "1"], bits)
    encoded = column.dictionary_encode(null_encoding="encode")
    return Coded(_distinct_values(encoded.dictionary), to_numpy(encoded.indices))


def _has_small_whole_numbers(column: Column) -> bool:
    """Going by its first values."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    if column.null_count or not any(test(column.type) for test in tests):
        return False
    sample = to_numpy(column[:_SAMPLE]).astype(float)
    return bool(((abs(sample) < _SMALL) & (sample == np.floor(sample))).all())


def _distinct_values(column: Column) -> list[Any]:
    if pa.types.is_floating(column.type):  # as Python's float, a float32 would gain digits
        return list(np.where(nulls(column), np.nan, to_numpy(column)))
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
        texts = text_column(column).to_pylist()
        return [text and re.sub(r"( 00:00:00)?\.0+$", "", text) for text in texts]
    return list((text_column(column) if pa.types.is_temporal(column.type) else column).to_pylist())


def _as_bits(column: Column) -> Array | None:
    """A column of the texts 0 and 1, as most labels in CSV are."""
    if not is_text(column) or column.null_count or column[:1].to_pylist() not in (["0"], ["1"]):
        return None
    if (to_numpy(pc.binary_length(column)) != 1).any():
        return None
    codes = to_numpy(column.view(pa.binary()).cast(pa.binary(1)).view(pa.int8())) - ord("0")
    return codes if codes.min() == 0 and codes.max() == 1 else None
