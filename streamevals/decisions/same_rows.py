"""Refusing to compare rows with themselves, which can only come out as too close to tell."""

from collections.abc import Sequence
from hashlib import sha256
from operator import is_
from typing import Any

import numpy as np

from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.errors import InputError
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.statistics import Statistic
from streamevals.statistics.moments import Mean, Moments

SAME_COLUMN = "A and B are the same column of predictions. Name another model's for B."
_BITS_KEPT = 32


def refuse_same_rows(a: Report | Reports, b: Report | Reports, *totals: Report) -> None:
    """`totals` are those of the two."""
    if _overlap(a, b) or _is_copy(*totals):
        raise InputError(
            "A and B hold the same rows, or some of the same. Compare two different states, or "
            "slices or periods of one that do not overlap."
        )


def refuse_same_column(a: Any, b: Any) -> None:
    """Two columns that merely agree are two models that agree, which is worth being told."""
    if a is b or (_memory(a) is not None and _memory(a) == _memory(b)):
        raise InputError(SAME_COLUMN)


def _memory(column: Any) -> object:
    """Where its values lie, since pandas gives a new Series each time that one is asked for."""
    values = getattr(column, "values", column)
    return values.__array_interface__ if isinstance(values, np.ndarray) and values.size else None


def _overlap(a: Report | Reports, b: Report | Reports) -> bool:
    if not (isinstance(a, Reports) and isinstance(b, Reports) and a.selection and b.selection):
        return False
    return a.selection.overlaps(b.selection)


def _is_copy(a: Report, b: Report) -> bool:
    if not a.n or a.n != b.n:
        return False
    shared = [name for name in a.statistics.names() if name in b.statistics]
    shared = [name for name in shared if isinstance(a.statistics[name], Statistic)]
    ours, theirs = ([report.statistics[name] for name in shared] for report in (a, b))
    if shared and all(map(is_, ours, theirs)):
        return True
    digest = digest_of(ours)
    return digest is not None and digest == digest_of(theirs)


def digest_of(totals: Sequence[Statistic], *context: object) -> str | None:
    """The same for the same rows in any order. None where other rows might share it by chance.

    `totals` are of one group. Merged states hold these digests, so a change hides their parts.
    """
    if not _is_beyond_chance(totals):
        return None
    figures = [_rounded(statistic.to_state()) for statistic in totals]
    return sha256(repr([figures, context]).encode()).hexdigest()[:16]


def _is_beyond_chance(statistics: Sequence[Statistic]) -> bool:
    """Different rows may well give the same few counts, but not so many, nor the same fraction."""
    if cells := max((int(np.sum(one.cells)) for one in statistics if one.most_cells), default=0):
        return cells >= FEWEST_ROWS
    sums = [one.mean * one.weight for one in statistics if isinstance(one, Mean | Moments)]
    return any(abs(total - np.round(total, 3)) > 1e-7 for total in sums)


def _rounded(state: Any) -> object:
    """Less what the order of rows changes: the last digits of floats, and a mean's `residue`."""
    if isinstance(state, dict):
        return [_rounded(state[name]) for name in sorted(state) if name != "residue"]
    if isinstance(state, list):
        return list(map(_rounded, state))
    if state is None or isinstance(state, str):
        return state
    if isinstance(state, np.ndarray) and state.dtype.kind in "iu":
        numbers = state.astype(np.int64, copy=False)
    else:
        fractions, exponents = np.frexp(np.asarray(state, float))
        numbers = np.ldexp(np.round(fractions * 2**_BITS_KEPT), exponents - _BITS_KEPT) + 0.0
    return sha256(numbers.tobytes()).hexdigest()
