import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import streamevals as se


def of(values, **options):
    distribution = se.Distribution(**options)
    distribution.update(values)
    return distribution


@pytest.mark.parametrize("n", [12, 100_000])
def test_a_distribution_is_numpys(n):
    values = 3 - np.random.default_rng(0).lognormal(2, 1, n)
    report = of(values).result()
    exact = {name: getattr(np, name)(values) for name in ("mean", "std", "min", "max")}
    assert {name: report[name] for name in exact} == approx(exact)
    for name, share in [("median", 0.5), ("quantile@0.95", 0.95), ("quantile@0.01", 0.01)]:
        quantile = np.quantile(values, share, method="averaged_inverted_cdf")
        low, high = report.bounds_of(name)
        assert low <= quantile <= high and report[name] == approx(quantile, rel=2e-3)
    interval = stats.t.interval(0.95, n - 1, values.mean(), stats.sem(values))
    assert report.intervals["mean"] == approx(interval, rel=0.02)


def test_comparisons_are_t_tests_in_the_direction_given():
    rng = np.random.default_rng(0)
    a = rng.normal(0, 1, 2000)
    b = a + rng.normal(0.08, 1, 2000)
    paired = se.compare_paired(a, b, se.Distribution(better="lower"))
    assert paired.verdict == "worse"
    assert paired["mean"].p_value == approx(stats.ttest_rel(a, b).pvalue, rel=1e-2)
    assert se.compare_paired(None, a, b, se.Distribution(), better="higher").verdict == "better"
    apart = se.compare(of(a), of(b), better="higher")
    assert apart["mean"].p_value == approx(stats.ttest_ind(a, b, equal_var=False).pvalue, rel=1e-2)
    assert se.compare(of(a, better="lower"), of(a + 1)).verdict == "worse"
    for better in (None, "lower"):
        with pytest.raises(se.InputError, match="which way"):
            se.compare(of(a), of(b, better=better and "higher"), better=better)


def test_frames_need_no_labels():
    frame = pd.DataFrame({"ms": [1, 2, 6], "w": [1, 1, 2], "shop": list("aab"), "c": list("xxy")})
    assert se.evaluate(frame, se.Distribution(), y_pred="ms", weight="w").result()["mean"] == 3.75
    groups = se.evaluate(frame, se.Grouped(se.Distribution(better="higher"), "shop"), y_pred="ms")
    assert [report["max"] for report in groups.result().worst_first("mean")] == [2, 6]
    assert se.evaluate(frame, se.Predictions(se.ConfusionMatrix()), y_pred="c").n == 3


@pytest.mark.parametrize("wrap", [se.Grouped, lambda inner: se.Rolling(inner, 5)])
def test_labels_are_not_taken_for_weights(wrap):
    with pytest.raises(se.InputError, match="no labels"):
        wrap(se.Distribution()).update([1, 0], [0.9, 0.2])


@pytest.mark.parametrize("values", [[1, np.nan], [np.inf], ["a"], [[1, 2], [3, 4]], None])
def test_what_is_no_number_is_refused(values):
    with pytest.raises(se.InputError):
        of(values)
