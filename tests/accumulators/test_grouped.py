import pickle
import time
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se
from streamevals.accumulators import contents, keyed
from tests.catalogue import ALL_KINDS, KINDS, START, assert_close, feed, flat

DAY = 86_400


@pytest.fixture(scope="module")
def log():
    rng, n = np.random.default_rng(0), 300_000
    p = rng.random(n).round(3)
    shop, app = rng.choice(["de", "fr", "NA"], n), rng.integers(8, 11, n)
    t = START + rng.random(n) * 10 * DAY
    return pd.DataFrame({"y": rng.random(n) < p, "p": p, "shop": shop, "app": app, "t": t})


def filled(rows, by=("shop", "app"), **options):
    groups = se.Grouped(se.BinaryMetrics(), by=by, **options)
    groups.update(rows.y, rows.p, by=rows, time=rows.t)
    return groups


def auc(rows):
    return approx(sk.roc_auc_score(rows.y, rows.p))


def test_roll_ups_equal_pandas(log):
    groups = filled(log, every="6h")
    assert len(groups.result()) == 3 * 3 * 40
    by_app = groups.result(by="app")
    assert [r.key["app"] for r in by_app] == ["8", "9", "10"]
    assert [r["roc_auc"] for r in by_app] == [auc(rows) for _, rows in log.groupby("app")]
    weeks = groups.result(every="1w", where={"shop": ["de", "NA"], "app": 9})
    chosen = log[(log.shop != "fr") & (log.app == 9)]
    assert [r.start.isoformat()[:10] for r in weeks] == ["2024-02-26", "2024-03-04"]
    assert [r["roc_auc"] for r in weeks] == [
        auc(rows) for _, rows in chosen.groupby(chosen.t >= START + 3 * DAY)
    ]
    assert groups.total(last="2d").result()["roc_auc"] == auc(log[log.t >= START + 8 * DAY])
    assert groups.total(where={"shop": "xx"}).n == 0


def test_reports_pool_like_their_accumulator(log):
    groups = filled(log[:5000], every="1d")
    reports = pickle.loads(pickle.dumps(groups.result()))
    assert dict(reports.total()) == approx(dict(groups.total().result()))
    pd.testing.assert_frame_equal(
        reports.over_time().to_frame(), groups.result(every="1d").to_frame()
    )
    assert [r["tp"] for r in reports.by_slice()] == [r["tp"] for r in groups.result(by=groups.by)]


def test_a_window_says_what_it_covers(log):
    window = filled(log[:5000], every="1d").result(by="shop", last="2d")
    assert window.span == (datetime(2024, 3, 9, tzinfo=UTC), datetime(2024, 3, 11, tzinfo=UTC))
    assert "From 2024-03-09T00:00:00Z until 2024-03-11T00:00:00Z" in str(window)


def test_old_and_late_rows_fold_into_a_remainder_in_any_order(log):
    rows = log[:6000].sort_values("t")
    parts = [rows[i : i + 500] for i in range(0, 6000, 500)]
    for order in (parts, parts[::-1]):
        groups = se.Grouped(se.BinaryMetrics(), by="shop", every="1d", keep="3d")
        for part in order:
            groups.update(part.y, part.p, by=part, time=part.t)
            groups = se.from_bytes(groups.to_bytes())
        days = groups.result(every="1d")
        assert [r.start and r.start.day for r in days] == [None, 8, 9, 10]
        assert days[0]["roc_auc"] == auc(rows[rows.t < START + 7 * DAY])
        assert groups.n == groups.total().n == 6000


def test_rows_with_no_time_are_of_now():
    groups = se.Grouped(se.R2(), every="1h")
    groups.update([1.0], [1.0])
    groups.update(1.0, 1.0)
    assert all(0 <= time.time() - report.start.timestamp() < 7200 for report in groups.result())


