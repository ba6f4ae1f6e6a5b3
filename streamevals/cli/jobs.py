"""From flags to a job and its files, for the commands that read logs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from streamevals.cli.flags import ReadingFlags
from streamevals.errors import InputError
from streamevals.logs import LogSpec
from streamevals.replay.job import OWN_FLAGS, Job, Waiting


def job_of(reading: ReadingFlags, metrics: Sequence[str] = (), **columns: Any) -> Job:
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


def waiting_of(
    reading: ReadingFlags, wait: str | None, max_ids: int, follows: bool
) -> Waiting | None:
    """None unless labels are joined. A run that `follows` its logs never sees their end."""
    if wait and not reading.labels:
        raise InputError("--wait goes with --labels.")
    if follows and reading.labels and reading.default_label is not None and not wait:
        raise InputError("--default-label needs --wait here: how long a label may take to come.")
    return Waiting.of(wait, max_ids) if reading.labels else None
