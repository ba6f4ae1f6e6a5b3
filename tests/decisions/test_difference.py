import numpy as np
from pytest import approx
from scipy import stats

import streamevals as se
from streamevals.decisions.difference import from_limit, unpaired


def report_of(accumulator, *rows):
    accumulator.update(*rows)
    return accumulator.report()


def with_hits(hits, rows):
    return report_of(se.BinaryMetrics(), np.ones(rows), 1.0 * (np.arange(rows) < hits))


def test_two_rates_get_newcombes_interval():
    a, b = (stats.binomtest(*n).proportion_ci(method="wilson") for n in ((48, 80), (56, 70)))
    found = unpaired("accuracy", with_hits(48, 80), with_hits(56, 70))
    low, high = 0.2 - np.hypot(0.8 - b.low, a.high - 0.6), 0.2 + np.hypot(b.high - 0.8, 0.6 - a.low)
    assert found.difference == approx(0.2)
    assert found.interval == approx((low, high))


def test_two_losses_get_about_welchs_p_value():
    rng = np.random.default_rng(0)
    a, b = rng.exponential(1, 4000), rng.exponential(1.04, 4000)
    found = unpaired("mae", *(report_of(se.RegressionMetrics(), 0 * x, x) for x in (a, b)))
    assert found.p_value == approx(stats.ttest_ind(a, b, equal_var=False).pvalue, rel=0.02)
    assert found.difference == approx(b.mean() - a.mean())


def test_the_p_value_agrees_with_the_interval():
    for hits in range(41):
        for found in (
            unpaired("recall", with_hits(70, 100), with_hits(hits, 40)),
            from_limit("recall", 0.7, with_hits(hits, 40)),
        ):
            assert (found.p_value < 0.05) != (found.interval[0] <= 0 <= found.interval[1])


def test_an_undefined_metric_has_no_test():
    assert set(unpaired("roc_auc", with_hits(3, 5), with_hits(4, 5)).to_dict().values()) == {None}
