"""A stretch of a log's records, with their values still as the file has them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from streamevals.columns import Array
from streamevals.tables.arrays import Column


@dataclass(frozen=True)
class RawBlock:
    size: int
    columns: dict[str, Column]  # by path; a path that leads nowhere is left out
    place: Callable[[int], str]  # of a record, as in "a.csv, line 12"; may be slow
    names: Callable[[], Sequence[str]]  # of the columns that there are; may be slow
    stored: int  # bytes of the file that this block accounts for
    has_header: bool = True  # so that a column not among `names` is nowhere in the file
    damaged: Sequence[tuple[Callable[[], str], str]] = ()  # place and fault of each lost record
    # Where cells are parted by semicolons, the file's first rows, which show how it writes numbers.
    top: Callable[[], dict[str, Column]] | None = None
    # From a path and its column to the slices that it stands for, where text may hide a type.
    as_slices: Callable[[str, Column], Column] = lambda path, column: column
    filtered: int = 0  # further records, which --filter left out
    records_above: Callable[[Array], Array] = lambda lines: lines  # these lines of a text's piece


ParseJob = Callable[[], RawBlock]
