"""Joining predictions with their labels, in either order."""

import logging
import time as clock
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from threading import RLock
from typing import Any, Self

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import Saveable, restore
from streamevals.accumulators.traffic import Traffic, predictions_of, with_gaps
from streamevals.columns import MAX_IDS, Array, Coded
from streamevals.errors import InputError, StreamevalsError
from streamevals.inputs.arrays import (
    Column,
    as_array,
    as_column,
    as_predictions,
    check_aligned,
    flat,
    is_scalar,
)
from streamevals.inputs.categories import as_class
from streamevals.inputs.clusters import as_stand_ins
from streamevals.inputs.durations import Duration
from streamevals.inputs.numbers import as_weights
from streamevals.inputs.slices import as_slice_columns, is_slice, plain_slice, zipped
from streamevals.inputs.times import as_seconds, plain_seconds
from streamevals.joining.feeding import FED, arguments_for, feed
from streamevals.joining.ids import hashes_of, read_ids
from streamevals.joining.ledger import JOINED, LABEL, OPEN, PREDICTION, Ledger
from streamevals.joining.matching import Matches, match
from streamevals.joining.outcomes import Outcomes
from streamevals.joining.pages import ledger_of, pages_of
from streamevals.joining.pane_keeping import PaneHolder
from streamevals.joining.values import (
    are_numbers,
    as_objects,
    as_spelled,
    plain_labels,
    plain_predictions,
)
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.tasks.task import Task

MEMORY = Duration(7, "d")  # of joined ids, where there is no wait
_CONFLICTS_KEPT = 10
_SPARE = 64  # a full joiner frees this part of its room, so that it need not for every row
_FULL = (
    "The joiner is full: %s rows %s. Raise max_ids (--max-ids), shorten the wait, or check that "
    "the ids match on both sides."
)

