"""From arguments to the logs of a reading from the top."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from streamevals.logs import Log, Watcher
from streamevals.replay.job import Job
from streamevals.sources.position import Position
from streamevals.sources.stream import Access

_BYTES_WORTH_A_BAR = 2**25


@dataclass(frozen=True)
class Data:
    logs: list[Log]
    labels: list[Log]
    positions: tuple[Position, ...]  # of the streams among the logs


def data_at(
    job: Job,
    logs: Sequence[str],
    labels: Sequence[str] | None,
    access: tuple[Access, Access],
    state: str | None = None,
) -> Data:
    from streamevals.logs.reading import check_columns
    from streamevals.sources.local.copies import data_among
    from streamevals.sources.opening import find_sources

    found = find_sources(logs, access[0], state)
    own = data_among(found.files, job.spec, "predictions" if labels else "rows")
    own += [stream.log() for stream in found.streams]
    found_labels = find_sources(labels or (), access[1], state)
    label_logs = data_among(found_labels.files, job.spec, "labels")
    label_logs += [stream.log() for stream in found_labels.streams]
    check_columns(own, label_logs, job.spec)
    return Data(own, label_logs, tuple(stream.position for stream in found.streams))


@contextmanager
def progress(logs: Sequence[Log]) -> Iterator[Watcher]:
    """A bar on a terminal, for files that take long enough to want one."""
    total = sum(log.stored for log in logs if not log.reader)
    if total < _BYTES_WORTH_A_BAR or not sys.stderr.isatty():
        yield Watcher()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=total)
        yield Watcher(on_progress=lambda read: bar.advance(task, read))