def test_slice_values_are_text_and_a_missing_one_is_its_own():
    groups = se.Grouped(se.R2(), by="k")
    for values in ([7, "7", "007", None], np.array([7, 7, np.nan, 7.5]), pd.array([7, None] * 2)):
        groups.update([1] * 4, [1] * 4, by={"k": values})
    for value in (7, 7.0, np.int8(7), None, np.nan, True):
        groups.update(1, 1, by={"k": value})
    found = {report.key["k"]: report.n for report in groups.result()}
    assert found == {"7": 9, "007": 1, None: 6, "7.5": 1, "true": 1}


def test_booleans_are_the_same_slices_in_any_container():
    groups = se.Grouped(se.R2(), by="k")
    for values in ([True, False], np.array([True, False]), pd.array([True, False])):
        groups.update([1, 1], [1, 1], by={"k": values})
    assert {report.key["k"]: report.n for report in groups.result()} == {"true": 3, "false": 3}


def test_to_frame_keeps_a_slice_named_like_a_column():
    groups = se.Grouped(se.LogLoss(), by=["n", "shop"], every="1d")
    groups.update(1, 0.5, by={"n": 3, "shop": "de"}, time=START)
    assert groups.result().to_frame().to_dict("records") == [
        {"start": datetime(2024, 3, 1, tzinfo=UTC), "by_n": "3", "shop": "de"}
        | {"n": 1, "log_loss": approx(np.log(2))}
    ]


def test_columns_in_another_order_merge_by_name(log):
    merged = filled(log[:900]) + filled(log[900:2000], by=("app", "shop"))
    assert [r.n for r in merged.result()] == [r.n for r in filled(log[:2000]).result()]


@pytest.mark.parametrize(
    "asked, words",
    [
        ({"every": "90m"}, "split"),
        ({"every": "30m"}, "split"),
        ({"last": "90m"}, "split"),
        ({"last": "3d"}, "beyond"),
        ({"by": "shpo"}, "Did you mean 'shop'"),
        ({"where": {"land": "de"}}, "not sliced by 'land'"),
    ],
)
def test_an_impossible_question_is_refused(log, asked, words):
    with pytest.raises(se.InputError, match=words):
        filled(log[:100], every="1h", keep="2d").result(**asked)


def test_bad_wrapping_is_refused():
    used = se.R2()
    used.update(1, 1)
    for inner in (used, se.R2, se.Rolling(se.R2(), 5), se.Grouped(se.R2())):
        with pytest.raises(se.InputError):
            se.Grouped(inner, by="shop")
    with pytest.raises(se.InputError, match="every"):
        se.Grouped(se.R2(), keep="1d")
    with pytest.raises(se.InputError, match="'shop'"):
        se.Grouped(se.R2(), by="shop").update(1, 1)
    with pytest.raises(se.InputError, match="by="):
        se.Grouped(se.R2()).update(1, 1, by={"shop": "de"})
    with pytest.raises(se.MergeError, match="every"):
        se.Grouped(se.R2(), every="1h") + se.Grouped(se.R2(), every="1d")


def test_a_third_label_is_refused_across_groups():
    groups = se.Grouped(se.BinaryMetrics(), by="shop")
    groups.update(0, 0.5, by={"shop": "de"})
    with pytest.raises(se.InputError, match="third"):
        groups.update(-1, 0.5, by={"shop": "fr"})
    assert len(groups.result()) == 1


def test_a_column_of_ids_is_refused_by_name():
    groups, ones = se.Grouped(se.R2(), by=["shop", "user"]), np.ones(2_100_000)
    with pytest.raises(se.InputError, match="'user' has 2,100,000 values"):
        groups.update(ones, ones, by={"shop": "de", "user": np.arange(2_100_000)})
    assert groups.n == 0


def test_the_limit_holds_for_rows_and_merges_and_counts_what_folds(monkeypatch):
    for module in (contents, keyed):
        monkeypatch.setattr(module, "MAX_GROUPS", 3)
    endless, kept = (se.Grouped(se.R2(), every="1d", keep=keep) for keep in (None, "2d"))
    for day in range(9):
        kept.update(1.0, 1.0, time=START + day * DAY)
        endless.update(1.0, 1.0, time=START + day % 3 * DAY)
    with pytest.raises(se.InputError, match="4 panes"):
        endless.update(1.0, 1.0, time=START - DAY)
    other = endless.blank()
    other.update(1.0, 1.0, time=START - DAY)
    with pytest.raises(se.MergeError):
        endless.merge(other)
    assert endless.n == kept.n == 9


