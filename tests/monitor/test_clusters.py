import numpy as np
import pytest

import streamevals as se
from streamevals.decisions.rules import Rule
from streamevals.monitor.degradation import against_drift, against_rule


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
