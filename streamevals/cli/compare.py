"""`streamevals compare`."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Annotated

import typer

from streamevals.cli.answers import AnswerFormat, Format, answer, report_in
from streamevals.cli.flags import Reading, Text, Window, flag
from streamevals.cli.jobs import job_of
from streamevals.cli.opening import data_at, progress
from streamevals.cli.source_flags import Connecting
from streamevals.decisions import comparison
from streamevals.decisions.paired import Pair, compare_in_passes
from streamevals.errors import InputError, StateError
from streamevals.inputs.arrays import Columns
from streamevals.logs import Account, Log
from streamevals.replay.job import Job
from streamevals.sources.local.fingerprint import LogFile

_ROWS_KEPT = 2**21  # up to here, the second pass reads from memory
_NAME_TWO = "Name two models' columns: --score A --score B, or --pred A --pred B."


def compare(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="LOG... | STATE STATE", help="Logs, or two files from --save."),
    ],
    *,
    score: Annotated[list[str] | None, flag("COL", "A's score, and again for B's.")] = None,
    pred: Annotated[
        list[str] | None, flag("COL", "A's class or number, and again for B's.")
    ] = None,
    metric: Annotated[Text, flag("NAME", "The metric that decides; by default the first.")] = None,
    reading: Reading,
    connecting: Connecting,
    window: Window,
    format: AnswerFormat = Format.table,
) -> None:
    """Tell whether model B is better than model A, or this week worse than the last.

    Two columns of a log are compared row by row, and two states as separate samples.

    \b
    Examples:
      streamevals compare log.csv --label churned --score current --score candidate
      streamevals compare log.csv --label price --pred old --pred new --task regression
      streamevals compare last-week.state this-week.state --where country=de
    """
    if not (score or pred) and reading == Reading() and connecting == Connecting():
        found = _of_states(inputs, window, metric)
        return answer(format, found.blocks(), found.to_dict())
    columns = score or pred or []
    if len(columns) != 2 or (score and pred):
        raise InputError(_NAME_TWO)
    if window != Window():
        raise InputError("--last and --where go with two states, not with logs.")
    job = job_of(
        reading,
        [metric] if metric else [],
        **{"score" if score else "pred": columns[0]},
        second=columns[1],
    )
    data = data_at(job, inputs, reading.labels, connecting.access(inputs, reading.labels))
    passes = _Passes(job, data.logs, data.labels)
    found = compare_in_passes(passes.read, job.accumulator(), metric)
    found, rows = replace(found, names=(columns[0], columns[1])), passes.account.row_counts()
    return answer(format, [str(rows), *found.blocks()], {"rows": rows.to_dict(), **found.to_dict()})


def _of_states(states: Sequence[str], window: Window, metric: Text) -> comparison.Comparison:
    if len(states) != 2:
        raise InputError(f"Give two saved states, or logs. For logs: {_NAME_TWO}")
    try:
        a, b = (report_in(state, window) for state in states)
    except StateError as error:
        raise StateError(f"{error}\nIf these are logs: {_NAME_TWO}") from error
    return replace(comparison.compare(a, b, metric=metric), names=(states[0], states[1]))


class _Passes:
    """The rows of logs, as often as they are asked for, and the same even if a log grows."""

    def __init__(self, job: Job, logs: Sequence[Log], labels: Sequence[Log]) -> None:
        self._job, self.account = job, Account()
        self._logs, self._labels = (list(map(self._as_it_is_now, side)) for side in (logs, labels))
        self._kept: list[Pair] = []
        self._spool: IO[bytes] | None = None

    def _as_it_is_now(self, log: Log) -> Log:
        if log.reader or log.remote:
            return log
        file = LogFile(log, self._job.spec)
        return log if log.is_compressed() else file.between(0, file.length)

    def read(self) -> Iterator[Pair]:
        if not any(log.reader for log in (*self._logs, *self._labels)):
            yield from self._read()
            return
        if self._spool is None:  # a query that is run again may give other rows
            self._spool = TemporaryFile()  # noqa: SIM115
            for each in chain(self._read(), [None]):
                pickle.dump(each, self._spool, pickle.HIGHEST_PROTOCOL)
        self._spool.seek(0)
        while pair := pickle.load(self._spool):
            yield pair

    def _read(self) -> Iterator[Pair]:
        from streamevals.joining.on_disk import read_joined
        from streamevals.logs.reading import read_rows
        from streamevals.replay.once import verify

        if self._kept:
            yield from self._kept
            return
        self.account = account = Account()
        with progress([*self._logs, *self._labels]) as watcher:
            for rows in (
                read_joined(self._logs, self._labels, self._job.spec, account, watcher=watcher)
                if self._labels
                else read_rows(self._logs, self._job.spec, account, watcher=watcher)
            ):
                label, a, b = rows.label, rows.prediction, rows.second
                if label is None:
                    continue
                pair = Columns.of(label, a, rows.weight), Columns.of(label, b, rows.weight)
                self._kept = [*self._kept, pair] if account.used <= _ROWS_KEPT else []
                yield pair
        verify(self._job, account)
