"""The tests of two models on the same rows. Each is given every chunk of both models' rows."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from streamevals.accumulators.config import MetricConfig
from streamevals.columns import Array
from streamevals.decisions.difference import Difference, p_value
from streamevals.groups.block import Block
from streamevals.groups.buckets import Buckets
from streamevals.metrics import Metric
from streamevals.metrics.classification import accuracy
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.intervals import Z, cell_slopes, reach
from streamevals.metrics.lookup import metric_from
from streamevals.metrics.ranking import roc_auc
from streamevals.results.jackknife import (
    BUCKETS_OF_CLUSTERS,
    FEWEST_BUCKETS,
    LeftOut,
    error_and_freedom,
)
from streamevals.results.report import Report
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.grouping import Whole, scattered
from streamevals.statistics.keys import keys_of
from streamevals.statistics.moments import Mean, Moments
from streamevals.statistics.sorting import sort_order
from streamevals.statistics.tally import Tally
from streamevals.tasks.batch import Batch

_ROUNDING = 1e-12
_STEP = 1e-7
_NO_ROWS = Mean(Moments(), Moments())
_BUCKETS = 32


class PairedTest(Protocol):
    def add(self, config: MetricConfig, a: Batch, b: Batch) -> None: ...

    def results(self, a: Report, b: Report) -> Iterator[Difference]: ...


def later_tests(names: Sequence[str], a: Report, b: Report) -> list[PairedTest]:
    """For metrics that are no means. These need a second pass, once the reports are known."""
    of_pairs = [name for name in names if a.metric(name).formula is roc_auc]
    of_cells = [name for name in names if DeltaMethod.tests(a.metric(name), a)]
    others = [name for name in names if name not in (*of_pairs, *of_cells)]
    kinds = (DeLong, of_pairs), (DeltaMethod, of_cells), (Jackknife, others)
    return [kind(own, a, b) for kind, own in kinds if own]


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


def _with(mean: Mean, values: Array, weight: Array | None, config: MetricConfig) -> Mean:
    by = Whole(len(values))
    if config.has_repeats and weight is not None:
        return mean.merge(Mean.of_repeats(values, weight, by))
    return mean.merge(Mean.of(values, weight, by))


class PairedMeans:
    """For means and functions of one: the t-test of each row's difference, or McNemar's test."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._gaps: dict[str, Mean] = {}  # by statistic
        self._statistic_of: dict[str, str] = {}

    @staticmethod
    def tests(metric: Metric) -> bool:
        return metric.follows_mean or _is_accuracy(metric)

    def add(self, config: MetricConfig, a: Batch, b: Batch) -> None:
        for name in self._names:
            if (metric := metric_from(name, config.scope)) and self.tests(metric):
                (self._statistic_of[name],) = metric.needs - config.constants.keys()
        for statistic in set(self._statistic_of.values()):
            first, second = (config.recipes[statistic].values(rows) for rows in (a, b))
            if isinstance(first, tuple):  # of the true and the predicted classes
                first, second = np.equal(*first) * 1.0, np.equal(*second) * 1.0
            so_far = self._gaps.get(statistic, _NO_ROWS)
            self._gaps[statistic] = _with(so_far, second - first, a.weight, config)

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name, statistic in self._statistic_of.items():
            gaps = self._gaps[statistic]
            if math.isnan(error := _unbiased_error(gaps)):
                continue
            if _is_accuracy(a.metric(name)):
                yield _mcnemar(a[name], b[name], gaps)._replace(metric=name)
                continue
            yield _of_function(a.metric(name), statistic, gaps, error, a, b)


def _is_accuracy(metric: Metric) -> bool:
    return metric.formula is accuracy


