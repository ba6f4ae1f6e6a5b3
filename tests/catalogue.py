"""Every kind of accumulator, with rows to feed it. One line here puts it under all the laws."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

import streamevals as se

START = 1_709_251_200  # 2024-03-01
ANIMALS = np.array(["eel", "cat", "dog"])


def logits(rng, n):
    y = rng.integers(0, 2, n)
    return {"y_true": y, "y_pred": rng.normal(size=n) + 2 * y - 1}


def probabilities(rng, n):
    rows = logits(rng, n)
    return rows | {"y_pred": expit(rows["y_pred"])}


def binary_classes(rng, n):
    rows = logits(rng, n)
    names = np.array(["ham", "spam"])
    return {"y_true": names[rows["y_true"]], "y_pred": names[(rows["y_pred"] > 0) * 1]}


def class_logits(rng, n):
    y = rng.integers(0, 3, n)
    return {"y_true": y, "y_pred": rng.normal(size=(n, 3)) + np.eye(3)[y]}


def matrices(rng, n):
    rows = class_logits(rng, n)
    return rows | {"y_pred": softmax(rows["y_pred"], axis=1) if n else rows["y_pred"]}


def named_matrices(rng, n):
    rows = matrices(rng, n)
    return rows | {"y_true": ANIMALS[rows["y_true"]]}


def mappings(rng, n):
    rows = named_matrices(rng, n)
    dicts = [dict(zip(ANIMALS.tolist(), row, strict=True)) for row in rows["y_pred"].tolist()]
    return rows | {"y_pred": np.fromiter(dicts, object)}


def classes(rng, n):
    return {"y_true": ANIMALS[rng.integers(0, 3, n)], "y_pred": ANIMALS[rng.integers(0, 3, n)]}


def numbers(rng, n):
    y = rng.normal(100, 10, n)
    return {"y_true": y, "y_pred": y + rng.normal(size=n)}


def crowded(rng, n):
    """Most scores in a sliver, the rest spread widely."""
    rows = probabilities(rng, n)
    sliver = 0.3 + 1e-9 * rows["y_pred"]
    return rows | {"y_pred": np.where(rng.random(n) < 0.8, sliver, rows["y_pred"])}


def amounts(rng, n):
    y = rng.gamma(3, 10, n)
    return {"y_true": y, "y_pred": y * rng.lognormal(0, 0.3, n)}


def outputs(rng, n):
    return {name: column.reshape(n, 2) for name, column in amounts(rng, 2 * n).items()}


def label_sets(rng, n):
    return {name: column.reshape(n, 3) for name, column in probabilities(rng, 3 * n).items()}


def queries(rng, n):
    relevance = rng.integers(0, 3, (n, 12)) * rng.integers(0, 2, (n, 12))
    return {"y_true": relevance, "y_pred": (relevance + rng.normal(size=(n, 12))).round()}


def tokens(rng, n):
    y, logits = rng.integers(0, 2100, n), rng.normal(size=(n, 2100))
    logits[np.arange(n), y] += 3
    return {"y_true": y, "y_pred": logits}


@se.metric(better="lower")
def shortfall(y_true, y_pred):
    return np.maximum(y_true - y_pred, 0)


OF_TOKENS = ["log_loss", "perplexity", "accuracy", "top_k_accuracy@5"]
OF_FORECASTS = ["mape", "wape", "rmsle", "pearson", "d2_pinball@0.9", "d2_tweedie@1.5"]
OF_CLICKS = ["jaccard", "gini", "partial_auc@0.1", "normalized_entropy", "calibration_ratio"]


def unlabelled(make_rows):
    return lambda rng, n: {k: v for k, v in make_rows(rng, n).items() if k != "y_true"}


def in_many_shops(make_rows):
    return lambda rng, n: make_rows(rng, n) | {"shop": rng.integers(0, 40, n)}


def in_few_shops(make_rows):
    return lambda rng, n: make_rows(rng, n) | {"shop": rng.integers(0, 3, n)}


def of_users(make_rows):
    return lambda rng, n: make_rows(rng, n) | {"cluster": rng.integers(-5, 25, n)}


def grouped(make_rows):
    def rows(rng, n):
        shops = np.array(["de", "007", None], object)[rng.integers(0, 3, n)]
        return make_rows(rng, n) | {"shop": shops, "time": START + rng.random(n) * 4 * 86_400}

    return rows


@dataclass
class Kind:
    make: Callable
    rows: Callable
    ordered: bool = False

    def sample(self, seed, n, weighted=False):
        rng = np.random.default_rng(seed)
        rows = self.rows(rng, n)
        return rows | ({"weight": rng.choice([0, 0.3, 1, 2, 7.5], n)} if weighted else {})

    def fed(self, rows, part=slice(None)):
        return feed(self.make(), rows, part)


def feed(accumulator, rows, part=slice(None)):
    arguments = {name: column[part] for name, column in rows.items()}
    if "shop" in arguments:
        arguments["by"] = {"shop": arguments.pop("shop")}
    values = [] if "y_true" in arguments else [arguments.pop("y_pred")]
    accumulator.update(*values, **arguments)
    return accumulator


def by_day(accumulator, **options):
    return se.Grouped(accumulator, by=["shop"], every="1d", **options)


KINDS = {
    "confusion": Kind(se.ConfusionMatrix, classes),
    "confusion of two": Kind(se.ConfusionMatrix, binary_classes),
    "log-loss": Kind(se.LogLoss, probabilities),
    "log-loss of logits": Kind(lambda: se.LogLoss(score_type="logit"), logits),
    "log-loss of a matrix": Kind(se.LogLoss, matrices),
    "log-loss of mappings": Kind(se.LogLoss, mappings),
    "auc": Kind(se.ROCAUC, logits),
    "auc in few bins": Kind(lambda: se.ROCAUC(max_bins=16), probabilities),
    "auc of a matrix": Kind(lambda: se.ROCAUC(classes=ANIMALS, max_bins=32), named_matrices),
    "r2": Kind(se.R2, numbers),
    "binary": Kind(lambda: se.BinaryMetrics(max_bins=32), probabilities),
    "binary logits": Kind(lambda: se.BinaryMetrics(score_type="logit"), logits),
    "binary raw": Kind(lambda: se.BinaryMetrics(score_type="raw", threshold=0.3), logits),
    "binary classes": Kind(
        lambda: se.BinaryMetrics(score_type="label", positive="spam"), binary_classes
    ),
    "multiclass": Kind(lambda: se.MulticlassMetrics(classes=ANIMALS), named_matrices),
    "multiclass logits": Kind(lambda: se.MulticlassMetrics(score_type="logit"), class_logits),
    "multiclass mappings": Kind(se.MulticlassMetrics, mappings),
    "multiclass classes": Kind(lambda: se.MulticlassMetrics(score_type="label"), classes),
    "regression": Kind(lambda: se.RegressionMetrics(n_features=2, max_bins=32), numbers),
    "grouped": Kind(lambda: by_day(se.BinaryMetrics(max_bins=16)), grouped(probabilities)),
    "grouped with keep": Kind(lambda: by_day(se.R2(), keep="2d"), grouped(numbers)),
    "grouped classes": Kind(lambda: by_day(se.ConfusionMatrix()), grouped(classes)),
    "grouped auc": Kind(lambda: by_day(se.ROCAUC()), grouped(matrices)),
    "crowded": Kind(se.BinaryMetrics, crowded),
    "many groups": Kind(lambda: se.Grouped(se.BinaryMetrics(), "shop"), in_many_shops(crowded)),
    "rolling": Kind(lambda: se.Rolling(se.BinaryMetrics(), 40), probabilities, ordered=True),
    "rolling classes": Kind(lambda: se.Rolling(se.ConfusionMatrix(), 40), classes, ordered=True),
    "rolling mappings": Kind(lambda: se.Rolling(se.LogLoss(), 40), mappings, ordered=True),
    "rolling groups": Kind(lambda: se.Rolling(by_day(se.R2()), 40), grouped(numbers), ordered=True),
    "grouped in local days": Kind(
        lambda: by_day(se.R2(), keep="3d", timezone="Asia/Kolkata"), grouped(numbers)
    ),
    "distribution": Kind(lambda: se.Distribution(max_bins=32), unlabelled(numbers)),
    "grouped distribution": Kind(lambda: by_day(se.Distribution()), unlabelled(grouped(logits))),
    "rolling distribution": Kind(
        lambda: se.Rolling(se.Distribution(), 40), unlabelled(numbers), ordered=True
    ),
    "predicted scores": Kind(lambda: se.Predictions(se.BinaryMetrics()), unlabelled(probabilities)),
    "predicted matrices": Kind(
        lambda: se.Predictions(se.MulticlassMetrics(classes=ANIMALS)), unlabelled(matrices)
    ),
    "predicted classes": Kind(
        lambda: by_day(se.Predictions(se.ConfusionMatrix())), unlabelled(grouped(classes))
    ),
    "more binary": Kind(lambda: se.BinaryMetrics(metrics=OF_CLICKS), probabilities),
    "counts as weights": Kind(lambda: se.BinaryMetrics(weight_type="count"), probabilities),
    "forecasts": Kind(lambda: by_day(se.RegressionMetrics(metrics=OF_FORECASTS)), grouped(amounts)),
    "class axis": Kind(
        lambda: se.MulticlassMetrics(
            score_type="logit", class_axis=1, ignore_index=255, metrics=["miou", *OF_TOKENS]
        ),
        class_logits,
    ),
    "tokens": Kind(lambda: se.MulticlassMetrics(score_type="logit", metrics=OF_TOKENS), tokens),
    "rolling logits": Kind(
        lambda: se.Rolling(se.MulticlassMetrics(score_type="logit"), 40), class_logits, ordered=True
    ),
    "own mean": Kind(lambda: se.RegressionMetrics(metrics=["mae", shortfall]), numbers),
}
# Those whose rows have several values for a label.
VECTOR_KINDS = {
    "outputs": Kind(lambda: se.RegressionMetrics(outputs=2, max_bins=32), outputs),
    "rolling outputs": Kind(
        lambda: se.Rolling(se.RegressionMetrics(outputs=2, metrics=OF_FORECASTS), 40),
        outputs,
        ordered=True,
    ),
    "multilabel": Kind(lambda: se.MultilabelMetrics(classes=ANIMALS), label_sets),
    "grouped multilabel": Kind(
        lambda: se.Grouped(se.MultilabelMetrics(), "shop"), in_few_shops(label_sets)
    ),
    "rolling multilabel": Kind(
        lambda: se.Rolling(se.MultilabelMetrics(metrics=["f1_macro", "f1_samples"]), 40),
        label_sets,
        ordered=True,
    ),
    "ranking": Kind(se.RankingMetrics, queries),
    "rolling ranking": Kind(lambda: se.Rolling(se.RankingMetrics(), 40), queries, ordered=True),
    "predicted rankings": Kind(lambda: se.Predictions(se.RankingMetrics()), unlabelled(queries)),
}
# Those whose rows each name their cluster.
CLUSTERED_KINDS = {
    "clustered": Kind(lambda: se.Clustered(se.BinaryMetrics()), of_users(probabilities)),
    "clustered classes": Kind(lambda: se.Clustered(se.MulticlassMetrics()), of_users(matrices)),
    "clustered outputs": Kind(
        lambda: se.Clustered(se.RegressionMetrics(outputs=2)), of_users(outputs)
    ),
    "clustered distribution": Kind(
        lambda: se.Clustered(se.Distribution()), of_users(unlabelled(numbers))
    ),
    "grouped clusters": Kind(
        lambda: by_day(se.Clustered(se.R2()), keep="1d"), of_users(grouped(numbers))
    ),
}
ALL_KINDS = KINDS | VECTOR_KINDS | CLUSTERED_KINDS


def flat(value, path=""):
    if isinstance(value, se.Reports):
        value = [report.to_dict() for report in value]
    elif isinstance(value, se.Report | se.Confusion):
        value = value.to_dict()
    if isinstance(value, Mapping | list):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}
    return {path: None if isinstance(value, float) and math.isnan(value) else value}


def outcome(accumulator):
    """All that can be read from it, as one flat mapping."""
    return flat({"n": accumulator.n, "result": accumulator.result()})


def assert_close(found, expected):
    """Floats to rounding, and all else exactly."""
    assert found.keys() == expected.keys()
    for path, value in expected.items():
        if isinstance(value, float) and found[path] is not None:
            assert math.isclose(found[path], value, rel_tol=1e-9, abs_tol=1e-12), path
        else:
            assert found[path] == value, path


def assert_same(left, right):
    assert_close(outcome(left), outcome(right))
