"""The one judgement under gates, comparisons and alerts: it holds, it fails, or none can tell."""

import math
from collections.abc import Callable
from enum import StrEnum

from streamevals.results.report import Report

Span = tuple[float, float]


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    CANNOT_TELL = "cannot tell"


def certain_span(report: Report, metric: str) -> Span:
    """Where the exact value lies: the value itself, unless its declaration has bounds."""
    return report.bounds_of(metric) or (report[metric], report[metric])


def judge(is_in_order: Callable[[float, float], bool], left: Span, right: Span) -> Verdict:
    """Whether two values stand in that order, wherever in their spans they lie.

    >>> from operator import ge
    >>> [str(judge(ge, (0.4, 0.6), (limit, limit))) for limit in (0.4, 0.5, 0.7)]
    ['holds', 'cannot tell', 'fails']
    """
    outcomes = {bool(is_in_order(one, other)) for one in left for other in right}
    if len(outcomes) > 1 or any(map(math.isnan, (*left, *right))):
        return Verdict.CANNOT_TELL
    return Verdict.HOLDS if True in outcomes else Verdict.FAILS
