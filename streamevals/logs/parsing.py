"""From a block of raw columns to parsed ones. This needs no other block, so threads share it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from streamevals.errors import InputError, suggest
from streamevals.logs.deriving import derive
from streamevals.logs.explode import Exploded, explode
from streamevals.logs.files import Log
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.ranges import check_ranges
from streamevals.logs.spec import LogSpec
from streamevals.tables.arrays import Column, from_texts, is_text, take, unwrapped
from streamevals.tables.batch import Field, Rules, parse_columns
from streamevals.tables.categories import respelled, shown_cell
from streamevals.tables.dates import AmbiguousDateError
from streamevals.tables.numbers import uses_decimal_comma
from streamevals.tables.parsed import Parsed
from streamevals.tables.printed import as_json
from streamevals.tables.spelling import first_step, slice_value


@dataclass(frozen=True)
class ParsedBlock:
    """A block's rows, on their way from raw to parsed."""

    block: RawBlock
    raw: Exploded
    hints: dict[str, str | None]  # as in `Account.columns`
    parsed: dict[Field, Parsed]

    def describe(self, field: Field, row: int, fault: str) -> str:
        record = row if self.raw.records is None else int(self.raw.records[row])
        alike = [each for each in self.raw.columns if each.role == field.role]
        fields = [field] if field in alike else alike  # the matrix of --probs, as a whole
        names = ", ".join(f'"{each.name}"' for each in fields)
        values = ", ".join(shown_cell(self.raw.columns[each], row) for each in fields)
        place = f"{self.block.place(record)}, column{'s' * (len(fields) > 1)}"
        return f"{place} {names}: {values} {fault}"


def rules_of(spec: LogSpec) -> Rules:
    named = [label for label in (spec.positive, spec.negative) if label is not None]
    is_binary = spec.kind == "binary"
    return Rules(
        spec.prediction_type,
        is_vector=len(spec.probs) == 1,
        classes=spec.classes or named,
        is_open=len(named) == 1 if is_binary else not spec.classes,
        positive=next(iter(named), 1) if is_binary else None,
        time_format=spec.time_format,
        timezone=spec.timezone,
        ids_as_written=spec.format_1_spelling,
        is_multilabel=spec.kind == "multilabel",
    )


def gather(log: Log, block: RawBlock, fields: Sequence[Field], spec: LogSpec) -> ParsedBlock:
    """Each field's raw values, one a row. A field that the block lacks is all missing."""
    hints = {}

    def raw(block: RawBlock, field: Field) -> Column:
        column = _column(block, field, spec)
        if column is None and (key := first_step(field.name, list(log.partitions))):
            value = log.partitions[key[0]]
            value = value and (slice_value(value) if field.role == "by" else value)
            column = take(from_texts([value or None]), np.zeros(block.size, np.int8))
        hint = None if column is not None else column_hint(field, [*block.names(), *log.partitions])
        if hint and block.has_header and field.role != "by" and not spec.skip_invalid:
            raise InputError(f'{log.name} has no column "{field.name}". {hint}')
        if block.size:
            hints[field.name] = hint
        return pa.nulls(block.size, pa.string()) if column is None else column

    block, made = derive(block, fields, spec, lambda block, path: raw(block, Field("input", path)))
    columns = {
        field: made[field] if field in made else raw(block, field)
        for field in fields
        if field.role != "filter"
    }
    rows = Exploded(columns) if spec.has_lists else explode(columns, len(spec.probs) == 1)
    return ParsedBlock(block, rows, hints, {})


def _column(block: RawBlock, field: Field, spec: LogSpec) -> Column | None:
    sources = [block.columns.get(path) for path in field.paths]
    if field.build:
        return field.build(*(None if column is None else unwrapped(column) for column in sources))
    if sources[0] is None:
        return None
    if field.role != "by":  # a tuple may well be one class, or one id
        is_score = rules_of(spec).holds(field.role) in ("number", "vector", "list")
        return as_json(unwrapped(sources[0]), tuples=is_score)
    # Slices may stay coded as Parquet has them, which saves hashing each row.
    if spec.format_1_spelling:
        return _format_1_slices(unwrapped(sources[0]))
    return block.as_slices(field.name, sources[0])


def _format_1_slices(column: Column) -> Column:
    """As a state that was begun in format 1 has them: 7.0 is not 7, and text is tidied."""
    if is_text(column):
        return respelled(column, slice_value)
    if pa.types.is_timestamp(column.type):
        return respelled(column.cast("string"), lambda t: re.sub(r"( 00:00:00)?(\.0+)?$", "", t))
    if column.type in (pa.float32(), pa.float64()):
        kind = np.float32 if column.type == pa.float32() else float
        return respelled(column, lambda number: str(kind(number)) if number == number else None)
    if pa.types.is_list(column.type) and not column.offset:  # a slice for each of a record's rows
        items = unwrapped(_format_1_slices(unwrapped(column.values)))
        return pa.ListArray.from_arrays(column.offsets, items, mask=column.is_null())
    return column


def parse(batch: ParsedBlock, spec: LogSpec) -> ParsedBlock:
    """Fill in `batch.parsed`, and mark the rows for which `update` would refuse the batch."""
    rules, columns = rules_of(spec), batch.raw.columns
    if batch.block.top:
        fields = [field for field in columns if rules.holds(field.role) == "number"]
        top = [column for field in fields if (column := batch.block.top().get(field.name))]
        rules = replace(rules, decimal_comma=uses_decimal_comma([*top, *map(columns.get, fields)]))
    try:
        batch.parsed.update(parse_columns(columns, rules))
    except AmbiguousDateError as error:
        field = next(field for field in columns if field.role in ("time", "label_time"))
        raise InputError(batch.describe(field, error.row, str(error))) from None
    check_ranges({field.role: parsed for field, parsed in batch.parsed.items()}, spec)
    if batch.raw.uneven is not None and batch.raw.uneven.any():
        field = min(columns, key=lambda field: field.role != "prediction")
        fault = (
            "starts a list whose length is not that of the record's other values.\n"
            f"To take one item of the list, name it, as in {field.name}[1]."
        )
        batch.parsed[field].faults.insert(0, (batch.raw.uneven, fault))
    return batch


def column_hint(field: Field, names: list[str]) -> str:
    if any("\ufffd" in name for name in names):
        return "Its header is not UTF-8. Name its encoding with --encoding."
    if step := first_step(field.paths[0], names):
        return f"To see what {step[0]!r} holds, run streamevals inspect."
    return suggest(field.name, names)
