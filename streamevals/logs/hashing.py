"""A hash of each row's parsed values, the same in any format. States hold these, so it is fixed."""

import zlib
from collections.abc import Iterator
from hashlib import blake2b

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.logs.parsing import ParsedBlock
from streamevals.tables.lists import ParsedLists
from streamevals.tables.nested import offsets
from streamevals.tables.parsed import Parsed

_ODD = np.uint64(0x9E3779B97F4A7C15)
_UNUSABLE = np.uint64(2**64 - 1)


def row_hashes(batch: ParsedBlock) -> Array:
    """Integers from 0 to 2**63."""
    columns = [batch.parsed[field] for field in batch.raw.columns]
    hashes = np.ones(len(columns[0].missing), np.uint64)
    for parsed in columns:
        unusable = parsed.unusable
        for words in _words(parsed):
            hashes += np.where(unusable, _UNUSABLE, words) if unusable.any() else words
            _scramble(hashes)
    _scramble(hashes)
    return (hashes >> np.uint64(1)).view(np.int64)


def _scramble(hashes: Array) -> None:
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(32)


def _words(parsed: Parsed) -> Iterator[Array]:
    """The values as unsigned integers; of a matrix, a column at a time."""
    values = parsed.values
    if isinstance(values, Coded):
        digests = (blake2b(repr(name).encode(), digest_size=8).digest() for name in values.values)
        yield np.frombuffer(b"".join(digests), "<u8")[values.codes]
    elif isinstance(parsed, ParsedLists):  # alike, whether or not its block's have one length
        starts = offsets(parsed.counts)
        indexes = np.arange(len(parsed.items)) - starts[:-1].repeat(parsed.counts)
        items = (indexes.view(np.uint64) << np.uint64(32)) + _as_words(parsed.items) + _ODD
        _scramble(items)
        yield np.diff(np.append(np.uint64(0), items).cumsum().take(starts))
    elif not isinstance(values, np.ndarray):  # ids
        texts = values.cast("string").cast("binary").to_pylist()
        yield np.array([zlib.crc32(text or b"") for text in texts], np.uint64)
    elif values.dtype.kind == "M":
        yield values.view(np.uint64)
    else:
        yield from np.atleast_2d(_as_words(values).T)


@np.errstate(all="ignore")
def _as_words(numbers: Array) -> Array:
    """In single precision, since a trip through text may change a number's last digits."""
    return (numbers.astype(np.float32) + np.float32(0)).view(np.uint32)  # -0 becomes 0
