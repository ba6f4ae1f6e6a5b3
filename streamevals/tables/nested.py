"""Following paths such as `out.probs[1]` into structs, lists, maps and JSON held in text."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array
from streamevals.tables.arrays import (
    Column,
    from_numpy,
    from_texts,
    is_text,
    nulls,
    take,
    to_numpy,
    unwrapped,
)
from streamevals.tables.database import compute, literal
from streamevals.tables.printed import as_json
from streamevals.tables.spelling import first_step

Steps = dict[str, tuple[str, str]]  # for each path, a name and the rest of the path
_SAMPLE = 8
INDEX = re.compile(r"\[(\d{1,9}|\*)\]\.?")


def first_steps(paths: Iterable[str], names: Sequence[str]) -> Steps:
    return {path: step for path in paths if (step := first_step(path, names))}


def descend(columns: Mapping[str, Column], steps: Steps) -> dict[str, Column]:
    """The values at each path, from the columns that the paths start with."""
    found: dict[str, Column] = {}
    for name, column in columns.items():
        rests = {path: rest for path, (head, rest) in steps.items() if head == name}
        inner = follow(column, set(rests.values()))
        found |= {path: inner[rest] for path, rest in rests.items() if rest in inner}
    return found


def follow(column: Column, paths: Collection[str]) -> dict[str, Column]:
    """The values at each path that exists. `[*]`, or a name asked of a list, gives lists."""
    column = unwrapped(column)
    found: dict[str, Column] = {"": column} if "" in paths else {}
    deeper = [path for path in paths if path]
    if not deeper:
        return found
    column = as_json(column)
    if is_spark_vector(column) and any(map(INDEX.match, deeper)):
        column = _dense(column)
    if is_list(column):
        return found | _follow_lists(as_lists(column), deeper)
    steps = member_steps(column, deeper)
    return found | descend(members(column, [name for name, _ in steps.values()])[0], steps)


def _follow_lists(lists: Column, paths: list[str]) -> dict[str, Column]:
    found: dict[str, Column] = {}
    counts, items = lengths(lists), lists.flatten()
    for path in paths:
        index = INDEX.match(path)
        rest = path[index.end() :] if index else path
        if index and index[1] != "*":
            picked = take(items, offsets(counts)[:-1] + int(index[1]), counts > int(index[1]))
            if inner := follow(picked, [rest]):
                found[path] = inner[rest]
            continue
        for value in follow(items, [rest]).values():
            ends = offsets(counts)
            if "[*]" in rest:  # lists within lists make one list a record
                ends, value = offsets(lengths(value))[ends], value.flatten()
            found[path] = make_lists(ends, value, nulls(lists))
    return found


def member_steps(column: Column, paths: Sequence[str]) -> Steps:
    """The first step of each path into objects. Few objects are looked at, if those will do."""
    steps = first_steps(paths, member_names(column[:_SAMPLE]))
    return steps if len(steps) == len(paths) else first_steps(paths, member_names(column))


def member_names(column: Column) -> list[str]:
    if pa.types.is_struct(column.type):
        return [field.name for field in column.type]
    if pa.types.is_map(column.type):
        return list(map(str, column.keys.unique().to_pylist()))
    if not is_text(column):
        return []
    return list(_if_json("json_keys(x)", column).flatten().unique().to_pylist())


def members(column: Column, names: Sequence[str]) -> tuple[dict[str, Column], Array]:
    """Each object's value for each of its `member_names` given, and where there is no object."""
    names = list(dict.fromkeys(names))
    if pa.types.is_struct(column.type):
        return {name: pc.struct_field(column, [name]) for name in names}, nulls(column)
    if pa.types.is_map(column.type):
        keys = dict(zip(names, from_texts(names).cast(column.type.key_type), strict=True))
        return {n: pc.map_lookup(column, key, "first") for n, key in keys.items()}, nulls(column)
    if not is_text(column):
        return {}, nulls(column)
    values, broken = json_values(column, [(name,) for name in names])
    return dict(zip(names, values, strict=True)), broken


