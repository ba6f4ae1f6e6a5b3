"""The buckets that some groups are made of, and each group without each of its buckets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.groups.block import Block
from streamevals.statistics import Statistic
from streamevals.statistics.grouping import offsets_of, scattered
from streamevals.statistics.sorting import indexes_of_runs

_SETS = 8  # that a group's buckets are dealt into


@dataclass(eq=False)
class Buckets:
    """It stands among a block's statistics while that is read, and is never merged or saved."""

    block: Block  # its groups are the buckets: those of the first group, then of the second
    counts: Array  # how many each group has
    constants: Mapping[str, Any]  # that formulas read beside the statistics

    @cached_property
    def owners(self) -> Array:
        """The group of each bucket."""
        return np.arange(len(self.counts)).repeat(self.counts)

    @cached_property
    def labelled(self) -> "Buckets":
        """Without those that hold only predictions."""
        kept = np.flatnonzero(self.block.n)
        counts = np.bincount(self.owners.take(kept), minlength=len(self.counts))
        block = self.block.take(kept) if len(kept) else Block(kept, {})
        return replace(self, block=block, counts=counts)

    def take(self, groups: Array) -> "Buckets":
        """Those of some of the groups, given in order."""
        starts, counts = offsets_of(self.counts).take(groups), self.counts.take(groups)
        return Buckets(self.block.take(indexes_of_runs(starts, counts)), counts, self.constants)

    def without_each(self, statistic: Statistic) -> Statistic:
        """For each bucket, the others of its group together. Each group must have two or more.

        That is the other sets of buckets and the rest of its own: 14 merges, and not 63.
        """
        sets = np.minimum(self.counts, _SETS)
        ranks = np.arange(len(self.block)) - offsets_of(self.counts).take(self.owners)
        set_of, size = offsets_of(sets).take(self.owners) + ranks % _SETS, int(sets.sum())
        of_sets = statistic.merge_groups(scattered(set_of, size))
        targets, others = _pairs(np.arange(len(sets)).repeat(sets))
        other_sets = of_sets.take(others).merge_groups(scattered(targets, size))
        targets, others = _pairs(set_of)
        parts = statistic.concat([other_sets, statistic]).take(np.append(set_of, size + others))
        targets = np.append(np.arange(len(set_of)), targets)
        return parts.merge_groups(scattered(targets, len(set_of)))


def _pairs(labels: Array) -> tuple[Array, Array]:
    """The indexes of every two different items that have the same label, in both orders."""
    sizes = np.bincount(labels)
    own_sizes = sizes.take(labels)
    first = np.arange(len(labels)).repeat(own_sizes)
    second = labels.argsort(kind="stable").take(
        indexes_of_runs(offsets_of(sizes).take(labels), own_sizes)
    )
    return first[first != second], second[first != second]
