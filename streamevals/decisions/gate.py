"""Rules as a gate: a result passes only if every one of them holds."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.enough import shortage
from streamevals.decisions.judgement import Verdict, certain_span
from streamevals.decisions.relative import ratios
from streamevals.decisions.rules import ROWS, Rule
from streamevals.decisions.subjects import Subject, report_of
from streamevals.errors import InputError
from streamevals.formatting import count, finite_or_none, key_text, number, span, timestamp
from streamevals.groups.keys import NO_PANE
from streamevals.inputs.durations import Duration
from streamevals.metrics import estimates
from streamevals.render.table import Printable, TextTable
from streamevals.render.text import ROWS_SHOWN
from streamevals.results.history import History
from streamevals.results.overview import MAX_SKIPPED, LostRows, RowCounts, over_the_limit
from streamevals.results.ratios import SUFFIX, RelativeReport
from streamevals.results.report import Key, Report
from streamevals.results.reports import Reports

_NAMED = 5
_NARROWEST = 28  # a rule is not cut short to fit a terminal


class Outcome(NamedTuple):
    """One rule, tried on the whole or on one group."""

    rule: Rule
    report: Report

    @property
    def value(self) -> float:
        return self.rule.value_in(self.report)

    @property
    def rows(self) -> int:
        return (
            self.report.rows if self.rule.metric == ROWS else self.report.rows_for(self.rule.metric)
        )

    @property
    def needs_labels(self) -> bool:
        report, metric = self.report, self.rule.metric
        return "predictions" in report and (metric == ROWS or report.metric(metric).needs_labels)

    @property
    def is_ratio(self) -> bool:
        return isinstance(self.report, RelativeReport) and self.report.is_ratio(self.rule.metric)

    def has_enough_rows(self, least: int) -> bool:
        """Unless fewer are allowed, each side of a ratio needs what a test of its metric would.

        A large group is tried all the same if its ratio is undefined, or fails beyond doubt.
        """
        if isinstance(self.report, RelativeReport) and self.is_ratio:
            divided, sides = self.rule.metric.removesuffix(SUFFIX), (self.report, self.report.base)
            ends = self.ratio_interval
            if math.isnan(self.value) or (ends and not any(map(self.rule.holds, ends))):
                return self.report.rows_for(divided) >= least
            if least >= FEWEST_ROWS and any(shortage(side, divided) for side in sides):
                return False
        return self.rows >= least

    @property
    def is_trivial(self) -> bool:
        """A slice's ratio to itself is 1, which is no reason to pass or to fail."""
        return isinstance(self.report, RelativeReport) and self.report.is_base and self.is_ratio

    @property
    def ratio_interval(self) -> tuple[float, float] | None:
        found = self.report.interval(self.rule.metric) if self.is_ratio else None
        return found and (found.low, found.high)

    @property
    def passed(self) -> bool:
        return self.rule.judge(self.report) == Verdict.HOLDS

    @property
    def reason(self) -> str | None:
        """Why there is no telling whether the rule holds, if there is none."""
        if math.isnan(self.value):
            return self.report.reason(self.rule.metric)
        if self.rule.judge(self.report) != Verdict.CANNOT_TELL:
            return None
        low, high = certain_span(self.report, self.rule.metric)
        return f"its bins only place it from {low:.6g} to {high:.6g}; raise --max-bins"

    @property
    def note(self) -> str | None:
        trouble = "is undefined" if math.isnan(self.value) else "is too near the limit to tell"
        return self.reason and f"{self.rule.metric} {trouble}, since {self.reason}."

    @property
    def group(self) -> str:
        return _name_of(self.report)

    @property
    def value_text(self) -> str:
        """With every digit, where the rounded value would seem to belie the outcome."""
        if math.isnan(self.value):
            return "undefined"
        text = count(self.value) if self.value > 1 or self.rule.is_on_volume else number(self.value)
        rounding_agrees = self.rule.holds(float(text.replace(",", ""))) == self.rule.holds(
            self.value
        )
        return text if rounding_agrees else repr(self.value)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rule": str(self.rule),
            "passed": self.passed,
            "value": finite_or_none(self.value),
            "reason": self.reason,
            "key": self.report.key,
            "start": self.report.start and timestamp(self.report.start),
            "n": self.rows,
            **({"interval": self.ratio_interval} if self.is_ratio else {}),
        }


