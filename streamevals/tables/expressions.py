"""SQL expressions over one row's columns. A column of text is read as what it spells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.errors import InputError
from streamevals.tables.arrays import (
    Column,
    cast_all,
    from_numpy,
    holds,
    is_text,
    nulls,
    only,
    to_numpy,
)
from streamevals.tables.dates import AmbiguousDateError
from streamevals.tables.lists import parse_items
from streamevals.tables.numbers import parse_numbers, tidy
from streamevals.tables.parsed import Parsed
from streamevals.tables.sql import Use, Wish, parse_sql, sealed
from streamevals.tables.times import parse_times

Kind = Literal["number", "boolean", "time", "text", "tidy text", "typed"]
_SAMPLE = 100
_MOST_READINGS_TRIED = 256


@dataclass(frozen=True)
class Input:
    """A column, and how its text may write numbers and times."""

    column: Column
    decimal_comma: bool = False
    time_format: str | None = None


@dataclass(frozen=True)
class Expression:
    """
    >>> from streamevals.tables.arrays import from_texts
    >>> gap = Expression.parse("abs(a - out.b[0])", "--column", "copy")
    >>> [use.path for use in gap.uses]
    ['a', 'out.b[0]']
    >>> gap.evaluate([Input(from_texts(["9", ""])), Input(from_texts(["10", "1"]))])[0].to_pylist()
    [1, None]
    """

    name: str  # for messages
    sql: str
    uses: Sequence[Use]
    timezone: str | None
    _bound: dict[object, tuple[Kind, ...]] = field(default_factory=dict, compare=False)

    @staticmethod
    def parse(text: str, flag: str, wish: Wish, timezone: str | None = None) -> "Expression":
        name = f'{flag} "{text}"'
        return Expression(name, *parse_sql(text, name, wish), timezone)

    def evaluate(self, inputs: Sequence[Input], size: int = 0) -> tuple[Column, list[Parsed]]:
        """The values; and the input of each use as it was read, with nulls where it is at fault.

        Of the ways to read the text columns, it takes the first under which the SQL makes sense.
        """
        import duckdb

        ways = tuple(map(self._kinds, self.uses, inputs))
        key, errors = (ways, *(one.column.type for one in inputs)), []
        known: dict[tuple[str, Kind], Parsed] = {}
        tried = [self._bound[key]] if key in self._bound else product(*ways)
        for kinds in islice(tried, _MOST_READINGS_TRIED):
            read = []
            for use, one, kind in zip(self.uses, inputs, kinds, strict=True):
                if (use.path, kind) not in known:
                    known[use.path, kind] = self._read(one, kind)
                read.append(known[use.path, kind])
            columns = {f"c{index}": one.values for index, one in enumerate(read)}
            try:
                values = self._run(pa.table(columns or {"none": pa.nulls(size)}))
            except duckdb.Error as error:
                errors.append(str(error).split("\n")[0].partition(": ")[2].rstrip("."))
            else:
                self._bound[key] = kinds
                return values, read
        names = {f"c{index}": use.path for index, use in enumerate(self.uses)}
        why = re.sub(r"\bc\d+\b", lambda alias: names.get(alias[0], alias[0]), errors[0])
        raise InputError(f"{self.name} cannot be worked out: {why}.")

    def _run(self, table: pa.Table) -> Column:
        with sealed(self.timezone).cursor() as cursor:
            rows = cursor.from_arrow(table.__arrow_c_stream__())
            values = rows.project(self.sql).to_arrow_table().column(0).combine_chunks()
        if len(values) != len(table):
            raise InputError(f"{self.name} may use only the columns of one row.")
        return values

    def _kinds(self, use: Use, one: Input) -> tuple[Kind, ...]:
        """How it may be read there, the likeliest first."""
        if not is_text(one.column):
            return ("typed",)
        spelled = self._inferred_kind(one)
        first: Kind = spelled
        if use.wish != "value" and spelled != "time":
            first = "text" if use.wish == "text" or spelled == "text" else "tidy text"
        kinds: list[Kind] = [first, spelled, "text", "number"]
        if spelled == "number":  # such as 20240301, which is no text to compare with a date
            kinds.insert(2, "time")
        return tuple(dict.fromkeys(kinds))

    def _inferred_kind(self, one: Input) -> Kind:
        """What any of its first values spells."""
        sample = tidy(one.column[: 10 * _SAMPLE]).drop_null()[:_SAMPLE]
        if one.time_format:
            return "time"
        if holds(pc.match_substring_regex(sample, "(?i)^(true|false)$")).any():
            return "boolean"
        if not (len(sample) and parse_numbers(sample, one.decimal_comma).unusable.all()):
            return "number"
        try:
            return "text" if parse_times(sample, None, self.timezone).unusable.all() else "time"
        except AmbiguousDateError:  # whose order more rows may show
            return "time"

    def _read(self, one: Input, kind: Kind) -> Parsed:
        column = one.column
        if kind == "typed" and pa.types.is_floating(column.type):
            column = only(column, ~np.isnan(to_numpy(column)))  # SQL puts NaN above all numbers
        elif kind == "tidy text":
            column = tidy(column)
        elif kind == "text":
            column = pc.utf8_trim_whitespace(column)
            column = only(column, to_numpy(pc.binary_length(column)) > 0)
        if kind in ("typed", "text", "tidy text"):
            return Parsed(column, nulls(column))
        if kind == "boolean":
            parsed = parse_items(column)
            parsed.refuse((parsed.values != 0) & (parsed.values != 1), "is not true or false.")
            values = from_numpy(parsed.values == 1)
        elif kind == "number":
            parsed = parse_numbers(column, one.decimal_comma, finite=False)
            values = _as_integers(column, parsed) or from_numpy(parsed.values)
        else:
            try:
                parsed = parse_times(column, one.time_format, self.timezone)
            except AmbiguousDateError as error:
                raise InputError(f"{self.name}: {column[error.row].as_py()!r} {error}") from None
            values = from_numpy(parsed.values.view(np.int64)).view(pa.timestamp("us", "UTC"))
        parsed.values = only(values, ~parsed.unusable)
        return parsed


def _as_integers(text: Column, numbers: Parsed) -> Column | None:
    values = np.where(numbers.unusable, 0, numbers.values)
    if not (values == np.trunc(values)).all():
        return None
    if abs(values).max(initial=0) < 2**53:
        return from_numpy(values.astype(np.int64))
    return cast_all(tidy(text), pa.int64())  # an id, whose last digits a float has lost
