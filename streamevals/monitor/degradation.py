"""Whether one window falls short of a rule or a reference, by how much, and how surely."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import from_limit, p_value, unpaired
from streamevals.decisions.enough import counted_classes, shortage
from streamevals.decisions.judgement import Verdict, certain_span
from streamevals.decisions.rules import Rule
from streamevals.formatting import number
from streamevals.metrics import Metric, estimates
from streamevals.metrics.declaration import Statistics
from streamevals.results.jackknife import rows_worth
from streamevals.results.report import Report
from streamevals.results.weights import effective_rows_of

AUC_DROP = 0.01
DRIFT = 0.1  # the Kolmogorov-Smirnov distance that matters
_SHARE_THAT_MATTERS = 0.05  # for an AUC of 0.8 this too gives 0.01
_COARSE = "--max-bins is too small to set it against"


class Finding(NamedTuple):
    """One that FAILS does so by enough to matter, though perhaps only by chance."""

    verdict: Verdict
    text: str
    metric: str
    value: float
    is_floor: bool  # whether it is low values that are bad
    chance: float | None = 0.0  # of such a failure where nothing is wrong; None if unknown
    is_doubtful: bool = False  # whether it keeps the status from "ok", if it raises no alert
    may_alert: bool = True

    @property
    def finite_value(self) -> float | None:
        return self.value if math.isfinite(self.value) else None

    def is_worse_than(self, other: float | None) -> bool:
        return other is None or (self.value < other if self.is_floor else self.value > other)


def least_drop(metric: Metric, limit: float, chosen: Mapping[str, float]) -> float:
    """How far past the limit is far enough to matter."""
    if metric.name in chosen or "" in chosen:
        return chosen[metric.name if metric.name in chosen else ""]
    if metric.name.removeprefix(estimates.PREFIX).startswith("roc_auc"):
        return AUC_DROP
    room = min(abs(limit - end) for end in metric.range)
    return _SHARE_THAT_MATTERS * (room if math.isfinite(room) else abs(limit))


def against_count(rule: Rule, window: Report) -> Finding:
    """For what is a fact about a pane, and no estimate."""
    return _at_face_value(rule, window, "{:,.10g}".format)


def _at_face_value(rule: Rule, window: Report, spell: Callable[[float], str]) -> Finding:
    value, verdict = rule.value_in(window), rule.judge(window)
    text = f"{rule.metric} is {spell(value)}, {_BY[verdict]} the rule {rule}"
    is_doubtful = verdict is not Verdict.HOLDS
    return Finding(verdict, text, rule.metric, value, rule.is_floor, is_doubtful=is_doubtful)


_BY = {Verdict.HOLDS: "within", Verdict.FAILS: "against", Verdict.CANNOT_TELL: "for"}


def against_rule(rule: Rule, window: Report, drops: Mapping[str, float]) -> Finding:
    found = _at_face_value(rule, window, number)
    name, value, verdict = found.metric, found.value, found.verdict
    if math.isnan(value):
        found = found._replace(text=f"{name} is undefined, since {window.reason(name)}")
        has_gone_silent = name.removeprefix(estimates.PREFIX) == "precision" and rule.is_floor
        return found._replace(verdict=Verdict.FAILS, chance=None) if has_gone_silent else found
    if verdict is Verdict.HOLDS and (lack := shortage(window, name)):
        text = f"{name} is {number(value)}, but takes {lack} to judge"
        return found._replace(verdict=Verdict.CANNOT_TELL, text=text, is_doubtful=True)
    if verdict is Verdict.HOLDS:
        return found
    if verdict is Verdict.CANNOT_TELL:
        return found._replace(text=f"{name} is {number(value)}, and {_COARSE} the rule {rule}")
    gap = _gap(name, rule.limit, rule.is_floor, window)
    if not gap > least_drop(window.metric(name), rule.limit, drops):
        text = f"{name} is {number(value)}, too near the rule {rule} to alert"
        return found._replace(verdict=Verdict.HOLDS, text=text)
    two_sided = from_limit(name, rule.limit, window).p_value
    return found._replace(
        chance=_rough_chance(rule, gap, window) if two_sided is None else two_sided / 2
    )


def against_reference(
    name: str, reference: Report, window: Report, drops: Mapping[str, float]
) -> Finding:
    value, usual, is_floor = window[name], reference[name], window.better(name) == "higher"
    text = f"{name} is {number(value)}, against {number(usual)} in the reference"
    found = Finding(Verdict.HOLDS, text, name, value, is_floor)
    if math.isnan(value - usual):
        return _undefined(found, window if math.isnan(value) else reference)
    gap, least = _gap(name, usual, is_floor, window), least_drop(window.metric(name), usual, drops)
    low, high = certain_span(window, name)
    if gap <= least:
        # Bins that hide less than matters are no reason for doubt.
        if gap + high - low <= least or high - low <= least:
            return found
        text = f"{name} is {number(value)}, and {_COARSE} the reference's {number(usual)}"
        return found._replace(verdict=Verdict.CANNOT_TELL, text=text, is_doubtful=True)
    if window.metric(name).needs_labels:
        two_sided = unpaired(name, reference, window).p_value
        return found._replace(
            verdict=Verdict.FAILS, chance=None if two_sided is None else two_sided / 2
        )
    # An estimate varies less than the metric itself would on as many rows.
    chance = _hoeffding(name, gap, window)
    if around := reference.interval(name.removeprefix(estimates.PREFIX)):
        error = around.standard_error * math.sqrt(1 + reference.n / _rows(window))
        chance = p_value(gap, error) / 2
    return found._replace(
        verdict=Verdict.FAILS, text=f"{text}, going by the scores alone", chance=chance
    )


def against_drift(window: Report, drops: Mapping[str, float]) -> Finding:
    distance, limit = window["score_ks"], drops.get("score_ks", DRIFT)
    text = f"the scores are {number(distance)} from the reference's (score_ks)"
    found = Finding(Verdict.HOLDS, text, "score_ks", distance, is_floor=False)
    if math.isnan(distance):
        return _undefined(found, window)
    if distance <= limit:
        return found
    return found._replace(
        verdict=Verdict.FAILS, chance=_chance_of_distance(distance - limit, window)
    )


def _undefined(found: Finding, report: Report) -> Finding:
    text = f"{found.metric} is undefined, since {report.reason(found.metric)}"
    return found._replace(verdict=Verdict.CANNOT_TELL, text=text, is_doubtful=True)


def _gap(metric: str, limit: float, is_floor: bool, window: Report) -> float:
    """How far on the wrong side the value is at the least, whatever the histogram's bins hide."""
    low, high = certain_span(window, metric)
    return limit - high if is_floor else low - limit


