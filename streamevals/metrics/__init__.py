"""Metrics: pure formulas over statistics, each declared once with `@metric`."""

from streamevals.metrics import (
    binary,
    classification,
    distribution,
    multiclass,
    probability,
    ranking,
    regression,
)
from streamevals.metrics.declaration import METRICS, Metric, declared, find_metric

# isort: split
from streamevals.metrics import drift, estimates  # which estimate some of the above

__all__ = [
    "METRICS",
    "Metric",
    "binary",
    "classification",
    "declared",
    "distribution",
    "drift",
    "estimates",
    "find_metric",
    "multiclass",
    "probability",
    "ranking",
    "regression",
]
