"""File formats. Each cuts a log into jobs, and each job parses one `Block` of raw columns."""

from collections.abc import Generator, Iterator, Sequence
from importlib import import_module
from itertools import groupby
from types import ModuleType

from streamevals.logs.files import Log, fetched_ahead
from streamevals.logs.formats import text
from streamevals.logs.formats.block import ParseJob

_MODULES = {
    "csv": "delimited",
    "parquet": "parquet",
    "json lines": "json_lines",
    "json": "documents",
}


def jobs(
    logs: Sequence[Log], paths: Sequence[str], encoding: str | None
) -> Generator[tuple[Log, ParseJob], None, None]:
    """Jobs that read the values at `paths`; with no paths, every column as it is.

    One job may cover several small logs of a layout, and then comes with the first of them.
    """
    each = ((log, job) for log in fetched_ahead(logs) for job in _jobs_of(log, paths, encoding))
    for likeness, alike in groupby(each, _likeness):
        if likeness is None:
            yield from alike
            continue
        small, size = [], 0
        for log, job in alike:
            assert isinstance(job, text.TextJob)
            small.append((log, job))
            if (size := size + len(job.piece.data)) >= text.PIECE_BYTES:
                yield small[0][0], text.together(small)
                small, size = [], 0
        if small:
            yield small[0][0], text.together(small)


def may_hold(log: Log, path: str, encoding: str | None) -> bool:
    """False only if the log surely has nothing at `path`. Far quicker than reading its rows."""
    return bool(log.reader or _reader(log, encoding).may_hold(log, path, encoding))


def _reader(log: Log, encoding: str | None) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES[log.format(encoding)]}")


def _jobs_of(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
    if log.reader:
        yield from log.reader(paths, encoding)
    elif log.stop is None or log.start < log.stop:
        log = log.preloaded()
        yield from _reader(log, encoding).jobs(log, paths, encoding)


def _likeness(pair: tuple[Log, ParseJob]) -> object:
    log, job = pair
    if isinstance(job, text.TextJob) and job.is_small():
        return job.layout, log.partitions
    return None
