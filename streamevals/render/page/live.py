"""What a monitor adds to the page. Times are in seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Alert:
    """One incident, from its start to its end."""

    name: str
    message: str
    since: float
    until: float | None = None  # while it fires
    slice: Mapping[str, str | None] = field(default_factory=dict)
    metric: str | None = None  # that shows it
    worst: float | None = None


@dataclass(frozen=True)
class LivePage:
    """A page that fetches its own address again every `refresh_seconds`."""

    state: Literal["ok", "alerting", "unknown"]
    reason: str
    open_pane: int  # the one that holds the present
    refresh_seconds: float = 5
    logs: Sequence[str] = ()  # the paths that are followed
    alerts: Sequence[Alert] = ()
    rules: Mapping[str, str] = field(default_factory=dict)  # by name; a meaning, if it needs one
    built_in: Sequence[str] = ()  # the names of the alerts that no one asked for
    metrics: Sequence[str] = ()  # that the rules are about
    limits: Sequence[tuple[str, float]] = ()  # a metric, and what a rule holds it to
    problems: Sequence[str] = ()  # of the monitor itself, such as a failed delivery
    failed_posts: int = 0  # to the webhook, since the state began
    times: Mapping[str, float] = field(default_factory=dict)  # of freshness, by title
    # Where the same server has `chart_library()`, so that a refresh does not carry it again.
    library_url: str | None = None

    @property
    def firing(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.until is None]

    @property
    def resolved(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.until is not None]
