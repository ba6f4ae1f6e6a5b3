import json

import pytest

RECORDS = [
    {"y": 1, "out": {"probs": [0.25, 0.75], "a.b": 0.75, "it's/~\"": 0.75}},
    {"y": 0, "out": None},
    {"y": 0, "out": {"probs": [0.5]}},
]


def in_every_container(records):
    columns = {name: [record.get(name) for record in records] for name in records[0]}
    text_column = [{k: None if v is None else json.dumps(v) for k, v in r.items()} for r in records]
    return [records, columns, text_column]


@pytest.mark.parametrize("path", ["out.probs[1]", "OUT.Probs[1]", "out.a.b", "out.it's/~\""])
def test_paths(read, path):
    for content in in_every_container(RECORDS):
        got = read(content, score=path)
        assert (got.pairs, got.skipped) == ([(1, 0.75)], {"missing prediction": 2})


def test_a_column_named_like_a_path_wins(read):
    assert read('y,p[0],p\n1,0.5,"[0.25]"\n', score="p[0]").prediction == [0.5]
    assert read('y,p\n1,"[0.25]"\n', score="p[0]").prediction == [0.25]


def test_a_path_that_leads_nowhere_or_not_far_enough(refusal):
    for content in in_every_container(RECORDS):
        assert "what 'out' holds" in refusal(content, score="out.prbs[1]")
        assert "not a number" in refusal(content, score="out")
        assert "out.probs[1]" in refusal(content, score="out.probs")


def test_lists_pair_up_and_single_values_are_shared(read):
    records = [
        {"y": [1, 0], "p": [0.75, 0.25], "shop": "a"},
        {"y": [], "p": [], "shop": "b"},
        {"y": None, "p": [0.5, 0.5], "shop": "c"},
        {"y": [0], "p": [0.5], "shop": None},
    ]
    for content in in_every_container(records)[:2]:
        got = read(content, by=["shop"])
        assert got.pairs == [(1, 0.75), (0, 0.25), (0, 0.5)]
        assert (got.by["shop"], got.skipped) == (["a", "a", None], {"missing label": 2})


@pytest.mark.parametrize("star", ["", "[*]"])
def test_lists_of_objects(read, star):
    rows = [{"y": 1, "p": [0.25, 0.75]}, {"y": 0, "p": [0.5, 0.5]}]
    for content in in_every_container([{"data": rows}, {"data": rows[:1]}]):
        label = f"data{star}.y"
        assert read(content, label=label, score=f"data{star}.p[1]").prediction == [0.75, 0.5, 0.75]
        assert read(content, label=label, probs=f"data{star}.p").prediction[1] == [0.5, 0.5]


def test_lists_of_unlike_lengths_are_located(read, refusal):
    records = [{"y": [1, 0], "p": [0.5, 0.5]}, {"y": [1, 0], "p": [0.5, 0.5, 0.5]}]
    assert "line 2" in refusal(records)
    assert read(records, skip_invalid=True).account.used == 2
    assert "line 2" in refusal([records[0], {"y": [1, 0], "p": [0.5, 9]}])


def test_a_one_hot_label_is_not_taken_for_many_rows(refusal):
    assert "line 1" in refusal([{"y": [0, 1], "p": [0.5, 0.5]}], probs="p")


def test_a_slice_that_looks_like_a_list_stays_one(read):
    assert read('y,p,age\n1,0.5,"[18, 25]"\n', by=["age"]).by["age"] == ["[18, 25]"]


def test_records_of_another_shape_than_the_first_are_not_missed(read):
    records = [{"y": 1, "out": {"p": 0.5}}] * 20 + [{"y": 1, "out": '{"p": 0.25}'}]
    assert read(records, score="out.p").prediction[-2:] == [0.5, 0.25]
