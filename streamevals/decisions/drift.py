"""How far predictions have moved from a reference, and what that says of the model."""

from typing import Any, overload

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.traffic import Traffic
from streamevals.results.report import Report
from streamevals.results.reports import Reports


@overload
def drift(reference: Accumulator[Any], predictions: Accumulator[Reports]) -> Reports: ...
@overload
def drift(reference: Accumulator[Any], predictions: Accumulator[Any]) -> Report: ...
def drift(reference: Accumulator[Any], predictions: Accumulator[Any]) -> Report | Reports:
    """`score_ks` and `score_psi`; and if the reference has labels, `estimated_roc_auc` and others.

    Each is a Distribution, Predictions or a bundle such as BinaryMetrics. A Grouped gives a Report
    for each group, against the same slice of the reference or else against its total.

    >>> from streamevals import Distribution
    >>> usual, today = Distribution(), Distribution()
    >>> usual.update([0.1, 0.2, 0.3, 0.4])
    >>> today.update([0.3, 0.4, 0.5, 0.6])
    >>> drift(usual, today)["score_ks"]
    0.5
    """
    usual, now = (Traffic.of(options.accumulator(one, "drift")) for one in (reference, predictions))
    return now.report(usual)
