"""Joining predictions with their labels, in either order."""

import time as clock
from collections import deque
from collections.abc import Mapping
from threading import RLock
from typing import Any, Self

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import Saveable, restore
from streamevals.accumulators.traffic import Traffic, with_gaps
from streamevals.columns import MAX_IDS
from streamevals.errors import InputError
from streamevals.inputs.arrays import as_column
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import as_seconds, fast_seconds
from streamevals.joining import forgetting, saving, values
from streamevals.joining.feeding import feed
from streamevals.joining.in_memory import Join
from streamevals.joining.ledger import OPEN
from streamevals.joining.outcomes import Outcomes
from streamevals.results.report import Report
from streamevals.results.reports import Reports


class LabelJoiner(Saveable, saved=True):
    """Feeds `accumulator` each row whose prediction and label have both come.

    A row waits for its partner until `expire` finds it older than `wait`, or with no `wait` for
    good. Then a prediction takes the `default_label`, if there is one. An id that comes again with
    the same value counts once; with another value, the first stands. At `max_ids` joined ids are
    forgotten first, and then the earliest rows that wait; without `evict`, new ids are refused.

    >>> from streamevals import ROCAUC
    >>> joiner = LabelJoiner(ROCAUC(), wait="3d")
    >>> joiner.add_predictions(["a", "b", "c"], [0.9, 0.2, 0.7])
    >>> joiner.add_labels(["b", "a"], [0, 1])
    >>> joiner.accumulator.result(), joiner.counts["waiting"]
    (1.0, 1)
    """

    _saved_attributes = frozenset({"_join", "_lock"})
    _new_lock = staticmethod(RLock)  # so that a signal handler can save in the middle of a change

    def __init__(
        self,
        accumulator: Accumulator[Any],
        wait: Any = None,
        *,
        default_label: Any = None,
        max_ids: int = MAX_IDS,
        evict: bool = True,
    ) -> None:
        if not options.accumulator(accumulator, "LabelJoiner").config.task.has_labels:
            raise InputError(f"{accumulator.config.kind} takes no labels, so it needs no joiner.")
        self._join = join = Join(accumulator)
        self.wait = None if wait is None else Duration.parse(wait, "wait")
        self.max_ids = options.whole_number(max_ids, "max_ids", range(1, 10**9 + 1))
        self.evict = bool(evict)
        if default_label is not None:
            if self.wait is None:
                raise InputError("default_label needs wait: how long a label may take to come.")
            if join.task.has_vectors:
                raise InputError("default_label is one value, and these labels are lists.")
            column = as_column(default_label, "default_label", 1)
            join.task, labels = values.held_labels(join.task, column)
            join.default_label, join.spelled = labels.item(), values.is_spelled(column)
        self._make_lock()

    # Reading

    @property
    def closed(self) -> Accumulator[Any]:
        """The accumulator that was given, which has the rows that are final."""
        return self._join.closed

    @property
    def default_label(self) -> Any:
        return self._join.default_label

    @property
    def recent_conflicts(self) -> deque[str]:
        with self._lock:
            return self._join.completed().recent_conflicts

    @property
    def outcomes(self) -> Outcomes:
        with self._lock:
            return self._join.completed().outcomes

    @property
    def counts(self) -> Mapping[str, int]:
        """Every row given is in one of these; a match is of two, a prediction and a label."""
        predictions, labels = self.counts_by_side.values()
        both = {name: count + labels[name] for name, count in predictions.items()}
        return both | {"matched": predictions["matched"]}

    @property
    def counts_by_side(self) -> Mapping[str, Mapping[str, int]]:
        """The counts of the "predictions" and of the "labels"."""
        return self.outcomes.in_brief()

    @property
    def evicted(self) -> int:
        """Of the expired rows, those that went early for want of room."""
        return self.outcomes.evicted

    @property
    def accumulator(self) -> Accumulator[Any]:
        """The one that was given; or while labels may be corrected, a copy with those rows too."""
        with self._lock:
            join = self._join.completed()
            if join.default_label is not None or not join.outcomes.open:
                return join.closed
            whole, open_rows = join.closed.copy(), np.flatnonzero(join.ledger["has"] & OPEN)
            feed(whole, join.columns_to_feed(open_rows), join.spelled)
            return whole

    @property
    def predictions(self) -> Accumulator[Any]:
        """Every prediction so far, labelled or not, in the same groups: for `drift`."""
        with self._lock:
            return self._join.completed().predictions.copy()

    def traffic(self) -> Traffic:
        with self._lock:
            labelled, predictions = self.accumulator.copy(), self.predictions
            if labelled.n < self.counts["matched"]:  # it was reset, and the joiner was not
                predictions = with_gaps(predictions)
            return Traffic(labelled, [predictions])

    def report(self, reference: Accumulator[Any] | None = None) -> Report | Reports:
        """The accumulator's, with `predictions`, `labelled_share` and any drift."""
        if isinstance(self.closed, Rolling):  # whose two windows hold different rows
            if reference is not None:
                raise InputError("For a Rolling, call drift(reference, joiner.predictions).")
            return self.accumulator.report()
        usual = None if reference is None else Traffic.of(options.accumulator(reference, "report"))
        return self.traffic().report(usual)

    # Adding

    def add_predictions(
        self,
        ids: Any,
        y_pred: Any,
        weight: Any = None,
        *,
        by: Any = None,
        time: Any = None,
        cluster: Any = None,
    ) -> None:
        """One row or a batch. The row will land in the pane of this `time`, by default now."""
        with self._lock:
            join = self._join.completed()
            is_fast = weight is None and cluster is None and not join.closed.is_clustered
            has_room = join.outcomes.ids < self.max_ids
            if is_fast and has_room and join.add_one_prediction(ids, y_pred, by, time):
                forgetting.tidy(join, self.max_ids, 1)
            else:
                arguments = ids, y_pred, weight, by, time, cluster
                self._add_batch(values.read_predictions(join.task, join.closed, *arguments))

    def add_labels(
        self, ids: Any, y_true: Any, *, time: Any = None, label_time: Any = None
    ) -> None:
        """One row or a batch. `time`, by default now, only says how long a label may wait.

        With `label_time`, an id's latest label stands, until `expire` makes it final.
        """
        with self._lock:
            join = self._join.completed()
            if time is None and label_time is None and join.add_one_label(ids, y_true):
                forgetting.tidy(join, self.max_ids, 1)
            else:
                zone = join.closed.timeline.timezone
                self._add_batch(values.read_labels(join.task, zone, ids, y_true, time, label_time))

    def _add_batch(self, arrivals: values.Arrivals | None) -> None:
        if arrivals:
            self._join.add_batch(arrivals, None if self.evict else self.max_ids)
            forgetting.tidy(self._join, self.max_ids, len(arrivals.columns["id"]))

    # Forgetting

    def reset(self) -> None:
        """Forget every row and every id."""
        with self._lock:
            self._join.reset()

    def make_room(self) -> None:
        """Keep to `max_ids`. It is done whenever rows are added."""
        with self._lock:
            forgetting.make_room(self._join.completed(), self.max_ids)

    def pin_panes(self) -> bool:
        """Until the next call, fold no pane that is held now, so that it can be judged.

        Gives whether any that the last call pinned have been let go.
        """
        with self._lock:
            if not (holder := self._join.completed().holder):
                return False
            held = holder.held
            holder.pin(False)
            forgetting.tidy(self._join, self.max_ids, 0)
            holder.pin(True)
            return holder.held != held

    def expire(self, now: Any = None) -> None:
        """Make final, and forget, the ids that are older than `wait`.

        A joined row is as old as its prediction. With no `wait`, it goes 7 days after it was
        joined, and no other row does.
        """
        zone = self.closed.timeline.timezone
        seconds = clock.time() if now is None else fast_seconds(now, zone)
        if seconds is None:
            seconds = as_seconds(now, 1, zone)[0]
        with self._lock:
            forgetting.expire(self._join.completed(), seconds, self.wait, self.max_ids)

    # Saving

    def to_state(self) -> dict[str, Any]:
        with self._lock:
            chosen = {
                "wait": self.wait and str(self.wait),
                "default_label": self.default_label,
                "max_ids": self.max_ids,
                "evict": self.evict,
            }
            return {"kind": self.kind, "options": chosen, **saving.state_of(self._join.completed())}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        chosen = dict(state["options"])
        if state["spelled"] and isinstance(chosen.get("default_label"), str | int):
            chosen["default_label"] = values.as_spelled([chosen["default_label"]])
        joiner = cls(restore(state["of"]), **chosen)
        saving.restore_into(joiner._join, state)
        return joiner

    def _other_attributes(self) -> dict[str, Any]:
        unsaved = {"_blank": self.closed.blank(), "recent_conflicts": self.recent_conflicts}
        return super()._other_attributes() | unsaved

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A pickle also keeps the class of the accumulator."""
        vars(self).update(attributes)
        self._join.closed = vars(self).pop("_blank").with_contents(self.closed._change())
        self._join.recent_conflicts = vars(self).pop("recent_conflicts")

    def __repr__(self) -> str:
        return f"<LabelJoiner wait={self.wait}: {dict(self.counts)}>"
