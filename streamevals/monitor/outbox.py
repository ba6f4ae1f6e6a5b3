"""The events that wait for the webhook. They are part of the state, so a restart loses none."""

from collections.abc import Sequence

from streamevals.monitor.webhook import Webhook
from streamevals.replay.notes import Event, MonitorNotes
from streamevals.sources.problems import logger

_MOST_WAITING = 10_000


class Outbox:
    def __init__(self, notes: MonitorNotes, webhook: Webhook) -> None:
        self._notes, self.webhook, self._failed_before = notes, webhook, notes.failed_posts

    def update(self, news: Sequence[Event] = ()) -> bool:
        """Add these, and drop what has been delivered. Gives whether the notes have changed."""
        notes, before = self._notes, (self._notes.outbox, self._notes.failed_posts)
        delivered = self.webhook.delivered
        waiting = [*(event for event in notes.outbox if event["id"] not in delivered), *news]
        if (excess := len(waiting) - _MOST_WAITING) > 0:
            logger.error("The webhook is so far behind that %s alerts are given up.", f"{excess:,}")
        notes.outbox = waiting[-_MOST_WAITING:]
        notes.failed_posts = self._failed_before + self.webhook.failures
        return (notes.outbox, notes.failed_posts) != before

    def send(self, firing: Sequence[Event]) -> None:
        self.webhook.offer(self._notes.outbox, firing)