@dataclass(frozen=True, repr=False)
class Gate(Printable):
    """True if it passed, so that `assert check(...)` works."""

    outcomes: Sequence[Outcome]
    problems: Sequence[str] = ()  # failures that belong to no rule
    left_out: Sequence[Report] = ()  # groups with too few rows for some rule
    span: tuple[datetime | None, datetime] | None = None  # of the rows, the end not included
    unlabelled: Sequence[tuple[Key, datetime]] = ()  # slices with only unlabelled rows since then

    @property
    def too_small(self) -> int:
        return len(self.left_out)

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.passed]

    @property
    def passed(self) -> bool:
        return not (self.problems or self.failures)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "checks": [outcome.to_dict() for outcome in self.outcomes],
            "problems": list(self.problems),
            "groups_too_small": self.too_small,
            "unlabelled": [{"key": key, "since": timestamp(at)} for key, at in self.unlabelled],
            "tested": self.span and _span_fields(*self.span),
        }

    def blocks(self) -> list[str | TextTable]:
        failures, total = self.failures, len(self.outcomes)
        shown = self.outcomes if total <= ROWS_SHOWN else failures[:ROWS_SHOWN]
        notes = [outcome.note for outcome in shown if outcome.note]
        if any(outcome.rule.metric.startswith(estimates.PREFIX) for outcome in self.outcomes):
            notes.append(estimates.ASSUMPTION)
        if len(failures) > ROWS_SHOWN:
            notes.append(f"These are the first {ROWS_SHOWN} failures.")
        if self.left_out:
            names = _some([_name_of(report) for report in self.left_out[: _NAMED + 1]])
            notes.append(f"Groups left out, with too few rows: {self.too_small:,} ({names}).")
        if self.span:
            start, end = self.span
            since = f" from {timestamp(start)}" if start else ""
            notes.append(f"Tested the rows{since} up to {timestamp(end)}.")
        if self.unlabelled:
            rows = [f"{key_text(key) or 'all'} from {timestamp(at)}" for key, at in self.unlabelled]
            notes.append(f"The newest rows have no labels, and were not tested: {_some(rows)}.")
        endings = [f"Failed: {problem}" for problem in self.problems]
        if failures:
            rules = list(dict.fromkeys(str(failure.rule) for failure in failures))
            endings.append(f"Failed {len(failures):,} of {total:,}: {_some(rules)}.")
        ending = "\n".join(endings) or f"Passed {total:,} of {total:,}."
        note = "\n".join(dict.fromkeys(notes))
        return [block for block in (shown and _table(shown), note, ending) if block]


def _name_of(report: Report) -> str:
    return _name(report.start, report.key)


def _name(start: datetime | None, key: Key) -> str:
    return f"{timestamp(start)} {key_text(key)}".strip() if start else key_text(key)


def _some(names: Sequence[str]) -> str:
    return ", ".join(name or "all rows" for name in names[:_NAMED]) + ", ..." * (
        len(names) > _NAMED
    )


def _span_fields(start: datetime | None, end: datetime) -> dict[str, str | None]:
    return {"start": timestamp(start) if start else None, "end": timestamp(end)}


def _starts(starts: Sequence[datetime | None]) -> list[str]:
    """Dates alone, where all the panes begin at midnight."""
    if not any(starts):
        return []
    has_times = any(start and start.time() != datetime.min.time() for start in starts)
    spell = timestamp if has_times else "{:%Y-%m-%d}".format
    return [spell(start) if start else "earlier" for start in starts]


def _table(outcomes: Sequence[Outcome]) -> TextTable:
    columns = {
        "start": _starts([outcome.report.start for outcome in outcomes]),
        "group": [key_text(outcome.report.key) for outcome in outcomes],
        "rule": [str(outcome.rule) for outcome in outcomes],
        "n": [f"{outcome.rows:,}" for outcome in outcomes],
        "value": [outcome.value_text for outcome in outcomes],
    }
    intervals = [outcome.ratio_interval for outcome in outcomes]
    if any(intervals):
        columns["95% interval"] = [span(*ends) if ends else "" for ends in intervals]
    columns["result"] = ["ok" if outcome.passed else "FAILED" for outcome in outcomes]
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    names = list(columns).index("n")
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)), names, _NARROWEST)


