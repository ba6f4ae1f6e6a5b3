"""One cycle: read what is new, judge it, save, announce and publish."""

import logging
import time as clock
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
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
from streamevals.monitor.limits import RowLimits
from streamevals.monitor.published import Snapshot, Status
from streamevals.monitor.volume import VOLUME
from streamevals.monitor.webhook import Webhook
from streamevals.replay.resume import Follower
from streamevals.sources.mixed import Sources
from streamevals.sources.problems import logger, named, note
from streamevals.sources.stream import Access
from streamevals.state.files import FilePath

_BUILT_IN = (VOLUME, *stream_health.NAMES)
_MOST_UNDELIVERED = 10_000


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
        self.follower, self._settings, self._webhook = follower, settings, webhook
        self._notes = notes = follower.run.monitor
        timeline, rules = follower.run.accumulator.timeline, settings.alert_rules
        self._every = cast(Duration, timeline.every)
        self._limits = follower.admit = RowLimits(follower.run.accumulator.by, timeline, notes)
        self._alerts = Alerts(notes)
        self._alerts.keep_only([*rules.names, *_BUILT_IN])
        self._judge = Judge(rules, self._alerts, notes, self._every, settings.delays)
        self._health = self._new_health()
        self._checkpoints = Checkpoints(settings.state)
        self._awaited: set[str] = set()
        self._began = clock.time()
        self._is_new = not any(notes.judged.values()) and notes.judged_through is None
        self._last_cycle: float | None = None
        self._judged_at = -float("inf")
        self._failed_before = notes.failed_posts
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
        began, progress, rows, run = (
            clock.time(),
            follower.progress,
            follower.run.account.read,
            follower.run,
        )
        self._limits.begin_poll(lambda: Grid(self.snapshot.groups()))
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
        if poll.changed:
            self.snapshot = Snapshot(run, self._settings.alert_rules.reference)
        self._health.check(self._limits.most_slices, now)
        # While rows are coming, those of a pane that the wall clock has closed may be next.
        lag = max(now - run.clock.now(), 0) if poll.has_rows else 0
        self._judged_at = min(max(self._judged_at, poll.began - lag), poll.began)
        marks = repr(self._notes.judged)
        if self._judge.judge(self.snapshot.groups(), self._judged_at):
            self._checkpoints.is_behind |= repr(self._notes.judged) != marks
        # The newest pane of an old log has yet to be judged, and may resolve what now fires.
        is_behind = self._every.pane(self._judged_at) < self._every.pane(poll.began)
        self._announce(holds_back=self._is_new and self._last_cycle is None and is_behind)
        self._last_cycle = now
        self.status = self._status()

    def close(self) -> str | None:
        """Save for the last time. Gives the reason if that failed."""
        if self._webhook:
            self._webhook.close()
            self._drop_delivered(self._webhook)
        self._checkpoints.is_behind = True
        self._checkpoints.save(self.follower.run, at_once=True)
        return self._checkpoints.error

    def _find(self, arguments: Sequence[str]) -> Sources:
        settings = self._settings
        sources = Sources(self.follower.problems, settings.allow_repeats)
        for argument in arguments:  # one by one, so that a closed folder holds up no other
            try:
                sources.add([argument], settings.access, settings.state, missing_ok=True)
            except InputError as error:
                self.follower.problems.record_at(argument, error)
        for argument in sources.empty:
            if not (self.follower.run.account.read or argument in self._awaited):
                self._awaited.add(argument)
                note(f"There is no log at {argument} yet.")
        return sources

    def _announce(self, holds_back: bool) -> None:
        """Alerts are saved before they are posted, so that a kill loses none."""
        notes, checkpoints, webhook = self._notes, self._checkpoints, self._webhook
        self._alerts.set("state_not_saved", checkpoints.error)
        news = (
            [] if holds_back else self._alerts.news(self._began if self._is_new else -float("inf"))
        )
        for event in news:
            level = logging.ERROR if event["status"] == "firing" else logging.INFO
            logger.log(level, "%s %s", event["status"].upper(), printable(event["message"]))
        if webhook:
            notes.outbox += news
            self._drop_delivered(webhook)
        checkpoints.is_behind |= bool(news)
        checkpoints.save(self.follower.run, at_once=bool(news))
        if webhook:
            told = [incident for incident in self._alerts.firing if incident.told]
            webhook.offer(notes.outbox, [event_of(incident, "firing") for incident in told])

    def _drop_delivered(self, webhook: Webhook) -> None:
        notes = self._notes
        waiting = [event for event in notes.outbox if event["id"] not in webhook.delivered]
        failed = self._failed_before + webhook.failures
        self._checkpoints.is_behind |= (len(waiting), failed) != (
            len(notes.outbox),
            notes.failed_posts,
        )
        notes.outbox, notes.failed_posts = waiting[-_MOST_UNDELIVERED:], failed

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
            rows=follower.run.row_counts(),
            is_joined=follower.run.joiner is not None,
            rules=rules.names,
            metrics=list(dict.fromkeys(check.metric for check in rules.checks)),
            built_in=_BUILT_IN,
            incidents=tuple(map(copy, self._alerts.incidents)),
            unread=[str(failure.error) for failure in follower.problems.failures.values()],
            save_error=self._checkpoints.error,
            undelivered=len(self._notes.outbox),
            delivery_error=self._webhook.error if self._webhook else None,
            failed_posts=self._notes.failed_posts,
            times={
                "newest_row": follower.run.clock.newest,
                "last_row": self._health.last("rows"),
                "last_label": self._health.last("labels"),
                "tested_until": self._judge.judged_until,
                "last_save": self._checkpoints.saved_at,
                "last_cycle": self._last_cycle,
            },
        )