def json_values(texts: Column, routes: Sequence[Sequence[str]]) -> tuple[list[Column], Array]:
    """The text at the end of each route of keys and indices, and where there is no JSON."""
    escaped = [[key.replace("~", "~0").replace("/", "~1") for key in route] for route in routes]
    pointers = [literal("/" + "/".join(route)) for route in escaped] or ["'/_'"]
    lists = _if_json(f"json_extract_string(x, [{', '.join(pointers)}])", texts)
    broken, items = nulls(lists), lists.flatten()
    starts = np.maximum(np.cumsum(~broken) - 1, 0) * len(pointers)
    valid = ~broken if lists.null_count else None
    return [take(items, starts + i, valid) for i in range(len(routes))], broken


def json_sample(texts: Column) -> list[Any]:
    """The first few documents, parsed."""
    documents = []
    for text in texts[:_SAMPLE].to_pylist():
        with suppress(TypeError, ValueError, RecursionError):
            documents.append(json.loads(text))
    return documents


def is_list(column: Column) -> bool:
    """Whether the column is of lists, or of text with JSON lists in it."""
    if is_text(column):
        starts = pc.starts_with(column, "[")
        return bool(starts.true_count and json_sample(column.filter(starts)))
    is_map = pa.types.is_map(column.type)
    return (
        isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray) and not is_map
    )


def is_object(column: Column) -> bool:
    """Whether the column is of structs or maps, or starts with a JSON object."""
    if is_text(column):
        return bool(pc.starts_with(column[: column.null_count + 1], "{").true_count)
    return bool(pa.types.is_struct(column.type) or pa.types.is_map(column.type))


def as_lists(column: Column) -> Column:
    """The column as Arrow lists. A value that is no list becomes a list of one."""
    if is_spark_vector(column):
        return _dense(column)
    if not is_list(column):
        return make_lists(np.arange(len(column) + 1), column, np.zeros(len(column), bool))
    if not is_text(column):
        return column
    return compute(
        "CASE WHEN starts_with(x, '[') AND json_valid(x) THEN json_extract_string(x, '$[*]') "
        "WHEN x IS NOT NULL THEN [x] END",
        column,
    )


def lengths(lists: Column) -> Array:
    counts = to_numpy(lists.value_lengths()).astype(np.int64)
    return np.where(nulls(lists), 0, counts) if lists.null_count else counts


def offsets(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def is_spark_vector(column: Column) -> bool:
    if is_text(column):  # in JSON, a dense vector has no size or indices
        return {"type", "values"} <= set(member_names(column.drop_null()[:1]))
    fields = {"type", "size", "indices", "values"}
    return pa.types.is_struct(column.type) and set(member_names(column)) == fields


def _dense(vectors: Column) -> Column:
    """Spark ML vectors as lists. A sparse one (type 0) leaves its zeros out."""
    fields = "{type: 'INT', size: 'INT', indices: ['INT'], values: ['DOUBLE']}"
    v = f"json_transform(x, to_json({fields}))" if is_text(vectors) else "x"
    return _if_json(
        f"CASE WHEN {v}.type = 1 THEN {v}.values WHEN {v}.size <= 100000 THEN "
        f"[coalesce({v}.values[list_position({v}.indices, i)], 0) FOR i IN range({v}.size)] END",
        vectors,
    )


def make_lists(ends: Array, items: Column, missing: Array) -> Column:
    return pa.LargeListArray.from_arrays(from_numpy(ends), items, mask=from_numpy(missing))


def _if_json(expression: str, column: Column) -> Column:
    """The expression's value, or null for text that is not JSON."""
    import duckdb

    try:
        return compute(expression, column)
    except duckdb.InvalidInputException:
        column = without_cut_characters(column)
        return compute(f"CASE WHEN json_valid(x) THEN {expression} END", column)


def without_cut_characters(texts: Column) -> Column:
    """JSON less the half of an emoji that cutting a string leaves, which DuckDB refuses."""
    whole_escape = r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w"
    return pc.replace_substring_regex(texts, rf"(?i)({whole_escape})|\\ud[89a-f]\w\w", r"\1")
