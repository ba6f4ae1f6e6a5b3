import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats
from sklearn import metrics as sk

import streamevals as se
from streamevals.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
cases = given(st.integers(0, 2**32), st.integers(40, 400), st.booleans())
few = settings(max_examples=12)


def report_of(accumulator, y, prediction, weight=None):
    accumulator.update(y, prediction, weight)
    return accumulator.result()


def weights(rng, n, weighted):
    return rng.exponential(size=n) if weighted else None


def ece(probability, came_true, w):
    w = np.ones(len(probability)) if w is None else w
    bins = np.minimum((probability * 10).astype(int), 9)
    return sum(abs((w * (probability - came_true))[bins == b].sum()) for b in range(10)) / w.sum()


def shared(y, hard, p, w, labels):
    shares = np.bincount(y, w, len(labels)) / (len(y) if w is None else w.sum())
    loss = sk.log_loss(y, p, sample_weight=w, labels=labels)
    return {
        "accuracy": sk.accuracy_score(y, hard, sample_weight=w),
        "baseline_accuracy": shares.max(),
        "balanced_accuracy": sk.balanced_accuracy_score(y, hard, sample_weight=w),
        "mcc": sk.matthews_corrcoef(y, hard, sample_weight=w),
        "kappa": sk.cohen_kappa_score(y, hard, sample_weight=w),
        "log_loss": loss,
        "baseline_log_loss": stats.entropy(shares),
        "log_loss_skill": 1 - loss / stats.entropy(shares),
        "brier": sk.brier_score_loss(y, p, sample_weight=w, labels=labels),
    }


@few
@cases
def test_binary(seed, n, weighted):
    rng = np.random.default_rng(seed)
    y, w = rng.permutation(np.arange(n) % 3 == 0) * 1, weights(rng, n, weighted)
    z = np.round(rng.normal(size=n) + y - 0.5, seed % 4 + 1)
    p = special.expit(z)
    hard = (p >= 0.5) * 1
    tn, fp, fn, tp = sk.confusion_matrix(y, hard, sample_weight=w).ravel()
    fpr, tpr, _ = sk.roc_curve(y, p, sample_weight=w)
    expected = shared(y, hard, p, w, [0, 1]) | {
        **dict(tn=tn, fp=fp, fn=fn, tp=tp, tpr=tp / (tp + fn), fnr=fn / (tp + fn)),
        **dict(tnr=tn / (tn + fp), fpr=fp / (tn + fp), npv=tn / (tn + fn)),
        "precision": sk.precision_score(y, hard, sample_weight=w),
        "recall": sk.recall_score(y, hard, sample_weight=w),
        "f1": sk.f1_score(y, hard, sample_weight=w),
        "prevalence": np.average(y, weights=w),
        "roc_auc": sk.roc_auc_score(y, p, sample_weight=w),
        "average_precision": sk.average_precision_score(y, p, sample_weight=w),
        "ks": np.abs(tpr - fpr).max(),
        "ece": ece(p, y, w),
    }
    assert dict(report_of(se.BinaryMetrics(), y, p, w)) == approx(expected)
    assert dict(report_of(se.BinaryMetrics(score_type="logit"), y, z, w)) == approx(expected)
    assert report_of(se.LogLoss(), y, p, w) == approx(expected["log_loss"])
    assert report_of(se.LogLoss(score_type="logit"), y, z, w) == approx(expected["log_loss"])
    assert report_of(se.ROCAUC(), y, 1e6 * z, w) == approx(expected["roc_auc"])


@few
@cases
def test_multiclass(seed, n, weighted):
    rng, k = np.random.default_rng(seed), 2 + seed % 5
    y, w = rng.permutation(np.arange(n) % k), weights(rng, n, weighted)
    z = rng.normal(size=(n, k)) + np.eye(k)[y]
    p = special.softmax(z, axis=1)
    hard = p.argmax(axis=1)
    expected = shared(y, hard, p, w, range(k)) | {"ece": ece(p.max(axis=1), hard == y, w)}
    for average in ("macro", "weighted"):
        scores = sk.precision_recall_fscore_support(
            y, hard, average=average, sample_weight=w, zero_division=0
        )
        names = [f"{name}_{average}" for name in ("precision", "recall", "f1")]
        expected |= dict(zip(names, scores, strict=False))
        auc = sk.roc_auc_score(np.eye(k)[y], p, average=average, sample_weight=w)
        expected[f"roc_auc_{average}"] = auc
    report = report_of(se.MulticlassMetrics(), y, p, w)
    assert dict(report) == approx(expected)
    assert dict(report_of(se.MulticlassMetrics(score_type="logit"), y, z, w)) == approx(expected)
    assert report_of(se.ROCAUC(), y, p, w) == approx(expected["roc_auc_macro"])
    assert report_of(se.LogLoss(), y, p, w) == approx(expected["log_loss"])
    table = sk.confusion_matrix(y, hard, sample_weight=w)
    assert report.confusion.counts == approx(table)
    assert report_of(se.ConfusionMatrix(), y, hard, w).counts == approx(table)
    recalls = [row["recall"] for row in report.per_class.values()]
    assert recalls == approx(sk.recall_score(y, hard, average=None, sample_weight=w))


