import io
import pickle

import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def metric():
    from streamevals.integrations.torch import TorchMetric

    return TorchMetric


@pytest.fixture
def batch(torch):
    scores = torch.rand(100)
    return scores, scores.bernoulli().long()


def test_it_goes_through_epochs_as_torchmetrics_own_does(torch, metric):
    from torchmetrics import AUROC, MetricCollection

    both = MetricCollection(
        {
            "single": metric(se.ROCAUC()),
            "named": metric(se.BinaryMetrics(), "roc_auc"),
            "theirs": AUROC("binary"),
        }
    )
    for _ in range(2):
        values = []
        for _ in range(3):
            scores = torch.rand(50)
            both.update(preds=scores / 2, target=scores.bernoulli().long())
            values += [both(scores, scores.bernoulli().long()), both.compute()]
        for value in values:
            assert value["single"].item() == value["named"].item() == approx(value["theirs"].item())
        assert both["single"].update_count == both["theirs"].update_count
        both.reset()


def test_a_bundle_gives_a_dict_and_its_copies_have_their_own_rows(metric, batch):
    scores, labels = batch
    train = metric(se.BinaryMetrics(metrics=["fbeta@0.5"]), prefix="train_")
    val, restored = train.clone(prefix="val_"), pickle.loads(pickle.dumps(train))
    expected = approx(sk.fbeta_score(labels, scores >= 0.5, beta=0.5, sample_weight=scores))
    for twin, key in [(val, "val_fbeta@0.5"), (restored, "train_fbeta@0.5")]:
        assert twin(scores, labels, weight=scores)[key].item() == expected
        assert {name: part.compute().item() for name, part in twin.items()} == {key: expected}
    assert train.accumulator.n == 0


def test_it_takes_groups_windows_and_confusion(metric, batch):
    scores, labels = batch
    grouped = metric(se.Grouped(se.BinaryMetrics(), by="shop"), "roc_auc")
    grouped(scores, labels, by={"shop": ["a", "b"] * 50})
    assert grouped.compute().item() == approx(sk.roc_auc_score(labels, scores))
    assert [shop.n for shop in grouped.synced().result()] == [50, 50]

    recent = metric(se.Rolling(se.LogLoss(), 30))
    recent(scores[:80], labels[:80])
    recent(scores[80:], labels[80:])
    assert recent.compute().item() == approx(sk.log_loss(labels[70:], scores[70:]))

    classes = (scores > 0.3).long()
    counts = metric(se.ConfusionMatrix())(preds=classes, target=labels)
    assert counts.tolist() == sk.confusion_matrix(labels, classes).tolist()


def test_swapped_scores_are_refused_at_any_time(torch, metric, batch):
    scores, labels = batch
    cases = [
        (se.ROCAUC(), scores, labels.float()),
        (se.MulticlassMetrics(score_type="logit"), torch.randn(100, 3), labels),
    ]
    for accumulator, preds, target in cases:
        watched = metric(accumulator)
        with pytest.raises(se.InputError, match="labels seem to come first"):
            watched(target, preds)
        watched(preds, target)
        with pytest.raises(se.InputError):
            watched(target, preds)
        assert watched.accumulator.n == 100


@pytest.mark.parametrize(
    "accumulator", [se.R2(), se.BinaryMetrics(), se.MulticlassMetrics(score_type="label")]
)
def test_arguments_that_could_be_swapped_must_be_named(metric, batch, accumulator):
    scores, labels = batch
    watched = metric(accumulator)
    watched.update(scores[:0], labels[:0])  # which shows nothing about the order
    with pytest.raises(se.InputError, match="Name them"):
        watched.update(scores.round(), labels)
    watched.update(preds=scores.round(), target=labels)
    assert watched.accumulator.n == 100


def test_bad_usage_is_refused_and_loses_nothing(metric, batch):
    scores, labels = batch
    loss = metric(se.LogLoss())
    loss(scores, labels)
    mistakes = {
        "Did you mean 'roc_auc'": lambda: metric(se.BinaryMetrics(), "rocauc"),
        "no rows": lambda: metric(loss.accumulator),
        "go by name": lambda: loss(scores, labels, scores),
        "probabilit": lambda: loss(scores + 1, labels),
        "self.log": loss.items,
    }
    for message, mistake in mistakes.items():
        with pytest.raises(se.InputError, match=message):
            mistake()
    assert loss.compute().item() == approx(sk.log_loss(labels, scores))


def test_only_a_persistent_metric_is_in_a_checkpoint(torch, metric, batch):
    def model():
        return torch.nn.ModuleDict({"metrics": metric(se.BinaryMetrics())})

    saved, loaded, file = model(), model(), io.BytesIO()
    saved.metrics(*batch)
    assert not saved.state_dict()
    saved.metrics.persistent(True)
    torch.save(saved.half().state_dict(), file)
    loaded.metrics(*batch)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert loaded.metrics.compute() == saved.metrics.compute()


def test_a_checkpoint_of_other_options_or_damaged_is_refused(metric, batch):
    saved, other = metric(se.BinaryMetrics()), metric(se.BinaryMetrics(threshold=0.9))
    saved.persistent(True)
    other(*batch)
    state = saved.state_dict()
    with pytest.raises(se.MergeError, match="threshold"):
        other.load_state_dict(state)
    with pytest.raises(se.StateError):
        other.load_state_dict(state | {"rows": state["rows"][:-1]})
    assert other.accumulator.n == 100
