import math
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import streamevals as se
from benchmarks import ratios as simulation


def people(rows=4000):
    rng = np.random.default_rng(0)
    race, sex = rng.choice(list("abc"), rows), rng.choice(list("fm"), rows)
    y = rng.integers(2, size=rows)
    p = (rng.random(rows) * 0.6 + 0.3 * y + 0.1 * (race == "b")).round(3)
    return pd.DataFrame({"y": y, "p": p, "race": race, "sex": sex})


def state_of(log):
    state = se.Grouped(se.BinaryMetrics(), by=["sex", "race"])
    state.update(log.y, log.p, by=log[["sex", "race"]])
    return state


def test_each_group_is_set_against_the_one_that_is_otherwise_alike():
    log = people()
    flagged = log[log.y == 0].assign(fpr=lambda rows: rows.p >= 0.5)
    fpr, state = flagged.groupby("race").fpr.mean(), state_of(log)
    found = se.ratios(state, {"race": "a"})
    assert {one.key["race"]: one["fpr_ratio"] for one in found} == approx(dict(fpr / fpr["a"]))
    assert found[0].interval("fpr_ratio") is None and "Ratios to race=a" in str(found)
    assert pickle.loads(pickle.dumps(found[1]))["fpr_ratio"] == found[1]["fpr_ratio"]
    fpr = flagged.groupby(["sex", "race"]).fpr.mean()
    for one in se.ratios(state.result(), {"race": "a"}):
        sex, race = one.key.values()
        assert one["fpr_ratio"] == approx(fpr[sex, race] / fpr[sex, "a"])
    frame = se.ratios(state.result().worst_first("fpr"), {"race": "a"}).to_frame()
    assert len(frame) == 6
    for row in frame.itertuples():
        assert row.fpr == approx(fpr[row.sex, row.race])
        assert row.fpr_ratio == approx(row.fpr / fpr[row.sex, "a"])


def test_an_interval_leaves_out_one_just_when_a_comparison_finds_a_difference():
    for hits in range(41):
        state = se.Grouped(se.BinaryMetrics(), by="arm")
        for arm, found, rows in (("a", 70, 100), ("b", hits, 40)):
            state.update(np.ones(rows), 1.0 * (np.arange(rows) < found), by={"arm": [arm] * rows})
        low, high, _ = se.ratios(state, {"arm": "a"})[1].interval("recall_ratio")
        chance = se.compare_parts(state, a={"arm": "a"}, b={"arm": "b"})["recall"].p_value
        assert (low <= 1 <= high) == (chance >= 0.05) and low <= hits / 40 / 0.7 <= high


def test_intervals_hold_nineteen_times_in_twenty():
    held = simulation.coverage(300, 1000, trials=1000)
    assert held == approx(dict.fromkeys(held, 0.95), abs=0.025)


def test_a_gate_tries_every_group_but_the_base():
    state = state_of(people())
    gate = se.check(state, ["fpr_ratio <= 1.25", "fpr < 0.9"], relative_to={"race": "a"})
    assert [one.group for one in gate.outcomes if one.is_ratio] == ["race=b", "race=c"]
    assert [one.group for one in gate.failures] == ["race=b"] and len(gate.outcomes) == 5
    assert "95% interval" in str(gate)


def test_a_gate_passes_nothing_that_it_could_not_judge():
    log, rule, base = people(), "fpr_ratio <= 9", {"race": "a"}
    assert se.check(state_of(log), rule, relative_to=base)
    alone, small_base = log[log.race == "a"], log[(log.race != "a") | (log.index < 30)]
    for rows in (alone, small_base):
        gate = se.check(state_of(rows), rule, relative_to=base)
        assert not gate and "nothing was checked" in str(gate)
    flawless = state_of(log.assign(p=log.p.where(log.race != "a", log.y)))
    gate = se.check(flawless, rule, relative_to=base)
    assert not gate and math.isnan(gate.failures[0].value)
    assert gate.failures[0].reason == "the fpr of race=a is not above 0"


def test_a_base_that_has_gone_silent_is_too_old():
    log, state = people(), se.Grouped(se.BinaryMetrics(), by="race", every="1d")
    state.update(log.y, log.p, by={"race": log.race}, time=time.time() - 1e6 * (log.race == "a"))
    gate = se.check(state, "fpr_ratio <= 9", relative_to={"race": "a"}, max_age="2d")
    assert not gate.failures and "race=a has no labelled row" in gate.problems[0]


@pytest.mark.parametrize(
    ("rule", "base", "message"),
    [
        ("fpr_ratio < 2", None, "needs check --relative-to"),
        ("fpr_ratio < 2", {"race": "z"}, "None of these rows has race=z"),
        ("fpr_ratio < 2", {"rase": "a"}, "not sliced by"),
        ("fpr_ratio < 2", "race=a", "column and value"),
        ("fp_ratio < 2", {"race": "a"}, "grows with the rows"),
        ("mcc_ratio < 2", {"race": "a"}, "may be negative"),
    ],
)
def test_refusals(rule, base, message):
    with pytest.raises(se.InputError, match=message):
        se.check(state_of(people(200)), rule, relative_to=base)
