"""A replay spread over a Dask cluster: each task replays some files, and runs merge as a tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from streamevals.errors import InputError, MergeError
from streamevals.integrations.dask import client_at
from streamevals.integrations.shards import FAN_IN
from streamevals.logs import Log
from streamevals.replay.job import Job
from streamevals.replay.once import replay_logs
from streamevals.replay.run import Run
from streamevals.sources.local.compactions import refuse_compactions
from streamevals.sources.local.fingerprint import Sighting

_MOST_BYTES_A_TASK = 2**28
_TASKS_A_THREAD = 2


def replay_on_cluster(job: Job, logs: Sequence[Log], address: str) -> Run:
    """What `replay_logs` gives for a settled job. `address` is a scheduler's, or "local"."""
    with client_at(address, most_workers=len(logs)) as client:
        threads = max(sum(client.nthreads().values()), 1)
        shares = _shares(logs, threads * _TASKS_A_THREAD)
        # Not pure: Dask must not answer with the run of a file that has grown since.
        level = [client.submit(_replay_share, job, share, pure=False) for share in shares]
        while len(level) > 1:
            branches = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            level = [client.submit(_merge_runs, *branch) for branch in branches]
        try:
            run = Run.from_bytes(level[0].result())
        except MergeError:
            run = None
    if run is None:
        # The files disagree on the negative class. Only their order tells which rows are bad.
        return replay_logs(job, logs)
    if not job.allow_repeats:
        sums = {log.file.path_hash: log.rows.sums for log in run.cursor.logs if log.rows}
        by_name = {log.name: sums.get(Sighting.of(log).path_hash, (0, 0)) for log in logs}
        refuse_compactions(logs, by_name, job.spec)
    return run


def _shares(logs: Sequence[Log], wanted: int) -> Iterator[list[Log]]:
    """Neighbouring files together, so that many small ones do not each cost a task and a state."""
    enough = min(sum(log.stored for log in logs) / wanted, _MOST_BYTES_A_TASK)
    share: list[Log] = []
    size = 0
    for log in logs:
        if share and size + log.stored > enough:
            yield share
            share, size = [], 0
        share.append(log)
        size += log.stored
    yield share


def _replay_share(job: Job, logs: list[Log]) -> bytes:
    return replay_logs(job, [_as_mounted_here(log) for log in logs]).to_bytes()


def _as_mounted_here(log: Log) -> Log:
    """On another machine, the same file may have another inode."""
    if log.remote:
        return log
    try:
        status = log.path.stat()
    except OSError as error:
        raise InputError(
            f"A Dask worker cannot read {log.path}: {error.strerror}. "
            "Every worker needs the logs at the same paths."
        ) from None
    return replace(log, inode=status.st_ino) if status.st_size == log.stored else log


def _merge_runs(*states: bytes) -> bytes:
    """Runs travel as bytes, so that a retried merge finds its inputs unchanged."""
    total, *others = map(Run.from_bytes, states)
    for run in others:
        if len({total.account.negative, run.account.negative} - {None}) > 1:
            raise MergeError("The logs have different negative classes.")
        total = total.merged(run, allow_repeats=True)  # as a plain replay counts each file named
    return total.to_bytes()
