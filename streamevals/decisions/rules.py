"""Rules such as "roc_auc >= 0.9". They are parsed, never run as code."""

import math
import operator
import re
from dataclasses import dataclass

from streamevals.decisions.judgement import Verdict, certain_span, judge
from streamevals.errors import InputError, suggest
from streamevals.metrics import METRICS, find_metric
from streamevals.results.ratios import SUFFIX
from streamevals.results.report import Report

ROWS = "n"  # a rule may also be about the number of rows
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_RULE = re.compile(r"\s*(\w+(?:@[-+.\w]+)?)\s*(>=|<=|>|<)\s*([-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?)\s*")


@dataclass(frozen=True)
class Rule:
    """What a metric must be.

    >>> rule = Rule.parse("roc_auc>=0.90")
    >>> str(rule), rule.holds(0.93), rule.holds(float("nan"))
    ('roc_auc >= 0.9', True, False)
    """

    metric: str
    sign: str
    limit: float

    @staticmethod
    def split(text: str) -> "Rule":
        """Whatever its metric."""
        parts = _RULE.fullmatch(text)
        try:
            limit = float(parts[3]) if parts else math.nan
        except ValueError:
            limit = math.nan
        if not (parts and math.isfinite(limit)):
            raise InputError(
                f"{text[:80]!r} is not a rule. Write a metric, one of >= <= > <, and a number, "
                'all in quotes: "roc_auc >= 0.9".'
            )
        return Rule(parts[1].lower(), parts[2], limit)

    @staticmethod
    def parse(text: str, known: Report | None = None) -> "Rule":
        """The metric must be one that `known` can give, or "n"."""
        rule = Rule.split(text)
        if rule.metric == ROWS:
            return rule
        if not (metric := (find_metric if known is None else known.find)(rule.metric)):
            if known is not None and not _lack(rule.metric, known):
                raise InputError(known.why_not(rule.metric))
            hint = _lack(rule.metric, known) or suggest(rule.metric, METRICS)
            raise InputError(f"There is no metric {rule.metric!r} here. {hint}")
        low, high = metric.range
        # "fpr <= 5", meant as a percentage, would always pass.
        if rule.limit > high and not rule.is_floor:
            raise InputError(
                f"{rule} always holds, since {rule.metric} lies between {low:g} and {high:g}. "
                "Give a limit in that range."
            )
        return rule

    @property
    def is_floor(self) -> bool:
        """Whether the metric must stay above the limit, and not under it."""
        return self.sign.startswith(">")

    @property
    def is_on_volume(self) -> bool:
        """Few rows are what such a rule looks for, and so no reason to leave it untried."""
        return self.metric in (ROWS, "predictions")

    def holds(self, value: float) -> bool:
        """False for an undefined value."""
        return bool(_SIGNS[self.sign](value, self.limit))

    def value_in(self, report: Report) -> float:
        return report.rows if self.metric == ROWS else report[self.metric]

    def judge(self, report: Report) -> Verdict:
        """It cannot tell where the metric is undefined, or the limit lies inside its bounds."""
        span = (report.rows,) * 2 if self.metric == ROWS else certain_span(report, self.metric)
        return judge(_SIGNS[self.sign], span, (self.limit, self.limit))

    def __str__(self) -> str:
        return f"{self.metric} {self.sign} {repr(self.limit).removesuffix('.0')}"


def _lack(name: str, known: Report | None) -> str | None:
    """What a report would need to give this metric, if that is the trouble."""
    metric = METRICS.get(name)
    if metric is None and known is not None and known.find(name.removesuffix(SUFFIX)):
        return "A ratio between groups needs check --relative-to COL=VALUE."
    if metric is None or known is None or "predictions" not in known:
        return None
    if "baselines" in metric.needs and "score_ks" not in known:
        return "It needs --reference."
    if "baselines" in metric.needs:
        return "It needs a --reference of such a model's scores, with 30 labels of each class."
    if not any(one.needs_labels for one in known.metrics.values()):
        return "It needs labels: replay with --label."
    return None
