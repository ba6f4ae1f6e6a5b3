import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import streamevals as se
from tests.catalogue import KINDS, START, assert_same

DAY = 86_400


def predictions_of(rows, part):
    arguments = {name: column[part] for name, column in rows.items() if name != "y_true"}
    return arguments | ({"by": {"shop": arguments.pop("shop")}} if "shop" in arguments else {})


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in KINDS
        if not KINDS[name].ordered and KINDS[name].make().config.task.has_labels
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_join_across_a_restart_equals_the_rows_given_together(name, weighted):
    kind, ids = KINDS[name], np.arange(60)
    rows = kind.sample(0, 60, weighted)
    lists = {name: column.tolist() for name, column in rows.items()}

    def predict(joiner, ids, rows, part):
        arguments = predictions_of(rows, part)
        arguments.pop("shop", None)
        joiner.add_predictions(ids, **arguments)

    joiner = se.LabelJoiner(kind.make(), wait="3d")
    joiner.add_labels(ids[:20], rows["y_true"][:20])
    predict(joiner, ids[10:40], rows, slice(10, 40))
    joiner = pickle.loads(pickle.dumps(joiner))
    for row in range(60):
        predict(joiner, row, lists, row)
        joiner.add_labels(str(row), lists["y_true"][row])
    assert joiner.counts == dict(matched=60, waiting=0, expired=0, repeated=50, conflicting=0)
    assert_same(joiner.accumulator, kind.fed(rows))


events = st.lists(
    st.tuples(st.booleans(), st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1)), max_size=6))
)


@given(events)
def test_the_first_value_stands_and_every_row_is_accounted_for(batches):
    joiner, first = se.LabelJoiner(se.ConfusionMatrix()), ({}, {})
    repeated = conflicting = 0
    for is_label, rows in batches:
        add = joiner.add_labels if is_label else joiner.add_predictions
        add([id for id, _ in rows], [value for _, value in rows])
        for id, value in rows:
            repeated += first[is_label].get(id) == value
            conflicting += first[is_label].setdefault(id, value) != value
    both = first[0].keys() & first[1].keys()
    waiting = len(first[0].keys() ^ first[1].keys())
    assert joiner.counts == dict(
        matched=len(both), waiting=waiting, expired=0, repeated=repeated, conflicting=conflicting
    )
    expected = se.ConfusionMatrix()
    expected.update([first[1][id] for id in both], [first[0][id] for id in both])
    assert joiner.accumulator.result() == expected.result()


def test_expiry_forgets_only_what_is_older_than_wait():
    joiner = se.LabelJoiner(se.R2(), wait="2d")
    ids = np.arange(10_000)
    joiner.add_predictions(ids, ids, time=START + ids % 5 * DAY)
    joiner.add_labels([0, -1], [0, 0], time=START)
    joiner.expire(now=START + 4 * DAY)
    assert joiner.counts_by_side["predictions"]["expired"] == 3999
    assert joiner.counts_by_side["labels"]["expired"] == 1
    joiner = se.from_bytes(joiner.to_bytes())
    joiner.add_labels(ids, ids)
    assert (joiner.accumulator.n, joiner.counts["waiting"]) == (6001, 4000)
    joiner.expire()
    assert joiner.counts["waiting"] == 4000


def test_a_full_joiner_forgets_joined_ids_and_then_refuses():
    joiner = se.LabelJoiner(se.R2(), max_ids=10, evict=False)
    for id in range(50):
        joiner.add_predictions(id, 1.0)
        joiner.add_labels(id, 1.0)
    joiner.add_predictions(range(100, 110), [1.0] * 10)
    with pytest.raises(se.InputError, match="More than 10 rows would be waiting"):
        joiner.add_labels([100, 200, 201], [1.0] * 3)
    assert joiner.counts == dict(matched=50, waiting=10, expired=0, repeated=0, conflicting=0)


def test_by_default_the_earliest_make_room_and_it_is_said(caplog):
    joiner = se.LabelJoiner(se.R2(), max_ids=10)
    joiner.add_predictions(range(13), [1.0] * 13)
    assert (joiner.evicted, joiner.counts["expired"], joiner.counts["waiting"]) == (3, 3, 10)
    joiner.max_ids = 20
    joiner.add_labels([2, 3, 4], [1.0] * 3)
    assert joiner.counts["matched"] == 2
    assert "3 rows were let go" in caplog.text


