"""The metrics that are given when they are named, each against an oracle."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from sklearn import metrics as sk

import streamevals as se
from streamevals.metrics import METRICS
from streamevals.metrics.lookup import OTHER_NAMES

N = 240
AVERAGES = ("macro", "weighted", "micro")


def counted(y, hard, w, averages):
    scores = {
        "precision_{}": sk.precision_score,
        "recall_{}": sk.recall_score,
        "f1_{}": sk.f1_score,
        "jaccard_{}": sk.jaccard_score,
        "fbeta_{}@2": lambda *rows, **how: sk.fbeta_score(*rows, beta=2, **how),
    }
    return {
        name.format(average): score(y, hard, average=average, sample_weight=w, zero_division=0)
        for name, score in scores.items()
        for average in averages
    }


def ranked(flags, p, w):
    scores = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
    return {
        f"{name}_{average}": score(flags, p, average=average, sample_weight=w)
        for name, score in scores.items()
        for average in AVERAGES
    }


def binary(rng, w):
    y = rng.permutation(np.arange(N) % 3 == 0) * 1
    z = np.round(rng.normal(size=N) + y - 0.7, 1)
    p, hard, how = special.expit(z), (z >= 0) * 1, {"sample_weight": w}
    fpr, tpr, _ = sk.roc_curve(y, p, drop_intermediate=False, **how)
    plus, minus = sk.class_likelihood_ratios(y, hard, **how)
    expected = {
        "fbeta@2": sk.fbeta_score(y, hard, beta=2, **how),
        "jaccard": sk.jaccard_score(y, hard, **how),
        "selection_rate": np.average(hard, weights=w),
        "positive_likelihood_ratio": plus,
        "negative_likelihood_ratio": minus,
        "zero_one_loss": sk.zero_one_loss(y, hard, **how),
        "gini": 2 * sk.roc_auc_score(y, p, **how) - 1,
        "partial_auc@0.1": sk.roc_auc_score(y, p, max_fpr=0.1, **how),
        "recall_at_fpr@0.2": tpr[fpr <= 0.2].max(),
        "perplexity": np.exp(sk.log_loss(y, p, **how)),
        "normalized_entropy": 1 - sk.d2_log_loss_score(y, p, **how),
        "d2_brier": sk.d2_brier_score(y, p, **how),
        "calibration_ratio": np.average(p, weights=w) / np.average(y, weights=w),
        "hinge_loss": sk.hinge_loss(y, z, **how),
    }
    return lambda **o: se.BinaryMetrics(score_type="logit", **o), y, z, expected


def multiclass(rng, w):
    y = rng.permutation(np.arange(N) % 7)
    z = rng.normal(size=(N, 7)) + np.eye(7)[y]
    p, how = special.softmax(z, axis=1), {"sample_weight": w}
    expected = counted(y, z.argmax(axis=1), w, AVERAGES) | ranked(np.eye(7)[y], p, w)
    expected |= {
        "top_k_accuracy@3": sk.top_k_accuracy_score(y, p, k=3, **how),
        "perplexity": np.exp(sk.log_loss(y, p, **how)),
        "d2_brier": sk.d2_brier_score(y, p, **how),
        "hinge_loss": sk.hinge_loss(y, z, **how),
        "zero_one_loss": sk.zero_one_loss(y, z.argmax(axis=1), **how),
        "kappa_linear": sk.cohen_kappa_score(y, z.argmax(axis=1), weights="linear", **how),
        "kappa_quadratic": sk.cohen_kappa_score(y, z.argmax(axis=1), weights="quadratic", **how),
    }
    return lambda **o: se.MulticlassMetrics(score_type="logit", **o), y, z, expected


def multilabel(rng, w):
    p = rng.random((N, 5)).round(1)
    y, hard, how = (rng.random(p.shape) < p * 0.8) * 1, p >= 0.5, {"sample_weight": w}
    expected = counted(y, hard, w, (*AVERAGES, "samples")) | ranked(y, p, w)
    expected |= {
        "hamming_loss": sk.hamming_loss(y, hard, **how),
        "subset_accuracy": sk.accuracy_score(y, hard, **how),
        "coverage_error": sk.coverage_error(y, p, **how),
        "label_ranking_average_precision": sk.label_ranking_average_precision_score(y, p, **how),
        "label_ranking_loss": sk.label_ranking_loss(y, p, **how),
    }
    return se.MultilabelMetrics, y, p, expected


def of_amounts(y, p, w):
    how = {"sample_weight": w}
    together = np.cov(y, p, aweights=w)
    expected = {
        "mape": sk.mean_absolute_percentage_error(y, p, **how),
        "smape": np.average(2 * abs(p - y) / (y + p), weights=w),
        "wape": np.average(abs(p - y), weights=w) / np.average(y, weights=w),
        "msle": sk.mean_squared_log_error(y, p, **how),
        "rmsle": sk.root_mean_squared_log_error(y, p, **how),
        "pearson": together[0, 1] / np.sqrt(together[0, 0] * together[1, 1]),
        "pinball@0.9": sk.mean_pinball_loss(y, p, alpha=0.9, **how),
        "d2_pinball@0.9": sk.d2_pinball_score(y, p, alpha=0.9, **how),
        "d2_absolute_error": sk.d2_absolute_error_score(y, p, **how),
        "poisson_deviance": sk.mean_poisson_deviance(y, p, **how),
        "gamma_deviance": sk.mean_gamma_deviance(y, p, **how),
        "rmse": sk.root_mean_squared_error(y, p, **how),
        "mae": sk.mean_absolute_error(y, p, **how),
        "r2": sk.r2_score(y, p, **how),
    }
    for power in (-1, 0, 1, 1.5, 2, 3):
        expected[f"tweedie_deviance@{power}"] = sk.mean_tweedie_deviance(y, p, power=power, **how)
        expected[f"d2_tweedie@{power}"] = sk.d2_tweedie_score(y, p, power=power, **how)
    return expected


def regression(rng, w):
    y = rng.gamma(3, 10, N)
    p = y * rng.lognormal(0, 0.3, N)
    return se.RegressionMetrics, y, p, of_amounts(y, p, w)


def outputs(rng, w):
    y = rng.gamma(3, [1, 10, 100], (N, 3))
    p = y * rng.lognormal(0, 0.3, y.shape)
    each = [of_amounts(y[:, output], p[:, output], w) for output in range(3)]
    expected = {name: np.mean([one[name] for one in each]) for name in each[0]}
    return lambda **o: se.RegressionMetrics(outputs=3, **o), y, p, expected


def of_one_order(is_relevant):
    places = np.flatnonzero(is_relevant) + 1
    top, precisions = places <= 2, np.arange(1, len(places) + 1) / places
    first = places[0] if len(places) else np.inf
    return {
        "precision@2": top.sum() / 2,
        "recall@2": top.sum() / max(len(places), 1),
        "hit_rate@2": top.any(),
        "mrr": 1 / first,
        "mrr@2": (first <= 2) / first,
        "map": precisions.sum() / max(len(places), 1),
        "map@2": precisions[top].sum() / np.clip(len(places), 1, 2),
    }


def over_all_orders(relevance, scores):
    orders = [
        list(o) for o in permutations(range(len(scores))) if (np.diff(scores[list(o)]) <= 0).all()
    ]
    each = [of_one_order(relevance[order] > 0) for order in orders]
    return {name: np.mean([one[name] for one in each]) for name in each[0]}


def ranking(rng, w):
    y = rng.integers(0, 3, (N, 4)) * rng.integers(0, 2, (N, 4))
    scores, how = (y + rng.normal(size=y.shape)).round(), {"sample_weight": w}
    each = [over_all_orders(*query) for query in zip(y, scores, strict=True)]
    expected = {name: np.average([one[name] for one in each], weights=w) for name in each[0]}
    expected |= {
        "ndcg": sk.ndcg_score(y, scores, **how),
        "ndcg@2": sk.ndcg_score(y, scores, k=2, **how),
        "dcg": sk.dcg_score(y, scores, **how),
        "dcg@2": sk.dcg_score(y, scores, k=2, **how),
    }
    return se.RankingMetrics, y, scores, expected


CASES = [binary, multiclass, multilabel, regression, outputs, ranking]


def fed(accumulator, *rows, **more):
    accumulator.update(*rows, **more)
    return accumulator


@pytest.fixture(params=CASES, scope="module")
def case(request):
    return request.param(np.random.default_rng(0), None)


@pytest.mark.parametrize("oracle", CASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_values(oracle, weighted):
    rng = np.random.default_rng(weighted)
    w = rng.integers(1, 5, N) if weighted else None
    make, y, p, expected = oracle(rng, w)
    assert dict(fed(make(metrics=expected), y, p, w).result()) == approx(expected, rel=1e-9)
    for name, value in expected.items():
        assert fed(make(metrics=[name]), y, p, w).result()[name] == approx(value, rel=1e-9), name


def test_every_metric_that_must_be_named_has_an_oracle():
    def family(name):
        return name.partition("@")[:2]

    tested = {
        family(name) for oracle in CASES for name in oracle(np.random.default_rng(0), None)[3]
    }
    elsewhere = {"quantile@0.95", "absolute_error_quantile@0.95"}
    named = [name for name, m in METRICS.items() if not m.is_default and name not in elsewhere]
    assert [name for name in named if family(name) not in tested] == []


def test_a_group_has_what_its_rows_give_alone(case):
    make, y, p, expected = case
    shop = np.arange(N) % 3
    shop[0], w = 3, np.r_[0, np.linspace(0.5, 2, N - 1)]
    groups = fed(se.Grouped(make(metrics=expected), "shop"), y, p, w, by={"shop": shop}).result()
    for index, group in enumerate(groups):
        own = shop == index
        alone = fed(make(metrics=expected), y[own], p[own], w[own]).result()
        assert dict(group) == approx(dict(alone), nan_ok=True) and group.reasons == alone.reasons
        assert group.intervals.keys() == alone.intervals.keys()
        for name, interval in alone.intervals.items():
            assert group.intervals[name] == approx(interval), name
    assert len(groups[3].reasons) == len(expected)


def test_a_count_is_so_many_rows(case):
    make, y, p, expected = case
    count = np.random.default_rng(0).integers(0, 9, N)
    counted = fed(make(metrics=expected, weight_type="count"), y, p, count).result()
    repeated = fed(make(metrics=expected), y.repeat(count, 0), p.repeat(count, 0)).result()
    assert counted.rows == repeated.n and counted.intervals.keys() == repeated.intervals.keys()
    for name, interval in repeated.intervals.items():
        assert counted.intervals[name] == approx(interval), name


def test_each_is_checked_compared_and_shown(case):
    make, y, p, expected = case
    metrics, shuffled = fed(make(metrics=expected), y, p), np.roll(p, 1, axis=0)
    report = metrics.result()
    assert se.check(metrics, [f"{name} >= {value - 1e-6}" for name, value in expected.items()])
    page, frame = metrics.to_html(), report.to_frame()
    assert all(f"<code>{name}</code>" in page and name in str(report) for name in expected)
    assert frame["value"].to_dict() == approx(expected)
    assert frame["low"].dropna().to_dict() == {k: v[0] for k, v in report.intervals.items()}
    assert all(name in report.intervals for name in expected if report.metric(name).is_mean)

    paired = se.compare_paired(y, shuffled, p, make(metrics=expected))
    unpaired = se.compare(fed(make(metrics=expected), y, shuffled), metrics)
    assert paired.verdict == unpaired.verdict == "better"
    assert (
        paired.keys()
        == unpaired.keys()
        >= {k for k, m in report.metrics.items() if not m.is_default}
    )
    assert all(found.p_value is not None for found in paired.values())


@pytest.mark.parametrize("oracle", [binary, multilabel, regression])
def test_bounds_hold_the_exact_value(oracle):
    make, y, p, expected = oracle(np.random.default_rng(1), None)
    p = p + np.random.default_rng(0).random(p.shape) * 1e-3 * (p < 1)
    exact = fed(make(metrics=expected), y, p).result()
    bounds = fed(make(metrics=expected, max_bins=16), y, p).result().bounds
    assert bounds.keys() == exact.bounds.keys() and any(low < high for low, high in bounds.values())
    for name, (low, high) in bounds.items():
        assert low - 1e-12 <= exact[name] <= high + 1e-12, name


@pytest.mark.parametrize(
    "oracle, name",
    [
        (binary, "fbeta@2"),
        (binary, "positive_likelihood_ratio"),
        (binary, "perplexity"),
        (multiclass, "jaccard_macro"),
        (multiclass, "top_k_accuracy@3"),
        (outputs, "mape"),
        (ranking, "ndcg@2"),
    ],
)
def test_a_standard_error_is_the_bootstraps(oracle, name):
    rng = np.random.default_rng(2)
    make, y, p, _ = oracle(rng, None)
    rows, sample = rng.integers(N, size=400 * N), np.arange(400).repeat(N)
    samples = fed(se.Grouped(make(metrics=[name]), "i"), y[rows], p[rows], by={"i": sample})
    found = fed(make(metrics=[name]), y, p).result().interval(name)
    assert found.standard_error == approx(samples.result().to_frame()[name].std(), rel=0.2)


@pytest.mark.parametrize(
    "oracle, name",
    [
        (regression, "wape"),
        (multilabel, "f1_macro"),
        (multiclass, "jaccard_macro"),
        (regression, "rmse"),
        (multiclass, "perplexity"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_paired_interval_is_the_bootstraps(oracle, name, repeats):
    rng = np.random.default_rng(3)
    make, y, a, _ = oracle(rng, None)
    b = (a + np.roll(a, 1, axis=0)) / 2
    rows, sample = rng.integers(N, size=300 * N), {"i": np.arange(300).repeat(N)}
    first, second = (
        fed(se.Grouped(make(metrics=[name]), "i"), y[rows], p[rows], by=sample).result().to_frame()
        for p in (a, b)
    )
    counted = make(metrics=[name], weight_type="count")
    low, high = se.compare_paired(y, a, b, counted, weight=repeats)[name].interval
    assert (high - low) / 4 == approx((second[name] - first[name]).std() / repeats**0.5, rel=0.3)


@pytest.mark.parametrize(
    "name, y, p, words",
    [
        ("mape", [0, 2], [1, 2], "target is 0"),
        ("mape", [0, 2], [0, 2], "target is 0"),
        ("wape", [0, 0], [1, 2], "every target"),
        ("rmsle", [1, 2], [-1, 2], "-1 or less"),
        ("pearson", [0.1, 7.3, 1e3], [0.3] * 3, "prediction is constant"),
        ("poisson_deviance", [1, 2], [0, 2], "too low"),
        ("gamma_deviance", [0, 2], [1, 2], "too low"),
        ("d2_tweedie@1.5", [2, 2], [1, 2], "constant"),
        ("d2_pinball@0.9", [2, 2], [1, 2], "constant"),
    ],
)
def test_outside_its_domain_a_metric_is_undefined_in_that_group_alone(name, y, p, words):
    shops = se.Grouped(se.RegressionMetrics(metrics=[name, "mae"]), "shop")
    shops.update(y, p, by={"shop": "a"})
    shops.update([1, 2, 4], [2, 2, 3], by={"shop": "b"})
    bad, good = se.from_bytes(shops.to_bytes()).result()
    assert words in bad.reasons[name] and list(bad.reasons) == [name] and not good.reasons


def test_edges_that_have_a_value():
    report = fed(se.RegressionMetrics(metrics=["smape", "poisson_deviance"]), [0, 1], [1e-30, 1])
    assert dict(report.result()) == approx({"smape": 1, "poisson_deviance": 1e-30})
    assert fed(se.RegressionMetrics(metrics=["smape"]), [0, 1], [0, 3]).result()["smape"] == 0.5
    tied = fed(se.MulticlassMetrics(metrics=["top_k_accuracy@2"]), [2], [[0.4, 0.2, 0.2, 0.2]])
    assert tied.result()["top_k_accuracy@2"] == approx(1 / 3)
    y = np.random.default_rng(0).normal(1e6, 1, 50)
    scaled = fed(se.RegressionMetrics(metrics=["pearson"]), y, np.sin(y)).result()
    assert scaled["pearson"] == approx(stats.pearsonr(y, np.sin(y))[0])


@pytest.mark.parametrize("name", OTHER_NAMES)
def test_another_name_leads_to_its_metric(name):
    found = 0
    for oracle in CASES[:4]:
        make, y, p, _ = oracle(np.random.default_rng(0), None)
        try:
            metrics = make(metrics=[name])
        except se.InputError:
            continue
        report, found = fed(metrics, y, p).result(), found + 1
        meant = report.metric(name).stands_for
        assert report[name] == fed(make(metrics=[meant]), y, p).result()[meant]
    assert found


def test_what_needs_no_new_statistic_is_read_from_any_state():
    make, y, p, expected = binary(np.random.default_rng(0), None)
    report = se.from_bytes(fed(make(), y, p).to_bytes()).result()
    assert report["specificity"] == report["tnr"] and report["auc"] == report["roc_auc"]
    for name in expected.keys() - {"hinge_loss"}:
        assert report[name] == approx(expected[name]) and name not in report
    with pytest.raises(KeyError, match="name it in metrics="):
        report["hinge_loss"]


def test_more_metrics_can_be_kept_beside_the_usual_ones():
    usual = se.RegressionMetrics(n_features=1)
    assert usual.also_keeping(["mae", "absolute_error_quantile@0.3"]).to_bytes() == usual.to_bytes()
    more = fed(usual.also_keeping(["mae", "mape"]), [10, 20], [11, 15])
    assert list(more.result()) == [*usual.result(), "mape"]
    assert more.result()["mape"] == approx(0.175) and se.drift(more, more)["score_ks"] == 0


@pytest.mark.parametrize(
    "make, name, meant",
    [
        (se.BinaryMetrics, "specifity", "specificity"),
        (se.BinaryMetrics, "roc_auc_score", "roc_auc"),
        (se.BinaryMetrics, "F1", "f1"),
        (se.MulticlassMetrics, "topk_accuracy@3", "top_k_accuracy@3"),
        (se.MulticlassMetrics, "f1", "f1_macro"),
        (se.RegressionMetrics, "mapee", "mape"),
        (se.RankingMetrics, "ncdg@5", "ndcg@5"),
    ],
)
def test_a_mistyped_metric_gets_a_suggestion_and_the_whole_list(make, name, meant):
    with pytest.raises(se.InputError, match=f"Did you mean '{meant}'") as error:
        make(metrics=[name])
    assert all(usual in str(error.value) for usual in make().result())


@pytest.mark.parametrize("name", ["top_k_accuracy@1.5", "top_k_accuracy@0", "top_k_accuracy"])
def test_a_cutoff_is_a_whole_number(name):
    with pytest.raises(se.InputError, match="whole number"):
        se.MulticlassMetrics(metrics=[name])


def test_the_mean_over_groups_is_weighted_by_their_rows():
    y, p, by = [1, 0, 0, 1, 0, 1], [0.9, 0.1, 0.2, 0.3, 0.8, 0.5], {"user": list("aaabbc")}
    users = fed(se.Grouped(se.BinaryMetrics(), "user"), y, p, by=by).result()
    assert (users.mean("auc"), users.mean("roc_auc", weighted=False)) == approx((0.6, 0.5))
    assert np.isnan(users[2:].mean("roc_auc"))
    counted = se.Grouped(se.BinaryMetrics(weight_type="count"), "user")
    assert fed(counted, y, p, [1, 1, 1, 3, 4, 1], by=by).result().mean("roc_auc") == approx(0.3)
    with pytest.raises(se.InputError, match="roc_auc"):
        users.mean("rocauc")


def test_a_few_rows_of_counts_are_enough_to_decide():
    def clicks(rate):
        counts = np.array([rate, 1 - rate, 0.01, 0.99]) * 10_000
        return fed(
            se.BinaryMetrics(weight_type="count"), [1, 0, 1, 0], [0.6, 0.6, 0.1, 0.1], counts
        )

    assert se.compare(clicks(0.3), clicks(0.6)).verdict == "better"
    assert se.check(clicks(0.6), "roc_auc > 0.7", min_rows=20_000)
    with pytest.raises(se.MergeError, match="weight_type"):
        clicks(0.3) + se.BinaryMetrics()


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_takes_words_in_the_order_that_they_are_named(weights):
    rng, grades = np.random.default_rng(0), ["low", "medium", "high", "extreme"]
    y, shop = rng.integers(4, size=600), rng.integers(2, size=600)
    predicted = (y + rng.integers(-1, 2, 600)).clip(0, 3)
    y, predicted = (np.take(grades, np.where(shop & (c == 1), 0, c)) for c in (y, predicted))
    grouped = se.Grouped(se.MulticlassMetrics(classes=grades, score_type="label"), "shop")
    grouped.update(y, predicted, by={"shop": shop})
    for number, report in enumerate(grouped.result()):
        own = y[shop == number], predicted[shop == number]
        expected = sk.cohen_kappa_score(*own, labels=grades, weights=weights)
        assert report[f"kappa_{weights}"] == pytest.approx(expected)


@pytest.mark.parametrize("classes", [None, list("bac")])
def test_frames_of_labels_and_scores_pair_up_by_name_in_every_batch(classes):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.random((200, 3)), columns=list("abc"))
    labels, tags = scores > rng.random((200, 3)), se.MultilabelMetrics(classes=classes)
    for rows in (slice(100), slice(100, None)):
        tags.update(labels[rows][list("cba")], scores[rows])
    assert tags.result()["roc_auc_macro"] == pytest.approx(sk.roc_auc_score(labels, scores))


def test_a_named_grade_with_no_rows_is_a_step_all_the_same():
    y, predicted, grades = [1, 2, 5, 5, 2, 1], [2, 2, 5, 2, 1, 1], [5, 4, 3, 2, 1]
    metrics = se.MulticlassMetrics(classes=grades, score_type="label")
    metrics.update(y, predicted)
    expected = sk.cohen_kappa_score(y, predicted, labels=grades, weights="quadratic")
    assert metrics.result()["kappa_quadratic"] == pytest.approx(expected)


def test_weighted_kappa_is_undefined_once_two_orders_are_merged():
    orders = ["low", "mid", "high"], ["high", "low", "mid"]
    a, b = (se.MulticlassMetrics(classes=order, score_type="label") for order in orders)
    for one in (a, b):
        one.update(["low", "mid", "high"], ["low", "high", "high"])
    for merged in (a + b, b + a, a + se.from_bytes((a + b).to_bytes())):
        assert "different orders" in merged.result().reason("kappa_linear")
    assert (a + a).result()["kappa_linear"] == a.result()["kappa_linear"]


def test_a_flawless_ranking_of_few_weighted_rows_has_a_wide_interval():
    metrics = se.BinaryMetrics()
    weights = [0.8, 1.1, 0.9, 0.3, 0.2, 0.4]
    metrics.update([1, 1, 1, 0, 0, 0], [0.9, 0.8, 0.7, 0.3, 0.2, 0.1], weights)
    assert all(metrics.result().interval(name).low < 0.5 for name in ("average_precision", "mcc"))


def test_the_lightest_rows_count_in_average_precision():
    y, scores, weights = [0, 1, 0], [0.9, 0.8, 0.3], [1e-60, 1e-60, 1]
    metrics = se.BinaryMetrics()
    metrics.update(y, scores, weights)
    expected = sk.average_precision_score(y, scores, sample_weight=weights)
    assert metrics.result()["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "metric"),
    [(se.MultilabelMetrics, "f1_macro"), (lambda: se.RegressionMetrics(outputs=2), "r2")],
)
def test_a_frame_is_read_in_the_order_that_its_columns_first_came_in(make, metric):
    labels = pd.DataFrame({"cat": [1.0, 0, 0], "dog": [0.0, 1, 1]})
    scores, turned = labels.add_prefix("p_"), labels[["dog", "cat"]]
    direct, joiner, other = make(), se.LabelJoiner(make()), make()
    joiner.add_predictions(range(7), [*scores.values, *scores.values, scores.values[0]])
    for start, frame in ((0, labels), (3, turned)):
        direct.update(frame, scores)
        joiner.add_labels(range(start, start + 3), frame)
        direct, joiner = (se.from_bytes(one.to_bytes()) for one in (direct, joiner))
    joiner.add_labels(6, turned.iloc[0])
    assert direct.result()[metric] == joiner.report()[metric] == 1
    other.update(turned, turned)
    with pytest.raises(se.MergeError, match="columns cat, dog and the other dog, cat"):
        direct.merge(other)
