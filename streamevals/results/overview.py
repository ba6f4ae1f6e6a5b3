"""All that a command shows of a state: the account of rows, the overall report and the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from streamevals.caching import cached_property
from streamevals.errors import InputError
from streamevals.results.ratios import Ratios
from streamevals.results.report import Key, Report
from streamevals.results.reports import Reports

MAX_SKIPPED = 0.01
# The other reasons are faults of the log, which may well have hit the hardest rows.
_NO_LOSS = (
    "filtered out",
    "missing label",
    "no label",
    "no label yet",
    "wait not over",
    "repeated prediction",
)


def over_the_limit(
    lost: int, wanted: int, most: float, *, where: str = "", why: str = ""
) -> list[str]:
    if not lost or lost / wanted <= most:
        return []
    return [
        f"{lost:,} of {wanted:,} rows{where} ({lost / wanted:.2%}) were skipped as unusable{why}; "
        f"--max-skipped allows {most:g}."
    ]


def listed(counts: Mapping[str, int]) -> str:
    """Rows by the reason that they were not used."""
    return ", ".join(f"{count:,} {why}" for why, count in counts.items() if why != "read")


@dataclass(frozen=True)
class LostRows:
    """The rows of one group that could not be used, though not for want of a label."""

    start: int | None  # of its pane, in seconds since the epoch
    key: dict[str, str | None]
    rows: int  # where weights are counts, their sum


@dataclass(frozen=True)
class RowCounts:
    read: int  # predictions: those used and those skipped
    used: int
    skipped: Mapping[str, int] = field(default_factory=dict)  # by reason
    labels: Mapping[str, int] = field(default_factory=dict)  # in other files: "read", and unused
    defaulted: int = 0  # of the rows used, those that took the default label
    lost: Sequence[LostRows] = ()  # of the groups that are being read

    def to_dict(self) -> dict[str, Any]:
        rows = {"read": self.read, "used": self.used, "skipped": dict(self.skipped)}
        rows |= {"defaulted": self.defaulted} if self.defaulted else {}
        return rows | ({"labels": dict(self.labels)} if self.labels else {})

    def too_many_skipped(self, most: float) -> list[str]:
        """A gate's complaint, if over that share of the rows could not be used."""
        if not 0 <= most <= 1:
            raise InputError(f"The most that may be skipped is {most}. Give a share: 0 to 1.")
        lost = {why: rows for why, rows in self.skipped.items() if why not in _NO_LOSS}
        wanted = self.read - self.skipped.get("filtered out", 0)
        return over_the_limit(sum(lost.values()), wanted, most, why=f" ({listed(lost)})")

    def __str__(self) -> str:
        text = f"Rows: {self.read:,} read, {self.used:,} used"
        text += f" ({self.defaulted:,} with the default label)" if self.defaulted else ""
        text += f"; skipped: {listed(self.skipped)}." if self.skipped else "."
        if self.labels:
            unused = listed(self.labels)
            text += f"\nLabels: {self.labels.get('read', 0):,} read"
            text += f"; unused: {unused}." if unused else "."
        return text


@dataclass(frozen=True)
class Overview:
    overall: Report
    groups: Reports | None
    rows: RowCounts
    # Where labels were joined: by pane, the predictions that have a label, and all of them.
    labelled: Mapping[datetime, tuple[int, int]] = field(default_factory=dict)
    means: Mapping[str, float] = field(default_factory=dict)  # over the groups, by metric
    relative_to: Key = field(default_factory=dict)  # the slice that the groups' ratios are to

    @cached_property
    def ratios(self) -> Ratios | None:
        if self.groups is None or not self.relative_to:
            return None
        return Ratios(self.groups, self.relative_to)

    def including(self, names: Sequence[str]) -> "Overview":
        """With these metrics listed too, as those with a parameter are not unless named."""
        groups = self.groups
        if groups is not None:
            groups = replace(groups, blank=groups.blank.including(names))
        return replace(self, overall=self.overall.including(names), groups=groups)