def check(
    subject: Subject,
    rules: str | Iterable[str],
    *,
    min_rows: int | None = None,
    max_age: str | timedelta | None = None,
    rows: RowCounts | None = None,
    max_skipped: float = MAX_SKIPPED,
    relative_to: Mapping[str, Any] | None = None,
) -> Gate:
    """Try rules such as "roc_auc >= 0.9". One that cannot be told to hold fails.

    Given the `Reports` of a Grouped, it tries every group of at least `min_rows` (30) rows; given
    the Grouped itself, all its rows together, or with `min_rows` each slice of so many. A rule on
    `n` or `predictions` is tried on small and silent groups too. It also fails if the newest pane
    of a slice ended over `max_age` ago, and, given a log's `rows`, if more than `max_skipped` of
    them were unusable. With `relative_to`, a rule may be on a ratio to that slice, such
    as "fpr_ratio <= 1.25"; the groups are then those of `ratios`.

    >>> from streamevals import BinaryMetrics
    >>> metrics = BinaryMetrics()
    >>> metrics.update([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1])
    >>> check(metrics, ["roc_auc >= 0.7", "recall > 0.5"])
    rule            n   value  result
    roc_auc >= 0.7  4  0.7500      ok
    recall > 0.5    4  0.5000  FAILED
    <BLANKLINE>
    Failed 1 of 2: recall > 0.5.
    """
    of_skipped = (rows or RowCounts(0, 0)).too_many_skipped(max_skipped)
    relative = None if relative_to is None else ratios(subject, relative_to)
    if relative is not None:
        subject = relative.groups
    groups = subject.report() if isinstance(subject, Accumulator) else subject
    if isinstance(subject, Accumulator) and isinstance(groups, Reports):
        groups = groups.by_slice() if min_rows is not None else groups.as_one()
        min_rows = min_rows or 0
    reports: Sequence[Report]
    if isinstance(groups, Reports):
        reports, known, least = groups, groups.blank, FEWEST_ROWS
        history, silent = groups.history, groups.silent()
    else:
        known, least, history, silent = report_of(groups), 0, None, []
        reports = [known]
    if relative is not None:
        reports, known = relative, relative.blank
        silent = list(map(relative.beside_its_base, silent))
    least = least if min_rows is None else min_rows
    parsed = [Rule.parse(text, known) for text in options.names(rules, "rules")]
    if not parsed:
        raise InputError('There is no rule to check. Give one such as "roc_auc >= 0.9".')

    outcomes, left_out, has_any_rows = [], [], False
    for report in (*reports, *silent):
        tried = [Outcome(rule, report) for rule in parsed]
        has_any_rows = has_any_rows or bool(report.rows) or any(one.rows for one in tried)
        tried = [one for one in tried if not one.is_trivial]
        judged = [one for one in tried if one.rule.is_on_volume or one.has_enough_rows(least)]
        outcomes += judged
        if len(judged) < len(tried):
            left_out.append(report)
    problems = _unchecked(parsed, outcomes, least)
    if any(not rule.is_on_volume and known.metric(rule.metric).needs_labels for rule in parsed):
        problems += _never_labelled(reports, least)
    if not has_any_rows:
        has_predictions = any(report.get("predictions", 0) > 0 for report in reports)
        problems = ["there are no labelled rows." if has_predictions else "there are no rows."]
    if max_age is not None and (age := Duration.parse(max_age, "--max-age")) and has_any_rows:
        # A slice that has gone silent is too small for the window, and is just what is looked for.
        large = history.slices_with(least) if history else set()
        faded = [report for report in left_out if tuple(report.key.values()) in large]
        dated = [*outcomes, *(Outcome(rule, report) for report in faded for rule in parsed)]
        if relative is not None:  # every ratio rests on the base, which has no outcome of its own
            dated += [Outcome(rule, one) for one in relative if one.is_base for rule in parsed]
        problems += _stale(dated, history, age)
    if rows and rows.lost and not of_skipped:
        cut_by = (groups.by, groups.width) if isinstance(groups, Reports) else ((), None)
        of_skipped = _losses(rows.lost, reports, *cut_by, max_skipped)
    return Gate(outcomes, problems + of_skipped, left_out, *_tested(outcomes, history))


