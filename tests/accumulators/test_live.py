"""Reading after every row."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics as sk

import streamevals as se
from streamevals.accumulators.live import Live
from streamevals.accumulators.plain import Plain
from tests.catalogue import (
    KINDS,
    OF_FORECASTS,
    VECTOR_KINDS,
    Kind,
    amounts,
    assert_close,
    feed,
    mappings,
    outcome,
    probabilities,
)


@pytest.mark.parametrize("name", ["binary logits", "multiclass classes", "multiclass", "r2"])
def test_each_read_is_of_the_rows_so_far_and_stays_so(name):
    kind = KINDS[name]
    rows, accumulator = kind.sample(0, 40), kind.make()
    columns = {name: column.tolist() for name, column in rows.items()}
    read, unread = [], []
    for row in range(40):
        read.append(dict(feed(accumulator, columns, row).report()))
        unread.append(accumulator.report())
        if row == 25:
            accumulator.to_bytes()
    for row in range(40):
        expected = dict(kind.fed(rows, slice(row + 1)).report())
        assert read[row] == pytest.approx(expected, nan_ok=True)
        assert dict(unread[row]) == pytest.approx(expected, nan_ok=True)


OF_GRADES = ["kappa_quadratic", "kappa_linear", "jaccard_macro", "fbeta_macro@2", "f1_micro"]
PLAIN = {
    name: kind for name, kind in (KINDS | VECTOR_KINDS).items() if isinstance(kind.make(), Plain)
}
PLAIN["forecasts"] = Kind(lambda: se.RegressionMetrics(metrics=OF_FORECASTS), amounts)
PLAIN["repeats"] = Kind(lambda: se.RegressionMetrics(n_features=2, weight_type="count"), amounts)
PLAIN["class rankings"] = Kind(
    lambda: se.MulticlassMetrics(metrics=["roc_auc_weighted", "average_precision_macro"]), mappings
)
PLAIN["ordinal"] = Kind(
    lambda: se.MulticlassMetrics(score_type="label", metrics=OF_GRADES),
    lambda rng, n: {"y_true": rng.integers(5, size=n), "y_pred": rng.integers(5, size=n)},
)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", PLAIN)
def test_every_metric_that_is_read_after_each_row_is_that_of_a_batch(name, weighted):
    kind = PLAIN[name]
    rows, accumulator = kind.sample(1, 30, weighted), kind.make()
    columns = {name: column.tolist() for name, column in rows.items()}
    is_single = np.ndim(columns["y_pred"][0]) == 0
    if weighted:  # so that weights first come in the middle of the reading
        rows["weight"][:12], columns["weight"][:12] = 1, [None if is_single else 1] * 12
    for row in range(30):
        found = dict(feed(accumulator, columns, row if is_single else slice(row, row + 1)).report())
        if row % 5 == 4 and not (row > 15 and accumulator.config.options.get("max_bins") == 16):
            expected = kind.fed(rows, slice(row + 1)).report()
            assert found == pytest.approx(dict(expected), nan_ok=True)
            intervals = accumulator.report().intervals
            assert intervals == {k: pytest.approx(ends) for k, ends in expected.intervals.items()}


def test_weighted_auc_of_tied_scores_is_exact_after_every_row():
    rng = np.random.default_rng(0)
    (y, p), weight = probabilities(rng, 400).values(), rng.choice([0, 1e-3, 1, 40], 400)
    auc, p = se.ROCAUC(), p.round(1)
    for row, values in enumerate(zip(y.tolist(), p.tolist(), weight.tolist(), strict=True), 1):
        auc.update(*values)
        found = auc.result()
        if row % 50 == 0:
            expected = sk.roc_auc_score(y[:row], p[:row], sample_weight=weight[:row])
            assert found == pytest.approx(expected, abs=1e-12)


def test_auc_of_tied_scores_is_exact_after_every_row():
    y, p = probabilities(np.random.default_rng(0), 700).values()
    auc, p = se.ROCAUC(), p.round(2)
    for row, (label, score) in enumerate(zip(y.tolist(), p.tolist(), strict=True), 1):
        auc.update(label, score)
        found = auc.result()
        if row % 50 == 0:
            assert found == pytest.approx(sk.roc_auc_score(y[:row], p[:row]), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_bounds_hold_while_new_rows_are_ranked_against_bins(seed):
    rng = np.random.default_rng(seed)
    (y, p), weight = probabilities(rng, 40_020).values(), np.append(rng.random(40_000), [1] * 20)
    metrics = se.BinaryMetrics()
    metrics.update(y[:-20], p[:-20], weight[:-20])
    for label, score in zip(y[-20:].tolist(), p[-20:].tolist(), strict=True):
        metrics.update(label, score)
        metrics.result()["roc_auc"]
    low, high = metrics.result().bounds["roc_auc"]
    assert low <= sk.roc_auc_score(y, p, sample_weight=weight) <= high


def test_a_row_that_passes_only_in_float32_is_refused_at_once():
    metrics = se.MulticlassMetrics()
    metrics.update([0, 1, 2], np.eye(3))
    before = outcome(metrics)
    with pytest.raises(se.InputError, match="sum"):
        metrics.update(1, list(np.float32([0.55, 0.5, 0])))
    assert_close(outcome(metrics), before)


def test_reports_keep_their_rows_while_other_threads_update_read_and_flush():
    metrics, seen = se.RegressionMetrics(metrics=["mae", "max_error"]), []

    def update_and_read():
        for row in range(3000):
            metrics.update(0.0, 2.0)
            report = metrics.result()
            seen.append((report, report["mae"] if row % 3 else None))
            if row % 500 == 0:
                metrics.to_bytes()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            for done in [pool.submit(update_and_read) for _ in range(3)]:
                done.result()
    finally:
        sys.setswitchinterval(interval)
    assert metrics.result().n == 9000
    for report, mae in seen[::20]:
        assert mae in (None, 2.0)
        assert report.statistics["absolute_errors"].weight == report.n


def test_an_undefined_metric_is_followed_until_it_has_a_value():
    r2, found = se.R2(), []
    for truth in [1.0] * 6 + [3.0]:
        r2.update(truth, 2.0)
        found.append(r2.result())
    assert np.isnan(found[:6]).all()
    assert found[6] == pytest.approx(sk.r2_score([1] * 6 + [3], [2] * 7))
    r2.update(1e200, -1e200)
    assert np.isnan(r2.result())


def test_replaced_statistics_are_freed_without_the_garbage_collector():
    metrics = se.BinaryMetrics()
    gc.disable()
    try:
        for score in (0.1, 0.2, 0.3, 0.4):
            metrics.update(int(score > 0.15), score)
            metrics.result()["log_loss"]
        old = weakref.ref(metrics.result())
        metrics.update([0, 1], [0.5, 0.6])
        assert old() is None
    finally:
        gc.enable()


def test_a_heavy_row_after_light_ones_gives_the_weighted_mean():
    rows = [(0.0, error, 1e-20) for error in (3e8, 7e8, 1e9)] + [(0.0, 1.0, 1.0)]
    metrics = se.RegressionMetrics()
    for row in rows:
        metrics.update(*row)
        found = metrics.result()["mse"]
    y, p, weight = zip(*rows, strict=True)
    assert found == pytest.approx(sk.mean_squared_error(y, p, sample_weight=weight), rel=1e-12)


@pytest.mark.parametrize(
    ("name", "afresh"),
    [
        ("binary logits", {"average_precision", "ks", "ece"}),
        ("multiclass mappings", {"ece"}),
        ("forecasts", {"d2_pinball@0.9"}),
    ],
)
def test_most_metrics_follow_the_rows_without_being_worked_out_afresh(name, afresh, monkeypatch):
    kind = PLAIN[name]
    accumulator, worked_out = kind.make(), set()
    columns = {name: column.tolist() for name, column in kind.sample(0, 60, True).items()}
    for row in range(60):
        if row == 55:
            monkeypatch.setattr(Live, "evaluate", lambda _, metric, __: worked_out.add(metric.name))
        dict(feed(accumulator, columns, row).result())
    assert worked_out == afresh
