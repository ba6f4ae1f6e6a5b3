"""Images, sequences, one-hot labels, very many classes, and rows of several values."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import log_softmax, softmax
from sklearn import metrics as sk

import streamevals as se
from streamevals.accumulators.traffic import Traffic, predictions_of
from tests.catalogue import OF_TOKENS, assert_same

FEW = ["miou", "accuracy", "log_loss", "top_k_accuracy@2"]


def fed(accumulator, *rows, **more):
    accumulator.update(*rows, **more)
    return accumulator


def of_logits(**options):
    return se.MulticlassMetrics(score_type="logit", **options)


def images(shape=(3, 4, 20, 30)):
    rng = np.random.default_rng(0)
    y = rng.choice([*range(shape[1]), 255], (shape[0], *shape[2:]))
    return y, rng.normal(size=shape).round(1)


@pytest.mark.parametrize("metrics", [None, FEW])
@pytest.mark.parametrize("shape", [(3, 4, 20, 30), (2, 4, 150, 150), (900, 4, 2), (1, 4, 1, 9)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_each_position_is_a_row(metrics, shape, axis):
    y, logits = images(shape)
    weight = np.arange(1.0, len(y) + 1)
    kept, rows = y != 255, np.moveaxis(logits, 1, -1)
    weights = np.broadcast_to(weight.reshape(-1, *[1] * (y.ndim - 1)), y.shape)
    flat = fed(of_logits(metrics=metrics), y[kept], rows[kept], weights[kept])
    moved = np.moveaxis(logits, 1, axis)
    for scores, own in ((moved, weight), (moved.copy(), weights)):
        shaped = of_logits(metrics=metrics, class_axis=axis, ignore_index=255)
        assert dict(fed(shaped, y, scores, own).result()) == approx(
            dict(flat.result()), nan_ok=True
        )
        assert shaped.n == kept.sum() and "pixel" in shaped.result().remarks[-1]


def test_masks_of_predicted_classes_and_of_two_classes():
    y, logits = images()
    kept, hard = y != 255, logits.argmax(axis=1)
    classes = se.MulticlassMetrics(score_type="label", ignore_index=255)
    expected = sk.jaccard_score(y[kept], hard[kept], average="macro")
    assert fed(classes, y[:, None], hard).result()["miou"] == approx(expected)
    masks = se.BinaryMetrics(score_type="logit", ignore_index=255)
    found = fed(masks, np.where(kept, y == 0, 255), logits[:, :1]).result()["dice"]
    assert found == approx(sk.f1_score(y[kept] == 0, logits[:, 0][kept] >= 0))


def test_an_ignored_class_is_a_miss_when_predicted_but_is_not_averaged():
    metrics = se.MulticlassMetrics(ignore_index=0)
    metrics.update([0, 1, 1, 2], np.eye(3)[[1, 0, 1, 2]])
    metrics.update(0, [0.1, 0.8, 0.1])
    assert (metrics.n, metrics.result()["miou"]) == (3, approx(0.75))


def test_slices_and_windows_of_images():
    y, logits = images()
    options = dict(class_axis=1, ignore_index=255, metrics=FEW)
    cameras = fed(se.Grouped(of_logits(**options), "id"), y, logits, by={"id": ["a", "b", "a"]})
    alone = fed(of_logits(**options), y[1:2], logits[1:2])
    assert_same(cameras.total(where={"id": "b"}), alone)
    assert_same(fed(se.Rolling(of_logits(**options), alone.n), y[:2], logits[:2]).window(), alone)


@pytest.mark.parametrize("metrics", [None, FEW])
def test_padding_may_hold_anything_and_a_bad_value_is_located(metrics):
    y, logits = images()
    y[1, 2, 3], logits[1, 0, 2, 3] = 255, np.nan
    accumulator = fed(of_logits(metrics=metrics, class_axis=1, ignore_index=255), y, logits)
    saved = fed(accumulator, np.full_like(y, 255), logits).to_bytes()
    y[1, 2, 3] = 0
    with pytest.raises(se.InputError, match=r"y_pred at \(1, 2, 3\): nan"):
        accumulator.update(y, logits)
    assert accumulator.to_bytes() == saved
    with pytest.raises(se.InputError, match="ignore_index="):
        of_logits(metrics=metrics, class_axis=1).update(*images())


def test_one_hot_labels():
    rng = np.random.default_rng(0)
    y, p, names = rng.integers(0, 3, 50), rng.dirichlet([1] * 3, 50), np.array(["c", "a", "b"])
    expected = fed(se.MulticlassMetrics(classes=names), names[y], p)
    assert_same(fed(se.MulticlassMetrics(classes=names), np.eye(3)[y], p), expected)
    assert_same(fed(expected.blank(), pd.get_dummies(names[y]), p), expected)
    assert fed(se.LogLoss(), np.eye(3)[y], p).result() == approx(sk.log_loss(y, p))
    with pytest.raises(se.InputError, match=r"y_true\[0\].*not one-hot"):
        se.MulticlassMetrics().update(p, p)


def test_a_vocabulary_needs_no_copy_of_its_logits():
    rng = np.random.default_rng(0)
    logits = 3 * rng.standard_normal((2, 17, 250_000), np.float32)
    y = np.c_[logits[:, :4].argmax(axis=2), rng.integers(0, 250_000, (2, 9)), [[-100] * 3] * 2]
    metrics = of_logits(class_axis=-1, ignore_index=-100, metrics=OF_TOKENS)
    tracemalloc.start()
    metrics.update(y, logits[:, :-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 2 and len(metrics.to_bytes()) < 2000
    logs = log_softmax(logits[:, :13].astype(float), axis=2)
    loss = -np.take_along_axis(logs, y[:, :13, None], 2).mean()
    expected = dict(zip(OF_TOKENS, (loss, np.exp(loss), 4 / 13, 4 / 13), strict=True))
    assert dict(se.from_bytes(metrics.to_bytes()).result()) == approx(expected, rel=1e-5)
    single = fed(se.LogLoss(score_type="logit"), y[0, :13], logits[0, :13])
    assert single.result() == approx(-logs[0, range(13), y[0, :13]].mean())
    with pytest.raises(se.InputError, match="perplexity"):
        of_logits(class_axis=-1).update(y, logits[:, :-1])
    with pytest.raises(se.InputError, match="ignore_index="):
        of_logits(metrics=OF_TOKENS).update(y[0].astype(np.int16), logits[0, :-1])
    with pytest.raises(se.MergeError, match="250,000"):
        metrics + fed(metrics.blank(), [0], [[1.0, 2.0]])


def test_predicted_tokens_have_an_accuracy():
    y = np.random.default_rng(0).integers(0, 250_000, (8, 900))
    p = np.where(np.arange(900) % 3, y, -100)
    y[:, 600:] = -100
    metrics = se.MulticlassMetrics(score_type="label", ignore_index=-100, metrics=["accuracy"])
    for one in (metrics, se.Rolling(metrics.blank(), 9999)):
        loaded = se.from_bytes(fed(one, y, p).to_bytes())
        assert (loaded + loaded).result()["accuracy"] == approx(2 / 3)
        assert fed(fed(loaded, 7, 7), [], []).n == 4801
    assert se.from_bytes(fed(predictions_of(metrics), p).to_bytes()).n == 4800 + p.size
    with pytest.raises(se.InputError, match="ignore_index="):
        se.MulticlassMetrics(score_type="label").update(y[:, :600].ravel(), p[:, :600].ravel())


@pytest.mark.parametrize("metrics", [None, ["log_loss"]])
@pytest.mark.parametrize("size", [100.0, 5000.0])
def test_a_loss_from_logits_is_not_clipped(metrics, size):
    many, two = of_logits(metrics=metrics), se.BinaryMetrics(score_type="logit", metrics=metrics)
    assert fed(many, [0], [[0, size, 0]]).result()["log_loss"] == approx(size)
    assert fed(two, [0], [size]).result()["log_loss"] == approx(size)
    assert fed(two, 1, -size).result()["log_loss"] == approx(size)


@pytest.mark.heavy
def test_torch_gives_the_same_loss():
    import torch

    logits = 40 * torch.randn(2, 3000, 9, generator=torch.Generator().manual_seed(0))
    y = torch.arange(18).reshape(2, 9) * 100 - 100
    for kind in (torch.float32, torch.bfloat16):
        scores = logits.to(kind).requires_grad_()
        metrics = fed(of_logits(class_axis=1, ignore_index=-100, metrics=OF_TOKENS), y, scores)
        expected = torch.nn.functional.cross_entropy(scores.double(), y).item()
        assert metrics.result()["log_loss"] == approx(expected)


@pytest.mark.parametrize(
    "make, y, p, words",
    [
        (of_logits, (2, 8, 8), (2, 5, 8, 8), "class_axis=1"),
        (of_logits, (2, 7), (2, 7, 5), "class_axis=-1"),
        (lambda: of_logits(class_axis=1), (2, 7), (2, 7, 5), "class_axis=-1"),
        (lambda: of_logits(class_axis=-1), (2, 6), (2, 7, 5), "class_axis="),
        (of_logits, (2, 8, 8), (2, 8, 8), 'score_type="label"'),
        (lambda: se.MulticlassMetrics(score_type="label"), (2, 7), (2, 7), "ignore_index="),
        (se.BinaryMetrics, (6, 3), (6, 3), "MultilabelMetrics"),
        (se.RegressionMetrics, (6, 3), (6, 3), "outputs=3"),
        (se.MultilabelMetrics, (6, 3), (6, 4), "a prediction for each"),
        (se.RankingMetrics, (6, 3), (5, 3), "a prediction for each"),
    ],
)
def test_bad_shapes_are_both_given_with_the_option_that_is_needed(make, y, p, words):
    with pytest.raises(se.InputError, match=words) as error:
        make().update(np.zeros(y, int), np.zeros(p))
    assert str(y) in str(error.value) and str(p) in str(error.value)


@pytest.mark.parametrize(
    "make, y, p, words",
    [
        (se.MultilabelMetrics, [[0, 2]], [[0.1, 0.2]], "not 0 or 1"),
        (se.MultilabelMetrics, [[0, 1]], [[0.1, 2.0]], "logit"),
        (se.MultilabelMetrics, [[0, 1], [1]], [[0.1, 0.2], [0.3]], "same number"),
        (lambda: se.MultilabelMetrics(classes=["a", "b", "c"]), [[0, 1]], [[0.1, 0.2]], "3 labels"),
        (lambda: se.RegressionMetrics(outputs=3), [[0, 1]], [[0.1, 0.2]], "outputs=3"),
        (se.RankingMetrics, [[0, 1], [-1]], [[0.1, 0.2], [0.3]], r"y_true\[1\].*relevance"),
        (se.RankingMetrics, [[0, 1], [1]], [[0.1, np.nan], [0.3]], r"y_pred\[0\].*score"),
        (se.RankingMetrics, [[0, 1], [1]], [[0.1], [0.3, 0.2]], "1 scores for 2"),
        (se.RankingMetrics, 1, 0.5, "shape"),
    ],
)
def test_bad_rows_of_several_values_are_refused(make, y, p, words):
    with pytest.raises(se.InputError, match=words):
        make().update(y, p)


def test_queries_may_differ_in_length_or_be_padded():
    y, scores = [[0, 2, 1], [1], [], [0, 1]], [[3, 2, 1], [5], [], [2, 1]]
    padded_y = [row + [0] * (3 - len(row)) for row in y]
    padded = [row + [-np.inf] * (3 - len(row)) for row in scores]
    ragged = fed(se.RankingMetrics(), y, scores, [1, 2, 3, 4])
    assert_same(ragged, fed(se.RankingMetrics(), padded_y, padded, [1, 2, 3, 4]))
    assert ragged.result()["mrr"] == approx((0.5 + 2 + 0 + 2) / 10)


def test_each_label_and_each_output_has_its_own_figures():
    rng = np.random.default_rng(0)
    p = pd.DataFrame(rng.random((80, 3)), columns=["c", "a", "b"])
    y = (p + rng.normal(size=p.shape) > 0.5) * 1
    report = fed(se.MultilabelMetrics(classes=["c", "a", "b"]), y, p[["a", "b", "c"]]).result()
    for name, row in report.per_class.items():
        alone = fed(se.BinaryMetrics(), y[name], p[name]).result()
        assert row == approx({k: alone.get(k, y[name].sum()) for k in row}) and len(row) == 6
    report = fed(se.RegressionMetrics(outputs=3), y, p[["a", "b", "c"]]).result()
    for name, own in zip(y, report.per_output, strict=True):
        alone = fed(se.RegressionMetrics(), y[name], p[name]).result()
        assert dict(own) == approx(dict(alone), nan_ok=True)
        assert "mse" in own.intervals and own.intervals.items() <= alone.intervals.items()
    assert report["max_error"] == abs(y - p).max().max() and "output" in str(report)


def shaped_cases():
    rng, (y, logits) = np.random.default_rng(0), images()
    flags, p = rng.integers(0, 2, (6, 3)), rng.random((6, 3))
    wide = softmax(rng.normal(size=(6, 3000)), axis=1)
    return [
        (se.MultilabelMetrics(), flags, p, 6),
        (se.RankingMetrics(), flags, p, 6),
        (se.RegressionMetrics(outputs=3, weight_type="count"), flags, p, 6),
        (se.MulticlassMetrics(metrics=OF_TOKENS), np.arange(6), wide, 6),
        (of_logits(class_axis=1, ignore_index=255, metrics=FEW), y, logits, y.size),
        (
            se.BinaryMetrics(score_type="logit", ignore_index=255),
            (y == 0) * 1,
            logits[:, 0],
            y.size,
        ),
    ]


@pytest.mark.parametrize("accumulator, y, p, rows", shaped_cases())
@pytest.mark.parametrize("wrap", [lambda a: a.blank(), se.Grouped, lambda a: se.Rolling(a, 9999)])
def test_predictions_are_counted_before_their_labels(accumulator, y, p, rows, wrap):
    task = accumulator.config.task
    assert len(task.read_labels(y)[1]) == rows and task.read_predictions(p)[0].name == task.name
    labelled = fed(wrap(accumulator), y, p)
    arrived = se.from_bytes(fed(predictions_of(labelled), p).to_bytes())
    both = [one.window() if isinstance(one, se.Rolling) else one for one in (labelled, arrived)]
    report = Traffic(both[0], both[1:]).reports().total()
    assert report["predictions"] == rows + (0 if isinstance(labelled, se.Rolling) else labelled.n)
    assert all(
        report[k] == approx(v, nan_ok=True)
        for k, v in fed(accumulator.blank(), y, p).result().items()
    )


@pytest.mark.parametrize("accumulator, y, p, rows", shaped_cases()[:4])
def test_drift_says_what_it_cannot_measure(accumulator, y, p, rows):
    filled = fed(accumulator, y, p)
    with pytest.raises(se.InputError, match="Drift is not measured"):
        se.drift(filled, filled)


@pytest.mark.parametrize(
    "make", [se.MultilabelMetrics, se.RankingMetrics, lambda: se.RegressionMetrics(outputs=3)]
)
def test_frames_give_lists_or_several_columns(make):
    rng = np.random.default_rng(0)
    y, p, w = rng.integers(0, 2, (40, 3)), rng.random((40, 3)), rng.integers(0, 3, 40)
    frame = pd.DataFrame(np.c_[y, p, w], columns=list("abcdefw")).assign(y=list(y), p=list(p))
    expected = fed(make(), y, p, w)
    for labels, scores in (("y", "p"), (list("abc"), list("def")), ("y", list("def"))):
        assert_same(se.evaluate(frame, make(), labels, scores, "w"), expected)
    frame.loc[3, "p"] = None
    with pytest.raises(se.InputError, match=r"'p', row 3.*missing"):
        se.evaluate(frame, make(), "y", "p")
    found = se.evaluate(frame, make(), "y", "p", skip_missing=True)
    assert_same(found, fed(make(), np.delete(y, 3, 0), np.delete(p, 3, 0)))


def test_frames_of_ragged_queries_and_of_ignored_labels():
    y, p = [[0, 1, 0], [1, 0], [2]], [[0.3, 0.2, 0.1], [0.6, 0.3], [0.1]]
    found = se.evaluate(pd.DataFrame({"label": y, "score": p}), se.RankingMetrics())
    assert_same(found, fed(se.RankingMetrics(), y, p))
    frame = pd.DataFrame({"label": [0, -100, 1], "score": [[2.0, 1.0]] * 3})
    found = se.evaluate(frame, of_logits(class_axis=-1, ignore_index=-100))
    assert (found.n, found.result()["accuracy"]) == (2, 0.5)


def test_padding_changes_no_metric_and_an_item_never_retrieved_is_no_hit():
    names = ["ndcg@10", "ndcg", "recall@10", "precision@10", "hit_rate@10", "mrr", "map"]
    names += ["label_ranking_loss", "coverage_error", "label_ranking_average_precision"]

    def of(relevances, scores, pads):
        metrics = se.RankingMetrics(metrics=names)
        metrics.update([relevances + [0] * pads], [scores + [-np.inf] * pads])
        return dict(metrics.result())

    for query in (([0, 1, 2], [3, 1, 1]), ([0, 0, 1], [2, 1, -np.inf]), ([0], [1])):
        assert of(*query, pads=30) == pytest.approx(of(*query, pads=0))
    missed = of([0, 1, 1], [2, 1, -np.inf], pads=0)
    assert (missed["recall@10"], missed["map"]) == (0.5, 0.25)


def test_padding_at_the_start_of_a_large_batch_does_not_choose_the_task():
    rows, auc = 300_000, se.ROCAUC()
    scores = [{}] * 2000 + [{0: 0.3, 1: 0.7}] * (rows - 2000)
    auc.update(np.arange(rows) % 2, scores, np.arange(rows) >= 2000)
    assert dict(auc.report()) == {"roc_auc": 0.5}