@few
@cases
def test_regression(seed, n, weighted):
    rng = np.random.default_rng(seed)
    y = rng.normal(1e6, 3, n)
    p = y + rng.standard_t(4, n) + 0.3
    w = rng.integers(1, 5, n) if weighted else None
    errors = np.repeat(p - y, w if weighted else 1)
    r2 = sk.r2_score(y, p, sample_weight=w)
    expected = {
        "r2": r2,
        "adjusted_r2": 1 - (1 - r2) * (n - 1) / (n - 4),
        "explained_variance": sk.explained_variance_score(y, p, sample_weight=w),
        "mse": sk.mean_squared_error(y, p, sample_weight=w),
        "rmse": sk.root_mean_squared_error(y, p, sample_weight=w),
        "mae": sk.mean_absolute_error(y, p, sample_weight=w),
        "bias": errors.mean(),
        "max_error": sk.max_error(y, p),
        "median_absolute_error": np.median(abs(errors)),
        "p90_absolute_error": np.quantile(abs(errors), 0.9, method="averaged_inverted_cdf"),
        "p99_absolute_error": np.quantile(abs(errors), 0.99, method="averaged_inverted_cdf"),
        "mad": stats.median_abs_deviation(errors),
    }
    assert dict(report_of(se.RegressionMetrics(n_features=3), y, p, w)) == approx(expected, 1e-9)
    assert report_of(se.R2(), y, p, w) == approx(r2, rel=1e-12)
    coarse = report_of(se.RegressionMetrics(max_bins=16), y, p, w)
    assert len(coarse.bounds) == 4
    for name, (low, high) in coarse.bounds.items():
        assert low <= expected[name] <= high and low <= coarse[name] <= high


def test_metrics_with_a_parameter_can_be_named_or_asked_of_any_report():
    rng = np.random.default_rng(0)
    y, p, w = rng.integers(0, 2, 300), rng.random(300), rng.integers(1, 4, 300)
    sizes = abs(p - y).repeat(w)
    for make, name, expected in [
        (se.BinaryMetrics, "fbeta@2", sk.fbeta_score(y, p >= 0.5, beta=2, sample_weight=w)),
        (se.BinaryMetrics, "fbeta@0.5", sk.fbeta_score(y, p >= 0.5, beta=0.5, sample_weight=w)),
        (
            se.RegressionMetrics,
            "absolute_error_quantile@0.95",
            np.quantile(sizes, 0.95, method="averaged_inverted_cdf"),
        ),
    ]:
        named, usual = make(metrics=[name]), report_of(make(), y, p, w)
        named.update(y, p, w)
        assert dict(se.from_bytes(named.to_bytes()).result()) == {name: approx(expected)}
        assert usual[name] == approx(expected) and name not in usual
        assert se.check(usual, f"{name} >= {expected - 1e-6}")


@pytest.mark.parametrize("name", ["fbeta", "fbeta@", "fbeta@0", "fbeta@nan", "fbeta@two", "f1@2"])
def test_a_bad_parameter_is_refused(name):
    with pytest.raises(se.InputError, match="@"):
        se.BinaryMetrics(metrics=[name])
    assert se.BinaryMetrics().result().get(name) is None


def test_averages_run_over_the_classes_that_were_seen():
    y, hard = [0, 0, 1, 1, 2], [0, 3, 1, 0, 1]
    report = report_of(se.MulticlassMetrics(score_type="label", classes=range(6)), y, hard)
    assert report["f1_macro"] == approx(sk.f1_score(y, hard, average="macro"))
    assert report["balanced_accuracy"] == approx(sk.balanced_accuracy_score(y, hard))
    assert report.confusion.labels == [0, 1, 2, 3]


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e200])
def test_rescaling_the_weights_changes_no_score(scale):
    rng = np.random.default_rng(0)
    y, p, w = rng.integers(0, 2, 300), rng.random(300), rng.exponential(size=300)
    for make, prediction in [
        (se.BinaryMetrics, p),
        (se.MulticlassMetrics, np.c_[1 - p, p]),
        (lambda: se.RegressionMetrics(n_features=1), p),
    ]:
        plain, scaled = (report_of(make(), y, prediction, w * by) for by in (1, scale))
        for name in set(plain) - {"tp", "fp", "fn", "tn"}:
            assert scaled[name] == approx(plain[name]), name
        assert str(scaled)


@pytest.mark.parametrize(
    "make, y, p, undefined",
    [
        (se.BinaryMetrics, [0, 0], [0.1, 0.2], "precision recall f1 roc_auc ks mcc kappa"),
        (se.BinaryMetrics, [0, 1], [0.7, 0.6], "npv mcc"),
        (se.MulticlassMetrics, [2], [[0.1, 0.2, 0.7]], "roc_auc_macro log_loss_skill"),
        (se.RegressionMetrics, [0.1] * 7, range(7), "r2 explained_variance adjusted_r2"),
        (se.RegressionMetrics, [1e200, -1e200], [0, 0], "r2 mse rmse"),
    ],
)
def test_an_undefined_metric_is_nan_with_a_reason(make, y, p, undefined):
    report = report_of(make(), y, p, np.linspace(0.1, 0.7, len(y)))
    for name in undefined.split():
        assert np.isnan(report[name]) and report.reasons[name]
        assert report.to_dict()["metrics"][name] is None
    assert set(report.reasons) == {name for name in report if np.isnan(report[name])}


OF_BUNDLES = {"binary", "multiclass", "regression"}


@pytest.mark.parametrize(
    "name", [name for name, m in METRICS.items() if m.is_default and m.tasks[0] in OF_BUNDLES]
)
def test_a_metric_alone_equals_it_in_the_full_report(name):
    make, y, p = {
        "binary": (se.BinaryMetrics, [0, 1, 1, 0], [0.2, 0.7, 0.4, 0.6]),
        "multiclass": (se.MulticlassMetrics, [0, 1], [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]),
        "regression": (se.RegressionMetrics, [1, 2, 4], [1.5, 2, 3]),
    }[METRICS[name].tasks[0]]
    alone = report_of(make(metrics=[name]), y, p)
    assert dict(alone) == approx({name: report_of(make(), y, p)[name]}, nan_ok=True)
    assert name in str(alone)
