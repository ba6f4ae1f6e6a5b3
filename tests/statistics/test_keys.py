import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from streamevals.statistics.keys import coarsen, edges, holds_one_score, keys_of

scores = st.lists(
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(0, 1) | st.floats(0.999999, 1),
    min_size=1,
).map(lambda values: np.sort(np.array(values)))
shifts = st.integers(0, 60)
LANDMARKS = np.array(
    [-1e300, -1, -0.5, -5e-324, -0.0, 0, 5e-324, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 1e300]
)


@given(scores)
@example(LANDMARKS)
def test_keys_keep_the_order_of_scores(values):
    keys, clipped = keys_of(values), values.clip(-1e280, 1e280)
    assert (keys[1:] >= keys[:-1]).all()
    assert ((keys[1:] == keys[:-1]) == (clipped[1:] == clipped[:-1])).all()


@given(scores, shifts, shifts)
def test_coarsening_in_steps_equals_coarsening_at_once(values, first, second):
    first, both = sorted((first, second))
    keys = keys_of(values)
    assert (coarsen(coarsen(keys, first), both - first) == coarsen(keys, both)).all()


@given(scores, shifts)
@example(LANDMARKS, 0)
@example(LANDMARKS, 1)
@example(LANDMARKS, 44)
def test_edges_are_the_least_and_greatest_score_of_a_bin(values, shift):
    bins = coarsen(keys_of(values), shift)
    low, high = edges(bins, shift)
    assert ((low <= values) & (values <= high)).all()
    assert (coarsen(keys_of(low), shift) == bins).all()
    assert (coarsen(keys_of(high), shift) == bins).all()
    assert (low == high)[holds_one_score(bins, shift)].all()
    inner = low > -1e280
    if inner.any():
        assert (coarsen(keys_of(np.nextafter(low[inner], -np.inf)), shift) < bins[inner]).all()


def test_zero_and_one_keep_bins_of_their_own():
    for shift in range(58):
        assert holds_one_score(coarsen(keys_of(np.array([0.0, 1.0])), shift), shift).all()
