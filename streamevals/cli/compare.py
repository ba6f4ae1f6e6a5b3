"""`streamevals compare`."""

import filecmp
import pickle
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

from streamevals.cli.answers import FAILED, AnswerFormat, AnswerFormatFlag, answer
from streamevals.cli.flags import (
    AllowRepeats,
    ReadingFlags,
    SelectionFlags,
    Text,
    argument,
    flag,
    slices_in,
)
from streamevals.cli.jobs import job_of
from streamevals.cli.opening import data_at, progress
from streamevals.cli.source_flags import SourceFlags
from streamevals.decisions import comparison
from streamevals.decisions.paired import Pair, compare_in_passes
from streamevals.decisions.parts import Parts
from streamevals.decisions.same_rows import SAME_COLUMN
from streamevals.errors import InputError, StateError
from streamevals.inputs.arrays import Columns
from streamevals.logs import Account, Log
from streamevals.replay.job import Job
from streamevals.replay.run import Run, differing_flags
from streamevals.results.overview import MAX_SKIPPED, RowCounts
from streamevals.sources.local.fingerprint import LogFile

_ROWS_KEPT = 2**21  # up to here, the second pass reads from memory
_NAME_TWO = "Name two models' columns: --score A --score B, or --pred A --pred B."


def compare(
    inputs: Annotated[
        list[str],
        argument("LOG... | STATE [STATE]", "Logs, or files from --save."),
    ],
    *,
    score: Annotated[list[str] | None, flag("COL", "A's score, and again for B's.")] = None,
    pred: Annotated[
        list[str] | None, flag("COL", "A's class or number, and again for B's.")
    ] = None,
    metric: Annotated[Text, flag("NAME", "The metric that decides; by default the first.")] = None,
    a: Annotated[list[str] | None, flag("COL=VALUE", "A's slice of a state.")] = None,
    b: Annotated[list[str] | None, flag("COL=VALUE", "B's slice of a state.")] = None,
    against: Annotated[
        Literal["previous"] | None, flag("previous", "A is the period before that of --last.")
    ] = None,
    by: Annotated[
        list[str] | None, flag("COL", "Explain the difference by its slices. Repeatable.")
    ] = None,
    fail_if: Annotated[
        comparison.FailIf | None,
        flag("VERDICT", "Exit with 1 if B is worse, or not-better, or rows are too few."),
    ] = None,
    max_skipped: Annotated[
        float, flag("SHARE", "With --fail-if: of rows that could not be used.")
    ] = MAX_SKIPPED,
    html: Annotated[Path | None, flag("FILE", "Also write a page to this file.")] = None,
    allow_repeats: AllowRepeats = False,
    reading: ReadingFlags,
    connecting: SourceFlags,
    window: SelectionFlags,
    format: AnswerFormatFlag = AnswerFormat.table,
) -> None:
    """Tell whether model B is better than model A, or this week worse than the last.

    Two columns of a log are compared row by row, and two states, slices or periods as separate
    samples.

    \b
    Examples:
      streamevals compare log.csv --label churned --score current --score candidate
      streamevals compare log.csv --label price --pred old --pred new --task regression
      streamevals compare last-week.state this-week.state --where country=de
      streamevals compare s.state --last 7d --against previous --by country
      streamevals compare s.state --a arm=old --b arm=new --fail-if worse
    """
    if html is not None:
        from streamevals.render.page import check_destination

        check_destination(html)
    parts = Parts(slices_in(a, "--a"), slices_in(b, "--b"), window.slices(), window.last, against)
    if not (score or pred) and reading == ReadingFlags() and connecting == SourceFlags():
        (found, accounts), rows = _of_states(inputs, parts, by, metric), None
    elif parts != Parts() or by:
        raise InputError(
            "--last, --where, --a, --b and --by go with one or two states, not with logs. "
            "Replay each model's column with --by and --save, and compare those. A state takes "
            "none of the flags that read a log."
        )
    else:
        found, rows = _of_logs(inputs, score, pred, metric, reading, connecting, allow_repeats)
        accounts = [rows]

    if html is not None:  # first, since a closed pipe ends the printing
        found.to_html(html)
    blocks, fields = found.blocks(), found.to_dict() if format == AnswerFormat.json else {}
    if rows is not None:
        blocks, fields = [str(rows), *blocks], {"rows": rows.to_dict(), **fields}
    problems = [one for own in accounts if fail_if for one in own.too_many_skipped(max_skipped)]
    if problems:
        blocks, fields = [*blocks, f"Failed: {problems[0]}"], fields | {"problems": problems}
    answer(format, blocks, fields)
    if problems or (fail_if is not None and found.fails_if(fail_if)):
        sys.exit(FAILED)


