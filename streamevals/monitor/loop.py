"""One cycle: read what is new, judge it, save, announce and publish."""

import logging
import math
import time as clock
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from streamevals.errors import InputError
from streamevals.formatting import printable
from streamevals.inputs.durations import Duration
from streamevals.logs import Watcher
from streamevals.monitor import stream_health
from streamevals.monitor.alert_rules import AlertRules
from streamevals.monitor.alerts import Alerts, event_of
from streamevals.monitor.checkpoints import Checkpoints
from streamevals.monitor.grid import Grid
from streamevals.monitor.judge import Delays, Judge
from streamevals.monitor.limits import ClockGuard, RowLimits
from streamevals.monitor.listings import Listing
from streamevals.monitor.outbox import Outbox
from streamevals.monitor.published import Snapshot, Status
from streamevals.monitor.volume import VOLUME
from streamevals.monitor.webhook import Webhook
from streamevals.replay.resume import Follower
from streamevals.sources.mixed import Sources
from streamevals.sources.opening import Found, find_sources
from streamevals.sources.problems import logger, named, note
from streamevals.sources.stream import Access
from streamevals.sources.urls import scheme_of
from streamevals.state.files import FilePath

_BUILT_IN = (VOLUME, *stream_health.NAMES)


@dataclass(frozen=True)
class Settings:
    logs: Sequence[str]
    labels: Sequence[str]
    state: FilePath
    tolerances: stream_health.Tolerances
    alert_rules: AlertRules
    delays: Delays
    allow_repeats: bool = False
    access: Access = field(default_factory=Access)


@dataclass(frozen=True)
class Poll:
    began: float
    changed: bool  # the run
    has_rows: bool


