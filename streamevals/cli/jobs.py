"""From flags to a job and its files, for the commands that read logs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamevals.cli.flags import Reading
from streamevals.errors import InputError
from streamevals.logs import Log, LogSpec, Watcher, find_logs
from streamevals.replay.job import OWN_FLAGS, Job, Waiting

_BYTES_WORTH_A_BAR = 2**25


def job_of(reading: Reading, metrics: Sequence[str] = (), **columns: Any) -> Job:
    """`columns` are further fields of the LogSpec."""
    flags = asdict(reading) | columns
    own = {name: flags.pop(name) for name in OWN_FLAGS}
    if flags.pop("labels") and not (reading.id or reading.preset):
        raise InputError("--labels needs --id, the column that names each row in both.")
    if reading.default_label is not None and not (reading.label or reading.labels):
        raise InputError("--default-label goes with --label, the labels that there are.")
    if reading.id and not reading.labels:
        raise InputError("--id goes with --labels, the files that hold the labels.")
    clicks = flags.pop("clicks")
    if bool(clicks) != bool(reading.impressions) or (clicks and reading.label):
        raise InputError("--clicks and --impressions go together, and in place of --label.")
    flags["label"] = clicks or reading.label
    return Job(LogSpec(**flags), **own, metrics=tuple(metrics))


def waiting_of(reading: Reading, wait: str | None, max_ids: int, follows: bool) -> Waiting | None:
    """None unless labels are joined. A run that `follows` its logs never sees their end."""
    if wait and not reading.labels:
        raise InputError("--wait goes with --labels.")
    if follows and reading.labels and reading.default_label is not None and not wait:
        raise InputError("--default-label needs --wait here: how long a label may take to come.")
    return Waiting.of(wait, max_ids) if reading.labels else None


def logs_at(
    arguments: Sequence[str] | None, state: Path | None = None, missing_ok: bool = False
) -> list[Log]:
    """The state may lie among the logs."""
    own = state and state.absolute()
    return [log for log in find_logs(arguments or (), missing_ok) if log.path != own]


def data_at(
    job: Job, logs: Sequence[str], labels: Sequence[str] | None, state: Path | None = None
) -> tuple[list[Log], list[Log]]:
    """The logs and the label logs of a replay from the top."""
    from streamevals.logs.reading import check_columns
    from streamevals.sources.local.copies import data_among

    found = data_among(logs_at(logs, state), job.spec, "predictions" if labels else "rows")
    label_logs = data_among(logs_at(labels, state), job.spec, "labels")
    check_columns(found, label_logs, job.spec)
    return found, label_logs


@contextmanager
def progress(logs: Sequence[Log]) -> Iterator[Watcher]:
    """A bar on a terminal, for logs that take long enough to want one."""
    total = sum(log.stored for log in logs)
    if total < _BYTES_WORTH_A_BAR or not sys.stderr.isatty():
        yield Watcher()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=total)
        yield Watcher(on_progress=lambda read: bar.advance(task, read))
