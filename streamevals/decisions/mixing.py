"""A's slices in B's proportions. What lies between A and that is mix, and the rest is within."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.decisions.reweighting import pulls, reweighted, scaled, weights_of
from streamevals.errors import InputError
from streamevals.groups.block import Block, shared_statistics
from streamevals.groups.keys import GroupKeys
from streamevals.groups.regroup import pooled
from streamevals.groups.table import Table
from streamevals.metrics.declaration import Statistics
from streamevals.results.evaluation import Evaluation, statistics_of
from streamevals.results.report import Report
from streamevals.results.weights import effective_rows_in
from streamevals.statistics.values import divide


class SliceEffects(NamedTuple):
    """Each has an entry for each slice."""

    share_a: Array
    share_b: Array
    a: Array
    b: Array
    mix: Array
    within: Array


@dataclass(frozen=True)
class _Side:
    total: Report
    table: Table
    slices: Array  # the index of each of its groups among the slices of both sides
    weights: Array  # of each of those slices

    def spread(self, values: Array, otherwise: float) -> Array:
        """From an entry for each of its groups to one for each slice."""
        found = np.full(len(self.weights), otherwise)
        found[self.slices] = values
        return found

    def table_of(self, names: Sequence[str]) -> Table:
        return self.table.map(lambda block: block.only(names))

    def whole(self, names: Sequence[str], weight: float) -> Block:
        """All its rows as one group of that weight."""
        block = Block(np.ones(1, np.int64), {name: self.total.statistics[name] for name in names})
        return scaled(block, np.array([weight / self.weights.sum()]))


@dataclass(frozen=True)
class Mixture:
    keys: GroupKeys  # of the slices of both sides
    _a: _Side
    _b: _Side
    _kept: list[str]  # the statistics that the metrics need and both sides have
    _constants: dict[str, Any]

    @staticmethod
    def of(
        tables: Sequence[Table], totals: Sequence[Report], metrics: Sequence[str]
    ) -> "Mixture | None":
        """Of A's table of slices and B's. None if either has no rows."""
        weights = [weights_of(table) for table in tables]
        if not all(own.any() for own in weights):
            return None
        # A slice whose predictions have no labels yet is no slice of these rows.
        tables = [t.rolled_up(t.keys, w.nonzero()[0]) for t, w in zip(tables, weights, strict=True)]
        keys, ids = GroupKeys.concat([table.keys for table in tables]).distinct()
        if len(keys) == len(ids):
            raise InputError(
                "No slice has rows in both A and B, so there is no change within one. "
                "Explain by another column."
            )
        a, b = (
            _Side(total, table, own, np.bincount(own, weight[weight > 0], len(keys)))
            for total, table, own, weight in zip(
                totals, tables, np.split(ids, [len(tables[0])]), weights, strict=True
            )
        )
        needs = {need for name in metrics for need in a.total.metric(name).needs}
        kept = [n for n in shared_statistics([*a.table.blocks, *b.table.blocks]) if n in needs]
        known = a.total.statistics
        others = (needs & set(known.names())) - a.table.blocks[0].statistics.keys()
        return Mixture(keys, a, b, kept, {name: known[name] for name in others})

    @cached_property
    def _reweighted_a(self) -> Statistics:
        """A new slice has no rows in A to reweight, so its own stand in, which makes it all mix."""
        a, b = self._a, self._b
        factors, is_new = divide(b.weights, a.weights)[a.slices], a.weights[b.slices] == 0
        parts = [(a.table_of(self._kept), factors), (b.table_of(self._kept), is_new * 1.0)]
        return statistics_of(reweighted(parts), self._constants)

    def effective_rows(self) -> tuple[float, float]:
        """What A's rows are worth in its own proportions, and in B's.

        The second is few where a slice has grown from a handful, or from one that a few outweigh.
        """
        rows = np.concatenate([effective_rows_in(block) for block in self._a.table.blocks])

        def worth(side: _Side) -> float:
            weights = side.weights[self._a.slices]
            return float(1 / (np.square(weights / weights.sum()) / rows).sum())

        return worth(self._a), worth(self._b)

    def mix(self, name: str) -> float:
        """NaN for a total or a metric of all predictions: neither follows these rows' shares."""
        metric, a = self._a.total.metric(name), self._a.total[name]
        is_of_labelled = metric.needs_labels and self._b.total.metric(name).needs_labels
        if metric.is_total or not is_of_labelled or math.isnan(self._b.total[name]):
            return math.nan
        return _unless_rounding(metric.evaluate(self._reweighted_a)[0] - a, a)

    def effects(self, name: str) -> SliceEffects:
        """Each slice's part, by how hard its rows pull on the metric halfway from A to B.

        So a slice whose scores all rise takes the blame for the AUC, though its own is unchanged.
        """
        sides, metric = (self._a, self._b), self._a.total.metric(name)
        needs = [need for need in self._kept if need in metric.needs]
        share_a, share_b = (side.weights / side.weights.sum() for side in sides)
        a, b = (self._values(side, name) for side in sides)
        mix = self.mix(name)
        if math.isnan(mix):
            return SliceEffects(share_a, share_b, a, b, share_a * np.nan, share_a * np.nan)
        halfway = pooled([side.whole(needs, 0.5) for side in sides])
        pull_a, pull_b = (
            side.spread(pulls(metric, halfway, self._constants, side.table_of(needs)), 0.0)
            for side in sides
        )
        pull_a = np.where(share_a > 0, pull_a, pull_b)
        within = self._b.total[name] - self._a.total[name] - mix
        mixes = _adding_up((share_b - share_a) * pull_a, mix)
        return SliceEffects(
            share_a, share_b, a, b, mixes, _adding_up(share_b * (pull_b - pull_a), within)
        )

    def _values(self, side: _Side, name: str) -> Array:
        wanted, groups = side.total.metric(name), np.arange(len(side.table))
        (values,) = Evaluation(side.table, self._constants, ()).columns(
            [(wanted, "values")], groups
        )
        return side.spread(values, np.nan)


def _unless_rounding(change: float, size: float) -> float:
    return 0.0 if abs(change) <= 1e-12 * abs(size) else change


def _adding_up(parts: Array, total: float) -> Array:
    """What a metric's curvature leaves over is shared out by size. A mean leaves nothing."""
    sizes = abs(parts)
    if not sizes.any():
        return parts if abs(total) < 1e-12 else parts * np.nan
    return np.asarray(parts + (total - parts.sum()) * sizes / sizes.sum())
