"""DuckDB, set up so that it downloads nothing, prints nothing and spills only where told."""

from functools import cache
from typing import Any

import pyarrow as pa

from streamevals.tables.arrays import Column, unwrapped


def connect(**settings: str | int) -> Any:
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config={**offline, "temp_directory": "", **settings})
    connection.execute("SET enable_progress_bar = false")
    return connection


def compute(expression: str, column: Column) -> Column:
    """An SQL expression of `x`, for each value of the column."""
    with _shared().cursor() as cursor:
        rows = cursor.from_arrow(pa.table({"x": column}).__arrow_c_stream__())
        return unwrapped(rows.project(expression).to_arrow_table().column(0))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@cache
def _shared() -> Any:
    return connect(threads=1)  # the callers are threads already
