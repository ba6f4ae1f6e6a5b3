"""Joining predictions to labels in other files, in little memory."""

import tempfile
import time as clock
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import FURTHEST_AHEAD
from streamevals.joining.outcomes import OutcomeCounts
from streamevals.joining.partitions import HashPartitions, concat_ids
from streamevals.joining.rules import Role, account_of_join, conflict_error, is_latest
from streamevals.logs.account import Account
from streamevals.logs.fields import Side
from streamevals.logs.files import Log
from streamevals.logs.reading import read_rows
from streamevals.logs.rows import Rows, Watcher
from streamevals.logs.spec import LogSpec
from streamevals.logs.threads import ahead
from streamevals.tables.arrays import Column, to_numpy

PARTITION_BYTES = 2 << 20  # of the logs as they are stored
MAX_PARTITIONS = 1024


def read_joined(
    logs: Sequence[Log],
    label_logs: Sequence[Log],
    spec: LogSpec,
    account: Account,
    *,
    watcher: Watcher | None = None,
    wait: Duration | None = None,
) -> Iterator[Rows]:
    """Each prediction once, in no particular order; those with no label in batches of their own.

    An id repeated with another value is an error. With --skip-invalid its first value stands, and
    the conflict is counted. With a `wait`, the predictions of the log's last `wait` get no label.
    """
    newest: Any = np.datetime64("0001-01-01", "us")
    count = min(
        sum(log.stored for log in (*logs, *label_logs)) // PARTITION_BYTES + 1, MAX_PARTITIONS
    )

    def timed(rows: Rows) -> Rows:
        nonlocal newest
        if wait and rows.time is not None:
            is_past = rows.time < np.datetime64(int(clock.time()) + FURTHEST_AHEAD, "s")
            newest = rows.time.max(where=is_past, initial=newest)
        return rows

    with tempfile.TemporaryDirectory(prefix="streamevals-") as folder:

        def spread(side: Side, files: Sequence[Log]) -> HashPartitions:
            rows = read_rows(files, spec, account, side=side, watcher=watcher)
            return HashPartitions(Path(folder, side), count, map(timed, rows))

        try:
            labels, predictions = spread("labels", label_logs), spread("predictions", logs)
        except OSError as error:
            raise InputError(f"The join cannot write to {folder}: {error}. Set TMPDIR.") from None
        account.verify(spec)
        cutoff = newest - np.timedelta64(wait.seconds, "s") if wait else None
        jobs = (partial(_join, predictions, labels, i, spec, cutoff) for i in range(count))
        with closing(ahead(jobs)) as results:
            for batches, counted in results:
                account.merge(counted)
                yield from filter(len, batches)


def _join(
    predictions: HashPartitions,
    labels: HashPartitions,
    partition: int,
    spec: LogSpec,
    cutoff: np.datetime64 | None,
) -> tuple[list[Rows], Account]:
    (left_ids, left), (right_ids, right) = predictions.read(partition), labels.read(partition)
    encoded = concat_ids(left_ids + right_ids).dictionary_encode()
    ids, (left_codes, right_codes) = (
        encoded.dictionary,
        np.split(to_numpy(encoded.indices), [len(left)]),
    )
    labels_read = len(right)
    if spec.label_time and len(right):
        latest = is_latest(right_codes, right["label_time"])
        right, right_codes = right[latest], right_codes[latest]
    left_rows, of_predictions = _first_rows(predictions, left, left_codes, ids, "prediction", spec)
    right_rows, of_labels = _first_rows(labels, right, right_codes, ids, "label", spec)

    is_labelled, is_due = right_rows >= 0, left_rows >= 0
    is_recent = np.zeros_like(is_due)
    if cutoff is not None and len(left):
        is_recent = is_due & (left["time"].take(left_rows) >= cutoff)
        is_due &= ~is_recent

    def rows_of(chosen: Array) -> Rows:
        return Rows(int(chosen.sum()), **predictions.unpack(left.take(left_rows[chosen])))

    both, held = is_due & is_labelled, int((is_recent & is_labelled).sum())
    joined = replace(rows_of(both), **labels.unpack(right.take(right_rows[both])))
    alone, recent = rows_of(is_due & ~is_labelled), rows_of(is_recent)
    if spec.default_label is None:
        of_predictions = of_predictions._replace(expired=len(alone))
    else:
        default = np.full(len(alone), spec.default_label) if spec.kind == "regression" else None
        coded = Coded([spec.default_label], np.zeros(len(alone), np.uint8), spelled=True)
        alone = replace(alone, label=coded if default is None else default)
        of_predictions = of_predictions._replace(defaulted=len(alone), waiting=len(recent) - held)
    of_labels = of_labels._replace(
        expired=int(is_labelled.sum()) - len(joined) - held, superseded=labels_read - len(right)
    )
    sides = (side._replace(matched=len(joined), held=held) for side in (of_predictions, of_labels))
    return [joined, alone, recent], account_of_join(*sides)


def _first_rows(
    side: HashPartitions, records: Array, codes: Array, ids: Column, role: Role, spec: LogSpec
) -> tuple[Array, OutcomeCounts]:
    """For each id its first row, or -1; and how many later rows are repeats or conflicts."""
    counts = OutcomeCounts()
    first = np.full(len(ids), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    later = np.flatnonzero(first[codes] != np.arange(len(codes)))
    if len(later):
        again, before = records[later], records[first[codes[later]]]
        compared = set(records.dtype.names or ()) - {"time", "label_time"}
        differ = np.column_stack([again[name] != before[name] for name in compared]).any(axis=1)
        if differ.any() and not spec.skip_invalid:
            row = later[differ.argmax()]
            a, b = side.unpack(records[[first[codes[row]], row]])[role].tolist()
            values = f"{a!r} and {b!r}" if a != b else "in different slices or with other weights"
            raise conflict_error(str(ids[codes[row]]), role, bool(spec.label_time), f", {values}")
        counts = OutcomeCounts(conflicting=int(differ.sum()), repeated=int((~differ).sum()))
    return np.where(first < len(codes), first, -1), counts
