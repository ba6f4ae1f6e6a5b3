"""How often the 95% intervals hold the truth, and how often a test cries wolf, by simulation.

These are the tables of docs/simulations.md. The truth is each metric of four million rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import streamevals as se
from benchmarks.harness import Row
from streamevals.columns import Array
from streamevals.statistics.losses import sigmoid, softmax

SAMPLES = 4_000
POPULATION = 4_000_000
Random = np.random.Generator
Weights = Callable[[Random, Array, Array], Array | None]  # of labels and predictions

WEIGHTS: dict[str, Weights] = {
    "none": lambda rng, y, p: None,
    "cost": lambda rng, y, p: np.where(y > 0.5, 10.0, 1.0),
    "by score": lambda rng, y, p: np.where(p.reshape(len(y), -1)[:, 0] < 0.5, 5.0, 1.0),
    "skewed": lambda rng, y, p: rng.exponential(size=len(y)),
    "very skewed": lambda rng, y, p: rng.lognormal(size=len(y)),
}


@dataclass(frozen=True)
class Model:
    """Draws labels, and the predictions of two models that are equally good and much alike."""

    accumulator: Callable[[], se.Accumulator[se.Report]]
    draw: Callable[[Random, int], tuple[Array, Array, Array]]
    rows: int
    clusters: Callable[[int], Array] | None = None  # of so many rows

    def report(self, rng: Random, weights: Weights, rows: int | None = None) -> se.Report:
        y, predicted, _ = self.draw(rng, rows or self.rows)
        if self.clusters:
            clustered = se.Clustered(self.accumulator())
            # Other ids each time, so that they fall in other buckets.
            ids = self.clusters(len(y)) + rng.integers(2**40)
            clustered.update(y, predicted, weights(rng, y, predicted), cluster=ids)
            return clustered.result()
        accumulator = self.accumulator()
        accumulator.update(y, predicted, weights(rng, y, predicted))
        return accumulator.result()


def alike(noise: Callable[..., Array], size: Any) -> tuple[Array, Array]:
    shared = 0.8 * noise(size=size)
    return shared + 0.6 * noise(size=size), shared + 0.6 * noise(size=size)


def binary(gap: float, share: float = 0.5, of_a_class: int = 200) -> Model:
    """Calibrated, with the classes' scores normal and `gap` standard deviations apart."""

    def draw(rng: Random, rows: int) -> tuple[Array, Array, Array]:
        y = rng.random(rows) < share
        centre = gap * gap * (y - 0.5) + np.log(share / (1 - share))
        a, b = alike(rng.normal, rows)
        return y, sigmoid(centre + gap * a), sigmoid(centre + gap * b)

    return Model(se.BinaryMetrics, draw, round(of_a_class / share))


def multiclass(classes: int) -> Model:
    def draw(rng: Random, rows: int) -> tuple[Array, Array, Array]:
        y = rng.integers(classes, size=rows)
        centre = 2.25 * np.eye(classes)[y]
        a, b = alike(rng.normal, centre.shape)
        return y, softmax(centre + 1.5 * a), softmax(centre + 1.5 * b)

    return Model(se.MulticlassMetrics, draw, 200 * classes)


def regression(noise: str, *shape: float) -> Model:
    def draw(rng: Random, rows: int) -> tuple[Array, Array, Array]:
        y = rng.normal(0, 3, rows)
        a, b = alike(lambda size: getattr(rng, noise)(*shape, size=size), rows)
        return y, y + a, y + b

    return Model(se.RegressionMetrics, draw, 400)


def calibrated_regression(signal: float) -> Model:
    """Predicts the mean of a skewed target, whose noise grows with that mean."""

    def draw(rng: Random, rows: int) -> tuple[Array, Array, Array]:
        mean = rng.lognormal(0, signal, rows)
        return mean * rng.gamma(8, 1 / 8, rows), mean, mean

    return Model(se.RegressionMetrics, draw, 400)


