"""Immutable values that summarize rows and merge. Each holds any number of groups."""

from streamevals.statistics import calibration, counts, histogram, label_counts, moments
from streamevals.statistics.statistic import KINDS, Statistic

__all__ = ["KINDS", "Statistic", "calibration", "counts", "histogram", "label_counts", "moments"]
