"""The result of a query on PostgreSQL or SQLite, by ADBC."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import pyarrow as pa

from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.logs import Log
from streamevals.logs.formats.arrow import Selection
from streamevals.logs.formats.block import Job
from streamevals.sources.position import Position
from streamevals.sources.stream import Stream, hashed
from streamevals.tables.arrays import from_texts

_GUESSED_BYTES = 256 << 20  # which sets how finely a join splits its rows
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
        if url.startswith("sqlite:"):
            super().__init__(url)
        elif parts := _POSTGRES.fullmatch(url):
            secrets = [parts[1] or "", *re.findall("password=([^&]*)", parts[3] or "")]
            super().__init__(f"postgresql://{parts[2]}", [*secrets, *map(unquote, secrets)])
        else:  # libpq would take a part of the password for the host, and quote it
            raise InputError(
                "Write @, / and spaces in a PostgreSQL URL's password as %40, %2F and %20, or give "
                "it in PGPASSWORD."
            )
        # The same query may give other rows each time, so only this very reading is known again.
        identity = hashed(os.urandom(16))
        self.position = Position("a query", hashed(self.name), identity, {"": 0}, {"": 1})

    def log(self) -> Log:
        read = self._sqlite if self._url.startswith("sqlite:") else self._postgres
        return self._log(read, _GUESSED_BYTES)

    def _postgres(self, paths: Sequence[str], encoding: str | None) -> Iterator[Job]:
        with needing("sql"):
            from adbc_driver_postgresql import StatementOptions, dbapi

        url = self._url
        for name, value in _PATIENCE.items():
            if not re.search(f"[?&]{name}=", url):
                url += f"{'&' if '?' in url else '?'}{name}={value}"
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            size = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(4 << 20)}
            cursor.adbc_statement.set_options(**size)
            cursor.execute(f"{self._query}\n")
            batches = cursor.fetch_record_batch()
            selection = Selection(self.name, batches.schema.names, paths)
            try:
                yield from selection.jobs(_spelled(batch, selection.wanted) for batch in batches)
            except GeneratorExit:
                cursor.adbc_cancel()  # or closing would wait for the rest of the rows
                raise

    def _sqlite(self, paths: Sequence[str], encoding: str | None) -> Iterator[Job]:
        with needing("sql"):
            from adbc_driver_sqlite import StatementOptions, dbapi

        file = Path(self._url.removeprefix("sqlite:///"))
        if not file.is_file():
            raise InputError(f"There is no database at {self.name}. Name it as sqlite:///FILE.")
        uri, query = f"{file.absolute().as_uri()}?mode=ro", f"({self._query}\n)"
        with dbapi.connect(uri) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {query} LIMIT 1000")
            schema = cursor.fetch_arrow_table().schema
            selection = Selection(self.name, schema.names, paths)
            # The driver takes types from the first rows, and fails at a later 0.6 among integers
            # or a word among NULLs. So a row of our own goes first, which makes those text.
            fields = [schema.field(name) for name in selection.wanted or schema.names[:1]]
            names = ['"' + field.name.replace('"', '""') + '"' for field in fields]
            first = ["0.5" if pa.types.is_floating(field.type) else "''" for field in fields]
            cursor.adbc_statement.set_options(**{StatementOptions.BATCH_ROWS.value: str(1 << 16)})
            cursor.execute(
                f"SELECT {', '.join(map(' AS '.join, zip(first, names, strict=True)))} "
                f"UNION ALL SELECT {', '.join(names)} FROM {query}"
            )
            batches = enumerate(cursor.fetch_record_batch())
            yield from selection.jobs(batch if i else batch.slice(1) for i, batch in batches)


def _spelled(batch: pa.RecordBatch, wanted: Sequence[str]) -> pa.RecordBatch:
    """UUIDs come as bytes, and must join with the text that a log has."""
    for index, field in enumerate(batch.schema):
        kind = getattr(field.type, "type_name", None) or getattr(field.type, "extension_name", "")
        if field.name in wanted and kind in ("uuid", "arrow.uuid"):
            values: list[Any] = batch[index].storage.to_pylist()
            texts = from_texts([value and str(UUID(bytes=value)) for value in values])
            batch = batch.set_column(index, field.name, texts)
    return batch
