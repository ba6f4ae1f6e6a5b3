import pytest

import streamevals as se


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
    assert "no group has 101 rows" in str(gate := se.check(shops.result(), "n > 0", min_rows=101))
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
