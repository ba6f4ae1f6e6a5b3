"""A river drift detector that watches the log-loss of an online model."""

import random

from river import drift, evaluate, linear_model

import streamevals as se
from streamevals.integrations.river import RiverMetric

WINDOW = 50


def stream(rows=6000, change=4000):
    """The label follows one feature, and after `change` rows the other."""
    draw = random.Random(0).gauss
    for row in range(rows):
        features = {"a": draw(), "b": draw()}
        yield features, features["a" if row < change else "b"] + draw(0, 0.3) > 0


model = linear_model.LogisticRegression()
recent = RiverMetric(se.Rolling(se.BinaryMetrics(), size=WINDOW), "log_loss")
detector = drift.PageHinkley(min_instances=10, threshold=1, mode="up")

# With a step as long as the window, the detector sees each row once.
for checkpoint in evaluate.iter_progressive_val_score(stream(), model, recent, step=WINDOW):
    detector.update(recent.get())
    if detector.drift_detected:
        print(f"Drift at row {checkpoint['Step']:,}, {recent}")
