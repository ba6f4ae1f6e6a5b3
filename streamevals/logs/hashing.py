"""A hash of each row's parsed values, the same in any format. States hold these, so it is fixed."""

import zlib
from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.logs.parsing import ParsedBlock
from streamevals.tables.lists import ParsedLists
from streamevals.tables.nested import offsets
from streamevals.tables.parsed import Parsed

_ODD = np.uint64(0x9E3779B97F4A7C15)
_UNUSABLE = np.uint64(2**64 - 1)
_FEW_CLASSES = 16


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


def rough_sums(batch: ParsedBlock, bounds: Array, roles: Sequence[str]) -> list[int]:
    """For the rows between each two bounds, a sum over the first column of each of these roles.

    Modulo 2**32, it is the same in any order and format. No state holds it.
    """
    firsts = {field.role: batch.parsed[field] for field in [*batch.raw.columns][::-1]}
    sums = np.zeros(len(bounds) - 1, np.uint32)
    for index, parsed in enumerate(filter(None, map(firsts.get, roles))):
        sums += _rough_sums(parsed, bounds) * np.uint32(2 + 2 * index)  # even, so -0 is 0
    return list(sums.tolist())


@np.errstate(all="ignore")
def _rough_sums(parsed: Parsed, bounds: Array) -> Array:
    values = parsed.values
    if isinstance(values, Coded) and len(bounds) == 2:  # counting is quicker than looking up
        if len(values.values) > _FEW_CLASSES:
            rows = np.bincount(values.codes, minlength=len(values.values)).tolist()
        else:
            rows = [np.count_nonzero(values.codes == code) for code in range(len(values.values))]
        return (_digests(values)[None] @ np.array(rows, np.uint64)).astype(np.uint32)
    if isinstance(values, np.ndarray) and not isinstance(parsed, ParsedLists):
        words = np.atleast_2d(values.T)[0].astype(np.float32).view(np.uint32)
    else:
        words = next(_words(parsed)).astype(np.uint32)
    if not isinstance(values, Coded):
        words[parsed.unusable] = 0
    sums, has_rows = np.zeros(len(bounds) - 1, np.uint32), np.diff(bounds) > 0
    sums[has_rows] = np.add.reduceat(words, bounds[:-1][has_rows], dtype=np.uint32)
    return sums


def _digests(classes: Coded) -> Array:
    digests = (blake2b(repr(name).encode(), digest_size=8).digest() for name in classes.values)
    return np.frombuffer(b"".join(digests), "<u8")


def _scramble(hashes: Array) -> None:
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(32)


def _words(parsed: Parsed) -> Iterator[Array]:
    """The values as unsigned integers; of a matrix, a column at a time."""
    values = parsed.values
    if isinstance(values, Coded):
        yield _digests(values)[values.codes]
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
