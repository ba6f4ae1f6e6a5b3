"""The account of what became of each row."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from streamevals.columns import Label
from streamevals.errors import InputError
from streamevals.logs.spec import LogSpec
from streamevals.results.overview import LostRows, RowCounts
from streamevals.tables.codes import Codes
from streamevals.tables.spelling import listing

_MOST_GROUPS_WITH_LOSSES = 5000


class Reason(StrEnum):
    """Why a row was not used, in the words of the output."""

    FILTERED_OUT = "filtered out"
    UNREADABLE_ROW = "unreadable row"
    INVALID_ROW = "invalid row"
    MISSING_PREDICTION = "missing prediction"
    INVALID_PREDICTION = "invalid prediction"
    MISSING_LABEL = "missing label"
    INVALID_LABEL = "invalid label"
    MISSING_WEIGHT = "missing weight"
    INVALID_WEIGHT = "invalid weight"
    MISSING_TIME = "missing time"
    INVALID_TIME = "invalid time"
    MISSING_LABEL_TIME = "missing label time"
    INVALID_LABEL_TIME = "invalid label time"
    MISSING_SLICE = "missing slice"
    INVALID_SLICE = "invalid slice"
    MISSING_ID = "missing id"
    INVALID_ID = "invalid id"
    NO_LABEL = "no label"
    NO_LABEL_YET = "no label yet"
    WAIT_NOT_OVER = "wait not over"
    NO_PREDICTION = "no prediction"
    NO_PREDICTION_YET = "no prediction yet"
    REPEATED_PREDICTION = "repeated prediction"
    REPEATED_LABEL = "repeated label"
    CONFLICTING_PREDICTION = "conflicting prediction"
    CONFLICTING_LABEL = "conflicting label"
    SUPERSEDED_LABEL = "superseded label"


@dataclass
class Account:
    """`read` counts predictions, and equals `used` plus all that were `skipped`."""

    read: int = 0
    used: int = 0
    skipped: Counter[Reason] = field(default_factory=Counter)
    labels_read: int = 0  # rows of label files
    unused_labels: Counter[Reason] = field(default_factory=Counter)
    # Only in older states, which had no other count of them: the predictions offered to a join,
    # by their pane's start in epoch seconds.
    panes: Counter[int] = field(default_factory=Counter)
    # In a binary task, the first few classes seen, and the one taken as negative.
    classes: list[Label] = field(default_factory=list)
    negative: Label | None = None
    # For each column asked for, None once it is found, and until then a hint at what was meant.
    columns: dict[str, str | None] = field(default_factory=dict)
    codes: Codes = field(default_factory=Codes)
    defaulted: int = 0  # of the rows used, those that took the default label
    lost: tuple[LostRows, ...] = ()  # by pane and slice; a group may be there several times

    @property
    def wanted(self) -> int:
        """The predictions that were read, and not filtered out."""
        return self.read - self.skipped[Reason.FILTERED_OUT]

    def merge(self, other: "Account") -> Self:
        self.codes.merge(other.codes)
        self.read += other.read
        self.used += other.used
        self.defaulted += other.defaulted
        self.skipped += other.skipped
        self.labels_read += other.labels_read
        self.unused_labels += other.unused_labels
        self.panes += other.panes
        self.classes = list(dict.fromkeys(self.classes + other.classes))
        self.negative = other.negative if self.negative is None else self.negative
        self.note_columns(other.columns)
        self.note_lost(other.lost)
        return self

    def note_lost(self, groups: Sequence[LostRows]) -> None:
        self.lost += tuple(groups)
        if len(self.lost) > 3 * _MOST_GROUPS_WITH_LOSSES:  # seldom, since it goes over them all
            self.lost = _summed(self.lost)

    def note_columns(self, hints: Mapping[str, str | None]) -> None:
        for name, hint in hints.items():
            if hint is None or name not in self.columns:
                self.columns[name] = hint

    def verify(self, spec: LogSpec) -> None:
        """Refuse what only the whole of the logs can show: a name that never occurred."""
        for name, hint in self.columns.items():
            if hint is not None:
                raise InputError(f'No log has a column "{name}". {hint}')
        if spec.positive is not None and spec.positive not in self.classes and self.classes[1:]:
            raise InputError(
                f"--positive {spec.positive!r} never occurs. Choose from {listing(self.classes)}."
            )

    def row_counts(self) -> RowCounts:
        labels = {"read": self.labels_read} if self.labels_read else {}
        labels |= _worded(self.unused_labels)
        skipped, lost = _worded(self.skipped), _summed(self.lost)
        return RowCounts(self.read, self.used, skipped, labels, self.defaulted, lost)


def _summed(groups: Iterable[LostRows]) -> tuple[LostRows, ...]:
    """Each once. Past the limit, the newest and then the largest stay."""
    rows, first = Counter[object](), dict[object, LostRows]()
    for group in groups:
        identity = group.start, frozenset(group.key.items())
        rows[identity] += group.rows
        first.setdefault(identity, group)
    each = (replace(group, rows=rows[identity]) for identity, group in first.items())
    return tuple(
        sorted(each, key=lambda one: (one.start or 0, one.rows))[-_MOST_GROUPS_WITH_LOSSES:]
    )


def _worded(counts: Counter[Reason]) -> dict[str, int]:
    return {reason.value: count for reason, count in counts.items() if count}
