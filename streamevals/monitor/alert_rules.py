"""What the model is held to: fixed rules, and a reference."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from streamevals.accumulators.traffic import Traffic
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.enough import is_worth_judging
from streamevals.decisions.judgement import Verdict
from streamevals.decisions.rules import ROWS, Rule
from streamevals.errors import InputError
from streamevals.inputs.slices import Slice
from streamevals.metrics import estimates, find_metric
from streamevals.monitor import degradation
from streamevals.monitor.degradation import Finding
from streamevals.replay.run import Run
from streamevals.results.report import Report
from streamevals.sources.problems import logger

REFERENCE, DRIFT, ESTIMATE = "reference", "score_drift", "estimate"
_COMPARED = ("roc_auc", "log_loss", "accuracy", "mae", "rmse")  # the first two that there are
_FACTS = (ROWS, "labelled_share")  # beside the totals, which also need no test


@dataclass(frozen=True)
class Check:
    """One metric, held to one thing. Several may make one alert."""

    alert: str
    metric: str
    needs_labels: bool
    test: Callable[[Slice, Report], Finding]
    is_fact: bool = False  # so it is of a single pane, however few its rows
    covers_slices: bool = True


@dataclass(frozen=True)
class AlertRules:
    checks: Sequence[Check] = ()
    reference: Traffic | None = field(default=None, repr=False)  # for drift, where that can be had

    @staticmethod
    def of(
        watched: Run,
        rules: Sequence[str] = (),
        reference: Run | None = None,
        drops: Sequence[str] = (),
    ) -> "AlertRules":
        usual = reference.traffic() if reference else None
        for_drift = None
        if usual and not usual.keeps_predictions:
            logger.warning("The reference is too old to give drift. Replay its logs for that.")
        elif usual and watched.account.read and not watched.traffic().keeps_predictions:
            logger.warning("This state is too old to give drift. Begin another --save for that.")
        else:
            for_drift = usual
        known = watched.blank_report(for_drift)
        chosen = dict(_drop(text, known) for text in drops)
        parsed = dict.fromkeys(Rule.parse(rule, known) for rule in rules)
        checks = [_of_rule(rule, known, chosen) for rule in parsed]
        if reference and usual:
            _refuse_other_options(watched, reference)
            checks += _of_reference(known, usual, for_drift, watched.accumulator.by, chosen)
        return AlertRules(checks, for_drift)

    @property
    def names(self) -> list[str]:
        """Of the alerts."""
        return list(dict.fromkeys(check.alert for check in self.checks))


def metrics_to_keep(rules: Sequence[str]) -> list[str]:
    """A name that is no metric is left for `AlertRules.of`, which can say what it lacks."""
    names = (Rule.split(rule).metric for rule in rules)
    return [name for name in names if find_metric(name)]


def _of_rule(rule: Rule, known: Report, drops: Mapping[str, float]) -> Check:
    name = rule.metric
    if name in _FACTS or known.metric(name).is_total:
        return Check(
            str(rule),
            name,
            needs_labels=name != "predictions",
            test=lambda _, window: degradation.against_count(rule, window),
            is_fact=True,
            covers_slices=name in ("predictions", "labelled_share"),
        )
    test = partial(degradation.against_rule, rule, drops=drops)
    return Check(str(rule), name, known.metric(name).needs_labels, lambda _, window: test(window))


def _refuse_other_options(watched: Run, reference: Run) -> None:
    ours, theirs = watched.accumulator.config, reference.accumulator.config
    if not theirs.task.has_labels:  # numbers, which any model's scores may be set against
        return
    if theirs.constants["task"] != ours.constants["task"]:
        raise InputError("The --reference is of another task. Replay it with the same flags.")
    for option in ["positive"] if "roc_auc" in ours.metrics else ["positive", "threshold"]:
        if theirs.constants.get(option) != ours.constants.get(option):
            raise InputError(f"The --reference has another --{option}. Replay it with this one.")


def _of_reference(
    known: Report,
    usual: Traffic,
    for_drift: Traffic | None,
    by: tuple[str, ...],
    drops: Mapping[str, float],
) -> list[Check]:
    """Some slices are always harder, so one that falls short of the total is only in doubt."""
    whole = usual.reports(for_drift, by=()).total()
    compared = [name for name in _COMPARED if name in known and name in whole][:2]
    is_enough = partial(is_worth_judging, metrics=compared)
    if whole.rows_for("predictions") < FEWEST_ROWS or (compared and not is_enough(whole)):
        raise InputError(f"The --reference is too small: it needs {FEWEST_ROWS} rows of a class.")
    if not (compared or for_drift):
        raise InputError("The --reference has nothing to compare. Replay it with the same flags.")
    reports: dict[Slice, Report] = {(): whole}
    if by and set(by) <= set(usual.by):
        slices = filter(is_enough, usual.reports(for_drift, by=by))
        reports |= {tuple(report.key.values()): report for report in slices}

    def test(name: str, values: Slice, window: Report) -> Finding:
        found = degradation.against_reference(name, reports.get(values, whole), window, drops)
        if values in reports or found.verdict is not Verdict.FAILS:
            return found
        text = f"{found.text} (in its total, since it lacks this slice)"
        return found._replace(text=text, may_alert=False)

    checks = [Check(REFERENCE, name, True, partial(test, name)) for name in compared]
    if for_drift:
        checks.append(
            Check(DRIFT, "score_ks", False, lambda _, w: degradation.against_drift(w, drops))
        )
    estimated = [name for name in known if name.startswith(estimates.PREFIX)]
    return checks + [Check(ESTIMATE, name, False, partial(test, name)) for name in estimated[:1]]


def _drop(text: str, known: Report) -> tuple[str, float]:
    metric, _, size = text.rpartition("=")
    if metric and known.find(metric) is None:
        raise InputError(f"--min-drop: {known.why_not(metric)}")
    if metric and (meant := known.metric(metric).stands_for):
        raise InputError(f"--min-drop: write {metric!r} as {meant!r}, here and in its alerts.")
    try:
        if 0 <= float(size) < math.inf:
            return metric, float(size)
    except ValueError:
        pass
    raise InputError(f"--min-drop {text!r} is not a size. Write it as 0.02 or roc_auc=0.02.")
