"""Alerts about the stream, not the model: rows that stop, break or overflow.

No message quotes a row or an id. The log may.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamevals.formatting import timestamp
from streamevals.inputs.durations import Duration
from streamevals.inputs.times import as_datetime
from streamevals.logs import Reason
from streamevals.logs.finding import WILDCARD
from streamevals.logs.line_faults import LineFaults
from streamevals.monitor.alerts import Alerts
from streamevals.monitor.limits import OTHER
from streamevals.monitor.shares import Share
from streamevals.replay.notes import FaultCount, Growth
from streamevals.replay.resume import Follower
from streamevals.sources.problems import Failure, MissingColumnError, named
from streamevals.sources.source import ColumnFaults

# Each of these explains why rows or labels stop, so that no second alert need say so.
CAUSES = (
    "missing_log",
    "unreadable_log",
    "missing_column",
    "invalid_predictions",
    "invalid_labels",
)
NAMES = (
    "no_rows",
    "no_labels",
    *CAUSES,
    "labels_not_joining",
    "joiner_full",
    "too_many_slices",
    "times_ahead",
    "clock_leapt",
    "state_not_saved",
)
_SECONDS_TO_BE_WRITTEN = 60  # until then, a file may only be incomplete, or between two rotations
_SECONDS_TO_BE_REPLACED = 3  # of a folder
_OFTEN = 0.05


@dataclass(frozen=True)
class Tolerances:
    silence: Duration
    label_silence: Duration
    invalid_share: float = 0.05


class StreamHealth:
    def __init__(
        self, tolerances: Tolerances, alerts: Alerts, follower: Follower, logs: Sequence[str]
    ) -> None:
        self._tolerances, self._alerts, self._follower = tolerances, alerts, follower
        self._notes, self._logs = follower.run.monitor, logs
        self._shares: dict[str, Share] = {}
        self._seen = _counts(follower)
        self._absent_since: dict[str, float] = {}
        self._lacking: dict[str, str] = {}  # by column, what is wrong with it
        self._kept = {False: (0, 0.0), True: (0, 0.0)}  # lines and rows, by whether of labels

    @property
    def _columns(self) -> list[ColumnFaults]:
        return [one for one in self._follower.faults if isinstance(one, ColumnFaults)]

    def last(self, what: str) -> float | None:
        """When "rows" or "labels" last came."""
        growth = self._notes.grown.get(what)
        return growth.time if growth and growth.count else None

    def _last_growth(self, what: str, count: int, now: float) -> float:
        growth = self._notes.grown.setdefault(what, Growth(0, now))
        if count > growth.count:
            growth.time = now
        growth.count = count
        return growth.time

    def check(self, most_slices: int, now: float) -> None:
        counts = _counts(self._follower)
        new = {
            k: FaultCount(v.rows - self._seen[k].rows, v.bad - self._seen[k].bad)
            for k, v in counts.items()
        }
        self._seen = counts
        for name in ("invalid_predictions", "invalid_labels"):
            self._check_invalid(name, new[name], now)
        self._check_columns(now)
        self._check_joins(new["labels_not_joining"], now)
        self._check_files(now)
        self._check_overflows(most_slices, now)
        self._check_silence(now)

    def _share(self, key: str, alert: str, limit: float | None, now: float) -> Share:
        if key not in self._shares:
            usual = FaultCount() if limit else self._notes.usual.setdefault(key, FaultCount())
            # One alert speaks for all the columns, and names those that it is about.
            about = f'"{key.removeprefix("column ")}" is missing' if key != alert else ""
            is_firing = any(
                one.alert == alert and about in one.message for one in self._alerts.firing
            )
            self._shares[key] = Share(
                limit, usual, is_firing, self._tolerances.silence.seconds, now
            )
        return self._shares[key]

    def _report(self, name: str, share: Share, before: FaultCount, fault: str) -> None:
        """An alert keeps its message until further rows have shown it."""
        if not share.is_over or share.recent is not before:
            self._alerts.set(name, fault if share.is_over else None)

    def _check_invalid(self, name: str, new: FaultCount, now: float) -> None:
        share = self._share(name, name, self._tolerances.invalid_share, now)
        before, noun = share.recent, name.removeprefix("invalid_")
        share.add(*self._in_rows(new, noun == "labels"), now, faults=new.bad)
        side = [one for one in self._columns if one.is_of_labels == (noun == "labels")]
        fault = f"{share.recent.bad:,} of the last {share.recent.rows:,} {noun} could not be used"
        self._report(name, share, before, f"{fault}{_cause(side, new.bad)}")

    def _in_rows(self, new: FaultCount, is_of_labels: bool) -> tuple[int, int]:
        """All and bad ones. A line that does not tell its rows has as many as the usual one."""
        side = (one for one in self._follower.faults if one.is_of_labels == is_of_labels)
        blocks = [one for one in side if isinstance(one, LineFaults)]
        kept, (lines, rows) = sum(one.kept for one in blocks), self._kept[is_of_labels]
        lines, rows = lines + sum(one.lines for one in blocks), rows + kept
        self._kept[is_of_labels] = lines, rows
        lost = sum(one.lost + one.unsized * (rows / lines if lines else 1) for one in blocks)
        refused = max(new.bad - sum(one.faults for one in blocks), 0)  # once they had been read
        return round(kept + lost), round(lost) + refused

    def _check_columns(self, now: float) -> None:
        """Slices and labels may be missing, but not far more often than they have been."""
        for column in (each for each in self._columns if each.may_be_missing):
            share = self._share(f"column {column.name}", "missing_column", None, now)
            before = share.recent
            share.add(column.rows, column.missing, now)
            if not share.is_over:
                self._lacking.pop(column.name, None)
            elif share.recent is not before:
                rows = (
                    f"{share.recent.bad:,} of the last {share.recent.rows:,} rows, in {column.log}"
                )
                self._lacking[column.name] = f'"{column.name}" is missing from {rows}'
        failures = self._follower.problems.failures.values()
        lacking = [*self._lacking.values()]
        lacking += [
            f'{failure.name} has no column "{failure.error.column}", and is left unread'
            for failure in failures
            if isinstance(failure.error, MissingColumnError)
        ]
        shares = [share for key, share in self._shares.items() if key.startswith("column ")]
        is_unknown = any(share.is_over for share in shares) or not (shares or self._columns)
        if lacking or not is_unknown:
            self._alerts.set("missing_column", ". ".join(lacking[:3]) or None)

    def _check_joins(self, new: FaultCount, now: float) -> None:
        name, usual = "labels_not_joining", self._notes.usual
        share = self._share(name, name, None, now)
        early = usual.setdefault("early labels", FaultCount())
        # Where labels often come before their predictions, each gets time to meet its own.
        early.rows += max(new.rows, -new.bad)
        early.bad += max(-new.bad, 0)
        patience = self._tolerances.silence.seconds if early.bad > _OFTEN * early.rows else 0
        before, was = share.recent, 1 - share.usual.bad / max(share.usual.rows, 1)
        share.add(new.rows, new.bad, now, patience)
        spec, recent = self._follower.job.spec, share.recent
        logs = named(one.log for one in self._columns if one.is_of_labels and one.log)
        ids = " and ".join(f'"{id}"' for id in dict.fromkeys([spec.id, spec.label_id]) if id)
        fault = (
            f"{recent.rows - recent.bad:,} of the last {recent.rows:,} labels found their "
            f"prediction, where {was:.0%} used to. Check that {ids or 'the id'} is written alike "
            f"in the predictions and in {logs or 'the labels'}"
        )
        # With no predictions coming, labels have nothing to meet.
        if self._alerts.is_firing(name) or not self._alerts.is_firing("no_rows", *CAUSES):
            self._report(name, share, before, fault)

    def _check_files(self, now: float) -> None:
        follower = self._follower
        self._absent_since = {name: self._absent_since.get(name, now) for name in follower.absent}
        known = self._notes.logs_seen
        known += [name for name in self._logs if name not in (*known, *follower.absent)]
        gone = [
            name
            for name, since in self._absent_since.items()
            if name in known and now - since >= _grace(name)
        ]
        if gone:
            self._alerts.set(
                "missing_log", f"{named(gone)} has disappeared, so nothing is read there"
            )
        elif not set(follower.absent) & set(known):
            self._alerts.set("missing_log", None)
        failures = [
            f
            for f in follower.problems.failures.values()
            if not isinstance(f.error, MissingColumnError)
        ]
        if lasting := [f for f in failures if now - f.since >= _SECONDS_TO_BE_WRITTEN]:
            self._alerts.set("unreadable_log", _unread(lasting))
        elif not failures:
            self._alerts.set("unreadable_log", None)

    def _check_overflows(self, most_slices: int, now: float) -> None:
        joiner = self._follower.run.joiner
        overflows = {
            "joiner_full": (
                joiner.evicted if joiner else 0,
                "Rows are let go before their partners come, for want of room ({:,} so far). Check "
                "that ids match on both sides; raise --max-ids, or give a shorter --wait",
            ),
            "too_many_slices": (
                self._notes.rows_in_other_slices,
                f"There are over {most_slices:,} slices, and the rows of the rest count as {OTHER} "
                "({:,} so far). Slice by fewer values, or keep fewer panes",
            ),
            "times_ahead": (
                self._notes.rows_dated_ahead,
                "Rows are dated far ahead of the clock, and count as of now ({:,} so far). Check "
                "--timezone, and the clocks",
            ),
        }
        for name, (count, fault) in overflows.items():
            is_recent = (
                now - self._last_growth(name, count, now) <= self._tolerances.silence.seconds
            )
            self._alerts.set(name, fault.format(count) if count and is_recent else None)

    def _check_silence(self, now: float) -> None:
        run, is_explained = self._follower.run, self._alerts.is_firing(*CAUSES)
        rows = self._last_growth("rows", run.account.wanted, now)
        labelled = run.account.labels_read if run.joiner else run.account.used
        labels = self._last_growth("labels", labelled, now)
        if now - rows <= self._tolerances.silence.seconds:
            self._alerts.set("no_rows", None)
        elif not is_explained:
            self._alerts.set("no_rows", f"No row has come since {_at(rows)}")
        are_owed = rows > labels or bool(run.joiner and run.joiner.outcomes.predictions.waiting)
        if now - labels <= self._tolerances.label_silence.seconds or not run.has_labels:
            self._alerts.set("no_labels", None)
        elif are_owed and not is_explained:
            self._alerts.set("no_labels", f"No label has come since {_at(labels)}")


def _counts(follower: Follower) -> dict[str, FaultCount]:
    def bad(reasons: Mapping[Reason, int]) -> int:
        harmless = (Reason.MISSING_LABEL, Reason.SUPERSEDED_LABEL, Reason.FILTERED_OUT)
        return sum(count for why, count in reasons.items() if why not in harmless)

    account, joiner, joins = follower.run.account, follower.run.joiner, FaultCount()
    if joiner:
        labels = joiner.outcomes.labels
        alone = labels.waiting + labels.expired
        joins = FaultCount(labels.matched + labels.held + alone, alone)
    return {
        "invalid_predictions": FaultCount(account.wanted, bad(account.skipped)),
        "invalid_labels": FaultCount(account.labels_read, bad(account.unused_labels)),
        "labels_not_joining": joins,
    }


def _cause(columns: Iterable[ColumnFaults], bad_rows: int) -> str:
    """The column that is most to blame, if it explains much."""

    def blame(column: ColumnFaults) -> int:
        return column.invalid + column.missing * (not column.may_be_missing)

    worst = max(columns, key=blame, default=None)
    if worst is None:
        return ""
    if blame(worst) < max(bad_rows / 2, 1):
        return f": lines of {worst.log} are unreadable. The log says why"
    state = "invalid" if 2 * worst.invalid > blame(worst) else "missing"
    return f': "{worst.name}" is {state}, in {worst.log}'


def _grace(name: str) -> float:
    """How long a log may be away. A pattern may match nothing, if its folder is there."""
    path = Path(name)
    if WILDCARD.search(str(path.parent)):
        return math.inf
    if not path.parent.is_dir():
        return _SECONDS_TO_BE_REPLACED
    if WILDCARD.search(path.name):
        return math.inf
    return _SECONDS_TO_BE_WRITTEN if path.suffix else _SECONDS_TO_BE_REPLACED


def _unread(failures: list[Failure]) -> str:
    return f"{named(failure.name for failure in failures)} cannot be read. The log says why"


def _at(seconds: float) -> str:
    return timestamp(as_datetime(seconds))
