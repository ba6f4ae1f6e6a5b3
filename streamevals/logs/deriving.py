"""--filter, --column and bands, which act on a block before any of its rows is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.spec import LogSpec, split_bands
from streamevals.tables.arrays import Column, from_numpy, holds, nulls, unwrapped
from streamevals.tables.batch import Field
from streamevals.tables.categories import shown_cell
from streamevals.tables.expressions import Expression, Input
from streamevals.tables.numbers import uses_decimal_comma
from streamevals.tables.sql import Wish

Faults = dict[int, tuple[str, str]]  # by record: a column's name, and what is wrong with its value


@dataclass(frozen=True)
class Derived:
    """An expression, of the log's columns and of those that were defined before it."""

    expression: Expression
    earlier: Mapping[str, "Derived"] = field(compare=False)

    @property
    def paths(self) -> tuple[str, ...]:
        """Of the log's own columns."""
        own = [use.path for use in self.expression.uses]
        each = (self.earlier[path].paths if path in self.earlier else [path] for path in own)
        return tuple(dict.fromkeys(path for paths in each for path in paths))

    def of(self, source: Callable[[str], Input], size: int) -> tuple[Column, Faults]:
        """A value that cannot be read is no fault where the result is the same whatever it is."""
        uses, inputs, unread = self.expression.uses, {}, dict[str, Faults]()
        for path in dict.fromkeys(use.path for use in uses):
            if path in self.earlier:
                column, unread[path] = self.earlier[path].of(source, size)
            inputs[path] = Input(unwrapped(column)) if path in self.earlier else source(path)
        values, read = self.expression.evaluate([inputs[use.path] for use in uses], size)
        faults, is_unknown = Faults(), nulls(values)
        for use, parsed in zip(uses, read, strict=True):
            own = dict(unread.get(use.path, {}))
            for rows, fault in parsed.faults:
                for row in rows.nonzero()[0].tolist():
                    own[row] = use.path, f"{shown_cell(inputs[use.path].column, row)} {fault}"
            faults |= {
                row: why for row, why in own.items() if is_unknown[row] or not use.shows_null
            }
        return values, faults


@lru_cache(maxsize=8)
def derived_of(spec: LogSpec) -> dict[tuple[str, str], Derived]:
    """By "filter", "column" or "by", and by name."""
    columns: dict[str, Derived] = {}

    def derived(text: str, flag: str) -> Derived:
        wish: Wish = "copy" if flag == "--column" else "value"
        return Derived(Expression.parse(text, flag, wish, spec.timezone), dict(columns))

    for name, _, text in (definition.partition("=") for definition in spec.column or ()):
        columns[name.strip()] = derived(text.strip(), "--column")
    found = {("column", name): each for name, each in columns.items()}
    for name, edges in map(split_bands, spec.bands or ()):
        found["by", name] = derived(_bands(name, edges), "--by")
    return found | (
        {("filter", spec.filter): derived(spec.filter, "--filter")} if spec.filter else {}
    )


def _bands(name: str, numbers: list[float]) -> str:
    value = '"' + name.replace('"', '""') + '"'
    edges = [f"{number:.15g}" for number in numbers]
    names = [f"'(-inf, {edges[0]})'", *(f"'[{a}, {b})'" for a, b in pairwise([*edges, "inf"]))]
    tests = [*(f"< {edge}" for edge in edges), f">= {edges[-1]}"]
    cases = " ".join(f"WHEN {value} {t} THEN {n}" for t, n in zip(tests, names, strict=True))
    return f"CAST(CASE {cases} END AS ENUM({', '.join(names)}))"


def derivation(spec: LogSpec, role: str, name: str) -> Derived | None:
    known = derived_of(spec)
    return known.get((role, name)) or known.get(("column", name))


def derive(
    block: RawBlock, fields: Sequence[Field], spec: LogSpec, raw: Callable[[RawBlock, str], Column]
) -> tuple[RawBlock, dict[Field, Column]]:
    """The records that pass the filter, and their derived fields. `raw` reads a path."""
    made: dict[Field, Column] = {}
    for each in sorted(fields, key=lambda each: each.role != "filter"):
        if not (derived := derivation(spec, each.role, each.name)):
            continue
        values, faults = derived.of(partial(_input, block, raw, spec), block.size)
        if each.role != "filter":
            made[each], is_kept = values, np.ones(block.size, bool)
        elif pa.types.is_boolean(values.type):
            is_kept = holds(values)
        else:
            raise InputError(f"{derived.expression.name} is not a condition, such as amount > 0.")
        is_kept[list(faults)] = False
        if not is_kept.all():
            block, mask = _only(block, is_kept, faults), from_numpy(is_kept)
            made = {other: column.filter(mask) for other, column in made.items()}
    return block, made


def _input(
    block: RawBlock, raw: Callable[[RawBlock, str], Column], spec: LogSpec, path: str
) -> Input:
    column = unwrapped(raw(block, path))
    top = block.top and block.top().get(path)
    has_comma = bool(block.top) and uses_decimal_comma([top, column] if top else [column])
    return Input(column, has_comma, spec.time_format if path == spec.time else None)


def _only(block: RawBlock, is_kept: Array, faults: Faults) -> RawBlock:
    """The others are filtered out, or damaged if they have a fault."""
    mask = from_numpy(is_kept)

    def place(record: int, column: str) -> str:
        return f'{block.place(record)}, column "{column}"'

    def as_slices(path: str, column: Column) -> Column:
        slices = block.as_slices(path, block.columns[path])
        return column if slices is block.columns[path] else slices.filter(mask)

    size = int(np.count_nonzero(is_kept))
    damaged = [(partial(place, row, name), fault) for row, (name, fault) in sorted(faults.items())]
    return replace(
        block,
        size=size,
        columns={path: column.filter(mask) for path, column in block.columns.items()},
        place=lambda record: block.place(int(is_kept.nonzero()[0][record])),
        records_above=lambda lines: is_kept.nonzero()[0].searchsorted(block.records_above(lines)),
        damaged=[*block.damaged, *damaged],
        as_slices=as_slices,
        filtered=block.filtered + block.size - size - len(damaged),
    )