def _rows(window: Report) -> float:
    """As many independent, unweighted predictions as the window's are worth."""
    return _worth(window.statistics, window.rows_for("predictions"))


def _worth(statistics: Statistics, if_unknown: float) -> float:
    kept = statistics.get("arrived_scores") or statistics.get("arrived_classes")
    return rows_worth(statistics, "arrived_mean", float(effective_rows_of(kept)) or if_unknown)


def _rows_of_both(window: Report) -> float:
    """What the window and its baseline are worth together, for a difference between them."""
    (baseline,) = window.statistics["baselines"].each
    return 1 / (1 / _rows(window) + 1 / _worth(baseline.statistics, math.inf))


def _classes(window: Report) -> int:
    shares = window.statistics["class_shares"]
    return 0 if shares is None else len(shares[0])


def _chance_of_distance(gap: float, window: Report) -> float:
    """By the inequality of Dvoretzky, Kiefer and Wolfowitz, for each class."""
    return 2 * max(_classes(window), 1) * math.exp(-2 * _rows_of_both(window) * gap * gap)


def _rough_chance(rule: Rule, gap: float, window: Report) -> float | None:
    """A cautious figure for a metric with no standard error."""
    name = rule.metric
    if window.is_clustered and window.metric(name).needs_labels:
        return None  # since Hoeffding's bound counts the rows as independent
    if name == "score_ks":
        return _chance_of_distance(gap, window)
    if name == "score_psi" and not rule.is_floor:
        # Its root is the length of a vector with a normal error in each bin. Empty bins, whose
        # shares are floored, stray further than that, so the rows count half.
        rows, bins = _rows_of_both(window) / 2, _classes(window) or 10
        beyond = math.sqrt(rows) * (math.sqrt(window[name]) - math.sqrt(max(rule.limit, 0)))
        return math.exp(-(max(beyond - math.sqrt(bins), 0) ** 2) / 2)
    if name == "mean_score" and window.statistics.get("score_type") == "probability":
        return math.exp(-2 * _rows(window) * gap * gap)
    low, high = window.metric(name).range
    return _hoeffding(name, gap / (high - low), window) if math.isfinite(high - low) else None


def _hoeffding(name: str, gap: float, window: Report) -> float:
    """Hoeffding's bound for a metric from 0 to 1, with the rows of the rarest class."""
    statistics, rows = window.statistics, float(window.n)
    weights: Array = np.ones(1)
    if name.startswith(estimates.PREFIX):
        expected, rows = statistics["expected"], _rows(window)
        is_binary = "scores" in expected
        weights = (
            expected["scores"].tally.weights.sum(axis=1)
            if is_binary
            else expected["margins"].actual
        )
    elif counted := counted_classes(statistics):
        weights = counted[0]
    return math.exp(-2 * rows * weights[weights > 0].min() / weights.sum() * gap * gap)
