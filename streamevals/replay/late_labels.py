"""Logs of predictions and of labels through a LabelJoiner, which keeps what waits between runs."""

import time as clock
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.errors import InputError
from streamevals.inputs.times import as_seconds
from streamevals.joining.joiner import MAX_IDS, LabelJoiner
from streamevals.logs import Rows
from streamevals.replay.job import Job, as_read
from streamevals.replay.run import Run


@dataclass(frozen=True)
class Waiting:
    wait: str = "7d"
    max_ids: int = MAX_IDS
    evict: bool = False


class LateLabels:
    """Waiting is measured on the log's own clock, so that an old log's rows wait as long as new."""

    def __init__(self, job: Job, run: Run, waiting: Waiting) -> None:
        self._job, self._run = job, run
        checked = LabelJoiner(run.accumulator, waiting.wait, max_ids=waiting.max_ids)
        self.joiner = run.joiner = run.joiner or checked
        self.joiner.wait, self.joiner.max_ids = checked.wait, checked.max_ids
        self.joiner.evict = waiting.evict

    def now(self) -> float:
        """The newest prediction's time, and as much again as has passed since it was read."""
        return clock.time() - float(self._run.notes.get("log_lag", 0))

    def add_predictions(self, batches: Iterable[Rows]) -> None:
        notes = self._run.notes
        for rows in batches:
            ids, times = rows.ids, self.now() if rows.time is None else rows.time
            if rows.time is not None:
                lag = max(clock.time() - float(as_seconds(rows.time, len(rows)).max()), 0)
                notes["log_lag"] = min(lag, notes.get("log_lag", lag))
            if rows.time is not None and self._job.spec.every:
                starts = self._job.pane_starts(rows.time).tolist()
                first = dict(zip(reversed(ids), reversed(starts), strict=True))
                is_known = self.joiner.has_prediction
                self._run.tally.panes.update(s for id, s in first.items() if not is_known(id))
            prediction = as_read(rows.prediction)
            self.joiner.add_predictions(ids, prediction, rows.weight, by=rows.by, time=times)
            self._refuse_conflicts("predictions")

    def add_labels(self, batches: Iterable[Rows]) -> None:
        if self._job.spec.label_time:
            batches = list(batches)
        latest = _latest_times(batches) if self._job.spec.label_time else None
        for rows in batches:
            ids, labels = rows.ids, as_read(rows.label)
            if latest is not None and rows.label_time is not None:
                is_latest = rows.label_time.view(np.int64) == [latest[id] for id in ids]
                self._run.tally.labels["superseded label"] += int((~is_latest).sum())
                ids, labels = np.array(ids, object)[is_latest], labels[is_latest]
            self.joiner.add_labels(ids, labels, time=self.now())
            self._refuse_conflicts("labels")

    def _refuse_conflicts(self, side: str) -> None:
        if self.joiner.recent_conflicts and not self._job.spec.skip_invalid:
            raise InputError(
                f"The id {self.joiner.recent_conflicts[0]!r} has conflicting {side}. A counted row "
                "cannot be taken back: pass --skip-invalid, to keep the first and count the others."
            )

    def expire(self) -> None:
        self.joiner.expire(self.now())
        panes, timeline = self._run.tally.panes, self._run.accumulator.timeline
        if timeline.every and timeline.panes_kept and panes:
            oldest = timeline.every.pane(max(panes)) - timeline.panes_kept + 1
            first_kept = timeline.every.start(oldest).timestamp()
            for start in [start for start in panes if start < first_kept]:
                del panes[start]


def _latest_times(batches: Iterable[Rows]) -> dict[str, int]:
    latest: dict[str, int] = {}
    for rows in batches:
        times: Any = rows.label_time
        for id, time in zip(rows.ids, times.view(np.int64).tolist(), strict=True):
            latest[id] = max(time, latest.get(id, time))
    return latest