@pytest.mark.parametrize(
    "method, arguments",
    [
        ("add_predictions", (["b", "c"], [0.5, 1.5])),
        ("add_predictions", (["b", None], [0.5, 0.5])),
        ("add_predictions", (["b", "c"], [0.5])),
        ("add_predictions", ("b", 0.5, -1)),
        ("add_predictions", ([2.0**60], [0.5])),
        ("add_labels", (["a", "c"], [1, 2])),
        ("add_labels", ("a", -1)),
        ("add_labels", ("a", None)),
    ],
)
def test_bad_rows_are_refused_when_they_come_and_change_nothing(method, arguments):
    joiner = se.LabelJoiner(se.BinaryMetrics())
    joiner.add_predictions("a", 0.5)
    joiner.add_labels("b", 0)
    saved = joiner.to_bytes()
    with pytest.raises(se.InputError):
        getattr(joiner, method)(*arguments)
    assert joiner.to_bytes() == saved


def test_ids_match_as_text_exactly():
    joiner = se.LabelJoiner(se.R2())
    joiner.add_predictions([2**62 + 1, "007"], [1, 2])
    joiner.add_labels(np.array([2**62 + 2, 7]), [1, 2])
    joiner.add_labels(str(2**62 + 1), 1)
    assert joiner.counts["matched"] == 1


def cells(joiner):
    return [joiner.accumulator.result()[cell] for cell in ("tp", "fp", "fn", "tn")]


def restarted(joiner):
    return se.from_bytes(joiner.to_bytes())


def test_with_no_wait_no_row_is_dropped_and_joined_ids_go_after_a_week():
    joiner = se.LabelJoiner(se.BinaryMetrics())
    joiner.add_predictions(["a", "b"], [0.9, 0.1], time=START)
    joiner.add_labels(["z"], [1], time=START)
    joiner.expire(START + 60 * DAY)
    joiner.add_labels(["a"], [1], time=START + 60 * DAY)
    joiner.expire(START + 66 * DAY)
    assert joiner.outcomes.ids == 3
    joiner = restarted(joiner)
    joiner.expire(START + 68 * DAY)
    assert joiner.outcomes.ids == 2
    assert joiner.counts == dict(matched=1, waiting=2, expired=0, repeated=0, conflicting=0)


def test_a_default_label_comes_with_its_labelled_neighbours():
    joiner = se.LabelJoiner(se.BinaryMetrics(), "2d", default_label=0)
    joiner.add_predictions(
        list("abcde"), [0.9, 0.8, 0.1, 0.7, 0.2], time=START + np.r_[0, 0, 0, 9, 9] * DAY
    )
    joiner.add_labels("a", 1)
    joiner.add_labels("e", 1)
    assert (joiner.accumulator.n, joiner.counts["waiting"]) == (0, 7)
    joiner = restarted(joiner)
    joiner.expire(START + 9 * DAY)
    assert (cells(joiner), joiner.counts["matched"], joiner.counts["waiting"]) == (
        [1, 1, 0, 1],
        3,
        3,
    )
    assert joiner.report()["labelled_share"] == 0.6
    joiner.expire(START + 12 * DAY)
    assert (cells(joiner), joiner.counts["waiting"]) == ([1, 2, 1, 1], 0)


def test_a_full_joiner_does_not_keep_the_positives_alone():
    joiner = se.LabelJoiner(se.BinaryMetrics(), "2d", default_label=0, max_ids=4)
    joiner.add_predictions(list("abcd"), [0.9] * 4, time=START)
    joiner.add_labels(["a", "c"], [1, 1])
    joiner.add_predictions(list("ef"), [0.1] * 2, time=START)
    joiner.expire()
    assert (cells(joiner), joiner.evicted) == ([1, 1, 0, 2], 3)


@pytest.mark.parametrize(
    "options", [dict(default_label=0), dict(default_label="no", wait="1d"), dict(wait="soon")]
)
def test_bad_options_are_refused(options):
    with pytest.raises(se.InputError):
        se.LabelJoiner(se.BinaryMetrics(), **options)


timed_labels = st.tuples(st.integers(0, 5), st.integers(0, 1), st.integers(0, 3))


