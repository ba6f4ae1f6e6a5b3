import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from sklearn.metrics import f1_score

import streamevals as se
from benchmarks import coverage
from streamevals.metrics.intervals import Z, as_normal, reach


def report_of(y, predicted, weight=None, kind=se.BinaryMetrics, **options):
    accumulator = kind(**options)
    accumulator.update(y, predicted, weight)
    return accumulator.result()


def scored(rows, digits=15):
    rng = np.random.default_rng(1)
    y = rng.random(rows) < 0.4
    return y, special.expit(rng.normal(size=rows) + 1.5 * y - 1).round(digits)


@pytest.mark.parametrize("cells", [(50, 7, 11, 32), (9, 0, 0, 3), (0, 4, 2, 0), (1, 1, 1, 1)])
def test_rates_have_wilsons_interval(cells):
    tn, fp, fn, tp = cells
    report = report_of(np.repeat([0, 0, 1, 1], cells), np.repeat([0.1, 0.9, 0.1, 0.9], cells))
    rates = {
        "accuracy": (tp + tn, fp + fn),
        "precision": (tp, fp),
        "recall": (tp, fn),
        "fpr": (fp, tn),
        "npv": (tn, fn),
        "prevalence": (tp + fn, tn + fp),
    }
    for name, (hits, misses) in rates.items():
        wilson = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
        assert report.intervals[name] == approx(tuple(wilson), abs=1e-12), name


def test_multiclass_accuracy_has_wilsons_interval():
    report = report_of([*"abcabcab"], [*"abcabcba"], kind=se.MulticlassMetrics, score_type="label")
    wilson = stats.binomtest(6, 8).proportion_ci(method="wilson")
    assert report.intervals["accuracy"] == approx(tuple(wilson))


@pytest.mark.parametrize("digits", [1, 15])
def test_auc_has_delongs_interval_on_the_logit_scale(digits):
    y, p = scored(300, digits)
    wins = (p[y][:, None] > p[~y]) + 0.5 * (p[y][:, None] == p[~y])
    error = math.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    auc = wins.mean()
    ends = special.expit(special.logit(auc) + np.array([-Z, Z]) * error / (auc * (1 - auc)))
    assert report_of(y, p).interval("roc_auc") == approx((*ends, error))


def test_average_precisions_error_keeps_its_share_however_rare_the_positives():
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.2
    p, shares = rng.random(5000).round(2), []
    for weight in (1e4, 1e8):
        metrics = se.BinaryMetrics()
        metrics.update(y, p, np.where(y, 1, weight))
        report = metrics.result()
        shares.append(report.interval("average_precision")[2] / report["average_precision"])
    assert shares[1] == pytest.approx(shares[0], rel=0.01)


def test_a_few_separated_rows_prove_little():
    low, high = report_of([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.3, 0.7, 0.8, 0.9]).intervals["roc_auc"]
    assert low < 0.5 and high == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_means_and_rates_near_the_normal_interval_on_many_rows(weighted):
    y, p = scored(4000)
    w = np.where(y, 10.0, 1.0) * np.random.default_rng(2).exponential(size=4000) ** weighted
    w = w if weighted else np.ones(4000)
    report = {**report_of(y, p, w).intervals, **report_of(y, p, w, se.RegressionMetrics).intervals}
    rows = {
        "log_loss": -np.log(np.where(y, p, 1 - p)),
        "brier": (p - y) ** 2,
        "mse": (p - y) ** 2,
        "mae": abs(p - y),
        "accuracy": (p >= 0.5) == y,
    }
    for name, x in rows.items():
        mean = np.average(x, weights=w)
        margin = Z * np.sqrt(np.sum((w * (x - mean)) ** 2)) / w.sum()
        low, high = report[name]
        assert (high - low) / 2 == approx(margin, rel=0.01), name
        assert (high + low) / 2 == approx(mean, abs=0.04 * margin), name
    assert np.square(report["rmse"]) == approx(report["mse"])


