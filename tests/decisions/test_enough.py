import numpy as np
import pytest

import streamevals as se
from streamevals.decisions.enough import is_worth_judging, shortage


def report_of(accumulator, *rows):
    accumulator.update(*rows)
    return accumulator.report()


@pytest.mark.parametrize("weight", [None, 0.1])
@pytest.mark.parametrize(
    ("name", "lack"),
    [
        ("accuracy", None),
        ("zero_one_loss", None),
        ("fpr", None),
        ("recall", "30 positive rows"),
        ("mcc", "30 positive rows"),
        ("precision", "30 rows predicted positive"),
        ("log_loss", "30 rows beside its commonest class"),
        *((name, "30 rows of each of two classes") for name in ("roc_auc", "balanced_accuracy")),
    ],
)
def test_a_rare_class_holds_up_only_the_metrics_that_rest_on_it(name, lack, weight):
    for positives in (0, 29, 30):
        y = (np.arange(200) < positives).astype(int)
        report = report_of(se.BinaryMetrics(), y, y, weight)
        assert shortage(report, name) == (lack if positives < 30 else None)


def test_a_users_metric_needs_the_rows_of_all_its_parts():
    @se.metric(better="higher")
    def gap(precision, roc_auc):
        return precision - roc_auc

    @se.metric(better="lower")
    def cost(fp, fn):
        return fp + fn

    rows, two_classes = np.arange(200), "30 rows of each of two classes"
    for positives, predicted, lacks in (
        (30, 30, [None, None]),
        (29, 30, [two_classes, two_classes]),
        (30, 29, ["30 rows predicted positive", None]),
    ):
        metrics = se.BinaryMetrics(metrics=[gap, cost])
        report = report_of(metrics, rows < positives, 1.0 * (rows < predicted))
        assert [shortage(report, name) for name in ("gap", "cost")] == lacks


@pytest.mark.parametrize("kind", [se.BinaryMetrics, se.ROCAUC, se.ConfusionMatrix])
def test_two_classes_of_thirty_rows_are_always_worth_judging(kind):
    for positives in (0, 29, 30):
        y = (np.arange(200) < positives).astype(int)
        assert is_worth_judging(report_of(kind(), y, y), []) == (positives == 30)


def test_predictions_that_a_few_outweigh_are_too_few_for_their_selection_rate():
    for weight, lack in ((None, None), ([1e4] + [1] * 98, "30 rows")):
        predictions = se.Predictions(se.BinaryMetrics())
        predictions.update(np.linspace(0, 1, 99), weight=weight)
        assert shortage(predictions.result(), "selection_rate") == lack


def test_a_model_that_predicts_no_positives_is_still_judged():
    report = report_of(se.BinaryMetrics(), np.arange(200) % 2, np.zeros(200))
    assert shortage(report, "precision") and is_worth_judging(report, ["precision", "recall"])


def test_many_small_classes_are_enough_for_all_but_averages_over_them():
    y = np.arange(2000) % 100
    report = report_of(se.MulticlassMetrics(), y, np.eye(100)[y] * 0.9 + 0.001)
    names = ["accuracy", "f1_micro", "log_loss", "f1_macro"]
    assert [name for name in names if shortage(report, name)] == ["f1_macro"]
    assert is_worth_judging(report, names[:3]) and not is_worth_judging(report, names)
    a = np.where(np.arange(2000) % 3, y, (y + 1) % 100)
    assert se.compare_paired(y, a, y, se.MulticlassMetrics(score_type="label")).verdict == "better"


def test_thirty_rows_are_enough_in_regression_unless_a_few_outweigh_the_rest():
    for rows, weight, enough in ((29, 1, False), (30, 1, True), (99, [1e4] + [1] * 98, False)):
        y = np.arange(rows)
        report = report_of(se.RegressionMetrics(), y, y + 1, weight)
        assert shortage(report, "mae") == (None if enough else "30 rows")
