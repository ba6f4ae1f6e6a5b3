"""Rules such as "roc_auc >= 0.9". They are parsed, never run as code."""

import math
import operator
import re
from dataclasses import dataclass

from streamevals.errors import InputError, suggest
from streamevals.metrics import METRICS, find_metric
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
    def parse(text: str, known: Report | None = None) -> "Rule":
        """The metric must be one that `known` can give, or "n"."""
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
        rule = Rule(parts[1].lower(), parts[2], limit)
        if rule.metric == ROWS:
            return rule
        if not (metric := (find_metric if known is None else known.find)(rule.metric)):
            hint = suggest(rule.metric, [*(METRICS if known is None else known), ROWS])
            raise InputError(f"There is no metric {parts[1]!r} here. {hint}")
        low, high = metric.range
        # "fpr <= 5", meant as a percentage, would always pass.
        if limit > high and not rule.is_floor:
            raise InputError(
                f"{rule} always holds, since {rule.metric} lies between {low:g} and {high:g}. "
                "Give a limit in that range."
            )
        return rule

    @property
    def is_floor(self) -> bool:
        """Whether the metric must stay above the limit, and not under it."""
        return self.sign.startswith(">")

    def holds(self, value: float) -> bool:
        """False for an undefined value."""
        return bool(_SIGNS[self.sign](value, self.limit))

    def __str__(self) -> str:
        return f"{self.metric} {self.sign} {repr(self.limit).removesuffix('.0')}"
