"""Metrics of all predictions, labelled or not: how many came, and how far they have drifted.

Of the three `arrived_` distributions, those that a model does not have are None.
"""

import math

import numpy as np

from streamevals.columns import Array, Label
from streamevals.metrics import binary
from streamevals.metrics.classification import AnyCounts
from streamevals.metrics.declaration import PREDICTIONS, derived, metric
from streamevals.metrics.intervals import Ends, of_rate
from streamevals.metrics.reference import Baseline, Baselines, cell_weights, predicted_classes
from streamevals.metrics.undefined import require
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import ClassHistograms, Histogram
from streamevals.statistics.keys import keys_of
from streamevals.statistics.moments import Moments, Total
from streamevals.statistics.sorting import sort_order
from streamevals.statistics.values import Value, as_value

Edges = tuple[Array, Array]  # the least and the greatest value of each cell
NO_PREDICTIONS = "there are no predictions"
_UNCOUNTED = "the state did not count how many of all its predictions are positive; replay them"
_LEAST_SHARE, _ROUNDING = 1e-4, 1e-12


def require_predictions(arrived_rows: Total) -> None:
    _require_no_gaps(arrived_rows)
    require(arrived_rows.total, NO_PREDICTIONS)


def _require_no_gaps(rows: Total) -> None:
    require(rows.total == rows.total, "an earlier release did not count all these predictions")


@metric(PREDICTIONS, range=(0, math.inf), better=None, is_total=True)
def predictions(arrived_rows: Total) -> Value:
    """Predictions, labelled or not."""
    _require_no_gaps(arrived_rows)
    return arrived_rows.total


@metric(PREDICTIONS)
def labelled_share(labelled_rows: Total, arrived_rows: Total) -> Value:
    """Share of the predictions that are counted with a label."""
    require_predictions(arrived_rows)
    return labelled_rows.total / arrived_rows.total


@metric(PREDICTIONS, range=(-math.inf, math.inf), better=None)
def mean_score(arrived_mean: Moments, gaps: Total) -> Value:
    """Mean of all predictions; with a probability for each class, of the highest one."""
    _require_no_gaps(gaps)
    require(arrived_mean.weight, NO_PREDICTIONS)
    return arrived_mean.mean


def _selection_interval(value: Value, arrived_selections: BinaryCounts) -> Ends:
    return of_rate("tp fp", "tn fn")(value, arrived_selections)


@metric(PREDICTIONS, better=None, interval=_selection_interval)
def selection_rate(arrived_selections: BinaryCounts, gaps: Total) -> Value:
    """Share of all predictions, labelled or not, that are positive."""
    _require_no_gaps(gaps)
    weight = sum(arrived_selections.fields[:4])
    require(weight == weight, _UNCOUNTED)
    require(weight, NO_PREDICTIONS)
    return binary.selection_rate(arrived_selections)


@derived
def class_shares(arrived_classes: AnyCounts | None, baselines: Baselines) -> Array | None:
    """The shares of the predicted classes, now and in the baselines: (2, classes, groups)."""
    if arrived_classes is None:
        return None
    now = predicted_classes(arrived_classes)
    classes = list(dict.fromkeys([*now, *(c for one, _ in baselines for c in one.class_shares)]))
    shares = np.zeros((2, len(classes), len(baselines.each)))
    for row, weight in enumerate(now.values()):
        shares[0, row] = weight
    shares[0] /= np.maximum(shares[0].sum(axis=0), 5e-324)
    for baseline, groups in baselines:
        shares[1][:, groups] = [[baseline.class_shares.get(label, 0)] for label in classes]
    return shares


@derived
def arrived_edges(arrived_scores: Histogram | None) -> Edges | None:
    return None if arrived_scores is None else arrived_scores.edges


