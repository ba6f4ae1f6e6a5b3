import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamevals as se
from tests.catalogue import KINDS, START, assert_same

DAY = 86_400


def predictions_of(rows, part):
    arguments = {name: column[part] for name, column in rows.items() if name != "y_true"}
    return arguments | ({"by": {"shop": arguments.pop("shop")}} if "shop" in arguments else {})


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in KINDS
        if not KINDS[name].ordered and KINDS[name].make().config.task.has_labels
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_join_across_a_restart_equals_the_rows_given_together(name, weighted):
    kind, ids = KINDS[name], np.arange(60)
    rows = kind.sample(0, 60, weighted)
    lists = {name: column.tolist() for name, column in rows.items()}

    def predict(joiner, ids, rows, part):
        arguments = predictions_of(rows, part)
        arguments.pop("shop", None)
        joiner.add_predictions(ids, **arguments)

    joiner = se.LabelJoiner(kind.make(), wait="3d")
    joiner.add_labels(ids[:20], rows["y_true"][:20])
    predict(joiner, ids[10:40], rows, slice(10, 40))
    joiner = pickle.loads(pickle.dumps(joiner))
    for row in range(60):
        predict(joiner, row, lists, row)
        joiner.add_labels(str(row), lists["y_true"][row])
    assert joiner.counts == dict(matched=60, waiting=0, expired=0, repeated=50, conflicting=0)
    assert_same(joiner.accumulator, kind.fed(rows))


events = st.lists(
    st.tuples(st.booleans(), st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1)), max_size=6))
)


@given(events)
def test_the_first_value_stands_and_every_row_is_accounted_for(batches):
    joiner, first = se.LabelJoiner(se.ConfusionMatrix()), ({}, {})
    repeated = conflicting = 0
    for is_label, rows in batches:
        add = joiner.add_labels if is_label else joiner.add_predictions
        add([id for id, _ in rows], [value for _, value in rows])
        for id, value in rows:
            repeated += first[is_label].get(id) == value
            conflicting += first[is_label].setdefault(id, value) != value
    both = first[0].keys() & first[1].keys()
    waiting = len(first[0].keys() ^ first[1].keys())
    assert joiner.counts == dict(
        matched=len(both), waiting=waiting, expired=0, repeated=repeated, conflicting=conflicting
    )
    expected = se.ConfusionMatrix()
    expected.update([first[1][id] for id in both], [first[0][id] for id in both])
    assert joiner.accumulator.result() == expected.result()


def test_expiry_forgets_only_what_is_older_than_wait():
    joiner = se.LabelJoiner(se.R2(), wait="2d")
    ids = np.arange(10_000)
    joiner.add_predictions(ids, ids, time=START + ids % 5 * DAY)
    joiner.add_labels([0, -1], [0, 0], time=START)
    joiner.expire(now=START + 4 * DAY)
    assert joiner.counts_by_side["predictions"]["expired"] == 3999
    assert joiner.counts_by_side["labels"]["expired"] == 1
    joiner = se.from_bytes(joiner.to_bytes())
    joiner.add_labels(ids, ids)
    assert (joiner.accumulator.n, joiner.counts["waiting"]) == (6001, 4000)
    joiner.expire()
    assert joiner.counts["waiting"] == 4000


def test_a_full_joiner_forgets_joined_ids_and_then_refuses():
    joiner = se.LabelJoiner(se.R2(), max_ids=10)
    for id in range(50):
        joiner.add_predictions(id, 1.0)
        joiner.add_labels(id, 1.0)
    joiner.add_predictions(range(100, 110), [1.0] * 10)
    with pytest.raises(se.InputError, match="More than 10 rows would be waiting"):
        joiner.add_labels([100, 200, 201], [1.0] * 3)
    assert joiner.counts == dict(matched=50, waiting=10, expired=0, repeated=0, conflicting=0)


def test_with_evict_the_earliest_make_room():
    joiner = se.LabelJoiner(se.R2(), max_ids=10, evict=True)
    joiner.add_predictions(range(13), [1.0] * 13)
    assert (joiner.evicted, joiner.counts["expired"], joiner.counts["waiting"]) == (3, 3, 10)
    assert [joiner.has_prediction(id) for id in "234"] == [False, True, True]


@pytest.mark.parametrize(
    "method, arguments",
    [
        ("add_predictions", (["b", "c"], [0.5, 1.5])),
        ("add_predictions", (["b", None], [0.5, 0.5])),
        ("add_predictions", (["b", "c"], [0.5])),
        ("add_predictions", ("b", 0.5, -1)),
        ("add_predictions", ([2.0**60], [0.5])),
        ("add_labels", (["a", "c"], [1, 2])),
        ("add_labels", ("a", -1)),
        ("add_labels", ("a", None)),
    ],
)
def test_bad_rows_are_refused_when_they_come_and_change_nothing(method, arguments):
    joiner = se.LabelJoiner(se.BinaryMetrics())
    joiner.add_predictions("a", 0.5)
    joiner.add_labels("b", 0)
    saved = joiner.to_bytes()
    with pytest.raises(se.InputError):
        getattr(joiner, method)(*arguments)
    assert joiner.to_bytes() == saved


def test_ids_match_as_text_exactly():
    joiner = se.LabelJoiner(se.R2())
    joiner.add_predictions([2**62 + 1, "007"], [1, 2])
    joiner.add_labels(np.array([2**62 + 2, 7]), [1, 2])
    joiner.add_labels(str(2**62 + 1), 1)
    assert joiner.counts["matched"] == 1
