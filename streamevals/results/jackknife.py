"""Intervals for rows that come in clusters: how a metric moves as each bucket is left out."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.groups.block import Block
from streamevals.groups.buckets import Buckets
from streamevals.groups.table import Table
from streamevals.inputs.clusters import NO_ID_BUCKET
from streamevals.metrics import Metric
from streamevals.metrics.composition import by_output
from streamevals.metrics.declaration import Statistics, derived
from streamevals.metrics.intervals import Z, reach, wilson
from streamevals.results.weights import weights_in
from streamevals.statistics.histogram import ClassHistograms, ScoreHistogram
from streamevals.statistics.moments import Total
from streamevals.statistics.values import as_value, divide

BUCKETS_OF_CLUSTERS = "buckets"  # their name among the statistics of clustered rows
_HAS_NO_ID = "has_no_id"  # among the statistics of buckets: 1 for that of the rows with no id
FEWEST_BUCKETS = 8
_FEWEST_DEGREES = 2
_FEWEST_IN_A_TAIL, _TAIL_A_DEGREE = 6, 4  # in buckets; set by benchmarks/coverage.py
_BINS_OF_SCORES = 512  # enough to tell how far an area moves, and several times faster
_ROUNDING = 1e-12


class LeftOut(Statistics):
    """Has a group for each bucket: all the rest of that bucket's group. Made as it is asked for."""

    __slots__ = ("_is_fine", "_values", "buckets")

    def __init__(self, buckets: Buckets, is_fine: bool = False) -> None:
        super().__init__(buckets.constants)
        self.buckets, self._is_fine, self._values = buckets, is_fine, dict[str, Array]()

    @np.errstate(all="ignore")
    def __missing__(self, name: str) -> Any:
        if (statistic := self.buckets.block.statistics.get(name)) is None:
            return super().__missing__(name)
        if isinstance(statistic, ScoreHistogram | ClassHistograms) and not self._is_fine:
            statistic = statistic.coarsened(_BINS_OF_SCORES)
        self[name] = self.buckets.without_each(statistic)
        return self[name]

    def of(self, metric: Metric) -> Array:
        if metric.name not in self._values:
            # One point of a curve, such as the recall at some rate, needs all the bins.
            is_of_a_point = metric.parameter and metric.bounds
            statistics = LeftOut(self.buckets, is_fine=True) if is_of_a_point else self
            self._values[metric.name] = metric.evaluate_all(statistics, len(self.buckets.block))[0]
        return self._values[metric.name]


def buckets_between(table: Table, start: int, stop: int) -> Block:
    """Those of a table's buckets, with a flag on any that holds the rows with no id."""
    assert table.keys.buckets is not None
    block, has_no_id = table.between(start, stop), table.keys.buckets[start:stop] == NO_ID_BUCKET
    return Block(block.n, {**block.statistics, _HAS_NO_ID: Total(as_value(has_no_id * 1.0))})


def _has_no_id(buckets: Buckets) -> Array:
    flags = buckets.block.statistics.get(_HAS_NO_ID)
    return np.full(len(buckets.block), flags.total if isinstance(flags, Total) else 0) > 0


def rows_without_id(statistics: Statistics) -> int:
    """Of one group, labelled or not."""
    buckets = _of_predictions(statistics[BUCKETS_OF_CLUSTERS])
    return int(buckets.block.n[_has_no_id(buckets)].sum())


def _moves(left_out: Array, buckets: Buckets, of_predictions: bool) -> Array:
    """How far each bucket moves the value.

    Rows with no id may belong to the other clusters. Leaving one of those out then leaves some of
    its rows in, and shows only a share of its pull, so that is scaled up to the whole.
    """
    owners, has_id = buckets.owners, ~_has_no_id(buckets)
    means = np.bincount(owners, left_out * has_id) / np.bincount(owners, has_id)
    moves: Array = left_out - means.take(owners)
    if not has_id.all():
        weights = weights_in(buckets.block, of_predictions=of_predictions)
        lost, known = (np.bincount(owners, weights * side) for side in (~has_id, has_id))
        moves *= 1 + np.take(divide(lost, known), owners) * has_id
    return moves


@np.errstate(all="ignore")
def error_and_freedom(
    left_out: Array, buckets: Buckets, *, of_predictions: bool = False
) -> tuple[Array, Array]:
    """Each group's standard error, and its degrees of freedom: fewer if a few buckets decide it."""
    owners, counts = buckets.owners, buckets.counts
    squares = np.square(_moves(left_out, buckets, of_predictions))
    spread = np.bincount(owners, squares)
    shares = np.nan_to_num(squares / spread.take(owners))
    by_satterthwaite = 2 / np.maximum(np.bincount(owners, shares * shares) - 1 / counts, 0)
    freedom = np.maximum(np.minimum(by_satterthwaite, counts - 1), _FEWEST_DEGREES)
    return np.sqrt(spread * (counts - 1) / counts), freedom


def has_interval(metric: Metric, is_clustered: bool) -> bool:
    """Whether the metric has one, given enough rows."""
    if metric.interval is not None:
        return True
    # A maximum rests on one row, and drift on the reference's rows too.
    return is_clustered and metric.needs_labels and not (metric.is_total or metric.is_biased)


