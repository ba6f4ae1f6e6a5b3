"""Lists of items ranked by their scores. Items that tie share their places."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.statistics.reductions import count_in_rows
from streamevals.statistics.values import Value
from streamevals.tasks.rows import MeasuredRows

RANKED_FIELDS = frozenset({"y_true", "y_pred", "ranked"})


@dataclass
class Queries(MeasuredRows):
    """Matrices of relevances and scores, with a row for each query."""

    has_padding: bool = False  # whether an item with the score -inf is not in the list at all

    @cached_property
    def ranked(self) -> "Ranked":
        return Ranked(self.y_true, self.y_pred, self.has_padding)


class Ties(NamedTuple):
    """For each place, the run of equal scores that it is in."""

    size: Value
    earlier: Value  # places of the run before this one


class Ranked:
    """Each array has a row for each query and a column for each place, the highest score first."""

    def __init__(self, relevance: Array, scores: Array, has_padding: bool) -> None:
        queries, items = scores.shape
        order = scores.argsort(axis=1)[:, ::-1] + np.arange(queries)[:, None] * items
        ordered = scores.take(order)
        begins = np.ones(scores.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=begins[:, 1:])
        self.relevance, self.places = relevance.take(order), np.arange(1.0, items + 1)
        self._starts = None if begins.all() else np.flatnonzero(begins)
        is_padded = has_padding and bool((ordered[:, -1] == -np.inf).any())
        self._is_listed = ordered > -np.inf if is_padded else None

    def _if_listed(self, values: Array) -> Array:
        return values if self._is_listed is None else values * self._is_listed

    @cached_property
    def items(self) -> Value:
        """For each query, how many are no padding."""
        if self._is_listed is None:
            return len(self.places)
        return count_in_rows(self._is_listed | self.is_relevant)

    @cached_property
    def _sizes(self) -> Array:
        assert self._starts is not None
        return np.diff(self._starts, append=self.relevance.size)

    def _spread(self, of_runs: Array) -> Array:
        return of_runs.repeat(self._sizes).reshape(self.relevance.shape)

    def _run_sums(self, values: Array) -> Array:
        if self._starts is None:
            return values.astype(np.float64, copy=False)
        return self._spread(np.add.reduceat(values.reshape(-1), self._starts, dtype=np.float64))

    @cached_property
    def ties(self) -> Ties:
        if self._starts is None:
            return Ties(1.0, 0.0)
        first = self._spread(self._starts % len(self.places) + 1.0)
        return Ties(self._spread(self._sizes * 1.0), self.places - first)

    @cached_property
    def gains(self) -> Array:
        """The mean relevance at each place, over all orders of the ties."""
        return self._if_listed(self._run_sums(self.relevance) / self.ties.size)

    @cached_property
    def is_relevant(self) -> Array:
        is_relevant: Array = self.relevance > 0
        return is_relevant

    @cached_property
    def relevant(self) -> Array:
        """For each query, how many items are."""
        return count_in_rows(self.is_relevant)

    @cached_property
    def tied_relevant(self) -> Array:
        """The relevant items in each place's run."""
        return self._run_sums(self.is_relevant)

    @cached_property
    def relevant_above(self) -> Array:
        """The relevant items before each place's run."""
        before: Array = self.is_relevant.cumsum(axis=1, dtype=np.float64) - self.is_relevant
        return before if self._starts is None else self._spread(before.take(self._starts))

    @cached_property
    def chances(self) -> Array:
        """That the item at each place is relevant."""
        return self._if_listed(self.tied_relevant / self.ties.size)

    @cached_property
    def none_so_far(self) -> Array:
        """The chance that no item up to each place is relevant."""
        (size, earlier), tied = self.ties, self._if_listed(self.tied_relevant)
        chances: Array = np.maximum(1 - tied / (size - earlier), 0).cumprod(axis=1)
        return chances

    @cached_property
    def last_places(self) -> Array:
        """Of each place's run."""
        last: Array = self.places - self.ties.earlier + (self.ties.size - 1)
        return last if self._is_listed is None else np.minimum(last, np.c_[self.items].clip(1))
