import numpy as np
import pytest

import streamevals as se
from benchmarks.alerts import Watch as Judged
from tests.monitor.conftest import HOUR


class Watch(Judged):
    def window(self, labels, scores, **by):
        """The news that an hour of these rows brings."""
        return [
            (event["status"], *event["slice"].values()) for event in self.hour(labels, scores, **by)
        ]


def filled(rows, **by):
    reference = se.Grouped(se.BinaryMetrics(), by)
    reference.update(*rows, by=by)
    return reference


@pytest.mark.parametrize(("rows", "slices", "prevalence"), [(100, 1, 0.5), (3000, 5, 0.08)])
def test_a_steady_stream_at_the_limit_alarms_in_under_one_window_in_100(
    sample, rows, slices, prevalence
):
    reference = filled(sample(50_000, 0.8, prevalence), c=np.arange(50_000) % slices)
    watch = Watch(["roc_auc >= 0.8"], reference, ["c"])
    alarms = [
        watch.alarms(*sample(rows, 0.8, prevalence), c=np.arange(rows) % slices) for _ in range(200)
    ]
    assert np.mean(alarms) < 0.01


@pytest.mark.parametrize("against", ["rule", "reference"])
def test_a_drop_from_80_to_75_is_caught_in_nine_windows_of_ten(sample, against):
    watch = (
        Watch(["roc_auc >= 0.8"])
        if against == "rule"
        else Watch((), filled(sample(5000, 0.8)), only="reference")
    )
    assert np.mean([watch.alarms(*sample(5000, 0.75)) for _ in range(100)]) >= 0.9


def test_a_rule_on_accuracy_waits_for_no_rare_class():
    labels, scores = (np.arange(200) < 5).astype(int), np.where(np.arange(200) % 2, 0.9, 0.1)
    assert Watch(["accuracy >= 0.9"]).window(labels, scores) == [("firing",)]
    assert Watch(["roc_auc >= 0.9"]).window(labels, scores) == []


def test_a_certain_drop_that_is_too_small_to_matter(sample):
    rows = sample(400_000, 0.794)
    assert not Watch(["roc_auc >= 0.8"]).alarms(*rows)
    assert Watch(["roc_auc >= 0.8"], drops=["roc_auc=0.001"]).alarms(*rows)


def test_an_alert_fires_once_and_resolves_once(sample):
    watch = Watch(["roc_auc >= 0.9"])
    news = [watch.window(*sample(4000, auc)) for auc in (0.9, 0.7, 0.6, 0.7, 0.92, 0.9)]
    assert news == [[], [("firing",)], [], [], [("resolved",)], []]


def test_a_slice_is_compared_with_its_own_past(sample):
    def mixed(easy, hard):
        return np.hstack([sample(20_000, easy), sample(500, hard)])

    c = ["easy"] * 20_000 + ["hard"] * 500
    watch = Watch(reference=filled(mixed(0.9, 0.75), c=c), by=["c"], only="reference")
    assert watch.window(*mixed(0.9, 0.75), c=c) == []
    assert watch.window(*mixed(0.9, 0.52), c=c) == [("firing", "hard")]
    later = [watch.window(*sample(20_000, 0.91), c="easy") for _ in range(9)]
    assert sum(later, []) == [("resolved", "hard")]  # noqa: RUF017


def test_small_windows_are_pooled_until_they_can_be_tested():
    watch = Watch(["roc_auc >= 0.8"])
    labels, scores = [0, 1] * 10, np.linspace(0.1, 0.9, 20)
    assert [watch.window(labels, scores) for _ in range(3)] == [[], [], [("firing",)]]
    assert "in 60 rows from 1970-01-01T00:00:00Z to" in watch.alerts.firing[0].message


def test_rules_that_need_no_labels(sample):
    rules = [
        "score_psi < 0.05",
        "score_ks < 0.05",
        "mean_score >= 0.5",
        "estimated_accuracy >= 0.72",
    ]
    watch = Watch(rules, filled(sample(20_000, 0.8)))
    assert not any(watch.alarms(*sample(100, 0.8)) for _ in range(100))
    labels, scores = sample(5000, 0.8)
    watch.hour(labels, 0.3 + scores / 4)
    assert {i.alert for i in watch.alerts.firing} >= {*rules, "score_drift", "estimate"}