def _of_function(
    metric: Metric, statistic: str, gaps: Mean, error: float, a: Report, b: Report
) -> Difference:
    """A function of a mean differs if the mean does. Its interval is the delta method's."""
    name, freedom = metric.name, gaps.effective_rows - 1
    if metric.is_mean or not error:
        return _tested(name, a, b, error, freedom)
    first, second = (_slope(metric, statistic, report) for report in (a, b))
    of_a, of_b = (_unbiased_error(report.statistics[statistic]) ** 2 for report in (a, b))
    variance = first * second * error * error + (second - first) * (second * of_b - first * of_a)
    found = _tested(name, a, b, math.sqrt(max(variance, 0)), freedom)
    if found.p_value is None or first * second <= 0:  # it turns between the two means
        return found
    is_rounding = abs(found.difference) <= _ROUNDING * abs(found.a)
    return found._replace(p_value=p_value(0 if is_rounding else gaps.mean, error, freedom))


def _slope(metric: Metric, statistic: str, report: Report) -> float:
    """How fast the metric moves with the statistic's mean."""
    own = report.statistics[statistic]
    given, step = {name: report.statistics[name] for name in metric.needs}, _STEP * (own.mean or 1)
    moved = replace(own, moments=replace(own.moments, mean=own.mean + step))
    reached = metric.evaluate(Statistics(given | {statistic: moved}))[0]
    return float((reached - report[metric.name]) / step)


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

    def __init__(self, names: Collection[str], a: Report, b: Report) -> None:
        self._names, self._reports, self._by_class = names, (a, b), [_NO_ROWS, _NO_ROWS]

    def add(self, config: MetricConfig, a: Batch, b: Batch) -> None:
        for side, so_far in enumerate(self._by_class):
            rows = np.flatnonzero(a.truth == side)
            if len(rows):
                first, second = (
                    _placements(report, side, model.prediction.take(rows))
                    for report, model in zip(self._reports, (a, b), strict=True)
                )
                weight = None if a.weight is None else a.weight.take(rows)
                self._by_class[side] = _with(so_far, second - first, weight, config)

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name in self._names:
            yield _tested(name, a, b, math.hypot(*map(_unbiased_error, self._by_class)))


def _placements(report: Report, side: int, scores: Array) -> Array:
    """Of the cells that these scores, of the negative rows or of the positive, fall in."""
    order, keys = sort_order(None, keys_of(scores))  # searching is far faster in order
    cells = report.statistics["scores"].cuts.searchsorted(keys, "right") - 1
    found = np.empty(len(scores))
    found[order] = report.statistics["ranks"].placements[side].take(cells, mode="clip")
    return found


class DeltaMethod:
    """For the other metrics of a confusion table: how far a row moves B's, less how far A's."""

    def __init__(self, names: Collection[str], a: Report, b: Report) -> None:
        self._reports, self._variances = (a, b), dict.fromkeys(names, 0.0)

    @staticmethod
    def tests(metric: Metric, report: Report) -> bool:
        if metric.needs == {"counts"} and isinstance(report.statistics["counts"], BinaryCounts):
            return True
        return metric.slopes is not None

    def add(self, config: MetricConfig, a: Batch, b: Batch) -> None:
        classes = a.classes or (0, 1)
        (truth, first), (_, second) = (config.recipes["counts"].values(rows) for rows in (a, b))
        cells = (truth * np.int64(len(classes)) + first) * len(classes) + second
        tally = Tally.of(cells, None, a.weight, Whole(len(cells)))
        squares = (tally.weights if config.has_repeats else tally.squared_weights)[0]
        truth, *guesses = np.unravel_index(tally.keys, (len(classes),) * 3)
        for name in self._variances:
            first, second = (
                _slopes(report.metric(name), report.statistics, a, truth, guess)
                for report, guess in zip(self._reports, guesses, strict=True)
            )
            self._variances[name] += float((squares * (second - first) ** 2).sum())

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        for name, variance in self._variances.items():
            yield _tested(name, a, b, math.sqrt(variance))


