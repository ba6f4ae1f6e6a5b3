"""Rows with a score for each class, and what can be told of each without keeping its scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Label
from streamevals.inputs.arrays import shape_of
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.score_grid import ScoreGrid, is_by_column
from streamevals.statistics import losses
from streamevals.statistics.reductions import count_in_rows
from streamevals.statistics.values import Value
from streamevals.tasks.rows import MeasuredRows, Measures, end_to_end, measure_all
from streamevals.tasks.vectors import are_plainly_probabilities, as_vectors

_LEAST_EXACT_CHANCE = 1e-300
_SMALL_BUFFER = 256


class Rivals(NamedTuple):
    """For each row, the classes that score over its true class, and those that score the same."""

    above: Array
    level: Array | float  # the true class among them


class PredictedRows(MeasuredRows):
    """Of predicted classes."""

    @property
    def is_hit(self) -> Value:
        return self.y_pred == self.y_true


class ClassRows:
    """`truth` indexes the columns of `scores`, which are the `classes` in sorted order.

    The scores keep their own type and layout. `probabilities` are given where they are at hand.
    """

    def __init__(
        self,
        truth: Array,
        scores: Array,
        probabilities: Array | None,
        classes: tuple[Label, ...],
        columns: tuple[Label, ...] | None,
    ) -> None:
        self._truth, self._scores, self._probabilities = truth, scores, probabilities
        self._classes, self._columns = classes, columns

    @property
    def y_true(self) -> Array:
        return class_names(self._classes, self._truth)

    @property
    def y_pred(self) -> Array:
        """In the order that the caller knows."""
        if self._columns and self._columns != self._classes:
            return self._scores[:, [self._classes.index(label) for label in self._columns]]
        return self._scores

    @cached_property
    def _rows(self) -> Array:
        return np.arange(len(self._truth))

    @cached_property
    def _own(self) -> Array:
        return self._scores[self._rows, self._truth]

    @cached_property
    def highest(self) -> Value:
        """NaN for a row that has one."""
        if is_by_column(self._scores):
            return self._scores.max(axis=1)
        return self._scores[self._rows, self.likeliest]

    @cached_property
    def likeliest(self) -> Value:
        """A tie goes to the first."""
        scores, classes = self._scores, self._scores.shape[1]
        if not is_by_column(scores) or classes > 255:
            return scores.argmax(axis=1)
        # argmax would first transpose them.
        ranks = (self.highest == scores.T).view(np.uint8)
        ranks *= np.arange(classes, 0, -1, dtype=np.uint8)[:, None]
        return classes - ranks.max(axis=0)

    @property
    def is_hit(self) -> Value:
        return self.likeliest == self._truth

    @cached_property
    def rivals(self) -> Rivals:
        own = self._own[:, None]
        with np.errstate():
            np.setbufsize(_SMALL_BUFFER)  # or NumPy copies `own` out to the size of the scores
            above, is_level = count_in_rows(self._scores > own), self._scores == own
        has_ties = np.count_nonzero(is_level) > len(own)
        return Rivals(above, count_in_rows(is_level) if has_ties else 1.0)

    @property
    def margin(self) -> Value:
        """How far the true class leads the best of the others."""
        others = self._scores.copy()
        others[self._rows, self._truth] = -np.inf
        return np.subtract(self._own, others.max(axis=1), dtype=np.float64)

    @cached_property
    def _sums_of_odds(self) -> Array:
        with np.errstate(all="ignore"):
            return losses.sums_of_odds(self._scores)

    def are_plainly_logits(self, needs_loss: bool) -> bool:
        """The cheap test. The sums that a loss needs anyway save it a pass."""
        if needs_loss and losses.are_moderate(self._sums_of_odds):
            return True
        return bool(np.isfinite(self.highest).all())

    def loss_of_probabilities(self) -> Value:
        return losses.log_loss_of_chance(self._own.astype(np.float64))

    def loss_of_logits(self) -> Value:
        if self._probabilities is not None:
            chances = self._probabilities[self._rows, self._truth]
            if chances.min() > _LEAST_EXACT_CHANCE:
                return -np.log(chances)
        return losses.log_loss_of_logits(self._scores, self._own, self._sums_of_odds)


def class_names(classes: tuple[Label, ...], codes: Array) -> Array:
    """With no `classes`, each code is its own name."""
    if not classes:
        return codes
    is_mixed = isinstance(classes[0], str) != isinstance(classes[-1], str)
    return np.array(classes, object if is_mixed else None).take(codes)


def is_float_matrix(scores: Any) -> bool:
    is_matrix = len(shape_of(scores)) == 2 and scores.shape[1] > 0
    return is_matrix and scores.dtype in (np.float32, np.float64)


def measure_in_blocks(
    scores: Array | ScoreGrid,
    score_type: str,
    rows_of: Callable[[slice, Array], ClassRows],
    measures: Measures,
) -> dict[str, Array]:
    """`rows_of` takes which rows a block has, and their scores. None is kept or widened."""
    grid, parts = scores if isinstance(scores, ScoreGrid) else ScoreGrid.of(scores), []
    for span, block in grid.blocks():
        rows = rows_of(span, block)
        if score_type == "logit":
            is_fast = rows.are_plainly_logits(ClassRows.loss_of_logits in measures.values())
        else:
            is_fast = are_plainly_probabilities(block, rows.highest)
        if not is_fast:  # the full test names the row, if one is bad
            try:
                as_vectors(block, score_type)
            except BadRow as bad:
                raise BadRow(bad.argument, span.start + bad.row, bad.problem) from None
        parts.append(measure_all(measures, rows))
    return end_to_end(parts)
