"""What the server answers. Each view is made again only when what it shows has changed."""

import json
import time as clock
from collections.abc import Callable, Iterator
from threading import Lock
from typing import Any, cast

from streamevals.decisions.rules import Rule
from streamevals.formatting import timestamp
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import as_datetime
from streamevals.monitor import exposition
from streamevals.monitor.alert_rules import DRIFT, ESTIMATE, REFERENCE
from streamevals.monitor.loop import Monitor
from streamevals.monitor.published import Snapshot, Status
from streamevals.render.export import to_json
from streamevals.render.page import Alert, LivePage, render
from streamevals.replay.notes import Incident
from streamevals.replay.run import Run

LIBRARY = "plotly.js"
_CHEAP_SECONDS, _STALLED_SECONDS = 1, 30
_TIMES = {
    "newest_row": "Newest row",
    "last_row": "Last row read",
    "last_label": "Last label read",
    "tested_until": "Judged up to",
}
_MEANINGS = {
    REFERENCE: "a drop, by the labels",
    DRIFT: "a shift in the scores",
    ESTIMATE: "a drop, by the scores alone",
}
# The chart for an alert that has no metric of its own.
_SHOWN_BY = {
    "no_rows": "predictions",
    "no_labels": "labelled_share",
    "labels_not_joining": "labelled_share",
}


class _Cached:
    """One caller makes it while the others wait. If that is dear, it rests for twice as long."""

    def __init__(self, make: Callable[..., bytes]) -> None:
        self._make, self._lock = make, Lock()
        self._inputs: tuple[Any, ...] = ()
        self._body, self._rests_until = b"", 0.0

    def __call__(self, *inputs: Any) -> bytes:
        with self._lock:
            if inputs != self._inputs and clock.monotonic() >= self._rests_until:
                start = clock.thread_time()
                self._body, self._inputs = self._make(*inputs), inputs
                cost = clock.thread_time() - start
                self._rests_until = clock.monotonic() + 2 * cost * (cost > _CHEAP_SECONDS)
            return self._body


class Views:
    def __init__(self, monitor: Monitor, interval: float) -> None:
        self._monitor, self._refresh = monitor, max(interval, 1)
        self._page = _Cached(lambda snapshot, live: render(snapshot.overview(), live).encode())
        self._report = _Cached(lambda snapshot: f"{to_json(snapshot.overview())}\n".encode())
        self._gauges = _Cached(exposition.of_metrics)
        self._state = _Cached(_public_state)

    def _status(self) -> Status:
        return self._monitor.status.as_of(clock.time(), self._refresh + _STALLED_SECONDS)

    def page(self) -> bytes:
        status, snapshot = self._status(), self._monitor.snapshot
        return self._page(snapshot, _live(status, snapshot.run, self._refresh))

    def report(self) -> bytes:
        status, rest = self._status(), self._report(self._monitor.snapshot)
        alerts = [incident.to_dict() for incident in status.incidents]
        own = json.dumps({"status": status.state._asdict(), "alerts": alerts})
        return f"{own[:-1]},\n ".encode() + rest[1:]

    def metrics(self) -> bytes:
        status, snapshot = self._status(), self._monitor.snapshot
        return self._gauges(snapshot) + exposition.of_status(status, snapshot.run.accumulator.by)

    def state(self) -> bytes:
        return self._state(self._monitor.snapshot)

    def health(self) -> tuple[bool, bytes]:
        status = self._status()
        found = {
            "status": "failing" if status.save_error else "ok",
            "problem": status.save_error,
            "unreadable_logs": len(status.unread),
            "alerts_firing": len(status.firing),
            **{name: at and timestamp(as_datetime(at)) for name, at in status.times.items()},
        }
        return status.save_error is None, f"{json.dumps(found)}\n".encode()


def _public_state(snapshot: Snapshot) -> bytes:
    return snapshot.run.to_bytes(private=False)


def _live(status: Status, run: Run, refresh_seconds: float) -> LivePage:
    width = cast(Duration, run.accumulator.timeline.every)
    return LivePage(
        *status.state,
        open_pane=width.pane(_coarse_now(status)),
        refresh_seconds=refresh_seconds,
        logs=status.logs,
        alerts=[_alert(incident) for incident in status.incidents],
        rules={name: _MEANINGS.get(name, "") for name in status.rules},
        built_in=status.built_in,
        metrics=status.metrics,
        limits=[
            (rule.metric, rule.limit)
            for rule in (Rule.split(name) for name in status.rules if name not in _MEANINGS)
        ],
        failed_posts=status.failed_posts,
        problems=list(_problems(status)),
        times={title: at for name, title in _TIMES.items() if (at := status.times[name])},
        library_url=LIBRARY,
    )


def _coarse_now(status: Status) -> float:
    """With no new rows it moves once a minute, so that short panes do not remake an idle page."""
    now = clock.time()
    return max(now // 60 * 60, min(status.times["newest_row"] or 0, now))


def _alert(incident: Incident) -> Alert:
    return Alert(
        incident.alert,
        incident.message,
        incident.since,
        incident.until,
        incident.slice,
        incident.metric or _SHOWN_BY.get(incident.alert),
        incident.worst,
    )


def _problems(status: Status) -> Iterator[str]:
    if status.delivery_error:
        yield (
            f"Delivery is failing, and is tried again: {status.delivery_error}. "
            f"Alerts waiting: {status.undelivered:,}."
        )
    elif status.undelivered and status.failed_posts:
        yield f"Alerts waiting for delivery: {status.undelivered:,}."
    for why in status.unread[:3]:
        yield f"Not read: {why}"
