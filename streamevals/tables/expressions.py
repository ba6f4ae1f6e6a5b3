"""SQL expressions over one row's columns. A column of text is read as what it spells."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.errors import InputError
from streamevals.tables.arrays import (
    Column,
    cast_all,
    from_numpy,
    from_texts,
    holds,
    is_text,
    nulls,
    only,
    plain,
    to_numpy,
)
from streamevals.tables.database import connect, literal
from streamevals.tables.dates import AmbiguousDateError
from streamevals.tables.numbers import parse_numbers, tidy
from streamevals.tables.parsed import Parsed
from streamevals.tables.times import parse_times

Kind = Literal["number", "boolean", "time", "text", "typed"]
Node = dict[str, Any]

_BEYOND_A_ROW = ("SUBQUERY", "WINDOW", "STAR", "LAMBDA", "PARAMETER")
_UNREPEATABLE = ("random", "uuid", "gen_random", "now", "today", "current_", "get_current")
_EQUALITIES = re.compile("COMPARE_(NOT_?)?(EQUAL|IN|DISTINCT_FROM)")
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
    >>> gap = Expression.parse("abs(a - out.b[0])", "--column")
    >>> gap.paths
    ('a', 'out.b[0]')
    >>> gap.evaluate([Input(from_texts(["9", ""])), Input(from_texts(["10", "1"]))])[0].to_pylist()
    [1.0, None]
    """

    name: str  # for messages
    sql: str  # of the columns c0, c1 and so on
    paths: tuple[str, ...]
    texts: frozenset[int]  # those that it equates with quoted text, where 007 is not 7
    timezone: str | None
    _bound: dict[object, tuple[Kind, ...]] = field(default_factory=dict, compare=False)

    @staticmethod
    def parse(text: str, flag: str, timezone: str | None = None) -> "Expression":
        name, paths, texts = f'{flag} "{text}"', dict[str, int](), set[int]()
        tree = _tree_of(text)
        if tree["error"]:
            raise InputError(f"{name} is not SQL: {tree['error_message']}.")
        if _shape(tree) != _shape(_tree_of("1")):
            raise InputError(f"{name} is more than one expression.")
        for each in _nodes(tree):
            if each["class"] in _BEYOND_A_ROW:
                raise InputError(f"{name} may use only the columns of one row.")
            if each.get("function_name", "").startswith(_UNREPEATABLE):
                raise InputError(f"{name} would give another answer each time. Write the value.")
            sides = each.get("children") or [each.get("left"), each.get("right")]
            if _EQUALITIES.fullmatch(each["type"]) and any(_constant(s, "STRING") for s in sides):
                texts |= {paths.setdefault(p, len(paths)) for p in map(_path, sides) if p}
            if path := _path(each):
                names = [f"c{paths.setdefault(path, len(paths))}"]
                each.clear()
                each |= {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": names}
        sql = _scalar(f"json_deserialize_sql({literal(json.dumps(tree))})").removeprefix("SELECT ")
        return Expression(name, sql, tuple(paths), frozenset(texts), timezone)

    def evaluate(self, inputs: Sequence[Input], size: int = 0) -> tuple[Column, list[Parsed]]:
        """The values; and each input as it was read, with nulls in the values where it is at fault.

        Of the ways to read the text columns, it takes the first under which the SQL makes sense.
        """
        import duckdb

        ways = tuple(self._kinds(index, one) for index, one in enumerate(inputs))
        key, errors = (ways, *(one.column.type for one in inputs)), []
        tried = [self._bound[key]] if key in self._bound else product(*ways)
        for kinds in islice(tried, _MOST_READINGS_TRIED):
            read = [self._read(one, kind) for one, kind in zip(inputs, kinds, strict=True)]
            columns = {f"c{index}": one.values for index, one in enumerate(read)}
            try:
                values = self._run(pa.table(columns or {"none": pa.nulls(size)}))
            except duckdb.Error as error:
                errors.append(str(error).split("\n")[0].partition(": ")[2].rstrip("."))
            else:
                self._bound[key] = kinds
                return values, read
        raise InputError(f"{self.name} cannot be worked out: {errors[0]}.")

    def _run(self, table: pa.Table) -> Column:
        with _sealed(self.timezone).cursor() as cursor:
            rows = cursor.from_arrow(table.__arrow_c_stream__())
            values = rows.project(self.sql).to_arrow_table().column(0).combine_chunks()
        if len(values) != len(table):
            raise InputError(f"{self.name} may use only the columns of one row.")
        return values

    def _kinds(self, index: int, one: Input) -> tuple[Kind, ...]:
        """How it may be read, the likeliest first."""
        if not is_text(one.column):
            return ("typed",)
        sample = Input(tidy(one.column[: 10 * _SAMPLE]).drop_null()[:_SAMPLE], one.decimal_comma)

        def spells(kind: Kind) -> bool:
            try:
                return not self._read(sample, kind).unusable.all()
            except InputError:  # dates whose order the sample does not show
                return True

        if one.time_format:
            return "time", "text"
        if spells("number") or not len(sample.column):
            return ("text", "number") if index in self.texts else ("number", "text", "time")
        if spells("boolean"):
            return "boolean", "text"
        return ("time", "text") if spells("time") else ("text", "number")

    def _read(self, one: Input, kind: Kind) -> Parsed:
        column = one.column
        if kind == "typed":
            if pa.types.is_floating(column.type):  # SQL takes NaN to be above every number
                column = only(column, ~np.isnan(to_numpy(column)))
            return Parsed(column, nulls(column))
        if kind == "text":
            text = pc.utf8_trim_whitespace(column)
            text = only(text, to_numpy(pc.binary_length(text)) > 0)
            return Parsed(text, nulls(text))
        if kind == "boolean":
            words = pc.ascii_lower(tidy(column))
            parsed = Parsed(holds(pc.equal(words, from_texts(["true"])[0])), nulls(words))
            is_false = holds(pc.equal(words, from_texts(["false"])[0]))
            parsed.refuse(~(parsed.values | is_false), "is not true or false.")
            values = from_numpy(parsed.values)
        elif kind == "number":
            parsed = parse_numbers(column, one.decimal_comma, finite=False)
            is_long = np.fmax.reduce(abs(parsed.values), initial=0) >= 2**53  # as an id may be
            exact = cast_all(tidy(column), pa.int64()) if is_long else None
            values = from_numpy(parsed.values) if exact is None else exact
        else:
            try:
                parsed = parse_times(column, one.time_format, self.timezone)
            except AmbiguousDateError as error:
                raise InputError(f"{self.name}: {column[error.row].as_py()!r} {error}") from None
            values = from_numpy(parsed.values.view(np.int64)).view(pa.timestamp("us", "UTC"))
        parsed.values = plain(only(values, ~parsed.unusable))
        return parsed


def _tree_of(expression: str) -> Node:
    statement = literal(f"SELECT ({expression}\n)")  # the line's end closes any comment
    tree: Node = json.loads(_scalar(f"json_serialize_sql({statement})"))
    return tree


def _shape(tree: Node) -> str:
    """All of a statement but its one expression."""
    (first, *others) = tree["statements"]
    node = first["node"] | {"select_list": len(first["node"].get("select_list", ()))}
    return json.dumps([node, others])


def _nodes(tree: Any) -> Iterator[Node]:
    """Each before its parts, which are those that it has once the caller is done with it."""
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for part in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(part)


def _constant(node: Node | None, kind: str) -> str | None:
    spelled = (node or {}).get("literal", {})
    return spelled["text"] if spelled.get("kind") == kind else None


def _path(node: Node | None) -> str | None:
    """As every flag spells one, so that lists count from 0 here too."""
    if node and node["class"] == "COLUMN_REF":
        return ".".join(node["column_names"])
    if not node or node["type"] not in ("ARRAY_EXTRACT", "STRUCT_EXTRACT"):
        return None
    outer, key = node["children"]
    if (path := _path(outer)) and (index := _constant(key, "INTEGER")):
        return f"{path}[{index}]"
    return f"{path}.{name}" if path and (name := _constant(key, "STRING")) else None


def _scalar(sql: str) -> str:
    with _sealed(None).cursor() as cursor:
        return str(cursor.execute(f"SELECT {sql}").fetchone()[0])


@cache
def _sealed(timezone: str | None) -> Any:
    """It can reach no file and no network."""
    connection = connect(threads=1)
    connection.execute(f"SET GLOBAL TimeZone = {literal(timezone or 'UTC')}")
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    return connection
