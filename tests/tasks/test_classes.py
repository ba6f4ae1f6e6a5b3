"""Which labels are classes, and how they are matched."""

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import streamevals as se


def fed(accumulator, y, p):
    accumulator.update(y, p)
    return accumulator


@pytest.mark.parametrize(
    "make, y, p, words",
    [
        (se.BinaryMetrics, ["a", "b"], [0.1, 0.2], "positive="),
        (se.BinaryMetrics, [0, -1, 1], [0.1] * 3, "third class"),
        (se.BinaryMetrics, [0.5], [0.1], "not a binary label"),
        (se.BinaryMetrics, [1], [[0.2, 0.3, 0.5]], "MulticlassMetrics"),
        (se.BinaryMetrics, [1], [[0.5, 0.7]], "sum"),
        (lambda: se.BinaryMetrics(positive="A"), ["a", "b"], [0.1, 0.2], "spelling"),
        (lambda: se.BinaryMetrics(positive="1"), [1], [0.1], "same type"),
        (lambda: se.BinaryMetrics(positive=0), [1], [[0.5, 0.5]], "that column alone"),
        (lambda: se.BinaryMetrics(score_type="label"), [1], [0.7], "0.7"),
        (se.ConfusionMatrix, [1, "1"], [1, 1], "all classes text"),
        (se.ConfusionMatrix, [1, 0], [0.7, 0.2], "fraction"),
        (se.ConfusionMatrix, np.arange(200_000), np.arange(200_000), "column of ids"),
        (se.MulticlassMetrics, [3], [[0.2, 0.3, 0.5]], "classes="),
        (se.MulticlassMetrics, [1, 0], [1, 0], 'score_type="label"'),
        (se.MulticlassMetrics, [1], [[2.0, -1.0]], "logit"),
        (se.MulticlassMetrics, [1], np.full((1, 5000), 1 / 5000), "limit"),
        (lambda: se.MulticlassMetrics(classes=[1, 2, 3]), [1], [[0.5, 0.5]], "2 columns"),
    ],
)
def test_a_refusal_names_the_way_out(make, y, p, words):
    with pytest.raises(se.InputError, match=words):
        make().update(y, p)


@pytest.mark.parametrize(
    "make, options",
    [
        (se.BinaryMetrics, {"score_type": "proba"}),
        (se.BinaryMetrics, {"threshold": 50}),
        (se.BinaryMetrics, {"threshold": np.nan, "score_type": "raw"}),
        (se.BinaryMetrics, {"threshold": 0.5, "score_type": "label"}),
        (se.BinaryMetrics, {"metrics": ["acu"]}),
        (se.BinaryMetrics, {"metrics": ["log_loss"], "score_type": "raw"}),
        (se.BinaryMetrics, {"metrics": []}),
        (se.BinaryMetrics, {"positive": [1]}),
        (se.MulticlassMetrics, {"score_type": "raw"}),
        (se.MulticlassMetrics, {"classes": [1, 1.0]}),
        (se.MulticlassMetrics, {"classes": [1, "1"]}),
        (se.MulticlassMetrics, {"classes": {"a", "b"}}),
        (se.RegressionMetrics, {"n_features": -1}),
        (se.ROCAUC, {"max_bins": 1}),
        (se.ROCAUC, {"max_bins": 10**12}),
        (se.LogLoss, {"positive": 1, "classes": [0, 1]}),
    ],
)
def test_bad_options_are_refused(make, options):
    with pytest.raises(se.InputError):
        make(**options)


def test_equal_values_are_one_class():
    table = fed(se.ConfusionMatrix(), [1, 1.0, True, np.int8(1)], [1, 0.0, False, 1]).result()
    assert (table.labels, table.counts.tolist()) == ([0, 1], [[0, 0], [2, 2]])