@given(st.lists(st.lists(timed_labels, max_size=6), max_size=5), st.integers(0, 5))
def test_the_first_of_the_latest_labels_stands(batches, predicted_after):
    joiner, standing = se.LabelJoiner(se.BinaryMetrics(), "30d"), {}
    for number, rows in enumerate([*batches, *[[]] * 6][:6]):
        if number == predicted_after:
            joiner.add_predictions(range(4), [0.9] * 4, time=START)
        ids, labels, days = np.array(rows, int).reshape(-1, 3).T
        joiner.add_labels(ids, labels, label_time=START + days * DAY)
        joiner = restarted(joiner)
        for id, label, day in rows:
            if day > standing.get(id, (-1,))[0]:
                standing[id] = day, label
    labels = [label for id, (_, label) in standing.items() if id < 4]
    expected = [sum(labels), len(labels) - sum(labels), 0, 0]
    assert cells(joiner) == expected
    assert sum(joiner.counts_by_side["labels"].values()) == sum(map(len, batches))
    joiner.expire(START + 31 * DAY)
    assert cells(joiner) == expected and joiner.accumulator is joiner.closed


def test_each_group_has_its_own_predictions_and_share():
    joiner = se.LabelJoiner(se.Grouped(se.BinaryMetrics(), "shop"))
    joiner.add_labels([0], [1])
    joiner.add_predictions(range(4), [0.2, 0.4, 0.6, 0.8], by={"shop": list("aaab")})
    joiner.add_predictions(3, 0.8, by={"shop": "b"})
    joiner.add_predictions(4, 0.6, by={"shop": "b"})
    found = [(r.n, r["predictions"], r["labelled_share"], r["mean_score"]) for r in joiner.report()]
    assert np.allclose(found, [(1, 3, 1 / 3, 0.4), (0, 2, 0, 0.7)])
    assert list(joiner.accumulator.result().to_frame()["shop"]) == ["a"]
    usual = se.Distribution()
    usual.update([0.2, 0.4, 0.6])
    assert [r["score_ks"] for r in joiner.report(usual)] == pytest.approx([0, 2 / 3])
    assert se.drift(usual, joiner.predictions).total()["predictions"] == 5


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_pane_is_kept_while_many_of_its_rows_wait(one_by_one):
    joiner = se.LabelJoiner(se.Grouped(se.R2(), every="1d", keep="2d"))
    ids = np.arange(400)
    for some in ids.tolist() if one_by_one else [ids]:
        joiner.add_predictions(some, some, time=START + some // 40 * DAY)
    joiner.add_labels([399], [0])
    joiner = restarted(joiner)
    joiner.add_labels(ids[1:120], ids[1:120])
    joiner.add_labels(ids[120:150], ids[120:150])
    found = [(r.start and r.start.day, r.n, r["predictions"]) for r in joiner.report()]
    assert found[:4] == [(None, 79, 80), (3, 40, 40), (4, 30, 40), (5, 0, 40)]
    joiner.add_labels(ids, np.where(ids == 399, 0, ids))
    assert [report.n for report in joiner.accumulator.result()] == [320, 40, 40]


def test_many_ids_through_growth_forgetting_and_restarts():
    rng, joiner, waiting = (
        np.random.default_rng(0),
        se.LabelJoiner(se.RegressionMetrics(), "3d"),
        {},
    )
    matched = 0
    for day in range(12):
        ids = [f"{day}-{i}" for i in range(rng.integers(3000, 9000))]
        joiner.add_predictions(ids, values := rng.random(len(ids)), time=START + day * DAY)
        waiting |= {id: (value, day) for id, value in zip(ids, values, strict=True)}
        chosen = rng.choice(list(waiting), 2500, replace=False).tolist()
        joiner.add_labels(chosen, [waiting.pop(id)[0] for id in chosen])
        matched += 2500
        joiner.expire(START + day * DAY)
        waiting = {id: row for id, row in waiting.items() if row[1] >= day - 3}
        joiner = restarted(joiner) if day % 3 else (joiner.to_bytes() and joiner)
        assert (joiner.counts["matched"], joiner.counts["waiting"]) == (matched, len(waiting))
    assert joiner.accumulator.result()["max_error"] == 0


def test_a_label_that_can_still_be_corrected_is_not_forgotten_in_silence(caplog):
    strict, lenient = (se.LabelJoiner(se.R2(), max_ids=4, evict=evict) for evict in (False, True))
    for joiner in (strict, lenient):
        joiner.add_predictions([1, 2, 3, 4], [1.0, 2.0, 3.0, 4.0])
        joiner.add_labels([1, 2, 3, 4], [1.0, 2.0, 3.0, 4.0], label_time="2024-03-01")
    with pytest.raises(se.InputError, match="More than 4 rows"):
        strict.add_predictions([5], [5.0])
    lenient.add_predictions([5], [5.0])
    assert "1 rows were made final early" in caplog.text and lenient.accumulator.n == 4


def test_a_reset_gives_no_wrong_labelled_share():
    joiner = se.LabelJoiner(metrics := se.BinaryMetrics())
    for reset, share in ((lambda: None, 1), (metrics.reset, None), (joiner.reset, 1)):
        reset()
        joiner.add_predictions([id(reset)], [0.9]), joiner.add_labels([id(reset)], [1])
        assert joiner.report().to_dict()["metrics"]["labelled_share"] == share


P = np.random.default_rng(0).random((60, 3))
Y = (np.random.default_rng(1).random((60, 3)) < P) * 1
QUERIES = [(Y[row, : 2 + row % 2].tolist(), P[row, : 2 + row % 2].tolist()) for row in range(60)]


@pytest.mark.parametrize(
    "make, y, p, metric, expected",
    [
        (se.MultilabelMetrics, Y, P, "roc_auc_macro", sk.roc_auc_score(Y, P)),
        (
            lambda: se.MultilabelMetrics(score_type="label"),
            Y,
            P > 0.5,
            "f1_micro",
            sk.f1_score(Y, P > 0.5, average="micro"),
        ),
        (lambda: se.RegressionMetrics(outputs=3), Y, P, "r2", sk.r2_score(Y, P)),
        (
            se.RankingMetrics,
            *zip(*QUERIES, strict=True),
            "ndcg@10",
            np.mean([sk.ndcg_score([y], [p], k=10) for y, p in QUERIES]),
        ),
    ],
)
def test_rows_of_lists_join_in_any_order_across_restarts(make, y, p, metric, expected):
    joiner = se.LabelJoiner(make())
    joiner.add_labels(range(20), y[:20], label_time=START)
    joiner.add_predictions(range(10, 40), p[10:40])
    joiner = restarted(joiner)
    for row in range(60):
        joiner.add_predictions(row, p[row])
    joiner.add_labels(range(15, 60), y[15:])
    joiner = restarted(joiner)
    assert joiner.counts == dict(matched=60, waiting=0, expired=0, repeated=35, conflicting=0)
    assert joiner.report()[metric] == pytest.approx(expected)
    assert joiner.report()["labelled_share"] == 1


@pytest.mark.parametrize("as_frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("classes", [None, list("cab")])
def test_the_columns_of_frames_pair_up_by_name(classes, as_frame):
    joiner = se.LabelJoiner(se.MultilabelMetrics(classes=classes))
    joiner.add_predictions(range(60), as_frame(dict(zip("abc", P.T, strict=True))))
    joiner = restarted(joiner)
    joiner.add_labels(range(60), as_frame(dict(zip("cba", Y.T[::-1], strict=True))))
    assert joiner.report()["roc_auc_macro"] == pytest.approx(sk.roc_auc_score(Y, P))


@pytest.mark.parametrize("id", ["waits", "is open"])
@pytest.mark.parametrize("label", [[1, 0, 0], [-1, 0], 1, None, [[[1, 0]]]])
def test_a_list_that_does_not_fit_is_refused_when_it_comes(id, label):
    joiner = se.LabelJoiner(se.RankingMetrics())
    joiner.add_predictions(["waits", "is open"], [[0.9, -np.inf], [0.2, 0.1]])
    joiner.add_labels("is open", [0, 1], label_time=START)
    saved = joiner.to_bytes()
    with pytest.raises(se.InputError):
        joiner.add_labels(id, label, label_time=START + 1)
    assert joiner.to_bytes() == saved and restarted(joiner).report()["mrr"] == 0.5


def test_lists_take_no_default_label():
    with pytest.raises(se.InputError, match="labels are lists"):
        se.LabelJoiner(se.MultilabelMetrics(), "1d", default_label=0)