class Monitor:
    """`follower` must be tolerant, and its job must have panes."""

    def __init__(self, follower: Follower, settings: Settings, webhook: Webhook | None = None):
        self.follower, self._settings = follower, settings
        self._notes = notes = follower.run.monitor
        self._outbox = Outbox(notes, webhook) if webhook else None
        timeline, rules = follower.run.accumulator.timeline, settings.alert_rules
        self._every = cast(Duration, timeline.every)
        groups = follower.run.accumulator
        self._limits = follower.admit = RowLimits(groups.by, timeline, notes, groups.is_clustered)
        self._alerts = Alerts(notes)
        self._alerts.keep_only([*rules.names, *_BUILT_IN])
        self._judge = Judge(rules, self._alerts, notes, timeline, settings.delays)
        self._health = self._new_health()
        self._checkpoints = Checkpoints(settings.state)
        self._finders = {name: self._finder(name) for name in (*settings.logs, *settings.labels)}
        self._awaited: set[str] = set()
        self._began = clock.time()
        # Until its first rows are judged: of old logs, only what still fires is news.
        self._is_new = not any(notes.judged.values()) and notes.judged_through is None
        self._holds_back = False  # the news, for one cycle
        self._last_cycle: float | None = None
        self._judged_at = -math.inf
        self._clock_guard = ClockGuard(timeline)
        self.snapshot, self.status = Snapshot(follower.run, rules.reference), self._status()

    def _new_health(self) -> stream_health.StreamHealth:
        settings = self._settings
        logs = [*settings.logs, *settings.labels]
        return stream_health.StreamHealth(settings.tolerances, self._alerts, self.follower, logs)

    def cycle(self) -> None:
        self.finish(self.read())

    def read(self, on_progress: Callable[[int], object] | None = None) -> Poll:
        """The first half of a cycle. If `on_progress` ends it, the run is still fit to save."""
        follower, settings = self.follower, self._settings
        began, run = clock.time(), follower.run
        progress, rows = follower.progress, run.account.read
        self._alerts.set("clock_leapt", leap := self._clock_guard.fault())
        if leap:
            return Poll(began, changed=False, has_rows=False)
        self._limits.begin_poll(lambda: Grid(self.snapshot.groups()), run.clock)
        try:
            logs, labels = self._find(settings.logs), self._find(settings.labels)
            follower.catch_up(logs, labels, Watcher(on_progress))
        finally:
            self._checkpoints.is_behind |= (changed := follower.progress != progress)
        if follower.run is not run:  # its first rows were counted again, with other classes
            self._health = self._new_health()
        return Poll(began, changed, follower.run.account.read != rows)

    def finish(self, poll: Poll) -> None:
        run, now = self.follower.run, clock.time()
        if self._alerts.is_firing("clock_leapt"):
            self._announce()
            self.status = self._status()
            return
        if poll.changed:
            self.snapshot = Snapshot(run, self._settings.alert_rules.reference)
        self._health.check(self._limits.most_slices, now)
        # While rows are coming, those of a pane that the wall clock has closed may be next.
        lag = max(now - run.clock.now(), 0) if poll.has_rows else 0
        self._judged_at = min(max(self._judged_at, poll.began - lag), poll.began)
        self._checkpoints.is_behind |= self._judge.judge(self.snapshot.groups(), self._judged_at)
        # The newest pane of an old log has yet to be judged, and may resolve what now fires.
        is_behind = self._every.pane(self._judged_at) < self._every.pane(poll.began)
        self._holds_back = self._is_new and is_behind and not self._holds_back
        self._announce()
        self._last_cycle = now
        self.status = self._status()

    def close(self) -> str | None:
        """Save for the last time. Gives the reason if that failed."""
        if self._outbox:
            self._outbox.webhook.close()
            self._outbox.update()
        self._checkpoints.is_behind = True
        self._checkpoints.save(self.follower.run, at_once=True)
        return self._checkpoints.error

    def _finder(self, argument: str) -> Callable[[], Found]:
        settings = self._settings
        find = partial(find_sources, [argument], settings.access, settings.state, missing_ok=True)
        return Listing(argument, find) if scheme_of(argument) else find

    def _find(self, arguments: Sequence[str]) -> Sources:
        sources = Sources(self.follower.problems, self._settings.allow_repeats)
        for argument in arguments:  # one by one, so that a closed folder holds up no other
            try:
                sources.add_found([argument], self._finders[argument])
            except InputError as error:
                self.follower.problems.record_at(argument, error)
        for argument in sources.empty:
            if not (self.follower.run.account.read or argument in self._awaited):
                self._awaited.add(argument)
                note(f"There is no log at {argument} yet.")
        return sources

    def _announce(self) -> None:
        """Alerts are saved before they are posted, so that a kill loses none."""
        checkpoints, outbox, news = self._checkpoints, self._outbox, []
        self._alerts.set("state_not_saved", checkpoints.error)
        if not self._holds_back:
            news = self._alerts.news(self._began if self._is_new else -math.inf)
            self._is_new = self._is_new and not self.follower.run.account.read
        for event in news:
            level = logging.ERROR if event["status"] == "firing" else logging.INFO
            logger.log(level, "%s %s", event["status"].upper(), printable(event["message"]))
        checkpoints.is_behind |= bool((outbox and outbox.update(news)) or news)
        checkpoints.save(self.follower.run, at_once=bool(news))
        if outbox:
            outbox.send([event_of(one, "firing") for one in self._alerts.firing if one.told])

    def _problem(self) -> str | None:
        """What keeps the rows that were read from standing for all that there are."""
        follower, account = self.follower, self.follower.run.account
        if failures := follower.problems.failures.values():
            return f"{named(failure.name for failure in failures)} cannot be read just now."
        if not account.read:
            return f"Waiting for rows at {named(self._settings.logs)}."
        if self._last_cycle is None:
            return "The logs have not been looked at yet."
        if follower.absent:
            return f"There is no log at {named(follower.absent)}."
        labels = follower.run.joiner.outcomes.labels if follower.run.joiner else None
        if labels and account.labels_read and not labels.matched + labels.held:
            return (
                f"None of the {account.labels_read:,} labels has found its prediction. Check --id."
            )
        return None

    def _status(self) -> Status:
        follower, rules = self.follower, self._settings.alert_rules
        return Status(
            state=self._judge.state(self._problem()),
            logs=self._settings.logs,
            rows=follower.run.row_counts(),
            is_joined=follower.run.joiner is not None,
            rules=rules.names,
            metrics=list(dict.fromkeys(check.metric for check in rules.checks)),
            built_in=_BUILT_IN,
            incidents=tuple(map(copy, self._alerts.incidents)),
            unread=[str(failure.error) for failure in follower.problems.failures.values()],
            save_error=self._checkpoints.error,
            undelivered=len(self._notes.outbox),
            delivery_error=self._outbox.webhook.error if self._outbox else None,
            failed_posts=self._notes.failed_posts,
            times={
                "newest_row": follower.run.clock.newest,
                "last_row": self._health.last("rows"),
                "last_label": self._health.last("labels") if follower.run.has_labels else None,
                "tested_until": self._judge.judged_until,
                "last_save": self._checkpoints.saved_at,
                "last_cycle": self._last_cycle,
            },
        )
