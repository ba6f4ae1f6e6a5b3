"""Rules as a gate: a result passes only if every one of them holds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.rules import ROWS, Rule
from streamevals.decisions.subjects import Subject, report_of
from streamevals.errors import InputError
from streamevals.formatting import count, number, slice_text, timestamp
from streamevals.metrics import estimates
from streamevals.render.table import Printable, Table
from streamevals.render.text import ROWS_SHOWN
from streamevals.results.overview import RowCounts
from streamevals.results.report import Report
from streamevals.results.reports import Reports

MAX_SKIPPED = 0.01
_NO_PREDICTION = ("missing prediction", "invalid prediction", "unreadable row")
_FAILURES_NAMED = 5


class Outcome(NamedTuple):
    """One rule, tried on the whole or on one group."""

    rule: Rule
    report: Report

    @property
    def value(self) -> float:
        return self.report.n if self.rule.metric == ROWS else self.report[self.rule.metric]

    @property
    def rows(self) -> int:
        return self.report.n if self.rule.metric == ROWS else self.report.rows_for(self.rule.metric)

    @property
    def passed(self) -> bool:
        return self.rule.holds(self.value)

    @property
    def reason(self) -> str | None:
        """Why the value is undefined, if it is."""
        return self.report.reason(self.rule.metric) if math.isnan(self.value) else None

    @property
    def group(self) -> str:
        start = [timestamp(self.report.start)] if self.report.start else []
        slices = (f"{name}={slice_text(value)}" for name, value in self.report.key.items())
        return " ".join([*start, *slices])

    @property
    def value_text(self) -> str:
        """With every digit, where the rounded value would seem to belie the outcome."""
        if math.isnan(self.value):
            return "undefined"
        text = count(self.value) if self.value > 1 else number(self.value)
        is_plain = self.rule.holds(float(text.replace(",", ""))) == self.passed
        return text if is_plain else repr(self.value)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rule": str(self.rule),
            "passed": self.passed,
            "value": None if math.isnan(self.value) else self.value,
            "reason": self.reason,
            "key": self.report.key,
            "start": self.report.start and timestamp(self.report.start),
            "n": self.rows,
        }


@dataclass(frozen=True, repr=False)
class Gate(Printable):
    """True if it passed, so that `assert check(...)` works."""

    outcomes: Sequence[Outcome]
    problems: Sequence[str] = ()  # failures that belong to no rule
    too_small: int = 0  # groups left out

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
        }

    def blocks(self) -> list[str | Table]:
        failures, total = self.failures, len(self.outcomes)
        shown = self.outcomes if total <= ROWS_SHOWN else failures[:ROWS_SHOWN]
        notes = [f"{o.rule.metric} is undefined, since {o.reason}." for o in shown if o.reason]
        if any(outcome.rule.metric.startswith(estimates.PREFIX) for outcome in self.outcomes):
            notes.append(estimates.ASSUMPTION)
        if len(failures) > ROWS_SHOWN:
            notes.append(f"These are the first {ROWS_SHOWN} failures.")
        if self.too_small:
            notes.append(f"Groups left out, with too few rows: {self.too_small:,}.")
        endings = [f"Failed: {problem}" for problem in self.problems]
        if failures:
            rules = list(dict.fromkeys(str(failure.rule) for failure in failures))
            named = ", ".join(rules[:_FAILURES_NAMED]) + ", ..." * (len(rules) > _FAILURES_NAMED)
            endings.append(f"Failed {len(failures):,} of {total:,}: {named}.")
        ending = "\n".join(endings) or f"Passed {total:,} of {total:,}."
        note = "\n".join(dict.fromkeys(notes))
        return [block for block in (shown and _table(shown), note, ending) if block]


def _table(outcomes: Sequence[Outcome]) -> Table:
    columns = {
        "group": [outcome.group for outcome in outcomes],
        "rule": [str(outcome.rule) for outcome in outcomes],
        "n": [f"{outcome.rows:,}" for outcome in outcomes],
        "value": [outcome.value_text for outcome in outcomes],
        "result": ["ok" if outcome.passed else "FAILED" for outcome in outcomes],
    }
    if not any(columns["group"]):
        del columns["group"]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), len(columns) - 3)


def check(
    subject: Subject,
    rules: str | Iterable[str],
    *,
    min_rows: int | None = None,
    rows: RowCounts | None = None,
    max_skipped: float = MAX_SKIPPED,
) -> Gate:
    """Try rules such as "roc_auc >= 0.9". An undefined metric fails.

    Given the `Reports` of a Grouped, it tries every group of at least `min_rows` (30) rows; given
    the Grouped itself, all its rows together, or with `min_rows` each slice of so many. Given
    a log's `rows`, it also fails if more than `max_skipped` of them had no valid prediction.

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
    if not 0 <= max_skipped <= 1:
        raise InputError(f"The most that may be skipped is {max_skipped}. Give a share: 0 to 1.")
    if min_rows is not None and isinstance(subject, Accumulator) and subject.by:
        groups = subject.report()
        subject = groups.by_slice() if isinstance(groups, Reports) else groups
    reports: Sequence[Report]
    if isinstance(subject, Reports):
        reports, known, least = subject, subject.blank, FEWEST_ROWS
    else:
        known, least = report_of(subject), 0
        reports = [known]
    least = least if min_rows is None else min_rows
    parsed = [Rule.parse(text, known) for text in options.names(rules, "rules")]
    if not parsed:
        raise InputError('There is no rule to check. Give one such as "roc_auc >= 0.9".')

    tried = [[Outcome(rule, report) for rule in parsed] for report in reports]
    outcomes = [outcome for own in tried for outcome in own if outcome.rows >= least]
    checked = {outcome.rule for outcome in outcomes}
    problems = [
        f"{rule} was not checked, since no group has {least:,} rows for it."
        for rule in parsed
        if rule not in checked
    ]
    if not outcomes:
        problems = [f"nothing was checked, since no group has {least:,} rows."]
    if not any(outcome.rows for own in tried for outcome in own):
        problems = ["there are no rows."]
    lost = sum(rows.skipped.get(reason, 0) for reason in _NO_PREDICTION) if rows else 0
    if rows and lost and lost / rows.read > max_skipped:
        problems.append(
            f"{lost:,} of {rows.read:,} rows ({lost / rows.read:.2%}) had no valid prediction "
            f"and were skipped; --max-skipped allows {max_skipped:g}."
        )
    return Gate(outcomes, problems, sum(any(o.rows < least for o in own) for own in tried))
