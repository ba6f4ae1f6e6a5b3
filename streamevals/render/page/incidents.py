"""A monitor's incidents, as lists to read and as marks on the chart."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from streamevals.formatting import slice_text
from streamevals.inputs.durations import Duration
from streamevals.render.layout import value_text
from streamevals.render.page.live import Alert
from streamevals.render.page.periods import clock_text

_MOST_UNGROUPED = 5


class Entry(NamedTuple):
    """An incident, or a group of them, in words; what it lacks is empty."""

    name: str
    place: str
    message: str
    start: str
    end: str
    metric: str
    worst: str
    link: str  # to its chart
    members: Sequence["Entry"] = ()


def entries(
    alerts: Sequence[Alert], charted: Collection[str], width: Duration | None
) -> list[Entry]:
    """The newest first. When they are many, those of one alert and metric are a group."""
    alerts = sorted(alerts, key=lambda alert: (-(alert.until or alert.since), bool(alert.slice)))
    if len(alerts) <= _MOST_UNGROUPED:
        return [_entry(alert, charted, width) for alert in alerts]
    groups: dict[tuple[str, str | None], list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[alert.name, alert.metric].append(alert)
    return [_group(members, charted, width) for members in groups.values()]


def _entry(alert: Alert, charted: Collection[str], width: Duration | None) -> Entry:
    metric = alert.metric or ""
    view = {"metric": metric, "slice": _slice_id(alert)}
    place = ", ".join(f"{name}={slice_text(value)}" for name, value in alert.slice.items())
    return Entry(
        name=alert.name,
        place=place,
        message=alert.message.removeprefix(f"{place}: "),
        start=clock_text(alert.since, width),
        end="" if alert.until is None else clock_text(alert.until, width),
        metric=metric,
        worst="" if alert.worst is None else value_text(metric, alert.worst),
        link=f"#{urlencode(view)}" if metric in charted else "",
    )


def _group(alerts: Sequence[Alert], charted: Collection[str], width: Duration | None) -> Entry:
    members = [_entry(alert, charted, width) for alert in alerts]
    if len(members) == 1:
        return members[0]
    place = f"{len(alerts):,} incidents"
    if slices := len({member.place for member in members} - {""}):
        place += f" in {slices:,} slice{'s' * (slices > 1)}"
        place += " and all rows" * any(not alert.slice for alert in alerts)
    values = sorted(alert.worst for alert in alerts if alert.worst is not None)
    ends = (value_text(alerts[0].metric or "", value) for value in values[:1] + values[-1:])
    return members[0]._replace(
        place=place,
        message=f"Newest: {alerts[0].message}",
        start=min(member.start for member in members),
        worst=" to ".join(dict.fromkeys(ends)),
        link="",
        members=members,
    )


def marks(alerts: Sequence[Alert], width: Duration | None) -> list[dict[str, Any]]:
    """The oldest first."""
    return [
        {
            "metric": alert.metric,
            "slice": _slice_id(alert),
            "start": clock_text(alert.since, width),
            "end": None if alert.until is None else clock_text(alert.until, width),
        }
        for alert in sorted(alerts, key=lambda alert: alert.since)
    ]


def _slice_id(alert: Alert) -> str:
    """As the address names a slice."""
    return json.dumps(list(alert.slice.values()), separators=(",", ":")) if alert.slice else "all"
