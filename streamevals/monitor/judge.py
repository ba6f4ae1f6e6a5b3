"""When each pane is judged, and what can then be said of the whole."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from streamevals.accumulators.timeline import Timeline
from streamevals.formatting import timestamp
from streamevals.inputs.durations import Duration
from streamevals.monitor.alert_rules import AlertRules
from streamevals.monitor.alerts import Alerts
from streamevals.monitor.grid import Grid
from streamevals.monitor.stream_health import CAUSES
from streamevals.monitor.volume import Volume
from streamevals.monitor.windows import Ready, Windows
from streamevals.replay.notes import MonitorNotes
from streamevals.results.reports import Reports

FALSE_ALARMS = 0.002  # the chance of any in a pane
_FOR_VOLUME = 0.1  # of that; the rest is shared by the checks with labels and those without


class State(NamedTuple):
    state: Literal["ok", "alerting", "unknown"]
    reason: str


@dataclass(frozen=True)
class Delays:
    """Seconds from the end of a pane until it is judged."""

    predictions: int = 0
    labels: int = 0  # at the latest
    is_early: bool = False  # whether sooner, once nearly all its labels are in


class Judge:
    def __init__(
        self,
        rules: AlertRules,
        alerts: Alerts,
        notes: MonitorNotes,
        timeline: Timeline,
        delays: Delays,
    ) -> None:
        self._alerts, self._notes, self._delays = alerts, notes, delays
        self._every, self._kept = cast(Duration, timeline.every), timeline.panes_kept or 0
        kinds = [
            [check for check in rules.checks if check.needs_labels == one] for one in (False, True)
        ]
        budget = FALSE_ALARMS * (1 - _FOR_VOLUME) / max(sum(map(bool, kinds)), 1)
        self._windows = [Windows(checks, alerts, notes, budget) for checks in kinds if checks]
        self._volume = Volume(alerts, notes, FALSE_ALARMS * _FOR_VOLUME)
        self._seen: tuple[object, ...] = ()
        self._grid: Grid | None = None
        self._open = 0  # the first pane that has not ended

    @property
    def judged_until(self) -> float | None:
        """The end of the newest pane that all checks have judged."""
        panes = [windows.judged for windows in self._windows if windows.judged is not None]
        is_all = panes and len(panes) == len(self._windows)
        return self._every.start(min(panes) + 1).timestamp() if is_all else None

    def judge(self, groups: Reports, now: float) -> bool:
        """Every pane that is ready by then, and has not been with its present rows.

        Gives whether that has changed the notes.
        """
        delays, pane = self._delays, self._every.pane
        ended = pane(now - delays.predictions)
        ready = {
            False: Ready(ended, ended),
            True: Ready(ended, pane(now - delays.labels), delays.is_early, ended - self._kept // 2),
        }
        if self._seen and self._seen[0] is groups and self._seen[1:] == (ready,):
            return False
        self._seen, self._open = (groups, ready), ended
        grid = self._grid = Grid(groups)
        changes = [one.judge(grid, ready[one.checks[0].needs_labels]) for one in self._windows]
        self._notes.judged_through = None
        changes.append(self._volume.judge(grid, ended, self._alerts.is_firing(*CAUSES)))
        kept = {(), *(grid.slices[index] for index in set(grid.slice_ids.tolist()))}
        self._alerts.keep_slices(kept, now)
        return any(changes)

    def state(self, problem: str | None) -> State:
        """`problem` is what the reading has in doubt, if anything."""
        if firing := self._alerts.firing:
            more = f" And {len(firing) - 1:,} more." if firing[1:] else ""
            return State("alerting", firing[0].message + more)
        if doubt := problem or self._doubt():
            return State("unknown", doubt)
        names = dict.fromkeys(check.alert for windows in self._windows for check in windows.checks)
        reason = f"All holds up to {self._at(self._open)}: {', '.join(names)}."
        if not any(windows.checks[0].needs_labels for windows in self._windows):
            reason += " None of that reads labels, so the model's quality is not confirmed."
        return State("ok", reason)

    def _doubt(self) -> str | None:
        grid, last = self._grid, self._open - 1
        if not self._windows:
            return "No metric is watched. Give --alert or --reference."
        if grid is None or not len(grid.panes) or grid.panes[0] > last:
            return f"No pane with rows has ended yet. The next ends at {self._at(last + 2)}."
        if not len(grid.in_panes(last, last)):
            return f"There are no rows {grid.span(last, last)}, the newest pane that has ended."
        for windows in self._windows:
            if windows.judged != last:
                return self._unjudged(grid, windows)
        doubts = [doubt for windows in self._windows for doubt in windows.doubts]
        doubts += self._volume.doubts
        more = f" And {len(doubts) - 1:,} more." if doubts[1:] else ""
        return doubts[0] + more if doubts else None

    def _unjudged(self, grid: Grid, windows: Windows) -> str:
        metric, judged = windows.checks[0].metric, windows.judged
        later = grid.in_panes(int(grid.panes[0]) if judged is None else judged + 1, self._open - 1)
        share = grid.labelled[later].sum() / max(grid.predictions[later].sum(), 1)
        have = f"{int(share * 100)}% of {'the' if judged is None else 'later'} rows have labels"
        if judged is None:
            advice = " If no more will come, give --settle." if share >= 0.5 else ""
            return f"{metric} is not judged yet; {have}.{advice}"
        return f"{metric} is judged up to {self._at(judged + 1)}; {have}."

    def _at(self, pane: int) -> str:
        return timestamp(self._every.start(pane))
