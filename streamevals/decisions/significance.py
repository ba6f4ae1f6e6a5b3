"""The tests of two models on the same rows. Each is given a task's summarizers of every chunk."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

import numpy as np

from streamevals.columns import Array
from streamevals.decisions.difference import Difference, p_value
from streamevals.metrics import METRICS
from streamevals.metrics.intervals import Z, f1_macro_slopes, reach
from streamevals.report.report import Report
from streamevals.statistics import keys
from streamevals.statistics.counts import BinaryCounts, Counts
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.moments import Mean
from streamevals.statistics.tally import Tally

_ROUNDING = 1e-12
_STEP = 1e-4
_LONGEST_TABLE = 2**20


class PairedTest(Protocol):
    def add(self, a: Any, b: Any) -> None: ...

    def results(self, a: Report, b: Report) -> Iterator[Difference]: ...


def _tested(name: str, a: Report, b: Report, error: float, freedom: float = math.inf) -> Difference:
    gap = b[name] - a[name]
    if not math.isfinite(gap + error):
        return Difference(name, a[name], b[name])
    margin = reach(freedom) * error
    is_rounding = abs(gap) <= _ROUNDING * abs(a[name])
    chance = p_value(0 if is_rounding else gap, error, freedom)
    return Difference(name, a[name], b[name], (gap - margin, gap + margin), chance)


def _unbiased_error(mean: Mean) -> float:
    """With n - 1 for n, as in a t-test. One row shows no spread at all."""
    rows = mean.effective_rows if mean.by_squared_weight.weight else 0
    return mean.standard_error * math.sqrt(rows / (rows - 1)) if rows > 1.99 else math.nan


_OF_A_ROW: dict[str, Callable[[Any], Array]] = {
    "log_loss": lambda rows: rows.row_log_losses,
    "brier": lambda rows: rows.row_squared_misses,
    "accuracy": lambda rows: (rows.predicted == rows.truth).astype(np.float64),
    "mae": lambda rows: rows.size,
    "mse": lambda rows: np.square(rows.error),
}


class PairedMeans:
    """For the metrics that are means: the t-test of each row's difference, or McNemar's test."""

    def __init__(self, names: Collection[str]) -> None:
        wanted = {"mse" if name == "rmse" else name for name in names}
        self._names = names
        self._gaps = {name: Mean.empty() for name in _OF_A_ROW if name in wanted}

    def add(self, a: Any, b: Any) -> None:
        for name, so_far in self._gaps.items():
            gaps = _OF_A_ROW[name](b) - _OF_A_ROW[name](a)
            self._gaps[name] = so_far.merge(Mean.of(gaps, a.weight))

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
        self._placers = _Placer(a.statistics["scores"]), _Placer(b.statistics["scores"])
        self._by_class = [Mean.empty(), Mean.empty()]

    def add(self, a: Any, b: Any) -> None:
        for side, so_far in enumerate(self._by_class):
            rows = np.flatnonzero(a.truth == side)
            if len(rows):
                first, second = (
                    placer.placements(side, model.score.take(rows))
                    for placer, model in zip(self._placers, (a, b), strict=True)
                )
                weight = None if a.weight is None else a.weight.take(rows)
                self._by_class[side] = so_far.merge(Mean.of(second - first, weight))

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        yield _tested("roc_auc", a, b, math.hypot(*map(_unbiased_error, self._by_class)))


class _Placer:
    """Finds the bins of scores that a histogram holds, and so their placements."""

    def __init__(self, scores: Histogram) -> None:
        self._scores, used = scores, scores.tally.keys
        self._places: Array | None = None
        # Coarse bins lie close together, and a table of them all is ten times as fast as a search.
        if int(used[-1]) - int(used[0]) < _LONGEST_TABLE:
            self._places = np.arange(len(used)).repeat(np.diff(used, append=used[-1] + 1))

    def placements(self, side: int, values: Array) -> Array:
        used, bins = self._scores.tally.keys, keys.coarsen(keys.keys_of(values), self._scores.shift)
        if self._places is None:
            places = used.searchsorted(bins)
        else:
            places = self._places.take(bins - used[0], mode="clip")
        placements: Array = self._scores.ranking.placements[side][::-1].take(places, mode="clip")
        return placements


class DeltaMethod:
    """For the other metrics of a confusion table: how far a row moves B's, less how far A's."""

    METRICS = ("f1", "f1_macro", "precision", "recall", "fpr")

    def __init__(self, names: Collection[str], a: Report, b: Report) -> None:
        self._counts = a.statistics["counts"], b.statistics["counts"]
        self._variances = dict.fromkeys(names, 0.0)

    def add(self, a: Any, b: Any) -> None:
        classes = getattr(a, "classes", (0, 1))
        shape = (len(classes),) * 3
        cells = (a.truth * np.int64(len(classes)) + a.predicted) * len(classes) + b.predicted
        tally = Tally.of(cells, a.weight)
        truth, *guesses = np.unravel_index(tally.keys, shape)
        for name in self._variances:
            first, second = (
                _binary_slopes(name, counts)[2 * truth + guess]
                if isinstance(counts, BinaryCounts)
                else f1_macro_slopes(counts.merge(Counts(classes)), truth, guess)
                for counts, guess in zip(self._counts, guesses, strict=True)
            )
            self._variances[name] += float((tally.squares[0] * (second - first) ** 2).sum())

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name, variance in self._variances.items():
            yield _tested(name, a, b, math.sqrt(variance))


def _binary_slopes(name: str, counts: BinaryCounts) -> Array:
    """How fast the metric moves with the weight in each of the four cells, from its formula."""
    formula, slopes = METRICS[name].formula, np.zeros(4)
    for place, (cell, weight) in enumerate(zip(counts._fields[:4], counts, strict=False)):
        if step := weight * _STEP:
            more, less = (counts._replace(**{cell: weight + move}) for move in (step, -step))
            slopes[place] = (formula(more) - formula(less)) / (2 * step)
    return slopes
