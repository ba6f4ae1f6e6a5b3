"""Metrics: pure formulas over statistics, each declared once with `@metric`."""

# In the order that reports list them.
from streamevals.metrics import binary, classification, probability, distribution  # isort: skip
from streamevals.metrics import ranking, class_averages, score_averages, ordinal  # isort: skip
from streamevals.metrics import regression, forecasts, of_rows, retrieval  # isort: skip
from streamevals.metrics import drift, estimates  # isort: skip
from streamevals.metrics.declaration import METRICS, Metric
from streamevals.metrics.lookup import declared, find_metric

__all__ = [
    "METRICS",
    "Metric",
    "binary",
    "class_averages",
    "classification",
    "declared",
    "distribution",
    "drift",
    "estimates",
    "find_metric",
    "forecasts",
    "of_rows",
    "ordinal",
    "probability",
    "ranking",
    "regression",
    "retrieval",
    "score_averages",
]
