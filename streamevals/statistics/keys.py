"""Scores as integers in the same order, and the bins that those integers fall in.

A key is the float's bits, with [0.5, 1] mirrored so that keys are as fine near 1 as near 0.
A bin drops a key's low bits but remembers, in its own lowest bit, whether any was set
("round to odd"). An even bin therefore holds one exact score, such as 0, 1 or 0.5, where
forests and saturated models pile their rows; an odd bin holds the scores between two of those.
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
MAX_SHIFT = 62


def keys_of(scores: Array) -> Array:
    """Integers that sort as the float64 scores do."""
    signed = scores.view(np.int64)
    least, greatest = extremes(signed)
    negative = least < 0
    size = np.abs(scores) if negative else scores
    # Three pieces, each flat outside its own range: up to 0.5, up to 1, and beyond.
    keys: Array = np.minimum(size, 0.5).view(np.int64)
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


def coarsen(keys: Array, shift: int) -> Array:
    """The bins of keys, or of finer bins: coarsening in steps or at once gives the same."""
    if not shift:
        return keys
    dropped = (1 << shift) - 1
    bins: Array = keys & dropped
    bins += dropped
    bins |= keys
    bins >>= shift
    return bins


def holds_one_score(bins: Array, shift: int) -> Array:
    exact: Array = (bins & 1) == 0 if shift else np.ones(len(bins), bool)
    if len(bins) and max(abs(int(bins[0])), abs(int(bins[-1]))) >= TOP_KEY >> shift:
        exact &= np.abs(bins) < TOP_KEY >> shift
    return exact


def edges(bins: Array, shift: int) -> tuple[Array, Array]:
    """The least and the greatest score that each bin can hold."""
    reach = (bins & 1) * ((1 << shift) - 1)
    centre = bins << shift
    return _least_score(centre - reach), 0.0 - _least_score(-(centre + reach))


def _least_score(keys: Array) -> Array:
    """The least score whose key is at least this one."""
    size = np.abs(keys).clip(max=TOP_KEY)
    below_half = np.minimum(size, _HALF).view(np.float64)
    from_one = (2 * _HALF - size.clip(_HALF, _KEY_OF_ONE)).view(np.float64)
    above_one = (np.maximum(size, _KEY_OF_ONE) - _KEY_OF_ONE + _ONE).view(np.float64)
    scores = np.where(size < _HALF, below_half, (1 - from_one) * above_one) * np.sign(keys)
    if len(keys):
        # Most keys in the mirrored range belong to no float, and may have rounded down.
        scores = np.where(keys_of(scores) < keys, np.nextafter(scores, np.inf), scores)
    return np.where(keys <= -TOP_KEY, -np.finfo(np.float64).max, scores)
