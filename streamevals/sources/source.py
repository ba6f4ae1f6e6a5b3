"""What a place that holds rows must do to be resumed and monitored."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from streamevals.logs import Account, Log, LogSpec, Rows, Watcher
from streamevals.logs.fields import Side
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.line_faults import LineFaults

Cursor = TypeVar("Cursor")


@dataclass(frozen=True)
class Request:
    """How the rows are to be read; `logs.reading.read_blocks` takes these."""

    spec: LogSpec
    side: Side
    so_far: Account  # for the classes and columns that it knows; it is not to be changed
    watcher: Watcher


@dataclass
class ColumnFaults:
    """What one column's newest rows were like."""

    name: str
    is_of_labels: bool  # in logs of their own
    may_be_missing: bool  # with no harm to the row's prediction
    rows: int = 0
    missing: int = 0
    invalid: int = 0
    log: str = ""  # the last with a fault in this column, or else the last of all


@dataclass(frozen=True)
class Tables:
    """Checked rows, and the account of all that was read for them."""

    rows: Iterator[Rows]
    account: Account
    faults: Sequence[ColumnFaults | LineFaults] = ()  # kept only for a tolerant reader


class Source(Protocol[Cursor]):
    """A cursor is an immutable value, and is saved in one write with the rows that it covers."""

    def read(self, cursor: Cursor, request: Request) -> tuple[Tables, Cursor]:
        """The rows that `cursor` does not cover, and the cursor that covers them too.

        Whatever can fail does so here, and not while the tables are gone through. With no news,
        the cursor is the very one that was given.
        """

    def absent(self) -> list[str]:
        """The places that were named, and are not there just now."""

    def unwritten(self) -> list[str]:
        """The files that are there, and cannot be complete."""

    def preview(
        self, paths: Sequence[str], encoding: str | None
    ) -> Generator[tuple[Log, RawBlock], None, None]:
        """Raw columns from the earliest rows at hand, to infer the classes from."""
