"""Rows as they arrive, for the functions that measure each of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.columns import Array

Measure = Callable[[Any], Array]  # a number for each of some Rows
Measures = Mapping[str, Measure]


@dataclass
class MeasuredRows:
    """A task's own kind of rows adds what its measures share."""

    y_true: Array
    y_pred: Array


@np.errstate(all="ignore")  # a row with no finite value leaves its metric undefined
def measure_all(measures: Measures, rows: Any) -> dict[str, Array]:
    return {name: measure(rows) for name, measure in measures.items()}


def end_to_end(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
