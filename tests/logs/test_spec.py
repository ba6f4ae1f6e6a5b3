import json
from collections import Counter

import pytest

from streamevals.errors import InputError
from streamevals.logs import Account, LogSpec, Reason
from streamevals.state.records import from_tree, to_tree


@pytest.mark.parametrize(
    ("flags", "kind", "prediction_type"),
    [
        ({"score": "p", "score_type": "logit"}, "binary", "logit"),
        ({"pred": "p", "positive": "0"}, "binary", "label"),
        ({"pred": "p"}, "multiclass", "label"),
        ({"probs": "a,b"}, "multiclass", "probability"),
        ({"pred": "p", "task": "regression"}, "regression", "number"),
        ({"preset": "sagemaker"}, "binary", "probability"),
    ],
)
def test_flags_choose_the_task(flags, kind, prediction_type):
    spec = LogSpec(label="y", **flags)
    assert (spec.kind, spec.prediction_type) == (kind, prediction_type)
    assert LogSpec(**json.loads(json.dumps(spec.to_dict()))) == spec


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"label": None, "id": "id"}, "--label"),
        ({"score": None}, "--probs"),
        ({"pred": "q"}, "only one"),
        ({"task": "regression"}, "--pred"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"classes": "a,b"}, "--classes"),
        ({"every": "1h"}, "--time"),
        ({"time": "t", "timezone": "Europe/Rom"}, "Europe/Rome"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"label_time": "t"}, "--id"),
        ({"score": None, "probs": "a,b", "classes": "1,1.0"}, "different"),
        ({"score": None, "probs": "a,b", "classes": "x,y,z"}, "2 columns"),
        ({"score": None, "probs": "a,b", "positive": "a"}, "--positive"),
    ],
)
def test_flags_that_do_not_go_together(flags, words):
    with pytest.raises(InputError, match=words):
        LogSpec(**{"label": "y", "score": "p", **flags})


def test_tallies_merge_and_survive_json():
    one = Account(
        3,
        2,
        Counter([Reason.NO_LABEL]),
        2,
        Counter(),
        Counter({3600: 3}),
        ["1"],
        None,
        {"y": "hint"},
    )
    two = from_tree(Account, json.loads(json.dumps(to_tree(one))))
    assert two == one
    two.merge(one).merge(Account(columns={"y": None}))
    assert (two.read, two.skipped, two.panes, two.columns) == (
        6,
        {"no label": 2},
        {3600: 6},
        {"y": None},
    )
    assert one.read == 3
