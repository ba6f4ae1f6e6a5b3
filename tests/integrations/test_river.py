import copy
import math
import pickle
from importlib.metadata import version
from itertools import islice

import pytest
from packaging.version import Version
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


def constant(river, probabilities):
    class Constant(river.base.Classifier):
        def learn_one(self, x, y):
            pass

        def predict_proba_one(self, x):
            return probabilities

    return Constant()


def train(model, dataset, rows):
    for x, y in dataset.take(rows):
        model.predict_one(x)
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("nothing", [None, {}, {False: 0.0, True: 0.0}])
@pytest.mark.parametrize("score_type", ["label", "probability"])
def test_a_row_with_no_prediction_is_left_out(metric, score_type, nothing):
    accuracy = metric(se.BinaryMetrics(score_type=score_type), "accuracy")
    accuracy.update(True, nothing)
    accuracy.update(False, False)
    assert (accuracy.accumulator.n, accuracy.get()) == (1, 1)


@pytest.mark.parametrize(
    ("accumulator", "name", "worst"),
    [
        (se.BinaryMetrics(), "precision", 0),
        (se.BinaryMetrics(), "mcc", -1),
        (se.BinaryMetrics(), "log_loss", 1e100),
        (se.RegressionMetrics(), "r2", -1e100),
        (se.RegressionMetrics(), "bias", math.nan),
    ],
)
def test_an_undefined_value_ranks_last_and_prints_as_nan(metric, accumulator, name, worst):
    undefined = metric(accumulator, name)
    assert undefined.get() == approx(worst, nan_ok=True)
    assert str(undefined) == f"{name}: nan"


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("selector", ["halving", "bandit"])
@pytest.mark.parametrize(
    ("score_type", "name", "useless"),
    [
        ("label", "precision", {False: 0.9, True: 0.1}),
        ("probability", "roc_auc", {}),
        ("probability", "log_loss", {}),
    ],
)
def test_selectors_pass_over_a_model_whose_metric_is_undefined(
    river, metric, selector, score_type, name, useless, place
):
    models = [logistic(river), river.tree.HoeffdingTreeClassifier()]
    models.insert(place, constant(river, useless))
    watched = metric(se.BinaryMetrics(score_type=score_type), name)
    if selector == "halving":
        chooser = river.model_selection.SuccessiveHalvingClassifier(models, watched, budget=300)
    else:
        if name == "log_loss" and Version(version("river")) < Version("0.28"):
            pytest.skip("river's bandits pull the highest value, even of a loss")
        policy = river.bandit.EpsilonGreedy(0.1, burn_in=50, seed=0)
        chooser = river.model_selection.BanditClassifier(models, watched, policy)
    assert train(chooser, river.datasets.Phishing(), 200).best_model is not models[place]


def test_a_selector_of_regressors_gets_past_the_first_rows_undefined_r2(river, metric):
    models = [river.dummy.StatisticRegressor(s) for s in (river.stats.Mean(), river.stats.EWMean())]
    chooser = river.model_selection.GreedyRegressor(models, metric(se.R2()))
    assert train(chooser, river.datasets.TrumpApproval(), 300).best_model is models[1]


@pytest.mark.parametrize(
    ("dataset", "accumulator", "name", "theirs"),
    [
        ("Phishing", se.BinaryMetrics(score_type="label"), "f1", "F1"),
        ("Phishing", se.BinaryMetrics(), "roc_auc", "ROCAUC"),
        ("Phishing", se.LogLoss(), None, "LogLoss"),
        ("ImageSegments", se.MulticlassMetrics(score_type="label"), "f1_macro", "MacroF1"),
        ("ImageSegments", se.MulticlassMetrics(), "accuracy", "Accuracy"),
    ],
)
def test_a_forest_weighs_its_trees_as_by_rivers_own(
    river, metric, dataset, accumulator, name, theirs
):
    def accuracy(weigher):
        forest = river.forest.ARFClassifier(n_models=3, metric=weigher, seed=0)
        rows = getattr(river.datasets, dataset)().take(200)
        return river.evaluate.progressive_val_score(rows, forest, river.metrics.Accuracy()).get()

    expected = accuracy(getattr(river.metrics, theirs)())
    assert accuracy(metric(accumulator, name)) == approx(expected, abs=0.03)


