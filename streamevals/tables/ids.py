"""Ids, which match as text. A whole number is its digits, however it was exported."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.inputs.clusters import NO_ID, numbers_of_integers, numbers_of_texts
from streamevals.inputs.numbers import has_lost_digits
from streamevals.tables.arrays import Column, from_numpy, from_texts, holds, nulls, to_numpy
from streamevals.tables.categories import text_column
from streamevals.tables.parsed import Parsed

# With a point or a plus, which a hash such as 12e345 does not have.
_SCIENTIFIC = r"^-?\d(\.\d+[eE]\+?|[eE]\+)\d\d?$"
_ROUNDED = re.compile(r"-?\d\.\d{5}[eE]\+(0[6-9]|[1-9]\d)")  # to six digits, as spreadsheets do
_LOST_DIGITS = "has lost digits as a float. Export the ids as text or as integers."


def parse_ids(column: Column, as_written: bool = False) -> Parsed:
    """Text, or integers, which stand for their digits."""
    if pa.types.is_signed_integer(column.type):
        return Parsed(column, nulls(column))
    text = pc.utf8_trim_whitespace(text_column(column))
    parsed = Parsed(text, nulls(text) | (to_numpy(pc.binary_length(text)) == 0))
    if pa.types.is_floating(column.type):
        return parsed.refuse(has_lost_digits(to_numpy(column)), _LOST_DIGITS)
    characters = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    if not as_written and any((characters == ord(sign)).any() for sign in ".+"):
        _write_as_digits(parsed)
    return parsed


def parse_clusters(column: Column) -> Parsed:
    """Integers that fall in the same buckets as the ids. No row is lost for want of one."""
    parsed = parse_ids(column)
    ids = parsed.values
    if pa.types.is_integer(ids.type):
        numbers = numbers_of_integers(to_numpy(ids))
    else:
        ids = ids.cast(pa.large_binary())
        _, starts, characters = ids.buffers()
        offsets = np.frombuffer(starts, np.int64, len(ids) + 1, 8 * ids.offset)
        text = np.frombuffer(characters or b"", np.uint8)[offsets[0] : offsets[-1]]
        numbers = numbers_of_texts(text, offsets - offsets[0])
    numbers[parsed.missing] = NO_ID
    return Parsed(numbers, np.zeros(len(numbers), bool))


def _write_as_digits(ids: Parsed) -> None:
    text = pc.replace_substring_regex(ids.values, r"^(0|-?[1-9]\d*)\.0+$", r"\1")
    scientific = holds(pc.match_substring_regex(text, _SCIENTIFIC))
    digits = [_digits(each) for each in text.filter(from_numpy(scientific)).to_pylist()]
    ids.values = pc.replace_with_mask(text, from_numpy(scientific), from_texts(digits))
    ids.refuse(nulls(ids.values), _LOST_DIGITS)


def _digits(scientific: str) -> str | None:
    number = Decimal(scientific)
    if number != int(number):
        return scientific
    is_lost = _ROUNDED.fullmatch(scientific) or has_lost_digits(float(number))
    return None if is_lost else str(int(number))
