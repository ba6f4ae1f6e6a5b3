"""Scores as integers in the same order, and the cells that those integers fall in.

A key is the float's bits, with [0.5, 1] mirrored so that keys are as fine near 1 as near 0.

A cell has a centre and a level. At level 0 it is that one key. At a higher level it is all that
lies between two neighbouring multiples of 2 << level, so two cells are apart or one is inside the
other. The multiples themselves stay at level 0: they are the round scores, such as 0, 1 or 0.5,
where forests and saturated models pile their rows.
"""

import numpy as np

from streamevals.columns import Array
from streamevals.statistics.reductions import extremes


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


_NEAREST_ONE = 2.0**-67  # stands for 1 - 1.0, and puts the key of 1 on a very coarse grid line
_LARGEST = 1e280  # beyond it, keys would not fit 64 bits
_HALF, _ONE = _bits(0.5), _bits(1.0)
_KEY_OF_ONE = 2 * _HALF - _bits(_NEAREST_ONE)
TOP_KEY = _KEY_OF_ONE + _bits(_LARGEST) - _ONE
MAX_LEVEL = 61


def keys_of(scores: Array) -> Array:
    """Integers that sort as the float64 scores do."""
    signed = scores.view(np.int64)
    if not len(scores):
        return signed
    least, greatest = extremes(signed)
    negative = least < 0
    if not negative and greatest <= _HALF:
        return signed.copy()
    size = np.abs(scores) if negative else scores
    # Three pieces, each flat outside its own range: up to 0.5, up to 1, and beyond.
    keys: Array = size.clip(0, 0.5).view(np.int64)
    mirrored = 1 - size
    keys -= mirrored.clip(_NEAREST_ONE, 0.5, out=mirrored).view(np.int64)
    keys += _HALF
    if greatest > _ONE or (negative and size.max() > 1):
        keys += size.clip(1, _LARGEST, out=mirrored).view(np.int64) - _ONE
    if negative:
        sign = signed >> 63
        keys ^= sign
        keys -= sign
    return keys


def widen(centres: Array, level: int | Array) -> tuple[Array, Array]:
    """The centres and levels of the cells at `level` that hold these keys, or these finer cells."""
    unit = np.left_shift(1, level, dtype=np.int64)
    low_bits = 2 * unit - 1
    is_inside = (centres & low_bits) != 0
    widened = centres & ~low_bits
    widened |= unit * is_inside
    return widened, is_inside * np.asarray(level, np.uint8)


def parting_bits(centres: Array) -> Array:
    """For neighbours in order: they widen into one cell at a level if this is under 2 << level."""
    bits: Array = centres[:-1] - 1  # so that a key on a grid line parts from both its neighbours
    bits ^= centres[1:]
    return bits.view(np.uint64)


def key_range(centres: Array, levels: Array | None) -> tuple[Array, Array]:
    """The least and the greatest key that each cell can hold."""
    if levels is None:
        return centres, centres
    reach = np.left_shift(1, levels, dtype=np.int64) - 1
    return centres - reach, centres + reach


def score_range(low: Array, high: Array) -> tuple[Array, Array]:
    """The least and the greatest score whose keys lie in each range."""
    return least_score(low), 0.0 - least_score(-high)


@np.errstate(all="ignore")
def least_score(keys: Array) -> Array:
    """The least score whose key is at least this one."""
    size = np.abs(keys).clip(max=TOP_KEY)
    below_half = np.minimum(size, _HALF).view(np.float64)
    from_one = (2 * _HALF - size.clip(_HALF, _KEY_OF_ONE)).view(np.float64)
    above_one = (np.maximum(size, _KEY_OF_ONE) - _KEY_OF_ONE + _ONE).view(np.float64)
    scores = np.where(size < _HALF, below_half, (1 - from_one) * above_one) * np.sign(keys)
    # Most keys in the mirrored range belong to no float, and may have rounded down.
    scores = np.where(keys_of(scores) < keys, np.nextafter(scores, np.inf), scores)
    return np.where(keys <= -TOP_KEY, -np.finfo(np.float64).max, scores)
