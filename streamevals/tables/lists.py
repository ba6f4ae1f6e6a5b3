"""A list of numbers a row: its labels, its outputs, or a query's relevances or scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from streamevals.columns import Array, Label
from streamevals.inputs.class_names import BOOLEANS
from streamevals.tables.arrays import Column, is_text, nulls, unwrapped
from streamevals.tables.categories import parse_classes
from streamevals.tables.codes import match_class
from streamevals.tables.nested import as_lists, is_list, lengths, offsets
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.parsed import Parsed
from streamevals.tables.spelling import listing

_NO_LIST = "is not a list. A row holds all the items of its query, or all its labels or outputs."


@dataclass
class ParsedLists(Parsed):
    items: Array = field(kw_only=True)  # of all the lists, end to end
    counts: Array = field(kw_only=True)


def parse_lists(column: Column) -> ParsedLists:
    """A matrix, or where the lists differ in length a column of arrays.

    Infinities are left to the task, for which some have a meaning.
    """
    lists = as_lists(column)
    counts, missing = lengths(lists), nulls(column)
    numbers = parse_items(unwrapped(lists.flatten()))
    if len(sizes := np.unique(counts[~missing])) == 1:
        values = np.zeros((len(counts), sizes[0]))
        values[~missing] = numbers.values[(~missing).repeat(counts)].reshape(values[~missing].shape)
    else:
        each = (numbers.values[start:stop] for start, stop in pairwise(offsets(counts).tolist()))
        values = np.fromiter(each, object, len(counts))
    parsed = ParsedLists(values, missing, items=numbers.values, counts=counts)
    if not is_list(column):
        parsed.refuse(~missing, _NO_LIST)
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
    counts, items = lengths(lists), unwrapped(lists.flatten())
    numbers, parsed = (
        parse_items(items),
        Parsed(np.zeros((len(counts), len(classes))), nulls(column)),
    )
    is_no_flag = numbers.unusable | ((numbers.values != 0) & (numbers.values != 1))
    fits = ~rows_holding(is_no_flag, counts) & (counts == len(classes))
    parsed.values[fits] = numbers.values[fits.repeat(counts)].reshape(-1, len(classes))
    is_unknown = np.zeros(len(counts), bool)
    if {0, 1} & set(classes):  # then a list such as [0, 1] would be read by its length
        is_unknown = ~fits & (counts > 0)
    elif (are_names := (~fits).repeat(counts)).any():
        names = parse_classes(items, classes).values
        indices = np.array(indices_of(names.values, classes), int)[names.codes]
        parsed.values[np.arange(len(counts)).repeat(counts)[are_names], indices[are_names]] = 1
        is_unknown |= rows_holding(are_names & (indices < 0), counts)
    parsed.missing = parsed.missing | rows_holding(nulls(items), counts)
    fault = f"is not a 0 or 1 for each of {listing(classes)}"
    fault += "." if {0, 1} & set(classes) else ", nor a list of some of them."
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
