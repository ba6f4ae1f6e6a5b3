"""Slice values and ids, which are text in every interface."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column, as_column
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.categories import as_coded, as_text
from streamevals.inputs.numbers import has_lost_digits
from streamevals.statistics.reductions import extremes

Slice = tuple[str | None, ...]
MAX_GROUPS = 2_000_000


def too_many_groups(values: Mapping[str, int], panes: int) -> str:
    """The message, from the number of values in each slice column."""
    most, name = max(((count, name) for name, count in values.items()), default=(0, ""))
    cause = (
        f"{name!r} has {most:,} values so far: is it an id? Slice by a column with fewer."
        if most >= panes
        else f"There are {panes:,} panes. Use a wider every (--every), or set keep (--keep)."
    )
    return f"This would make more than {MAX_GROUPS:,} groups. {cause}"


def as_slice_columns(names: Sequence[str], by: Any, rows: int) -> list[Coded]:
    """`by` is a mapping or a data frame; it may hold more columns than are named."""
    if not names and isinstance(by, dict) and by:
        raise InputError(f"No slices were asked for. Wrap it in Grouped(..., by={list(by)}).")
    if not names and isinstance(by, list | np.ndarray):
        raise InputError("No slices were asked for. Name them in Grouped(..., by=[...]).")
    columns = []
    for name in names:
        try:
            values = by[name]
        except Exception as error:  # each kind of frame has an error of its own
            raise InputError(f"by has no {name!r}. Pass by={{{name!r}: values}}.") from error
        argument = f"by[{name!r}]"
        column = as_column(values, argument, rows)
        # A column of ids shows in its first rows, long before all are coded.
        for part in [column[: MAX_GROUPS * 6 // 5], column] if rows > 2 * MAX_GROUPS else [column]:
            values, codes = _values_in_use(part, argument)
            if len(values) > MAX_GROUPS:
                raise InputError(too_many_groups({name: len(values)}, panes=1))
        if isinstance(values, np.ndarray):
            texts: list[str | None] = list(map(str, values.tolist()))
        elif set(map(type, values)) == {str}:
            texts = list(values)
        else:
            texts = [str(v) if type(v) in (str, int) else as_text(v, argument) for v in values]
        columns.append(Coded(texts, codes))
    return columns


def _values_in_use(column: Column, argument: str) -> tuple[Sequence[Any] | Array, Array]:
    """With each row's code. Whole numbers stay an array, since they are often very many."""
    if isinstance(column, Coded) or column.dtype.kind != "i" or not len(column):
        coded = without_unused(as_coded(column, argument))
        return coded.values, coded.codes
    low, high = extremes(column)
    if high - low >= 2**62:
        return np.unique(column, return_inverse=True)
    offsets = np.subtract(column, low, dtype=np.int64) if low else column
    used, codes = _renumbered(offsets, high - low + 1)
    return used + low, codes


def fast_slice(names: Sequence[str], by: Any) -> Slice | None:
    """One row's slice, or None unless that is plainly what `by` holds."""
    if not names or type(by) is not dict:
        return () if not names and by is None else None
    values = []
    for name in names:
        value = by.get(name, by)
        if type(value) is not str:
            if not (value is None or isinstance(value, int | str | np.integer)):
                return None
            value = as_text(value, name)
        values.append(value)
    return tuple(values)


def is_slice(values: Sequence[Any], names: Sequence[str]) -> bool:
    return len(values) == len(names) and all(v is None or type(v) is str for v in values)


def as_ids(column: Column) -> list[str]:
    is_float = not isinstance(column, Coded) and column.dtype.kind == "f"
    values = list(np.asarray(column)) if is_float else column.tolist()  # a float32 stays one
    kinds = set(map(type, values))
    if kinds <= {str, int}:
        return values if kinds == {str} else list(map(str, values))
    ids = []
    for row, value in enumerate(values):
        text = as_text(value, "ids")
        if text is None:
            raise BadRow("ids", row, "the id is missing. Leave out rows that have none.")
        if isinstance(value, float | np.floating) and has_lost_digits(value):
            raise BadRow("ids", row, f"{value} has lost digits as a float. Pass ids as text.")
        is_whole_decimal = isinstance(value, Decimal) and value == value.to_integral_value()
        ids.append(str(int(value)) if is_whole_decimal else text)
    return ids


def without_unused(column: Coded) -> Coded:
    used, codes = _renumbered(column.codes, len(column.values))
    if len(used) == len(column.values):
        return column
    return Coded([column.values[code] for code in used.tolist()], codes, column.spelled)


def combinations(columns: Sequence[Coded], rows: int) -> tuple[list[Array], Array]:
    """Each column's code in each combination that occurs, in order; and each row's combination.

    The columns must have no unused value.
    """
    if not columns:
        return [], np.zeros(rows, np.uint8)
    ids, codes = columns[0].codes, [np.arange(len(columns[0].values))]
    for column in columns[1:]:
        size = len(column.values)
        pairs = np.multiply(ids, size, dtype=np.int64) + column.codes
        used, ids = _renumbered(pairs, len(codes[0]) * size)
        heads, tails = np.divmod(used, max(size, 1))
        codes = [*(earlier.take(heads) for earlier in codes), tails]
    return codes, ids


def zipped(columns: Sequence[Coded], rows: int) -> Coded:
    """The column of each row's tuple of values. The columns must have no unused value."""
    codes, ids = combinations(columns, rows)
    values = [Coded(c.values, own).tolist() for c, own in zip(columns, codes, strict=True)]
    return Coded(list(zip(*values, strict=True)) if columns else [()], ids)


def _renumbered(codes: Array, possible: int) -> tuple[Array, Array]:
    """The codes in use, and each row's index among them."""
    if possible > 4 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)
    is_used, step = np.zeros(possible, bool), max(4 * possible, 2**16)
    for start in range(0, len(codes), step):
        is_used[codes[start : start + step]] = True
        if is_used.all():  # which the first rows of a long column usually show
            break
    used = is_used.nonzero()[0]
    return used, codes if len(used) == possible else (is_used.cumsum() - 1).take(codes)
