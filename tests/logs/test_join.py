import numpy as np
import pytest

from streamevals.logs import Account, LogSpec, find_logs
from streamevals.logs.reading import read_rows


def test_many_buckets_give_what_a_dictionary_gives(read, monkeypatch):
    monkeypatch.setattr("streamevals.joining.on_disk.PARTITION_BYTES", 500)
    monkeypatch.setattr("streamevals.joining.partitions.RUN_BYTES", 2000)
    monkeypatch.setattr("streamevals.logs.formats.parquet.BATCH_ROWS", 64)
    rng = np.random.default_rng(0)
    left, right = rng.integers(0, 600, 500), rng.integers(0, 600, 400)
    got = read(
        {"id": left, "p": left / 600, "shop": [f"s{i % 7}" for i in left], "w": left},
        labels="key,y\n" + "".join(f"{i},{i % 2}\n" for i in right),
        **{"id": "id", "label_id": "key", "by": ["shop"], "weight": "w"},
    )
    both = set(left) & set(right)
    rows = zip(got.weight, got.label, got.prediction, got.by["shop"], strict=True)
    assert sorted(rows) == [(i, i % 2, i / 600, f"s{i % 7}") for i in sorted(both)]
    assert got.skipped == {
        "no label": len(set(left) - both),
        "repeated prediction": 500 - len(set(left)),
    }
    assert got.account.row_counts().labels == {
        "read": 400,
        "no prediction": len(set(right) - both),
        "repeated label": 400 - len(set(right)),
    }


def test_ids_match_as_text_exactly(read):
    ids = [2**70, 2**70 + 1, "007", "a", None]
    got = read([{"id": i, "p": 1} for i in ids], labels=f"id,y\n{2**70},1\n7,0\nA,0\n,0\n", id="id")
    assert (got.label, got.skipped) == ([1], {"no label": 3, "missing id": 1})


@pytest.mark.parametrize(
    ("scores", "labels", "role"),
    [("k9,0.5\nk9,0.6\n", "k9,1\n", "prediction"), ("k9,0.5\n", "k9,1\nk9,TRUE\nk9,0\n", "label")],
)
def test_a_conflict_names_the_id(read, refusal, scores, labels, role):
    flags = {"labels": "id,y\n" + labels, "id": "id"}
    assert f"'k9' has conflicting {role}s" in refusal("id,p\n" + scores, **flags)
    got = read("id,p\n" + scores, skip_invalid=True, **flags)
    assert got.pairs == [(1, 0.5)]
    assert (got.account.skipped + got.account.unused_labels)[f"conflicting {role}"] == 1


def test_the_latest_label_stands(read, refusal):
    labels = "id,y,at\na,0,2025-01-01\na,1,2025-01-03\na,0,2025-01-02\n"
    flags = {"id": "id", "label_time": "at"}
    got = read("id,p\na,0.5\n", labels=labels, **flags)
    assert (got.label, got.account.unused_labels["superseded label"]) == ([1], 2)
    assert "conflicting" in refusal("id,p\na,0.5\n", labels=labels + "a,0,2025-01-03\n", **flags)


def test_probabilities_of_many_classes(read):
    content = [{"id": 1, "p": [0.25, 0.75]}] * 2
    assert read(content, labels="id,y\n1,1\n", id="id", probs="p").pairs == [(1, [0.25, 0.75])]


def test_either_side_may_be_empty(read):
    assert read("id,p\na,0.5\n", labels="", id="id").skipped == {"no label": 1}
    assert read("", labels="id,y\na,1\n", id="id").account.unused_labels["no prediction"] == 1


def test_each_prediction_with_no_label_is_given_once(read):
    got = read("id,p\na,0.1\nb,0.2\nb,0.2\nc,0.3\n", labels="id,y\na,1\n", id="id")
    assert (got.pairs, sorted(got.unlabelled)) == ([(1, 0.1)], [0.2, 0.3])


def test_each_side_alone(write):
    spec, account = LogSpec(label="y", score="data[*].p", id="id"), Account()
    records = [{"id": 7, "data": [{"p": 0.5}]}, {"id": 8, "data": [{"p": 0}, {"p": 1}]}]
    [predictions] = read_rows(find_logs([write(records)]), spec, account, side="predictions")
    [labels] = read_rows(
        find_logs([write({"id": [5, 6], "y": [1, None]})]), spec, account, side="labels"
    )
    assert (predictions.id.to_pylist(), labels.id.to_pylist()) == (["7_0", "8_0", "8_1"], [5])
    assert (account.read, account.used, account.labels_read) == (3, 0, 2)
    assert account.unused_labels == {"missing label": 1}


def test_integers_meet_their_digits_among_other_text(read, monkeypatch):
    monkeypatch.setattr("streamevals.joining.on_disk.PARTITION_BYTES", 50)
    ids = [-(2**63), -5, 0, 7, 2**63 - 1]
    for others in (["x"], ["007", "-0"], []):
        labels = "id,y\n" + "".join(f"{i},1\n" for i in [*ids, *others])
        assert read({"id": ids, "p": [0.5] * 5}, labels=labels, id="id").account.used == 5
