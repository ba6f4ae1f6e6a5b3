"""`streamevals replay`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

from streamevals.cli.flags import (
    AllowRepeats,
    GroupingFlags,
    Logs,
    Overwrite,
    PredictionFlags,
    ReadingFlags,
    Reference,
    Save,
    Text,
    Wait,
    flag,
    switch,
)
from streamevals.cli.jobs import job_of, waiting_of
from streamevals.cli.opening import data_at, progress
from streamevals.cli.output import Output
from streamevals.cli.source_flags import SourceFlags
from streamevals.columns import MAX_IDS
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.logs import Log
from streamevals.render.subject import Subject
from streamevals.replay.guard import save_over, saved_run, writing_state
from streamevals.replay.job import Job
from streamevals.replay.overviews import overview_of, reference_at
from streamevals.replay.run import Run

if TYPE_CHECKING:
    from streamevals.replay.resume import Follower
    from streamevals.sources.mixed import Sources


def replay(
    logs: Logs,
    predictions: PredictionFlags,
    reading: ReadingFlags,
    grouping: GroupingFlags,
    connecting: SourceFlags,
    output: Output,
    reference: Reference = None,
    save: Save = None,
    overwrite: Overwrite = False,
    resume: Annotated[bool, switch("Add only what --save has not counted.")] = False,
    wait: Wait = None,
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
    waiting = waiting_of(reading, wait, max_ids, follows=resume)
    if wait and not resume and (reading.default_label is None or not grouping.time):
        raise InputError("--wait goes with --resume, or with --default-label and --time.")
    if dask and (resume or reading.labels):
        raise InputError("--dask cannot take --resume or --labels. Replay without it.")
    access = connecting.access(logs, reading.labels, follows=resume)
    with writing_state(save, follows=resume):
        if resume and save:
            from streamevals.logs.reading import check_columns
            from streamevals.replay.resume import Follower
            from streamevals.sources.mixed import Sources

            saved = saved_run(save)
            follower = Follower(job, saved, waiting)
            sources = [
                Sources(follower.problems, allow_repeats).add(names, own, save, saved is not None)
                for names, own in zip((logs, reading.labels or []), access, strict=True)
            ]
            if saved is None:
                check_columns(sources[0].files, sources[1].files, job.spec)
            run = _resumed(follower, *sources)
            run.save(save)
            subject = run.subject()
        else:
            data = data_at(job, logs, reading.labels, access, save)
            job = replace(job, allow_repeats=allow_repeats)
            wait_for = waiting.wait if waiting else None
            run = _replayed(job, data.logs, data.labels, dask, save is not None, wait_for)
            run.cursor = replace(run.cursor, streams=data.positions)
            if save is not None:
                save_over(save, run, overwrite)
            # A run remembers its logs only if it is saved, and its flags only if it can go on.
            read, labels = ([log.name for log in side] for side in (data.logs, data.labels))
            subject = Subject(read, labels, job.flags())
    output.show(overview_of(run, usual), replace(subject, reference=reference))


def _replayed(
    job: Job, logs: list[Log], labels: list[Log], dask: Text, remember: bool, wait: Duration | None
) -> Run:
    from streamevals.replay.once import replay_logs, verify, with_inferred_classes

    if dask and (whole := [log.name for log in logs if log.reader]):
        raise InputError(f"--dask spreads files, and {whole[0]} is none. Replay without it.")
    job = with_inferred_classes(job, logs)
    if dask:
        from streamevals.replay.cluster import replay_on_cluster

        run = replay_on_cluster(job, logs, dask)
    else:
        with progress([*logs, *labels]) as watcher:
            run = replay_logs(job, logs, labels, watcher, remember, wait)
    verify(job, run.account)
    return run


def _resumed(follower: "Follower", logs: "Sources", labels: "Sources") -> Run:
    from streamevals.replay.once import verify

    with progress([*logs.files, *labels.files]) as watcher:
        follower.catch_up(logs, labels, watcher)
    verify(follower.job, follower.run.full_account(), is_resumed=True)
    return follower.run
