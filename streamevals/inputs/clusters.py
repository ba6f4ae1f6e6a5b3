"""The bucket that each cluster of rows falls in. States hold these, so the hash is fixed.

An id's text is read as a decimal number, whatever its characters are. So 7 and "7" are alike, and
whole numbers need not be spelled out.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.arrays import as_column
from streamevals.inputs.categories import as_coded, as_text
from streamevals.inputs.slices import without_unused

_BUCKETS_OF_IDS = 64
NO_ID_BUCKET = _BUCKETS_OF_IDS  # one more, of the rows that have no id
BUCKETS = _BUCKETS_OF_IDS + 1
NO_ID = np.uint64(0x9E3779B97F4A7C15)  # stands for none, among the numbers of ids
_POWERS = np.array([10**power for power in range(20)], np.uint64)
_ZERO, _MINUS = ord("0"), ord("-")


def as_buckets(cluster: Any, rows: int) -> Array:
    """Each row's bucket. The rows that have no id have one of their own."""
    if cluster is None:
        raise InputError(
            "Clustered needs each row's cluster, such as its user. Pass cluster=, or for a single "
            'row that has none, cluster="".'
        )
    column = as_column(cluster, "cluster", rows)
    if not isinstance(column, Coded) and column.dtype.kind in "iu":
        return _buckets(numbers_of_integers(column))
    coded = as_coded(column, "cluster")
    return buckets_of_texts([as_text(value, "cluster") for value in coded.values])[coded.codes]


def as_stand_ins(cluster: Any, rows: int) -> Coded:
    """Ids that fall in the same buckets as these, one for each bucket. They are cheap to keep."""
    return without_unused(Coded(_stand_ins(), as_buckets(cluster, rows)))


@cache
def _stand_ins() -> list[str]:
    ids = np.arange(64 * _BUCKETS_OF_IDS, dtype=np.uint64)
    return [*map(str, np.unique(_buckets(ids), return_index=True)[1].tolist()), ""]


def buckets_of_texts(texts: Sequence[str | None]) -> Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)])
    return _buckets(numbers_of_texts(np.frombuffer(b"".join(encoded), np.uint8), offsets))


def numbers_of_integers(ids: Array) -> Array:
    """What `numbers_of_texts` gives for their digits."""
    if ids.min(initial=0) >= 0:
        return ids.astype(np.uint64)
    sizes = abs(ids.astype(np.int64)).view(np.uint64)
    sign = _POWERS.take(_POWERS.searchsorted(sizes, "right")) * np.uint64(_ZERO - _MINUS)
    return np.where(ids < 0, sizes - sign, sizes)


def numbers_of_texts(characters: Array, offsets: Array) -> Array:
    """Modulo 2**64. The texts lie end to end in `characters`, and the first offset is 0."""
    lengths = np.diff(offsets)
    longest = int(lengths.max(initial=0))
    # Higher powers of ten would come to 0, and hide the start of a long id.
    further = _scrambled(np.arange(len(_POWERS), longest, dtype=np.uint64))
    worth = np.append(_POWERS, further)
    numbers = np.zeros(len(lengths), np.uint64)
    for length in (np.flatnonzero(np.bincount(lengths)[1:]) + 1).tolist():
        rows, own = np.flatnonzero(lengths == length), worth[:length][::-1]
        # As items of so many bytes, which are gathered several times as fast as rows of a matrix.
        texts = sliding_window_view(characters, length).view(f"V{length}")[:, 0]
        table = texts[offsets.take(rows)].view(np.uint8).reshape(-1, length)
        numbers[rows] = np.einsum("ij,j->i", table, own) - (own * np.uint64(_ZERO)).sum()
    numbers[lengths == 0] = NO_ID
    return numbers


def _buckets(numbers: Array) -> Array:
    buckets: Array = _scrambled(numbers).astype(np.uint8) % _BUCKETS_OF_IDS
    buckets[numbers == NO_ID] = NO_ID_BUCKET
    return buckets


def _scrambled(numbers: Array) -> Array:
    """The last step of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    scrambled: Array = numbers ^ (numbers >> np.uint64(31))
    return scrambled
