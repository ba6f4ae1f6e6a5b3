import copy
from itertools import islice

import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se

pytestmark = pytest.mark.heavy


@pytest.fixture
def river():
    import river.api

    return river.api


@pytest.fixture
def metric():
    from streamevals.integrations.river import RiverMetric

    return RiverMetric


def logistic(river):
    return river.preprocessing.StandardScaler() | river.linear_model.LogisticRegression()


@pytest.mark.parametrize("delay", [None, 20])
@pytest.mark.parametrize("task", ["binary", "labels", "multiclass", "new classes", "regression"])
def test_it_agrees_with_rivers_own_metric_at_each_step(river, metric, task, delay):
    data, scaled = river.datasets, river.preprocessing.StandardScaler()
    softmax = scaled | river.linear_model.SoftmaxRegression()
    dataset, model, ours, theirs = {
        "binary": (data.Phishing(), logistic(river), metric(se.LogLoss()), "LogLoss"),
        "labels": (
            data.Phishing(),
            river.tree.HoeffdingTreeClassifier(),
            metric(se.BinaryMetrics(score_type="label"), "f1"),
            "F1",
        ),
        "multiclass": (
            data.ImageSegments(),
            softmax,
            metric(se.MulticlassMetrics(score_type="label"), "f1_macro"),
            "MacroF1",
        ),
        "new classes": (
            data.ImageSegments(),
            softmax,
            metric(se.MulticlassMetrics(), "accuracy"),
            "Accuracy",
        ),
        "regression": (
            data.TrumpApproval(),
            scaled | river.linear_model.LinearRegression(),
            metric(se.RegressionMetrics(), "rmse"),
            "RMSE",
        ),
    }[task]

    def curve(watched):
        rows = islice(dataset, 600)
        steps = river.evaluate.iter_progressive_val_score(
            rows, model.clone(), watched, delay=delay, step=200
        )
        return [watched.get() for _ in steps]

    assert curve(ours) == approx(curve(getattr(river.metrics, theirs)()))


def test_an_anomaly_detector_gets_its_exact_auc(river, metric):
    rows = list(river.datasets.Phishing().take(300))
    model, auc = river.anomaly.HalfSpaceTrees(window_size=50, seed=0), metric(se.ROCAUC())
    steps = river.evaluate.iter_progressive_val_score(rows, model, auc, yield_predictions=True)
    scores = [step["Prediction"] for step in steps]
    assert auc.get() == approx(sk.roc_auc_score([label for _, label in rows], scores))


def test_a_model_of_another_task_is_refused(river, metric):
    regressor = river.linear_model.LinearRegression()
    assert not metric(se.LogLoss()).works_with(regressor)
    assert not metric(se.R2()).works_with(logistic(river))
    assert not metric(se.LogLoss(score_type="logit")).works_with(logistic(river))


def test_it_ranks_models_and_clones_empty(metric):
    good, bad = metric(se.BinaryMetrics(), "log_loss"), metric(se.BinaryMetrics(), "log_loss")
    good.update(True, {True: 0.9, False: 0.1})
    bad.update(True, {True: 0.2, False: 0.8}, w=2)
    assert good.is_better_than(bad) and not bad.is_better_than(good)
    assert (good.clone().accumulator.n, copy.deepcopy(good).accumulator.n) == (0, 1)
    assert str(good) == "log_loss: 0.105361"


def test_rolling_forgets(metric):
    recent = metric(se.Rolling(se.RegressionMetrics(), size=2), "mae")
    for prediction in (100, 1, 3):
        recent.update(0, prediction)
    assert recent.get() == 2


@pytest.mark.parametrize(
    ("accumulator", "name", "message"),
    [
        (se.BinaryMetrics(), "rocauc", "Did you mean 'roc_auc'"),
        (se.BinaryMetrics(), None, "Choose from"),
        (se.Grouped(se.LogLoss(), by="shop"), "log_loss", "gives a table"),
    ],
)
def test_bad_usage_is_refused(metric, accumulator, name, message):
    with pytest.raises(se.InputError, match=message):
        metric(accumulator, name)
