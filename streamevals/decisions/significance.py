"""The tests of two models on the same rows. Each is given every chunk of both models' rows."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import Difference, p_value
from streamevals.metrics import METRICS
from streamevals.metrics.intervals import Z, reach
from streamevals.metrics.multiclass import f1_macro_slopes
from streamevals.results.report import Report
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.grouping import Whole
from streamevals.statistics.keys import keys_of
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.sorting import sort_order
from streamevals.statistics.tally import Tally
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import Recipe

Recipes = Mapping[str, Recipe]
_ROUNDING = 1e-12
_STEP = 1e-4
_NO_ROWS = Mean(Moments(), Moments())
# The statistic whose rows each metric is the mean of.
_MEAN_OF = {
    "log_loss": "log_losses",
    "brier": "squared_misses",
    "accuracy": "counts",
    "mae": "absolute_errors",
    "mse": "squared_errors",
    "mean": "value_mean",
}


class PairedTest(Protocol):
    def add(self, recipes: Recipes, a: Batch, b: Batch) -> None: ...

    def results(self, a: Report, b: Report) -> Iterator[Difference]: ...


def _tested(name: str, a: Report, b: Report, error: float, freedom: float = math.inf) -> Difference:
    gap = b[name] - a[name]
    if not math.isfinite(gap + error):
        return Difference(name, a[name], b[name])
    margin = float(reach(freedom)) * error
    is_rounding = abs(gap) <= _ROUNDING * abs(a[name])
    chance = p_value(0 if is_rounding else gap, error, freedom)
    return Difference(name, a[name], b[name], (gap - margin, gap + margin), chance)


def _unbiased_error(mean: Mean) -> float:
    """With n - 1 for n, as in a t-test. One row shows no spread at all."""
    rows = mean.effective_rows if mean.by_squared_weight.weight else 0
    return float(mean.standard_error) * math.sqrt(rows / (rows - 1)) if rows > 1.99 else math.nan


def _with(mean: Mean, values: Array, weight: Array | None) -> Mean:
    return mean.merge(Mean.of(values, weight, Whole(len(values))))


def _of_each_row(recipe: Recipe, rows: Batch) -> Array:
    measured = recipe.measure(rows.truth, rows.prediction)
    return np.equal(*measured).astype(np.float64) if isinstance(measured, tuple) else measured  # type: ignore[no-any-return]


class PairedMeans:
    """For the metrics that are means: the t-test of each row's difference, or McNemar's test."""

    def __init__(self, names: Collection[str]) -> None:
        wanted = {"mse" if name == "rmse" else name for name in names}
        self._names = names
        self._gaps = {name: _NO_ROWS for name in _MEAN_OF if name in wanted}

    def add(self, recipes: Recipes, a: Batch, b: Batch) -> None:
        for name, so_far in self._gaps.items():
            recipe = recipes[_MEAN_OF[name]]
            gaps = _of_each_row(recipe, b) - _of_each_row(recipe, a)
            self._gaps[name] = _with(so_far, gaps, a.weight)

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name in self._names:
            gaps = self._gaps.get("mse" if name == "rmse" else name)
            if gaps is None or math.isnan(error := _unbiased_error(gaps)):
                continue
            if name == "accuracy":
                yield _mcnemar(a[name], b[name], gaps)
                continue
            if name == "brier":
                error *= a.statistics["brier_scale"]
            elif name == "rmse" and error:
                error /= a[name] + b[name]  # since b - a is (b² - a²) / (a + b)
            yield _tested(name, a, b, error, gaps.effective_rows - 1)


def _mcnemar(a: float, b: float, gaps: Mean) -> Difference:
    """The score test, and as the interval all the differences that it would accept."""
    gap, squared = gaps.mean, gaps.by_squared_weight
    chance = p_value(gap, math.sqrt(squared.squares_about(0)) / gaps.weight)
    pull = Z * Z / gaps.effective_rows
    if pull >= 1:
        return Difference("accuracy", a, b, (-1.0, 1.0), chance)
    # The roots of (gap - d)² = Z² sum(w² (x - d)²) / sum(w)², a quadratic in d.
    lean = pull * (gap - squared.mean) / (1 - pull)
    margin = math.sqrt(lean * lean + (Z * gaps.standard_error) ** 2 / (1 - pull))
    centre = b - a + lean
    return Difference("accuracy", a, b, (max(centre - margin, -1), min(centre + margin, 1)), chance)


class DeLong:
    """For AUC: how much better each row is placed among the other class by B than by A."""

    def __init__(self, a: Report, b: Report) -> None:
        self._reports, self._by_class = (a, b), [_NO_ROWS, _NO_ROWS]

    def add(self, recipes: Recipes, a: Batch, b: Batch) -> None:
        for side, so_far in enumerate(self._by_class):
            rows = np.flatnonzero(a.truth == side)
            if len(rows):
                first, second = (
                    _placements(report, side, model.prediction.take(rows))
                    for report, model in zip(self._reports, (a, b), strict=True)
                )
                weight = None if a.weight is None else a.weight.take(rows)
                self._by_class[side] = _with(so_far, second - first, weight)

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        yield _tested("roc_auc", a, b, math.hypot(*map(_unbiased_error, self._by_class)))


def _placements(report: Report, side: int, scores: Array) -> Array:
    """Of the cells that these scores, of the negative rows or of the positive, fall in."""
    order, keys = sort_order(None, keys_of(scores))  # searching is far faster in order
    cells = report.statistics["scores"].cuts.searchsorted(keys, "right") - 1
    found = np.empty(len(scores))
    found[order] = report.statistics["ranks"].placements[side].take(cells, mode="clip")
    return found


class DeltaMethod:
    """For the other metrics of a confusion table: how far a row moves B's, less how far A's."""

    METRICS = ("f1", "f1_macro", "precision", "recall", "fpr")

    def __init__(self, names: Collection[str], a: Report, b: Report) -> None:
        self._reports, self._variances = (a, b), dict.fromkeys(names, 0.0)

    def add(self, recipes: Recipes, a: Batch, b: Batch) -> None:
        classes, measure = a.classes or (0, 1), recipes["counts"].measure
        (truth, first), (_, second) = (measure(rows.truth, rows.prediction) for rows in (a, b))
        cells = (truth * np.int64(len(classes)) + first) * len(classes) + second
        tally = Tally.of(cells, None, a.weight, Whole(len(cells)))
        truth, *guesses = np.unravel_index(tally.keys, (len(classes),) * 3)
        for name in self._variances:
            first, second = (
                _macro_slopes(report, a, truth, guess)
                if a.classes
                else _binary_slopes(name, report.statistics["counts"])[2 * truth + guess]
                for report, guess in zip(self._reports, guesses, strict=True)
            )
            self._variances[name] += float((tally.squared_weights[0] * (second - first) ** 2).sum())

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name, variance in self._variances.items():
            yield _tested(name, a, b, math.sqrt(variance))


def _macro_slopes(report: Report, rows: Batch, truth: Array, guess: Array) -> Array:
    margins, classes = report.statistics["margins"], report.statistics["counts"].classes
    entry_of = {classes[code]: entry for entry, code in enumerate(margins.codes.tolist())}
    entries = np.array([entry_of.get(label, 0) for label in rows.classes])
    return f1_macro_slopes(margins, entries[truth], entries[guess]) / len(entry_of)


def _binary_slopes(name: str, counts: BinaryCounts) -> Array:
    """How fast the metric moves with the weight in each of the four cells, from its formula."""
    formula, slopes = METRICS[name].formula, np.zeros(4)
    for index, (cell, weight) in enumerate(
        zip(("tn", "fp", "fn", "tp"), counts.fields, strict=False)
    ):
        if step := weight * _STEP:
            more, less = (replace(counts, **{cell: weight + move}) for move in (step, -step))
            slopes[index] = (formula(more) - formula(less)) / (2 * step)
    return slopes