def interval_of(metric: Metric, value: Any, statistics: Statistics) -> Array | None:
    """As `Metric.interval_of`, which takes the rows to be independent, for any rows."""
    of_rows = metric.interval_of(value, statistics)
    if BUCKETS_OF_CLUSTERS not in statistics:
        return of_rows
    counts = buckets_for(metric, statistics).counts
    groups = np.flatnonzero(counts >= FEWEST_BUCKETS)
    if not (len(groups) and has_interval(metric, True)):
        return None
    found = np.full((3, len(counts)), np.nan)
    of_rows = found if of_rows is None else of_rows.reshape(3, -1)
    values = np.atleast_1d(value)[groups]
    rest = statistics["left_out" if metric.needs_labels else "predictions_left_out"]
    found[:, groups] = _widened(metric, values, of_rows[:, groups], rest)
    return found.reshape(3, *np.shape(value))


def buckets_for(metric: Metric, statistics: Statistics) -> Buckets:
    """Those that hold the rows that it is of."""
    buckets: Buckets = statistics[BUCKETS_OF_CLUSTERS]
    return buckets.labelled if metric.needs_labels else _of_predictions(buckets)


def buckets_of_rows(statistics: Statistics) -> Buckets:
    """Of one group: those of its labelled rows, or if it has none, of its predictions."""
    buckets: Buckets = statistics[BUCKETS_OF_CLUSTERS]
    return buckets.labelled if buckets.block.n.any() else _of_predictions(buckets)


def _of_predictions(buckets: Buckets) -> Buckets:
    """With all predictions as their rows, and not only the labelled ones."""
    arrived = buckets.block.statistics.get("arrived_rows")
    if not isinstance(arrived, Total):
        return buckets
    n = np.fmax(arrived.total, buckets.block.n).astype(np.int64)
    return replace(buckets, block=Block(n, buckets.block.statistics))


@derived
def left_out(buckets: Buckets) -> LeftOut:
    return _left_out_if_enough(buckets.labelled)


@derived
def predictions_left_out(buckets: Buckets) -> LeftOut:
    return _left_out_if_enough(_of_predictions(buckets))


def _left_out_if_enough(buckets: Buckets) -> LeftOut:
    """Of the groups that have enough buckets."""
    return LeftOut(buckets.take(np.flatnonzero(buckets.counts >= FEWEST_BUCKETS)))


@np.errstate(all="ignore")
def _widened(metric: Metric, values: Array, of_rows: Array, left_out: LeftOut) -> Array:
    """The interval of independent rows gives the shape, and the least width."""
    buckets = left_out.buckets
    error, freedom = error_and_freedom(
        left_out.of(metric), buckets, of_predictions=not metric.needs_labels
    )
    if metric.is_stepwise:
        in_tail = _on_rarer_side(left_out.of(metric), buckets)
        error[in_tail < _FEWEST_IN_A_TAIL] = np.nan
        # Leaving out a small bucket shows only a few of its steps.
        steps = np.sqrt(np.bincount(buckets.owners, buckets.block.n) / buckets.counts)
        steps = np.minimum(steps, in_tail / _TAIL_A_DEGREE)
        freedom = np.minimum(freedom, np.maximum(steps, _FEWEST_DEGREES))
    margin = reach(freedom) * error
    low, high, error_of_rows = of_rows
    stretch = np.maximum(margin / (Z * error_of_rows), 1)
    has_shape = error_of_rows > 0
    low = values - np.where(has_shape, (values - low) * stretch, margin)
    high = values + np.where(has_shape, (high - values) * stretch, margin)
    found = np.array([low, high, np.where(error < error_of_rows, error_of_rows, error)])
    is_unmoved = error <= _ROUNDING * abs(values)
    if metric.range == (0, 1) and metric.interval:
        # Flawless clusters show no variance, yet prove no more than so many trials.
        low, high, error = wilson(values, buckets.counts)
        at_least = np.fmin(low, of_rows[0]), np.fmax(high, of_rows[1]), error
        found = np.where(is_unmoved, at_least, found)
    else:
        found[:, is_unmoved] = np.nan
    return metric.within_range(values, found)


def _on_rarer_side(left_out: Array, buckets: Buckets) -> Array:
    """For each group, how many buckets pull the value up or how many down, whichever is fewer."""
    owners, counts = buckets.owners, buckets.counts
    is_above = left_out > (np.bincount(owners, left_out) / counts).take(owners)
    above = np.bincount(owners, is_above)
    fewer: Array = np.minimum(above, counts - above)
    return fewer


def rows_worth(statistics: Statistics, name: str, rows: float) -> float:
    """As many independent rows as would give the mean of one group's predictions as surely."""
    if BUCKETS_OF_CLUSTERS not in statistics:
        return rows
    buckets = statistics[BUCKETS_OF_CLUSTERS]
    count = float(buckets.counts.item())
    if count < FEWEST_BUCKETS or name not in statistics:
        return min(rows, count)
    error = error_and_freedom(LeftOut(buckets)[name].mean, buckets, of_predictions=True)[0].item()
    variance = divide(statistics[name].spread, statistics[name].weight)
    return min(rows, max(float(divide(variance, error * error)), count))


def split_buckets(statistics: Statistics, outputs: list[Statistics]) -> None:
    """Give the statistics of each output their own share of the buckets."""
    buckets = statistics[BUCKETS_OF_CLUSTERS]
    shares = by_output(Statistics(buckets.block.statistics, outputs=len(outputs)))
    for own, share in zip(outputs, shares, strict=True):
        own[BUCKETS_OF_CLUSTERS] = replace(buckets, block=Block(buckets.block.n, dict(share)))


def why_withheld(buckets: Buckets) -> str:
    """Of one group, for a metric that would have an interval."""
    if buckets.counts.item() < FEWEST_BUCKETS:
        return f"there are too few clusters (it takes about {FEWEST_BUCKETS + 2})"
    return "too few of the clusters make a difference"
