"""The statistics of a run of groups that is small enough to work on in the processor's cache."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.state.sections import Section
from streamevals.statistics import KINDS, Statistic
from streamevals.statistics.grouping import Grouping
from streamevals.statistics.histogram import ClassHistograms
from streamevals.statistics.reductions import has_zero
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import Recipe

GROUP_CELLS = 8  # what a group's sums cost, beside the cells of its histogram
_MOST_ROWS = 2**53


@dataclass(eq=False)
class Block:
    n: Array  # each group's rows, whatever their weights
    statistics: Mapping[str, Statistic]  # each covers all of those rows
    _section: Section | None = None

    @staticmethod
    def of(batch: Batch, by: Grouping, recipes: Mapping[str, Recipe]) -> "Block":
        n = np.atleast_1d(by.lengths).astype(np.int64)
        if batch.weight is not None and has_zero(batch.weight):
            kept = batch.weight.nonzero()[0]
            batch, by = batch.take(kept), by.take(kept)
        return Block(n, {name: recipe.summarize(batch, by) for name, recipe in recipes.items()})

    def __len__(self) -> int:
        return len(self.n)

    @cached_property
    def cells(self) -> Array:
        """For each group, the entries of its largest statistic."""
        cells = np.zeros(len(self), np.int64)
        for statistic in self.statistics.values():
            cells = np.maximum(cells, statistic.cells)
        return cells

    @property
    def cost(self) -> int:
        """In cells, with its groups' sums."""
        return int(self.cells.sum()) + GROUP_CELLS * len(self)

    @property
    def most_cells(self) -> int:
        return max((statistic.most_cells for statistic in self.statistics.values()), default=0)

    @property
    def width(self) -> int:
        """How many numbers a cell stands for."""
        by_class = (s for s in self.statistics.values() if isinstance(s, ClassHistograms))
        return max([1, *(len(statistic.by_class) for statistic in by_class)])

    @staticmethod
    def concat(blocks: Sequence["Block"]) -> "Block":
        """Their groups one after another, with the statistics that all of them have."""
        if len(blocks) == 1:
            return blocks[0]
        statistics = {}
        for name in shared_statistics(blocks):
            parts = [block.statistics[name] for block in blocks]
            statistics[name] = parts[0].concat(parts)
        return Block(np.concatenate([block.n for block in blocks]), statistics)

    def take(self, groups: Array) -> "Block":
        """Some of its groups, given in order."""
        if len(groups) == len(self):
            return self
        return Block(self.n.take(groups), {k: s.take(groups) for k, s in self.statistics.items()})

    def merge_groups(self, by: Grouping) -> "Block":
        n = np.atleast_1d(by.sum(self.n)).astype(np.int64)
        return Block(n, {name: one.merge_groups(by) for name, one in self.statistics.items()})

    def beside(self, other: "Block") -> "Block":
        """The same groups with the statistics of both, and the rows of both."""
        return Block(self.n + other.n, {**self.statistics, **other.statistics})

    def only(self, names: Collection[str]) -> "Block":
        if len(names) == len(self.statistics):
            return self
        return Block(self.n, {name: self.statistics[name] for name in names})

    def to_state(self) -> dict[str, Any]:
        statistics = {k: {"kind": s.kind, **s.to_state()} for k, s in self.statistics.items()}
        return {"n": self.n, "statistics": statistics}

    def section(self) -> Section:
        """Its saved bytes. They are made once, so that a save pays only for what has changed."""
        if self._section is None:
            self._section = Section.of(self.to_state())
        return self._section

    @staticmethod
    def opened(section: Section) -> "Block":
        return Block.from_state(section.open())

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "Block":
        """A statistic of a kind that only a later release knows is left out."""
        n = state["n"]
        if n.ndim != 1 or n.dtype != np.int64 or not 0 < n.min() <= n.max() <= _MOST_ROWS:
            raise ValueError("a count of rows is impossible")
        statistics = {
            name: KINDS[saved["kind"]].from_state(saved, len(n))
            for name, saved in state["statistics"].items()
            if saved["kind"] in KINDS
        }
        return Block(n, statistics)


def shared_statistics(blocks: Sequence[Block]) -> list[str]:
    """The names that all the blocks have, for the same kind of statistic."""
    first, *others = (block.statistics for block in blocks)
    return [
        name
        for name, statistic in first.items()
        if all(type(other.get(name)) is type(statistic) for other in others)
    ]
