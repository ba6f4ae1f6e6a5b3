"""`streamevals replay`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from streamevals.cli.flags import (
    AllowRepeats,
    Grouping,
    Logs,
    Overwrite,
    Predictions,
    Reading,
    Reference,
    Save,
    Text,
    flag,
    switch,
)
from streamevals.cli.jobs import data_at, job_of, logs_at, progress, waiting_of
from streamevals.cli.output import Output
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.joining.joiner import MAX_IDS
from streamevals.logs import Log
from streamevals.replay.guard import save_over, saved_run, writing_state
from streamevals.replay.job import Job
from streamevals.replay.overviews import overview_of, reference_at
from streamevals.replay.run import Run

if TYPE_CHECKING:
    from streamevals.replay.resume import Follower
    from streamevals.sources.local.files import LocalFiles


def replay(
    logs: Logs,
    predictions: Predictions,
    reading: Reading,
    grouping: Grouping,
    output: Output,
    reference: Reference = None,
    save: Save = None,
    overwrite: Overwrite = False,
    resume: Annotated[bool, switch("--resume", "Add only what --save has not counted.")] = False,
    wait: Annotated[
        Text, flag("30d", "How long a row waits for its label; by default for good.")
    ] = None,
    max_ids: Annotated[
        int, flag("N", "With --resume, the most ids that are remembered.")
    ] = MAX_IDS,
    allow_repeats: AllowRepeats = False,
    dask: Annotated[
        Text, flag("ADDRESS", "Spread the files over a Dask cluster, or local.")
    ] = None,
) -> None:
    """Compute metrics from prediction logs.

    \b
    Examples:
      streamevals replay log.csv --label churned --score risk
      streamevals replay logs/ --label y --score p --by country --time t --every 1d --save s.state
      streamevals replay log.parquet --label animal --probs cat,dog,eel
      streamevals replay log.jsonl --label price --pred estimate --task regression
      streamevals replay today.csv --score risk --reference last-month.state
      streamevals replay scores/ --score p --labels truth.csv --id order --label fraud
    """
    job = job_of(reading, output.named_metrics, **asdict(predictions), **asdict(grouping))
    usual, has_labels = reference_at(reference), bool(job.spec.label or reading.labels)
    output.chosen_metrics(Run(job.accumulator(), has_labels=has_labels).blank_report(usual))
    if resume and save is None:
        raise InputError("--resume needs --save, the state to go on from.")
    if overwrite and (resume or save is None):
        raise InputError("--overwrite goes with --save, and not with --resume.")
    if allow_repeats and not resume:
        raise InputError("--allow-repeats goes with --resume.")
    waiting = waiting_of(reading, wait, max_ids, follows=resume)
    if wait and not resume and (reading.default_label is None or not grouping.time):
        raise InputError("--wait goes with --resume, or with --default-label and --time.")
    if dask and (resume or reading.labels):
        raise InputError("--dask cannot take --resume or --labels. Replay without it.")
    with writing_state(save, follows=resume):
        if resume and save:
            from streamevals.logs.reading import check_columns
            from streamevals.replay.resume import Follower
            from streamevals.sources.local.files import LocalFiles

            saved = saved_run(save)
            follower = Follower(job, saved, waiting)
            sources = [
                LocalFiles(
                    names, logs_at(names, save, saved is not None), follower.problems, allow_repeats
                )
                for names in (logs, reading.labels or [])
            ]
            if saved is None:
                check_columns(sources[0].logs, sources[1].logs, job.spec)
            run = _resumed(follower, *sources)
            run.save(save)
        else:
            found, labels = data_at(job, logs, reading.labels, save)
            run = _replayed(
                job, found, labels, dask, save is not None, waiting.wait if waiting else None
            )
            if save is not None:
                save_over(save, run, overwrite)
    output.show(overview_of(run, usual))


def _replayed(
    job: Job, logs: list[Log], labels: list[Log], dask: Text, remember: bool, wait: Duration | None
) -> Run:
    from streamevals.replay.once import replay_logs, settled, verify

    job = settled(job, logs)
    if dask:
        from streamevals.replay.cluster import replay_on_cluster

        run = replay_on_cluster(job, logs, dask)
    else:
        with progress([*logs, *labels]) as watcher:
            run = replay_logs(job, logs, labels, watcher, remember, wait)
    verify(job, run.account)
    return run


def _resumed(follower: "Follower", logs: "LocalFiles", labels: "LocalFiles") -> Run:
    from streamevals.replay.once import verify

    with progress([*logs.logs, *labels.logs]) as watcher:
        follower.catch_up(logs, labels, watcher)
    verify(follower.job, follower.run.full_account(), is_resumed=True)
    return follower.run
