"""All that a command shows of a state: the account of rows, the overall report and the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from streamevals.report import layout
from streamevals.report.report import Report
from streamevals.report.reports import ROWS_SHOWN, Reports, start_text
from streamevals.report.table import Printable, Table
from streamevals.state.files import FilePath


def listed(counts: Mapping[str, int]) -> str:
    """Rows by the reason that they were not used."""
    return ", ".join(f"{count:,} {why}" for why, count in counts.items() if why != "read")


@dataclass(frozen=True)
class RowCounts:
    read: int  # predictions: those used and those skipped
    used: int
    skipped: Mapping[str, int] = field(default_factory=dict)  # by reason
    labels: Mapping[str, int] = field(default_factory=dict)  # in other files: "read", and unused

    def to_dict(self) -> dict[str, Any]:
        rows = {"read": self.read, "used": self.used, "skipped": dict(self.skipped)}
        return rows | ({"labels": dict(self.labels)} if self.labels else {})

    def __str__(self) -> str:
        text = f"Rows: {self.read:,} read, {self.used:,} used"
        text += f"; skipped: {listed(self.skipped)}." if self.skipped else "."
        if self.labels:
            unused = listed(self.labels)
            text += f"\nLabels: {self.labels.get('read', 0):,} read"
            text += f"; unused: {unused}." if unused else "."
        return text


@dataclass(frozen=True, repr=False)
class Overview(Printable):
    overall: Report
    groups: Reports | None
    rows: RowCounts
    # Where labels were joined: by pane, the predictions that have a label, and all of them.
    labelled: Mapping[datetime, tuple[int, int]] = field(default_factory=dict)

    def labelled_share(self, start: datetime | None) -> float | None:
        used, predicted = self.labelled.get(start, (0, 0)) if start else (0, 0)
        return used / predicted if predicted else None

    def blocks(
        self, metrics: Sequence[str] | None = None, limit: int | None = ROWS_SHOWN
    ) -> list[str | Table]:
        heading = str(self.rows)
        if self.overall.n != self.rows.used:
            heading += f"\nThese figures are of {self.overall.n:,} of those rows."
        if self.groups is None:
            return [heading, *layout.report_blocks(self.overall, metrics)]

        def labelled(report: Report) -> dict[str, str]:
            share = self.labelled_share(report.start)
            return {"labelled": "" if share is None else f"{share:.0%}"} if self.labelled else {}

        window, *groups = self.groups.blocks(metrics, limit, labelled)
        if not self.groups.span:
            window, groups = "", [window, *groups]
        overall = layout.report_blocks(self.overall, metrics)
        return [f"{heading}\n{window}".strip(), *overall, *groups, *self._unlabelled_panes()]

    def to_html(self, path: FilePath | None = None, metrics: Sequence[str] | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        from streamevals.report.page import render, write_page

        page = render(self, metrics=metrics)
        if path is not None:
            write_page(path, page)
        return page

    def _unlabelled_panes(self) -> list[str]:
        starts = [start for start, (used, _) in self.labelled.items() if not used]
        if not (starts and self.groups is not None and self.groups.every):
            return []
        named = ", ".join(start_text(start, self.groups.every) for start in starts[-3:])
        return [f"Panes with no labelled row: {len(starts):,}, the latest being {named}."]
