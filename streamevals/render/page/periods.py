"""Panes as the page speaks of them: hours, days or weeks."""

from itertools import pairwise
from typing import Any

from streamevals.groups.keys import NO_PANE
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import as_datetime
from streamevals.render.text import start_text
from streamevals.results.reports import Reports

_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month"}

_PANES_OF_SILENCE = 24


def noun(width: Duration) -> str:
    """
    >>> noun(Duration(1, "h")), noun(Duration(15, "m"))
    ('hour', '15-minute period')
    """
    unit = _UNITS[width.unit]
    return unit if width.count == 1 else f"{width.count}-{unit} period"


def pane_text(width: Duration, pane: int) -> str:
    """
    >>> pane_text(Duration(1, "h"), 9), pane_text(Duration(1, "d"), 1)
    ('1970-01-01 09:00 to 10:00 UTC', '1970-01-02 UTC')
    """
    start, end = (start_text(width.start(each), str(width)) for each in (pane, pane + 1))
    if width.seconds < 86_400:
        start += f" to {end.partition(' ')[2]}"
    elif width.count > 1 or width.unit == "w":
        start += f" until {end}"
    return f"{start} {width.zone or 'UTC'}"


def clock_text(seconds: float, width: Duration | None) -> str:
    """In the zone of the panes, which is that of the chart."""
    return as_datetime(seconds, width.zone if width else None).isoformat(" ")[:19]


def time_axis(panes: Reports, open_pane: int | None) -> dict[str, Any]:
    """Where the chart has points: at each pane with rows, and at both ends of each silence.

    A monitor's chart runs on to the last pane that has ended, so that a silence shows at once;
    but not so far that it would squash the rows of an old log.
    """
    width = panes.width
    assert width
    known = sorted(set(panes.group_keys.panes.tolist()) - {NO_PANE})
    if known and open_pane is not None and known[-1] < open_pane - 1:
        longest = max(known[-1] - known[0], _PANES_OF_SILENCE)
        known.append(min(open_pane - 1, known[-1] + longest))
    beside = {pane for before, after in pairwise(known) for pane in (before + 1, after - 1)}
    return {
        "noun": noun(width),
        "seconds": width.seconds,
        "zone": panes.timezone,
        "starts": [start_text(width.start(p), str(width)) for p in sorted({*known, *beside})],
        "end": clock_text(width.start(known[-1] + 1).timestamp(), width) if known else None,
        "open": None if open_pane is None else start_text(width.start(open_pane), str(width)),
    }
