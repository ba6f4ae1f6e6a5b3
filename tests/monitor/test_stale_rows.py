"""Older rows that are pooled into a window must not make the newest pane look judged."""

import numpy as np
import pytest

import streamevals as se
from benchmarks.alerts import Watch
from tests.monitor.conftest import HOUR
from tests.monitor.test_incidents import JOINED, RULE, WATCH, look


def states(watch, hours):
    """After each of these hours of labels and scores."""
    return [(watch.hour(*rows), watch.judge.state(None).state)[1] for rows in hours]


def stuck(rows, label=0):
    return np.full(len(rows[0]), label), rows[1]


@pytest.mark.parametrize(
    ("rule", "label"),
    [("roc_auc >= 0.7", 0), ("roc_auc >= 0.7", 1), ("recall >= 0.3", 0), ("log_loss <= 5", 0)],
)
def test_a_class_that_vanishes_fires_until_it_is_back(sample, rule, label):
    watch = Watch([rule], keep="7d")
    assert states(watch, [sample(400, 0.85) for _ in range(3)]) == ["ok"] * 3
    assert states(watch, [stuck(sample(400, 0.85), label) for _ in range(20)]) == ["alerting"] * 20
    (incident,) = watch.alerts.incidents
    assert incident.since == 3 * HOUR and "earlier panes lead one to expect" in incident.message
    assert states(watch, [sample(400, 0.85)]) == ["ok"]


def test_a_class_that_vanishes_in_one_slice_fires_against_a_reference(sample):
    reference, c = se.BinaryMetrics(), np.arange(4000) % 2
    reference.update(*sample(50_000, 0.85))
    watch = Watch(reference=reference, by=["c"], only="reference")
    watch.hour(*sample(4000, 0.85), c=c)
    labels, scores = sample(4000, 0.85)
    events = watch.hour(labels * c, scores, c=c)
    assert [e["slice"] for e in events if "roc_auc is undefined" in e["message"]] == [{"c": "0"}]


def test_all_but_one_of_many_classes_vanish():
    watch = Watch(["f1_macro >= 0.5"], metrics=se.MulticlassMetrics(score_type="label"))
    labels = np.arange(300) % 3
    assert states(watch, [(labels, labels), (labels * 0, labels * 0)]) == ["ok", "alerting"]


def test_a_class_that_dwindles_is_in_doubt(sample):
    watch, few = Watch([RULE], keep="7d"), (np.arange(400) < 1, np.linspace(0.9, 0.1, 400))
    assert states(watch, [sample(400, 0.85), *[few] * 10]) == ["ok", *["unknown"] * 10]


def test_rare_positives_are_pooled_and_judged_until_they_stop(sample):
    watch = Watch([RULE], keep="7d")
    found = states(watch, [sample(1000, 0.9, 0.002) for _ in range(100)])
    assert set(found[30:]) == {"ok"} and not watch.alerts.incidents
    assert states(watch, [stuck(sample(1000, 0.9, 0.002)) for _ in range(24)])[-1] == "alerting"


def test_scores_that_turn_over_are_in_doubt_before_their_positives_are_enough(sample):
    watch = Watch([RULE], keep="7d")
    assert states(watch, [sample(1000, 0.95, 0.002) for _ in range(60)])[-1] == "ok"
    turned = [
        (labels, 1 - scores) for labels, scores in (sample(1000, 0.95, 0.002) for _ in "abcd")
    ]
    assert "ok" not in states(watch, turned)[2:]


def test_scores_that_stick_are_in_doubt_at_once(sample):
    watch = Watch([RULE], keep="7d")
    assert states(watch, [sample(1000, 0.95, 0.002) for _ in range(60)])[-1] == "ok"
    assert states(watch, [(sample(1000, 0.95, 0.002)[0], np.full(1000, 0.3))]) == ["unknown"]
    assert "every score is the same" in watch.judge.state(None).reason


