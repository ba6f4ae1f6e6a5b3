"""`streamevals monitor`."""

import logging
import math
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

from streamevals.cli.flags import (
    AllowRepeats,
    GroupingFlags,
    PredictionFlags,
    ReadingFlags,
    Text,
    Wait,
    argument,
    flag,
)
from streamevals.cli.jobs import job_of, waiting_of
from streamevals.cli.source_flags import SourceFlags
from streamevals.columns import MAX_IDS
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.joining.forgetting import MEMORY
from streamevals.replay.guard import saved_run, writing_state
from streamevals.replay.job import Waiting
from streamevals.replay.run import Run

if TYPE_CHECKING:
    from streamevals.monitor.judge import Delays
    from streamevals.monitor.loop import Monitor

Texts = list[str] | None


@dataclass(frozen=True)
class Following:
    save: Annotated[str, flag("STATE", "Keep the state here, and go on from it.")]
    wait: Wait = None
    max_ids: Annotated[int, flag("N", "The most ids remembered; the oldest go first.")] = MAX_IDS
    allow_repeats: AllowRepeats = False


@dataclass(frozen=True)
class Alerting:
    alert: Annotated[Texts, flag("RULE", 'What must hold: "roc_auc >= 0.85". Repeatable.')] = None
    reference: Annotated[Text, flag("STATE", "Alert on drift, and on a drop, from this state.")] = (
        None
    )
    min_drop: Annotated[
        Texts, flag("[METRIC=]SIZE", "The least drop that matters; 0.01 of AUC. Repeatable.")
    ] = None
    settle: Annotated[
        Text, flag("2h", "Judge a pane this long after its end, not when its labels are in.")
    ] = None
    silence: Annotated[Text, flag("2h", "Alert after so long with no row; two panes.")] = None
    label_silence: Annotated[
        Text, flag("1d", "Alert after so long with no label; --wait, or 7d.")
    ] = None
    max_invalid: Annotated[float, flag("SHARE", "Alert when more of the rows are unusable.")] = 0.05
    webhook: Annotated[
        Text, flag("URL", "Post each alert here.", envvar="STREAMEVALS_WEBHOOK", show_envvar=True)
    ] = None


def monitor(
    logs: Annotated[
        list[str],
        argument("LOG...", "Files, folders or quoted globs, now or to come."),
    ],
    following: Following,
    predictions: PredictionFlags,
    reading: ReadingFlags,
    grouping: GroupingFlags,
    alerting: Alerting,
    connecting: SourceFlags,
    interval: Annotated[float, flag("SECONDS", "Between polls.")] = 5,
    host: Annotated[str, flag("ADDRESS", "To listen on.")] = "127.0.0.1",
    port: Annotated[int, flag("N", "0 for any.", type=click.IntRange(0, 65535))] = 9464,
) -> None:
    """Follow logs as they grow, serve their metrics, and alert on real drops.

    Serves / (a live report), /report.json, /metrics (Prometheus), /state and /healthz. By default
    it keeps 168 panes of 1h, with --max-bins 8192 (1024 with --by or --probs).

    \b
    Examples:
      streamevals monitor logs/ --label y --score p --save live.state
      streamevals monitor scores/ --score p --labels truth/ --id order --label fraud \\
          --time t --by country --save live.state --alert "roc_auc >= 0.85"
    """
    from streamevals.monitor.process import Stopper, run_until_stopped
    from streamevals.monitor.server import serve
    from streamevals.monitor.views import Views

    if not 0 < interval < math.inf:
        raise InputError(f"--interval is {interval:g}. Give a number of seconds above 0.")
    with writing_state(following.save, follows=True):
        logger = _start_logging()
        watched = monitor_of(logs, following, predictions, reading, grouping, alerting, connecting)
        stopper = Stopper()
        address = serve(Views(watched, interval), host, port)
        logger.info("Following %s. The report is at %s", ", ".join(logs), address)
        run_until_stopped(watched, interval, stopper)