def of_users(task: str, users: int, rows_each: int = 10) -> Model:
    """Half of the noise is the user's own, as is the rate of their labels or their target."""

    def owners(rows: int) -> Array:
        return np.arange(rows) // rows_each

    def draw(rng: Random, rows: int) -> tuple[Array, Array, Array]:
        def noise(size: int) -> Array:
            return (
                rng.normal(size=size // rows_each + 1)[owners(size)] + rng.normal(size=size)
            ) / 2**0.5

        truth, (a, b) = noise(rows), alike(noise, rows)
        if task == "regression":
            return 3 * truth, 3 * truth + a, 3 * truth + b
        centre = 1.19**2 * ((truth > 0) - 0.5)
        return truth > 0, sigmoid(centre + 1.19 * a), sigmoid(centre + 1.19 * b)

    accumulator = se.RegressionMetrics if task == "regression" else se.BinaryMetrics
    return Model(accumulator, draw, users * rows_each, owners)


BINARY = ["roc_auc", "log_loss", "brier", "accuracy", "f1", "precision", "recall", "fpr"]
REGRESSION = ["mae", "rmse", "bias", "r2"]
TABLES: list[tuple[list[str], dict[str, Model]]] = [
    (
        [*BINARY, "mcc", "average_precision"],
        {
            "AUC 0.60": binary(0.36),
            "AUC 0.80": binary(1.19),
            "AUC 0.95": binary(2.33),
            "AUC 0.90, 10% positive": binary(1.81, share=0.1),
            "AUC 0.995": binary(3.64),
            "AUC 0.80, 30 of a class": binary(1.19, of_a_class=30),
        },
    ),
    (["log_loss", "brier", "accuracy", "f1_macro", "mcc"], {"4 classes": multiclass(4)}),
    (
        REGRESSION,
        {
            "normal errors": regression("normal"),
            "Laplace errors": regression("laplace"),
            "Student errors, 3 df": regression("standard_t", 3),
            "skewed target, R² 0.1": calibrated_regression(0.12),
            "skewed target, R² 0.6": calibrated_regression(0.45),
        },
    ),
]
OF_CLUSTERS = {
    "binary": [
        "roc_auc",
        "log_loss",
        "accuracy",
        "f1",
        "recall",
        "mcc",
        "average_precision",
        "kappa",
        "ks",
    ],
    "regression": [
        *REGRESSION,
        "median_absolute_error",
        "p90_absolute_error",
        "p99_absolute_error",
    ],
}


def coverage(
    model: Model, weights: Weights, names: list[str], samples: int, population: int = POPULATION
) -> dict[str, float]:
    rng = np.random.default_rng(0)
    truth = model.report(rng, weights, population)
    held = defaultdict(list)
    for _ in range(samples):
        report = model.report(rng, weights)
        for name in names:
            if interval := report.interval(name):
                held[name].append(interval.low <= truth[name] <= interval.high)
    # NaN where most of the intervals were withheld.
    return {n: float(np.mean(held[n])) if len(held[n]) > samples / 2 else np.nan for n in names}


def false_alarms(model: Model, weights: Weights, paired: bool, samples: int) -> dict[str, float]:
    """The share of p-values under 0.05, between two models that are equally good."""
    rng = np.random.default_rng(0)
    alarms = defaultdict(list)
    for _ in range(samples):
        if paired:
            y, a, b = model.draw(rng, model.rows)
            cluster = model.clusters(len(y)) if model.clusters else None
            found = se.compare_paired(
                y, a, b, model.accumulator(), weight=weights(rng, y, (a + b) / 2), cluster=cluster
            )
        else:
            found = se.compare(model.report(rng, weights), model.report(rng, weights))
        for name, difference in found.items():
            alarms[name].append(difference.p_value is not None and difference.p_value < 0.05)
    return {name: float(np.mean(fired)) for name, fired in alarms.items()}


def _print_heading(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def _print_line(case: str, weights: str, names: list[str], shares: Mapping[str, float]) -> None:
    cells = [f"{100 * shares[name]:.1f}".replace("nan", "withheld") for name in names]
    print(f"| {' | '.join([case, weights, *cells])} |", flush=True)


def run() -> Iterator[Row]:
    for names, models in TABLES:
        _print_heading("Coverage, %", "Weights", *names)
        for case, model in models.items():
            for kind, weights in WEIGHTS.items():
                _print_line(case, kind, names, coverage(model, weights, names, SAMPLES))
    for task, names in OF_CLUSTERS.items():
        _print_heading("Coverage with clusters, %", "Weights", *names)
        for users, kind in ((12, "none"), (30, "none"), (300, "none"), (300, "skewed")):
            shares = coverage(of_users(task, users), WEIGHTS[kind], names, SAMPLES // 2)
            _print_line(f"{users} users", kind, names, shares)
    for task, names, model in (
        ("binary", BINARY, binary(1.19)),
        ("regression", ["mae", "rmse"], regression("normal")),
    ):
        _print_heading("False alarms, %", "Weights", *names)
        for case in ("paired", "unpaired"):
            for kind, weights in WEIGHTS.items():
                shares = false_alarms(model, weights, case == "paired", SAMPLES // 2)
                _print_line(case, kind, names, shares)
            shares = false_alarms(
                of_users(task, 40), WEIGHTS["none"], case == "paired", SAMPLES // 4
            )
            _print_line(f"{case}, 40 users", "none", names, shares)
    yield from ()
