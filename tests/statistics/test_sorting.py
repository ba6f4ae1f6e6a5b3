import math

import numpy as np
import pytest

from streamevals.statistics.grouping import Runs
from streamevals.statistics.sorting import order_of_codes, sort_order

KEYS = {
    "spread": lambda rng, n: rng.integers(-(2**63) + 1, 2**63, n),
    "few": lambda rng, n: rng.integers(0, 5, n) << 60,
    "close, with outliers": lambda rng, n: rng.integers(0, 900, n) + (rng.integers(-1, 2, n) << 62),
    "nested": lambda rng, n: sum(rng.integers(0, 3, n) << bits for bits in (0, 20, 40, 61)),
}


@pytest.mark.parametrize("n", [1, 300, 20_000])
@pytest.mark.parametrize("groups", [1, 7, 2**20])
@pytest.mark.parametrize("shape", KEYS)
def test_the_order_is_lexsorts(shape, groups, n):
    rng = np.random.default_rng(n)
    ids, keys, last = rng.integers(0, groups, n), KEYS[shape](rng, n), rng.random(n) < 0.5
    order, ordered = sort_order(ids, keys, last)
    assert (order == np.lexsort([last, keys, ids])).all() and (ordered == keys[order]).all()
    assert (sort_order(None, keys)[0] == keys.argsort(kind="stable")).all()


@pytest.mark.parametrize("choices", [1, 2, 256, 257, 65_536, 65_537])
def test_the_order_of_codes_is_stable_and_has_their_offsets(choices):
    codes = np.append(np.random.default_rng(0).integers(choices, size=3000), choices - 1)
    order, offsets = order_of_codes(codes, choices)
    assert (order == codes.argsort(kind="stable")).all()
    assert (np.diff(offsets) == np.bincount(codes, minlength=choices)).all()


def test_sums_from_here_are_precise_in_groups_of_any_scale():
    rng = np.random.default_rng(0)
    groups = [
        10.0 ** np.sort(rng.uniform(-60, 0, 200))[::-1] * scale
        for scale in (1e200, 1, 0, 1e-200, 1e9)
    ]
    exact = [math.fsum(group[start:]) for group in groups for start in range(200)]
    found = Runs(np.arange(6) * 200).sum_from_here(np.concatenate(groups))
    np.testing.assert_allclose(found, exact, rtol=1e-14)
