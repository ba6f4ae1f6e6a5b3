"""What a LabelJoiner holds, and each change to it, which takes effect whole or not at all."""

import time as clock
from collections import deque
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.traffic import predictions_of
from streamevals.columns import Array
from streamevals.errors import InputError, StreamevalsError
from streamevals.inputs.categories import as_class
from streamevals.inputs.slices import fast_slice
from streamevals.joining.feeding import FED, arguments_for, feed
from streamevals.joining.ids import fast_id, hashes_of
from streamevals.joining.ledger import JOINED, LABEL, OPEN, PREDICTION, Ledger
from streamevals.joining.matching import Matches, check_lengths, match
from streamevals.joining.outcomes import Outcomes
from streamevals.joining.pane_keeping import PaneHolder
from streamevals.joining.values import Arrivals, are_numbers

_CONFLICTS_KEPT = 10

Step = Callable[[], None]


class Join:
    """The caller holds a lock, and begins with `completed`."""

    def __init__(self, closed: Accumulator[Any]) -> None:
        self.closed = closed  # the rows that are final
        self.task, self.spelled = closed.config.task, False  # which know the waiting rows too
        self.default_label: Any = None
        self.ledger, self.outcomes = Ledger(), Outcomes()
        self.recent_conflicts: deque[str] = deque(maxlen=_CONFLICTS_KEPT)
        self.count_predictions_in(predictions_of(closed))
        # A change that is due, unless that accumulator has still taken only so many rows.
        self._pending: tuple[Step, Outcomes, Accumulator[Any] | None, int] | None = None

    def count_predictions_in(self, predictions: Accumulator[Any]) -> None:
        self.predictions, self.holder, timeline = predictions, None, predictions.timeline
        if isinstance(predictions, Grouped) and timeline.every and timeline.keep:
            self.holder = PaneHolder(timeline.every, predictions)

    @property
    def groups(self) -> Any:
        """As the holder takes them."""
        return self.predictions, self.closed

    def columns_to_feed(self, rows: Array, but: Container[str] = ()) -> dict[str, Array]:
        names = (name for name in FED if name in self.ledger.columns and name not in but)
        is_timed = self.closed.timeline.every is not None
        return {name: self.ledger.take(name, rows) for name in names if is_timed or name != "time"}

    def commit(self, write: Step, outcomes: Outcomes) -> None:
        """If `write` is cut short, `completed` runs it again, so that must do no harm."""
        self._pending = write, outcomes, None, 0
        write()
        self.outcomes, self._pending = outcomes, None

    def _feed_and_commit(
        self, fed: Accumulator[Any], add: Step, write: Step, outcomes: Outcomes
    ) -> None:
        """`add` gives rows to `fed`. If it takes them, the rest follows whatever interrupts."""
        try:
            self._pending = write, outcomes, fed, fed.rows_taken
            add()
        except BaseException as error:
            if not isinstance(error, StreamevalsError):
                self.completed()
            self._pending = None
            raise
        self.commit(write, outcomes)

    def completed(self) -> Self:
        """With no change half made, as after an interrupt or a fork, or in a signal handler."""
        if pending := self._pending:
            write, outcomes, fed, rows = pending
            # Otherwise it stays pending: once a handler returns, the rows may yet be taken.
            if fed is None or fed.rows_taken != rows:
                self.commit(write, outcomes)
        return self

    # The two commonest calls of a server need no arrays. Each gives False if it is anything else.

    def add_one_prediction(self, id: Any, y_pred: Any, by: Any, time: Any) -> bool:
        """A plain prediction with a new id."""
        ledger, closed = self.ledger, self.closed
        id = fast_id(id, ledger.has_text)
        if id is None or ledger.size == ledger.capacity or "prediction" not in ledger.columns:
            return False
        score, (row, slot) = self.task.admit_prediction(y_pred), ledger.find_one(id)
        slices, seconds = fast_slice(closed.by, by), closed.timeline.read_fast(time)
        if row >= 0 or type(score) not in (float, str, int) or slices is None or seconds is None:
            return False
        if self.holder:
            self.holder.before_adding(self.groups, seconds, seconds)
        values = {"has": PREDICTION, "prediction": score, "time": seconds}
        if slices:
            values["slice"] = slices
        add = partial(self.predictions.update, score)
        if slices or closed.timeline.every:
            add = partial(add, time=seconds, **arguments_for(closed, slices))
        write = partial(ledger.write_one, id, ledger.size, slot, values)
        self._feed_and_commit(self.predictions, add, write, self.outcomes.after(PREDICTION, new=1))
        return True

    def add_one_label(self, id: Any, y_true: Any) -> bool:
        """A plain label whose prediction waits, and which is final at once."""
        ledger, columns, closed = self.ledger, self.ledger.columns, self.closed
        id = fast_id(id, ledger.has_text)
        if id is None or self.default_label is not None or self.spelled or "label" not in columns:
            return False
        row, slot = ledger.find_one(id)
        if row < 0 or columns["has"].item(row) != PREDICTION or not self.task.admits_label(y_true):
            return False
        label = as_class(y_true) if columns["label"].dtype.hasobject else float(y_true)
        weight = columns["weight"].item(row) if "weight" in columns else None
        slices = columns["slice"].item(row) if "slice" in columns else ()
        add = partial(closed.update, label, columns["prediction"].item(row), weight)
        if slices or closed.timeline.every:
            add = partial(add, time=columns["time"].item(row), **arguments_for(closed, slices))
        values = {"has": JOINED, "label": label, "label_arrival": clock.time()}
        write = partial(ledger.write_one, id, row, slot, values)
        self._feed_and_commit(closed, add, write, self.outcomes.after(LABEL, matched=1))
        return True

    def add_batch(self, arrivals: Arrivals, most_unfinished: int | None) -> None:
        """Nothing changes until the accumulators have taken their rows."""
        side, batch, spelled = arrivals.side, arrivals.columns, arrivals.spelled or self.spelled
        self.ledger, batch["id"] = self.ledger.for_ids(batch["id"])
        batch["hash"] = hashes_of(batch["id"])
        found = self._matches(side, batch)
        if self.task.has_vectors:
            check_lengths(self.ledger, side, batch, found)
        ledger, start, partners = self.ledger, self.ledger.size, found.rows.take(found.matched)

        def part(indexes: Array, *names: str) -> dict[str, Array]:
            return {name: batch[name].take(indexes) for name in names or batch if name in batch}

        joined = part(found.matched, *(batch.keys() - {"id", "hash"}))
        label_times = joined.get("label_time", ledger.take("label_time", partners))
        is_open = (label_times > -np.inf) | (self.default_label is not None)
        outcomes = self.outcomes.after(
            side,
            new=len(found.new),
            matched=len(found.matched),
            opened=int(is_open.sum()),
            are_held=self.default_label is not None,
            conflicting=len(found.conflicting),
            superseded=found.superseded,
            repeated=found.repeated,
        )
        if most_unfinished and outcomes.unfinished > most_unfinished:
            raise InputError(
                f"More than {most_unfinished:,} rows would be waiting for their partner. Check "
                "that ids are spelled alike on both sides; call expire(), or raise max_ids."
            )
        predictions = self.predictions
        if side == PREDICTION:
            if self.holder:
                self.holder.before_adding(self.groups, batch["time"].min(), batch["time"].max())
            predictions = predictions.copy()
            feed(predictions, part(np.sort(np.append(found.new, found.matched)), *FED), spelled)
        new = part(found.new) | {"has": np.full(len(found.new), side, np.uint8)}
        joined["has"] = (JOINED | OPEN * is_open).astype(np.uint8)
        corrections = found.rows.take(found.corrected), part(found.corrected, "label", "label_time")
        conflicts = map(str, batch["id"][found.conflicting[-_CONFLICTS_KEPT:]])
        recent = deque([*self.recent_conflicts, *conflicts], _CONFLICTS_KEPT)

        def write() -> None:
            ledger.append(start, new)
            ledger.write(partners, joined)
            ledger.write(*corrections)
            self.task, self.spelled, self.predictions = arrivals.task, spelled, predictions
            self.recent_conflicts = recent

        if is_open.all():
            self.commit(write, outcomes)
        else:
            final = part(found.matched[~is_open], *FED)
            final |= self.columns_to_feed(partners[~is_open], but=final)
            add = partial(feed, self.closed, final, spelled)
            self._feed_and_commit(self.closed, add, write, outcomes)

    def _matches(self, side: int, batch: Mapping[str, Array]) -> Matches:
        """Against a ledger with room for the new ids."""
        found = match(self.ledger, side, batch)
        if self.ledger.size + len(found.new) <= self.ledger.capacity:
            return found
        before, self.ledger = self.ledger, self.ledger.with_room(len(found.new))
        return found if self.ledger.size == before.size else match(self.ledger, side, batch)

    def close(self, rows: Array) -> None:
        """Count those of these that can be counted and are not yet, and forget them all."""
        has, has_default = self.ledger.take("has", rows), self.default_label is not None
        is_counted = (has > JOINED) | ((has == PREDICTION) & has_default)
        forget = partial(self.ledger.forget, rows)
        outcomes = self.outcomes.after_closing(self.ledger.census(rows), has_default)
        if not is_counted.any():
            self.commit(forget, outcomes)
            return
        final = self.columns_to_feed(rows[is_counted])
        if has_default:
            kind = float if are_numbers(self.task)["label"] else object
            default = np.array(self.default_label, kind)
            final["label"] = np.where(has[is_counted] & LABEL, final.get("label", default), default)
        add = partial(feed, self.closed, final, self.spelled)
        self._feed_and_commit(self.closed, add, forget, outcomes)

    def reset(self) -> None:
        def clear() -> None:
            self.closed.reset()
            self.ledger = Ledger()
            self.recent_conflicts.clear()
            self.count_predictions_in(predictions_of(self.closed))

        self.commit(clear, Outcomes())
