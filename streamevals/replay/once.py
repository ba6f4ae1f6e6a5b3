"""A replay of whole logs, from nothing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.traffic import predictions_of
from streamevals.errors import InputError
from streamevals.groups.keys import NO_PANE
from streamevals.inputs.durations import Duration
from streamevals.logs import Account, Log, Reason, Watcher
from streamevals.logs.classes import infer_classes, infer_codes
from streamevals.logs.reading import preview, read_rows, sides_of
from streamevals.replay.job import Job
from streamevals.replay.run import Run
from streamevals.results.overview import listed
from streamevals.sources.local.compactions import read_rows_once
from streamevals.sources.local.whole import WholeFiles
from streamevals.tables.codes import Codes, LateCodeError

_ONLY_UNLABELLED = Reason.MISSING_LABEL, Reason.NO_LABEL, Reason.NO_LABEL_YET, Reason.WAIT_NOT_OVER


def with_inferred_classes(job: Job, logs: Sequence[Log]) -> Job:
    """The job with the classes that the logs name, where one column holds all probabilities."""
    return replace(job, spec=infer_classes(partial(preview, logs), job.spec))


def replay_logs(
    job: Job,
    logs: Sequence[Log],
    label_logs: Sequence[Log] = (),
    watcher: Watcher | None = None,
    remember: bool = True,
    wait: Duration | None = None,
) -> Run:
    """The run of a `settled` job over these logs, which may be only some; see `verify`.

    `remember` takes the logs' fingerprints, which only a saved state needs.
    """
    try:
        return _replay(job, logs, label_logs, watcher, remember, wait, Codes())
    except LateCodeError:
        sides = sides_of(logs, label_logs)
        codes = infer_codes({side: partial(preview, sides[side]) for side in sides}, job.spec)
        return _replay(job, logs, label_logs, watcher, remember, wait, codes)


def _replay(
    job: Job,
    logs: Sequence[Log],
    label_logs: Sequence[Log],
    watcher: Watcher | None,
    remember: bool,
    wait: Duration | None,
    codes: Codes,
) -> Run:
    run = Run(job.accumulator(), Account(codes=codes), flags=None if label_logs else job.flags())
    run.has_labels = bool(job.spec.label or label_logs)
    files = WholeFiles(logs if remember else (), job.spec)
    if remember:
        logs = files.logs
    if remember and not label_logs:  # only a run that can be resumed needs its rows' hashes
        watcher = replace(watcher or Watcher(), on_hashes=files.sketch)
    if label_logs:
        from streamevals.joining.on_disk import read_joined

        run.predictions = predictions_of(run.accumulator)
        if isinstance(run.predictions, Grouped):
            run.predictions.hold(NO_PANE)  # until it is known which panes have labels
        batches = read_joined(logs, label_logs, job.spec, run.account, watcher=watcher, wait=wait)
    else:
        read = read_rows if job.allow_repeats else read_rows_once
        batches = read(logs, job.spec, run.account, watcher=watcher or Watcher())
    for rows in batches:
        run.add(rows)
    if label_logs:
        run.keep_labelled_panes()
    run.cursor = files.cursor()
    return run


def verify(job: Job, account: Account, is_resumed: bool = False) -> None:
    """Refuse what only the whole of the logs can show. A resumed run may yet get its rows."""
    account.verify(job.spec)
    if not account.wanted and is_resumed:
        return
    if not account.read:
        raise InputError("The logs hold no rows.")
    if not account.wanted:
        raise InputError(f"--filter leaves none of the {account.read:,} rows.")
    unlabelled = sum(account.skipped[why] for why in _ONLY_UNLABELLED)
    if not (account.used or unlabelled):
        reasons = listed(account.row_counts().skipped)
        raise InputError(
            f"None of the {account.read:,} rows could be used ({reasons}). Check the columns named."
        )
    orphans = account.unused_labels[Reason.NO_PREDICTION]
    has_joined = account.used > account.defaulted or account.skipped[Reason.WAIT_NOT_OVER]
    if orphans and not has_joined and not is_resumed:
        raise InputError(
            f"None of the {account.read:,} rows could be used with a label ({orphans:,} labels "
            "have no prediction). Check that the ids are written alike on both sides: 007 is not 7."
        )
