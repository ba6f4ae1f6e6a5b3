"""A monitor's panes: their defaults, and how many must be kept."""

from dataclasses import dataclass, replace
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.monitor.limits import most_groups
from streamevals.replay.job import Job

DEFAULT_EVERY, DEFAULT_PANES = "1h", 168
_BINS_FOR_FEW_HISTOGRAMS, _BINS_FOR_MANY = 8192, 1024
WHEN_READ = "(when read)"
_SPARE_PANES = 24


@dataclass(frozen=True)
class PanedJob(Job):
    """Has panes even if the logs have no times: a row then takes the time that it was read."""

    every: str = DEFAULT_EVERY
    keep: str = "7d"

    def accumulator(self) -> Accumulator[Any]:
        ungrouped = replace(self.spec, by=(), every=None, keep=None)
        plain = Job(ungrouped, self.threshold, self.n_features, self.max_bins, metrics=self.metrics)
        return Grouped(
            plain.accumulator(),
            self.spec.by,
            every=self.every,
            keep=self.keep,
            timezone=self.zone_of_panes,
        )

    def flags(self) -> dict[str, Any]:
        return super().flags() | ({} if self.spec.every else {"time": WHEN_READ})


def paned(job: Job, every: str, keep: str | None, settle: int, has_times: bool) -> PanedJob:
    """The job with a monitor's defaults. Panes must last until they are judged, at `settle`."""
    width = Duration.parse(every, "--every")
    unsettled = width.panes_to_cover(Duration(settle, "s")) + 1
    keep = keep or f"{max(DEFAULT_PANES, unsettled + _SPARE_PANES) * width.count}{width.unit}"
    kept = width.panes_to_cover(Duration.parse(keep, "--keep"))
    if settle and kept <= unsettled:
        raise InputError(
            f"--keep {keep} would fold each pane away before it is judged. "
            "Give a longer --keep, or a shorter --settle."
        )
    if kept + 1 > most_groups(bool(job.spec.cluster)) // (2 if job.spec.by else 1):
        raise InputError(f"Keeping {keep} takes {kept:,} panes. Use a wider --every.")
    spec = job.spec
    if has_times:
        spec = replace(spec, every=str(width), keep=None)  # RowLimits sees to times that are ahead
    usual = _BINS_FOR_MANY if spec.by or spec.probs else _BINS_FOR_FEW_HISTOGRAMS
    max_bins = usual if job.max_bins is None else job.max_bins
    own = job.threshold, job.n_features, max_bins
    return PanedJob(spec, *own, str(width), keep, metrics=job.metrics)
