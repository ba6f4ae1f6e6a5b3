"""Reading rows ahead of counting them, so that a file's new rows all count, or none yet."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs import Account, Log, LogMovedError, Rows, Watcher
from streamevals.logs.line_faults import LineFaults, line_faults
from streamevals.logs.parsing import ParsedBlock
from streamevals.logs.reading import read_rows
from streamevals.sources.local.rotation import Unread
from streamevals.sources.problems import MissingColumnError, Problems, UnknownColumnError, note
from streamevals.sources.sketch import CountedRows, NewRows
from streamevals.sources.source import ColumnFaults, Request, Tables

BYTES_IN_MEMORY = 2**26  # of a spool
_COMPLAINTS_A_READ = 100


@dataclass
class _Noting(Account):
    """Also keeps the columns that any one block lacked, and the first few complaints."""

    misses: dict[str, str] = field(default_factory=dict)
    complaints: list[str] = field(default_factory=list)
    further_complaints: int = 0
    faults: dict[str, ColumnFaults] = field(default_factory=dict)
    lines: list[LineFaults] = field(default_factory=list)

    def note_columns(self, hints: Mapping[str, str | None]) -> None:
        super().note_columns(hints)
        self.misses |= {name: hint for name, hint in hints.items() if hint}

    def note_faults(
        self, request: Request, logs: list[tuple[Log, int]], batch: ParsedBlock
    ) -> None:
        is_of_labels = request.side == "labels"
        self.lines.append(line_faults(batch, request.spec, is_of_labels))
        ends = np.cumsum([rows for _, rows in logs])
        for role, name, parsed in ((f.role, f.name, batch.parsed[f]) for f in batch.raw.columns):
            is_optional = role in ("by", "label")
            own = self.faults.setdefault(name, ColumnFaults(name, is_of_labels, is_optional))
            invalid = np.zeros_like(parsed.missing)
            for rows, _ in parsed.faults:
                invalid |= rows
            is_bad = invalid | parsed.missing
            if role == "by":
                is_bad |= np.array([v is None for v in parsed.values.values], bool)[
                    parsed.values.codes
                ]
            if is_bad.any():
                own.log = logs[ends.searchsorted(is_bad.nonzero()[0][-1], "right")][0].name
            elif not own.missing + own.invalid:
                own.log = logs[-1][0].name
            own.rows += len(is_bad)
            own.invalid += int(invalid.sum())
            own.missing += int(is_bad.sum() - invalid.sum())

    def complain(self, message: str) -> None:
        if len(self.complaints) < _COMPLAINTS_A_READ:
            self.complaints.append(message)
        else:
            self.further_complaints += 1


@dataclass(frozen=True)
class _Staged:
    """Parts that were read in one go."""

    parts: dict[Unread, NewRows]
    account: _Noting
    offsets: list[int]  # of their batches in the spool


class Staging:
    """Parts are added, some are dropped again, and the rest are accepted."""

    def __init__(self, spool: IO[bytes], request: Request, problems: Problems) -> None:
        self._spool, self._request, self._problems = spool, request, problems
        self._known = Account().merge(request.so_far)
        self._staged: list[_Staged] = []
        self._accepted: list[_Staged] = []

    @property
    def parts(self) -> dict[Unread, NewRows]:
        """Those that were read to the end."""
        return {part: rows for staged in self._staged for part, rows in staged.parts.items()}

    def add(self, parts: Sequence[Unread], counted: CountedRows) -> None:
        if not parts:
            return
        try:
            self._staged.append(self._read(parts, counted))
        except Exception as error:
            if len(parts) == 1 or not self._problems.tolerant:
                self._problems.record(parts[0].log, error)
            else:
                self.add(parts[: len(parts) // 2], counted)
                self.add(parts[len(parts) // 2 :], counted)

    def accept_stream(self, log: Log, has_header: bool) -> None:
        """All its rows, or an error. Its source knows them to be new."""
        watcher = self._request.watcher
        if self._problems.tolerant:  # for the faults by column, which come with the hashes
            watcher = replace(watcher, on_hashes=lambda log, hashes: None)
        account, offsets = self._spooled([log], watcher)
        self._admit(account, [log] * has_header)
        self._accepted.append(_Staged({}, account, offsets))

    def drop(self, parts: set[Unread], counted: CountedRows) -> None:
        """Batches mix the rows of small files, so what was read with these is read again."""
        spoiled = [staged for staged in self._staged if not parts.isdisjoint(staged.parts)]
        self._staged = [staged for staged in self._staged if parts.isdisjoint(staged.parts)]
        self.add(
            [part for staged in spoiled for part in staged.parts if part not in parts], counted
        )

    def accept(self) -> None:
        self._accepted += self._staged
        self._staged = []

    def tables(self) -> Tables:
        account = Account()
        for staged in self._accepted:
            account.merge(staged.account)
            for message in staged.account.complaints:
                note(f"Skipped {message}")
            if staged.account.further_complaints:
                note(f"Skipped {staged.account.further_complaints:,} more such rows.")
        faults = [one for staged in self._accepted for one in staged.account.faults.values()]
        lines = [one for staged in self._accepted for one in staged.account.lines]
        return Tables(self._rows(), account, [*faults, *lines])

    def _rows(self) -> Iterator[Rows]:
        with self._spool:
            for offset in (offset for staged in self._accepted for offset in staged.offsets):
                self._spool.seek(offset)
                yield pickle.load(self._spool)

    def _read(self, parts: Sequence[Unread], counted: CountedRows) -> _Staged:
        new: dict[Path, NewRows] = defaultdict(NewRows)

        def observe(log: Log, hashes: Array) -> None:
            new[log.path] = counted.add(new[log.path], hashes)

        for part in parts:
            part.file.counted()  # so that no file need be opened once it has been read
        watcher = replace(self._request.watcher, on_hashes=observe)
        account, offsets = self._spooled([part.log for part in parts], watcher)
        for part in parts:
            if not part.file.is_intact():  # it has given too few rows, and no error
                raise LogMovedError(f"{part.log.name} was truncated while it was read. Run again.")
        self._admit(account, [p.log for p in parts if p.file.format in ("csv", "parquet")])
        return _Staged({part: new[part.log.path] for part in parts}, account, offsets)

    def _spooled(self, logs: Sequence[Log], watcher: Watcher) -> tuple[_Noting, list[int]]:
        known, request, offsets = self._known, self._request, []
        account = _Noting(
            classes=known.classes, negative=known.negative, columns=dict(known.columns)
        )
        account.codes.merge(known.codes)
        if self._problems.tolerant:
            on_columns = partial(account.note_faults, request)
            watcher = replace(watcher, on_invalid=account.complain, on_columns=on_columns)
        for rows in read_rows(logs, request.spec, account, side=request.side, watcher=watcher):
            offsets.append(self._spool.tell())
            pickle.dump(rows, self._spool, pickle.HIGHEST_PROTOCOL)
        return account, offsets

    def _admit(self, account: _Noting, tables: Sequence[Log]) -> None:
        if self._problems.tolerant:
            self._refuse_missing_columns(tables, account)
        self._known.merge(account)

    def _refuse_missing_columns(self, tables: Sequence[Log], account: _Noting) -> None:
        """A JSON record may lack a value; but a table that lacks a column would lose every row."""
        spec = self._request.spec
        try:
            Account(columns=account.columns).verify(spec)
        except InputError as error:
            name = next(name for name, hint in account.columns.items() if hint is not None)
            raise UnknownColumnError(str(error), name) from None
        for name, hint in account.misses.items():
            if tables and name not in spec.by:
                raise MissingColumnError(f'{tables[0].name} has no column "{name}". {hint}', name)
