"""Records that hold many rows, as lists that pair up by position."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from streamevals.columns import Array
from streamevals.tables.arrays import Column, from_numpy, from_texts, nulls, take, unwrapped
from streamevals.tables.batch import Field
from streamevals.tables.categories import text_column
from streamevals.tables.ids import parse_ids
from streamevals.tables.nested import as_lists, is_list, lengths, offsets
from streamevals.tables.probabilities import is_one_row

_NEVER_SHARED = ("label", "prediction", "second")


@dataclass(frozen=True)
class Exploded:
    columns: Mapping[Field, Column]  # a value for each row
    records: Array | None = None  # of each row; None if every record is one row
    uneven: Array | None = None  # rows of records whose lists differ in length


def explode(columns: Mapping[Field, Column], vectors: bool) -> Exploded:
    """One value a row. With `vectors`, a prediction is itself a list or a map.

    A record's single time, weight or slice holds for all its rows. Its single id becomes
    `id_0`, `id_1` and so on, if it has several rows or a path says `[*]`.
    """

    def has_many(field: Field, column: Column) -> bool:
        if vectors and field.role == "prediction":
            return not is_one_row(column)
        return is_list(unwrapped(column[:1024]))

    many = {field for field, column in columns.items() if has_many(field, column)}
    if not any(field.role in _NEVER_SHARED for field in many):
        return Exploded(columns)
    lists = {field: as_lists(unwrapped(columns[field])) for field in many}
    sizes = {field: lengths(lists[field]) for field in many}
    sizes |= {
        f: ~nulls(c) * 1 for f, c in columns.items() if f.role in _NEVER_SHARED and f not in many
    }
    absent = {field: nulls(columns[field]) for field in sizes}
    counts = np.max([np.where(absent[field], 1, sizes[field]) for field in sizes], axis=0)
    uneven = np.any([(sizes[field] != counts) & ~absent[field] for field in sizes], axis=0)
    counts[uneven] = 1
    records = np.repeat(np.arange(len(counts)), counts)
    indices = np.arange(len(records)) - offsets(counts)[records]
    numbered = (counts > 1) | any("[*]" in f.name and not f.build for f in columns)

    def rows_of(field: Field, column: Column) -> Column:
        if field in many:
            items = offsets(sizes[field])[records] + indices
            return unwrapped(take(lists[field].flatten(), items, indices < sizes[field][records]))
        shared = take(column, records)
        return _numbered(shared, indices, numbered[records]) if field.role == "id" else shared

    exploded = {field: rows_of(field, column) for field, column in columns.items()}
    return Exploded(exploded, records, uneven[records])


def _numbered(ids: Column, indices: Array, numbered: Array) -> Column:
    ids = text_column(parse_ids(ids).values)
    joined = pc.binary_join_element_wise(
        ids, text_column(from_numpy(indices)), from_texts(["_"])[0]
    )
    return pc.if_else(from_numpy(numbered), joined, ids)