@pytest.mark.parametrize(("rows", "panes"), [(1, 6), (3, 2), (10, 1), (25, 1)])
def test_scores_that_stick_in_small_panes_are_in_doubt(sample, rows, panes):
    watch = Watch([RULE], keep="7d")
    assert states(watch, [sample(rows, 0.97) for _ in range(150 // rows)])[-1] == "ok"
    found = states(watch, [(sample(rows, 0.97)[0], np.full(rows, 0.3)) for _ in range(panes + 9)])
    assert "ok" not in found[panes - 1 :]


def test_scores_that_stick_in_a_small_slice(make_monitor, hour, deliver):
    france = [hour(ago, "fr", auc=0.97, n=4) for ago in range(40)]
    france[:3] = [each.assign(p=0.3) for each in france[:3]]
    deliver(*map(hour, range(40)), *france)
    state, reason, _ = look(make_monitor(**WATCH))
    assert state == "unknown"
    assert reason.startswith("c=fr: roc_auc cannot be judged: every score is the same, in 8 rows")


def test_predictions_of_other_tasks_that_stick():
    rng, classes = np.random.default_rng(0), np.arange(9) % 3
    for rule, metrics, truth, draw in (
        ("mae <= 99", se.RegressionMetrics(), classes * 7.7, lambda: rng.random(9)),
        ("log_loss <= 9", se.MulticlassMetrics(), classes, lambda: rng.dirichlet([5] * 3, 9)),
    ):
        watch = Watch([rule], metrics=metrics, keep="7d")
        assert states(watch, [(truth, draw()) for _ in range(20)])[-1] == "ok"
        assert states(watch, [(truth, draw()[[0] * 9])]) == ["unknown"]
        assert "every score is the same" in watch.judge.state(None).reason


@pytest.mark.parametrize("rows", [1, 6])
def test_small_panes_of_a_model_with_few_scores_are_not_in_doubt(sample, rows):
    watch, hours = Watch(["roc_auc >= 0.6"], keep="7d"), [sample(rows, 0.97) for _ in range(250)]
    found = states(watch, [(labels, scores.round() * 0.8 + 0.1) for labels, scores in hours])
    assert set(found[100:]) == {"ok"}


def test_a_class_that_is_absent_every_night_fires_only_on_the_first(sample):
    watch = Watch([RULE], keep="7d")
    days = [
        states(watch, [sample(400, 0.85), *(stuck(sample(400, 0.85)) for _ in range(3))])
        for _ in range(3)
    ]
    assert days == [["ok", *["alerting"] * 3], *[["ok", *["unknown"] * 3]] * 2]


def test_a_metric_with_enough_rows_is_not_pooled_for_the_sake_of_another():
    labels, watch = np.arange(1000) < 2, Watch([RULE, "accuracy >= 0.9"], keep="7d")
    assert states(watch, [(labels, labels * 0.9)] * 20)[-1] == "ok"
    watch.hour(labels, np.where(np.arange(1000) < 400, 0.6, 0.1) + labels * 0.3)
    assert [incident.alert for incident in watch.alerts.firing] == ["accuracy >= 0.9"]


@pytest.mark.parametrize(
    ("rule", "metrics"),
    [(RULE, None), ("mean_score >= 0.1", None), ("mae <= 1", se.RegressionMetrics())],
)
def test_a_few_rows_are_not_judged_by_a_far_larger_pane(sample, rule, metrics):
    watch = Watch([rule], metrics=metrics)
    assert states(watch, [sample(2000, 0.85), sample(5, 0.85)]) == ["ok", "unknown"]
    assert watch.judge.state(None).reason.startswith("too few recent rows to judge")


def test_weights_that_are_all_0(make_monitor, hour, deliver):
    deliver(hour(3).assign(w=2), hour(2).assign(w=0), hour(1).assign(w=0), hour(0).assign(w=0))
    state, reason, _ = look(make_monitor(**WATCH, weight="w"))
    assert state == "alerting" and "every row has a weight of 0" in reason


def test_a_feed_of_positives_that_dies(make_monitor, hour, deliver):
    rows = [hour(ago) for ago in (4, 3, 2, 1, 0)]
    deliver(*(each.drop(columns="y") for each in rows))
    deliver(rows[0].query("y == 1"), to="labels")
    monitor = make_monitor(**JOINED, default_label="0", wait="1s", label_silence="1d")
    assert ("firing", RULE) in look(monitor)[2]


@pytest.mark.parametrize(("rows", "labelled"), [(20, 0), (1000, 8)])
def test_a_slice_whose_labels_dry_up(make_monitor, hour, deliver, rows, labelled):
    def france(ago):
        found = hour(ago, "fr", auc=0.95, n=rows)
        return found if ago > 4 else found.assign(y=found.y.astype("Int64")[:labelled])

    deliver(*(each for ago in range(20) for each in (hour(ago), france(ago))))
    state, reason, _ = look(make_monitor(**WATCH))
    assert state == "unknown" and reason.startswith("c=fr: ") and "labelled rows" in reason


@pytest.mark.parametrize(("panes", "state"), [(1, "unknown"), (12, "alerting")])
def test_clusters_take_more_panes_to_show_that_a_class_is_gone(
    make_monitor, hour, deliver, panes, state
):
    rows = [hour(ago, n=200) for ago in range(24 + panes, -1, -1)]
    deliver(*rows[:24], *(each.assign(y=0) for each in rows[24:]))
    assert look(make_monitor(time="t", alert=[RULE], cluster="id"))[0] == state
