import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from sklearn import metrics

import streamevals as se
from streamevals.decisions.paired import compare_in_passes
from streamevals.inputs.arrays import Columns

rng = np.random.default_rng(0)
Y = rng.random(600) < 0.4
LOGITS = rng.normal(size=600) + 1.2 * Y - 0.7
A, B = special.expit([LOGITS, LOGITS + 0.1 * Y + rng.normal(0, 0.5, 600)])
W = rng.exponential(size=600)


def width(found):
    return found.interval[1] - found.interval[0]


@pytest.mark.parametrize("digits", [1, 15])
def test_auc_is_delongs_test(digits):
    a, b = A.round(digits), B.round(digits)
    gaps = (np.sign(b[Y][:, None] - b[~Y]) - np.sign(a[Y][:, None] - a[~Y])) / 2
    error = np.hypot(stats.sem(gaps.mean(axis=0)), stats.sem(gaps.mean(axis=1)))
    found = se.compare_paired(Y, a, b)["roc_auc"]
    assert found.interval == approx(stats.norm.interval(0.95, gaps.mean(), error))
    assert found.p_value == approx(2 * stats.norm.sf(abs(gaps.mean()) / error))


def test_losses_are_paired_t_tests():
    found = {**se.compare_paired(Y, A, B), **se.compare_paired(Y, A, B, se.RegressionMetrics())}
    for name, loss in {
        "log_loss": lambda p: -np.log(np.where(Y, p, 1 - p)),
        "brier": lambda p: (p - Y) ** 2,
        "mse": lambda p: (p - Y) ** 2,
        "mae": lambda p: abs(p - Y),
    }.items():
        expected = stats.ttest_rel(loss(B), loss(A))
        assert found[name].p_value == approx(expected.pvalue, rel=1e-4)
        assert found[name].interval == approx(tuple(expected.confidence_interval()), rel=1e-4)
    assert found["rmse"].p_value == approx(found["mse"].p_value)


def test_accuracy_is_mcnemars_test():
    right_a, right_b = (A >= 0.5) == Y, (B >= 0.5) == Y
    gained, lost = (right_b & ~right_a).sum(), (right_a & ~right_b).sum()
    found = se.compare_paired(Y, A, B)["accuracy"]
    assert found.p_value == approx(stats.chisquare([gained, lost]).pvalue)
    gaps = 1.0 * right_b - right_a
    for end in found.interval:
        assert abs((gaps - end).sum()) / np.linalg.norm(gaps - end) == approx(1.959964)


def test_weighted_intervals_match_a_bootstrap():
    found = se.compare_paired(Y, A, B, weight=W)
    draws = np.random.default_rng(1).poisson(size=(600, 600)) * W
    gaps = []
    for weight in draws:
        a, b = se.BinaryMetrics(), se.BinaryMetrics()
        a.update(Y, A, weight), b.update(Y, B, weight)
        gaps.append([b.result()[name] - a.result()[name] for name in found])
    assert [*map(width, found.values())] == approx(3.92 * np.std(gaps, axis=0), rel=0.08)


def test_macro_f1_matches_the_jackknife_when_the_models_name_other_classes():
    rng = np.random.default_rng(2)
    y = rng.choice([*"bcd"], 300)
    a, b = (np.where(rng.random(300) < 0.6, y, rng.choice([*s], 300)) for s in ("bcd", "abcd"))
    _, firsts, sizes = np.unique(y + a + b, return_index=True, return_counts=True)

    def gap(rows):
        return np.diff([metrics.f1_score(y[rows], p[rows], average="macro") for p in (a, b)])[0]

    without = np.repeat([gap(np.arange(300) != row) for row in firsts], sizes)
    found = se.compare_paired(y, a, b, se.MulticlassMetrics(score_type="label"))["f1_macro"]
    assert found.difference == approx(gap(slice(None)))
    assert width(found) == approx(3.92 * np.sqrt(299 * without.var()), rel=0.03)


def test_logits_and_matrices_give_what_probabilities_do():
    plain = se.compare_paired(Y, A, B)
    logits = se.compare_paired(Y, *special.logit([A, B]), se.BinaryMetrics(score_type="logit"))
    matrices = se.compare_paired(Y, np.c_[1 - A, A], np.c_[1 - B, B], se.MulticlassMetrics())
    for found in (logits, matrices):
        for name in ("log_loss", "brier", "accuracy"):
            assert found[name].interval == approx(plain[name].interval)


def test_chunks_and_rows_of_no_weight_change_nothing():
    weight = np.where(np.arange(600) < 60, 0, W)
    parts = [slice(start, start + 50) for start in range(0, 600, 50)]
    pairs = [tuple(Columns.of(Y[s], p[s], weight[s]) for p in (A, B)) for s in parts]
    chunked = compare_in_passes(lambda: pairs, se.BinaryMetrics())
    for name, found in se.compare_paired(Y[60:], A[60:], B[60:], weight=W[60:]).items():
        assert chunked[name].interval == approx(found.interval)


def test_coarse_bins_barely_move_the_test():
    exact, coarse = (se.compare_paired(Y, A, B, se.BinaryMetrics(max_bins=n)) for n in (None, 200))
    assert coarse["roc_auc"].interval == approx(exact["roc_auc"].interval, abs=5e-4)


def test_a_model_equals_itself():
    for found in se.compare_paired(Y, A, A.copy(), weight=W).values():
        assert (found.difference, found.interval, found.p_value) == (0, (0, 0), 1)


@pytest.mark.parametrize("weight", [None, 0, 1e-200, 1e200])
@pytest.mark.parametrize("rows", [0, 1, 2, 3, 9])
@pytest.mark.parametrize("kind", [se.BinaryMetrics, se.RegressionMetrics])
def test_a_few_rows_give_strict_json_and_no_verdict(kind, rows, weight):
    found = se.compare_paired(np.arange(rows) % 2, A[:rows], B[:rows], kind(), weight=weight)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["verdict"] == "too few rows"


def test_rows_that_change_between_the_passes_are_noticed():
    once = iter([(Columns.of(Y, A, None), Columns.of(Y, B, None))])
    with pytest.raises(se.InputError, match="changed"):
        compare_in_passes(lambda: once, se.BinaryMetrics())


def test_bad_input_is_refused():
    with pytest.raises(se.InputError, match="600 rows"):
        se.compare_paired(Y, A, B[1:])
    with pytest.raises(se.InputError, match="not a probability"):
        se.compare_paired(Y, A, LOGITS)
    with pytest.raises(se.InputError, match="takes a bundle"):
        se.compare_paired(Y, A, B, se.LogLoss())


def test_a_frames_columns_are_matched_to_the_classes_by_name():
    frame = pd.DataFrame({"a": [0.9, 0.2] * 40, "b": [0.1, 0.8] * 40})
    template = se.MulticlassMetrics(classes=["a", "b"])
    found = se.compare_paired(["a", "b"] * 40, frame, frame[["b", "a"]], template)
    assert found["accuracy"].difference == 0
