"""What keeps a monitor's state bounded, whatever its logs hold."""

import time as clock
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.columns import Coded
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import MAX_GROUPS, as_slice_columns, zipped
from streamevals.logs import Rows
from streamevals.replay.job import Job

DEFAULT_EVERY, DEFAULT_PANES = "1h", 168
_BINS_FOR_FEW_HISTOGRAMS, _BINS_FOR_MANY = 8192, 1024
OTHER, WHEN_READ = "(other)", "(when read)"
_SPARE_PANES = 24


@dataclass(frozen=True)
class PanedJob(Job):
    """Has panes even if the logs have no times: a row then takes the time that it was read."""

    every: str = DEFAULT_EVERY
    keep: str = "7d"

    def accumulator(self) -> Accumulator[Any]:
        ungrouped = replace(self.spec, by=(), every=None, keep=None)
        plain = Job(ungrouped, self.threshold, self.n_features, self.max_bins)
        return Grouped(plain.accumulator(), self.spec.by, every=self.every, keep=self.keep)

    def flags(self) -> dict[str, Any]:
        return super().flags() | ({} if self.spec.every else {"time": WHEN_READ})


def paned(job: Job, every: str, keep: str | None, settle: int, has_times: bool) -> PanedJob:
    """The job with a monitor's defaults. Panes must last until they are tested, at `settle`."""
    width = Duration.parse(every, "--every")
    unsettled = width.panes_to_cover(Duration(settle, "s")) + 1
    keep = keep or f"{max(DEFAULT_PANES, unsettled + _SPARE_PANES) * width.count}{width.unit}"
    kept = width.panes_to_cover(Duration.parse(keep, "--keep"))
    if settle and kept <= unsettled:
        raise InputError(
            f"--keep {keep} would fold each pane away before its labels have settled and it is "
            "tested. Give a longer --keep, or a shorter --settle (which is --wait by default)."
        )
    if kept + 1 > MAX_GROUPS // (2 if job.spec.by else 1):
        raise InputError(f"Keeping {keep} takes {kept:,} panes. Use a wider --every.")
    spec = job.spec
    if has_times:
        spec = replace(spec, every=str(width), keep=keep)
    usual = _BINS_FOR_MANY if spec.by or spec.probs else _BINS_FOR_FEW_HISTOGRAMS
    max_bins = usual if job.max_bins is None else job.max_bins
    return PanedJob(spec, job.threshold, job.n_features, max_bins, str(width), keep)


class Admission:
    """Amends rows so that they can be counted, now or when their labels come.

    Slices beyond as many as fit in every pane become one, `OTHER`. A time so far ahead that it
    would age out panes before they are tested becomes the clock's.
    """

    def __init__(self, groups: Grouped, notes: dict[str, Any], settle: int) -> None:
        self._by, timeline = groups.by, groups.timeline
        self.most_slices = MAX_GROUPS // ((timeline.panes_kept or 0) + 1) - 1
        self._lead = max((timeline.keep.seconds if timeline.keep else 0) - settle, 0) / 2
        if "slices" not in notes:
            notes["slices"] = [list(report.key.values()) for report in groups.result(by=self._by)]
        self._saved: list[Any] = notes["slices"]
        self._slices = set(map(tuple, self._saved))
        self.amended: dict[str, int] = notes.setdefault("amended", {"slice": 0, "time": 0})  # rows

    def __call__(self, rows: Rows) -> Rows:
        return self._within_slices(self._within_time(rows))

    def _within_time(self, rows: Rows) -> Rows:
        if rows.time is None:
            return rows
        now = clock.time()
        ahead = rows.time > np.datetime64(int(now + self._lead) + 1, "s")
        if not ahead.any():
            return rows
        self.amended["time"] += int(ahead.sum())
        return replace(rows, time=np.where(ahead, np.datetime64(int(now), "s"), rows.time))

    def _within_slices(self, rows: Rows) -> Rows:
        if not self._by:
            return rows
        slices = zipped(as_slice_columns(self._by, rows.by, len(rows)), len(rows))
        new = [values for values in dict.fromkeys(slices.values) if values not in self._slices]
        room = max(self.most_slices - len(self._slices), 0)
        self._slices.update(new[:room])
        self._saved += map(list, new[:room])
        if len(new) <= room:
            return rows
        fits = [values in self._slices for values in slices.values]
        self.amended["slice"] += len(rows) - int(np.take(fits, slices.codes).sum())
        other = (OTHER,) * len(self._by)
        values = [own if fit else other for own, fit in zip(slices.values, fits, strict=True)]
        columns = (Coded(column, slices.codes) for column in zip(*values, strict=True))
        return replace(rows, by=dict(zip(self._by, columns, strict=True)))
