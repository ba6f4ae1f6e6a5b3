"""Ranking: a row is one query, with a relevance and a score for each of its items."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamevals.columns import Array
from streamevals.inputs.arrays import Column, dense
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.numbers import as_floats, first_bad_row
from streamevals.statistics.grouping import offsets_of
from streamevals.tasks.batch import Batch
from streamevals.tasks.queries import RANKED_FIELDS, Queries
from streamevals.tasks.rows import Measures, end_to_end, measure_all
from streamevals.tasks.task import Recipe, Task
from streamevals.tasks.vector_task import VectorTask

_CHUNK_ITEMS = 2**16


@dataclass(frozen=True)
class RankingTask(VectorTask):
    """A batch keeps only what was measured of each query. Queries may differ in length."""

    name = "ranking"

    def read_labels(self, column: Column) -> tuple[Task, Array]:
        problem = "is not a relevance. Pass 0 for an irrelevant item, and more for a relevant one."
        return self, _checked(column, "y_true", lambda v: (v >= 0) & (v < np.inf), problem)

    def read_predictions(self, column: Column) -> tuple[Task, Array]:
        problem = "is not a score. Pad a short list with a relevance of 0 and a score of -inf."
        return self, _checked(column, "y_pred", lambda v: v == v, problem)

    def batch(
        self, labels: Array, predictions: Array, weight: Array | None, measures: Measures
    ) -> Batch:
        if labels.ndim == 2:
            measured = _measured(measures, labels, predictions)
        else:
            measured = _measured_by_length(measures, labels, predictions)
        return Batch.of_measured(len(labels), weight, measured)

    def no_rows(self) -> Batch:
        return Batch.of_measured(0, None, {})

    @property
    def row_fields(self) -> frozenset[str]:
        return RANKED_FIELDS

    def recipes(self, max_bins: int | None, intervals: bool) -> dict[str, Recipe]:
        return {}

    def chunk_rows(self, width: int) -> int:
        return max(_CHUNK_ITEMS // width, 1) if width > 1 else 2**14

    def restore_batch(self, saved: Batch) -> Batch:
        return Batch.of_measured(len(saved), saved.weight, {})


def _checked(
    column: Column, argument: str, is_usable: Callable[[Array], Array], problem: str
) -> Array:
    """A matrix of floats, or a column of arrays of them."""

    def checked(values: Array) -> Array:
        values = values if values.dtype == np.float32 else as_floats(values, argument)
        if not (usable := is_usable(values)).all():
            raise first_bad_row(values, usable, argument, problem)
        return values

    rows = dense(column)
    if rows.ndim == 2:
        return checked(rows)
    if not all(np.ndim(row) == 1 for row in rows):
        raise BadRow(argument, 0, "a query needs a list, with a value for each of its items.")
    offsets = offsets_of(_lengths(rows))
    try:
        items = checked(np.concatenate([np.zeros(0), *rows]))
    except BadRow as bad:
        raise BadRow(
            argument, int(offsets.searchsorted(bad.row, "right")) - 1, bad.problem
        ) from None
    return np.fromiter((items[a:b] for a, b in pairwise(offsets.tolist())), object, len(rows))


def _lengths(rows: Array) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def _measured(measures: Measures, relevance: Array, scores: Array) -> dict[str, Array]:
    if not relevance.shape[1]:  # a query with no items has found nothing relevant
        relevance = scores = np.zeros((len(relevance), 1))
    return measure_all(measures, Queries(relevance, scores, has_padding=True))


def _measured_by_length(measures: Measures, labels: Array, scores: Array) -> dict[str, Array]:
    lengths, scored = _lengths(labels), _lengths(scores)
    if (lengths != scored).any():
        row = int((lengths != scored).argmax())
        problem = f"this query has {scored[row]:,} scores for {lengths[row]:,} relevances."
        raise BadRow("y_pred", row, problem)
    order = lengths.argsort(kind="stable")
    parts = [
        _measured(measures, np.array(labels[alike].tolist()), np.array(scores[alike].tolist()))
        for alike in np.split(order, np.diff(lengths[order]).nonzero()[0] + 1)
    ]
    return {name: values.take(order.argsort(), 0) for name, values in end_to_end(parts).items()}