def test_a_tie_goes_to_the_class_that_sorts_first():
    metrics = fed(se.MulticlassMetrics(classes=["z", "a"]), ["a"], [[0.5, 0.5]])
    assert fed(metrics, "a", {"z": 0.5, "a": 0.5}).result()["accuracy"] == 1


def test_columns_in_another_order_merge_by_name():
    left = fed(se.LogLoss(classes=["a", "b"]), ["a"], [[0.25, 0.75]])
    right = fed(se.LogLoss(classes=["b", "a"]), ["a"], [[0.75, 0.25]])
    assert fed(left + right, "a", [0.25, 0.75]).result() == approx(np.log(4))


def test_binary_accumulators_take_vectors_and_mappings():
    loss = se.LogLoss()
    for prediction in ({False: 0.75, True: 0.25}, [0.75, 0.25], 0.25, {0: 0.75, 1: 0.25}):
        loss.update(True, prediction)
    named = fed(se.LogLoss(positive="y"), "n", {"y": 0.75, "n": 0.25})
    logits = fed(se.LogLoss(score_type="logit"), [0], [[2, 2 + np.log(3)]])
    assert [loss.result(), named.result(), logits.result()] == approx([np.log(4)] * 3)


@pytest.mark.parametrize(
    "make, left, right",
    [
        (se.BinaryMetrics, (0, 0.5), (-1, 0.5)),
        (lambda: se.BinaryMetrics(positive="a"), ("b", 0.5), ("c", 0.5)),
        (se.ConfusionMatrix, (1, 1), ("1", "1")),
        (se.ConfusionMatrix, (range(2000), range(2000)), (range(2000, 4000), range(2000, 4000))),
        (se.MulticlassMetrics, (0, [0.5, 0.5]), (0, [0.5, 0.25, 0.25])),
        (se.MulticlassMetrics, ("a", {"a": 1}), (0, [0.5, 0.5])),
        (se.ROCAUC, (0, 0.5), (0, [0.5, 0.25, 0.25])),
    ],
)
def test_shards_whose_classes_clash_do_not_merge(make, left, right):
    a, b = fed(make(), *left), fed(make(), *right)
    for mine, theirs in ((a, b), (b, a)):
        saved = mine.to_bytes()
        with pytest.raises(se.MergeError):
            mine.merge(theirs)
        assert mine.to_bytes() == saved


def test_a_report_holds_what_its_input_allows():
    raw = se.BinaryMetrics(score_type="raw").result()
    assert set(raw) == {"roc_auc", "average_precision", "ks", "prevalence"}
    assert raw.confusion is None
    hard = se.BinaryMetrics(score_type="label").result()
    assert "f1" in hard and not {"roc_auc", "log_loss", "baseline_log_loss"} & set(hard)


def test_naming_metrics_keeps_only_their_statistics():
    p = np.random.default_rng(0).random(50_000)
    assert len(fed(se.BinaryMetrics(metrics=["f1", "log_loss"]), p > 0.5, p).to_bytes()) < 500


def test_rivers_first_binary_prediction_may_name_one_class():
    merged = fed(se.LogLoss(), True, {True: 1.0}) + fed(se.LogLoss(), 0, 0.75)
    assert merged.result() == approx(np.log(4) / 2)


@pytest.mark.parametrize("texts", [["01", "02"], ["1", "2"], ["True", "False"]])
def test_one_class_in_two_spellings_does_not_become_two(texts):
    updated = se.MulticlassMetrics(score_type="label")
    updated.update(texts, texts)
    frame = pa.table({"y": texts})
    evaluated = se.evaluate(frame, updated.blank(), y_true="y", y_pred="y")
    for one, other in ((updated, evaluated), (evaluated, updated)):
        with pytest.raises(se.MergeError, match="another spelling"):
            one.merge(other)
    with pytest.raises(se.InputError, match="another spelling"):
        evaluated.update(texts, texts)
    both = se.evaluate(frame, updated, y_true="y", y_pred="y").result()
    assert both.confusion.labels == sorted(texts)