def test_f1_has_the_jackknifes_standard_error():
    rng = np.random.default_rng(3)
    for classes, name, average in ((2, "f1", "binary"), (3, "f1_macro", "macro")):
        y = rng.integers(classes, size=600)
        guess = np.where(rng.random(600) < 0.6, y, rng.integers(classes, size=600))
        _, firsts, sizes = np.unique(y * classes + guess, return_index=True, return_counts=True)
        without = [f1_score(np.delete(y, i), np.delete(guess, i), average=average) for i in firsts]
        error = math.sqrt(599 * np.repeat(without, sizes).var())
        kind = se.BinaryMetrics if classes == 2 else se.MulticlassMetrics
        report = report_of(y, guess, kind=kind, score_type="label")
        assert report.interval(name).standard_error == approx(error, rel=0.02)


@pytest.mark.parametrize("scale", [1e-9, 0.5, 1, 3e12])
def test_the_scale_of_weights_changes_no_interval(scale):
    y, p = scored(80)
    for w in (None, np.arange(1.0, 81)):
        scaled = report_of(y, p, scale * (np.ones(80) if w is None else w)).intervals
        for name, ends in report_of(y, p, w).intervals.items():
            assert scaled[name] == approx(ends), name


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weights_whose_squares_leave_float64_give_no_wrong_interval(scale):
    y, p = scored(80)
    for predicted, kind in ((p, se.BinaryMetrics), (np.c_[1 - p, p], se.MulticlassMetrics)):
        plain = report_of(y, predicted, kind=kind).intervals
        for name, ends in report_of(y, predicted, np.full(80, scale), kind).intervals.items():
            assert ends == approx(plain[name]), name


def test_unseen_false_positives_would_be_as_heavy_as_the_negatives():
    y = np.repeat([0, 1], 100)
    light, heavy = (report_of(y, y * 0.9, np.where(y, 1, w)) for w in (1, 20))
    assert heavy.intervals["precision"][0] < 0.6 < 0.96 < light.intervals["precision"][0]


@pytest.mark.parametrize("freedom", [29, 100, 5000])
def test_students_distribution_is_matched(freedom):
    assert reach(freedom) == approx(stats.t.ppf(0.975, freedom), rel=1e-3)
    for t in (0.3, 2, 5):
        assert as_normal(t, freedom) == approx(stats.norm.isf(stats.t.sf(t, freedom)), rel=1e-3)


@pytest.mark.parametrize("weights", ["none", "cost", "skewed"])
@pytest.mark.parametrize(
    ("model", "names"),
    [(coverage.binary(1.19), coverage.BINARY), (coverage.regression("normal"), ["mae", "rmse"])],
)
def test_coverage(model, names, weights):
    held = coverage.coverage(model, coverage.WEIGHTS[weights], names, 1000, population=400_000)
    assert held == approx(dict.fromkeys(names, 0.95), abs=0.02)


@pytest.mark.parametrize(
    ("model", "weights", "names"),
    [
        (coverage.regression("standard_t", 3), "none", ["rmse", "r2", "bias"]),
        (coverage.calibrated_regression(0.12), "skewed", ["r2", "bias"]),
        (coverage.binary(3.64), "very skewed", ["roc_auc", "average_precision", "mcc"]),
    ],
)
def test_coverage_where_a_few_rows_decide(model, weights, names):
    held = coverage.coverage(model, coverage.WEIGHTS[weights], names, 600, population=1_000_000)
    assert held == approx(dict.fromkeys(names, 0.95), abs=0.035)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (coverage.binary(1.19), "mcc"),
        (coverage.binary(1.19), "average_precision"),
        (coverage.multiclass(3), "mcc"),
        (coverage.regression("normal"), "bias"),
    ],
)
def test_the_delta_method_gives_the_jackknifes_standard_error(model, name):
    y, predicted, _ = model.draw(np.random.default_rng(0), 300)
    without = [
        report_of(np.delete(y, row), np.delete(predicted, row, 0), kind=model.accumulator)[name]
        for row in range(300)
    ]
    found = report_of(y, predicted, kind=model.accumulator).interval(name).standard_error
    assert found == approx(math.sqrt(299 * np.var(without)), rel=0.03)


def test_a_state_without_the_histograms_has_no_interval_for_r2():
    report = report_of([1, 2, 4.0], [1, 3, 3.0], kind=se.RegressionMetrics, metrics=["r2", "mae"])
    assert list(report.intervals) == ["mae"]
