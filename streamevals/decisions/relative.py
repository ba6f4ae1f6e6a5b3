"""Groups relative to one slice."""

from collections.abc import Mapping
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.traffic import Traffic
from streamevals.decisions.subjects import Subject, result_of, sliced_by
from streamevals.errors import InputError
from streamevals.inputs.categories import as_text
from streamevals.results.ratios import Ratios


def ratios(subject: Subject, relative_to: Mapping[str, Any]) -> Ratios:
    """Reports that also give "fpr_ratio" and the like, with intervals, relative to one slice.

    Given a Grouped, there is one for each slice of the columns of `relative_to`. Given its
    `result()`, each group is set against the one that differs from it only in those columns.

    >>> from streamevals import BinaryMetrics, Grouped
    >>> shops = Grouped(BinaryMetrics(), by="shop")
    >>> shops.update([1, 1, 1, 1], [0.9, 0.8, 0.7, 0.1], by={"shop": ["de", "de", "fr", "fr"]})
    >>> {one.key["shop"]: one["recall_ratio"] for one in ratios(shops, {"shop": "de"})}
    {'de': 1.0, 'fr': 0.5}
    """
    if not (isinstance(relative_to, Mapping) and relative_to):
        raise InputError('Give the slice as its column and value: relative_to={"shop": "de"}.')
    groups = sliced_by(result_of(subject), relative_to)
    if isinstance(subject, Accumulator):
        groups = Traffic.of(subject).reports(by=list(relative_to))
    key = {name: as_text(value, "relative_to") for name, value in relative_to.items()}
    return Ratios(groups, key)
