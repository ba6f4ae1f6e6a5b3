"""Logs of predictions and of labels through a LabelJoiner, which keeps what waits between runs."""

import heapq
import time as clock
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from streamevals.inputs.times import Instants
from streamevals.joining.forgetting import MEMORY
from streamevals.joining.ids import as_objects
from streamevals.joining.joiner import LabelJoiner
from streamevals.joining.partitions import as_integers_if_exact
from streamevals.joining.rules import Role
from streamevals.logs import Rows
from streamevals.replay.job import Waiting
from streamevals.replay.run import Run
from streamevals.sources.problems import note
from streamevals.sources.source import Tables
from streamevals.tables.arrays import is_text, to_numpy

_SECONDS_BETWEEN_NOTES = 60
_FEWEST_TO_DOUBT = 10  # unusable labels, with no other among them


class LateLabels:
    def __init__(self, run: Run, waiting: Waiting, default_label: Any) -> None:
        self._clock, self._waiting = run.clock, waiting
        wait = waiting.wait and str(waiting.wait)
        checked = LabelJoiner(
            run.accumulator.blank() if run.joiner else run.accumulator,
            wait,
            default_label=default_label,
            max_ids=waiting.max_ids,
        )
        self.joiner = run.joiner = run.joiner or checked
        self.joiner.wait, self.joiner.evict = checked.wait, True
        self._told, self._told_at = self._let_go(), -float("inf")
        self._maybe_too_late = 0  # labels, since the last note of them

    def batches(self, predictions: Tables, labels: Tables) -> Iterator[tuple[Role, Rows]]:
        """The predictions and then the labels; or in step, if the joiner has too little room."""
        joiner, sizes = self.joiner, (predictions.account.read, labels.account.labels_read)
        if sizes[1] > labels.account.unused_labels.total():
            self._clock.labels_were_unusable = False
        elif sizes[1] >= _FEWEST_TO_DOUBT:
            self._clock.labels_were_unusable = True
            note(f"None of the {sizes[1]:,} new labels is usable. No row's wait ends until one is.")
        joiner.max_ids = 2 * self._waiting.max_ids  # since labels may be in this very poll
        is_crowded = joiner.outcomes.ids + sizes[0] > joiner.max_ids

        def side(role: Role, tables: Tables, size: int) -> Iterator[tuple[float, Role, Rows]]:
            done = 0
            for rows in tables.rows:
                yield done / size if is_crowded else 0, role, rows
                done += len(rows)

        sides = side("prediction", predictions, sizes[0]), side("label", labels, sizes[1])
        return ((role, rows) for _, role, rows in heapq.merge(*sides, key=itemgetter(0)))

    def add(self, rows: Rows) -> None:
        if rows.prediction is None:
            label_time = None if rows.label_time is None else Instants(rows.label_time)
            now, before = _instant(self._clock.now()), self.joiner.outcomes
            self.joiner.add_labels(_ids(rows), rows.label, time=now, label_time=label_time)
            # Once rows are final and forgotten, a correction looks like a label that came early.
            if label_time is not None and before.predictions.matched > before.ids - before.waiting:
                self._maybe_too_late += self.joiner.outcomes.labels.waiting - before.labels.waiting
        else:
            time = _instant(self._clock.now()) if rows.time is None else Instants(rows.time)
            self.joiner.add_predictions(
                _ids(rows),
                rows.prediction,
                rows.weight,
                by=rows.by,
                time=time,
                cluster=rows.cluster,
            )

    def conflicts(self) -> list[str]:
        """The ids of the latest few since the last call."""
        ids = list(self.joiner.recent_conflicts)
        self.joiner.recent_conflicts.clear()
        return ids

    def end_poll(self, may_expire: bool) -> None:
        self.joiner.max_ids = self._waiting.max_ids
        if may_expire and not self._clock.labels_were_unusable:
            self.joiner.expire(_instant(self._clock.now()))
        else:
            self.joiner.make_room()
        if clock.time() > self._told_at + _SECONDS_BETWEEN_NOTES:
            self._tell_of_losses()

    def _tell_of_losses(self) -> None:
        if self._let_go() > self._told:
            note(
                f"Predictions that had no label within --wait {self.joiner.wait}, and never count: "
                f"{self._let_go() - self._told:,}. With no --wait, they all wait for their labels."
            )
            self._told, self._told_at = self._let_go(), clock.time()
        if self._maybe_too_late:
            note(
                f"New labels that found no prediction: {self._maybe_too_late:,}. Any that corrects "
                f"a row older than {self.joiner.wait or MEMORY} does not count. For later "
                "corrections, replay from the start with a longer --wait."
            )
            self._maybe_too_late, self._told_at = 0, clock.time()

    def _let_go(self) -> int:
        """The predictions that have waited in vain. The joiner itself tells of evictions."""
        outcomes = self.joiner.outcomes
        return outcomes.predictions.expired - outcomes.evicted_predictions


def _instant(seconds: float) -> Instants:
    return Instants(np.array(int(seconds * 1e6), "M8[us]"))


def _ids(rows: Rows) -> Any:
    ids = as_integers_if_exact(rows.id)
    return as_objects(ids.to_pylist()) if is_text(ids) else to_numpy(ids)