def _tested(
    outcomes: Sequence[Outcome], history: History | None
) -> tuple[tuple[datetime | None, datetime] | None, Sequence[tuple[Key, datetime]]]:
    """The span that every rule was tried on, and the slices whose labels stop before their rows."""
    tested = history.span if history else None
    if not (history and tested) or history.n.all():
        return tested, []
    start, end = tested
    rows, labels = (history.last_seen(end.timestamp() - 1, is_labelled=k) for k in (False, True))
    keys = {tuple(one.report.key.values()): one.report.key for one in outcomes if one.needs_labels}
    first = history.every.start(int(history.keys.panes[history.keys.panes != NO_PANE].min()))
    ends = {values: labels.get(values, first) for values in keys if values in rows}
    unlabelled = [(keys[values], at) for values, at in ends.items() if at < rows[values]]
    end = max(ends.values()) if unlabelled else end
    return None if start and end <= start else (start, end), unlabelled


def _unchecked(rules: Sequence[Rule], outcomes: Sequence[Outcome], least: int) -> list[str]:
    if not outcomes:
        return [f"nothing was checked, since no group has {least:,} rows."]
    checked = {outcome.rule for outcome in outcomes}
    return [
        f"{rule} was not checked, since no group has {least:,} rows for it."
        for rule in rules
        if rule not in checked
    ]


def _never_labelled(reports: Sequence[Report], least: int) -> list[str]:
    """The slices that have no label, though at the rate of their pane they would be checked."""
    unlabelled = [report for report in reports if not report.n and "predictions" in report]
    labelled, predictions = Counter[Any](), defaultdict[Any, float](float)
    for report in reports if unlabelled else ():
        labelled[report.start] += report.rows
        predictions[report.start] += report["predictions"]
    names = [
        _name_of(report)
        for report in unlabelled
        if report["predictions"] * labelled[report.start]
        >= max(least, FEWEST_ROWS) * predictions[report.start]
        > 0
    ]
    return [f"other slices have labels, and these have none: {_some(names)}."] if names else []


def _losses(
    lost: Sequence[LostRows],
    reports: Sequence[Report],
    by: Sequence[str],
    width: Duration | None,
    most: float,
) -> list[str]:
    """The groups of which too many rows were skipped, though few were in all."""
    skipped = Counter[str]()
    for one in lost:
        start = width.start(width.pane(one.start)) if width and one.start is not None else None
        if start or not width:
            skipped[_name(start, {name: one.key.get(name) for name in by})] += one.rows
    kept = {
        _name_of(report): report.rows_for("predictions") if "predictions" in report else report.rows
        for report in reports
    }
    problems = []
    for name, rows in skipped.most_common():
        if rows >= FEWEST_ROWS:
            where = f" of {name or 'those checked'}"
            problems += over_the_limit(rows, rows + kept.get(name, 0), most, where=where)
    return problems[:_NAMED]


def _stale(outcomes: Sequence[Outcome], history: History | None, max_age: Duration) -> list[str]:
    """The slices whose rows are too old. A rule that needs labels rests on the labelled ones."""
    if history is None:
        raise InputError("--max-age needs panes of time. Replay with --time and --every.")
    if max_age.seconds < history.every.seconds:
        raise InputError(
            f"Panes of {history.every} cannot tell an age of {max_age}. Give a longer --max-age, "
            "or replay with a shorter --every."
        )
    now = time.time()
    last_seen = {kind: history.last_seen(now, is_labelled=kind) for kind in (False, True)}
    stale: dict[str, str] = {}
    for outcome in outcomes:
        report, needs_labels = outcome.report, outcome.needs_labels
        end = last_seen[needs_labels].get(tuple(report.key.values()))
        if end is None or now - end.timestamp() > max_age.seconds:
            name = _name_of(report.of_group(report.key, None))
            kind = "labelled row" if needs_labels else "row"
            when = f"after {timestamp(end)}" if end else "that can be dated before now"
            stale.setdefault(name, f"{name or 'the state'} has no {kind} {when}")
    if not stale:
        return []
    return [f"the rows are older than --max-age {max_age}: {_some(list(stale.values()))}."]
