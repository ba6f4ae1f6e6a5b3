"""The text of /metrics."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamevals.integrations.prometheus import PREFIX, SliceLabels, gauges, row_counters
from streamevals.monitor.published import Snapshot, Status

_RESOLVED_GIVEN = 20
_TIMES = {
    "newest_row": "The time of the newest prediction.",
    "last_row": "When a prediction was last read.",
    "last_label": "When a label was last read.",
    "tested_until": "The end of the last window that the alerts have tested.",
    "last_save": "When the state was last saved.",
    "last_cycle": "When the logs were last looked at.",
}


@dataclass(eq=False)
class _Given:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _text(families: Iterable[Metric]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Given(families))
    return generate_latest(registry)


def of_metrics(snapshot: Snapshot) -> bytes:
    return _text(gauges(snapshot.groups()))


def of_status(status: Status, by: Sequence[str]) -> bytes:
    # After a crash the counters would step back, until the logs have been read again.
    rows = row_counters(status.rows, status.is_joined) if status.times["last_cycle"] else ()
    return _text([*rows, _alerts(status, by), *_upkeep(status)])


def _alerts(status: Status, by: Sequence[str]) -> Metric:
    labels = SliceLabels(by)
    states = {(name, *labels.of({})): 0 for name in (*status.rules, *status.built_in)}
    for incident in (*status.incidents[-_RESOLVED_GIVEN:], *status.firing):
        states[incident.alert, *labels.of(incident.slice)] = incident.until is None
    family = GaugeMetricFamily(
        f"{PREFIX}_alert_firing", "1 while an alert fires.", labels=["alert", *labels.names]
    )
    for values, state in states.items():
        family.add_metric(values, state)
    return family


def _upkeep(status: Status) -> Iterator[Metric]:
    family = GaugeMetricFamily(f"{PREFIX}_status", "1 for the monitor's state.", labels=["state"])
    for state in ("ok", "alerting", "unknown"):
        family.add_metric([state], state == status.state.state)
    yield family
    for name, seconds in status.times.items():
        if seconds is not None:
            yield GaugeMetricFamily(f"{PREFIX}_{name}_timestamp_seconds", _TIMES[name], seconds)
    meaning = "Alerts that the webhook has not taken yet."
    yield GaugeMetricFamily(f"{PREFIX}_alerts_undelivered", meaning, status.undelivered)
    meaning = "Posts to the webhook that failed."
    yield CounterMetricFamily(f"{PREFIX}_webhook_failures", meaning, status.failed_posts)
