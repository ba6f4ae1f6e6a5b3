"""Posting alerts at least once, from a thread of its own, so that reading never waits."""

import html
import json
import time as clock
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from threading import Event as Signal
from threading import Thread
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from streamevals.formatting import timestamp
from streamevals.inputs.times import as_datetime
from streamevals.integrations.prometheus import SliceLabels
from streamevals.monitor.client import host_of, request
from streamevals.replay.notes import Event
from streamevals.sources.problems import logger

TIMEOUT_SECONDS = 5
PAUSES = (1, 4, 15, 60)  # in seconds, before each further try; the last for all later ones
REMINDER_SECONDS = 60  # Alertmanager takes an alert to have ended unless it is told of it again
_LONGEST_PAUSE = 3600


class Webhook:
    """The loop owns the events. It `offer`s those that wait, and drops those in `delivered`."""

    def __init__(self, url: str) -> None:
        self._url, self._host = url, host_of(url)
        self._is_alertmanager = urlsplit(url).path.rstrip("/").endswith("/api/v2/alerts")
        self._waiting: Sequence[Event] = ()
        self._firing: Sequence[Event] = ()
        self.delivered: set[str] = set()  # by id
        self.failures = 0  # tries
        self.error: str | None = None  # of the last try
        self._wake, self._stop = Signal(), Signal()
        self._thread = Thread(target=self._work, name="webhook", daemon=True)
        self._thread.start()

    def offer(self, waiting: Sequence[Event], firing: Sequence[Event]) -> None:
        # Those of the last offer stay, since the thread may just be reading it.
        offered = {event["id"] for event in (*waiting, *self._waiting)}
        self.delivered -= self.delivered.copy() - offered
        self._waiting, self._firing = tuple(waiting), tuple(firing)
        if waiting:
            self._wake.set()

    def close(self) -> None:
        """Give what waits a little time to go out."""
        self._stop.set()
        self._wake.set()
        self._thread.join(TIMEOUT_SECONDS)

    def _work(self) -> None:
        failed_rounds, reminded = 0, -float("inf")
        while True:
            self._wake.wait(1)
            self._wake.clear()
            is_last, (pause, is_refusing) = self._stop.is_set(), self._post_waiting()
            is_due = clock.monotonic() - reminded >= REMINDER_SECONDS
            if pause is None and self._is_alertmanager and is_due and self._firing:
                pause, reminded = self._post(self._firing), clock.monotonic()
            pause = 0 if pause is None and is_refusing else pause
            failed_rounds = 0 if pause is None else failed_rounds + 1
            if is_last:
                return
            if pause is not None:
                if self._stop.wait(max(pause, PAUSES[min(failed_rounds, len(PAUSES)) - 1])):
                    return
                self._wake.set()

    def _post_waiting(self) -> tuple[float | None, bool]:
        """In order. Gives any pause, and whether any was refused, which holds up its incident."""
        refused: set[str] = set()
        for event in [one for one in self._waiting if one["id"] not in self.delivered]:
            if event["incident"] in refused:
                continue
            try:
                self._send([event])
            except OSError as error:
                pause = self._failed(error)
                code = error.code if isinstance(error, HTTPError) else 500
                if code not in (400, 413, 422):
                    return pause, False
                refused.add(event["incident"])
            else:
                self.delivered.add(event["id"])
        return None, bool(refused)

    def _post(self, events: Sequence[Event]) -> float | None:
        try:
            self._send(events)
        except OSError as error:
            return self._failed(error)
        return None

    def _send(self, events: Sequence[Event]) -> None:
        body = list(map(_for_alertmanager, events)) if self._is_alertmanager else _plain(*events)
        request(self._url, TIMEOUT_SECONDS, json=json.dumps(body).encode())
        self.error = None

    def _failed(self, error: OSError) -> float:
        """Gives the seconds that the receiver asked to be left alone."""
        self.failures += 1
        if self.error != (why := f"{self._host}: {error}"):
            logger.error("An alert is not delivered yet, and will be tried again. %s", why)
        self.error = why
        asked = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
        with suppress(ValueError, OverflowError):
            seconds = (
                int(asked)
                if asked.isdecimal()
                else parsedate_to_datetime(asked).timestamp() - clock.time()
            )
            return min(seconds, _LONGEST_PAUSE)
        return 0


def _plain(event: Event) -> dict[str, Any]:
    # Chat services show "text", and would act on markup such as <!channel> in a slice.
    text = html.escape(f"{event['status'].upper()}: {event['message']}", quote=False)
    return {**event, "text": text}


def _for_alertmanager(event: Event) -> dict[str, Any]:
    slices = SliceLabels(list(event["slice"]))
    labels = dict(zip(slices.names, slices.of(event["slice"]), strict=True))
    end = timestamp(as_datetime(clock.time() + 4 * REMINDER_SECONDS))
    return {
        "labels": {"alertname": event["alert"], "job": "streamevals", **labels},
        "annotations": {"summary": event["message"], "incident": event["incident"]},
        "startsAt": event["since"],
        "endsAt": end if event["status"] == "firing" else event["time"],
    }