def test_small_groups_take_little_memory():
    p = np.random.default_rng(0).random(50_000)
    tracemalloc.start()
    groups = se.Grouped(se.BinaryMetrics(), by="user")
    groups.update(p > 0.5, p, by={"user": np.arange(50_000) % 5000})
    assert groups.total().n == 50_000
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used / 5000 < 2000


def test_rows_of_one_pane_after_another_do_not_pile_up():
    scores = np.random.default_rng(0).integers(0, 100, 100_000) / 100
    tracemalloc.start()
    panes = se.Grouped(se.Distribution(), "pane")
    for pane in range(100):
        panes.update(scores, by={"pane": pane})
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert panes.n == 10_000_000
    assert used < 60e6


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "name", ["binary", "crowded", "multiclass", "multiclass classes", "regression"]
)
def test_each_of_many_groups_equals_its_rows_alone(name, weighted, monkeypatch):
    monkeypatch.setattr("streamevals.tasks.batch._CHUNK_ROWS", 512)  # so there are many blocks
    kind, rng = KINDS[name], np.random.default_rng(0)
    rows, shop = kind.sample(0, 6000, weighted), rng.zipf(1.3, 6000) % 1000
    shards = [
        feed(se.Grouped(kind.make(), "shop"), rows | {"shop": shop}, part)
        for part in np.array_split(rng.permutation(6000), 3)
    ]
    reports = se.from_bytes(sum(shards).to_bytes()).result()
    assert len(reports) == len(set(shop)) > 500
    for report in [*reports[:4], *reports[4::25]]:
        alone = kind.fed(rows, shop == int(report.key["shop"])).result()
        assert_close(flat(report.of_group({}, None)), flat(alone))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "name",
    ["binary", "binary classes", "crowded", "multiclass", "multilabel", "ranking", "regression"],
)
def test_large_groups_that_share_a_block_equal_their_rows_alone(name, weighted):
    kind, rng = ALL_KINDS[name], np.random.default_rng(0)
    rows, shop = kind.sample(0, 3000), rng.choice(5, 3000, p=[0.5, 0.3, 0.1, 0.098, 0.002])
    rows |= {"weight": rng.random(3000)} if weighted else {}
    grouped = se.Grouped(kind.make(), "shop")
    for part in (shop == 2, shop != 2):  # so the second brings none for a group in the middle
        reports = feed(grouped, rows | {"shop": shop}, part).result()
    assert len(reports) == 5
    for number, report in enumerate(reports):
        alone = kind.fed(rows, shop == number).result()
        assert_close(flat(report.of_group({}, None)), flat(alone))


@pytest.mark.parametrize("groups, weight", [(3000, 0.1), (10_000, 1 / 3), (1, 0.1)])
def test_equal_weights_give_the_plain_median(groups, weight):
    errors = np.random.default_rng(0).exponential(size=12_000 if groups == 1 else 4 * groups)
    medians = se.Grouped(se.RegressionMetrics(), "k")
    key = np.arange(groups).repeat(len(errors) // groups)
    medians.update(errors, 0 * errors, np.full(len(errors), weight), by={"k": key})
    found = medians.result().to_frame()["median_absolute_error"]
    assert np.allclose(found, np.median(errors.reshape(groups, -1), axis=1), rtol=1e-12, atol=0)


def test_many_classes_in_many_slices_take_little_memory():
    rng = np.random.default_rng(0)
    y, guess, shop = rng.integers(0, 1000, (3, 10_000))
    tracemalloc.start()
    groups = se.Grouped(se.MulticlassMetrics(score_type="label"), "shop")
    groups.update(y, guess, by={"shop": shop})
    assert len(groups.result().to_frame()) == len(set(shop))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