def _of_logs(
    inputs: list[str],
    score: list[str] | None,
    pred: list[str] | None,
    metric: Text,
    reading: ReadingFlags,
    connecting: SourceFlags,
    allow_repeats: bool,
) -> tuple[comparison.Comparison, RowCounts]:
    columns = score or pred or []
    if len(columns) != 2 or (score and pred):
        raise InputError(_NAME_TWO)
    if columns[0] == columns[1]:
        raise InputError(SAME_COLUMN)
    if reading.task in ("multilabel", "ranking") or reading.outputs:
        raise InputError(
            "Logs are compared by one score, class or number a row. For rows of lists, replay each "
            "model with --save and compare the states, or pair them with se.compare_paired."
        )
    job = job_of(
        reading,
        [metric] if metric else [],
        **{"score" if score else "pred": columns[0]},
        second=columns[1],
    )
    data = data_at(job, inputs, reading.labels, connecting.access(inputs, reading.labels))
    passes = _Passes(replace(job, allow_repeats=allow_repeats), data.logs, data.labels)
    found = compare_in_passes(passes.read, job.accumulator(), metric)
    return replace(found, names=(columns[0], columns[1])), passes.account.row_counts()


def _of_states(
    states: Sequence[str], parts: Parts, by: list[str] | None, metric: Text
) -> tuple[comparison.Comparison, list[RowCounts]]:
    if len(states) > 2 or (len(states) == 1 and not parts.differ):
        raise InputError(
            "Give two saved states; or one, with --a and --b or with --last and --against "
            f"previous; or logs. For logs: {_NAME_TWO}"
        )
    if len(states) == 2 and parts.against:
        raise InputError("--against previous goes with one state.")
    try:
        names_of_runs = states[:1] if _is_copy(states[0], states[-1]) else states
        runs = list(map(Run.load, names_of_runs))
    except StateError as error:
        raise StateError(f"{error}\nIf these are logs: {_NAME_TWO}") from error
    traffic = [run.traffic() for run in runs]  # of one run, the rows on both sides are known alike
    a, b = parts.of(traffic[0], traffic[-1])
    names = a.name, b.name
    if len(states) == 2:
        names = f"{states[0]} {a.name}".strip(), f"{states[1]} {b.name}".strip()
    found = comparison.compare(a.groups, b.groups, metric=metric, by=by)
    cautions = tuple(_cautions(*runs)) if runs[1:] else ()
    return replace(found, names=names, cautions=cautions), [run.row_counts() for run in runs]


def _cautions(a: Run, b: Run) -> Iterator[str]:
    for name, values in differing_flags(
        a.flags, b.flags, ("threshold", "weight", "filter")
    ).items():
        first, second = ("not given" if value is None else value for value in values)
        yield f"--{name} was {first} for A, and {second} for B."
    if shared := a.cursor.log_in_both(b.cursor):
        yield f"Both hold rows of {shared[0]}, and the test takes their rows to be different ones."


def _is_copy(a: str, b: str) -> bool:
    are_files = Path(a).is_file() and Path(b).is_file()
    return a == b or (are_files and filecmp.cmp(a, b, shallow=False))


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
        from streamevals.sources.local.compactions import read_rows_once

        if self._kept:
            yield from self._kept
            return
        self.account = account = Account()
        read = read_rows if self._job.allow_repeats else read_rows_once
        with progress([*self._logs, *self._labels]) as watcher:
            for rows in (
                read_joined(self._logs, self._labels, self._job.spec, account, watcher=watcher)
                if self._labels
                else read(self._logs, self._job.spec, account, watcher=watcher)
            ):
                label, a, b = rows.label, rows.prediction, rows.second
                if label is None:
                    continue
                both = Columns.of(label, a, rows.weight), Columns.of(label, b, rows.weight)
                pair = Pair(*both, rows.cluster)
                self._kept = [*self._kept, pair] if account.used <= _ROWS_KEPT else []
                yield pair
        verify(self._job, account)
