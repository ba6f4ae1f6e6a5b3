"""Metrics that a user writes."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import streamevals as se
from tests.catalogue import shortfall

rng = np.random.default_rng(0)
Y, P = rng.normal(size=(2, 200))


@se.metric(better="lower")
def cost(fp, fn):
    """What the mistakes cost."""
    return fp + 7 * fn


def fed(accumulator, *rows, **more):
    accumulator.update(*rows, **more)
    return accumulator


def test_a_function_of_the_rows_is_a_mean_with_its_tests():
    report = fed(se.RegressionMetrics(metrics=[shortfall]), Y, P).result()
    rows = shortfall(Y, P)
    assert report["shortfall"] == approx(rows.mean())
    expected = stats.ttest_1samp(rows, 0).confidence_interval()
    assert report.intervals["shortfall"] == approx(expected, rel=1e-4)
    found = se.compare_paired(Y, P, P + 0.1 * Y, se.RegressionMetrics(metrics=[shortfall]))
    expected = stats.ttest_rel(shortfall(Y, P + 0.1 * Y), rows).confidence_interval()
    assert found["shortfall"].interval == approx(expected, rel=1e-4) and found.verdict == "better"


def test_a_function_of_metrics_may_branch_and_divide_by_zero():
    @se.metric(better="higher")
    def odds(tp, fp, cost):
        return tp / fp if cost < 100 else -1

    shops = se.Grouped(se.BinaryMetrics(metrics=[odds, cost]), "shop")
    shops.update([1, 0, 1, 1], [0.9, 0.8, 0.7, 0.1], by={"shop": list("aabb")})
    a, b = shops.result()
    assert dict(a) == {"odds": 1, "cost": 1} and "no finite value" in b.reasons["odds"]
    assert a.metric("cost").meaning == "What the mistakes cost."
    assert shops.result().worst_first("cost")[0].key == {"shop": "b"}


def test_a_total_is_compared_only_on_the_same_rows():
    y, metrics = Y > 0, se.BinaryMetrics(score_type="logit", metrics=[cost])
    assert se.compare_paired(y, P, P + 3 * Y, metrics).verdict == "better"
    with pytest.raises(se.InputError, match="compare_paired"):
        se.compare(fed(metrics.blank(), y, P), fed(metrics.blank(), y[:50], P[:50]))


@pytest.mark.parametrize(
    "make, y, p, seen",
    [
        (lambda **o: se.BinaryMetrics(positive="a", **o), ["b", "a"], [0.1, 0.2], [0, 1]),
        (lambda **o: se.MulticlassMetrics(classes=["b", "a"], **o), ["a"], [[0.1, 0.9]], ["a"]),
        (lambda **o: se.MulticlassMetrics(score_type="label", **o), [7, 9], [9, 3], [7, 9]),
        (se.MultilabelMetrics, [[0, 1]], [[0.1, 0.2]], [[0, 1]]),
        (se.RankingMetrics, [[0, 3]], [[5, 4]], [[0, 3]]),
        (se.RegressionMetrics, [1e9], [0.1], [1e9]),
    ],
)
def test_it_gets_the_rows_as_they_were_given(make, y, p, seen):
    calls = []

    @se.metric(better=None)
    def spy(y_true, y_pred):
        calls.append((y_true.tolist(), y_pred.tolist()))
        return np.ones(y_true.shape)

    assert fed(make(metrics=[spy]), y, p).result()["spy"] == 1 and calls == [(seen, p)]


@pytest.mark.parametrize("wrap", [lambda a: a, se.Grouped, lambda a: se.Rolling(a, 500)])
def test_a_state_shows_and_merges_without_the_function(wrap):
    original = fed(wrap(se.RegressionMetrics(metrics=["mae", shortfall])), Y, P)
    loaded = se.from_bytes(original.to_bytes())
    assert se.check(loaded + loaded, f"shortfall < {shortfall(Y, P).mean() + 1e-9}")
    with pytest.raises(se.InputError, match=r"metrics=\[shortfall\]"):
        loaded.update(1.0, 2.0)
    given = se.from_bytes(original.to_bytes(), metrics=[shortfall])
    for one in (given, pickle.loads(pickle.dumps(original)), loaded + original.blank()):
        assert fed(one, 1.0, 2.0).n == 201


def test_a_function_of_metrics_is_given_again_on_loading():
    saved = fed(se.BinaryMetrics(metrics=["f1", cost]), [1, 0], [0.1, 0.9]).to_bytes()
    assert "metrics=[cost]" in se.from_bytes(saved).result().reasons["cost"]
    report = se.from_bytes(saved, metrics=[cost]).result()
    assert report["cost"] == pickle.loads(pickle.dumps(report))["cost"] == 8
    other = se.metric(better="lower", name="cost")(lambda fp: fp)
    with pytest.raises(se.MergeError, match="cost"):
        se.from_bytes(saved) + se.BinaryMetrics(metrics=["f1", other])


@pytest.mark.parametrize(
    "function, error",
    [
        (lambda y_true, y_pred: (y_true - y_pred).mean(), se.InputError),
        (lambda y_true, y_pred: {}[1], KeyError),
    ],
)
def test_a_faulty_function_raises_at_once_and_loses_nothing(function, error):
    metrics = se.RegressionMetrics(metrics=[se.metric(better=None, name="mine")(function)])
    with pytest.raises(error):
        metrics.update(1.0, 2.0)
    assert metrics.n == 0 and metrics.result().reasons == {"mine": "there are no rows"}


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda: se.metric(better="less"), "lower"),
        (lambda: se.metric(better=None)(lambda fp: fp), "name="),
        (lambda: se.metric(better=None, name="a")(lambda y_true, fp: fp), "y_true and y_pred"),
        (lambda: [lambda fp: fp], "@metric"),
        (lambda: [se.metric(better=None, name="f1")(lambda fp: fp)], "already"),
        (lambda: [se.metric(better=None, name="a")(lambda recal: recal)], "'recall'"),
        (lambda: [cost, se.metric(better=None, name="cost")(lambda fp: fp)], "Two metrics"),
    ],
)
def test_a_bad_declaration_is_refused(make, words):
    with pytest.raises(se.InputError, match=words):
        se.BinaryMetrics(metrics=make())


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["dask", "spark"])
def test_both_forms_reach_the_workers(engine):
    @se.metric(better="lower")
    def excess(y_true, y_pred):
        return np.maximum(y_pred - y_true, 0)

    @se.metric(better="lower")
    def both(excess, mae):
        return excess + mae

    frame = pd.DataFrame({"label": Y, "score": P, "shop": np.arange(200) % 2})
    blank = se.Grouped(se.RegressionMetrics(metrics=[excess, both]), "shop")
    if engine == "dask":
        import dask.dataframe as dd

        from streamevals.integrations.dask import local_client

        with local_client(2):
            found = se.evaluate(dd.from_pandas(frame, npartitions=4), blank)
    else:
        from examples.engines.local import local_spark

        with local_spark() as spark:
            found = se.evaluate(spark.createDataFrame(frame).repartition(4), blank)
    assert found.total().result()["both"] == approx(excess(Y, P).mean() + abs(P - Y).mean())


SCRIPT = """
import streamevals as se

@se.metric(better="lower")
def cost(fp: float, fn: float) -> float:
    return fp + 7 * fn

def whole(groups: se.Grouped[se.BinaryMetrics]) -> float:
    return groups.total().result()["f1"] + groups.result().mean("cost")

def recent() -> float:
    return se.Rolling(se.R2(), 9).window().result()

def sliced() -> se.Reports:
    return se.Rolling(se.Grouped(se.R2(), "a"), 9).window().result(by="a")

whole(se.Grouped(se.BinaryMetrics(metrics=["f1", cost], weight_type="count")))
se.BinaryMetrics(weight_type="counts")  # type: ignore[arg-type]
"""


@pytest.mark.heavy
def test_a_users_script_passes_strict_type_checks(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", str(tmp_path / "script.py")]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