def monitor_of(
    logs: list[str],
    following: Following,
    predictions: PredictionFlags,
    reading: ReadingFlags,
    grouping: GroupingFlags,
    alerting: Alerting,
    connecting: SourceFlags | None = None,
) -> "Monitor":
    from streamevals.monitor.alert_rules import AlertRules, metrics_to_keep
    from streamevals.monitor.loop import Monitor, Settings
    from streamevals.monitor.panes import DEFAULT_EVERY, WHEN_READ, paned
    from streamevals.monitor.stream_health import Tolerances
    from streamevals.monitor.webhook import Webhook
    from streamevals.replay.resume import Follower

    labels = reading.labels or []
    access, _ = (connecting or SourceFlags()).access(logs, labels, follows=True)
    _refuse_conflicts([*logs, *labels], following, reading, alerting)
    saved = saved_run(following.save)
    if saved and saved.flags and not (saved.account.read or saved.account.labels_read):
        saved = None  # it holds nothing, so a mistyped flag may still be put right
    before = (saved.flags if saved else None) or {}
    waiting = waiting_of(reading, following.wait, following.max_ids, follows=True)
    delays = _delays(alerting.settle, waiting)
    settle = 0 if delays.is_early else delays.labels  # otherwise the joiner keeps waiting panes

    max_bins = before.get("max_bins") if reading.max_bins is None else reading.max_bins
    reading = replace(reading, skip_invalid=True, max_bins=max_bins)
    watched = metrics_to_keep(alerting.alert or ())
    job = job_of(reading, watched, **asdict(predictions), by=grouping.by, time=grouping.time)
    every = grouping.every or before.get("every") or DEFAULT_EVERY
    wants_times = grouping.every or before.get("time", WHEN_READ) != WHEN_READ
    has_times = bool(grouping.time or (reading.preset and wants_times))
    job = paned(job, every, grouping.keep or before.get("keep"), settle, has_times)
    follower = Follower(job, saved, waiting, tolerant=True)

    reference = Run.load(alerting.reference) if alerting.reference else None
    rules, drops = alerting.alert or (), alerting.min_drop or ()
    alert_rules = AlertRules.of(follower.run, rules, reference, drops)
    two_panes = 2 * Duration.parse(every, "--every").seconds  # a delivery for each may be late
    silence = Duration.parse(alerting.silence or two_panes, "--silence")
    label_silence = alerting.label_silence or str((waiting.wait or MEMORY) if waiting else silence)
    tolerances = Tolerances(
        silence, Duration.parse(label_silence, "--label-silence"), alerting.max_invalid
    )
    settings = Settings(
        logs,
        labels,
        following.save,
        tolerances,
        alert_rules,
        delays,
        following.allow_repeats,
        access,
    )
    return Monitor(follower, settings, Webhook(alerting.webhook) if alerting.webhook else None)


def _refuse_conflicts(
    paths: list[str], following: Following, reading: ReadingFlags, alerting: Alerting
) -> None:
    for path in paths:
        is_pipe = Path(path).is_fifo() or Path(path).is_char_device()
        if path == "-" or is_pipe:
            raise InputError(f"A monitor follows files, not {path}. Write the rows to a file.")
    if not 0 < alerting.max_invalid < 1:
        raise InputError(f"--max-invalid is {alerting.max_invalid:g}. Give a share, such as 0.05.")


def _delays(settle: str | None, waiting: Waiting | None) -> "Delays":
    from streamevals.monitor.judge import Delays

    if settle is None:
        return Delays(0, (waiting.wait or MEMORY).seconds, is_early=True) if waiting else Delays()
    is_none = settle in ("0", "0s", "0m", "0h", "0d")
    seconds = 0 if is_none else Duration.parse(settle, "--settle").seconds
    return Delays(0 if waiting else seconds, seconds)


def _start_logging() -> logging.Logger:
    formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler, logger = logging.StreamHandler(), logging.getLogger("streamevals")
    handler.setFormatter(formatter)
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    return logger
