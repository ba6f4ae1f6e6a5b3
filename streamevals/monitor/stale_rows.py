"""Whether a pooled window rests on older rows that do not speak for its newest ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.enough import rows_needed
from streamevals.decisions.judgement import Verdict
from streamevals.monitor.degradation import Finding
from streamevals.monitor.grid import Grid
from streamevals.monitor.volume import chance_of_collapse
from streamevals.results.report import Report
from streamevals.statistics.histogram import Histogram

_DOUBTFUL = 0.01  # a chance
_MOST_FROM_OLDEST_PANE = 0.9  # of a window's rows
_SELDOM = 0.5  # so 30 in a row would be one chance in a billion
_FEWEST_ALIKE = 5  # fewer may be one request, sent again
_ROUNDING = 1e-9  # a regression's prediction is recovered as truth + error
_LABELLED = "labelled rows"


class Window(NamedTuple):
    report: Report
    first: int  # pane


class _Fall(NamedTuple):
    """The newest part of a window has fewer rows of some kind than the rest leads one to expect."""

    chance: float
    kind: str
    rows: float
    expected: float
    part: Window

    @property
    def has_vanished(self) -> bool:
        return not self.rows and self.kind != _LABELLED  # which is for no_labels to say


def staleness(
    grid: Grid, history: Array, metric: str, windows: Sequence[Window]
) -> tuple[Finding, Window] | None:
    """`windows` reach ever further back, and only the last has enough rows.

    `history` is all the groups that they could have been taken from.
    """
    *parts, whole = windows
    report = whole.report
    is_floor = report.better(metric) == "higher"
    found = Finding(
        Verdict.FAILS, "", metric, math.nan, is_floor, is_doubtful=True, may_alert=False
    )
    needs_labels = report.metric(metric).needs_labels
    falls = [fall for part in parts if needs_labels for fall in _falls(metric, part, report)]
    if falls := [fall for fall in falls if fall.chance <= _DOUBTFUL]:
        fall = min(falls, key=lambda one: (not one.has_vanished, one.chance, one.part.first))
        found = found._replace(text=_text(metric, fall), chance=fall.chance)
        if fall.has_vanished and (chance := _chance_by_panes(grid, history, metric)) is not None:
            found = found._replace(chance=max(fall.chance, chance), may_alert=True)
        return found, fall.part
    if stuck := _stuck_part(grid, history, windows):
        return found._replace(text=f"{metric} cannot be judged: every score is the same"), stuck
    rows = grid.labelled if needs_labels else grid.predictions
    oldest = rows[history[grid.panes[history] == whole.first]].sum()
    if oldest > _MOST_FROM_OLDEST_PANE * report.rows_for(metric):
        return found._replace(text=f"too few recent rows to judge {metric}"), parts[-1]
    return None


def failing_part(
    test: Callable[[Report], Finding], newest: Sequence[Window]
) -> tuple[Finding, Window] | None:
    """Few as they are, the newest rows may fail clearly while the older ones carry the window."""
    for part in newest:
        found = test(part.report)
        chance = 1 if found.chance is None else found.chance
        if found.verdict is Verdict.FAILS and chance <= _DOUBTFUL / len(newest):
            return found._replace(is_doubtful=True, may_alert=False), part
    return None


def _falls(metric: str, part: Window, whole: Report) -> Iterator[_Fall]:
    """Of labels among the predictions, and of what the metric needs among the labelled rows."""
    new, declared = part.report, whole.metric(metric)
    predictions = new.rows_for("predictions"), whole.rows_for("predictions")
    counts: list[tuple[str, float, float, int, int]] = [
        (_LABELLED, new.rows, whole.rows, *predictions)
    ]
    in_whole = rows_needed(whole, declared)
    for kind, rows in rows_needed(new, declared).items():
        counts.append((kind, rows, min(in_whole[kind], whole.rows), new.rows, whole.rows))
    for kind, rows, all_rows, among, among_all in counts:
        if rows < min(FEWEST_ROWS, all_rows) and 0 < among < among_all:
            older, size = all_rows - rows, among / (among_all - among)
            yield _Fall(chance_of_collapse(rows, older, size), kind, rows, older * size, part)


def _stuck_part(grid: Grid, history: Array, windows: Sequence[Window]) -> Window | None:
    """The newest panes, if their rows all have one score, and more often than chance explains."""
    groups = history[(grid.panes[history] >= windows[-1].first) & (grid.labelled[history] > 0)]
    if not len(groups):
        return None
    newest = windows[0].report if windows[0].report.n else grid.groups[int(groups[0])]
    own = [one for one in _histograms(newest) if len(one.tally.keys)]
    if not own or ("predicted" not in newest.statistics and len(own[0].tally.keys) > 1):
        return None  # the usual case, told cheaply where no rounding can have parted equal scores
    scores = [one.edges[0][0] for one in own]
    if _share_with(scores, newest) < 1:
        return None
    alike = len(list(takewhile(lambda one: _share_with(scores, one) == 1, grid.groups[groups])))
    if alike == len(groups):  # so the window is judged on such rows alone
        return None
    is_newer = grid.panes[groups] > grid.panes[groups[alike]]
    new, old = (grid.groups[np.sort(groups[side])] for side in (is_newer, ~is_newer))
    rows, older = int(new.n.sum()), int(old.n.sum())
    if rows < (FEWEST_ROWS if newest.is_clustered else _FEWEST_ALIKE):
        return None
    share = max(_share_with(scores, old.total()), 1 / (older + 1))
    if share >= _SELDOM or share**rows > _SELDOM**FEWEST_ROWS:
        return None
    return Window(new.total(), int(grid.panes[groups[is_newer]].min()))


def _histograms(report: Report) -> list[Histogram]:
    """Of its labelled rows' scores: one, or one for each class."""
    statistics = report.statistics
    if "class_scores" in statistics:
        return list(statistics["class_scores"].by_class.values())
    return [statistics[name] for name in ("scores", "predicted") if name in statistics]


