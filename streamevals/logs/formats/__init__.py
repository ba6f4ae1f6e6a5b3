"""File formats. Each cuts a log into jobs, and each job parses one `Block` of raw columns."""

from collections.abc import Generator, Sequence
from importlib import import_module

from streamevals.logs.files import Log
from streamevals.logs.formats.block import Job

_MODULES = {
    "csv": "delimited",
    "parquet": "parquet",
    "json lines": "json_lines",
    "json": "documents",
}


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Generator[Job, None, None]:
    """Jobs that read the values at `paths`; with no paths, every column as it is."""
    if log.stop is None or log.start < log.stop:
        reader = import_module(f"{__name__}.{_MODULES[log.format(encoding)]}")
        yield from reader.jobs(log, paths, encoding)
