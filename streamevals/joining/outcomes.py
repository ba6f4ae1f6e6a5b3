"""What has become of each row that a join was given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from streamevals.joining.ledger import JOINED, LABEL, OPEN, PREDICTION


class OutcomeCounts(NamedTuple):
    """Each prediction, or each label, is in one of these."""

    matched: int = 0
    waiting: int = 0
    expired: int = 0
    repeated: int = 0
    conflicting: int = 0
    held: int = 0  # joined, but kept back until its neighbours can take the default label
    defaulted: int = 0
    superseded: int = 0

    def plus(
        self,
        matched: int = 0,
        waiting: int = 0,
        expired: int = 0,
        repeated: int = 0,
        conflicting: int = 0,
        held: int = 0,
        defaulted: int = 0,
        superseded: int = 0,
    ) -> "OutcomeCounts":
        sums = (
            self.matched + matched,
            self.waiting + waiting,
            self.expired + expired,
            self.repeated + repeated,
            self.conflicting + conflicting,
            self.held + held,
            self.defaulted + defaulted,
            self.superseded + superseded,
        )
        return tuple.__new__(OutcomeCounts, sums)  # twice as fast as the constructor

    def in_brief(self) -> dict[str, int]:
        return {
            "matched": self.matched + self.defaulted,
            "waiting": self.waiting + self.held,
            "expired": self.expired,
            "repeated": self.repeated + self.superseded,
            "conflicting": self.conflicting,
        }


class Outcomes(NamedTuple):
    predictions: OutcomeCounts = OutcomeCounts()
    labels: OutcomeCounts = OutcomeCounts()
    # Of the expired rows, those that went for want of room.
    evicted_predictions: int = 0
    evicted_labels: int = 0
    ids: int = 0  # that are remembered
    open: int = 0  # joined rows that the accumulator has not been given

    @property
    def waiting(self) -> int:
        """The ids that cannot be forgotten without loss."""
        return self.predictions.waiting + self.labels.waiting + self.predictions.held

    @property
    def unfinished(self) -> int:
        """Those, and the ids whose label may yet be corrected."""
        return self.predictions.waiting + self.labels.waiting + self.open

    @property
    def evicted(self) -> int:
        return self.evicted_predictions + self.evicted_labels

    def in_brief(self) -> dict[str, dict[str, int]]:
        return {"predictions": self.predictions.in_brief(), "labels": self.labels.in_brief()}

    def after(
        self,
        side: int,
        new: int = 0,
        matched: int = 0,
        *,
        opened: int = 0,
        are_held: bool = False,
        repeated: int = 0,
        conflicting: int = 0,
        superseded: int = 0,
    ) -> "Outcomes":
        """With more rows of one side."""
        own, other, evicted_predictions, evicted_labels, ids, open = self
        if side == LABEL:
            own, other = other, own
        counted, held = (0, matched) if are_held else (matched, 0)
        own = own.plus(counted, new, 0, repeated, conflicting, held, 0, superseded)
        if matched:
            other = other.plus(counted, -matched, held=held)
        if side == LABEL:
            own, other = other, own
        fields = own, other, evicted_predictions, evicted_labels, ids + new, open + opened
        return tuple.__new__(Outcomes, fields)

    # The next two take how many rows go, by what those have.

    def after_closing(self, rows: Sequence[int], has_default: bool) -> "Outcomes":
        alone, held = rows[PREDICTION], rows[JOINED | OPEN] * has_default
        expired, defaulted = (0, alone) if has_default else (alone, 0)
        return Outcomes(
            self.predictions.plus(held, -alone, expired, held=-held, defaulted=defaulted),
            self.labels.plus(held, -rows[LABEL], rows[LABEL], held=-held),
            self.evicted_predictions,
            self.evicted_labels,
            self.ids - sum(rows),
            self.open - rows[JOINED | OPEN],
        )

    def after_eviction(self, rows: Sequence[int]) -> "Outcomes":
        held = rows[JOINED | OPEN]
        return Outcomes(
            self.predictions.plus(0, -rows[PREDICTION], rows[PREDICTION] + held, held=-held),
            self.labels.plus(0, -rows[LABEL], rows[LABEL] + held, held=-held),
            self.evicted_predictions + rows[PREDICTION] + held,
            self.evicted_labels + rows[LABEL] + held,
            self.ids - sum(rows),
            self.open - held,
        )

    def to_state(self) -> dict[str, Any]:
        return {
            "counts": [self.predictions, self.labels],
            "evicted": self.evicted,
            "evicted_labels": self.evicted_labels,
        }

    @staticmethod
    def from_state(state: Mapping[str, Any], rows: Sequence[int]) -> "Outcomes":
        """`rows` are those of the ledger, by what they have."""
        predictions, labels = (OutcomeCounts(*map(int, saved)) for saved in state["counts"])
        of_labels = int(state.get("evicted_labels", 0))
        evicted = int(state["evicted"]) - of_labels, of_labels
        return Outcomes(predictions, labels, *evicted, sum(rows[1:]), rows[JOINED | OPEN])
