"""JSON that is not one record a line: an array of records, or records that are indented."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.block import ParseJob
from streamevals.logs.formats.json_lines import may_hold, parse_records
from streamevals.logs.formats.text import pieces
from streamevals.tables.arrays import cut_text, unwrapped
from streamevals.tables.database import connect, literal
from streamevals.tables.nested import without_cut_characters

__all__ = ["jobs", "may_hold"]
MAX_RECORD_BYTES = 16 << 20


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
    with tempfile.TemporaryDirectory(prefix="streamevals-") as folder, connect(threads=1) as db:
        # DuckDB gets a copy in UTF-8, under a name that it cannot take for a glob.
        copy, first = Path(folder, "records.json"), b""
        with copy.open("wb") as file:
            for piece in pieces(log.between(0), encoding, lambda data: data.rfind(b"}") + 1):
                first = first or piece.data.lstrip()[:1]
                text = cut_text(piece.data, np.array([0, len(piece.data)])).view(pa.binary())
                has_escapes = b"\\" in piece.data
                file.write(without_cut_characters(text)[0].as_py() if has_escapes else piece.data)
        layout = "array" if first == b"[" else "unstructured"
        largest = min(max(copy.stat().st_size, 1 << 16), MAX_RECORD_BYTES)
        options = f"format = '{layout}', maximum_object_size = {largest}"
        query = f"SELECT json::VARCHAR FROM read_json_objects({literal(str(copy))}, {options})"
        done = 0
        try:
            for batch in db.sql(query).to_arrow_reader(1 << 15):
                records, stored = unwrapped(batch.column(0)), 0 if done else log.stored
                yield partial(parse_records, records, paths, partial(_place, log, done), stored)
                done += len(batch)
        except (duckdb.Error, OSError) as error:
            if "maximum_object_size" in str(error) and copy.stat().st_size > MAX_RECORD_BYTES:
                raise InputError(
                    f"{log.name} has a record of over {MAX_RECORD_BYTES >> 20} MB, the limit in an "
                    "array or in indented JSON. Write each record on a line, as jq -c does."
                ) from None
            fault = str(error).splitlines()[0].replace(str(copy), log.name)
            raise InputError(f"{log.name} is not valid JSON in UTF-8. {fault}") from None


def _place(log: Log, before: int, record: int) -> str:
    return f"{log.name}, record {before + record + 1}"
