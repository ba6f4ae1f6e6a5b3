import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

import streamevals as se
from tests.catalogue import KINDS, assert_close, flat


def fed(accumulator, *columns, **more):
    accumulator.update(*columns, **more)
    return accumulator


def traffic(seed, spread=2.0, n=40_000):
    """Labels, and scores that rank well but are too confident."""
    rng = np.random.default_rng(seed)
    z = rng.normal(-0.5, spread, n)
    return (rng.random(n) < expit(z)).astype(int), expit(2 * z)


def many_classes(seed, spread, k=5, n=40_000):
    rng = np.random.default_rng(seed)
    z = rng.normal(np.linspace(0, 1, k), spread, (n, k))
    return (z + rng.gumbel(size=z.shape)).argmax(axis=1), softmax(1.5 * z, axis=1)


def psi(now, usual):
    now, usual = (np.clip(counts / counts.sum(), 1e-4, None) for counts in (now, usual))
    return ((now - usual) * np.log(now / usual)).sum()


SHAPES = {
    "smooth": lambda rng, n: rng.normal(size=n),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "crowded": lambda rng, n: np.where(rng.random(n) < 0.8, 1e-9, 1) * rng.normal(size=n) + 0.3,
    "one atom": lambda rng, n: np.where(rng.random(n) < 0.5, 0.3, rng.random(n)),
    "far from 0": lambda rng, n: 1.7e9 + rng.normal(size=n),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("n, max_bins, tolerance", [(300, None, 1e-9), (50_000, 1024, 3e-3)])
@pytest.mark.parametrize("shift", [0, 0.1])
def test_ks_is_scipys(shape, n, max_bins, tolerance, shift):
    rng = np.random.default_rng(0)
    usual, now = shape(rng, n), shape(rng, n // 2) + shift
    found = se.drift(*(fed(se.Distribution(max_bins=max_bins), one) for one in (usual, now)))
    assert found["score_ks"] == approx(stats.ks_2samp(usual, now).statistic, abs=tolerance)
    deciles = np.unique(np.quantile(usual, np.arange(1, 10) / 10, method="inverted_cdf"))
    counts = (np.bincount(deciles.searchsorted(one), minlength=10) for one in (now, usual))
    assert found["score_psi"] == approx(psi(*counts), rel=0.02, abs=2 * tolerance)


@pytest.mark.parametrize("crowd", [0, 1])
def test_a_crowd_at_either_end_does_not_blind_the_psi(crowd):
    usual = np.r_[np.full(950, crowd), np.full(50, 0.5)]
    found = se.drift(fed(se.Distribution(), usual), fed(se.Distribution(), usual[900:]))
    assert found["score_psi"] == approx(psi(np.array([1, 1]), np.array([19, 1])))


def test_estimates_are_scikit_learns_metrics_under_its_isotonic_map():
    (y, p), (_, now) = traffic(0, n=3000), traffic(1, 1.0, n=2000)
    weight = np.random.default_rng(0).random(2000)
    chance = IsotonicRegression(out_of_bounds="clip").fit(p, y).predict(now)
    reference = fed(se.BinaryMetrics(threshold=0.3), y, p)
    found = se.drift(reference, fed(se.Distribution(), now, weight=weight))
    truth, scores = np.repeat([0, 1], 2000), np.tile(now, 2)
    both = {"sample_weight": np.r_[1 - chance, chance] * np.tile(weight, 2)}
    expected = {
        "roc_auc": sk.roc_auc_score(truth, scores, **both),
        "average_precision": sk.average_precision_score(truth, scores, **both),
    }
    for name in ("accuracy", "precision", "recall", "f1"):
        expected[name] = getattr(sk, f"{name}_score")(truth, scores >= 0.3, **both)
    assert {name: found[f"estimated_{name}"] for name in expected} == approx(expected)
    assert "Estimates assume" in repr(found)


@pytest.mark.parametrize("k", [2, 5, 20])
def test_estimates_of_many_classes_follow_a_shift(k):
    (y, p), (new_y, new_p) = many_classes(0, 2.0, k), many_classes(1, 1.5, k)
    reference = fed(se.MulticlassMetrics(), y, p)
    found = se.drift(reference, fed(se.Predictions(reference), new_p))
    before, truth = reference.result(), fed(se.MulticlassMetrics(), new_y, new_p).result()
    for name in ("roc_auc_macro", "accuracy", "f1_macro", "precision_macro", "recall_macro"):
        assert found[f"estimated_{name}"] == approx(truth[name], abs=0.015)
        assert before[name] - truth[name] > 0.025
    distances = [stats.ks_2samp(a, b).statistic for a, b in zip(p.T, new_p.T, strict=True)]
    assert found["score_ks"] == approx(max(distances), abs=1e-3)
    assert found["score_psi"] == approx(psi(*(np.bincount(one.argmax(1)) for one in (new_p, p))))
    assert found["mean_score"] == approx(new_p.max(axis=1).mean())


def test_predicted_classes_drift_by_their_shares():
    usual = fed(se.ConfusionMatrix(), list("aaaa"), list("aabc"))
    found = se.drift(usual, fed(se.Predictions(usual), list("abdd")))
    assert dict(found) == approx(
        {
            "predictions": 4,
            "labelled_share": 0,
            "score_ks": 0.5,
            "score_psi": psi(np.array([1, 1, 0, 2]), np.array([2, 1, 1, 0])),
        }
    )


def test_a_regression_drifts_by_its_predictions_though_they_tie():
    rng = np.random.default_rng(0)
    y, p = rng.normal(5, 3, 5000), rng.choice([0, 0.1, 0.3, 7.7], 5000)
    reference = fed(se.RegressionMetrics(), y, p)
    for usual, now in [
        (reference, fed(se.Distribution(), p)),
        (fed(se.Distribution(), p), reference),
    ]:
        same = se.drift(usual, now)
        assert (same["score_ks"], same["score_psi"]) == approx((0, 0), abs=1e-9)
        assert same["mean_score"] == approx(p.mean())
    moved = se.drift(reference, fed(se.Distribution(), p + 0.05))
    assert moved["score_ks"] == approx(stats.ks_2samp(p, p + 0.05).statistic)


def test_a_slice_is_compared_with_its_own_and_else_with_the_total():
    y, p = traffic(0, n=4000)
    shop = np.where(p < 0.5, "low", "high")
    reference = fed(se.Grouped(se.BinaryMetrics(), "shop"), y, p, by={"shop": shop})
    now = se.Grouped(se.Distribution(), "shop", every="1d")
    for day in ("2024-03-01", "2024-03-02"):
        now.update(p, by={"shop": shop}, time=day)
        now.update(p, by={"shop": "new"}, time=day)
    groups = se.drift(reference, now)
    for view in (groups, groups.by_slice(), groups.over_time(), [groups.total()]):
        assert [report["score_ks"] for report in view] == [0] * len(view)
    accuracy = {r.key["shop"]: r["accuracy"] for r in reference.result()}
    accuracy["new"] = reference.total().result()["accuracy"]
    estimated = {r.key["shop"]: r["estimated_accuracy"] for r in groups.by_slice()}
    assert estimated == approx(accuracy, abs=5e-3)
    assert pickle.loads(pickle.dumps(groups)) == groups


BUNDLES = [name for name in KINDS if name.startswith(("binary", "multiclass", "regression"))]


@pytest.mark.parametrize("name", [*BUNDLES, "grouped", "grouped classes", "many groups"])
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_have_not_drifted_from_themselves(name, weighted):
    rows = KINDS[name].fed(KINDS[name].sample(0, 400, weighted))
    found = se.drift(rows, rows)
    total = found.total() if isinstance(found, se.Reports) else found
    assert (total["predictions"], total["labelled_share"]) == (400, 1)
    assert (total["score_ks"], total["score_psi"]) == approx((0, 0), abs=1e-9)
    assert found.to_html()
    empty = se.drift(rows, rows.blank())
    assert repr(empty) and np.isnan(getattr(empty, "total", lambda: empty)()["score_psi"])


@pytest.mark.parametrize("make", [traffic, many_classes])
def test_many_groups_at_once_equal_each_alone(make):
    (y, p), (_, now) = make(0, 2.0, n=2000), make(1, 1.0, n=300)
    reference = fed(se.BinaryMetrics() if p.ndim == 1 else se.MulticlassMetrics(), y, p)
    shop, weight = np.arange(300) % 7, np.arange(300) % 7 * 0.5
    groups = fed(
        se.Grouped(se.Predictions(reference), "shop"), now, weight=weight, by={"shop": shop}
    )
    for number, report in enumerate(se.drift(reference, groups)):
        own = shop == number
        alone = se.drift(reference, fed(se.Predictions(reference), now[own], weight=weight[own]))
        assert_close(flat(dict(report)), flat(dict(alone)))


@pytest.mark.parametrize(
    "reference, words",
    [
        (se.BinaryMetrics(), "no predictions"),
        (fed(se.R2(), [1], [1]), "keeps no distribution"),
        (fed(se.MulticlassMetrics(), [0], [[0.5, 0.3, 0.2]]), "a probability for each class"),
        (fed(se.BinaryMetrics(score_type="logit"), [0], [3.0]), "another score_type"),
        (fed(se.BinaryMetrics(positive=0), [0], [0.5]), "another positive"),
        (fed(se.RegressionMetrics(), [0], [0.5]), "another task"),
    ],
)
def test_an_unfit_reference_is_refused(reference, words):
    with pytest.raises(se.InputError, match=words):
        se.drift(reference, fed(se.Predictions(se.BinaryMetrics()), [0.5]))


def test_a_reference_with_few_labels_gives_drift_and_no_estimate():
    found = se.drift(fed(se.BinaryMetrics(), *traffic(0, n=40)), fed(se.Distribution(), [0.5]))
    assert "score_ks" in found and "estimated_roc_auc" not in found


def test_the_same_scores_have_not_drifted_at_all():
    scores = se.Distribution()
    scores.update(np.random.default_rng(0).beta(2, 5, 6000).round(4))
    assert se.drift(scores, scores)["score_psi"] == 0
