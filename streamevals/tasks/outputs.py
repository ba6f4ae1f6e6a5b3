"""Regression with several numbers a row. Each output has statistics of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.inputs.arrays import Column, dense, shape_of
from streamevals.inputs.numbers import as_floats
from streamevals.tasks.batch import Batch, rows_per_chunk
from streamevals.tasks.regression import RegressionTask
from streamevals.tasks.vector_task import VectorTask


@dataclass(frozen=True)
class OutputsTask(VectorTask, RegressionTask):
    name = "outputs"
    outputs: int = 2

    def _numbers(self, column: Column, argument: str) -> Array:
        if shape_of(column)[1:] != (self.outputs,):
            raise InputError(
                f"{argument} has shape {shape_of(column)}, and outputs={self.outputs} needs "
                f"(rows, {self.outputs}). Pass a value for each output, or change outputs=."
            )
        values = dense(column)
        values = values if values.dtype.kind in "fiub" else as_floats(values, argument)
        return np.asfortranarray(values, np.float64)  # each output's values together

    def no_rows(self) -> Batch:
        return Batch(np.zeros((0, self.outputs)), np.zeros((0, self.outputs)), None)

    def always_kept(self) -> tuple[str, ...]:
        return ()

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"task": RegressionTask.name, "outputs": self.outputs}

    @property
    def width(self) -> int:
        return self.outputs

    def chunk_rows(self, width: int) -> int:
        return rows_per_chunk(4 * width)
