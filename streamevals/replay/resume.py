"""Going on from a saved state, with only the rows that it has not counted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from streamevals.errors import InputError
from streamevals.joining.rules import Role, conflict_error
from streamevals.logs import Account, Reason, Rows, Watcher
from streamevals.logs.classes import ENOUGH_ROWS, infer_classes, infer_negative, lacks_classes
from streamevals.logs.fields import Side
from streamevals.logs.line_faults import LineFaults
from streamevals.replay.job import Job, Waiting
from streamevals.replay.late_labels import LateLabels
from streamevals.replay.run import Run
from streamevals.sources.local.cursor import FileCursor
from streamevals.sources.problems import Problems, named, note
from streamevals.sources.source import ColumnFaults, Request, Source

_MOST_STRAYS = 10  # more rows than this are not given up for other classes


class Follower:
    """Keeps a run up to date with its sources. `waiting` is given when labels have their own.

    After an error the run is not fit to save. A `tolerant` follower raises none: it skips the rows
    that it cannot use, and leaves a file that it cannot read to the end for a later poll.
    """

    def __init__(
        self, job: Job, saved: Run | None, waiting: Waiting | None, tolerant: bool = False
    ) -> None:
        self._asked = job  # with no classes that were inferred
        if saved is not None:
            if saved.flags and lacks_classes(job.spec):
                job = job.with_classes(saved.flags.get("classes"))
            if saved.flags and saved.flags.get("format_1_spelling"):
                job = replace(job, spec=replace(job.spec, format_1_spelling=True))
            # A state that was begun in format 1 has UTC panes, also under --timezone.
            job = replace(job, utc_panes=saved.accumulator.timeline.timezone is None)
            _refuse_other_flags(saved, job, joins=waiting is not None)
            saved.flags = job.flags()
        self._waiting, self.problems = waiting, Problems(tolerant)
        self._changes = 0
        self._outvoted: object = None  # classes that were inferred, tried and not taken
        self.admit: Callable[[Rows], Rows] = lambda rows: rows  # may amend each batch on its way in
        # Of the last poll: what each column's rows were like, and the logs that were not there.
        self.faults: list[ColumnFaults | LineFaults] = []
        self.absent: list[str] = []
        self._absent_labels: list[str] = []
        self._begin(job, saved or Run(job.accumulator(), flags=job.flags()))

    def _begin(self, job: Job, run: Run) -> None:
        self.job, self.run, run.is_resumed = job, run, True
        run.has_labels = bool(job.spec.label or self._waiting)
        self._late = self._waiting and LateLabels(run, self._waiting, job.default_label)

    @property
    def progress(self) -> tuple[int, ...]:
        """Changes whenever the run does."""
        return self._changes, self._late.joiner.outcomes.ids if self._late else 0

    def catch_up(
        self, logs: Source[FileCursor], labels: Source[FileCursor], watcher: Watcher | None = None
    ) -> None:
        """Count what is new. Nothing is, until the first predictions have named their classes."""
        count = partial(self._count, logs, labels, watcher or Watcher())
        account, self.faults, self._absent_labels = self.run.account, [], labels.absent()
        self.absent = [*logs.absent(), *self._absent_labels]
        if (min(account.read, account.labels_read) if self._late else account.used) < ENOUGH_ROWS:
            self._revise_classes(logs, labels, count)
        if not lacks_classes(self.job.spec):
            count()
        self.problems.end_poll()
        if self._late:
            # A label that cannot be read just now has not failed to come.
            absent = [*self._absent_labels, *labels.unwritten()]
            if absent and self._late.joiner.wait and not self.problems.tolerant:
                note(f"There is no log at {named(absent)}, so no row's wait ends.")
            self._late.end_poll(may_expire=not (absent or self.problems.failures))

    def _revise_classes(
        self, logs: Source[FileCursor], labels: Source[FileCursor], count: Callable[[], None]
    ) -> None:
        """While the rows are few they may have misled, and it is cheap to count them again."""
        job, run = self.job, self.run
        side: Side = "labels" if self._late else "rows"
        try:
            classes = infer_classes(logs.preview, self._asked.spec).classes or job.spec.classes
            negative = infer_negative((labels if self._late else logs).preview, job.spec, side)
        except Exception as error:  # which counting, if it can go on, will meet and put to a file
            if lacks_classes(job.spec):
                self.problems.record_at("--probs", error)
            return
        if run.account.negative is None:
            run.account.negative = negative
        inferred = classes, run.account.negative if negative is None else negative
        if inferred in ((job.spec.classes, run.account.negative), self._outvoted):
            return
        revised = job.with_classes(classes)
        fresh = Run(revised.accumulator(), flags=revised.flags(), monitor=run.monitor)
        fresh.account.negative, fresh.slice_formats = inferred[1], run.slice_formats
        self._begin(revised, fresh)
        try:
            count()
        finally:
            self._begin(job, run)
        lost = run.cursor.logs_not_in(fresh.cursor)
        lost += run.label_cursor.logs_not_in(fresh.label_cursor)
        were_stray = _rows_held(run) <= min(_MOST_STRAYS, _rows_held(fresh) / 10)
        if lost and not were_stray:
            self._outvoted = inferred
            return
        if lost:
            names = named(lost)
            note(f"The first rows had stray classes. Those of {names}, now gone, no longer count.")
        self._begin(revised, fresh)
        self._changes += 1

    def _count(
        self, logs: Source[FileCursor], labels: Source[FileCursor], watcher: Watcher
    ) -> None:
        run, late = self.run, self._late
        request = Request(self.job.spec, "predictions" if late else "rows", run.account, watcher)
        tables, cursor = logs.read(run.cursor, request)
        batches: Iterator[tuple[Role, Rows]] = (("prediction", rows) for rows in tables.rows)
        label_cursor, faults = run.label_cursor, list(tables.faults)
        if late:
            known = Account().merge(run.account).merge(tables.account)
            request = replace(request, side="labels", so_far=known)
            label_tables, label_cursor = labels.read(label_cursor, request)
            if self.problems.tolerant:
                self._changes += late.joiner.pin_panes()
            batches = late.batches(tables, label_tables)
            tables.account.merge(label_tables.account)
            faults += label_tables.faults
        self.faults = faults or self.faults
        run.account.merge(tables.account)
        for role, rows in batches:
            if role == "prediction":
                rows = self.admit(rows)
                run.clock.observe(rows)
            refused = self._feed(late.add if late else run.add, rows, role)
            if role == "label":
                run.account.unused_labels[Reason.INVALID_LABEL] += refused
            elif (
                late or rows.label is not None or not run.has_labels
            ):  # or they are skipped already
                run.account.skipped[Reason.INVALID_ROW] += refused
                run.account.used -= 0 if late else refused
        self._changes += cursor is not run.cursor or label_cursor is not run.label_cursor
        run.cursor, run.label_cursor = cursor, label_cursor

    def _feed(self, add: Callable[[Rows], None], rows: Rows, role: Role) -> int:
        """How many of the rows were refused."""
        refusals = []
        if self.problems.tolerant:
            refusals = _feed_all_but_refused(add, rows)
        else:
            add(rows)
        if refusals:
            why = getattr(refusals[0], "problem", refusals[0])
            note(f"Skipped {len(refusals):,} of the {role}s: {why}")
        for id in self._late.conflicts() if self._late else ():
            if not self.job.spec.skip_invalid:
                raise conflict_error(id, role, bool(self.job.spec.label_time))
            note(f"The id {id!r} has conflicting {role}s. The first stands.")
        return len(refusals)


def _rows_held(run: Run) -> int:
    return run.full_account().used + (run.joiner.outcomes.waiting if run.joiner else 0)


def _feed_all_but_refused(feed: Callable[[Rows], None], rows: Rows) -> list[InputError]:
    """An error for each row that `feed` will not take. A call that raises must change nothing."""
    try:
        feed(rows)
    except InputError as error:
        if len(rows) == 1:
            return [error]
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return [refusal for half in halves for refusal in _feed_all_but_refused(feed, half)]
    return []


def _refuse_other_flags(run: Run, job: Job, joins: bool) -> None:
    if run.flags is None:
        raise InputError(
            "This state cannot be resumed: it was saved from Python, merged from unlike replays, "
            "or joined with --labels but no --resume. Start one with --resume, under another name."
        )
    flags = job.flags() | {"labels": joins}
    saved = run.flags | {"labels": run.joiner is not None}
    for name, value in flags.items():
        # Dates that told their own order before may now need it to be given.
        if saved.get(name) != value and not (name == "time_format" and saved.get(name) is None):
            raise InputError(
                f"--{name.replace('_', '-')} was {_worded(saved.get(name))} when the state was "
                f"saved, and is now {_worded(value)}. Repeat the flags, or save under another name."
            )


def _worded(value: object) -> str:
    if value is None or value is False or value == []:
        return "not given"
    return "given" if value is True else repr(value)
