"""Scores for each class in an array of any shape and layout, read without a copy of the whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from streamevals.columns import Array

_LEAST_RUN_BYTES = 2**17  # shorter runs of rows are copied together, and not read one by one


@dataclass(frozen=True)
class ScoreGrid:
    """It stands for a matrix with a row for each position, such as a pixel or a token."""

    scores: Array  # (samples, positions, classes)
    rows: range | Array  # rising, and counted through all the samples

    ndim = 2

    @staticmethod
    def of(scores: Array, class_axis: int = -1) -> "ScoreGrid":
        if class_axis not in (-1, scores.ndim - 1):
            scores = np.moveaxis(scores, class_axis, -1)
        samples = 1 if scores.ndim == 2 or scores.flags.c_contiguous else max(len(scores), 1)
        rows = scores.size // scores.shape[-1]
        return ScoreGrid(scores.reshape(samples, rows // samples, scores.shape[-1]), range(rows))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.scores.shape[2]

    @property
    def size(self) -> int:
        return len(self.rows) * self.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scores.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Array) -> "ScoreGrid":
        if not isinstance(self.rows, range):
            return ScoreGrid(self.scores, self.rows[which])
        if isinstance(which, slice):
            return ScoreGrid(self.scores, self.rows[which])
        return ScoreGrid(self.scores, which + self.rows.start)

    def matrix(self) -> Array:
        """A view where one will do. It is in column order if the scores are."""
        rows, (_, positions, classes) = self.rows, self.scores.shape
        if not len(rows):
            return np.zeros((0, classes), self.dtype)
        sample, start = divmod(int(rows[0]), positions)
        stop = start + int(rows[-1] - rows[0]) + 1
        if stop > positions:
            samples, within = np.divmod(self._indexes, positions)
            return self.scores[samples, within]
        span = self.scores[sample, start:stop]
        if len(span) == len(rows):
            return span
        wanted = self._indexes - rows[0]
        return span.T.take(wanted, axis=1).T if is_by_column(span) else span[wanted]

    @property
    def _indexes(self) -> Array:
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """The matrix in pieces, each beside its rows. They are cut so as to be views."""
        if len(self.scores) == 1 and isinstance(self.rows, range):
            yield slice(0, len(self)), self.matrix()
            return
        (_, positions, classes), rows = self.scores.shape, self._indexes
        most = len(rows) * classes * self.dtype.itemsize // _LEAST_RUN_BYTES
        samples = np.arange(rows[0] // positions, rows[-1] // positions) + 1
        cuts = rows.searchsorted(samples * positions) if len(samples) <= most else samples[:0]
        if np.count_nonzero(is_gap := rows[1:] - rows[:-1] > 1) <= most:
            cuts = np.append(cuts, is_gap.nonzero()[0] + 1)
        for start, stop in pairwise(sorted({0, *cuts.tolist(), len(rows)})):
            yield slice(start, stop), self[start:stop].matrix()


def is_by_column(matrix: Array) -> bool:
    """Whether a class's scores lie together in memory, as in images."""
    return abs(matrix.strides[0]) < abs(matrix.strides[1])
