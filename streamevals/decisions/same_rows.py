"""Refusing to compare rows with themselves, which can only come out as too close to tell."""

from typing import Any

import numpy as np

from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.errors import InputError
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.statistics import Statistic
from streamevals.statistics.moments import Mean

SAME_COLUMN = "A and B are the same column of predictions. Name another model's for B."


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
    pairs = [(a.statistics[name], b.statistics[name]) for name in shared]
    pairs = [pair for pair in pairs if isinstance(pair[0], Statistic)]
    if pairs and all(ours is theirs for ours, theirs in pairs):
        return True
    if not _is_beyond_chance([ours for ours, _ in pairs]):
        return False
    return all(_are_equal(ours.to_state(), theirs.to_state()) for ours, theirs in pairs)


def _is_beyond_chance(statistics: list[Statistic]) -> bool:
    """Different rows may well give the same few counts, but not so many, nor the same fraction."""
    if cells := max((int(np.sum(one.cells)) for one in statistics if one.most_cells), default=0):
        return cells >= FEWEST_ROWS
    sums = [one.mean * one.weight for one in statistics if isinstance(one, Mean)]
    return any(abs(total - np.round(total, 3)) > 1e-7 for total in sums)


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_are_equal(a[name], b[name]) for name in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_are_equal, a, b))
    return bool(np.array_equal(a, b))
