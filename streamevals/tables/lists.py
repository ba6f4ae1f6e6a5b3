"""A list of numbers a row: its labels, its outputs, or a query's relevances or scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from streamevals.columns import Array, Label
from streamevals.inputs.class_names import BOOLEANS
from streamevals.tables.arrays import Column, is_text, nulls, plain
from streamevals.tables.categories import parse_classes
from streamevals.tables.codes import match_class
from streamevals.tables.nested import as_lists, lengths, offsets
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.parsed import Parsed
from streamevals.tables.spelling import listing


@dataclass
class ParsedLists(Parsed):
    items: Array = field(kw_only=True)  # of all the lists, end to end
    counts: Array = field(kw_only=True)


def parse_lists(column: Column) -> ParsedLists:
    """A matrix, or where the lists differ in length a column of arrays. A number is a list of one.

    Infinities are left to the task, for which some have a meaning.
    """
    lists = as_lists(column)
    counts, missing = lengths(lists), nulls(column)
    numbers = parse_items(plain(lists.flatten()))
    if len(sizes := np.unique(counts[~missing])) == 1:
        values = np.zeros((len(counts), sizes[0]))
        values[~missing] = numbers.values[(~missing).repeat(counts)].reshape(values[~missing].shape)
    else:
        each = (numbers.values[start:stop] for start, stop in pairwise(offsets(counts).tolist()))
        values = np.fromiter(each, object, len(counts))
    parsed = ParsedLists(values, missing, items=numbers.values, counts=counts)
    with_faults_of_items(parsed, numbers, counts)
    return parsed


def parse_items(column: Column, decimal_comma: bool = False) -> Parsed:
    """Numbers, of which true and false are two."""
    numbers = parse_numbers(column, decimal_comma, finite=False)
    if numbers.faults and is_text(column):
        for word, number in BOOLEANS.items():
            column = pc.replace_substring_regex(column, rf"(?i)^\s*{word}\s*$", str(number))
        return parse_numbers(column, decimal_comma, finite=False)
    return numbers


def parse_label_sets(column: Column, classes: Sequence[Label]) -> Parsed:
    """A column for each class, from lists of a 0 or 1 for each, or of the names that apply."""
    lists = as_lists(column)
    counts, items = lengths(lists), plain(lists.flatten())
    numbers, parsed = (
        parse_items(items),
        Parsed(np.zeros((len(counts), len(classes))), nulls(column)),
    )
    is_named = rows_holding(numbers.unusable & ~nulls(items), counts) | (counts == 0)
    fits = ~is_named & (counts == len(classes))
    parsed.values[fits] = numbers.values[fits.repeat(counts)].reshape(-1, len(classes))
    is_unknown = ~(fits | is_named)
    if (are_names := is_named.repeat(counts)).any():
        names = parse_classes(items, classes).values
        indices = np.array(indices_of(names.values, classes), int)[names.codes]
        parsed.values[np.arange(len(counts)).repeat(counts)[are_names], indices[are_names]] = 1
        is_unknown |= rows_holding(are_names & (indices < 0), counts)
    parsed.missing = parsed.missing | rows_holding(nulls(items), counts)
    fault = f"is neither a 0 or 1 for each of {listing(classes)}, nor a list of some of them."
    return parsed.refuse(is_unknown, fault)


def indices_of(names: Sequence[Label | None], classes: Sequence[Label]) -> list[int]:
    """Of each name's class, or -1."""
    index, class_of = {label: i for i, label in enumerate(classes)}, match_class(classes)
    return [index.get(class_of(name), -1) for name in names]


def rows_holding(marked: Array, counts: Array) -> Array:
    """Which lists, of these lengths, hold one of the marked items."""
    rows = np.zeros(len(counts), bool)
    if marked.any():
        rows[np.searchsorted(offsets(counts), np.flatnonzero(marked), "right") - 1] = True
    return rows


def with_faults_of_items(rows: Parsed, items: Parsed, counts: Array) -> Parsed:
    fault = "holds what is not a number."
    rows.faults += [(rows_holding(marked, counts), fault) for marked, _ in items.faults]
    rows.missing = rows.missing | rows_holding(items.missing, counts)
    return rows
