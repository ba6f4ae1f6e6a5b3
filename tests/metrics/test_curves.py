import numpy as np
import pytest
from pytest import approx
from sklearn import calibration, metrics

import streamevals as se

rng = np.random.default_rng(0)
P = rng.random(500).round(2).clip(0.005, 0.995) + 0.001
Y = rng.random(500) < P
W = rng.exponential(size=500)


def curves_of(accumulator, *rows):
    accumulator.update(*rows)
    return accumulator.result().curves


@pytest.mark.parametrize("weight", [None, W])
def test_roc_and_precision_recall_are_scikit_learns(weight):
    curves = curves_of(se.BinaryMetrics(), Y, P, weight)
    expected = metrics.roc_curve(Y, P, sample_weight=weight, drop_intermediate=False)
    assert np.array(curves.roc()) == approx(np.array(expected))
    precision, recall, thresholds = metrics.precision_recall_curve(Y, P, sample_weight=weight)
    expected = precision[::-1], recall[::-1], np.r_[np.inf, thresholds[::-1]]
    found = curves.precision_recall()
    assert np.array(found) == approx(np.array(expected))
    assert metrics.auc(found.recall, found.precision) == approx(metrics.auc(recall, precision))


def test_the_det_curve_and_the_counts_are_those_of_each_threshold():
    curves = curves_of(se.BinaryMetrics(), Y, P, W)
    counts, det = curves.counts(), curves.det()
    for index in (0, 1, 40, -1):
        table = metrics.confusion_matrix(Y, counts.thresholds[index] <= P, sample_weight=W)
        assert [cell[index] for cell in counts[:4]] == approx(table.ravel(), abs=1e-9)
    fpr, fnr, thresholds = metrics.det_curve(Y, P, sample_weight=W)
    shared = np.isin(det.thresholds, thresholds)
    assert (det.fpr[shared][::-1], det.fnr[shared][::-1]) == (approx(fpr), approx(fnr))


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_calibration_at_click_rates_follows_the_scores_deciles(score_type):
    random = np.random.default_rng(3)
    p = random.beta(1, 500, 100_000)
    scores = p if score_type == "probability" else np.log(p / (1 - p))
    for chance, is_off in ((p, False), (np.where(p > np.quantile(p, 0.9), p / 5, p), True)):
        y, accumulator = random.random(len(p)) < chance, se.BinaryMetrics(score_type=score_type)
        curve = curves_of(accumulator, y, scores).calibration()
        observed, predicted = calibration.calibration_curve(y, p, n_bins=10, strategy="quantile")
        assert curve.predicted == approx(predicted, rel=0.01)
        assert curve.observed == approx(observed, abs=2e-4)
        assert any("are off" in remark for remark in accumulator.result().remarks) == is_off


def test_thresholds_give_their_rates_after_coarsening():
    scores = np.random.default_rng(1).normal(size=500) + Y
    roc = curves_of(se.BinaryMetrics(score_type="raw", max_bins=32), Y, scores).roc()
    flagged = scores >= roc.thresholds[:, None]
    assert roc.tpr == approx(flagged[:, Y].mean(axis=1))
    assert roc.fpr == approx(flagged[:, ~Y].mean(axis=1))


def test_calibration_is_scikit_learns():
    curve = curves_of(se.BinaryMetrics(), Y, P).calibration()
    observed, predicted = calibration.calibration_curve(Y, P, n_bins=10, strategy="uniform")
    assert (curve.observed, curve.predicted) == (approx(observed), approx(predicted))
    assert curve.weight.sum() == 500


def test_scores_by_class_are_numpys_histograms():
    edges, negative, positive = curves_of(se.BinaryMetrics(), Y, P, W).scores(bins=20)
    assert edges == approx(np.linspace(0, 1, 21))
    assert negative == approx(np.histogram(P[~Y], edges, weights=W[~Y])[0])
    assert positive == approx(np.histogram(P[Y], edges, weights=W[Y])[0])


def test_an_outlier_falls_in_the_end_bin_of_the_errors():
    errors = np.r_[np.linspace(-1, 1, 5000), 1e9]
    edges, weight = curves_of(se.RegressionMetrics(), np.zeros(5001), errors).errors(bins=10)
    assert edges[[0, -1]] == approx([-1, 1], abs=0.01)
    assert weight.tolist() == np.histogram(errors.clip(edges[0], edges[-1]), edges)[0].tolist()


@pytest.mark.parametrize("share", [0.005, 0.03])
def test_outliers_do_not_squash_the_errors_into_one_bin(share):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=10_000) + 1e4 * (rng.random(10_000) < share)
    _, weight = curves_of(se.RegressionMetrics(), np.zeros(10_000), errors).errors()
    assert weight.sum() == 10_000 and weight.max() < 1_000


@pytest.mark.parametrize("error", [0, 3, -1e18, 1e300])
def test_equal_errors_still_have_bins(error):
    edges, weight = curves_of(se.RegressionMetrics(), [0, 0], [error, error]).errors()
    assert (np.diff(edges) > 0).all() and weight.sum() == 2


def test_one_class_is_set_against_the_rest():
    y, p = np.arange(90) % 3, np.random.default_rng(2).dirichlet([1, 1, 1], 90)
    curves = curves_of(se.MulticlassMetrics(), y, p)
    assert metrics.auc(*curves.roc(2)[:2]) == approx(metrics.roc_auc_score(y == 2, p[:, 2]))
    with pytest.raises(se.InputError, match="one class"):
        curves.roc()


def test_without_rows_or_a_class():
    empty = se.BinaryMetrics().result().curves
    assert np.isnan(empty.precision_recall().recall).all() and not len(empty.calibration().weight)
    assert not empty.scores().positive.any()
    roc = curves_of(se.BinaryMetrics(), [1, 1], [0.2, 0.7]).roc()
    assert np.isnan(roc.fpr).all() and roc.tpr.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("bins", [0, -1, 2.5])
def test_a_bad_number_of_bins_is_refused(bins):
    with pytest.raises(se.InputError, match="bins"):
        curves_of(se.BinaryMetrics(), Y, P).scores(bins=bins)


def test_a_curve_says_what_it_lacks():
    with pytest.raises(se.InputError, match="needs scores"):
        se.RegressionMetrics().result().curves.roc()
    with pytest.raises(se.InputError, match="for the class 1"):
        curves_of(se.BinaryMetrics(), Y, P).roc(0)