def test_a_rule_on_predictions_covers_a_slice_that_is_absent(sample):
    watch = Watch(["predictions >= 5"], by=["c"])
    assert watch.window(*sample(10, 0.8), c=list("ababababab")) == []
    assert watch.window(*sample(10, 0.8), c="a") == [("firing", "b")]


def test_counts_are_taken_at_face_value(sample):
    watch = Watch(["n >= 10"], by=["c"])
    assert watch.window(*sample(10, 0.8), c=list("ababababab")) == []
    assert watch.window(*sample(9, 0.8), c="a") == [("firing",)]


@pytest.mark.parametrize("rule", ["average_precision >= 0.78", "mcc >= 0.44", "ks >= 0.44"])
def test_scores_with_no_standard_error(sample, rule):
    watch = Watch([rule])
    assert not any(watch.alarms(*sample(200, 0.8)) for _ in range(100))
    assert watch.alarms(*sample(5000, 0.6))


def test_regression_rules():
    rng = np.random.default_rng(0)

    def rows(noise):
        truth = rng.standard_t(5, 1000) / (5 / 3) ** 0.5
        return truth, truth + noise * rng.normal(size=1000)

    watch = Watch(["r2 >= 0.75", "rmse <= 0.5"], metrics=se.RegressionMetrics())
    assert not any(watch.alarms(*rows(0.5)) for _ in range(100))
    assert len(watch.window(*rows(0.7))) == 2
    watch = Watch(["p90_absolute_error <= 0.9"], metrics=se.RegressionMetrics())
    assert [watch.alarms(*rows(0.7)) for _ in range(10)] == [False] * 9 + [True]


def test_a_reference_must_be_of_the_task_and_large_enough(sample):
    regression = se.RegressionMetrics()
    regression.update(*sample(100, 0.8))
    with pytest.raises(se.InputError, match="another task"):
        Watch(reference=regression)
    with pytest.raises(se.InputError, match="too small"):
        Watch(reference=filled(sample(20, 0.8)))


def test_a_log_that_lags_closes_its_windows_by_its_own_clock(cli, make_monitor, clock, sample):
    monitor, start = make_monitor(time="t", alert=["roc_auc >= 0.8"]), clock.now - 5 * HOUR
    cli.write("logs/p.csv", "y,p,t\n")
    for minutes in (10, 50, 70):
        assert not monitor.status.firing
        rows = zip(*sample(500, 0.6), strict=True)
        cli.append("logs/p.csv", "".join(f"{y},{p},{start + 60 * minutes}\n" for y, p in rows))
        monitor.cycle()
    assert "in 1,000 rows" in monitor.status.firing[0].message


@pytest.mark.parametrize("joined", [False, True])
def test_a_backlog_that_comes_after_the_start_is_tested_at_once(
    cli, make_monitor, clock, sample, joined
):
    flags = {"labels": ["y.csv"], "id": "id", "settle": "0"} if joined else {}
    monitor = make_monitor(time="t", alert=["roc_auc >= 0.8"], **flags)
    monitor.cycle()
    rows = enumerate(zip(*sample(500, 0.6), strict=True))
    log = "id,y,p,t\n" + "".join(
        f"{i},{y},{p},{clock.now - HOUR * (i > 0)}\n" for i, (y, p) in rows
    )
    for name in ["logs/p.csv", *["y.csv"] * joined]:
        assert not monitor.status.firing
        cli.write(name, log)
        monitor.cycle()
    assert "in 499 rows" in monitor.status.firing[0].message


@pytest.mark.parametrize("name", ["fpr", "selection_rate"])
def test_a_rule_on_a_ratio_is_sent_to_check(make_monitor, name):
    with pytest.raises(se.InputError, match="needs check --relative-to"):
        make_monitor(by=["c"], alert=[f"{name}_ratio < 1.2"])
