"""The one reading path: blocks are cut and parsed ahead, in threads, and checked in order."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs import formats
from streamevals.logs.account import Account
from streamevals.logs.classes import infer_classes, infer_negative
from streamevals.logs.drop_invalid import drop_invalid
from streamevals.logs.fields import Side, fields_of, paths_of
from streamevals.logs.files import Log
from streamevals.logs.formats.block import ParseJob, RawBlock
from streamevals.logs.formats.text import TextJob
from streamevals.logs.hashing import rough_sums, row_hashes
from streamevals.logs.parsing import ParsedBlock, column_hint, gather, parse
from streamevals.logs.rows import Rows, Watcher
from streamevals.logs.spec import LogSpec
from streamevals.logs.threads import ahead
from streamevals.tables.spelling import first_step


class _Worked(NamedTuple):
    """A parsed block, and as far as the watcher asks, the hashes and sums of each log's rows."""

    batch: ParsedBlock
    hashes: Sequence[tuple[Log, Array]] = ()
    sums: Sequence[tuple[Log, int, int]] = ()


def read_rows(
    logs: Sequence[Log],
    spec: LogSpec,
    account: Account,
    *,
    side: Side = "rows",
    watcher: Watcher | None = None,
) -> Iterator[Rows]:
    """The usable rows of logs. Once all have been read, the caller runs `account.verify`.

    The "predictions" of a join have an `id` and no label, and what is `used` of them is the join's
    to count. Its "labels" have only `id`, `label` and perhaps `label_time`.
    """
    if side != "labels":
        spec = infer_classes(partial(preview, logs), spec)
    if side != "predictions" and account.negative is None:
        account.negative = infer_negative(partial(preview, logs), spec, side)
    jobs = formats.jobs(logs, paths_of(spec, side), spec.encoding)
    return read_blocks(jobs, spec, side, account, watcher or Watcher())


def preview(
    logs: Sequence[Log], paths: Sequence[str], encoding: str | None
) -> Generator[tuple[Log, RawBlock], None, None]:
    """The blocks of those logs that can be read. The others are for `read_rows` to report."""
    for log in logs:
        with suppress(InputError), closing(formats.jobs([log], paths, encoding)) as jobs:
            for _, job in jobs:
                yield log, job()


def sides_of(logs: Sequence[Log], label_logs: Sequence[Log]) -> dict[Side, Sequence[Log]]:
    return {"predictions": logs, "labels": label_logs} if label_logs else {"rows": logs}


def check_columns(logs: Sequence[Log], label_logs: Sequence[Log], spec: LogSpec) -> None:
    """Refuse a name that no log has, before the long read. That is left to report all else."""
    for side, files in sides_of(logs, label_logs).items():
        for field in fields_of(spec, side):
            if field.sources or any(_may_hold(log, field.name, spec) for log in files):
                continue
            with closing(preview(files, paths_of(spec, side), spec.encoding)) as blocks:
                for log, block in islice(blocks, 1):
                    gather(log, block, [field], spec)  # which names the file, where it must have it
                    hint = column_hint(field, [*block.names(), *log.partitions])
                    Account(columns={field.name: hint}).verify(spec)


def _may_hold(log: Log, path: str, spec: LogSpec) -> bool:
    try:
        in_folders = first_step(path, list(log.partitions)) is not None
        return in_folders or formats.may_hold(log, path, spec.encoding)
    except (InputError, OSError, pa.ArrowException):
        return True


def read_blocks(
    jobs: Iterable[tuple[Log, ParseJob]],
    spec: LogSpec,
    side: Side,
    account: Account,
    watcher: Watcher,
) -> Iterator[Rows]:
    """The usable rows of any source's raw columns. Each is in `account` before it is given."""
    fields = fields_of(spec, side)
    # Two predicted classes alone would often have the same sum by chance.
    summed = ["prediction", "label"] if spec.pred and spec.kind == "binary" else ["prediction"]

    def work(log: Log, job: ParseJob) -> list[_Worked]:
        batch = parse(gather(log, job(), fields, spec), spec)
        if not (watcher.on_hashes or watcher.on_sums):
            return [_Worked(batch)]
        logs, bounds = [log], np.array([0, batch.block.size])
        if isinstance(job, TextJob) and len(job.parts) > 1:
            if watcher.on_hashes and batch.block.size != job.piece.line_ends:
                # A record may have run on into the next file, and states keep these hashes.
                return [done for part in job.parts for done in work(*part)]
            starts = np.cumsum([part.piece.line_ends for _, part in job.parts[:-1]])
            logs = [log for log, _ in job.parts]
            bounds = np.insert(bounds, 1, batch.block.records_above(starts))
        if batch.raw.records is not None:
            bounds = np.searchsorted(batch.raw.records, bounds)
        hashes, sums = [], []
        if watcher.on_hashes:
            hashes = [*zip(logs, np.split(row_hashes(batch), bounds[1:-1]), strict=True)]
        if watcher.on_sums:
            counts = np.diff(bounds).tolist()
            sums = [*zip(logs, counts, rough_sums(batch, bounds, summed), strict=True)]
        return [_Worked(batch, hashes, sums)]

    with closing(ahead(partial(work, log, job) for log, job in jobs)) as results:
        for batch, hashes, sums in (done for result in results for done in result):
            account.note_columns(batch.hints)
            rows, unlabelled, skipped = drop_invalid(batch, spec, account, watcher)
            if side == "labels":
                account.labels_read += len(rows) + skipped.total()
                account.unused_labels += skipped
            else:
                account.read += len(rows) + skipped.total()
                account.skipped += skipped
            if side == "rows":
                account.used += len(rows)
            if watcher.on_hashes:
                for log, of_log in hashes:
                    watcher.on_hashes(log, of_log)
            if watcher.on_sums:
                for log, count, total in sums:
                    watcher.on_sums(log, count, total)
            if watcher.on_columns:
                watcher.on_columns([(log, len(own)) for log, own in hashes], batch)
            if watcher.on_progress:
                watcher.on_progress(batch.block.stored)
            yield from filter(len, (rows.with_clicks_as_labels(), unlabelled))
