import numpy as np
import pandas as pd
import pytest
from scipy import special

import streamevals as se


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    y, day = rng.integers(2, size=3000), np.arange(3000) % 10 + 1
    p = special.expit(rng.normal(size=3000) + np.where(day > 7, 1, 2) * (y - 0.5))
    times = [f"2024-03-{one:02}" for one in day]
    slices = {
        name: rng.choice(values, 3000)
        for name, values in (("arm", ["old", "new"]), ("shop", [1, 2]))
    }
    return pd.DataFrame({"y": y, "p": p, "day": day, "time": times, **slices})


def state_of(log, **options):
    state = se.Grouped(se.BinaryMetrics(), by=["arm", "shop"], every="1d", **options)
    state.update(log.y, log.p, by=log[["arm", "shop"]], time=log.time)
    return state


def assert_of_rows(found, a, b):
    expected = se.compare(state_of(a), state_of(b))
    assert (found.a.n, found.b.n) == (len(a), len(b))
    assert found["roc_auc"].interval == pytest.approx(expected["roc_auc"].interval)


def test_two_slices(log):
    found = se.compare_parts(state_of(log), a={"arm": "old"}, b={"arm": "new"}, where={"shop": 2})
    assert_of_rows(found, *(log[(log.arm == arm) & (log.shop == 2)] for arm in ("old", "new")))
    assert found.names == ("arm=old", "arm=new")


def test_two_periods(log):
    found = se.compare_parts(state_of(log), last="3d", against="previous", by="shop")
    assert_of_rows(found, log[log.day.between(5, 7)], log[log.day > 7])
    assert found.names == ("2024-03-05 to 2024-03-07", "2024-03-08 to 2024-03-10")
    assert found.verdict == "worse" and len(found.explanation.slices) == 2


def test_a_period_before_the_first_row_has_too_few(log):
    found = se.compare_parts(state_of(log), last="10d", against="previous")
    assert found.verdict == "too few rows" and found.fails_if("worse")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name two slices"),
        ({"a": {"arm": "old"}}, "both slices"),
        ({"a": "arm=old", "b": "arm=new"}, "column and value"),
        ({"a": {"arm": "old"}, "b": {"arm": "neww"}}, "No row has arm=neww"),
        ({"a": {"arm": "old"}, "b": {"arm": "old"}}, "same rows"),
        ({"a": {"arm": "old"}, "b": {"shop": 1}}, "same rows"),
        ({"a": {"arm": "old"}, "b": {"arm": "new"}, "where": {"arm": "old"}}, "both name"),
        ({"against": "previous"}, "length of a period"),
        ({"against": "next", "last": "1d"}, "previous"),
        ({"against": "previous", "last": "4d"}, "beyond what is kept"),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(se.InputError, match=message):
        se.compare_parts(state_of(log, keep="7d"), **options)


def test_rows_are_not_compared_with_themselves(log):
    state, counts = state_of(log), se.BinaryMetrics(score_type="label")
    errors = se.RegressionMetrics(metrics=["mae"])
    counts.update(log.y, log.p > 0.5)
    errors.update(log.y, log.p)
    for a, b in [
        (state, state),
        (counts, counts),
        *((one, se.from_bytes(one.to_bytes())) for one in (state, state.total(), errors)),
        (state, state.result(last="2d")),
        (state.result(by="shop", where={"arm": "old"}), state.result(last="2d").by_slice()),
    ]:
        with pytest.raises(se.InputError, match="same rows"):
            se.compare(a, b)
    with pytest.raises(se.InputError, match="same column"):
        se.compare_paired(log.y, log.p, log.p)


def test_rows_that_merely_agree_are_compared(log):
    weeks = [se.BinaryMetrics(score_type="label") for _ in range(2)]
    for week in weeks:
        week.update([0, 1] * 50, [0, 1] * 50)
    assert se.compare(*weeks).verdict == "too close to tell"
    assert se.compare_paired(log.y, log.p, log.p.copy()).verdict == "too close to tell"
