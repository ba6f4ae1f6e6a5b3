import json

import numpy as np
import pytest

import streamevals as se
from streamevals.decisions.rules import Rule
from streamevals.monitor.degradation import against_drift, against_rule
from streamevals.monitor.views import Views
from tests.monitor.conftest import HOUR


def filled(labels, scores, repeats):
    metrics, rows = se.Clustered(se.BinaryMetrics()), np.arange(len(labels)).repeat(repeats)
    metrics.update(labels[rows], scores[rows], cluster=rows)
    return metrics


@pytest.mark.parametrize("name", ["roc_auc", "balanced_accuracy"])
def test_repeated_rows_are_no_more_evidence_of_a_drop(sample, name):
    rows, rule = sample(300, 0.7), Rule.parse(f"{name} >= 0.76")
    once, often = (against_rule(rule, filled(*rows, times).result(), {}) for times in (1, 50))
    assert once.chance / 3 < often.chance < 3 * once.chance


def test_repeated_rows_are_no_more_evidence_of_drift(sample):
    reference, (labels, scores) = filled(*sample(5000, 0.8), 1), sample(100, 0.8)
    once, often = (
        against_drift(se.drift(reference, filled(labels, scores**1.5, times)), {})
        for times in (1, 50)
    )
    assert often.chance > once.chance / 10 > 1e-9


def test_a_monitor_counts_by_clusters(cli, clock, make_monitor, sample):
    labels, scores = sample(300, 0.7)
    lines = [
        f"{y},{p},{user}\n" * 5 for user, (y, p) in enumerate(zip(labels, scores, strict=True))
    ]
    cli.write("logs/a.csv", "y,p,user\n" + "".join(lines))
    monitor = make_monitor(cluster="user", alert=["roc_auc >= 0.9"])
    monitor.cycle()
    clock.now += 3 * HOUR
    monitor.cycle()
    assert [incident.metric for incident in monitor.status.firing if incident.metric] == ["roc_auc"]
    views = Views(monitor, 1)
    assert b"kappa" in views.page() and b"roc_auc" in views.metrics()
    found = json.loads(views.report())["overall"]["intervals"]["kappa"]
    assert found == pytest.approx(filled(labels, scores, 5).result().intervals["kappa"])
