import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import streamevals as se
from benchmarks import coverage
from streamevals.inputs.clusters import as_buckets
from streamevals.state.envelope import pack, unpack
from streamevals.tables.ids import parse_clusters
from tests.catalogue import START

USERS = coverage.of_users("binary", 200)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    y, p, other = USERS.draw(rng, 2000)
    columns = {"label": y * 1, "score": p, "other": other, "user": np.arange(2000) // 10}
    time = pd.to_datetime(START + rng.integers(3, size=2000) * 86_400, unit="s")
    return pd.DataFrame(columns | {"shop": rng.choice(["a", "b"], 2000), "time": time})


def clustered(rows, score="score"):
    return se.evaluate(rows, se.Clustered(se.BinaryMetrics()), y_pred=score, cluster="user")


def assert_same_intervals(found, expected):
    assert found.keys() == expected.keys()
    for name, ends in expected.items():
        assert tuple(found[name]) == approx(ends), name


def test_buckets_never_change():
    ids = [0, 1, 7, -7, 2**63 - 1, "ann", "é", "x" * 70, "y" + "x" * 69]
    assert as_buckets(ids, len(ids)).tolist() == [0, 37, 20, 24, 61, 5, 4, 57, 27]


def test_an_id_has_one_bucket_however_it_is_held():
    ids = [0, 7, -7, 10, -10, 123456789, -(2**63), 2**63 - 1, 10**18, *range(100, 130)]
    texts, expected = list(map(str, ids)), as_buckets(np.array(ids), len(ids)).tolist()
    parsed = [parse_clusters(pa.array(one)).values for one in (ids, texts)]
    for form in (texts, np.array(texts), np.array(ids, object), pd.Categorical(texts), *parsed):
        assert as_buckets(form, len(ids)).tolist() == expected
    assert as_buckets([7.0, math.nan], 2).tolist() == as_buckets(["7", None], 2).tolist()
    for with_gap in (["x", "7", None, "8"], [1, 7, None, 8], [1.0, 7.0, None, 8.0]):
        found = parse_clusters(pa.array(with_gap)[1:]).values
        assert as_buckets(found, 3).tolist() == as_buckets(["7", None, 8], 3).tolist()


@pytest.mark.parametrize("pattern", ["{}", "{}000000", "user-{}", "{}" + "@example.org" * 8])
def test_ids_spread_evenly(pattern):
    sizes = np.bincount(as_buckets([pattern.format(i) for i in range(6400)], 6400), minlength=64)
    assert 60 < sizes.min() <= sizes.max() < 140


def test_the_standard_error_is_that_of_leaving_out_each_bucket(rows):
    buckets, report = as_buckets(rows.user, len(rows)), clustered(rows).result()
    assert dict(report) == approx(dict(se.evaluate(rows, se.BinaryMetrics()).result()))
    rests = [se.evaluate(rows[buckets != b], se.BinaryMetrics()).result() for b in set(buckets)]
    for name in ("accuracy", "log_loss", "kappa", "roc_auc", "average_precision"):
        error = math.sqrt((len(rests) - 1) * np.var([rest[name] for rest in rests]))
        assert report.interval(name).standard_error == approx(error, rel=0.01), name
    assert report.interval("tp") is report.interval("ece") is None


def test_coverage():
    names = ["roc_auc", "accuracy", "log_loss", "kappa"]
    held = coverage.coverage(USERS, coverage.WEIGHTS["none"], names, 250, population=500_000)
    assert held == approx(dict.fromkeys(names, 0.95), abs=0.035)


@pytest.mark.parametrize(("lost_share", "lost_weight"), [(0.5, 1), (0.2, 5)])
def test_coverage_where_users_rows_have_lost_their_ids(lost_share, lost_weight):
    rng, user, held = np.random.default_rng(0), np.arange(6000) // 40, 0
    for _ in range(200):
        is_right = rng.random(6000) < rng.beta(0.7, 0.3, 150)[user]
        is_lost = rng.random(6000) < lost_share
        metrics = se.Clustered(se.BinaryMetrics(score_type="label", metrics=["accuracy"]))
        weight, ids = np.where(is_lost, lost_weight, 1), np.where(is_lost, np.nan, user)
        metrics.update(np.ones(6000), is_right, weight, cluster=ids)
        low, high = metrics.result().intervals["accuracy"]
        held += low <= 0.7 <= high
    assert 0.92 <= held / 200 <= 0.99


def test_rows_with_no_id_are_counted_apart_from_id_0(rows):
    rows["user"] = rows.user.where(rows.index % 4 > 0)
    groups = se.Grouped(se.Clustered(se.BinaryMetrics()), "shop")
    groups = se.evaluate(rows, groups, cluster="user")
    for missing in (math.nan, ""):
        groups.update(1, 0.5, by={"shop": "c"}, cluster=missing)
    twice = se.from_bytes((groups + groups).to_bytes()).result()
    lost = rows[rows.user.isna()].shop.value_counts()
    assert [one.rows_without_cluster for one in twice] == [2 * lost["a"], 2 * lost["b"], 4]
    assert "no cluster id for 1,004 of the rows" in str(twice.total())
    assert clustered(rows.dropna()).result().rows_without_cluster == 0


def test_a_reader_that_ignores_their_mark_takes_rows_with_no_id_for_id_0(rows):
    rows["user"] = rows.user.where(rows.index % 4 > 0)
    tree = unpack(clustered(rows).to_bytes())
    assert tree["accumulator"]["keys"]["buckets"].max() == 63
    del tree["accumulator"]["keys"]["no_id"]
    expected = clustered(rows.fillna({"user": 0})).result().intervals
    assert_same_intervals(se.from_bytes(pack(tree)).result().intervals, expected)


def test_slices_windows_and_roll_ups_have_the_intervals_of_their_rows(rows):
    groups = se.Grouped(se.Clustered(se.BinaryMetrics()), "shop", every="1d")
    groups = se.evaluate(rows, groups, time="time", cluster="user")
    of_b, newest = rows[rows.shop == "b"], rows[rows.time == rows.time.max()]
    assert len(groups.result()) == 6
    for report, own in [
        (groups.result().total(), rows),
        (groups.result(by="shop")[1], of_b),
        (groups.result().by_slice()[1:].total(), of_b),
        (groups.result().over_time()[2], newest),
        (groups.total(last="1d").result(), newest),
        (groups.result(where={"shop": "b"})[2], newest[newest.shop == "b"]),
    ]:
        assert_same_intervals(report.intervals, clustered(own).result().intervals)


def test_few_clusters_widen_the_intervals_or_withhold_them(rows):
    few = clustered(rows.assign(user=rows.user % 4)).result()
    assert not few.intervals and "too few clusters" in few.why_withheld("roc_auc")
    assert any("too few clusters" in remark for remark in few.remarks)
    some = clustered(rows[:120]).result()
    low, high, error = some.interval("kappa")
    assert high - low > 2 * 2.2 * error and any("widened" in remark for remark in some.remarks)


def test_a_quantile_that_few_clusters_lie_beyond_has_no_interval(rows):
    errors = se.Clustered(se.RegressionMetrics())
    errors.update(rows.label[:300], rows.score[:300], cluster=rows.user[:300])
    report = errors.result()
    assert report.interval("median_absolute_error") and not report.interval("p99_absolute_error")
    assert any("p99_absolute_error" in remark for remark in report.remarks)


def test_a_threshold_has_no_intervals_that_ignore_the_clusters(rows):
    assert not se.best_threshold(clustered(rows), maximize="f1").metrics.intervals


def test_flawless_clusters_prove_no_more_than_their_number(rows):
    low, high = clustered(rows[:200], "label").result().intervals["accuracy"]
    assert low < 0.85 and high == 1


def test_each_output_has_its_own_intervals(rows):
    both = se.Clustered(se.RegressionMetrics(outputs=2))
    one = se.Clustered(se.RegressionMetrics())
    both.update(np.c_[rows.label, rows.label], rows[["other", "score"]], cluster=rows.user)
    one.update(rows.label, rows.score, cluster=rows.user)
    second = both.result().per_output[1]
    for name in ("mae", "bias", "median_absolute_error"):
        assert second.interval(name) == approx(one.result().interval(name))


def test_repeating_rows_within_their_clusters_makes_no_comparison_surer(rows):
    def paired(rows):
        return se.compare_paired(rows.label, rows.score, rows.other, cluster=rows.user)

    def unpaired(rows):
        return se.compare(clustered(rows[rows.user < 100]), clustered(rows[rows.user >= 100]))

    for compare in (paired, unpaired):
        once, often = (compare(own)["roc_auc"].p_value for own in (rows, pd.concat([rows] * 9)))
        assert often == approx(once, rel=0.05)


def test_what_does_not_go_together_is_refused(rows):
    blank = se.Clustered(se.BinaryMetrics())
    for words, attempt in {
        "Pass cluster=": lambda: blank.update(1, 0.5),
        "No clusters": lambda: se.Grouped(se.R2()).update(1.0, 0.5, cluster=1),
        "goes around": lambda: se.Clustered(se.Grouped(se.R2())),
        "Rolling does not": lambda: se.Rolling(blank, 9),
        "each row's cluster": lambda: se.LabelJoiner(blank).add_predictions(1, 0.5),
        "Name the column": lambda: se.evaluate(rows, blank),
        "needs a Clustered": lambda: se.evaluate(rows, se.BinaryMetrics(), cluster="user"),
    }.items():
        with pytest.raises(se.InputError, match=words):
            attempt()
    with pytest.raises(se.MergeError, match="--cluster"):
        se.Grouped(blank).merge(se.Grouped(se.BinaryMetrics()))


FLAGS = "--label label --score score --cluster user"


@pytest.mark.parametrize("cuts", ["", "--by shop --time time --every 1d"])
def test_the_command_line_gives_the_same_intervals(cli, rows, cuts):
    rows.loc[:99, "label"] = None
    rows.loc[500:509, "user"] = None
    expected = clustered(rows[100:]).result().intervals
    (cli.folder / "logs").mkdir()
    rows[:1005].to_csv("logs/a.csv", index=False)
    cli.json(f"replay logs {FLAGS} {cuts} --save a.state")
    cli.json(f"replay logs {FLAGS} {cuts} --save all.state --resume")
    rows[1005:].to_parquet("logs/b.parquet")
    cli.json(f"replay logs/b.parquet {FLAGS} {cuts} --save b.state")
    cli.text("merge a.state b.state --save merged.state")
    resume = f"replay logs {FLAGS} {cuts} --save all.state --resume"
    for line in (resume, "show merged.state", "show merged.state --reference a.state"):
        assert_same_intervals(cli.json(line)["overall"]["intervals"], expected)
    assert cli.run("check merged.state", "roc_auc > 0.6").returncode == 0
    assert "--cluster" in cli.refusal(resume.replace(" --cluster user", ""))


@pytest.mark.parametrize("spelling", ["{}", "user-{}"])
def test_the_command_line_tells_how_many_rows_have_no_id(cli, rows, spelling):
    rows["user"] = rows.user.map(spelling.format).where(rows.index % 4 > 0)
    rows.to_csv("log.csv", index_label="id")
    rows.drop(columns="label").to_csv("bare.csv", index_label="id")
    rows.label[:700].to_csv("labels.csv", index_label="id")
    joined = f"replay bare.csv {FLAGS} --labels labels.csv --id id"
    for line in (
        f"replay log.csv {FLAGS} --by shop --save a",
        "replay log.csv --score score --cluster user",
        joined,
        f"{joined} --resume --save b",
        "show b",
    ):
        assert cli.json(line)["overall"]["rows_without_cluster"] == 500
    for line in ("show a", f"compare log.csv {FLAGS} --score other"):
        assert "no cluster id for 500 of the rows" in cli.text(line)


def test_a_count_is_compared_by_a_t_test_of_its_buckets(rows):
    found = se.compare_paired(rows.label, rows.score, rows.other, cluster=rows.user, metric="fp")
    more = (1 - rows.label) * ((rows.other >= 0.5) * 1 - (rows.score >= 0.5))
    sums = more.groupby(as_buckets(rows.user.to_numpy(), len(rows))).sum()
    low, high = found["fp"].interval
    assert (low + high) / 2 == approx(sums.sum())
    assert (high - low) / 2 == approx(2.02 * sums.sem() * len(sums), rel=0.04)


def test_each_group_in_json_counts_its_rows_with_no_cluster(cli, rows):
    is_lost = (rows.shop == "a") & (rows.user < 20)
    rows.assign(user=rows.user.astype(str).mask(is_lost)).to_csv("log.csv")
    groups = cli.json(f"replay log.csv {FLAGS} --by shop")["groups"]
    assert [group.get("rows_without_cluster") for group in groups] == [is_lost.sum(), None]


def test_the_command_line_compares_by_clusters(cli, rows):
    rows.to_csv("log.csv")
    found = cli.json(f"compare log.csv {FLAGS} --score other")["metrics"]["roc_auc"]
    expected = se.compare_paired(rows.label, rows.score, rows.other, cluster=rows.user)
    assert found["p_value"] == approx(expected["roc_auc"].p_value)


@pytest.mark.parametrize(
    "more", ["", "--save s.state --resume", "--by shop --save s.state --resume"]
)
def test_clusters_wait_for_labels_in_other_files(cli, rows, more):
    rows.drop(columns="label").to_csv("log.csv", index_label="id")
    labels, line = rows[["label"]], f"replay log.csv {FLAGS} --labels labels.csv --id id {more}"
    for count in (700, 1900):
        labels[:count].to_csv("labels.csv", index_label="id")
        expected = clustered(rows[:count]).result().intervals
        assert_same_intervals(cli.json(line)["overall"]["intervals"], expected)


def test_a_joiner_takes_single_rows_of_clusters(rows):
    rows, joiner = rows[:300], se.LabelJoiner(se.Clustered(se.BinaryMetrics()))
    for row in rows.itertuples():
        joiner.add_predictions(row.Index, row.score, cluster=row.user)
    joiner = se.from_bytes(joiner.to_bytes())
    for row in rows.itertuples():
        joiner.add_labels(row.Index, row.label)
    assert_same_intervals(joiner.report().intervals, clustered(rows).result().intervals)
