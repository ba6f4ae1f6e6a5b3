"""What holds for every accumulator."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamevals as se
from tests.catalogue import ALL_KINDS, assert_close, assert_same, feed, outcome

seeds = st.integers(0, 2**32)
few = settings(max_examples=4)


@pytest.fixture(params=ALL_KINDS)
def kind(request):
    return ALL_KINDS[request.param]


@few
@given(seeds, st.lists(st.integers(0, 90), max_size=4), st.booleans())
def test_any_split_merges_to_the_whole(kind, seed, cuts, weighted):
    rows = kind.sample(seed, 90, weighted)
    edges = [0, *sorted(cuts), 90]
    shards = [kind.fed(rows, slice(a, b)) for a, b in pairwise(edges)]
    assert_same(sum(shards), kind.fed(rows))
    assert_same(sum(se.from_bytes(shard.to_bytes()) for shard in shards), kind.fed(rows))


@few
@given(seeds)
def test_merging_is_associative_and_commutative(kind, seed):
    a, b, c = (kind.fed(kind.sample(seed + i, 25, weighted=i == 1)) for i in range(3))
    assert_same((a + b) + c, a + (b + c))
    if not kind.ordered:
        assert_same(a + b + c, c + a + b)


def test_the_empty_accumulator_is_the_identity(kind):
    full = kind.fed(kind.sample(0, 50))
    assert_same(full + kind.make(), full)
    assert_same(kind.make() + full, full)
    assert_same(feed(full.copy(), kind.sample(0, 0)), full)
    assert_same(se.from_bytes(kind.make().to_bytes()), kind.make())
    assert repr(kind.make().result())


@pytest.mark.parametrize(
    "weighted, read_every, as_python", [(0, 1, 1), (0, 7, 0), (1, 5, 1), (1, 99, 0)]
)
def test_single_rows_equal_a_batch(kind, weighted, read_every, as_python):
    rows, by_row = kind.sample(1, 60, weighted), kind.make()
    columns = {name: column.tolist() for name, column in rows.items()} if as_python else rows
    for row in range(60):
        feed(by_row, columns, row)
        if row % read_every == 0:
            by_row.result()
    assert_same(by_row, kind.fed(rows))


def test_a_weight_is_the_row_repeated(kind):
    if kind.ordered:
        pytest.skip("a window counts rows")
    rows = kind.sample(2, 200)
    weight = np.random.default_rng(0).integers(0, 4, 200)
    weighted = outcome(kind.fed(rows | {"weight": weight}))
    repeated = outcome(kind.fed(rows, np.arange(200).repeat(weight)))
    by_rows = ("/n", "/intervals", "adjusted_r2")
    paths = [path for path in repeated if not any(word in path for word in by_rows)]
    assert_close(*({path: found[path] for path in paths} for found in (weighted, repeated)))


def test_copies_are_equal_and_independent(kind):
    original = kind.fed(kind.sample(3, 50, weighted=True))
    before, result = outcome(original), original.result()
    shown = repr(result)
    for twin in (
        original.copy(),
        copy.copy(original),
        copy.deepcopy(original),
        pickle.loads(pickle.dumps(original)),
        kind.make().merge(original),
    ):
        assert_same(twin, original)
        feed(twin, kind.sample(4, 50)).result()
    assert outcome(original) == before
    feed(original, kind.sample(4, 50)).result()
    assert repr(result) == shown == repr(pickle.loads(pickle.dumps(result)))


def test_the_callers_arrays_are_neither_kept_nor_changed(kind):
    rows = kind.sample(5, 50, weighted=True)
    for column in rows.values():
        column.flags.writeable = False
    accumulator = kind.fed(rows)
    for column in rows.values():
        column.flags.writeable = True
        column[:] = column[0]
    assert_same(accumulator, kind.fed(kind.sample(5, 50, weighted=True)))


def test_reset_and_blank_keep_only_the_options(kind):
    accumulator = kind.fed(kind.sample(6, 50))
    assert accumulator.blank().to_bytes() == kind.make().to_bytes()
    accumulator.result()
    accumulator.reset()
    assert_same(accumulator, kind.make())
    assert accumulator.to_bytes() == kind.make().to_bytes()


def test_merging_with_itself_counts_every_row_twice(kind):
    rows = kind.sample(7, 15)
    accumulator = kind.fed(rows)
    assert_same(accumulator.merge(accumulator), feed(kind.fed(rows), rows))


@pytest.mark.parametrize("column", ["y_true", "y_pred", "weight"])
def test_a_refused_batch_changes_nothing(kind, column):
    accumulator = kind.fed(kind.sample(8, 30))
    saved = accumulator.to_bytes()
    rows = kind.sample(9, 30, weighted=True)
    if column not in rows:
        pytest.skip("its rows have no label")
    rows["weight"][-1] = 1
    rows[column] = rows[column].astype(object)
    rows[column][-1] = None
    for part in (slice(None), -1):
        if column != "weight" or part != -1:  # one row's weight of None is no weight
            with pytest.raises(se.InputError):
                feed(accumulator, rows, part)
    assert accumulator.to_bytes() == saved


def test_threads_lose_no_row(kind):
    rows, shared = kind.sample(10, 200), kind.make()

    def work(start):
        for row in range(start, 200, 4):
            feed(shared, rows, row)
            if row % 37 == 0:
                shared.result()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert shared.n == kind.fed(rows).n
    if not kind.ordered:
        assert_same(shared, kind.fed(rows))


def test_strict_floating_point_settings_change_nothing(kind):
    rows = kind.sample(11, 60, weighted=True)
    expected = outcome(kind.fed(rows))
    with np.errstate(all="raise"):
        assert outcome(kind.fed(rows)) == expected
        assert kind.make().to_html() and kind.fed(rows, slice(1)).to_html()


def test_other_kinds_do_not_merge(kind):
    other = se.RegressionMetrics(n_features=99)
    for stranger in (other, se.Grouped(other), se.Rolling(other, 40), None, 3):
        with pytest.raises(se.MergeError):
            kind.make().merge(stranger)
