"""A list of numbers a row: its labels, its outputs, or a query's relevances or scores."""

from itertools import pairwise

import numpy as np

from streamevals.columns import Array
from streamevals.tables.arrays import Column, nulls, plain
from streamevals.tables.nested import as_lists, lengths, offsets
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.parsed import Parsed


def parse_lists(column: Column) -> Parsed:
    """A matrix, or where the lists differ in length a column of arrays. A number is a list of one.

    Infinities are left to the task, for which some have a meaning.
    """
    lists = as_lists(column)
    counts, missing = lengths(lists), nulls(column)
    numbers = parse_numbers(plain(lists.flatten()), finite=False)
    if len(sizes := np.unique(counts[~missing])) == 1:
        values = np.zeros((len(counts), sizes[0]))
        values[~missing] = numbers.values[(~missing).repeat(counts)].reshape(values[~missing].shape)
    else:
        each = (numbers.values[start:stop] for start, stop in pairwise(offsets(counts).tolist()))
        values = np.fromiter(each, object, len(counts))
    return with_faults_of_items(Parsed(values, missing), numbers, counts)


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
