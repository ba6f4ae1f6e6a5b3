"""Labels and predictions checked on arrival, and held as Python values until their partner comes.

A column of them holds floats, or else objects: classes, or for each row a list (by the task's
columns, if it has any) or a mapping of scores.
"""

import time as clock
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.columns import Array, Coded
from streamevals.errors import InputError
from streamevals.inputs.arrays import (
    Column,
    as_array,
    as_column,
    as_predictions,
    check_aligned,
    flat,
)
from streamevals.inputs.categories import as_class, as_coded
from streamevals.inputs.clusters import as_stand_ins
from streamevals.inputs.numbers import as_weights
from streamevals.inputs.slices import as_slice_columns, zipped
from streamevals.inputs.times import as_seconds
from streamevals.joining.ids import as_objects, read_ids
from streamevals.joining.ledger import LABEL, PREDICTION
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.task import Task
from streamevals.tasks.vector_task import VectorTask
from streamevals.tasks.vectors import absent_score, as_vectors


class Arrivals(NamedTuple):
    """A checked batch of one side, in the ledger's columns."""

    side: int
    columns: dict[str, Array]
    task: Task  # which has learned from it
    spelled: bool  # whether its classes came from files


def read_predictions(
    task: Task,
    accumulator: Accumulator[Any],
    ids: Any,
    y_pred: Any,
    weight: Any,
    by: Any,
    time: Any,
    cluster: Any,
) -> Arrivals | None:
    """None if there are no rows."""
    if cluster is not None and not accumulator.is_clustered:
        raise InputError("cluster needs a Clustered, such as Clustered(BinaryMetrics()).")
    check_aligned(ids, y_pred, weight, by, time, cluster)
    ids = read_ids(ids)
    task, column = prediction_column(task, y_pred, ids.ndim == 0)
    ids = ids.reshape(-1)
    if not (rows := _count_rows(ids, column, "y_pred")):
        return None
    task, predictions = _held_predictions(task, column)
    seconds = np.full(rows, clock.time()) if time is None else accumulator.timeline.read(time, rows)
    batch = {"id": ids, "prediction": predictions, "time": seconds}
    keys = as_slice_columns(accumulator.by, by, rows)
    if accumulator.is_clustered:  # a row's cluster waits with it as its last slice value
        keys.append(as_stand_ins(cluster, rows))
    if keys:
        slices = zipped(keys, rows)
        batch["slice"] = as_objects(slices.values).take(slices.codes)
    weights = as_weights(None if weight is None else as_column(weight, "weight", rows))
    if weights is not None:
        batch["weight"] = weights
    return Arrivals(PREDICTION, batch, task, is_spelled(column))


def read_labels(
    task: Task, zone: str | None, ids: Any, y_true: Any, time: Any, label_time: Any
) -> Arrivals | None:
    """None if there are no rows."""
    check_aligned(ids, y_true, time, label_time)
    ids = read_ids(ids).reshape(-1)
    task, column = label_column(task, y_true)
    if not (rows := _count_rows(ids, column, "y_true")):
        return None
    task, labels = held_labels(task, column)
    arrival = np.full(rows, clock.time()) if time is None else as_seconds(time, rows, zone)
    batch = {"id": ids, "label": labels, "label_arrival": arrival}
    if label_time is not None:
        batch["label_time"] = as_seconds(label_time, rows, zone)
    return Arrivals(LABEL, batch, task, is_spelled(column))


def prediction_column(task: Task, y_pred: Any, is_one_row: bool) -> tuple[Task, Column]:
    if isinstance(task, VectorTask):
        return _vector_rows(task, y_pred, "y_pred")
    return task, as_predictions(y_pred, is_one_row, task.columns)


def label_column(task: Task, y_true: Any) -> tuple[Task, Column]:
    if isinstance(task, VectorTask):
        return _vector_rows(task, y_true, "y_true")
    return task, flat(as_array(y_true, "y_true"), "y_true")


def _vector_rows(task: VectorTask, data: Any, argument: str) -> tuple[Task, Array]:
    learned, rows = task.rows_of(data, argument)
    if not rows.ndim:
        raise InputError(f"{argument} is one value. Pass a list of values for each row.")
    return task.with_orders(learned.orders), rows


def _count_rows(ids: Array, values: Column, argument: str) -> int:
    if len(ids) != len(values):
        raise InputError(f"There are {len(ids):,} ids and {len(values):,} rows of {argument}.")
    return len(ids)


def is_spelled(column: Column) -> bool:
    return isinstance(column, Coded) and column.spelled


def are_numbers(task: Task) -> dict[str, bool]:
    return {"prediction": task.fast_scores is not None, "label": task.fast_labels is None}


def held_labels(task: Task, column: Column) -> tuple[Task, Array]:
    task, read = task.read_labels(column)
    if task.has_vectors:
        return task, _lists(read)
    return task, read if are_numbers(task)["label"] else _classes(column)


def _held_predictions(task: Task, column: Column) -> tuple[Task, Array]:
    task, read = task.read_predictions(column)
    if task.has_vectors:
        return task, _lists(read)
    if task.predicts_classes:
        return task, _classes(flat(column, "y_pred"))
    vectors = as_vectors(column, task.score_type) if isinstance(task, MulticlassTask) else None
    if vectors is None or not isinstance(task, MulticlassTask):
        return task, read
    if vectors.names is None:
        return task, _lists(vectors.scores)
    rows = [{as_class(label): float(score) for label, score in r.items()} for r in column.tolist()]
    if task.columns is None:
        return task, as_objects(rows)
    absent = absent_score(task.score_type)
    return task, as_objects([[row.get(label, absent) for label in task.columns] for row in rows])


def as_spelled(classes: Any) -> Coded:
    """Classes that came from a file, as a column again."""
    return replace(as_coded(as_array(classes, "y_true"), "y_true"), spelled=True)


def _lists(rows: Array) -> Array:
    """Of a matrix, or of a column of arrays."""
    return as_objects(rows.tolist() if rows.ndim == 2 else [row.tolist() for row in rows])


def _classes(column: Column) -> Array:
    coded = as_coded(column, "y_true")
    return as_objects(coded.map(as_class).values).take(coded.codes)
