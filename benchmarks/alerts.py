"""How often the monitor's alerts fire on simulated streams. See docs/simulations.md."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import streamevals as se
from benchmarks.harness import Row
from streamevals.monitor.alert_rules import AlertRules
from streamevals.monitor.alerts import Alerts
from streamevals.monitor.judge import Delays, Judge
from streamevals.replay.notes import MonitorNotes
from streamevals.replay.run import Run

WINDOWS_A_REFERENCE = 50  # a reference's own noise is shared by all the windows held against it
FALLING = [35, 50, 75, 99]


class Watch:
    """The monitor's judge, given an hour of rows at a time. It may keep `only` one alert."""

    def __init__(
        self, rules=(), reference=None, by=(), drops=(), metrics=None, keep="9h", only=None
    ):
        template = metrics or se.BinaryMetrics(max_bins=1024)
        self.run, notes = Run(se.Grouped(template, by, every="1h", keep=keep)), MonitorNotes()
        self.rules = AlertRules.of(self.run, rules, reference and Run(reference), drops)
        checks = [check for check in self.rules.checks if only in (None, check.alert)]
        self.alerts, self.hours, panes = Alerts(notes), 0, self.run.accumulator.timeline
        self.judge = Judge(replace(self.rules, checks=checks), self.alerts, notes, panes, Delays())

    def hour(self, labels, scores, **by):
        """The events that it brings."""
        self.run.accumulator.update(labels, scores, by=by, time=self.hours * 3600)
        self.hours += 1
        self.judge.judge(self.run.traffic().reports(self.rules.reference), self.hours * 3600)
        return self.alerts.news(after=-1)

    def alarms(self, labels, scores, **by):
        """Whether the hour makes an alert fire, whatever came before."""
        for incident in self.alerts.firing:
            self.alerts.resolve(incident, 0, "")
        self.alerts.incidents.clear()
        return bool(self.hour(labels, scores, **by))


class Stream(NamedTuple):
    rows: int  # in a window
    auc: float = 0.8
    slices: int = 1
    prevalence: float = 0.5
    windows: int = 2000

    def __str__(self) -> str:
        shape = f"{self.rows:,} rows in {self.slices} slice(s), {100 * self.prevalence:g}% positive"
        return f"AUC {self.auc}, {shape}"

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        apart, odds = 2**0.5 * NormalDist().inv_cdf(self.auc), 1 / self.prevalence - 1
        labels = rng.random(self.rows) < self.prevalence
        logits = apart * (rng.normal(size=self.rows) + apart * (labels - 0.5))
        return labels, 1 / (1 + np.exp(-logits) * odds)

    @property
    def by(self) -> dict[str, np.ndarray]:
        return {"slice": np.arange(self.rows) % self.slices} if self.slices > 1 else {}


def alarms(stream: Stream, rules: list[str]) -> int:
    """With no rules, against references with an AUC of 0.8 and of 5,000 rows a slice."""
    rng, count = np.random.default_rng(0), 0
    usual = stream._replace(auc=0.8, rows=5000 * stream.slices)
    for _ in range(stream.windows // WINDOWS_A_REFERENCE):
        reference = se.Grouped(se.BinaryMetrics(), list(usual.by))
        reference.update(*usual.draw(rng), by=usual.by)
        watch = Watch(rules, None if rules else reference, list(stream.by), keep="3h")
        count += sum(
            watch.alarms(*stream.draw(rng), **stream.by) for _ in range(WINDOWS_A_REFERENCE)
        )
    return count


def rare_positives(stream: Stream) -> str:
    """A sound stream whose panes are pooled, and whose positives then stop."""
    rng, watch = np.random.default_rng(0), Watch(["roc_auc >= 0.6"], by=list(stream.by), keep="7d")
    states = []
    for _ in range(168 + stream.windows):
        watch.hour(*stream.draw(rng), **stream.by)
        states.append(watch.judge.state(None).state)
    counts, caught = Counter(states[168:]), "never"
    for hour in range(1, 169):
        labels, scores = stream.draw(rng)
        if watch.alarms(labels & False, scores, **stream.by):
            caught = str(hour)
            break
    return f"hours {dict(counts)}; hours to catch that positives stop: {caught}"


def low_volume(weekend: float, fall: float, days: int = 42, slices: int = 100) -> str:
    """Slices of 0.1 to 1,000 rows in an average hour, ten times as busy by day as by night.

    Each slice's rate also strays by 10% from hour to hour, and the whole by 10% from day to day.
    """
    rng, watch = np.random.default_rng(0), Watch(by=["slice"], keep="7d", metrics=se.R2())
    rates, alarmed, caught = np.geomspace(0.1, 1000, slices), [], {}
    levels = rng.lognormal(0, 0.1, days)
    for hour in range(24 * days):
        rhythm = (1 + 0.82 * np.sin(hour / 24 * 2 * np.pi)) * (weekend if hour // 24 % 7 > 4 else 1)
        now = rates * levels[hour // 24] * rhythm * rng.lognormal(0, 0.1, slices)
        if (fallen := hour - 24 * (days - 5)) >= 0:
            now[FALLING] *= fall
        ids = np.arange(slices).repeat(rng.poisson(now))
        news = [e for e in watch.hour(ids * 1.0, ids * 1.0, slice=ids) if e["status"] == "firing"]
        if fallen < 0:
            alarmed.append(bool(news))
        for event in news if fallen >= 0 else ():
            caught.setdefault(int(event["slice"].get("slice", -1)), fallen + 1)
    hours = ", ".join(f"{rates[i]:.0f} rows an hour: {caught.get(i, 'never')}" for i in FALLING)
    first, later = sum(alarmed[:168]), sum(alarmed[168:])
    false = f"{first} hours of the first week and {later} of {len(alarmed) - 168} after"
    return f"false alarms in {false}; hours to catch {hours}"


def run() -> Iterator[Row]:
    for stream in (
        Stream(100),
        Stream(5000),
        Stream(2000, prevalence=0.02),
        Stream(4000, slices=20, windows=1000),
        Stream(20_000, slices=100, windows=300),
        Stream(5000, auc=0.75, windows=1000),
        Stream(1000, auc=0.75, windows=1000),
        Stream(5000, auc=0.75, slices=20, windows=300),
    ):
        start = time.perf_counter()
        rule, reference = (alarms(stream, r) / stream.windows for r in (["roc_auc >= 0.8"], []))
        note = f"of {stream.windows:,} windows, {rule:.2%} break the rule and {reference:.2%} the "
        yield Row(str(stream), time.perf_counter() - start, note=f"{note}reference")
    for stream in (
        Stream(1000, prevalence=0.0005),
        Stream(1000, prevalence=0.002),
        Stream(1000, prevalence=0.01),
        Stream(4000, slices=20, prevalence=0.02, windows=500),
    ):
        start, note = time.perf_counter(), rare_positives(stream)
        yield Row(f"Pooled: {stream}", time.perf_counter() - start, note=note)
    for weekend, fall in ((1, 0), (1, 0.2), (0.3, 0)):
        start, note = time.perf_counter(), low_volume(weekend, fall)
        work = f"Volume, weekends at {weekend:.0%}, slices falling to {fall:.0%}"
        yield Row(work, time.perf_counter() - start, note=note)
