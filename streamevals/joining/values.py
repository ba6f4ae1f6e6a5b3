"""Labels and predictions checked on arrival, and held as plain values until their partner comes.

A column of them holds floats, or else objects: classes, or for each row a list (by the task's
columns) or a mapping of scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import Column, as_array, flat
from streamevals.inputs.categories import as_class, as_coded
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.task import Task
from streamevals.tasks.vectors import absent_score, as_vectors


def as_objects(values: Sequence[Any]) -> Array:
    """One for each row, though it be a tuple or a list."""
    return np.fromiter(values, object, len(values))


def are_numbers(task: Task) -> dict[str, bool]:
    return {"prediction": task.plain_scores is not None, "label": task.plain_labels is None}


def plain_labels(task: Task, column: Column) -> tuple[Task, Array]:
    task, read = task.read_labels(column)
    return task, read if are_numbers(task)["label"] else _classes(column)


def plain_predictions(task: Task, column: Column) -> tuple[Task, Array]:
    task, read = task.read_predictions(column)
    if task.predicts_classes:
        return task, _classes(flat(column, "y_pred"))
    vectors = as_vectors(column, task.score_type) if isinstance(task, MulticlassTask) else None
    if vectors is None or not isinstance(task, MulticlassTask):
        return task, read
    if vectors.names is None:
        return task, as_objects(vectors.scores.tolist())
    rows = [{as_class(label): float(score) for label, score in r.items()} for r in column.tolist()]
    if task.columns is None:
        return task, as_objects(rows)
    absent = absent_score(task.score_type)
    return task, as_objects([[row.get(label, absent) for label in task.columns] for row in rows])


def as_spelled(classes: Any) -> Coded:
    """Classes that came from a file, as a column again."""
    return replace(as_coded(as_array(classes, "y_true"), "y_true"), spelled=True)


def _classes(column: Column) -> Array:
    coded = as_coded(column, "y_true")
    return as_objects(coded.map(as_class).values).take(coded.codes)