def test_a_forest_feeds_it_probabilities_as_it_does_rivers_own(river, metric):
    forest = river.forest.ARFClassifier(n_models=3, metric=metric(se.ROCAUC()), seed=0)
    for auc in train(forest, river.datasets.Phishing(), 200)._metrics:
        assert len(auc.accumulator.curve().thresholds) > 10


def test_a_forest_of_regressors_votes_before_its_trees_have_a_value(river, metric):
    mae = metric(se.RegressionMetrics(), "mae")
    forest = river.forest.ARFRegressor(
        n_models=3, metric=mae, aggregation_method="mean", disable_weighted_vote=False, seed=0
    )
    assert [math.isfinite(forest.predict_one({"x": 1})) for _ in range(2)] == [True, True]


SUMS = {
    "ours": lambda river, a, b, theirs: a + b,
    "ours first": lambda river, a, b, theirs: a + b + theirs,
    "theirs between": lambda river, a, b, theirs: a + theirs + b,
    "theirs first": lambda river, a, b, theirs: theirs + a + b,
    "bracketed": lambda river, a, b, theirs: a + (b + theirs),
    "listed": lambda river, a, b, theirs: river.metrics.base.Metrics([theirs, a, b]),
}


@pytest.mark.parametrize("add", SUMS.values(), ids=SUMS)
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("task", ["probability", "label", "regression"])
def test_a_sum_counts_each_row_once(river, metric, task, shared, add):
    if task == "regression":
        dataset, model = river.datasets.TrumpApproval(), river.tree.HoeffdingTreeRegressor()
        first, names, theirs = se.RegressionMetrics(), ("mae", "r2"), river.metrics.MAE()
    else:
        dataset, model = river.datasets.Phishing(), logistic(river)
        first, names = se.BinaryMetrics(score_type=task), ("accuracy", "f1")
        theirs = river.metrics.Accuracy()
    second = first if shared else first.blank()
    a, b, alone = metric(first, names[0]), metric(second, names[1]), metric(first.blank(), names[1])
    for watched in (add(river, a, b, theirs), alone):
        river.evaluate.progressive_val_score(dataset.take(100), model.clone(), watched)
    assert (first.n, second.n, b.get()) == (100, 100, approx(alone.get()))


def test_a_sum_survives_a_reset_and_a_pickle(metric):
    shared = se.BinaryMetrics(score_type="label")
    both = metric(shared, "f1") + metric(shared, "recall")
    both.update(True, True)
    shared.reset()
    both.update(True, True)
    restored = pickle.loads(pickle.dumps(both))
    restored.update(True, True)
    assert (shared.n, [member.accumulator.n for member in restored]) == (1, [2, 2])


def test_a_new_metric_of_a_used_accumulator_adds_its_first_row(metric):
    shared = se.BinaryMetrics(score_type="label")
    days = []
    for _ in range(3):
        days.append(metric(shared, "f1"))
        days[-1].update(True, True)
    assert shared.n == 3


def test_a_metric_is_not_added_to_itself(metric):
    loss = metric(se.LogLoss())
    with pytest.raises(se.InputError, match="twice"):
        loss + metric(se.ROCAUC()) + loss


def test_the_clone_of_a_model_has_an_accumulator_of_its_own(river, metric):
    loss = metric(se.LogLoss())
    loss.update(True, 0.9)
    clone = river.forest.ARFClassifier(metric=loss).clone()
    assert (clone.metric.accumulator.n, loss.accumulator.n) == (0, 1)


def test_steps_hold_it_under_its_name(river, metric):
    loss, rows = metric(se.LogLoss()), river.datasets.Phishing()
    step = next(river.evaluate.iter_progressive_val_score(rows, logistic(river), loss))
    assert step["RiverMetric"] is loss