Step = Callable[[], None]  # a change that has been worked out; running it again completes it
logger = logging.getLogger("streamevals")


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

    _saved_attributes = frozenset({"closed", "_predictions", "_outcomes", "_ledger", "_holder"})
    _saved_attributes |= {"_lock", "_task", "_spelled", "_unfinished"}
    _new_lock = staticmethod(RLock)

    def __init__(
        self,
        accumulator: Accumulator[Any],
        wait: Any = None,
        *,
        default_label: Any = None,
        max_ids: int = MAX_IDS,
        evict: bool = True,
    ) -> None:
        self.closed = options.accumulator(accumulator, "LabelJoiner")  # the rows that are final
        self._task, self._spelled = accumulator.config.task, False  # which knows the waiting rows
        if not self._task.has_labels:
            raise InputError(f"{accumulator.config.kind} takes no labels, so it needs no joiner.")
        if self._task.has_vectors:
            raise InputError("A joiner takes one label a row. Join rows of lists before `update`.")
        self.wait = None if wait is None else Duration.parse(wait, "wait")
        self.max_ids = options.whole_number(max_ids, "max_ids", range(1, 10**9 + 1))
        self.evict = bool(evict)
        self.default_label: Any = None
        if default_label is not None:
            if self.wait is None:
                raise InputError("default_label needs wait: how long a label may take to come.")
            column = as_column(default_label, "default_label", 1)
            self._task, labels = plain_labels(self._task, column)
            self.default_label, self._spelled = labels.item(), _is_spelled(column)
        self.recent_conflicts: deque[str] = deque(maxlen=_CONFLICTS_KEPT)
        self._ledger, self._outcomes = Ledger(), Outcomes()
        self._count_predictions_in(predictions_of(accumulator))
        # A step that is due, unless that accumulator has still taken only so many rows.
        self._unfinished: tuple[Step, Accumulator[Any] | None, int] | None = None
        self._make_lock()

    def _count_predictions_in(self, predictions: Accumulator[Any]) -> None:
        self._predictions, self._holder, timeline = predictions, None, predictions.timeline
        if isinstance(predictions, Grouped) and timeline.every and timeline.keep:
            self._holder = PaneHolder(timeline.every, predictions)

    # Reading

    @property
    def outcomes(self) -> Outcomes:
        with self._lock:
            self._finish()
            return self._outcomes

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
            if self.default_label is not None or not self.outcomes.open:
                return self.closed
            whole = self.closed.copy()
            feed(whole, self._rows(np.flatnonzero(self._ledger["has"] & OPEN)), self._spelled)
            return whole

    @property
    def predictions(self) -> Accumulator[Any]:
        """Every prediction so far, labelled or not, in the same groups: for `drift`."""
        with self._lock:
            self._finish()
            return self._predictions.copy()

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

    def has_prediction(self, id: str | int) -> bool:
        """Whether another prediction with this id would be a repeat or a conflict."""
        with self._lock:
            self._ledger, ids = self._ledger.for_ids(read_ids(flat(as_array(id, "id"), "id")))
            row, _ = self._ledger.find_one(ids.item())
            return row >= 0 and bool(self._ledger["has"][row] & PREDICTION)

    def _rows(self, rows: Array) -> dict[str, Array]:
        return {name: self._ledger.take(name, rows) for name in FED if name in self._ledger.columns}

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
            self._finish()
            if cluster is not None and not self.closed.is_clustered:
                raise InputError("cluster needs a Clustered, such as Clustered(BinaryMetrics()).")
            id = None if self.closed.is_clustered else self._plain_id(ids)
            if id is not None and weight is None and self._predict(id, y_pred, by, time):
                return
            check_aligned(ids, y_pred, weight, by, time, cluster)
            id_column, names = as_array(ids, "ids"), self.closed.by
            column = as_predictions(y_pred, is_scalar(id_column), self._task.columns)
            batch = _with_ids(id_column, column, "y_pred")
            if not (rows := len(column)):
                return
            task, batch["prediction"] = plain_predictions(self._task, column)
            batch["time"] = self.closed.timeline.read(time, rows)
            keys = as_slice_columns(names, by, rows)
            if self.closed.is_clustered:  # a row's cluster waits with it as its last slice value
                keys.append(as_stand_ins(cluster, rows))
            if keys:
                slices = zipped(keys, rows)
                batch["slice"] = as_objects(slices.values).take(slices.codes)
            weights = as_weights(None if weight is None else as_column(weight, "weight", rows))
            if weights is not None:
                batch["weight"] = weights
            self._join(task, PREDICTION, batch, _is_spelled(column))

    def add_labels(
        self, ids: Any, y_true: Any, *, time: Any = None, label_time: Any = None
    ) -> None:
        """One row or a batch. `time`, by default now, only says how long a label may wait.

        With `label_time`, an id's latest label stands, until `expire` makes it final.
        """
        with self._lock:
            self._finish()
            id = self._plain_id(ids) if time is None and label_time is None else None
            if id is not None and self._label(id, y_true):
                return
            check_aligned(ids, y_true, time, label_time)
            column, zone = flat(as_array(y_true, "y_true"), "y_true"), self.closed.timeline.timezone
            batch = _with_ids(as_array(ids, "ids"), column, "y_true")
            if not (rows := len(column)):
                return
            task, batch["label"] = plain_labels(self._task, column)
            batch["label_arrival"] = as_seconds(clock.time() if time is None else time, rows, zone)
            if label_time is not None:
                batch["label_time"] = as_seconds(label_time, rows, zone)
            self._join(task, LABEL, batch, _is_spelled(column))

    # The two commonest calls of a server need no arrays. Each gives False if it is anything else.

    def _plain_id(self, id: Any) -> str | int | None:
        """One id, as the ledger holds it."""
        if self._ledger.has_text:
            return str(id) if type(id) in (str, int) else None
        return id if type(id) is int and -(2**63) <= id < 2**63 else None

    def _predict(self, id: str | int, y_pred: Any, by: Any, time: Any) -> bool:
        """A plain prediction with a new id."""
        ledger, closed, score = self._ledger, self.closed, self._task.admit_prediction(y_pred)
        slices, seconds = plain_slice(closed.by, by), closed.timeline.read_plain(time)
        row, slot = ledger.find_one(id)
        has_room = ledger.size < ledger.capacity and self._outcomes.ids < self.max_ids
        if row >= 0 or not has_room or "prediction" not in ledger.columns:
            return False
        if type(score) not in (float, str, int) or slices is None or seconds is None:
            return False
        if self._holder:
            self._holder.before_adding(self._groups, seconds, seconds)
        values = {"has": PREDICTION, "prediction": score, "time": seconds}
        values |= {"slice": slices} if slices else {}
        write = partial(ledger.write_one, id, ledger.size, slot, values)
        add = partial(self._predictions.update, score, **self._where(slices, seconds))
        self._commit(write, self._outcomes.after(PREDICTION, new=1), self._predictions, add)
        self._tidy(1)
        return True

    def _label(self, id: str | int, y_true: Any) -> bool:
        """A plain label whose prediction waits, and which is final at once."""
        ledger, columns = self._ledger, self._ledger.columns
        row, slot = ledger.find_one(id)
        if row < 0 or columns["has"].item(row) != PREDICTION or "label" not in columns:
            return False
        if self.default_label is not None or self._spelled or not self._task.admits_label(y_true):
            return False
        label = as_class(y_true) if columns["label"].dtype.hasobject else float(y_true)
        known = {name: columns[name].item(row) for name in FED if name in columns}
        values = {"has": JOINED, "label": label, "label_arrival": clock.time()}
        weight, where = known.get("weight"), self._where(known.get("slice", ()), known["time"])
        write = partial(ledger.write_one, id, row, slot, values)
        add = partial(self.closed.update, label, known["prediction"], weight, **where)
        self._commit(write, self._outcomes.after(LABEL, matched=1), self.closed, add)
        self._tidy(1)
        return True

    def _where(self, slices: tuple[Any, ...], seconds: float) -> dict[str, Any]:
        if not (slices or self.closed.timeline.every):
            return {}
        return arguments_for(self.closed, slices) | {"time": seconds}

    def _join(self, task: Task, side: int, batch: dict[str, Array], spelled: bool) -> None:
        """Nothing changes until the accumulators have taken their rows."""
        self._ledger, batch["id"] = self._ledger.for_ids(batch["id"])
        batch["hash"] = hashes_of(batch["id"])
        found, spelled = self._matches(side, batch), spelled or self._spelled
        ledger, start, partners = self._ledger, self._ledger.size, found.rows.take(found.matched)

        def part(indexes: Array, *names: str) -> dict[str, Array]:
            return {name: batch[name].take(indexes) for name in names or batch if name in batch}

        joined = part(found.matched, *(batch.keys() - {"id", "hash"}))
        label_times = joined.get("label_time", ledger.take("label_time", partners))
        is_open = (label_times > -np.inf) | (self.default_label is not None)
        outcomes = self._outcomes.after(
            side,
            new=len(found.new),
            matched=len(found.matched),
            opened=int(is_open.sum()),
            are_held=self.default_label is not None,
            conflicting=len(found.conflicting),
            superseded=found.superseded,
            repeated=found.repeated,
        )
        if outcomes.unfinished > self.max_ids and not self.evict:
            raise InputError(
                f"More than {self.max_ids:,} rows would be waiting for their partner. Check that "
                "ids are spelled alike on both sides; call expire(), or raise max_ids."
            )
        predictions = self._predictions
        if side == PREDICTION:
            if self._holder:
                self._holder.before_adding(self._groups, batch["time"].min(), batch["time"].max())
            predictions = predictions.copy()
            feed(predictions, part(np.sort(np.append(found.new, found.matched)), *FED), spelled)
        new = part(found.new) | {"has": np.full(len(found.new), side, np.uint8)}
        joined["has"] = (JOINED | OPEN * is_open).astype(np.uint8)
        corrections = found.rows.take(found.corrected), part(found.corrected, "label", "label_time")
        recent = [
            *self.recent_conflicts,
            *map(str, batch["id"][found.conflicting[-_CONFLICTS_KEPT:]]),
        ]

        def write() -> None:
            ledger.append(start, new)
            ledger.write(partners, joined)
            ledger.write(*corrections)
            self._task, self._spelled, self._predictions = task, spelled, predictions
            self.recent_conflicts = deque(recent, _CONFLICTS_KEPT)

        add = None
        if not is_open.all():
            final = self._rows(partners[~is_open]) | part(found.matched[~is_open], *FED)
            add = partial(feed, self.closed, final, spelled)
        self._commit(write, outcomes, self.closed, add)
        self._tidy(len(batch["id"]))

    def _matches(self, side: int, batch: Mapping[str, Array]) -> Matches:
        """Against a ledger with room for the new ids."""
        found = match(self._ledger, side, batch)
        if self._ledger.size + len(found.new) <= self._ledger.capacity:
            return found
        before, self._ledger = self._ledger, self._ledger.with_room(len(found.new))
        return found if self._ledger.size == before.size else match(self._ledger, side, batch)

    def _commit(
        self, write: Step, outcomes: Outcomes, fed: Accumulator[Any], add: Step | None
    ) -> None:
        """`add` gives rows to `fed`. If it takes them, the rest follows whatever interrupts."""

        def take_effect() -> None:
            write()
            self._outcomes = outcomes

        try:
            if add:
                self._unfinished = take_effect, fed, fed.rows_taken
                add()
            self._unfinished = take_effect, None, 0
        except StreamevalsError:
            self._unfinished = None
            raise
        finally:
            self._finish()

    def _finish(self) -> None:
        """Complete the last change, which an interrupt or a fork may have cut short."""
        if self._unfinished:
            step, fed, rows = self._unfinished
            if fed is None or fed.rows_taken != rows:
                self._unfinished = step, None, 0
                step()
            self._unfinished = None

    # Forgetting

    def reset(self) -> None:
        """Forget every row and every id."""
        with self._lock:
            self.closed.reset()
            self._ledger, self._outcomes, self._unfinished = Ledger(), Outcomes(), None
            self.recent_conflicts.clear()
            self._count_predictions_in(predictions_of(self.closed))

    @property
    def _groups(self) -> Any:
        return self._predictions, self.closed

    def _tidy(self, changed: int) -> None:
        if self._outcomes.ids > self.max_ids:
            self._make_room()
        outcomes = self._outcomes
        if self._holder and self._holder.is_due(changed, outcomes.ids, outcomes.waiting):
            has = self._ledger["has"]
            is_held = (has > JOINED) & (self.default_label is not None)
            self._holder.release(self._groups, self._ledger["time"][(has == PREDICTION) | is_held])

    def make_room(self) -> None:
        """Keep to `max_ids`. It is done whenever rows are added."""
        with self._lock:
            if self.outcomes.ids > self.max_ids:
                self._make_room()

    def pin_panes(self) -> bool:
        """Until the next call, fold no pane that is held now, so that it can be judged.

        Gives whether any that the last call pinned have been let go.
        """
        with self._lock:
            if not (holder := self._holder):
                return False
            held = holder.held
            holder.pin(False)
            self._tidy(0)
            holder.pin(True)
            return holder.held != held

    def _make_room(self) -> None:
        def earliest(is_chosen: Array) -> Array:
            excess = self._outcomes.ids - self.max_ids + self.max_ids // _SPARE
            return is_chosen.nonzero()[0][: max(excess, 0)]

        self._close(earliest(self._ledger["has"] == JOINED))
        if self._outcomes.ids <= self.max_ids:
            return
        if self.default_label is None and len(rows := earliest(self._ledger["has"] > JOINED)):
            self._close(rows)
            logger.warning(
                _FULL, f"{len(rows):,}", "were made final early, so no correction counts"
            )
        if self._outcomes.ids > self.max_ids:
            # With a default label, joined rows go too, or the positive ones alone would count.
            rows = earliest(self._ledger["has"] > 0)
            outcomes = self._outcomes.after_eviction(self._ledger.census(rows))
            self._commit(partial(self._ledger.forget, rows), outcomes, self.closed, None)
            logger.warning(
                _FULL, f"{len(rows):,}", "were let go while they waited, and never count"
            )

    def expire(self, now: Any = None) -> None:
        """Make final, and forget, the ids that are older than `wait`.

        A joined row is as old as its prediction. With no `wait`, it goes 7 days after it was
        joined, and no other row does.
        """
        zone = self.closed.timeline.timezone
        seconds = clock.time() if now is None else plain_seconds(now, zone)
        if seconds is None:
            seconds = as_seconds(now, 1, zone)[0]
        with self._lock:
            self._finish()
            ledger, cutoff = self._ledger, seconds - (self.wait or MEMORY).seconds
            has, is_early = ledger["has"], ledger["time"] < cutoff
            is_label_early = ledger["label_arrival"] < cutoff
            if self.wait:
                is_due = np.where(has == LABEL, is_label_early, is_early & (has > 0))
            else:
                is_due = (has >= JOINED) & is_early & is_label_early
            self._close(rows := is_due.nonzero()[0])
            self._tidy(len(rows))
            if self._outcomes.ids < ledger.size // 4:
                self._ledger = ledger.with_room(0)

    def _close(self, rows: Array) -> None:
        """Count those of these that can be counted and are not yet, and forget them all."""
        if not len(rows):
            return
        has, has_default = self._ledger.take("has", rows), self.default_label is not None
        is_counted = (has > JOINED) | ((has == PREDICTION) & has_default)
        add = None
        if is_counted.any():
            final = self._rows(rows[is_counted])
            if has_default:
                kind = float if are_numbers(self._task)["label"] else object
                default = np.array(self.default_label, kind)
                final["label"] = np.where(
                    has[is_counted] & LABEL, final.get("label", default), default
                )
            add = partial(feed, self.closed, final, self._spelled)
        outcomes = self._outcomes.after_closing(self._ledger.census(rows), has_default)
        self._commit(partial(self._ledger.forget, rows), outcomes, self.closed, add)

    # Saving

    def to_state(self) -> dict[str, Any]:
        with self._lock:
            self._finish()
            return {
                "kind": self.kind,
                "of": self.closed.to_state(),
                "predictions": self._predictions.to_state(),
                "options": {
                    "wait": self.wait and str(self.wait),
                    "default_label": self.default_label,
                    "max_ids": self.max_ids,
                    "evict": self.evict,
                },
                "learned": self._task.to_state(),
                "spelled": self._spelled,
                **self._outcomes.to_state(),
                "pages": pages_of(self._ledger),
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        closed, chosen, spelled = (
            restore(state["of"]),
            dict(state["options"]),
            bool(state["spelled"]),
        )
        if spelled and isinstance(chosen.get("default_label"), str | int):
            chosen["default_label"] = as_spelled([chosen["default_label"]])
        joiner = cls(closed, **chosen)
        joiner._task = closed.blank().config.task.restore(state["learned"])
        joiner._spelled = spelled
        ledger = ledger_of(state["pages"], are_numbers(joiner._task), joiner._check_restored)
        joiner._ledger = ledger
        joiner._outcomes = Outcomes.from_state(state, ledger.census())
        if "predictions" in state:
            blank = joiner._predictions.blank()
            predictions = restore(state["predictions"])
            blank.merge(predictions.blank())  # which refuses other groups or options
        else:  # of a release that counted only labelled rows
            predictions, waiting = joiner._predictions, np.flatnonzero(ledger["has"] == PREDICTION)
            if len(waiting):
                rows = joiner._rows(waiting)
                feed(predictions, {name: rows[name] for name in rows.keys() - {"label"}}, spelled)
            if joiner._outcomes.predictions.expired:
                predictions = with_gaps(predictions)
        joiner._count_predictions_in(predictions)
        return joiner

    def _check_restored(self, page: dict[str, Array]) -> None:
        is_predicted, rows = (page["has"] & PREDICTION) > 0, len(page["has"])
        as_seconds(page["time"], rows)
        as_weights(page.get("weight"))
        if "label" in page:
            plain_labels(self._task, as_array(page["label"][(page["has"] & LABEL) > 0], "y_true"))
        if "prediction" in page:
            self._task.read_predictions(
                as_predictions(page["prediction"][is_predicted], False, None)
            )
            slices = set(page["slice"][is_predicted]) if "slice" in page else [()]
            names = [*self.closed.by, *["cluster"] * self.closed.is_clustered]
            if not all(is_slice(values, names) for values in slices):
                raise ValueError("a waiting prediction is impossible")

    def _other_attributes(self) -> dict[str, Any]:
        return super()._other_attributes() | {"_blank": self.closed.blank()}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A pickle also keeps the class of the accumulator."""
        vars(self).update(attributes)
        self.closed = vars(self).pop("_blank").with_contents(self.closed._change())

    def __repr__(self) -> str:
        return f"<LabelJoiner wait={self.wait}: {dict(self.counts)}>"


def _with_ids(ids: Column, values: Column, argument: str) -> dict[str, Array]:
    ids = flat(ids, "ids")
    if len(ids) != len(values):
        raise InputError(f"There are {len(ids):,} ids and {len(values):,} rows of {argument}.")
    return {"id": read_ids(ids)}


def _is_spelled(column: Column) -> bool:
    return isinstance(column, Coded) and column.spelled
