import math
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx

from streamevals.statistics.grouping import Scattered, Whole
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.reductions import dot


def of(kind, values, weight=None):
    return kind.of(values, weight, Whole(len(values)))


def exact_spread(values):
    fractions = list(map(Fraction, values.tolist()))
    mean = sum(fractions) / len(fractions)
    return float(sum((value - mean) ** 2 for value in fractions))


@pytest.mark.parametrize("offset", [0, 1e6, 1e12, -1e15])
def test_spread_survives_any_offset_in_batches_and_row_by_row(offset):
    values = offset + np.random.default_rng(0).normal(size=2000)
    by_row = Moments()
    for value in values.tolist():
        by_row.add(value, 1.0)
    in_parts = Moments().merge(*(of(Moments, part) for part in np.array_split(values, 70)))
    for moments in (of(Moments, values), by_row, in_parts):
        assert moments.spread == approx(exact_spread(values), rel=1e-12)
        assert moments.mean == approx(math.fsum(values) / 2000, rel=1e-12)


def test_each_group_keeps_its_digits_at_its_own_offset():
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 4, 2000)
    values = np.array([0, 1e6, 1e12, -1e15])[ids] + rng.normal(size=2000)
    halves = Moments.of(values, None, Scattered(ids + 4 * (np.arange(2000) % 2), 8))
    spreads = halves.merge_groups(Scattered(np.arange(8) % 4, 4)).spread
    assert spreads == approx([exact_spread(values[ids == id]) for id in range(4)], rel=1e-12)


@pytest.mark.parametrize("value", [0.1, 1 / 3, 1e9 + 0.7, -7e-30])
def test_a_constant_has_no_spread_whatever_its_weights(value):
    weights = np.random.default_rng(0).random((3, 999))
    assert Moments().merge(*(of(Moments, np.full(999, value), w) for w in weights)).spread == 0


def test_the_standard_error_treats_weights_as_sampling_weights():
    x, w = np.random.default_rng(0).exponential(size=(2, 500))
    w[:100] = 1
    mean = of(Mean, x[:100]).merge(of(Mean, x[100:], w[100:]))
    expected = np.sqrt(np.sum(w**2 * (x - np.average(x, weights=w)) ** 2)) / w.sum()
    assert mean.standard_error == approx(expected)


@pytest.mark.parametrize("size", [1, 8192, 20_000])
def test_dot(size):
    a, b = np.random.default_rng(0).random((2, 2 * size))[:, ::2]
    assert dot(a, b) == approx(math.fsum(a * b), rel=1e-13)
