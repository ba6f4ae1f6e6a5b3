"""A run as the commands show it: rolled up, and with all its predictions beside the labelled."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from streamevals.accumulators.traffic import Traffic
from streamevals.decisions.subjects import groups_in
from streamevals.groups.keys import NO_PANE
from streamevals.replay.run import Run
from streamevals.results.overview import Overview
from streamevals.results.reports import Reports


def reference_at(path: str | None) -> Traffic | None:
    return None if path is None else Run.load(path).traffic()


def overview_of(
    run: Run,
    reference: Traffic | None = None,
    *,
    by: Any = None,
    every: Any = None,
    last: Any = None,
    where: Any = None,
    relative_to: Mapping[str, Sequence[str | None]] | None = None,
) -> Overview:
    """What `show` prints."""
    traffic = run.traffic()
    if relative_to:  # its columns are kept apart, whatever else is
        by = list(dict.fromkeys([*(by or ()), *relative_to]))
    groups = groups_in(traffic, reference, by=by, every=every, last=last, where=where)
    if not traffic.is_grouped:
        return Overview(groups.total(), None, run.row_counts())
    base = {}
    for name, spellings in (relative_to or {}).items():
        known = groups.group_keys.slices[groups.by.index(name)].values
        base[name] = next((one for one in spellings if one in known), spellings[-1])
    overview = overview_with(run, groups)
    # With no end, since the newest panes may have no valid row at all.
    since = groups.span[0].timestamp() if groups.span else None
    lost = [
        one
        for one in overview.rows.lost
        if since is None or (one.start is not None and one.start >= since)
        if all(one.key.get(name) in values for name, values in (where or {}).items())
    ]
    return replace(overview, rows=replace(overview.rows, lost=lost), relative_to=base)


def overview_with(run: Run, groups: Reports) -> Overview:
    is_joined = run.joiner or run.account.labels_read or run.account.panes
    panes = _labelled_by_pane(run, groups) if is_joined and groups.width and groups else {}
    return Overview(groups.total(), groups, run.row_counts(), panes)


def _labelled_by_pane(run: Run, groups: Reports) -> dict[datetime, tuple[int, int]]:
    timeline, width = run.accumulator.timeline, groups.width
    assert timeline.every and width
    panes, own = np.unique(groups.group_keys.panes, return_inverse=True)
    (predictions,) = groups.columns(["predictions"], "values").values()
    sums = (np.bincount(own, counts).tolist() for counts in (groups.rows, predictions))
    found = {pane: (n, count) for pane, n, count in zip(panes.tolist(), *sums, strict=True)}
    # An older state has only this count of its predictions.
    older, starts = Counter[int](), np.array(list(run.account.panes), np.int64)
    holders = timeline.widened(timeline.every.panes(starts), width).tolist()
    for pane, count in zip(holders, run.account.panes.values(), strict=True):
        older[pane] += count
    first = groups.span[0] if groups.span else groups.kept_from
    for pane, count in older.items():
        n, known = found.get(pane, (0, np.nan))
        if np.isnan(known) and not (first and width.start(pane) < first):
            found[pane] = n, max(count, n)
    return {
        width.start(pane): (round(n), round(count))
        for pane, (n, count) in sorted(found.items())
        if pane != NO_PANE and count > 0
    }
