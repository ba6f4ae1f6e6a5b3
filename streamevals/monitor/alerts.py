"""Incidents: each alert from its start to its end, across restarts too."""

import math
import time as clock
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from streamevals.decisions.judgement import Verdict
from streamevals.decisions.rules import Rule
from streamevals.errors import InputError
from streamevals.formatting import slice_text, timestamp
from streamevals.inputs.slices import Slice
from streamevals.inputs.times import as_datetime
from streamevals.monitor.degradation import Finding
from streamevals.replay.notes import Event, Incident, MonitorNotes

_RESOLVED_KEPT = 1000
Where = Mapping[str, str | None]


def in_slice(where: Where, text: str) -> str:
    """A sentence that begins with the slice that it is about."""
    name = ", ".join(f"{name}={slice_text(value)}" for name, value in where.items())
    sentence = f"{text.removesuffix('.')}."
    return f"{name}: {sentence}" if name else sentence


class Alerts:
    """An alert is known by its name and its slice."""

    def __init__(self, notes: MonitorNotes) -> None:
        self.incidents = notes.incidents
        self._firing = {_key(i.alert, i.slice): i for i in self.incidents if i.until is None}
        self._held_until: dict[tuple[Any, ...], float] = {}  # the end of the last sound window

    @property
    def firing(self) -> list[Incident]:
        return list(self._firing.values())

    def is_firing(self, *names: str) -> bool:
        """Whether any of these is, for all the rows."""
        return any(_key(name, {}) in self._firing for name in names)

    def set(self, name: str, fault: str | None) -> None:
        """An alert about the stream fires while there is a fault."""
        now = clock.time()
        if fault:
            self._fire(name, {}, now, now).message = in_slice({}, fault)
        elif incident := self._firing.get(_key(name, {})):
            self.resolve(incident, now, f"{name} has cleared")

    def record(self, name: str, where: Where, found: Finding, span: tuple[float, float]) -> None:
        """What a window showed. Labels come in any order, so later ones may have been judged."""
        (start, end), key = span, _key(name, where)
        firing, held_until = self._firing.get(key), self._held_until.get(key, -math.inf)
        if found.verdict is Verdict.HOLDS:
            self._held_until[key] = max(held_until, end)
            if firing and end >= firing.seen_until:
                self.resolve(firing, max(start, firing.since), found.text)
            return
        if found.verdict is Verdict.CANNOT_TELL:
            incident = firing if firing and end > firing.since else None
        elif firing and end > firing.since:
            incident = firing
        elif covering := self._covering(name, where, end):
            incident = covering
        elif end >= held_until:
            incident = self._fire(name, where, start, end)
            incident.since = min(incident.since, start)
        else:
            incident = self._open(name, where, start, end)
            incident.until = end
        if incident is None:
            return
        if end >= incident.seen_until and (incident.until is None or not incident.message):
            incident.seen_until = end
            if found.verdict is Verdict.FAILS:  # a window that is in doubt is not why it fires
                incident.message = in_slice(where, found.text)
        incident.metric = incident.metric or found.metric
        if incident.metric == found.metric and found.is_worse_than(incident.worst):
            incident.worst = found.finite_value

    def _covering(self, name: str, where: Where, end: float) -> Incident | None:
        """The resolved incident that a window with this end was a part of."""
        own = (i for i in self.incidents if (i.alert, i.slice) == (name, where))
        return next((i for i in own if i.until is not None and i.since < end <= i.until), None)

    def _open(self, name: str, where: Where, start: float, end: float) -> Incident:
        self.incidents.append(Incident(uuid.uuid4().hex[:16], name, dict(where), "", start, end))
        return self.incidents[-1]

    def _fire(self, name: str, where: Where, start: float, end: float) -> Incident:
        if _key(name, where) not in self._firing:
            self._firing[_key(name, where)] = self._open(name, where, start, end)
        return self._firing[_key(name, where)]

    def resolve(self, incident: Incident, time: float, why: str) -> None:
        del self._firing[_key(incident.alert, incident.slice)]
        incident.until = max(time, incident.since)
        incident.message = f"{incident.message} Resolved: {why.removesuffix('.')}."

    def keep_only(self, names: Collection[str]) -> None:
        """An alert whose rule was edited goes on under the new one, until that is seen to hold."""
        for incident in [each for each in self.firing if each.alert not in names]:
            free = [name for name in names if _key(name, incident.slice) not in self._firing]
            if (heir := _nearest_rule(incident.alert, free)) is None:
                self.resolve(incident, clock.time(), f"{incident.alert} is no longer watched")
            else:
                del self._firing[_key(incident.alert, incident.slice)]
                incident.alert, self._firing[_key(heir, incident.slice)] = heir, incident

    def keep_slices(self, kept: Collection[Slice], now: float) -> None:
        """End the incidents of all others."""
        self._held_until = {k: end for k, end in self._held_until.items() if k[1:] in kept}
        for incident in self.firing:
            if tuple(incident.slice.values()) not in kept:
                self.resolve(incident, now, "the slice has no rows in any pane that is kept")

    def news(self, after: float) -> list[Event]:
        """What has not been announced, but for incidents that were over by then."""
        events = []
        for incident in self.incidents:
            # The end of an earlier incident would be taken for that of the one that fires.
            is_outdated = incident.until is not None and (
                incident.until <= after or _key(incident.alert, incident.slice) in self._firing
            )
            if incident.told is None and not is_outdated:
                events.append(event_of(incident, "firing"))
                incident.told = "firing"
            if incident.told == "firing" and incident.until is not None:
                events.append(event_of(incident, "resolved"))
            incident.told = incident.status
        resolved = [id(incident) for incident in self.incidents if incident.until is not None]
        if forgotten := set(resolved[:-_RESOLVED_KEPT]):
            self.incidents[:] = [each for each in self.incidents if id(each) not in forgotten]
        return events


def event_of(incident: Incident, status: str) -> Event:
    return {
        "id": f"{incident.id}-{status}",
        "incident": incident.id,
        "status": status,
        "alert": incident.alert,
        "slice": incident.slice,
        "message": incident.message,
        "time": timestamp(as_datetime(clock.time())),
        "since": timestamp(as_datetime(incident.since)),
    }


def _key(name: str, where: Where) -> tuple[Any, ...]:
    return name, *where.values()


def _nearest_rule(name: str, others: Collection[str]) -> str | None:
    """Of the rules on the same side of the same metric, the one whose limit is nearest."""
    gaps = {}
    for other in others:
        with suppress(InputError):  # the name of an alert that is no rule
            old, new = Rule.split(name), Rule.split(other)
            if (old.metric, old.is_floor) == (new.metric, new.is_floor):
                gaps[other] = abs(old.limit - new.limit)
    return min(gaps, key=gaps.__getitem__, default=None)
