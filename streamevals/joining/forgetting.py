"""Which ids and panes a join in memory lets go: for their age, or for want of room."""

import logging
from functools import partial

import numpy as np

from streamevals.columns import Array
from streamevals.inputs.durations import Duration
from streamevals.joining.in_memory import Join
from streamevals.joining.ledger import JOINED, LABEL, PREDICTION

MEMORY = Duration(7, "d")  # of joined ids, where there is no wait
_SPARE = 64  # a full joiner frees this part of its room, so that it need not for every row
_FULL = (
    "The joiner is full: %s rows %s. Raise max_ids (--max-ids), shorten the wait, or check that "
    "the ids match on both sides."
)

logger = logging.getLogger("streamevals")


def expire(join: Join, now: float, wait: Duration | None, max_ids: int) -> None:
    ledger, cutoff = join.ledger, now - (wait or MEMORY).seconds
    has, is_early = ledger["has"], ledger["time"] < cutoff
    is_label_early = ledger["label_arrival"] < cutoff
    if wait:
        is_due = np.where(has == LABEL, is_label_early, is_early & (has > 0))
    else:
        is_due = (has >= JOINED) & is_early & is_label_early
    join.close(rows := is_due.nonzero()[0])
    tidy(join, max_ids, len(rows))
    if join.outcomes.ids < ledger.size // 4:
        join.ledger = ledger.with_room(0)


def tidy(join: Join, max_ids: int, changed: int) -> None:
    """After so many ids have changed: keep to `max_ids`, and fold the panes that need not stay."""
    if join.outcomes.ids > max_ids:
        make_room(join, max_ids)
    if join.holder and join.holder.is_due(changed, join.outcomes.ids, join.outcomes.waiting):
        has = join.ledger["has"]
        is_held = (has > JOINED) & (join.default_label is not None)
        join.holder.release(join.groups, join.ledger["time"][(has == PREDICTION) | is_held])


def make_room(join: Join, max_ids: int) -> None:
    def earliest(is_chosen: Array) -> Array:
        excess = join.outcomes.ids - max_ids + max_ids // _SPARE
        return is_chosen.nonzero()[0][:excess]

    ledger = join.ledger
    if join.outcomes.ids > max_ids:
        join.close(earliest(ledger["has"] == JOINED))
    if join.outcomes.ids > max_ids and join.outcomes.open and join.default_label is None:
        join.close(rows := earliest(ledger["has"] > JOINED))
        logger.warning(_FULL, f"{len(rows):,}", "were made final early, so no correction counts")
    if join.outcomes.ids > max_ids:
        # With a default label, joined rows go too, or the positive ones alone would count.
        rows = earliest(ledger["has"] > 0)
        join.commit(partial(ledger.forget, rows), join.outcomes.after_eviction(ledger.census(rows)))
        logger.warning(_FULL, f"{len(rows):,}", "were let go while they waited, and never count")
