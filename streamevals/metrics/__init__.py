"""Metrics: pure formulas over statistics, each declared once with `@metric`."""

from streamevals.metrics import binary, classification, multiclass, probability, ranking, regression
from streamevals.metrics.declaration import METRICS, Metric

__all__ = [
    "METRICS",
    "Metric",
    "binary",
    "classification",
    "multiclass",
    "probability",
    "ranking",
    "regression",
]
