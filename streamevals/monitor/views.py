"""What the server answers. Each view is made again only when what it shows has changed."""

import json
import time as clock
from collections.abc import Callable
from threading import Lock
from typing import Any

from streamevals.formatting import timestamp
from streamevals.inputs.times import as_datetime
from streamevals.monitor import exposition
from streamevals.monitor.loop import Monitor
from streamevals.monitor.published import Snapshot, Status
from streamevals.render.export import to_json
from streamevals.render.page import Alert, Live, render

LIBRARY = "plotly.js"
_CHEAP_SECONDS = 1
_FACTS = {
    "newest_row": "Newest row",
    "last_row": "Last row read",
    "last_label": "Last label read",
    "tested_until": "Tested up to",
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

    def page(self) -> bytes:
        status = self._monitor.status
        alerts = [Alert(each.message, as_datetime(each.since)) for each in status.firing]
        return self._page(
            self._monitor.snapshot, Live(self._refresh, alerts, _facts(status), LIBRARY)
        )

    def report(self) -> bytes:
        status, rest = self._monitor.status, self._report(self._monitor.snapshot)
        alerts = [incident.to_dict() for incident in status.incidents]
        own = json.dumps({"status": status.state._asdict(), "alerts": alerts})
        return f"{own[:-1]},\n ".encode() + rest[1:]

    def metrics(self) -> bytes:
        status, snapshot = self._monitor.status, self._monitor.snapshot
        return self._gauges(snapshot) + exposition.of_status(status, snapshot.run.accumulator.by)

    def state(self) -> bytes:
        return self._state(self._monitor.snapshot)

    def health(self) -> tuple[bool, bytes]:
        status = self._monitor.status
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


def _facts(status: Status) -> list[tuple[str, str]]:
    facts = [(title, _when(at)) for name, title in _FACTS.items() if (at := status.times[name])]
    if not status.rows.read:
        facts.append(("Rows", "none yet"))
    facts += [("Not read", why) for why in status.unread[:3]]
    return facts


def _when(seconds: float) -> str:
    """The age is coarse, so that an idle page is made once a minute at most."""
    minutes = int(clock.time() - seconds) // 60
    text = f"{as_datetime(seconds):%Y-%m-%d %H:%M:%S} UTC"
    for size, unit in ((2880, "days"), (120, "hours"), (1, "min")):
        if minutes >= size:
            return f"{text} ({minutes // max(size // 2, 1):,} {unit} ago)"
    return text
