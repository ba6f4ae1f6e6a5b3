import numpy as np
import pytest
from pytest import approx
from scipy import special

import streamevals as se
from benchmarks import coverage


def week(signal, rows=2000, seed=0, accumulator=None):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    accumulator = accumulator or se.BinaryMetrics()
    accumulator.update(y, special.expit(rng.normal(size=rows) + signal * (y - 0.5)))
    return accumulator


@pytest.mark.parametrize(
    ("signal", "rows", "verdict"),
    [
        (2, 2000, "better"),
        (0.5, 2000, "worse"),
        (1, 2000, "too close to tell"),
        (9, 59, "too few rows"),
        (9, 1, "too few rows"),
        (9, 0, "too few rows"),
    ],
)
def test_it_ends_with_its_verdict(signal, rows, verdict):
    found = se.compare(week(1), week(signal, rows, seed=1).result())
    assert found.verdict == verdict and verdict in str(found).splitlines()[-1]


def test_a_lower_loss_is_better_and_dissent_is_named():
    y, p = np.arange(2000) % 2, np.random.default_rng(0).uniform(0.1, 0.6, 2000)
    p += 0.3 * y
    same_order = se.compare_paired(y, p**4, p)
    assert same_order.verdict == "too close to tell"
    assert "B is ahead in log_loss, brier" in str(same_order)
    assert se.compare_paired(y, p**4, p, metric="log_loss").verdict == "better"


def test_binning_alone_makes_no_verdict():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.5
    z = rng.normal(size=20_000) + y
    coarse = se.BinaryMetrics(score_type="raw", max_bins=16)
    found = se.compare_paired(y, z, z + 100, coarse)
    assert found["roc_auc"].p_value < 0.001
    assert found.verdict == "too close to tell" and "max-bins" in found.conclusion


def test_single_accumulators_compare_if_they_keep_a_standard_error():
    assert se.compare(week(1, accumulator=se.ROCAUC()), week(2)).verdict == "better"
    with pytest.raises(se.InputError, match="no standard error"):
        se.compare(week(1, accumulator=se.LogLoss()), week(2))


def test_unlike_things_are_refused():
    for other, message in [
        (se.RegressionMetrics(), "share no metric"),
        (se.BinaryMetrics(positive=0), "positive class 1 .* positive class 0"),
        (se.MulticlassMetrics(), "no positive class"),
        ([0.1, 0.2], "not a list"),
    ]:
        with pytest.raises(se.InputError, match=message):
            se.compare(week(1), other)
    with pytest.raises(se.InputError, match="Did you mean 'log_loss'"):
        se.compare(week(1), week(1), metric="logloss")


@pytest.mark.parametrize(("paired", "weights"), [(True, "none"), (True, "cost"), (False, "skewed")])
def test_equal_models_differ_one_time_in_twenty(paired, weights):
    alarms = coverage.false_alarms(coverage.binary(1.19), coverage.WEIGHTS[weights], paired, 500)
    assert alarms == approx(dict.fromkeys(coverage.BINARY, 0.05), abs=0.03)
    assert np.mean([*alarms.values()]) == approx(0.05, abs=0.015)
