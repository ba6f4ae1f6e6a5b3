"""Checking and measuring a matrix of class scores where it lies, without keeping or widening it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.inputs.arrays import shape_of
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.score_grid import ScoreGrid
from streamevals.tasks.class_rows import ClassRows
from streamevals.tasks.rows import Measures, end_to_end, measure_all
from streamevals.tasks.vectors import are_plainly_probabilities, as_vectors


def is_float_matrix(scores: Any) -> bool:
    is_matrix = len(shape_of(scores)) == 2 and scores.shape[1] > 0
    return is_matrix and scores.dtype in (np.float32, np.float64)


def measure_in_blocks(
    scores: Array | ScoreGrid,
    score_type: str,
    rows_of: Callable[[slice, Array], ClassRows],
    measures: Measures,
) -> dict[str, Array]:
    """`rows_of` takes a block's place among the rows, and its scores."""
    grid, parts = scores if isinstance(scores, ScoreGrid) else ScoreGrid.of(scores), []
    for place, block in grid.blocks():
        rows = rows_of(place, block)
        if score_type == "logit":
            is_plain = rows.are_plainly_logits(ClassRows.loss_of_logits in measures.values())
        else:
            is_plain = are_plainly_probabilities(block, rows.highest)
        if not is_plain:  # the full test names the row, if one is bad
            try:
                as_vectors(block, score_type)
            except BadRow as bad:
                raise BadRow(bad.argument, place.start + bad.row, bad.problem) from None
        parts.append(measure_all(measures, rows))
    return end_to_end(parts)