def _share_with(scores: Sequence[float], report: Report) -> float:
    """Of its rows, at the most, that have these scores."""
    shares = [1.0]
    for score, histogram in zip(scores, _histograms(report), strict=False):
        (low, high), weights = histogram.edges, histogram.tally.weights.sum(axis=0)
        is_other = abs(np.clip(score, low, high) - score) > _ROUNDING * abs(score)
        if is_other.any():
            shares.append(1 - weights[is_other].sum() / weights.sum())
    return min(shares)


def _text(metric: str, fall: _Fall) -> str:
    expected = f"though earlier panes lead one to expect {fall.expected:,.0f} or more"
    if not fall.rows and (why := fall.part.report.reason(metric)):
        return f"{metric} is undefined, since {why}, {expected} {fall.kind}"
    return f"{metric} has {fall.rows:,.0f} {fall.kind}, {expected}"


def _chance_by_panes(grid: Grid, history: Array, metric: str) -> float | None:
    """Of the present run of panes that lack a class, as far as it is not told by counting rows.

    None if there has been one half as long, as where a class comes in bursts or only by day.
    """
    groups = grid.groups[history]
    names = [metric, *["baseline_accuracy"] * ("baseline_accuracy" in groups.blank)]
    values = groups.columns(names, "values")
    is_whole = ~np.isnan(values[metric, "values"])
    is_whole &= values.get(("baseline_accuracy", "values"), 0) != 1
    ages = grid.panes[history].max() - grid.panes[history]
    has_class, rows = np.bincount(ages, is_whole) > 0, np.bincount(ages, grid.labelled[history])
    present, *earlier = np.bincount(has_class.cumsum(), rows * ~has_class)
    if present <= 2 * max(earlier, default=0):
        return None
    # One cluster may hold all of a pane's rows of the class.
    return float((1 - present / rows.sum()) ** has_class.sum()) if groups[0].is_clustered else 0.0
