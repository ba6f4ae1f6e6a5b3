"""Going on from a saved state: only new files, and the lines that old ones have gained."""

from collections.abc import Sequence

from streamevals.errors import InputError
from streamevals.logs import Log, Watcher
from streamevals.logs.reading import read_labels, read_predictions, read_rows
from streamevals.replay.job import Job
from streamevals.replay.late_labels import LateLabels, Waiting
from streamevals.replay.once import settled
from streamevals.replay.positions import Positions
from streamevals.replay.run import Run


class Follower:
    """Keeps a run up to date with its logs. After an error the run is not fit to save."""

    def __init__(self, job: Job, saved: Run | None, waiting: Waiting | None) -> None:
        """`waiting` is given when the labels are in other files."""
        if saved is not None and saved.flags and len(job.spec.probs) == 1 and not job.spec.classes:
            job = job.with_classes(saved.flags.get("classes"))
        self.job, self._waiting = job, waiting
        self._begin(saved or Run(job.accumulator(), flags=job.flags()), is_new=saved is None)

    def _begin(self, run: Run, is_new: bool) -> None:
        if not is_new:
            _refuse_other_flags(run, self.job, joins=self._waiting is not None)
        self.run = run
        self._positions = Positions(run.sources, self.job.spec)
        self._label_positions = Positions(run.label_sources, self.job.spec)
        self._late = None if self._waiting is None else LateLabels(self.job, run, self._waiting)

    def catch_up(
        self, logs: Sequence[Log], label_logs: Sequence[Log] = (), watcher: Watcher | None = None
    ) -> None:
        """Count what is new in the logs."""
        if not self.run.sources and (job := settled(self.job, logs)) != self.job:
            self._adopt(job)
        spec, tally, late = self.job.spec, self.run.tally, self._late
        parts = self._positions.unread(logs)
        label_parts = self._label_positions.unread(label_logs)
        new_logs, new_labels = [part.log for part in parts], [part.log for part in label_parts]
        if late is None:
            for rows in read_rows(new_logs, spec, tally, watcher=watcher, verify=False):
                self.job.feed(self.run.accumulator, rows)
        else:
            late.add_predictions(read_predictions(new_logs, spec, tally, watcher=watcher))
            late.add_labels(read_labels(new_labels, spec, tally, watcher=watcher))
            late.expire()
        for part in parts:
            self._positions.mark_read(part)
        for part in label_parts:
            self._label_positions.mark_read(part)

    def _adopt(self, job: Job) -> None:
        """The first predictions have named the classes. Any labels so far are read again."""
        self.job = job
        self._begin(Run(job.accumulator(), flags=job.flags(), notes=self.run.notes), is_new=True)


def _refuse_other_flags(run: Run, job: Job, joins: bool) -> None:
    if run.flags is None:
        raise InputError(
            "This state cannot be resumed: it was saved from Python, merged from unlike replays, "
            "or joined with --labels but no --resume. Start one with --resume, under another name."
        )
    flags = job.flags() | {"labels": joins}
    saved = run.flags | {"labels": run.joiner is not None}
    for name, value in flags.items():
        if saved.get(name) != value:
            raise InputError(
                f"--{name.replace('_', '-')} was {_worded(saved.get(name))} when the state was "
                f"saved, and is now {_worded(value)}. Repeat the flags, or save under another name."
            )


def _worded(value: object) -> str:
    if value is None or value is False or value == []:
        return "not given"
    return "given" if value is True else repr(value)
