"""A run as the commands show it: rolled up, and with all its predictions beside the labelled."""

from collections import Counter
from datetime import datetime
from typing import Any

import numpy as np

from streamevals.accumulators.traffic import Traffic
from streamevals.errors import InputError, StateError, suggest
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
) -> Overview:
    """What `show` prints."""
    traffic = run.traffic()
    if not traffic.is_grouped and (by or every or last or where):
        raise StateError("This state has no groups. Replay with --by, or --time and --every.")
    groups = traffic.reports(reference, by=by or None, every=every, last=last, where=where)
    if not traffic.is_grouped:
        return Overview(groups.total(), None, run.row_counts())
    if where and not groups:
        _refuse_unknown_slice(traffic, where)
    return overview_with(run, groups)


def overview_with(run: Run, groups: Reports) -> Overview:
    is_joined = run.joiner or run.account.labels_read or run.account.panes
    panes = _labelled_by_pane(run, groups) if is_joined and groups.width and groups else {}
    return Overview(groups.total(), groups, run.row_counts(), panes)


def _labelled_by_pane(run: Run, groups: Reports) -> dict[datetime, tuple[int, int]]:
    timeline, width = run.accumulator.timeline, groups.width
    assert timeline.every and width
    panes, own = np.unique(groups.group_keys.panes, return_inverse=True)
    (predictions,) = groups.columns(["predictions"], "values").values()
    sums = (np.bincount(own, counts).tolist() for counts in (groups.n, predictions))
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
        width.start(pane): (int(n), int(count))
        for pane, (n, count) in sorted(found.items())
        if pane != NO_PANE and count > 0
    }


def _refuse_unknown_slice(traffic: Traffic, where: dict[str, list[str | None]]) -> None:
    for name, wanted in where.items():
        known = [key[name] for key in traffic.reports(by=name).slices]
        if known and not set(wanted) & set(known):
            hint = suggest(str(wanted[0]).lower(), filter(None, known))
            raise InputError(f"No row has {name}={wanted[0]}. {hint}")