def _slopes(metric: Metric, statistics: Statistics, rows: Batch, truth: Array, guess: Array) -> Any:
    """How fast the metric moves with the weight in each of these cells."""
    if metric.slopes is None:
        of_four = cell_slopes(
            lambda c: metric.evaluate(Statistics(counts=c))[0], statistics["counts"]
        )
        return np.array(of_four)[2 * truth + guess]
    margins = statistics["margins"]
    entry_of = {margins.classes[code]: entry for entry, code in enumerate(margins.codes.tolist())}
    entries = np.array([entry_of.get(label, 0) for label in rows.classes])
    return statistics.call(metric.slopes, entries[truth], entries[guess])


class Jackknife:
    """For any metric: how the difference moves as each random bucket of the rows is left out."""

    def __init__(self, names: Collection[str], a: Report, b: Report) -> None:
        # A maximum rests on one row, so leaving buckets out says nothing of it.
        self._metrics = [m for m in map(a.metric, names) if not m.is_total]
        self._needs = {need for metric in self._metrics for need in metric.needs}
        self._blocks: list[Block] = []  # of A and of B, with a group for each bucket
        self._constants: dict[str, Any] = {}
        self._random = np.random.default_rng(0)

    def add(self, config: MetricConfig, a: Batch, b: Batch) -> None:
        buckets = self._random.integers(_BUCKETS, size=len(a))
        if config.has_repeats and a.weight is not None:  # the rows that one stands for go apart
            whole = np.ceil(np.minimum(a.weight, 2.0**53))
            counts = self._random.multinomial(whole.astype(np.int64), [1 / _BUCKETS] * _BUCKETS)
            rows, buckets = counts.nonzero()
            weight = counts[rows, buckets] * (a.weight / whole)[rows]
            a, b = (replace(model.take(rows), weight=weight) for model in (a, b))
        recipes = {name: one for name, one in config.recipes.items() if name in self._needs}
        blocks = [Block.of(model, scattered(buckets, _BUCKETS), recipes) for model in (a, b)]
        if self._blocks:
            twice = scattered(np.tile(np.arange(_BUCKETS), 2), _BUCKETS)
            pairs = zip(self._blocks, blocks, strict=True)
            blocks = [Block.concat(pair).merge_groups(twice) for pair in pairs]
        self._blocks, self._constants = blocks, config.constants

    def results(self, a: Report, b: Report) -> Iterator[Difference]:
        used = self._blocks[0].n.nonzero()[0] if self._blocks else np.zeros(0)
        if len(used) >= 3:
            counts = np.array([len(used)])
            both = (Buckets(block.take(used), counts, self._constants) for block in self._blocks)
            yield from _jackknifed(self._metrics, a, b, *map(LeftOut, both))


def clustered_tests(names: Collection[str], a: Report, b: Report) -> Iterator[Difference]:
    """The same jackknife, of two reports of the same clusters, whose buckets are at hand."""
    if a.is_clustered and a.statistics[BUCKETS_OF_CLUSTERS].counts.item() >= FEWEST_BUCKETS:
        # Of the totals, those of a confusion table are sums, and the others rest on one row.
        metrics = [m for m in map(a.metric, names) if not m.is_total or DeltaMethod.tests(m, a)]
        yield from _jackknifed(metrics, a, b, a.statistics["left_out"], b.statistics["left_out"])


def _jackknifed(
    metrics: Sequence[Metric], a: Report, b: Report, of_a: LeftOut, of_b: LeftOut
) -> Iterator[Difference]:
    for metric in metrics:
        error, freedom = error_and_freedom(of_b.of(metric) - of_a.of(metric), of_a.buckets)
        if not a.is_clustered:  # random buckets are alike, so none can weigh too much
            freedom = of_a.buckets.counts - 1
        if metric.is_total:  # a sum moves by a whole bucket, where a mean is scaled back up
            error *= of_a.buckets.counts / (of_a.buckets.counts - 1)
        yield _tested(metric.name, a, b, error.item(), freedom.item())
