"""The result of a query on PostgreSQL or SQLite, by ADBC."""

import os
import re
import signal
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread, current_thread, main_thread
from types import FrameType
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import pyarrow as pa

from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.logs import Log
from streamevals.logs.formats.arrow import ColumnSelection
from streamevals.logs.formats.block import ParseJob
from streamevals.sources.position import Position
from streamevals.sources.stream import Stream, hashed
from streamevals.tables.arrays import from_texts

_GUESSED_BYTES = 256 << 20  # which sets how finely a join splits its rows
_NAP_SECONDS, _SECONDS_TO_CLOSE = 0.1, 2
# Unless the URL has its own. libpq would wait for ever to connect, and two hours for a lost host.
_PATIENCE = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 15),
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_POSTGRES = re.compile(r"\w+://(?:[^:@/]*(?::([^@/]*))?@)?([^@?\s]*)(?:\?(\S*))?")


class Query(Stream):
    def __init__(self, url: str, query: str) -> None:
        self._url, self._query = url, query.strip().rstrip(";")
        self._running: set[Any] = set()  # ADBC's statements
        self._is_stopped = False
        self._stop_at(signal.SIGINT)
        self._stop_at(signal.SIGTERM)
        if url.startswith("sqlite:"):
            super().__init__(url)
            database = str(Path(url.removeprefix("sqlite:///")).resolve())
        elif parts := _POSTGRES.fullmatch(url):
            secrets = [parts[1] or "", *re.findall("password=([^&]*)", parts[3] or "")]
            secrets += [rest for rest in (parts[3] or "").split("&") if "=" not in rest]
            super().__init__(f"postgresql://{parts[2]}", [*secrets, *map(unquote, secrets)])
            database = self.name
        else:  # libpq would take a part of the password for the host, and quote it
            raise InputError(
                "Write @, / and spaces in a PostgreSQL URL's password as %40, %2F and %20, or give "
                "it in PGPASSWORD."
            )
        # The same query may give other rows each time, so only this very reading is known again.
        identity = hashed(os.urandom(16))
        self.position = Position("a query", hashed(database), identity, {"": 0}, {"": 1})

    def log(self) -> Log:
        read = self._sqlite if self._url.startswith("sqlite:") else self._postgres
        return self._log(lambda paths, encoding: self._in_thread(read(paths)), _GUESSED_BYTES)

    def _in_thread(self, jobs: Generator[ParseJob, None, None]) -> Iterator[ParseJob]:
        """No signal ends a call of the driver, so a thread that can be left behind makes them."""
        wanted, made = SimpleQueue[bool](), SimpleQueue[ParseJob | BaseException | None]()

        def make() -> None:
            try:
                with closing(jobs):
                    while wanted.get():
                        made.put(next(jobs, None))
            except BaseException as error:
                made.put(error)

        def next_job() -> ParseJob | BaseException | None:
            wanted.put(True)
            try:
                while not self._is_stopped:
                    with suppress(Empty):
                        return made.get(timeout=_NAP_SECONDS)
                return InterruptedError("a signal stopped it")
            finally:
                if self._is_stopped:  # a frozen server does not answer this either
                    Thread(target=self._cancel, daemon=True).start()

        maker = Thread(target=make, daemon=True)
        maker.start()
        try:
            for job in iter(next_job, None):
                if isinstance(job, BaseException):
                    raise job
                yield job
        finally:
            wanted.put(False)
            maker.join(_SECONDS_TO_CLOSE)

    def _postgres(self, paths: Sequence[str]) -> Generator[ParseJob, None, None]:
        with needing("sql"):
            from adbc_driver_postgresql import StatementOptions, connect

        url = self._url
        for name, value in _PATIENCE.items():
            if not re.search(f"[?&]{name}=", url):
                url += f"{'&' if '?' in url else '?'}{name}={value}"
        with _statement(connect(url)) as statement:
            statement.set_sql_query("BEGIN READ ONLY")
            statement.execute_update()
            statement.set_options(**{StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(2 << 20)})
            self._running.add(statement)
            try:
                with _result(statement, f"{self._query}\n") as batches:
                    selection = ColumnSelection(self.name, batches.schema.names, paths)
                    try:
                        yield from selection.jobs(
                            _uuids_as_text(b, selection.wanted) for b in batches
                        )
                    except GeneratorExit:
                        statement.cancel()  # or closing would wait for the rest of the rows
                        raise
            finally:
                self._running.discard(statement)

    def _cancel(self) -> None:
        for statement in list(self._running):
            with suppress(Exception):
                statement.cancel()

    def _stop_at(self, number: signal.Signals) -> None:
        """Or the exit would wait for the thread that waits for the rows."""
        before = signal.getsignal(number)
        if not callable(before) or current_thread() is not main_thread():
            return

        def stop(number: int, frame: FrameType | None) -> None:
            self._is_stopped = True
            before(number, frame)

        signal.signal(number, stop)

    def _sqlite(self, paths: Sequence[str]) -> Generator[ParseJob, None, None]:
        with needing("sql"):
            from adbc_driver_sqlite import StatementOptions, connect

        file, query = Path(self._url.removeprefix("sqlite:///")), f"({self._query}\n)"
        if not file.is_file():
            raise InputError(f"There is no database at {self.name}. Name it as sqlite:///FILE.")
        with _statement(connect(f"{file.absolute().as_uri()}?mode=ro")) as statement:
            schema = _result(statement, f"SELECT * FROM {query} LIMIT 1000").read_all().schema
            selection = ColumnSelection(self.name, schema.names, paths)
            # The driver takes types from the first rows, and fails at a later 0.6 among integers
            # or a word among NULLs. So a row of our own goes first, which makes those text.
            fields = [schema.field(name) for name in selection.wanted or schema.names[:1]]
            names = ['"' + field.name.replace('"', '""') + '"' for field in fields]
            values = ["0.5" if pa.types.is_floating(field.type) else "''" for field in fields]
            first = ", ".join(map(" AS ".join, zip(values, names, strict=True)))
            statement.set_options(**{StatementOptions.BATCH_ROWS.value: str(1 << 16)})
            sql = f"SELECT {first} UNION ALL SELECT {', '.join(names)} FROM {query}"
            with _result(statement, sql) as batches:
                yield from selection.jobs(b if i else b.slice(1) for i, b in enumerate(batches))


@contextmanager
def _statement(database: Any) -> Iterator[Any]:
    """Not by ADBC's DB-API, which loads pandas."""
    from adbc_driver_manager import AdbcConnection, AdbcStatement

    with database, AdbcConnection(database) as connection, AdbcStatement(connection) as statement:
        yield statement


def _result(statement: Any, query: str) -> pa.RecordBatchReader:
    statement.set_sql_query(query)
    return pa.RecordBatchReader.from_stream(statement.execute_query()[0])


def _uuids_as_text(batch: pa.RecordBatch, wanted: Sequence[str]) -> pa.RecordBatch:
    """UUIDs come as bytes, and must join with the text that a log has."""
    for index, field in enumerate(batch.schema):
        kind = getattr(field.type, "type_name", None) or getattr(field.type, "extension_name", "")
        if field.name in wanted and kind in ("uuid", "arrow.uuid"):
            values: list[Any] = batch[index].storage.to_pylist()
            texts = from_texts([value and str(UUID(bytes=value)) for value in values])
            batch = batch.set_column(index, field.name, texts)
    return batch
