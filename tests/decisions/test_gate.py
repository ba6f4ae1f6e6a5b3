import time

import numpy as np
import pytest

import streamevals as se

THIS_HOUR = time.time() // 3600


@pytest.fixture
def shops():
    grouped = se.Grouped(se.BinaryMetrics(), by="shop")
    for shop, scores, times in (("a", [0.9, 0.1], 50), ("b", [0.4, 0.6], 15), ("c", [0.1, 0.9], 2)):
        grouped.update([1, 0] * times, scores * times, by={"shop": shop})
    return grouped


def test_an_accumulator_is_checked_as_a_whole(shops):
    assert se.check(shops, ["accuracy > 0.7", "n >= 134"])
    assert not se.check(shops, "n > 134")


def test_groups_are_checked_one_by_one_if_they_have_the_rows(shops):
    gate = se.check(shops.result(), "accuracy > 0.7")
    assert ([failure.group for failure in gate.failures], gate.too_small) == (["shop=b"], 1)
    assert se.check(shops.result(), "accuracy > 0.7", min_rows=31)


def test_a_gate_that_checks_nothing_fails(shops):
    assert "no group has 101 rows" in str(gate := se.check(shops.result(), "f1 > 0", min_rows=101))
    assert not gate and not se.check(se.BinaryMetrics(), "fp < 1")
    with pytest.raises(se.InputError, match="no rule"):
        se.check(shops, [])


def test_an_undefined_metric_fails_with_its_reason():
    recent = se.Rolling(se.ROCAUC(), size=2)
    recent.update([0, 1, 1], [0.1, 0.5, 0.6])
    gate = se.check(recent, ["roc_auc >= 0", "roc_auc <= 1"])
    assert len(gate.failures) == 2 and "since no label is negative" in str(gate)


def test_a_near_miss_shows_its_digits():
    errors = se.RegressionMetrics()
    errors.update([0], [0.500001])
    assert "0.500001  FAILED" in str(se.check(errors, "mae <= 0.5"))


def test_of_many_groups_only_failures_are_listed():
    grouped = se.Grouped(se.RegressionMetrics(), by="shop")
    grouped.update([0] * 200, range(200), by={"shop": range(200)})
    text = str(se.check(grouped.result(), "mae < 198", min_rows=1))
    assert text.count("shop=") == 2 and text.endswith("Failed 2 of 200: mae < 198.")


def test_min_rows_checks_each_slice_of_a_grouped():
    groups = se.Grouped(se.BinaryMetrics(), by="k")
    groups.update(
        [0, 1] * 200, [0.1, 0.9] * 150 + [0.9, 0.1] * 50, by={"k": [*"a" * 300, *"b" * 100]}
    )
    assert se.check(groups, "roc_auc > 0.7")
    assert not se.check(groups, "roc_auc > 0.7", min_rows=50)


def test_a_limit_inside_the_bounds_does_not_pass():
    scores = np.random.default_rng(0).random(2000)
    metrics = se.BinaryMetrics(max_bins=16)
    metrics.update(scores[::-1] < scores, scores)
    low, high = metrics.result().bounds["roc_auc"]
    assert se.check(metrics, [f"roc_auc >= {low}", f"roc_auc <= {high}"])
    gate = se.check(metrics, [f"roc_auc {sign} {(low + high) / 2}" for sign in (">=", "<")])
    assert len(gate.failures) == 2 and "too near the limit to tell" in str(gate)


def hourly(**hours_ago):
    grouped = se.Grouped(se.BinaryMetrics(), by="shop", every="1h")
    for shop, hours in hours_ago.items():
        for ago in hours:
            grouped.update([1, 0] * 20, [0.9, 0.1] * 20, by={"shop": shop}, time=at(ago))
    return grouped


def at(hours_ago):
    return (THIS_HOUR - hours_ago) * 3600


def test_a_rule_on_volume_is_tried_on_small_and_silent_slices(shops):
    assert [one.group for one in se.check(shops.result(), "n >= 10").failures] == ["shop=c"]
    recent = hourly(a=[9, 1], b=[9]).result(by="shop", last="2h")
    gate = se.check(recent, ["n >= 10", "f1 > 0.5"])
    assert [(one.group, one.value) for one in gate.failures] == [("shop=b", 0)]
    assert "too few rows: 1 (shop=b)" in str(gate)
    assert se.check(recent.worst_first("n"), "n >= 10").failures
    assert se.check(recent[:0], "n >= 10").problems == ["there are no rows."]


def test_each_run_of_panes_that_lacks_a_slice_fails_once():
    shops = hourly(a=[9, 8, 4, 3, 2, 1], late=[2, 1], gone=[9])

    def silences(groups):
        failures = se.check(groups, "n >= 10").failures
        return {(f.report.key.get("shop"), f.report.start.timestamp()) for f in failures}

    assert silences(shops.result()) == {("a", at(7)), ("gone", at(8))}
    assert silences(shops.result(by="shop", every="1h", last="3h")) == {("gone", at(3))}
    assert silences(shops.result().over_time()) == {(None, at(7))}


def test_it_tells_the_span_that_it_tested():
    days = se.Grouped(se.BinaryMetrics(), every="1d")
    days.update([1, 0], [0.9, 0.1], time=["2024-03-01T10:00", "2024-03-04T10:00"])
    span = {"start": "2024-03-01T00:00:00Z", "end": "2024-03-05T00:00:00Z"}
    assert se.check(days, "n > 0").to_dict()["tested"] == span
    last = se.check(days.result(last="2d", every="1d"), "n > 0")
    assert "from 2024-03-03T00:00:00Z up to 2024-03-05T00:00:00Z" in str(last)


def test_stale_rows_fail_by_slice_and_the_future_does_not_freshen_them():
    shops = hourly(a=[1], b=[30, -1000])
    assert se.check(shops, "f1 > 0.5", max_age="3h")
    assert se.check(shops, "f1 > 0.5", min_rows=1, max_age="2d")
    (problem,) = se.check(shops, "f1 > 0.5", min_rows=1, max_age="3h").problems
    assert "shop=b has no row after" in problem and "shop=a" not in problem


def test_an_age_that_cannot_be_told_is_refused(shops):
    with pytest.raises(se.InputError, match="needs panes"):
        se.check(shops, "n > 0", max_age="1d")
    with pytest.raises(se.InputError, match="Panes of 1h cannot tell an age of 5m"):
        se.check(hourly(a=[1]), "n > 0", max_age="5m")


def test_a_window_neither_hides_a_stale_slice_nor_follows_a_misdated_row():
    recent = hourly(a=[1], gone=[30], odd=[-1000]).result(by="shop", last="3h")
    assert [report.key["shop"] for report in recent] == ["a"]
    assert "shop=gone has no row after" in se.check(recent, "f1 > 0.5", max_age="3h").problems[0]


def test_a_ratio_is_not_passed_on_one_negative_row():
    groups = se.Grouped(se.BinaryMetrics(), by="g")
    groups.update([0, 0, 1] * 40, [0.9, 0.1, 0.9] * 40, by={"g": "base"})
    groups.update([0] + [1] * 40, [0.1] + [0.9] * 40, by={"g": "few"})
    gate = se.check(groups, "fpr_ratio <= 1.25", relative_to={"g": "base"})
    assert not gate and "(g=few)" in str(gate)
    assert se.check(groups, "recall_ratio >= 0.8", relative_to={"g": "base"})