def _distance(scores: Histogram, edges: Edges, label: Label | None, baselines: Baselines) -> Value:
    """The widest gap between cumulative shares that is certain, whatever the cells hide."""
    by, weights = scores.tally.by, scores.tally.weights.sum(axis=0)  # counts add up faster
    totals = by.broadcast(by.sum(weights))

    def in_order(edges: Array) -> tuple[Array, Array, Array]:
        """The edges, and the share of each one's own cell and of those from it on."""
        own = weights
        if ((edges[1:] < edges[:-1]) & (by.ids[1:] == by.ids[:-1])).any():  # cells inside others
            order, _ = sort_order(by.ids if by.size > 1 else None, keys_of(edges))
            edges, own = edges.take(order), weights.take(order)
        return edges, own / totals, by.sum_from_here(own) / totals

    def possibly_from(baseline: Baseline, values: Array) -> Value:
        usual = baseline.cumulative(label)
        return 1 - usual.surely_under(values) if usual else values <= 0

    def possibly_up_to(baseline: Baseline, values: Array) -> Value:
        usual = baseline.cumulative(label)
        return usual.possibly_up_to(values) if usual else 1

    (low, _, from_low), (high, own, from_high) = map(in_order, edges)
    higher = from_low - baselines.for_cells(scores, low, possibly_from)
    lower = 1 - from_high + own - baselines.for_cells(scores, high, possibly_up_to)
    return by.max(np.maximum(higher, lower).round(12))


@metric(PREDICTIONS, better="lower")
@np.errstate(all="ignore")
def score_ks(
    arrived_rows: Total,
    arrived_scores: Histogram | None,
    arrived_edges: Edges,
    arrived_class_scores: ClassHistograms | None,
    class_shares: Array,
    baselines: Baselines,
) -> Value:
    """Kolmogorov-Smirnov distance of the predictions from the reference's; by class, the widest."""
    require_predictions(arrived_rows)
    if arrived_scores is not None:
        require(arrived_scores.tally.by.lengths, NO_PREDICTIONS)
        return _distance(arrived_scores, arrived_edges, None, baselines)
    require(as_value(class_shares[0].sum(axis=0)), NO_PREDICTIONS)
    if arrived_class_scores is None:
        return as_value(abs(class_shares[0] - class_shares[1]).max(axis=0))
    by_class = arrived_class_scores.by_class.items()
    return np.max([_distance(one, one.edges, label, baselines) for label, one in by_class], axis=0)


def _decile_shares(scores: Histogram, low: Array, baselines: Baselines) -> Array:
    """The shares in the baselines' deciles, now and in the baselines: (2, 10, groups)."""

    def decile(baseline: Baseline, values: Array) -> Value:
        usual = baseline.cumulative(None)
        return usual and usual.deciles.searchsorted(values)

    by, weights = scores.tally.by, cell_weights(scores)
    deciles = baselines.for_cells(scores, low, decile).astype(np.intp)
    shares = np.zeros((2, 10, by.size))
    shares[0] = np.nan_to_num(by.sum_by(deciles, 10, weights).T / by.sum(weights))
    for baseline, groups in baselines:
        if usual := baseline.cumulative(None):
            shares[1][: len(usual.decile_shares), groups] = usual.decile_shares[:, None]
    return shares


@metric(PREDICTIONS, range=(0, math.inf), better="lower")
@np.errstate(all="ignore")
def score_psi(
    arrived_rows: Total,
    arrived_scores: Histogram | None,
    arrived_edges: Edges,
    class_shares: Array,
    baselines: Baselines,
) -> Value:
    """Population stability index, over the reference's deciles or over the predicted classes."""
    require_predictions(arrived_rows)
    shares = class_shares
    if arrived_scores is not None:
        shares = _decile_shares(arrived_scores, arrived_edges[0], baselines)
    require(as_value(shares[0].sum(axis=0)), NO_PREDICTIONS)
    now, usual = shares.clip(_LEAST_SHARE)
    terms = (now - usual) * np.log(now / usual) * (abs(now - usual) > _ROUNDING)
    return as_value(terms.sum(axis=0))
